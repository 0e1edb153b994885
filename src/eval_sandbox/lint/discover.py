"""Finds the skills and plugins under a folder, and the skill that a file belongs to."""

import os
import re
from collections import deque
from collections.abc import Callable
from pathlib import Path

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import (
    MANIFESTS,
    MARKETPLACES,
    NEVER_SEARCHED,
    is_generated,
    read_start,
)
from eval_sandbox.model.text import decode

TEST_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl", "prompt.md")
_PLUGIN_FILES = (*MANIFESTS.values(), *MARKETPLACES.values())
_PLUGIN_SIGNS = frozenset(file.partition("/")[0] for file in _PLUGIN_FILES)
_PLUGIN_PARTS = frozenset({"agents", "commands", "hooks", ".mcp.json"})
_FIXTURES = lazy_regex(r"_*(?:test[-_]?)?(?:fixtures?|snapshots)_*|test[-_]?(?:data|resources)")
_TEST_HOMES = frozenset({"test", "tests", "__tests__", "evals", "e2e"})
_TRANSLATION = lazy_regex(
    r"/(?:docs|i18n|translations|locales)/(?!ai/|ui/)[a-z]{2}(?:[-_]\w{2,4})?/"
)
_DOCUMENT_HOMES = frozenset({"agents", "commands", "docs", "references", "rules", "templates"})


class Walk:
    """One pass over a folder."""

    def __init__(self, root: str, is_excluded: Callable[[Path], bool] = lambda _: False) -> None:
        self.skill_files: list[str] = []
        self.plugins: list[str] = []
        """Folders that hold a plugin's manifest or a marketplace."""
        self.unreadable: dict[str, str] = {}
        """Folders, each with the cause."""
        self.may_hold_tests = False
        self.root, self._is_excluded = root, is_excluded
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
        if folder != self.root and (is_generated(names) or self._is_excluded(Path(folder))):
            return
        if not _PLUGIN_SIGNS.isdisjoint(names) and _has_plugin_file(folder):
            self.plugins.append(folder)
        if file := skill_file_among(folder, names, named=folder == self.root):
            self.skill_files += [] if self._is_excluded(Path(file)) else [file]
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
    """Pick the skill's file from a folder's entries.

    A `skill.md` in another letter case counts if it reads as a skill, or the user named the folder.
    """
    for name in sorted(name for name in names if name.lower() == "skill.md"):
        path = os.path.join(folder, name)
        if not os.path.isdir(path) and (name == "SKILL.md" or named or _is_misspelt_skill(path)):
            return path
    return None


def skill_file_in(folder: str, *, named: bool = False) -> str | None:
    try:
        return skill_file_among(folder, os.listdir(folder), named=named)
    except (OSError, ValueError):
        return None


def enclosing_skill(path: str) -> str | None:
    """Find the nearest folder above that holds a skill, within the repository."""
    while (folder := os.path.dirname(path)) != path:
        if skill_file_in(folder):
            return folder
        if os.path.exists(os.path.join(folder, ".git")):
            break
        path = folder
    return None


def enclosing_plugin(path: str) -> str | None:
    """Find the plugin or marketplace of which this path is a manifest, or a part but no skill."""
    while (folder := os.path.dirname(path)) != path:
        if os.path.basename(path) in _PLUGIN_SIGNS | _PLUGIN_PARTS and _has_plugin_file(folder):
            return folder
        path = folder
    return None


def is_test_data(folder: str, root: str) -> bool:
    """Say whether a skill or plugin under `root` is only the input of some program's tests."""
    parent = root
    for name in folder[len(root) :].split("/")[:-1]:
        here = os.path.join(parent, name)
        # Directly under `skills`, such a name is a group of real skills.
        is_group = os.path.basename(parent) in ("skills", "plugins")
        if not is_group and (name.lower() in _TEST_HOMES or _FIXTURES.fullmatch(name.lower())):
            return True
        parent = here
    return False


def is_document(file: str, root: str) -> bool:
    """Say whether a SKILL.md under `root` is a translation, a template or a skill's chapter."""
    folder = os.path.dirname(file)
    if folder == root:
        return False
    if _TRANSLATION.search(file, len(root)):
        return True
    start = decode(read_start(file, 4096))
    if re.search(r"^name: *[\"']?(?:\{|<|\[|\$\{|__)", start, re.MULTILINE):
        return "template" in folder[len(root) :].lower() or "/assets/" in file[len(root) :]
    if start.lstrip().startswith("---") or os.path.basename(os.path.dirname(folder)) == "skills":
        return False
    return bool(start) and enclosing_skill(folder) is not None


def _has_plugin_file(folder: str) -> bool:
    return any(os.path.isfile(os.path.join(folder, name)) for name in _PLUGIN_FILES)


def _is_misspelt_skill(path: str) -> bool:
    """Tell a skill whose file has the wrong letter case from a page about skills, or a link."""
    if os.path.basename(os.path.dirname(path)) in _DOCUMENT_HOMES:
        return False
    if os.path.islink(path) and os.path.basename(os.path.realpath(path)) == "SKILL.md":
        return False
    return re.match(r"\s*---\s(?s:.*?)^name:", decode(read_start(path, 4096)), re.M) is not None
