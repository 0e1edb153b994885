"""Stores a skill, a plugin or an instruction file as it ships, and without its tests."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from eval_sandbox.engine.inputs.answer_keys import is_test_path, tests_in
from eval_sandbox.engine.inputs.git import git
from eval_sandbox.engine.inputs.used_files import is_stray
from eval_sandbox.formats.config import CONFIG_NAMES
from eval_sandbox.formats.plugin import Plugin, plugin_of, read_plugin
from eval_sandbox.formats.skills import read_skill
from eval_sandbox.model.hosts import HOST_FOLDERS
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.package import Package, StoredSubject
from eval_sandbox.model.paths import MANIFESTS, MARKETPLACES, within
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario, Subject
from eval_sandbox.model.text import decode
from eval_sandbox.model.tree import FOLDER, Tree, content, file_entry, parents
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.originals import FolderReader
from eval_sandbox.store.blobs import Blobs

_UPWARD_PATH = lazy_regex(r"(?<![\w.])(?:\.\./)+[\w.@+-][\w.@+/-]*")
_IMPORT = lazy_regex(r"(?<!\S)@([\w.][\w./+-]*)")
_SEARCHED = (".md", ".sh", ".py", ".js", ".mjs", ".ts")
_MOST_REACHED = 200
_REACH = 2
"""How many folders up an installed skill can reach: past `skills/`, to the host's own folder."""


class SubjectReader:
    """Reads each subject of a run once, however many scenarios name it."""

    def __init__(
        self,
        blobs: Blobs,
        reader: FolderReader,
        scenarios: Sequence[Scenario],
        deleted_in: Callable[[str], Iterable[str]] = lambda _: (),
    ) -> None:
        """`deleted_in` gives the names that a folder has lost, for a caller that seeks changes."""
        self.blobs, self._reader, self._deleted_in = blobs, reader, deleted_in
        self._sources = {os.path.realpath(scenario.source) for scenario in scenarios}
        fixtures = (scenario.fixture for scenario in scenarios if scenario.fixture)
        self._fixtures = set(map(os.path.realpath, fixtures))
        self.plugin_around = cache(_plugin_around)
        self.skill = cache(self._skill)
        self.stored = cache(self._stored)
        self.without = cache(self._without)
        self.own_paths = cache(self._own_paths)
        self.surroundings = cache(self._surroundings)
        self.plugin = cache(self._read_plugin)

    def _stored(self, subject: Subject, standalone: bool, version: str | None) -> StoredSubject:
        """Store the subject, or the other version of it that lies at `version`."""
        if subject.kind == "instructions":
            return StoredSubject(self._instructions(subject, version or subject.path))
        if subject.kind == "plugin":
            package = self.plugin(subject.path, version)
            return StoredSubject(package.files, package)
        digest = self.skill(subject.path, version)
        files = self.blobs.tree(digest)
        if plugin := self.plugin_around(subject, standalone):
            other = _same_plugin_around(version, plugin, subject)
            return StoredSubject(digest, self._with_skill(plugin, subject, files, other))
        return StoredSubject(digest, self._with_reached(subject, files, version))

    def _without(self, subject: Subject, standalone: bool) -> StoredSubject:
        """Store what the `without` arm keeps: the plugin around a skill, and nothing else."""
        plugin = self.plugin_around(subject, standalone)
        return StoredSubject(None, self._with_skill(plugin, subject, None) if plugin else None)

    def _own_paths(self, subject: Subject) -> tuple[str, ...]:
        """Return the paths that the subject is made of. A plugin's leave out its tests."""
        if subject.kind != "plugin":
            return (subject.path,)
        return tuple(self._cover(subject.path, self.plugin(subject.path, None).files))

    def _surroundings(self, subject: Subject, standalone: bool) -> tuple[list[str], str]:
        """Return the other paths that ship with the subject, and their digest."""
        if plugin := self.plugin_around(subject, standalone):
            rest = self.without(subject, standalone).package
            assert rest
            paths = list(self._cover(str(plugin.root), rest.files))
            if plugin.entry:  # its manifest is made from the marketplace, which lies in or above it
                files = (f / MARKETPLACES["claude"] for f in (plugin.root, *plugin.root.parents))
                paths += [str(file) for file in files if file.is_file()][:1]
            return paths, rest.files
        stored = self.stored(subject, standalone, None)
        named = self.named_outside(subject, None)
        paths = [path for path in named if os.path.exists(path) or self._is_deleted(path)]
        return paths, stored.package.files if stored.package else stored.digest or ""

    def named_outside(self, subject: Subject, version: str | None) -> list[str]:
        """List the user's paths that a version of the subject names by `../` or imports by `@`.

        They need not exist. Each call reads the version anew, since it may still be growing.
        """
        if subject.kind == "plugin":
            return []
        if subject.kind == "instructions":
            folder = os.path.dirname(subject.path)
            tree = self.blobs.tree(self._instructions(subject, version or subject.path))
            named = {path for file in tree for path in _paths_in(file, tree, _IMPORT, self.blobs)}
            paths = [path for path in sorted(named) if not path.startswith("../")]
        else:
            folder = os.path.realpath(subject.path)
            tree = self.blobs.tree(self.skill(subject.path, version))
            paths = list(filter(_within_reach, _paths_upward(folder, tree, self.blobs)))
        return [os.path.normpath(f"{folder}/{path}") for path in paths if not is_test_path(path)]

    def out_of_reach(self, subject: Subject) -> list[str]:
        """List the existing files that a skill names by a path that climbs too far to install."""
        real, tree = os.path.realpath(subject.path), self.blobs.tree(self.skill(subject.path))
        far = (path for path in _paths_upward(real, tree, self.blobs) if not _within_reach(path))
        return [path for path in far if os.path.exists(f"{real}/{path}")]

    def _is_deleted(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return name in self._deleted_in(folder)

    def _cover(self, root: str, digest: str) -> Iterator[str]:
        """Yield few paths that cover a stored tree of `root`, and nothing that was left out of it.

        What was deleted from it counts too, and so does a folder or link that this left empty.
        """
        tree, incomplete = self.blobs.tree(digest), {""}
        for folder in (path for path, entry in tree.items() if entry == FOLDER):
            present = (f"{folder}/{name}" for name in _names_in(f"{root}/{folder}"))
            if any(path not in tree and not is_stray(path) for path in present):
                incomplete.update(parents(f"{folder}/"))
        for path in tree:
            if path not in incomplete and posixpath.dirname(path) in incomplete:
                yield f"{root}/{path}"
        for folder in (os.path.normpath(f"{root}/{inner}") for inner in sorted(incomplete)):
            for name in sorted({*self._deleted_in(folder), *_names_in(folder)}):
                if _holds_nothing(f"{folder}/{name}") and not is_test_path(name):
                    yield f"{folder}/{name}"

    def _skill(self, path: str, version: str | None = None) -> str:
        """Store a skill's own folder, and return its digest."""
        return self.blobs.put_tree(self._shipped(path, version, [path]))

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

    def _read_plugin(self, path: str, version: str | None, entry: str | None = None) -> Package:
        """Store a plugin. One that a marketplace's `entry` defines gets that as its manifest."""
        plugin = read_plugin(Path(version or path), entry)
        inside = (folder for folder in plugin.skills if folder.is_relative_to(plugin.root))
        skills = {read_skill(f).name: os.path.relpath(f, plugin.root) for f in inside}
        tree = self._shipped(path, version, [f"{path}/{inner}" for inner in skills.values()])
        if entry:
            tree = _without_other_skills(tree, skills.values())
            manifest = file_entry(self.blobs.put(entry.encode()), executable=False)
            folder, name = posixpath.split(MANIFESTS["claude"])
            tree |= _placed(folder, {name: manifest})
        # Git ships no empty folder, so one must not make two versions differ.
        filled = {folder for p, entry in tree.items() if entry != FOLDER for folder in parents(p)}
        tree = {p: entry for p, entry in tree.items() if entry != FOLDER or p in filled}
        hooks = (Path(section.at.file) for section in plugin.hooks)
        parts = (
            os.path.relpath(f, plugin.root) for f in (*plugin.agents, *plugin.commands, *hooks)
        )
        files = (os.path.relpath(section.at.file, plugin.root) for section in plugin.servers)
        return Package(
            self.blobs.put_tree(tree),
            skills,
            (plugin if plugin.manifests else read_plugin(Path(path))).safe_name,
            tuple(plugin.manifests),
            tuple(dict.fromkeys(filter(tree.__contains__, parts))),
            tuple(plugin.server_names),
            tuple(dict.fromkeys(files)),
        )

    def _with_skill(
        self, plugin: Plugin, subject: Subject, files: Tree | None, version: str | None = None
    ) -> Package:
        """Return the plugin with these files in place of the subject's, or without the subject."""
        whole = self.plugin(str(plugin.root), version, plugin.entry)
        inner = os.path.relpath(subject.path, plugin.root)
        # A skill at the plugin's top shares its folder with the plugin's other parts.
        own = "SKILL.md" if inner == "." else inner
        tree = {p: e for p, e in self.blobs.tree(whole.files).items() if not within(p, own)}
        skills = {name: folder for name, folder in whole.skills.items() if folder != inner}
        if files is not None:
            shipped = {p: e for p, e in files.items() if inner != "." or p == own or p in tree}
            tree |= _placed(inner, shipped)
            skills = {subject.name: inner} | {n: f for n, f in skills.items() if n != subject.name}
        return replace(whole, files=self.blobs.put_tree(tree), skills=skills)

    def _with_reached(self, subject: Subject, files: Tree, version: str | None) -> Package | None:
        """Return a skill that is in no plugin with the files that it names by `../`, if any."""
        inner = f"skills/{subject.name}"
        tree: Tree = {}
        for path in filter(_within_reach, _paths_upward(subject.path, files, self.blobs)):
            sources = (f"{folder}/{path}" for folder in _places(subject.path, version))
            if source := next(filter(os.path.exists, sources), None):
                installed = posixpath.normpath(f"{inner}/{path}")
                tree |= self._reached(os.path.realpath(source), installed)
        if not tree:
            return None
        return Package(self.blobs.put_tree(tree | _placed(inner, files)), {subject.name: inner})

    def _reached(self, source: str, path: str) -> Tree:
        """Read a file or folder that the subject names, unless it is a test or belongs to one."""
        if is_test_path(path) or self._reader.is_answer(source):
            return {}
        if os.path.isdir(source):
            return _placed(path, self.blobs.tree(self.skill(source)))
        return {path: self._reader.file(source)}

    def _instructions(self, subject: Subject, file: str) -> str:
        """Store an instruction file with the files below it that it imports by `@path`."""
        main = os.path.basename(subject.path)
        places = [os.path.dirname(each) for each in _places(subject.path, file)]
        tree = {main: self._reader.file(file)}
        waiting = [main]
        while waiting and len(tree) < _MOST_REACHED:
            importer = waiting.pop()
            for path in _paths_in(importer, tree, _IMPORT, self.blobs):
                sources = (os.path.join(top, path) for top in places)
                source = next(filter(os.path.isfile, sources), None)
                if source and path not in tree and not path.startswith("../"):
                    imported = self._reached(os.path.realpath(source), path)
                    tree |= imported
                    waiting += imported
        return self.blobs.put_tree(tree)


def _places(path: str, version: str | None) -> list[str]:
    """List where to seek the files that a version names: around it, then around today's.

    A version from git lies under the subject's whole real path, and has all that it had then.
    """
    if version and version.endswith(os.path.realpath(path)):
        return [version]
    return [version, path] if version else [path]


def _without_other_skills(tree: Tree, own: Collection[str]) -> Tree:
    """Drop the skills that belong to a marketplace's other entries."""
    folders = {posixpath.dirname(path) for path in tree if path.endswith("/SKILL.md")}
    others = {f for f in folders if not any(within(f, each) or within(each, f) for each in own)}
    return {path: entry for path, entry in tree.items() if others.isdisjoint(parents(f"{path}/"))}


def _plugin_around(subject: Subject, standalone: bool) -> Plugin | None:
    return plugin_of(Path(subject.path)) if subject.kind == "skill" and not standalone else None


def _same_plugin_around(version: str | None, plugin: Plugin, subject: Subject) -> str | None:
    """Return the folder of the plugin's other version, if the skill's other version lies in one."""
    other = plugin_of(Path(version)) if version else None
    inner = os.path.relpath(subject.path, plugin.root)
    return str(other.root) if other and os.path.normpath(other.root / inner) == version else None


def _paths_upward(folder: str, files: Tree, blobs: Blobs) -> list[str]:
    """List the paths outside a skill's folder that its files name by `../`."""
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
        if not within(target, real) and not within(real, target)
    ][:_MOST_REACHED]


def _within_reach(path: str) -> bool:
    """Tell whether a path from an installed skill stays inside the host's own folder."""
    return not path.startswith("../" * (_REACH + 1))


def _paths_in(file: str, tree: Tree, pattern: re.Pattern[str], blobs: Blobs) -> Iterator[str]:
    """Yield the paths that a file of the tree names, relative to the top of the tree."""
    if stored := content(tree[file]):
        for written in pattern.findall(decode(blobs.read(stored))):
            yield posixpath.normpath(posixpath.join(posixpath.dirname(file), written.rstrip(".")))


def _holds_nothing(path: str) -> bool:
    return not os.path.isfile(path) and not any(files for _, _, files in os.walk(path))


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
