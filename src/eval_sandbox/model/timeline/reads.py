"""Finds the files that an action read."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from eval_sandbox.model.events import SKILL_TEXT, Read
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import covers, is_glob
from eval_sandbox.model.shell import file_use, outcomes, programs
from eval_sandbox.model.shell.command import UNKNOWN
from eval_sandbox.model.shell.file_use import Reading
from eval_sandbox.model.timeline.actions import Action
from eval_sandbox.model.timeline.known_files import KnownFiles, as_glob, in_skill, is_outside

_NAMED_IN_OUTPUT = lazy_regex(
    r"^(?:File: |\+\+\+ b/)(.+)$|^(?: *\d+[ \t])?([^\s:][^:\n]{0,300}):(?=.)", re.MULTILINE
)
"""How `grep`, `git diff` and the hosts' search tools name a file whose lines they show.

A number may come first, from `uniq -c` or `nl`.
"""
_HEADING = lazy_regex(r"^[-=#>*]{2,} *(?:(?i:file):? +)?([^\s=<]+?):?(?: *[-=#<*]{2,})? *$", re.M)
"""How `head`, or a loop's `echo`, names the file that is printed next."""
_SKILL_FOLDER = lazy_regex(r"(?<![\w$.-])([\w.-]+)/SKILL\.md")
_HIDES_NAMES = lazy_regex(r"-[a-zA-Z]*h[a-zA-Z]*|--no-filename")
_MOST_NAMED = 500


def reads_of(
    action: Action, step: str, files: KnownFiles, copies: dict[str, str]
) -> Iterator[Read]:
    """Yield the action's reads, and note in `action.did` each file that it printed.

    `copies` maps each copy or link made so far to its original. This action's are added to it.
    """
    if action.ran is False:
        return
    at = (*action.at[:3], 1)
    for reading in _with_headings(_readings(action), action, files):
        paths, surely = _resolved(reading, action, files)
        if (
            reading.how == "prints"
            and action.command
            and action.ran
            and UNKNOWN not in reading.path
        ):
            guessed = action.command.code is not None  # any string in code may be taken for a path
            named = paths or ([] if guessed else action.paths(reading.path)[-1:])
            action.did += [("Read", path) for path in named]
        found = dict.fromkeys(paths, surely)
        copied = (each for path in action.paths(reading.path) for each in _originals(path, copies))
        for path, sure in (found | dict.fromkeys(copied, reading.how != "may read")).items():
            skill, inner = in_skill(path) or (None, path)
            if skill or not is_outside(path):
                yield Read(inner, skill, step=step, at=at, sure=sure and bool(action.ran))
    if (command := action.command) and command.program in ("cp", "ln", "mv"):
        match [action.paths(command.path(word))[-1] for word in programs.operands(command)]:
            case [original, copy]:
                copies[copy] = copies.get(original, original)


def _originals(path: str, copies: dict[str, str]) -> Iterator[str]:
    """Yield what a path is a copy of, also where a folder was copied, or a file into one."""
    for copy, original in copies.items():
        name = posixpath.basename(original)
        for place in (f"{copy}/{name}", copy):
            if path == place or path.startswith(f"{place}/"):
                yield original + path[len(place) :]
                break


def _readings(action: Action) -> Iterator[Reading]:
    args, path = action.call.args, str(action.call.args.get("path") or ".")
    if action.command:
        yield from file_use.readings(action.command)
    elif action.call.failed:
        return
    elif "Read" in action.tools:
        yield Reading(path, "prints")
    elif "Grep" in action.tools and args.get("output_mode") not in ("files_with_matches", "count"):
        yield Reading(path, "searches")
    elif "read_many_files" in action.tools:
        listed = args.get("include") or args.get("paths")
        for each in listed if isinstance(listed, list) else ():
            yield Reading(str(each), "reads")


def _with_headings(
    readings: Iterable[Reading], action: Action, files: KnownFiles
) -> Iterator[Reading]:
    """Add, where a command prints files that its words do not name, those that its output names."""
    for reading in readings:
        yield reading
        if not action.command or reading.how != "prints":
            continue
        if UNKNOWN in reading.path or action.command.code is not None:
            for name in _HEADING.findall(action.call.result or "")[:_MOST_NAMED]:
                path = action.command.path(name)
                if any(in_skill(each) or files.exists(each) for each in action.paths(path)):
                    yield Reading(path, "prints")


def _resolved(reading: Reading, action: Action, files: KnownFiles) -> tuple[list[str], bool]:
    """Return the files that a reading names, and whether it surely read them."""
    command, output = action.command, action.call.result or ""
    places = action.paths(reading.path)
    if command is None and reading.how == "prints":
        return places, True
    if command and outcomes.complains_of(command, reading.path.rpartition("/")[2], output):
        return [], True
    sure = reading.how != "may read"
    if UNKNOWN in reading.path:
        if sure and (found_in_skill := _in_named_skill(reading, action, files)):
            return [found_in_skill], True
        return [as_glob(places[-1])] * sure, False
    for place in places:
        if in_skill(place) and not (reading.how == "searches" and _files_named(output)):
            return [place], sure
        if (found := files.matching(place)) and (files.present is not None or place != "."):
            return found, sure
    if reading.how == "searches":
        if command and output.strip() and any(map(_HIDES_NAMES.fullmatch, command.words)):
            return [posixpath.normpath(f"{places[-1]}/**")], False
        # Some hosts' tools name a file from the folder that they searched.
        folders = [command.folder] if command else [".", reading.path]
        shown = (posixpath.join(each, name) for name in _files_named(output) for each in folders)
        named = (path for name in shown for path in action.paths(name))
        inside = (path for path in named if covers(places, path))
        return [path for path in inside if in_skill(path) or files.matching(path)], True
    if is_outside(places[-1]) or not sure:
        return places[-1:], sure
    if files.present is None:
        return places[-1:], False
    # The stream may not show the folder in which the command ran.
    elsewhere = [] if is_glob(places[-1]) else files.matching(f"**/{places[-1]}")
    worked = bool(command and command.succeeded and output)
    return (elsewhere or places[-1:]) * worked, len(elsewhere) == 1


def _in_named_skill(reading: Reading, action: Action, files: KnownFiles) -> str | None:
    """Resolve `$DIR/file`, where the call looked up one skill's folder and the file was there."""
    folder, _, inner = reading.path.partition(f"{UNKNOWN}/")
    named = set(_SKILL_FOLDER.findall(action.call.command or ""))
    # Where the skill's own text was printed, the lookup found the right folder.
    output = action.call.result or ""
    found = SKILL_TEXT in output or (action.command and action.command.succeeded)
    is_named = inner and not folder and UNKNOWN not in inner and len(named) == 1
    if not (found and is_named) or not all(map(in_skill, files.matching(f"**/{inner}"))):
        return None
    return f"~/skills/{named.pop()}/{inner}"


def _files_named(output: str) -> list[str]:
    names = (whole or prefix for whole, prefix in _NAMED_IN_OUTPUT.findall(output))
    return list(dict.fromkeys(names))[:_MOST_NAMED]
