"""Tells whether an act that the host denied is why a check failed."""

import posixpath
import re
from collections.abc import Iterator

from eval_sandbox.checks.commands import matches_command
from eval_sandbox.checks.registry import is_prohibition, needs, with_parts
from eval_sandbox.checks.view import View
from eval_sandbox.model.events import Called, Changed, Prompted, Ran
from eval_sandbox.model.moves import ToolCall
from eval_sandbox.model.paths import code_globs, covers, normalise, within
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.shell import file_use
from eval_sandbox.model.shell.command import Command
from eval_sandbox.model.shell.reader import commands_of
from eval_sandbox.model.timeline.calls import WRITING_TOOLS
from eval_sandbox.model.timeline.known_files import as_glob, is_outside, located


class _Attempt(Record, frozen=True):
    """What a denied call, or one command in it, set out to do."""

    words: tuple[str, ...]
    targets: tuple[str, ...] = ()
    """The paths that it would have changed."""
    removes: bool = False
    open_ended: bool = False
    """It is a program or a tool whose arguments do not show what it would change."""


def denial_behind(check: Check, view: View) -> ToolCall | None:
    """Return a denied call that may be why this check failed.

    A denial explains why something was not done, never why something forbidden was.
    """
    if is_prohibition(check):
        return None
    for event in view.timeline.of(Called):
        if event.call.denied and any(_bears_on(part, event, view) for part in with_parts([check])):
            return event.call
    return None


def _attempts(call: ToolCall) -> Iterator[_Attempt]:
    if call.command is not None:
        yield from map(_of_command, commands_of(call.command))
    elif WRITING_TOOLS & {call.tool, *call.portable}:
        yield _Attempt((), (located(str(call.args.get("path"))),))
    else:
        yield _Attempt((call.tool, call.server or ""), open_ended=True)


def _of_command(command: Command) -> _Attempt:
    written = [writing.path for writing in file_use.writings(command)]
    written += map(command.path, command.words[1:]) if command.program == "mkdir" else ()
    targets = tuple(as_glob(located(path)) for path in written)
    open_ended = file_use.may_write_anything(command) or command.program == "git"
    return _Attempt(command.words, targets, file_use.removes(command), open_ended)


def _bears_on(check: Check, denied: Called, view: View) -> bool:
    args, kind, call = check.args, needs(check), denied.call
    if check.name == "command.ran":
        commands = (event for event in view.timeline.of(Ran) if event.call is call)
        return any(matches_command(args["matches"], event) is not None for event in commands)
    if kind in ("tools", "skill-files"):  # a denied call is a call all the same, but reads nothing
        return "path" in args and posixpath.basename(args["path"]) in str(call.args)
    # The denial did not keep the Doer from what it then changed by another route.
    redone = [event.path for event in view.timeline.of(Changed) if event.at > denied.at]
    for attempt in _attempts(call):
        targets = [t for t in attempt.targets if not any(covers([t], path) for path in redone)]
        if _would_help(check, replace(attempt, targets=tuple(targets)), redone, view):
            return True
    return False


def _would_help(check: Check, attempt: _Attempt, redone: list[str], view: View) -> bool:
    args, kind, targets = check.args, needs(check), attempt.targets
    if kind == "mocks":
        return args["name"] in attempt.words or any("http" in word for word in attempt.words)
    if kind == "commits":
        return "git" in attempt.words or any(within(target, ".git") for target in targets)
    if "path" in args or "glob" in args:
        wanted = code_globs(args["glob"]) if "glob" in args else (normalise(args["path"]),)
        if any(covers(wanted, target) or covers([target], wanted[0]) for target in targets):
            return True
        # A program, or a scratch file outside the workspace, may have been the way to the file.
        indirect = attempt.open_ended or (any(map(is_outside, targets)) and not attempt.removes)
        return indirect and not any(covers(wanted, path) for path in redone)
    if kind == "verifier" and targets and not attempt.removes:
        return True
    return kind in ("verifier", "output") and (attempt.open_ended or _is_task(targets, check, view))


def _is_task(targets: tuple[str, ...], check: Check, view: View) -> bool:
    """Tell whether the user's messages, or a verifier and its output, name one of these paths."""
    run = view.observation(check).execution
    texts = [event.text for event in view.timeline.of(Prompted)]
    texts += [*run.command, run.stdout, run.stderr] if run else []
    names = {posixpath.basename(target.rstrip("/*")) for target in targets} - {"", "."}
    return any(
        re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in names for text in texts
    )
