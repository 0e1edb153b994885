"""Takes an installed skill's text out of a command's output: the Judge must not read the skill."""

import glob
import os
import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby, islice, product
from pathlib import Path

from eval_sandbox.model.events import SKILL_TEXT
from eval_sandbox.model.hosts import HOST_FOLDERS
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import is_glob, within
from eval_sandbox.model.shell import file_use, programs
from eval_sandbox.model.shell.command import UNKNOWN
from eval_sandbox.model.shell.reader import commands_of
from eval_sandbox.model.text import decode
from eval_sandbox.players.hosts import files

_LINE_NUMBER = lazy_regex(r"^\s{0,8}\d{1,7}[\t:-]")
IN_SKILLS = lazy_regex(f"(?:{'|'.join(map(re.escape, HOST_FOLDERS))})/skills/")
_SEARCH_HIT = lazy_regex(rf"[^\s:]{{0,300}}{IN_SKILLS.pattern}[^\s:]{{1,300}}\.md[:-].")
_TELLING_LENGTH = 30
_TELLING_LETTERS = 20
_MOST_DOCUMENTS = 50


class SkillText:
    def __init__(self, folders: Sequence[str], workspace: Path, files: Sequence[str] = ()) -> None:
        """`files` are more documents of the subject's, such as an instruction file."""
        self._folders, self._workspace, self._files = folders, workspace, files

    def removed_from(self, output: str, command: str) -> str:
        if not self._folders and not self._files:
            return output
        # Other documents may be templates, whose copy is the Doer's own work.
        reads = _files_read(command)
        reads += [file for file in self._files if os.path.basename(file) in command]
        documents = (
            self._documents if reads else self._documents[: len(self._folders) + len(self._files)]
        )
        whole = [text for text in documents if len(text) >= _TELLING_LENGTH and text in output]
        for text in whole:
            output = output.replace(text, SKILL_TEXT)
        # Real output may well repeat a line of the skill, such as an example of that output.
        in_part = [text for text in documents if reads and text not in whole]
        if not in_part and "/skills/" not in output:
            return output
        known = sorted((_lines(in_part) - _lines(self._project_texts(reads))) | {""})
        kept: list[str] = []
        for is_known, run in groupby(output.split("\n"), lambda line: _is_of(line, known)):
            lines = list(run)
            kept += [SKILL_TEXT] if is_known and _is_telling(lines) else lines
        return "\n".join(kept)

    def _project_texts(self, patterns: Sequence[str]) -> list[str]:
        """Read the printed project files, whose lines are kept even if the skill has them too."""
        # The Doer wrote these, so none may have us walk the disk.
        plain = [each for each in patterns if not is_glob(os.path.dirname(each))][:_MOST_DOCUMENTS]
        found = (path for each in plain for path in glob.iglob(each, root_dir=self._workspace))
        paths = (os.path.realpath(self._workspace / p) for p in islice(found, _MOST_DOCUMENTS))
        inside = (path for path in paths if within(path, str(self._workspace)))
        return [
            head(path) for path in inside if not IN_SKILLS.search(path) and path not in self._files
        ]

    @cached_property
    def _documents(self) -> list[str]:
        """Read the subject's documents. Each SKILL.md, and each of `files`, comes first."""
        paths = [*(f"{folder}/SKILL.md" for folder in self._folders), *self._files]
        for folder, pattern in product(self._folders, ("*.md", "*/*.md")):
            paths += islice(glob.iglob(f"{glob.escape(folder)}/{pattern}"), _MOST_DOCUMENTS)
        return [head(path).strip() for path in dict.fromkeys(paths)]


def head(path: str) -> str:
    """Read the start of a file."""
    try:
        return decode(files.read_plain(os.path.realpath(path), 1 << 17) or b"")
    except ValueError:  # a name that no file can have
        return ""


def _files_read(command: str) -> list[str]:
    """List the files that a command prints, if one of them may be a skill's."""
    if "skills" not in command and "SKILL.md" not in command:
        return []
    printing = filter(file_use.only_prints, commands_of(command))
    return [word.replace(UNKNOWN, "$") for each in printing for word in programs.operands(each)]


def _lines(texts: Sequence[str]) -> set[str]:
    return {line.strip() for text in texts for line in text.splitlines()}


def _is_of(line: str, known: Sequence[str]) -> bool:
    """Tell whether a line is among the sorted `known` ones, or is a long prefix of one."""
    for text in (line.strip(), _LINE_NUMBER.sub("", line).strip()):
        place = bisect_left(known, text)
        for nearest in known[place : place + 1]:
            if nearest == text or (len(text) >= _TELLING_LENGTH and nearest.startswith(text)):
                return True
    return _SEARCH_HIT.match(line) is not None


def _is_telling(lines: Sequence[str]) -> bool:
    """Tell whether matching lines hold too many letters to match by chance."""
    return sum(map(str.isalpha, "".join(lines))) >= _TELLING_LETTERS
