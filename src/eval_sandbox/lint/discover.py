"""Finds the skills under a folder, and the skill that a file belongs to."""

import os
import re
from collections import deque

from eval_sandbox.lint.disk import read_start
from eval_sandbox.model.paths import NEVER_SEARCHED, is_generated
from eval_sandbox.model.text import decode

TEST_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl", "prompt.md")


class Walk:
    """One pass over a folder."""

    def __init__(self, root: str) -> None:
        self.skill_files: list[str] = []
        self.unreadable: dict[str, str] = {}
        """Folders, each with the cause."""
        self.may_hold_tests = False
        self.root = root
        # Links go last, so that a skill that is also linked is reported where it really is.
        self._waiting = deque([root])
        seen = set()
        while self._waiting:
            folder = self._waiting.popleft()
            try:
                status = os.stat(folder)
                if (status.st_dev, status.st_ino) not in seen:
                    seen.add((status.st_dev, status.st_ino))
                    self._visit(folder)
            except OSError as error:
                self.unreadable[folder] = error.strerror or str(error)

    def _visit(self, folder: str) -> None:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name, reverse=True)
        names = [entry.name for entry in entries]
        if folder != self.root and is_generated(names):
            return
        if file := skill_file_among(folder, names, named=folder == self.root):
            self.skill_files.append(file)
        for entry in entries:
            if entry.name in NEVER_SEARCHED:
                continue
            if entry.is_dir(follow_symlinks=False):
                self._waiting.appendleft(entry.path)
            elif entry.is_symlink() and os.path.isdir(entry.path):
                # Any other link might lead to the whole disk.
                if entry.name in ("skills", "evals") or skill_file_in(entry.path):
                    self._waiting.append(entry.path)
            elif entry.name.lower().endswith(TEST_SUFFIXES) and entry.name != "openai.yaml":
                self.may_hold_tests = True


def skill_file_among(folder: str, names: list[str], *, named: bool = False) -> str | None:
    """A `skill.md` in another letter case counts if it has a name, or the user named the folder."""
    for name in sorted(name for name in names if name.lower() == "skill.md"):
        path = os.path.join(folder, name)
        if not os.path.isdir(path) and (name == "SKILL.md" or named or _has_a_name(path)):
            return path
    return None


def skill_file_in(folder: str, *, named: bool = False) -> str | None:
    try:
        return skill_file_among(folder, os.listdir(folder), named=named)
    except (OSError, ValueError):
        return None


def enclosing_skill(path: str) -> str | None:
    """The nearest folder above that holds a skill, within the repository."""
    while (folder := os.path.dirname(path)) != path:
        if skill_file_in(folder):
            return folder
        if os.path.exists(os.path.join(folder, ".git")):
            break
        path = folder
    return None


def _has_a_name(path: str) -> bool:
    return re.match(r"\s*---\s(?s:.*?)^name:", decode(read_start(path, 4096)), re.M) is not None
