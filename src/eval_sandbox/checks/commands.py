"""Checks on the commands that the Doer ran, and on the commits that it made."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from eval_sandbox.checks import counting
from eval_sandbox.checks.arguments import MATCHES, MAX, MIN, OUTPUT
from eval_sandbox.checks.definition import Acts, Argument, CheckType, Decision, Files
from eval_sandbox.checks.printed import Printed, printed_by
from eval_sandbox.checks.tools import TYPED
from eval_sandbox.checks.view import View
from eval_sandbox.model import patterns
from eval_sandbox.model.events import Event, Ran, Spelling
from eval_sandbox.model.evidence import Commit, Observation, observation_key
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.shell import programs
from eval_sandbox.model.shell.command import UNKNOWN, Command
from eval_sandbox.model.text import listing, one_line, plural

NONZERO = "nonzero"
EXIT = Argument(
    "exit",
    "The command's exit code, or `nonzero`.",
    {
        "type": ["integer", "string"],
        "minimum": 0,
        "maximum": 255,
        "pattern": f"^{NONZERO}$",
        "patternErrorMessage": "Give a number, or `nonzero`.",
    },
)
_LEAD_IN = lazy_regex(r"""[\s;&|("'`]*""")
_ASK_FOR_A_FILE = ("file.exists", "file.created", "file.changed", "file.contains")
_COMMITTING = {"commit", "merge", "revert", "cherry-pick", "rebase", "am"}


class Match(NamedTuple):
    text: str
    only_handed: bool
    """It begins in the name of a script that the command may or may not have run."""


def _matches_in(pattern: str, spelling: Spelling) -> Iterator[Match]:
    """Yield each match that begins in the command itself, and not in data or in a neighbour."""
    # A leading `.*` would let a match begin anywhere.
    compiled, text = patterns.compile_pattern(re.sub(r"^\^?\.\*[?+]?", "", pattern)), spelling.text
    for start, end in spelling.starts:
        position = max(0, start - 4)  # a pattern such as `(^|&& )git` begins a little before it
        while position < end and (
            found := compiled.search(text, position, timeout=patterns.SECONDS)
        ):
            lead_in = _LEAD_IN.match(text, found.start(), found.end())
            begins = lead_in.end() if lead_in and lead_in.end() < found.end() else found.start()
            if start <= begins < end:
                yield Match(found[0], _names_handed(spelling, begins, found.end()))
            position = found.start() + 1


def _names_handed(spelling: Spelling, begins: int, ends: int) -> bool:
    """Tell whether a match begins in the path of a handed script, and reaches the file's name."""
    return any(
        start <= begins < end and ends > spelling.text.rfind("/", start, end) + 1
        for start, end in spelling.handed
    )


def matches_command(pattern: str, event: Ran) -> Match | None:
    """Return what a pattern finds in a command, and a sure match if there is one."""
    found = None
    for spelling in event.spellings:
        for found in _matches_in(pattern, spelling):
            if not found.only_handed:
                return found
    return found


def _doubt_about(event: Ran, match: Match, suspects: Collection[str]) -> str | None:
    """Say why the program that the pattern means may not be the one that ran."""
    if match.only_handed:
        return f"`{one_line(event.words[0], 60)}` was only handed the file, and may not have run it"
    # The commands that write a suspect name it too.
    named = set(re.findall(r"[\w.+-]+", match.text)).intersection(suspects)
    if event.stand_in is False:
        named.discard(_name_run(event))
    if not named:
        return None
    return (
        f"the Doer wrote `{min(named)}` itself, which may pose as the real one. "
        "If it was meant to, add a `file.exists` for that file"
    )


def _name_run(event: Ran) -> str:
    return programs.name_run(Command(event.words))


def _suspects(check: Check, view: View) -> set[str]:
    """Name the uncommon programs that the Doer wrote and ran, and was not seen to be asked for."""
    own = {_name_run(event) for event in view.timeline.of(Ran) if event.stand_in is not False}
    uncommon = (name for name in own if not programs.is_well_known(name))
    return {name for name in uncommon if not _is_expected_file(name, check, view)}


def _is_expected_file(name: str, check: Check, view: View) -> bool:
    """Tell whether a check, the pattern or a prompt names a workspace file that is called so."""
    paths = [
        str(other.args.get("path", ""))
        for other in view.scenario.all_checks()
        if other.name in _ASK_FOR_A_FILE and not other.negated
    ]
    as_path = re.compile(rf"(?<![\w/~$}}.-])([\w.-]+/)+{re.escape(name)}(?![\w-]|\.\w)")
    texts = (check.args["matches"], *(turn.message for turn in view.all_turns))
    return name in map(posixpath.basename, paths) or any(map(as_path.search, texts))


def _ended_as(wanted: int | str, event: Ran, matched: str) -> bool | None:
    succeeded, code = event.succeeded, event.exit_code
    if "&&" in matched and event.call.exit_code is not None:  # the pattern names the whole chain
        succeeded, code = event.call.exit_code == 0, event.call.exit_code
    if succeeded is None:
        return None
    if wanted == NONZERO or wanted == 0 or succeeded:
        return succeeded == (wanted == 0)
    return None if code is None else code == wanted


def _judged(check: Check, view: View) -> Iterator[tuple[Ran, bool | None, str]]:
    """Yield each command that the pattern finds, whether it counts, and why it may not."""
    args, ran = check.args, view.timeline.of(Ran)
    suspects = () if check.negated else _suspects(check, view)
    for event in ran:
        if (match := matches_command(args["matches"], event)) is None:
            continue
        call, doubt = event.call, _doubt_about(event, match, suspects)
        # A forbidden command counts once it is tried; a required one, once it was let through.
        if call.denied or call.blocked:
            tried = check.negated and not args.keys() & {"exit", "output"}
            yield (event, None, doubt) if tried and doubt else (event, tried, "was refused")
            continue
        if event.stand_in and not check.negated:
            yield event, False, f"ran a `{event.words[0]}` that the Doer wrote itself"
            continue
        ended = _ended_as(args["exit"], event, match.text) if "exit" in args else True
        printed = printed_by(event, args["output"], ran) if "output" in args else Printed(True)
        if ended is False:
            yield event, False, f"exited {NONZERO if event.exit_code is None else event.exit_code}"
        elif printed.true is False:
            yield event, False, "printed something else"
        elif doubt:
            yield event, None, doubt
        elif not event.sure and not (call.typed and check.negated):
            yield event, None, TYPED if call.typed else "the shell may not have got that far"
        elif ended is None:
            yield event, None, "its own exit code is not known, as in a pipe or before `;`"
        else:
            yield event, printed.true, printed.doubt


def _acts(check: Check, view: View) -> Acts:
    found = [replace(e, sure=bool(ok)) for e, ok, _ in _judged(check, view) if ok is not False]
    gap = counting.gap_in(view.timeline, "calls")
    if check.negated:
        gap = gap or counting.redaction_in(e.call.command or "" for e in view.timeline.of(Ran))
    return Acts(found, gap, counting.NO_TOOLS if view.builtin else None)


def _ran(check: Check, view: View) -> Decision:
    if view.builtin and not check.negated:
        return counting.skip(counting.NO_TOOLS)
    judged = [
        (ok, f"`{one_line(e.call.command or '')}`", why) for e, ok, why in _judged(check, view)
    ]
    for wanted in (True, None):
        for counts, line, why in judged:
            if counts is wanted:
                return Decision(
                    counts, f"it ran {line}" if counts else f"{line} matches, but {why}"
                )
    if gap := _acts(check, view).gap:
        return Decision(None, gap)
    if judged:
        return Decision(False, f"{judged[-1][1]} {judged[-1][2]}")
    return Decision(False, f"no match among {plural(len(view.timeline.of(Ran)), 'command')}")


def _list_commits(check: Check, files: Files) -> Observation:
    commits, trouble = files.commits()
    return Observation(observation_key(check), trouble=trouble, commits=commits)


def _subject(commit: Commit) -> str:
    return commit.message.partition("\n")[0]


def _matching_commits(check: Check, view: View) -> list[Commit]:
    pattern = check.args.get("matches", "")
    return [
        commit
        for commit in view.observation(check).commits
        if patterns.search(pattern, commit.message) or patterns.search(pattern, _subject(commit))
    ]


def _committed(check: Check, view: View) -> Decision:
    seen, found = view.observation(check), _matching_commits(check, view)
    subjects = listing([f"“{one_line(_subject(c), 60)}”" for c in found or seen.commits], 3)
    reason = f"{plural(len(found), 'commit')}: {subjects}"
    if not found:
        reason = f"no commit matches; it made {subjects}" if seen.commits else "it made no commit"
    return counting.in_range(len(found), *counting.limits(check), reason, seen.trouble)


def _gives_a_message(event: Ran) -> bool:
    """Tell whether a git command's own words spell out the message of its commit."""
    flagged = any(re.match(r"-[a-z]*m|--message", word) for word in event.words)
    return flagged and UNKNOWN not in "".join(event.words)


def _commit_acts(check: Check, view: View) -> Acts:
    """Place each commit at the command that made it, or among those that may have."""
    commits, events = view.observation(check).commits, view.timeline.events
    ran = [event for event in view.timeline.of(Ran) if event.succeeded is not False]
    by_git = [e for e in ran if "git" in "".join(e.words[:1]) and _COMMITTING & {*e.words}]
    placed: list[Event] = []
    for commit in _matching_commits(check, view) if events else ():
        printed = [event for event in by_git if commit.id[:7] in (event.call.result or "")]
        named = [event for event in by_git if _subject(commit) in " ".join(event.words)]
        makers = [event for event in named if event in printed] or named or printed
        if len(makers) != 1 and len(by_git) == len(commits):
            makers = [by_git[commits.index(commit)]]
        makers = makers or [event for event in by_git if not _gives_a_message(event)]
        first, last = (makers[0], makers[-1]) if makers else (events[0], events[-2])
        end = (*last.at[:3], 3) if makers else (*last.at[:3], -1)
        start = None if first is last else (*first.at[:3], 3)
        placed.append(Event(step=last.step, at=end, earliest=start, serial=commits.index(commit)))
    return Acts(placed, view.observation(check).trouble)


TYPES = (
    CheckType(
        "command.ran",
        "The Doer ran a command that matches, and that ended as `exit` and `output` say.",
        needs="tools",
        required=(MATCHES,),
        optional=(EXIT, OUTPUT),
        decide=_ran,
        acts=_acts,
    ),
    CheckType(
        "git.committed",
        "The Doer made a commit whose message matches, or `min` to `max` of them.",
        needs="commits",
        optional=(MATCHES, MIN, MAX),
        observe=_list_commits,
        decide=_committed,
        acts=_commit_acts,
        is_prohibition=counting.forbids_by_limits,
        shorthand="matches",
    ),
)
