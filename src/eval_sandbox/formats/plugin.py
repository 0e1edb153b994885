"""Reads a plugin or an extension: its manifests, and where its parts are.

Reading never fails. A file that cannot be parsed is listed in `Plugin.problems`, and `aes check`
judges everything else.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from eval_sandbox.formats.parsing.documents import parse_json
from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.formats.parsing.tree import Map, Position, Seq, positioned
from eval_sandbox.model.errors import InputError, Problem
from eval_sandbox.model.paths import MANIFESTS, MARKETPLACES, skill_file, up_to_repository
from eval_sandbox.model.record import Record


class Section(NamedTuple):
    """Hooks by event, or MCP servers by name, from one file or one key of a manifest."""

    host: str
    """The host whose manifest leads here."""
    entries: Any
    """A `Map`, unless the author wrote something else."""
    at: Position


class Plugin(Record, frozen=True):
    root: Path
    name: str
    """The first name that a manifest gives, or else the folder's."""
    manifests: dict[str, Map]
    """By host. Claude Code also takes a plugin that has none."""
    skills: tuple[Path, ...]
    """Folders."""
    agents: tuple[Path, ...]
    commands: tuple[Path, ...]
    hooks: tuple[Section, ...]
    servers: tuple[Section, ...]
    problems: tuple[Problem, ...]
    entry: str | None = None
    """The marketplace entry, as JSON, that stands in for the manifest of a plugin that has none."""

    @property
    def safe_name(self) -> str:
        """The name, or the folder's where the name could not be one segment of a path."""
        return self.name if re.fullmatch(r"\w[\w .@+-]{0,99}", self.name) else self.root.name

    @property
    def server_names(self) -> list[str]:
        tables = (each.entries for each in self.servers if isinstance(each.entries, Map))
        return list(dict.fromkeys(name for table in tables for name in table))


def is_plugin(folder: Path) -> bool:
    return any(os.path.isfile(folder / manifest) for manifest in MANIFESTS.values())


def holds_plugin(folder: Path) -> bool:
    """Tell whether a folder that the user calls a plugin is one. It may lack a manifest."""
    parts = ("skills", "agents", "commands", "hooks")
    return is_plugin(folder) or any(os.path.isdir(folder / part) for part in parts)


def plugin_of(skill: Path) -> Plugin | None:
    """Return the nearest plugin of the repository that ships the skill in this folder."""
    for folder in up_to_repository(skill):
        if is_plugin(folder) and skill in (plugin := read_plugin(folder)).skills:
            return plugin
        for root, entry in _entries_without_manifest(folder):
            if root in skill.parents and skill in (plugin := read_plugin(root, entry)).skills:
                return plugin
    return None


def read_plugin(root: Path, entry: str | None = None) -> Plugin:
    return _PluginReader(Path(os.path.abspath(root)), entry).plugin()


def local_source(marketplace: Map, entry: Map) -> str | None:
    """Return the path that a marketplace's entry names, or `None` if it names none."""
    source, metadata = entry.get("source"), marketplace.get("metadata")
    if isinstance(source, Map) and source.get("source") == "local":
        source = source.get("path")
    if not isinstance(source, str):
        return None
    base = metadata.get("pluginRoot") if isinstance(metadata, Map) else None
    if isinstance(base, str) and not source.startswith("."):
        return f"./{os.path.normpath(os.path.join(base, source))}"
    return source


def _entries_without_manifest(folder: Path) -> Iterator[tuple[Path, str]]:
    """Yield the folder and the entry of each plugin that only this folder's marketplace defines."""
    if not os.path.isfile(file := folder / MARKETPLACES["claude"]):
        return
    with suppress(InputError):
        marketplace = read_json_object(file)
        for entry, _ in listed(marketplace, "plugins"):
            if isinstance(entry, Map) and (source := local_source(marketplace, entry)):
                root = Path(os.path.normpath(folder / source))
                if root.is_relative_to(folder) and not is_plugin(root):
                    yield root, json.dumps(entry.without("source", "strict", "category", "tags"))


def read_json_object(file: Path) -> Map:
    """Parse a JSON file that must hold an object. A repeated key's last value wins, as in hosts."""
    text = read_text(file)
    try:
        documents = parse_json(text, str(file))
    except InputError as error:
        try:
            documents = [positioned(json.loads(text), Position(str(file)))]
        except (ValueError, RecursionError):
            raise error from None
    if not documents or not isinstance(documents[0], Map):
        raise InputError("The file does not hold a JSON object.", file, mend="Start it with `{`.")
    return documents[0]


def listed(fields: Map, key: str) -> Iterator[tuple[Any, Position]]:
    """Yield each value of a key that takes one value or a list, with its position."""
    if isinstance(fields.get(key), Seq):
        yield from fields.entries(key)
    elif fields.get(key) is not None:
        yield fields[key], fields.at(key)


class _PluginReader:
    def __init__(self, root: Path, entry: str | None) -> None:
        self.root, self.entry = root, entry
        self.problems: list[Problem] = []
        self.manifests = {
            host: self._parse(root / name) or Map(Position(str(root / name)))
            for host, name in MANIFESTS.items()
            if os.path.isfile(root / name)
        }
        if entry:
            place = Position(str(root / MANIFESTS["claude"]))
            self.manifests["claude"] = positioned(json.loads(entry), place)

    def plugin(self) -> Plugin:
        names = (fields.get("name") for fields in self.manifests.values())
        hooks = tuple(self._sections("hooks", "hooks/hooks.json"))
        servers = tuple(self._sections("mcpServers", ".mcp.json"))
        return Plugin(
            self.root,
            next((name for name in names if name and isinstance(name, str)), self.root.name),
            self.manifests,
            tuple(dict.fromkeys(self._skills())),
            tuple(dict.fromkeys(self._documents("agents", ".md"))),
            tuple(dict.fromkeys(self._documents("commands", ".md", ".toml"))),
            hooks,
            servers,
            tuple(dict.fromkeys(self.problems)),
            self.entry,
        )

    def _parse(self, file: Path) -> Map | None:
        try:
            return read_json_object(file)
        except InputError as error:
            self.problems += error.problems
            return None

    def _path(self, written: str) -> Path:
        return Path(os.path.normpath(self.root / written))

    def _named_paths(self, key: str) -> list[Path]:
        values = (value for each in self.manifests.values() for value, _ in listed(each, key))
        return [self._path(value) for value in values if isinstance(value, str)]

    def _skills(self) -> Iterator[Path]:
        """A manifest's folders add to `skills/`. Each is a skill, or holds skills.

        Several marketplace entries may share one `skills/`, so an entry's folders replace it.
        """
        named = self._named_paths("skills")
        for folder in named if self.entry and named else (self.root / "skills", *named):
            if skill_file(folder):
                yield folder
            with suppress(OSError, ValueError):
                yield from (child for child in sorted(folder.iterdir()) if skill_file(child))
        if skill_file(self.root) and not os.path.isdir(self.root / "skills"):
            yield self.root

    def _documents(self, key: str, *suffixes: str) -> Iterator[Path]:
        """A manifest's paths replace the default folder, which is named after the key."""
        for path in self._named_paths(key) or [self.root / key]:
            if not path.is_relative_to(self.root):
                continue
            files = sorted(path.rglob("*")) if os.path.isdir(path) else [path]
            yield from (file for file in files if file.suffix in suffixes and os.path.isfile(file))

    def _sections(self, key: str, default: str) -> Iterator[Section]:
        """Yield what the default file holds under `key`, then what each manifest adds."""
        files: dict[Path, str] = {}
        inline = []
        hosts = list(self.manifests) or ["claude"]
        if key == "hooks" or hosts != ["gemini"]:  # Gemini does not read .mcp.json
            files[self.root / default] = hosts[0]
        for host, fields in self.manifests.items():
            for value, at in listed(fields, key):
                if isinstance(value, str):
                    files.setdefault(self._path(value), host)
                else:
                    inline.append(Section(host, value, at))
        for file, host in files.items():
            if file.suffix != ".json" or not os.path.isfile(file):
                continue
            if (content := self._parse(file)) is not None:
                # A file of servers may leave out the outer key. A file of hooks may not.
                entries = content.get(key, content if key == "mcpServers" else None)
                yield Section(host, entries, content.at(key))
        yield from inline
