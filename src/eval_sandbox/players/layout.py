"""Decides where a trial's skills, plugin and instruction file go for one player."""

import json
import os
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from eval_sandbox.model.hosts import HOST_FOLDERS, HOSTS, INSTRUCTION_FILES
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import InstalledPlugin, InstalledSkill
from eval_sandbox.model.package import Package
from eval_sandbox.model.paths import MANIFESTS, within
from eval_sandbox.model.record import Record, digest
from eval_sandbox.model.text import decode
from eval_sandbox.model.tree import FOLDER, Tree, content, file_entry, parents, resolve, subtree
from eval_sandbox.players.base import Player
from eval_sandbox.sandbox.files.folders import Read
from eval_sandbox.sandbox.installation import ITSELF, Installation
from eval_sandbox.sandbox.sandbox import Sandbox

_SKILLS_FOLDER = lazy_regex(
    rf"""(~/|HOME\}}?["']?/)?((?:{"|".join(map(re.escape, HOST_FOLDERS))})/skills)/([\w.-]+)"""
)
_HOME_VARIABLE = lazy_regex(r"""\$\{?(\w+)(?::?-[^}\s]*)?\}?["']?/skills/([\w.-]+)""")
"""Finds a path such as `${CODEX_HOME:-~/.codex}/skills/NAME`."""
_SKILLS_BY_VARIABLE = {
    host.home_variable: place
    for host in HOSTS.values()
    for place in host.skill_folders
    if place.startswith(f"home/.{host.name}/")
}
_SEARCHED = (".md", ".sh", ".py", ".js")
_MOST_SEARCHED = 100
_LARGE_FOLDER = 200


class Contents(Record, frozen=True):
    """What one trial installs."""

    skills: Mapping[str, Tree] = {}
    """The skills that stand alone, by name."""
    package: Package | None = None
    package_files: Tree = {}
    instructions: str | None = None
    """The name of the instruction file in `instruction_files`. The others are its imports."""
    instruction_files: Tree = {}
    tested: Collection[str] = ()
    """The names of the skills under test."""
    supporting: Collection[str] = ()
    """The names of the scenario's supporting and distractor skills."""
    start_servers: bool = False
    mocked_servers: Collection[str] = ()


@dataclass
class Layout:
    """The contents, placed. Paths in `pieces` and `watched` start at the sandbox's root."""

    skills: list[InstalledSkill] = field(default_factory=list)
    plugin: InstalledPlugin | None = None
    instructions: str | None = None
    pieces: dict[str, Tree] = field(default_factory=dict)
    watched: dict[str, str] = field(default_factory=dict)
    """The pieces that are under test, each with its name in messages."""
    generated: dict[str, bytes] = field(default_factory=dict)
    """Files that differ from the stored ones, by digest."""

    def installation(self, sandbox: Sandbox, workspace: Tree, read: Read) -> Installation:
        return Installation(
            sandbox, self.pieces, workspace, lambda key: self.generated.get(key) or read(key)
        )


def lay_out(
    contents: Contents, player: Player, sandbox: Sandbox, workspace: Tree, read: Read
) -> Layout:
    """Place the contents as this player's users would have them. Nothing is written yet."""
    planner, package = _Planner(player, sandbox, workspace, read), contents.package
    places = planner.places.skills
    for tree in (*contents.skills.values(), contents.instruction_files):
        planner.note_named_places(tree)
    if package and (folder := player.plugin_folder(package)):
        planner.add_plugin(contents, package, folder)
    elif package:
        places = planner.places.packaged or places  # all skills stay side by side
        planner.add_loose_package(contents, package, places)
    for name, tree in contents.skills.items():
        planner.add_skill(name, name, tree, places, name in contents.tested)
    if contents.instructions:
        planner.add_instructions(contents.instructions, contents.instruction_files)
    return planner.layout


class _Planner:
    def __init__(self, player: Player, sandbox: Sandbox, workspace: Tree, read: Read) -> None:
        self.layout, self.player, self.places = Layout(), player, player.places()
        self.root, self.workspace, self.read = sandbox.root, workspace, read
        self.named: set[str] = set()
        """The folders in which the installed texts expect to find a skill."""

    def add_skill(
        self, name: str, folder: str, tree: Tree, places: tuple[str, ...], watched: bool
    ) -> None:
        """Copy a skill to each place, and link to it from the other places that a text names."""
        copies = [f"{place}/{folder}" for place in places]
        for copy in copies:
            self._add(copy, {ITSELF: FOLDER, **tree}, name if watched else None)
        aliases = (f"{place}/{folder}" for place in self.places.aliases if place not in places)
        links = [alias for alias in aliases if alias in self.named]
        for link in links:
            self._add(link, {ITSELF: f"l:{self.root}/{copies[0]}"}, None)
        paths = tuple(f"{self.root}/{path}" for path in (*copies, *links))
        self.layout.skills.append(InstalledSkill(name, paths))

    def add_plugin(self, contents: Contents, package: Package, folder: str) -> None:
        """Install a plugin whole, for a host that loads it by itself."""
        assert package.plugin
        mocked = tuple(name for name in package.servers if name in contents.mocked_servers)
        live = tuple(n for n in package.servers if contents.start_servers and n not in mocked)
        tree = {ITSELF: FOLDER, **contents.package_files}
        if off := set(package.servers) - set(live):
            targets = (resolve(tree, path) for path in package.server_files)
            for path in (path for path in targets if path and path in tree):
                tree[path] = self._without_servers(tree[path], off)
        self._add(folder, tree, package.plugin)
        root = f"{self.root}/{folder}"
        self.layout.plugin = InstalledPlugin(package.plugin, root, True, live, mocked)
        for name, inner in package.skills.items():
            path = posixpath.normpath(f"{root}/{inner}")
            names = self.player.plugin_skill_names(package.plugin, name, posixpath.basename(path))
            self.layout.skills.append(InstalledSkill(name, (path,), names))

    def add_loose_package(
        self, contents: Contents, package: Package, places: tuple[str, ...]
    ) -> None:
        """Install a package's skills one by one, with its other files where `../` leads to them."""
        tree = contents.package_files
        skills = {inner: subtree(tree, inner) for inner in package.skills.values()}
        for files in skills.values():
            self.note_named_places(files)
        for name, inner in package.skills.items():
            folder = name if inner == "." else posixpath.basename(inner)
            is_named = name in contents.tested or name in contents.supporting
            if folder not in contents.skills and (is_named or self.places.chooses_skills):
                self.add_skill(name, folder, skills[inner], places, watched=True)
        if not self.layout.skills or not self.places.chooses_skills:
            return
        first = next(iter(package.skills.values()))
        if package.plugin:
            top = posixpath.join(self.layout.skills[0].folders[0], posixpath.relpath(".", first))
            self.layout.plugin = InstalledPlugin(package.plugin, posixpath.normpath(top), False)
        if first == ".":
            return  # the skill's own folder holds everything
        # Beside the host's skill folder, these would be taken for its own settings.
        skipped = {*package.skills.values(), *MANIFESTS.values(), *INSTRUCTION_FILES}
        skipped |= {f"skills/{name}" for name in contents.skills}
        for path, entry in self._without_unused_folders(tree, first).items():
            if entry == FOLDER or path[0] == "." or not skipped.isdisjoint((*parents(path), path)):
                continue
            from_skills = posixpath.relpath(path, posixpath.dirname(first) or ".")
            for place in places:
                target = posixpath.normpath(f"{place}/{from_skills}")
                if within(target, posixpath.dirname(place)):
                    self._add_if_free(target, entry, path)

    def add_instructions(self, main: str, tree: Tree) -> None:
        entry = tree[main] if self.places.chooses_skills else self._with_imports(main, tree)
        for path in self.places.instructions:
            self._add(path, {ITSELF: entry}, main)
        self.layout.instructions = f"{self.root}/{self.places.instructions[0]}"
        for path in tree.keys() - {main}:
            self._add_if_free(f"workspace/{path}", tree[path], path)

    def _with_imports(self, main: str, tree: Tree) -> str:
        """Return the instruction file followed by its imports, for a player that reads no files."""
        texts = {path: decode(self.read(content(tree[path]) or "") or b"") for path in tree}
        imports = (f"\n\nContents of {path}:\n\n{texts[path]}" for path in tree if path != main)
        return self._generated("".join((texts[main], *imports)).encode(errors="replace"))

    def _generated(self, data: bytes) -> str:
        self.layout.generated[digest(data)] = data
        return file_entry(digest(data), executable=False)

    def _without_unused_folders(self, tree: Tree, skill: str) -> Tree:
        """Drop the large top-level folders that no other file names.

        A plugin is often a whole repository, and here each file is installed by itself.
        """
        tops = {path: path.partition("/")[0] for path in tree}
        sizes = Counter(tops.values())
        unused = {top for top, size in sizes.items() if size > _LARGE_FOLDER} - {tops.get(skill)}
        small = (path for path in tree if tops[path] not in unused and path.endswith(_SEARCHED))
        for key in filter(None, (content(tree[path]) for path in small)) if unused else ():
            text = self.read(key) or b""
            unused = {top for top in unused if os.fsencode(top) not in text}
        return {path: entry for path, entry in tree.items() if tops[path] not in unused}

    def _add(self, path: str, tree: Tree, watched_as: str | None) -> None:
        self.layout.pieces[path] = tree
        if watched_as:
            self.layout.watched[path] = watched_as

    def _add_if_free(self, path: str, entry: str, watched_as: str) -> None:
        """Add one file, unless the fixture or another piece has that path."""
        in_fixture = path.removeprefix("workspace/") in self.workspace
        if not in_fixture and path not in self.layout.pieces:
            self._add(path, {ITSELF: entry}, watched_as)

    def note_named_places(self, tree: Tree) -> None:
        """Note the folders in which these files say that a skill is installed."""
        paths = sorted((path for path in tree if path.endswith(_SEARCHED)), key=len)
        keys = filter(None, (content(tree[path]) for path in paths[:_MOST_SEARCHED]))
        texts = (decode(data) for data in map(self.read, keys) if data and b"/skills/" in data)
        for text in texts:
            for at_home, place, name in _SKILLS_FOLDER.findall(text):
                self.named.add(f"{'home' if at_home else 'workspace'}/{place}/{name.rstrip('.')}")
            for variable, name in _HOME_VARIABLE.findall(text):
                if folder := _SKILLS_BY_VARIABLE.get(variable):
                    self.named.add(f"{folder}/{name.rstrip('.')}")

    def _without_servers(self, entry: str, names: Collection[str]) -> str:
        """Return a copy of a manifest or an `.mcp.json` that lacks these servers.

        No host can start what is not written there, whatever its flags and settings are.
        """
        try:
            document = json.loads(decode(self.read(content(entry) or "") or b""))
        except ValueError:
            document = {}  # it is not strict JSON, so nothing of it can safely stay
        servers = document.get("mcpServers", document)
        for table in servers if isinstance(servers, list) else [servers]:
            for name in names if isinstance(table, dict) else ():
                table.pop(name, None)
        return self._generated(json.dumps(document, indent=2).encode())
