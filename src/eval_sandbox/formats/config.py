"""Reads `aes.yaml`."""

import os
import shlex
from pathlib import Path
from typing import Any

from eval_sandbox.formats.commands import absolute, anchored, split_command
from eval_sandbox.formats.parsing.documents import read_document
from eval_sandbox.formats.parsing.problems import Problems
from eval_sandbox.formats.parsing.schema import read_mapping, shipped
from eval_sandbox.formats.parsing.tree import Map, Position, bare
from eval_sandbox.model.commands import needs_shell
from eval_sandbox.model.config import Config, Price
from eval_sandbox.model.scenario import PlayerSpec

CONFIG_NAMES = ("aes.yaml", "aes.yml")


def load_config(start: Path) -> Config:
    """Load the nearest `aes.yaml` at or above `start`, or else an empty config."""
    start = Path(os.path.abspath(start))
    for folder in (start, *start.parents):
        try:
            names = [name for name in os.listdir(folder) if name.lower() in CONFIG_NAMES]
        except OSError:
            names = [name for name in CONFIG_NAMES if os.path.exists(folder / name)]
        if names:
            return _read_config(folder / min(names, key=str.lower))
    return Config()


def _read_config(path: Path) -> Config:
    document, position, problems = read_document(path), Position(str(path)), Problems()
    if document is None:
        return Config(str(path))
    if isinstance(document, Map) and isinstance(document.get("defaults"), Map):
        document["defaults"] = _with_underscores(document["defaults"], problems)
    fields = read_mapping(document, shipped("config"), position, path.name, problems)
    players = {
        name: _player(spec, path.parent, problems)
        for name, spec in fields.get("players", {}).items()
        if "command" in spec
    }
    problems.refuse_if_any()
    return Config(
        source=str(path),
        defaults=_defaults(bare(fields.get("defaults", {})), path.parent),
        players=players,
        prices={name: Price(**price) for name, price in fields.get("prices", {}).items()},
        rules={rule: _level(level) for rule, level in fields.get("rules", {}).items()},
        exclude=tuple(fields.get("exclude", ())),
    )


def _level(written: str) -> str:
    return {"false": "off", "warn": "warning"}.get(written, written)


def _with_underscores(defaults: Map, problems: Problems) -> Map:
    """Respell the keys that are written as on the command line, such as `max-cost`."""
    renamed = Map(defaults.position)
    for flag, value in defaults.items():
        name = flag.replace("-", "_")
        if name in renamed:
            problems.add(defaults.at(flag), f"Duplicate key `{name}`.", "Remove one.")
        renamed.put(name, value, defaults.at(flag))
    return renamed


def _defaults(defaults: dict[str, Any], base: Path) -> dict[str, Any]:
    if "out" in defaults:
        defaults["out"] = str(absolute(defaults["out"], base))
    if "agent" in defaults:
        defaults["agent"] = [_anchored_player(name, base) for name in defaults["agent"]]
    for role in defaults.keys() & {"judge", "user"}:
        defaults[role] = _anchored_player(defaults[role], base)
    return defaults


def _anchored_player(name: str, base: Path) -> str:
    """Make a `cmd:` player's paths start at the file, wherever `aes` is run from."""
    line = name.removeprefix("cmd:")
    if line == name or needs_shell(line) or base == Path.cwd():
        return name
    try:
        return "cmd:" + shlex.join(anchored(split_command(line, base), base))
    except ValueError:
        return name


def _player(fields: Map, base: Path, problems: Problems) -> PlayerSpec:
    command = fields["command"]
    try:
        words = anchored(
            split_command(command, base) if isinstance(command, str) else command, base
        )
    except ValueError as error:
        problems.add(fields.at("command"), f"`command` cannot be split into words: {error}.")
        words = ()
    return PlayerSpec(words, fields.get("stream"), tuple(fields.get("env", ())))


def out_folder(named: Path | str | None) -> Path:
    """Return the folder for runs: `--out`, or the default in `aes.yaml`, or `.aes`."""
    folder = named or load_config(Path.cwd()).defaults.get("out", ".aes")
    return Path(folder).expanduser().resolve()
