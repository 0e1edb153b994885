"""Turns a Promptfoo provider into a player."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from eval_sandbox.formats.commands import absolute, anchored
from eval_sandbox.formats.foreign.imported import warn_of_keys
from eval_sandbox.formats.foreign.templates import render
from eval_sandbox.formats.parsing.problems import Problems
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    BOOLEAN,
    TEXT,
    mapping_of,
    read_mapping,
    shipped,
)
from eval_sandbox.formats.parsing.tree import Map, Position, bare, positioned
from eval_sandbox.formats.readers.promptfoo.references import first_base
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.scenario import PlayerSpec
from eval_sandbox.model.text import one_line

_STREAMS = {**{host.dialect: host.name for host in HOSTS.values()}, "internal-test-json": "codex"}
"""The host whose events each `adapter` stands for. The last is agent-skill-evals' own test stub."""
_ADAPTERS = {
    name: host.dialect
    for host in HOSTS.values()
    for name in (host.name, host.package.rpartition("/")[2])
}
"""The `adapter` for each name under which a host's program is run, as with `npx`."""
_RUNNERS = ("npx", "bunx", "pnpm", "npm", "yarn", "env", "node")
_VARIABLE = lazy_regex(r"\$\{(\w+)(?::-([^}]*))?\}")
_LONGEST_TIMEOUT = shipped("scenario")["properties"]["timeout"]["maximum"]
_PROMPTFOOS_OWN = ("basePath", "pythonExecutable", "workers", "timeout")
_PATH = shipped("scenario")["properties"]["fixture"]
_ARGUMENTS = {"type": "array", "items": {**_PATH, "minLength": 0}}
_CONFIG = mapping_of(
    {
        "adapter": {"type": "string", "enum": list(_STREAMS)},
        "preset": {"type": "string", "enum": ["codex", "claude-code", "pi"]},
        "command": _PATH,
        "args": _ARGUMENTS,
        "extraArgs": _ARGUMENTS,
        "env": shipped("config")["properties"]["players"]["additionalProperties"]["properties"][
            "env"
        ],
        "timeoutMs": {"type": "number", "minimum": 0},
        "baseDir": _PATH,
        "isolatedHome": BOOLEAN,
        "skillEvidence": {"type": "object"},
        "model": TEXT,
        **dict.fromkeys(("simulatedUser", *_PROMPTFOOS_OWN), ANYTHING),
    }
)


class Provider(NamedTuple):
    name: str
    """The player's name."""
    spec: PlayerSpec | None
    """`None` when `name` is one of the built-in players."""
    bases: tuple[Path, ...]
    """Where a test's relative paths are looked for, in order."""
    timeout: float = 300


def read_provider(
    config: Any, folder: Path, position: Position, problems: Problems, label: str | None = None
) -> Provider:
    """Read the `config` block of an agent provider. `folder` holds the Promptfoo config."""
    written = positioned(config or {}, position)
    fields = read_mapping(written, _CONFIG, position, "the provider's `config`", problems)
    warn_of_keys(fields, {"simulatedUser": "Name the User with `--user`."}, problems)
    bases = base_folders(fields.get("baseDir"), folder)
    timeout = min(fields.get("timeoutMs", 300_000) / 1000 or _LONGEST_TIMEOUT, _LONGEST_TIMEOUT)
    preset = _STREAMS[_ADAPTERS[fields["preset"]]] if "preset" in fields else None
    if preset and not any(fields.get(key) for key in ("command", "args", "extraArgs", "env")):
        return Provider(preset, None, bases, timeout)
    arguments = (*fields.get("args", ()), *fields.get("extraArgs", ()))
    words = [
        _expanded(w, fields, problems) for w in (fields.get("command", preset or ""), *arguments)
    ]
    if not words[0]:
        if isinstance(written, Map) and ("command" in fields or "command" not in written):
            problems.add(
                fields.at("command"), "The provider has no `command`.", "Add `command` or `preset`."
            )
        return Provider(label or "promptfoo", None, bases, timeout)
    adapter = fields.get("adapter") or _ADAPTERS.get(preset or _host_named(words))
    if not adapter:
        message = f"No `adapter` fits `{one_line(words[0])}`, so its stdout is taken as the reply."
        problems.warn(fields.at("command"), message, "If it prints a host's events, add `adapter`.")
    for base in bases:
        words = _anchored_where_found(words, base)
    settings = bare(fields.without("command", "args", "extraArgs", "env", *_PROMPTFOOS_OWN))
    spec = PlayerSpec(
        command=anchored(words[:1], bases[0]) + tuple(words[1:]),
        stream=_STREAMS[adapter] if adapter else None,
        env=tuple(fields.get("env", ())),
        settings={"promptfoo": True, **settings, **({"adapter": adapter} if adapter else {})},
    )
    return Provider(label or f"promptfoo-{spec.stream or 'agent'}", spec, bases, timeout)


def base_folders(base_dir: str | None, folder: Path) -> tuple[Path, ...]:
    """List where relative paths start: `baseDir`, or the config's folder and the working one."""
    bases = tuple(dict.fromkeys((folder, Path.cwd())))
    return (absolute(base_dir, first_base(base_dir, bases)),) if base_dir else bases


def _expanded(word: str, fields: Map, problems: Problems) -> str:
    if re.search(r"\{\{\s*env\.", word):
        word = render(word, {}, fields.position, problems)
    return _VARIABLE.sub(lambda match: os.environ.get(match[1], match[2] or ""), word)


def _host_named(words: list[str]) -> str:
    """Return the host that the command starts, directly or as in `npx @openai/codex@latest`."""
    names = [re.split(r"[@.]", os.path.basename(word))[0] for word in words]
    candidates = names[:4] if names[0] in _RUNNERS else names[:1]
    return next((name for name in candidates if name in _ADAPTERS), "")


def _anchored_where_found(words: list[str], base: Path) -> list[str]:
    program, *arguments = anchored(words, base)
    return [program if os.path.isfile(program) else words[0], *arguments]
