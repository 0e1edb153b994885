"""Tells whether a command printed some text, or another command in the same call may have."""

import glob
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import NamedTuple

from eval_sandbox.model import patterns
from eval_sandbox.model.events import Ran
from eval_sandbox.model.shell.command import UNKNOWN
from eval_sandbox.model.text import one_line

_NOT_RECORDED = "its whole output was not recorded"


class Printed(NamedTuple):
    true: bool | None
    doubt: str = ""


def printed_by(event: Ran, pattern: str, ran: Sequence[Ran]) -> Printed:
    """Search the call's output, which is all that a host records, for the command's own part."""
    result = event.call.result
    if result is None:
        return Printed(None, _NOT_RECORDED)
    call = [each for each in ran if each.call is event.call]
    others = [each for each in call if each is not event]
    for other in others:
        if other.printing.exact and other.sure:
            result = _without(other.printing.text, result)
    if not patterns.search(pattern, result):
        return Printed(None, _NOT_RECORDED) if event.call.is_cut else Printed(False)
    carriers = _carriers(event, call)
    sources = [each for each in others if _shows_its_words(each, carriers, others)]
    # A leading or trailing `.*` would take in more than the text that is looked for.
    core = re.sub(r"^\.\*[?+]?|(?<!\\)\.\*[?+]?$", "", pattern)
    texts = []
    for source in sources:
        if not source.printing.exact:
            texts.append(source.printing.text)
            result = _without_wording(source.printing.text, result)
        elif not source.sure:
            result = _without(source.printing.text, result)
    found = patterns.compile_pattern(core).finditer(result, timeout=patterns.SECONDS)
    matched = (match[0].strip() for match in found)
    is_own = any(not text or not any(text in each for each in texts) for text in matched)
    if is_own and not _is_drowned(event, carriers, others):
        return Printed(True)
    return Printed(None, f"another command in the call may have printed `{one_line(pattern, 60)}`")


def _without(text: str, result: str) -> str:
    """Take out each line of a text once: where it stands as a line, or else wherever it is."""
    for line in filter(None, text.splitlines()):
        result, count = re.subn(rf"(?m)^{re.escape(line)}$", "", result, count=1)
        result = result if count else result.replace(line, "", 1)
    return result


def _without_wording(text: str, result: str) -> str:
    """Take the fixed parts of a text such as `$n passed` out of the first line that fits it."""
    lines = result.split("\n")
    for parts in (line.split(UNKNOWN) for line in text.splitlines() if UNKNOWN in line):
        wording = "*".join(map(glob.escape, parts))
        number = next((n for n, line in enumerate(lines) if fnmatchcase(line, wording)), None)
        if number is not None:
            for part in parts:
                lines[number] = lines[number].replace(part, "", 1)
    return "\n".join(lines)


def _carriers(event: Ran, call: Sequence[Ran]) -> list[Ran]:
    """List the command and those that pass its output on, through a pipe or a file."""
    carriers = [event]
    for before, each in pairwise(call):
        logs = {log for carrier in carriers for log in carrier.printing.logs}
        by_pipe = each.printing.piped and before.at >= event.at and _is_in(before, carriers)
        if each.at > event.at and (by_pipe or logs.intersection(each.printing.reads)):
            carriers.append(each)
    return carriers


def _is_in(event: Ran, events: Sequence[Ran]) -> bool:
    return any(event is each for each in events)


def _shows_its_words(other: Ran, carriers: Sequence[Ran], others: Sequence[Ran]) -> bool:
    own = other.printing
    if own.searches and _is_in(other, carriers):
        return False
    return not own.to_file or any({*own.logs} & {*each.printing.reads} for each in others)


def _is_drowned(event: Ran, carriers: Sequence[Ran], others: Sequence[Ran]) -> bool:
    """Tell whether the call shows the command's own source, or only what others printed."""
    if event.printing.to_file and event.printing.muted and len(carriers) == 1:
        return bool(others)
    shown = (each.printing for each in others if not each.printing.to_file)
    return any(event.printing.script in each.reads for each in shown)
