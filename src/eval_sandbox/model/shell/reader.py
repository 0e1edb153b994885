"""Lists the commands of a shell line, and concludes from its ending which of them ran."""

from collections.abc import Mapping, Sequence

from eval_sandbox.model.events import Spelling
from eval_sandbox.model.record import replace
from eval_sandbox.model.shell import histories
from eval_sandbox.model.shell.command import UNKNOWN, Command
from eval_sandbox.model.shell.histories import State, split
from eval_sandbox.model.shell.outcomes import (
    SOME_FAILURE,
    Ending,
    is_blamed,
    reported,
)
from eval_sandbox.model.shell.walker import TooInvolved, Walker


def commands_of(
    line: str, ending: Ending | None = None, scripts: dict[str, str] | None = None
) -> list[Command]:
    """List a line's commands in the order in which they start, those that never ran included.

    `scripts` holds the text of files that the Doer wrote, by name. The commands in one that the
    line runs are listed too, and files that the line writes are added to it.
    """
    ending, scripts = ending or Ending(), {} if scripts is None else scripts
    known_before = dict(scripts)
    commands = _followed(line, ending, scripts, {})
    if ending.output is not None and (codes := reported(commands, ending, line)):
        return _followed(line, ending, known_before, codes)
    return commands


def _followed(
    line: str, ending: Ending, scripts: dict[str, str], codes: Mapping[int, int]
) -> list[Command]:
    assumed = ending if ending.failed or ending.exit_code else replace(ending, exit_code=0)
    # Where what was printed, or the exit code, fits no way through the line, it is set aside.
    for trusted in (assumed, ending, replace(assumed, output=None), Ending()):
        codes = {} if trusted.output is None else codes
        walker = Walker(line, trusted, dict(scripts), codes)
        try:
            state = walker.whole_line()
        except (TooInvolved, RecursionError):
            break
        if state := _fitting(state, walker.commands, trusted, codes):
            scripts.update(walker.scripts)
            found = _concluded(walker.commands, state, trusted)
            if trusted.exit_code != ending.exit_code:
                found = [replace(command, succeeded=None, exit_code=None) for command in found]
            return [_with_code(command, codes.get(n)) for n, command in enumerate(found)]
    return [Command((UNKNOWN,), spellings=(Spelling(line, ((0, len(line)),)),))]


def _with_code(command: Command, code: int | None) -> Command:
    if code is None:
        return command
    exact = command.exit_code if code == SOME_FAILURE else code
    return replace(command, ran=True, succeeded=code == 0, exit_code=exact)


def _fitting(
    state: State, commands: Sequence[Command], ending: Ending, codes: Mapping[int, int]
) -> State:
    """Keep the histories that end as the call did."""
    if ending.exit_code is None:
        return state
    ok, failed = split(state)
    blamed = {
        n: history
        for n, history in failed.items()
        if n in codes or (n >= 0 and is_blamed(commands[n], ending.output))
    }
    return ok if ending.exit_code == 0 else blamed or failed


def _concluded(commands: Sequence[Command], state: State, trusted: Ending) -> list[Command]:
    history, concluded = histories.merged(state.values()), []
    blamed = [n for n, command in enumerate(commands) if is_blamed(command, trusted.output)]
    for number, command in enumerate(commands):
        always, ok, failed = (bool(bits >> number & 1) for bits in history)
        ran = (ok or failed) and (always or blamed == [number] or None)
        # The call's exit code is that of the command that ended it, and of a shell around that.
        ended_it = list(state) == [number] or (command.delegates and len(state) == 1)
        code = (
            0 if ok and not failed else trusted.exit_code or None if ended_it and not ok else None
        )
        succeeded = ok if ok != failed else None
        concluded.append(replace(command, ran=ran, succeeded=succeeded, exit_code=code))
    return concluded
