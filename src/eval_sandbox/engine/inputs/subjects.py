"""Stores a skill, a plugin or an instruction file as it ships, and without its tests."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from eval_sandbox.engine.inputs.answer_keys import is_test_path, tests_in
from eval_sandbox.engine.inputs.git import git
from eval_sandbox.engine.inputs.used_files import is_stray
from eval_sandbox.formats.config import CONFIG_NAMES
from eval_sandbox.formats.plugin import Plugin, plugin_of, read_plugin
from eval_sandbox.formats.skills import read_skill
from eval_sandbox.model.hosts import HOST_FOLDERS
from eval_sandbox.model.package import Package
from eval_sandbox.model.paths import within
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario, Subject
from eval_sandbox.model.text import decode
from eval_sandbox.model.tree import FOLDER, Tree, content, parents
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.originals import FolderReader
from eval_sandbox.store.blobs import Blobs

_UPWARD_PATH = re.compile(r"(?<![\w.])(?:\.\./)+[\w.@+-][\w.@+/-]*")
_IMPORT = re.compile(r"(?<!\S)@([\w.][\w./+-]*)")
_SEARCHED = (".md", ".sh", ".py", ".js", ".mjs", ".ts")
_MOST_REACHED = 200
_REACH = 2
"""How many folders up an installed skill can reach: past `skills/`, to the host's own folder."""


class StoredSubject(NamedTuple):
    """What one arm has of the subject."""

    digest: str | None
    package: Package | None = None


class SubjectReader:
    """Reads each subject of a run once, however many scenarios name it."""

    def __init__(self, blobs: Blobs, reader: FolderReader, scenarios: Sequence[Scenario]) -> None:
        self._blobs, self._reader = blobs, reader
        self._sources = {os.path.realpath(scenario.source) for scenario in scenarios}
        fixtures = (scenario.fixture for scenario in scenarios if scenario.fixture)
        self._fixtures = set(map(os.path.realpath, fixtures))
        self.plugin_around = cache(_plugin_around)
        self.skill = cache(self._skill)
        self.stored = cache(self._stored)
        self.without = cache(self._without)
        self._plugin = cache(self._read_plugin)

    def _stored(self, subject: Subject, standalone: bool, version: str | None) -> StoredSubject:
        """Store the subject, or the other version of it that lies at `version`."""
        if subject.kind == "instructions":
            return StoredSubject(self._instructions(subject, version or subject.path))
        if subject.kind == "plugin":
            package = self._plugin(subject.path, version)
            return StoredSubject(package.files, package)
        digest = self.skill(subject.path, version)
        files = self._blobs.tree(digest)
        if plugin := self.plugin_around(subject, standalone):
            other = _same_plugin_around(version, plugin, subject)
            return StoredSubject(digest, self._with_skill(plugin, subject, files, other))
        return StoredSubject(digest, self._with_reached(subject, files, version))

    def _without(self, subject: Subject, standalone: bool) -> StoredSubject:
        """Store what the `without` arm keeps: the plugin around a skill, and nothing else."""
        plugin = self.plugin_around(subject, standalone)
        return StoredSubject(None, self._with_skill(plugin, subject, None) if plugin else None)

    def surroundings(self, subject: Subject, standalone: bool) -> tuple[list[str], str]:
        """Return the other paths that ship with the subject, and their digest."""
        stored = self.stored(subject, standalone, None)
        if plugin := self.plugin_around(subject, standalone):
            rest = self.without(subject, standalone).package
            assert rest
            return list(_cover(str(plugin.root), self._blobs.tree(rest.files))), rest.files
        if subject.kind == "instructions" and stored.digest:
            folder, main = os.path.split(subject.path)
            imports = self._blobs.tree(stored.digest).keys() - {main}
            return [f"{folder}/{path}" for path in sorted(imports)], stored.digest
        if subject.kind == "skill" and stored.package:
            paths = filter(within_reach, self.reached_files(subject))
            real = os.path.realpath(subject.path)
            return [os.path.normpath(f"{real}/{path}") for path in paths], stored.package.files
        return [], ""

    def reached_files(self, subject: Subject) -> list[str]:
        """List the existing paths outside a skill's folder that its files name by `../`."""
        return _reached_files(subject.path, self._blobs.tree(self.skill(subject.path)), self._blobs)

    def _skill(self, path: str, version: str | None = None) -> str:
        """Store a skill's own folder, and return its digest."""
        return self._blobs.put_tree(self._shipped(path, version, [path]))

    def _shipped(self, path: str, version: str | None, skills: Sequence[str]) -> Tree:
        """Read a folder without its tests, their results and caches."""
        root, source = os.path.realpath(path), os.path.realpath(version or path)
        inner = [os.path.relpath(skill, path) for skill in skills]
        left_out = {".git", *self._reader.answers_in(root)}
        left_out |= tests_in(root, inner, self._sources, self._fixtures)
        if version:
            left_out |= tests_in(source, inner, (), ())
        if inner != ["."]:
            left_out |= _not_published(source, inner)
        whole = self._reader.folder(source, left_out)
        return {
            name: entry
            for name, entry in whole.items()
            if not ignored.is_cache(name) and not is_stray(name)
        }

    def _read_plugin(self, path: str, version: str | None) -> Package:
        plugin = read_plugin(Path(version or path))
        inside = (folder for folder in plugin.skills if folder.is_relative_to(plugin.root))
        skills = {read_skill(f).name: os.path.relpath(f, plugin.root) for f in inside}
        tree = self._shipped(path, version, [f"{path}/{inner}" for inner in skills.values()])
        files = (os.path.relpath(section.at.file, plugin.root) for section in plugin.servers)
        return Package(
            self._blobs.put_tree(tree),
            skills,
            plugin.name if re.fullmatch(r"\w[\w .@+-]{0,99}", plugin.name) else Path(path).name,
            tuple(plugin.manifests),
            tuple(plugin.server_names),
            tuple(dict.fromkeys(files)),
        )

    def _with_skill(
        self, plugin: Plugin, subject: Subject, files: Tree | None, version: str | None = None
    ) -> Package:
        """Return the plugin with these files in place of the subject's, or without the subject."""
        whole = self._plugin(str(plugin.root), version)
        inner = os.path.relpath(subject.path, plugin.root)
        # A skill at the plugin's top shares its folder with the plugin's other parts.
        own = "SKILL.md" if inner == "." else inner
        tree = {p: e for p, e in self._blobs.tree(whole.files).items() if not within(p, own)}
        skills = {name: folder for name, folder in whole.skills.items() if folder != inner}
        if files is not None:
            shipped = {p: e for p, e in files.items() if inner != "." or p == own or p in tree}
            tree |= _placed(inner, shipped)
            skills = {subject.name: inner} | {n: f for n, f in skills.items() if n != subject.name}
        return replace(whole, files=self._blobs.put_tree(tree), skills=skills)

    def _with_reached(self, subject: Subject, files: Tree, version: str | None) -> Package | None:
        """Return a skill that is in no plugin with the files that it names by `../`, if any."""
        inner = f"skills/{subject.name}"
        tree: Tree = {}
        for path in _reached_files(subject.path, files, self._blobs):
            if within_reach(path):
                sources = (f"{folder}/{path}" for folder in (version, subject.path) if folder)
                source = os.path.realpath(next(filter(os.path.exists, sources)))
                tree |= self._reached(source, posixpath.normpath(f"{inner}/{path}"))
        if not tree:
            return None
        return Package(self._blobs.put_tree(tree | _placed(inner, files)), {subject.name: inner})

    def _reached(self, source: str, path: str) -> Tree:
        """Read a file or folder that the subject names, unless it is a test or belongs to one."""
        if is_test_path(path) or self._reader.is_answer(source):
            return {}
        if os.path.isdir(source):
            return _placed(path, self._blobs.tree(self.skill(source)))
        return {path: self._reader.file(source)}

    def _instructions(self, subject: Subject, file: str) -> str:
        """Store an instruction file with the files below it that it imports by `@path`."""
        main, folder = os.path.basename(subject.path), os.path.dirname(subject.path)
        tree = {main: self._reader.file(file)}
        waiting = [main]
        while waiting and len(tree) < _MOST_REACHED:
            importer = waiting.pop()
            for path in _paths_in(importer, tree, _IMPORT, self._blobs):
                sources = (os.path.join(top, path) for top in (os.path.dirname(file), folder))
                source = next(filter(os.path.isfile, sources), None)
                if source and path not in tree and not path.startswith("../"):
                    imported = self._reached(os.path.realpath(source), path)
                    tree |= imported
                    waiting += imported
        return self._blobs.put_tree(tree)


def _plugin_around(subject: Subject, standalone: bool) -> Plugin | None:
    return plugin_of(Path(subject.path)) if subject.kind == "skill" and not standalone else None


def _same_plugin_around(version: str | None, plugin: Plugin, subject: Subject) -> str | None:
    """Return the folder of the plugin's other version, if the skill's other version lies in one."""
    other = plugin_of(Path(version)) if version else None
    inner = os.path.relpath(subject.path, plugin.root)
    return str(other.root) if other and os.path.normpath(other.root / inner) == version else None


def _reached_files(folder: str, files: Tree, blobs: Blobs) -> list[str]:
    named = (
        path
        for file in files
        if file.endswith(_SEARCHED)
        for path in _paths_in(file, files, _UPWARD_PATH, blobs)
    )
    outside = (path for path in dict.fromkeys(named) if path.startswith("../"))
    real = os.path.realpath(folder)
    found = {path: os.path.realpath(f"{real}/{path}") for path in outside}
    return [
        path
        for path, target in found.items()
        if os.path.exists(target) and not within(target, real) and not within(real, target)
    ][:_MOST_REACHED]


def within_reach(path: str) -> bool:
    """Tell whether a path from an installed skill stays inside the host's own folder."""
    return not path.startswith("../" * (_REACH + 1))


def _paths_in(file: str, tree: Tree, pattern: re.Pattern[str], blobs: Blobs) -> Iterator[str]:
    """Yield the paths that a file of the tree names, relative to the top of the tree."""
    if stored := content(tree[file]):
        for written in pattern.findall(decode(blobs.read(stored))):
            yield posixpath.normpath(posixpath.join(posixpath.dirname(file), written.rstrip(".")))


def _cover(root: str, tree: Tree) -> Iterator[str]:
    """Yield few paths that cover a tree of `root`'s files, and nothing that was left out of it.

    A whole folder is named where that can be, so that a file deleted from it counts as a change.
    """
    incomplete = {""}
    for folder in (path for path, entry in tree.items() if entry == FOLDER):
        present = (f"{folder}/{name}" for name in _names_in(f"{root}/{folder}"))
        if any(path not in tree and not is_stray(path) for path in present):
            incomplete.update(parents(f"{folder}/"))
    for path in tree:
        if path not in incomplete and posixpath.dirname(path) in incomplete:
            yield f"{root}/{path}"


def _names_in(folder: str) -> list[str]:
    return os.listdir(folder) if os.path.isdir(folder) else []


def _placed(folder: str, tree: Tree) -> Tree:
    """Move a tree into a folder."""
    if folder == ".":
        return tree
    above = dict.fromkeys([*parents(folder), folder], FOLDER)
    return above | {f"{folder}/{path}": entry for path, entry in tree.items()}


def _not_published(root: str, skills: Iterable[str]) -> set[str]:
    """List what lies in a plugin's folder but is of no use to its users.

    They get it through git, so without ignored files such as `.env`. A copy of one of its skills
    in a host's folder is for its author, and would give the skill to the `without` arm.
    """
    listed = git(Path(root), "ls-files", "-z", "-oi", "--exclude-standard", "--directory")
    paths = {path.rstrip("/") for path in listed.text.split("\0") if path}
    paths |= {".github", *CONFIG_NAMES, *(f"{folder}/skills" for folder in HOST_FOLDERS)}
    return {path for path in paths if not any(within(skill, path) for skill in skills)}
