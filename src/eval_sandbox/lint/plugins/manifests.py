"""Checks a plugin's manifests, and the marketplaces that list plugins."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eval_sandbox.formats.parsing.tree import Map, Position
from eval_sandbox.formats.plugin import Plugin, listed, local_source, read_json_object
from eval_sandbox.lint.disk import Disk
from eval_sandbox.lint.rules import Finding, finding, finding_at, restated
from eval_sandbox.model.errors import InputError, did_you_mean
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.paths import MARKETPLACES
from eval_sandbox.model.text import one_line

_REQUIRED = {"claude": ("name",), "gemini": ("name", "version")}
_CLAUDE_TYPES: dict[str, type] = {
    **dict.fromkeys(("version", "description", "homepage", "repository", "license"), str),
    "author": dict,
    "keywords": list,
}
_TYPE_WORDS: dict[type, str] = {
    str: "text",
    dict: 'an object such as `{"name": "…"}`',
    list: "a list",
}
_PARTS = ("skills", "agents", "commands", "hooks", "mcpServers", "lspServers", "outputStyles")
_PATH_KEYS = {
    "claude": _PARTS,
    "codex": ("skills", "hooks", "mcpServers", "apps"),
    "gemini": ("contextFileName",),
}


def manifest_findings(plugin: Plugin, disk: Disk) -> Iterator[Finding]:
    unparsed = {problem.file for problem in plugin.problems}
    for host, fields in plugin.manifests.items():
        if fields.position.file not in unparsed:
            yield from _fields(host, fields, "manifest-invalid", _REQUIRED.get(host, ()))
            yield from _paths(host, fields, plugin.root, disk)
    folder = str(plugin.root / ".claude-plugin")
    named = str(list(plugin.manifests.values()))
    for part in ("skills", "agents", "commands", "hooks"):
        is_named = f".claude-plugin/{part}" in named
        if part in disk.names(folder) and part not in disk.names(str(plugin.root)) and not is_named:
            message = f"`{part}/` lies inside .claude-plugin/, where Claude Code does not look."
            mend = "Move it up, beside .claude-plugin/."
            yield finding("plugin-part-misplaced", f"{folder}/plugin.json", 1, message, mend, part)


def read_marketplace(root: Path, disk: Disk) -> tuple[list[Finding], list[Path]]:
    """Check the marketplaces in a folder. Return the findings and the local plugins' folders."""
    found: list[Finding] = []
    plugins: list[Path] = []
    for host, name in MARKETPLACES.items():
        if not os.path.isfile(root / name):
            continue
        try:
            fields = read_json_object(root / name)
        except InputError as error:
            found += restated("marketplace-invalid", error.problems, str(root / name))
            continue
        if host == "claude":
            found += _fields(host, fields, "marketplace-invalid", ("name",))
            if not isinstance(fields.get("owner"), Map):
                mend = 'Write `"owner": {"name": "…"}`.'
                found.append(
                    _invalid(fields, "owner", "The marketplace has no `owner` object.", mend)
                )
        found += _entries(host, fields, root, disk, plugins)
    return found, plugins


def _invalid(fields: Map, key: str, message: str, mend: str) -> Finding:
    return finding_at("marketplace-invalid", fields.at(key), message, mend, key)


def _entries(
    host: str, fields: Map, root: Path, disk: Disk, plugins: list[Path]
) -> Iterator[Finding]:
    """Check each plugin that a marketplace lists, and add the local ones to `plugins`."""
    entries = fields.get("plugins")
    if not isinstance(entries, list) or not all(isinstance(entry, Map) for entry in entries):
        mend = 'Write `"plugins": [{"name": "…", "source": "./…"}]`.'
        yield _invalid(fields, "plugins", "`plugins` is not a list of objects.", mend)
        return
    names = set()
    for entry in entries:
        yield from _fields(host, entry, "marketplace-invalid", ("name",))
        if (name := str(entry.get("name"))) in names and "name" in entry:
            message = f"Two plugins are named `{one_line(name)}`."
            yield _invalid(entry, "name", message, "Rename one, or remove it.")
        names.add(name)
        if isinstance(entry.get("source"), Map) and entry["source"].get("source") != "local":
            continue  # it is fetched from elsewhere
        if (source := local_source(fields, entry)) is None:
            mend = 'Name its folder: `"source": "./plugins/NAME"`.'
            yield _invalid(entry, "source", f"`{one_line(name)}` has no `source`.", mend)
            continue
        if fault := _path_fault(host, "source", source, entry.at("source"), root, disk):
            yield fault
        else:
            plugins.append(Path(os.path.normpath(root / source)))
            yield from _paths(host, entry, plugins[-1], disk)


def _fields(host: str, fields: Map, rule: str, required: tuple[str, ...]) -> Iterator[Finding]:
    def refused(key: str, cause: str, mend: str) -> Finding:
        message = f"{HOSTS[host].title} refuses this: {cause}."
        return finding_at(rule, fields.at(key), message, mend, key)

    for key in required:
        if not fields.get(key):
            yield refused(key, f"it has no `{key}`", "Add it.")
    if host != "claude":
        return
    name: Any = fields.get("name")
    if name and (not isinstance(name, str) or re.search(r"\s", name)):
        mend = "Use lower-case letters, digits and hyphens."
        yield refused("name", "the name is not one word of text", mend)
    for key, kind in _CLAUDE_TYPES.items():
        if key in fields and not isinstance(fields[key], kind):
            yield refused(key, f"`{key}` is not {_TYPE_WORDS[kind]}", "Rewrite it, or remove it.")


def _paths(host: str, fields: Map, root: Path, disk: Disk) -> Iterator[Finding]:
    for key in _PATH_KEYS.get(host, ()):
        for value, at in listed(fields, key):
            is_path = isinstance(value, str) and "://" not in value
            if is_path and (fault := _path_fault(host, key, value, at, root, disk)):
                yield fault


def _path_fault(
    host: str, key: str, path: str, at: Position, root: Path, disk: Disk
) -> Finding | None:
    def fault(cause: str, mend: str, rule: str = "plugin-path-invalid") -> Finding:
        return finding_at(rule, at, f"`{key}` names `{one_line(path)}`, {cause}.", mend, path)

    if host == "claude" and ".." in path.split("/"):
        mend = "Paths start at the folder that holds .claude-plugin/, and stay inside it."
        return fault("and Claude Code refuses `..`", mend)
    if host == "claude" and not path.startswith("./") and path != ".":
        mend = "Write a local path as `./PATH`."
        return fault("and Claude Code wants a path that starts with `./`", mend)
    if not disk.has(str(root), path):
        folder, name = os.path.split(os.path.normpath(root / path))
        hint = did_you_mean(name, disk.names(folder)) or "Add it, or correct the path."
        spelt = disk.spelling(str(root), path)
        mend = f"Write `{spelt}`: letter case counts on Linux." if spelt else hint
        return fault("which is not there", mend, "plugin-file-missing")
    if host == "claude" and key == "agents" and not path.endswith(".md"):
        mend = "List each agent's file. For agents/ itself, remove the key."
        return fault("and Claude Code takes only .md files here", mend)
    if host == "claude" and key == "skills" and not os.path.isdir(root / path):
        return fault("and Claude Code takes only folders here", "Name the skill's folder.")
    return None
