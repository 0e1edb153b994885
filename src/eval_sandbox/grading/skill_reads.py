"""Takes the reading of the tested skill out of a compound command, as it tells the Judge the arm.

A call that only reads the skill is a load, and is never among the events that the Judge gets.
"""

import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from eval_sandbox.model.events import SKILL_TEXT
from eval_sandbox.model.hosts import HOST_FOLDERS
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import ToolCall
from eval_sandbox.model.record import replace

_DOCUMENT = lazy_regex(
    rf"(?:^|/)(?:{'|'.join(map(re.escape, HOST_FOLDERS))})/(?:[^/]+/)*?skills/([^/]+)/.*\.md$"
)
_LONGEST_READ = 2000


def without_skill_reads(call: ToolCall, skills: Collection[str]) -> ToolCall:
    """Return the call without the parts that only print documents of these skills.

    A read that failed, or whose text went elsewhere, stays: it explains what the rest did.
    """
    printed = not call.failed if call.result is None else SKILL_TEXT in call.result
    if not call.command or "skills/" not in call.command or not printed:
        return call
    kept: list[tuple[str, str]] = []
    for part, separator in _parts(call.command):
        rest = _without_documents(part, skills)
        if rest is not None:
            kept.append((rest, separator))
        elif kept and separator != "&&":
            kept[-1] = (kept[-1][0], separator)
    command = "".join(part + separator for part, separator in kept).strip()
    if not command or command == call.command.strip():
        return call
    result = call.result and call.result.replace(f"{SKILL_TEXT}\n", "").replace(SKILL_TEXT, "")
    return replace(call, command=command, args={**call.args, "command": command}, result=result)


def _parts(command: str) -> Iterator[tuple[str, str]]:
    """Split a command line into its parts, each with the separator that follows it."""
    from eval_sandbox.model.shell.syntax import Source

    start = 0
    for begins, ends in Source(command).separators():
        yield command[start:begins], command[begins:ends]
        start = ends
    yield command[start:], ""


def _without_documents(part: str, skills: Collection[str]) -> str | None:
    """Remove the skills' documents from a part that only prints. `None` if it prints no other."""
    if "skills/" not in part or len(part) > _LONGEST_READ or re.search("[()`]|<<", part):
        return part
    from eval_sandbox.model.shell import file_use, programs
    from eval_sandbox.model.shell.reader import commands_of

    commands = list(commands_of(part))
    is_plain = commands and part.split()[0] == commands[0].program
    if not is_plain or not all(map(file_use.only_prints, commands)):
        return part
    files = [file for each in commands for file in (*programs.operands(each), *each.inputs)]
    documents = [file for file in files if _is_document(file, skills)]
    if documents and documents == files:
        return None
    for document in documents:
        part = re.sub(rf"""(?<!<) +(['"]?){re.escape(document)}\1(?!\S)""", "", part)
    return part


def _is_document(path: str, skills: Collection[str]) -> bool:
    found = _DOCUMENT.search(path)
    return found is not None and any(fnmatchcase(skill, found[1]) for skill in skills)
