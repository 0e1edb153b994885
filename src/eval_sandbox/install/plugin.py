"""Puts the plugin where each host finds it, and tells how it is installed now."""

import json
import os
import shutil
from pathlib import Path
from typing import Any, Literal

from eval_sandbox import __version__
from eval_sandbox.install.copies import Copy, State
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import Record
from eval_sandbox.model.text import shorten
from eval_sandbox.sandbox import process

INVOCATIONS = {"claude": "/eval-sandbox", "codex": "$eval-sandbox", "gemini": "/eval-sandbox"}
"""The hosts that take the plugin, and what a user types there."""
NPM_PACKAGES = {
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "gemini": "@google/gemini-cli",
    "pi": "@earendil-works/pi-coding-agent",
}
MARKETPLACE = "agent-eval-sandbox"
PLUGIN = f"aes@{MARKETPLACE}"

_REMOVALS = {
    "claude": f"claude plugin marketplace remove {MARKETPLACE}",
    "gemini": "gemini extensions uninstall aes",
}


class Installed(Record, frozen=True):
    host: str
    action: Literal["installed", "updated", "unchanged"]
    version: str
    path: str
    invoke: str


class Presence(Record, frozen=True):
    host: str
    state: State
    """`foreign`: installed in another way than by `aes install`, or edited since."""
    path: str | None = None
    mend: str | None = None


def install(host: str) -> Installed:
    copy = _copy(host)
    if other := _other_source(host, copy):
        removal = f"Run `{_REMOVALS[host]}`" if host in _REMOVALS else "Remove it"
        raise InputError(
            f"{host} already has Agent Eval Sandbox from {other}, which is left as it is",
            mend=f"Keep that one, or else: {removal}, then run this command again.",
        )
    if host != "codex" and not shutil.which(host):
        raise InputError(
            f"`{host}` is not on PATH",
            mend=f"Install it with `npm install --global {NPM_PACKAGES[host]}`.",
        )
    before = presence(host).state
    copy.make()
    if host == "claude" and before != "current":
        _ask("claude", "plugin", "marketplace", "add", str(copy.folder))
        _ask("claude", "plugin", "install" if before == "absent" else "update", PLUGIN)
    elif host == "gemini" and before == "absent":
        _ask("gemini", "extensions", "link", str(copy.folder), "--consent")
    action: Literal["installed", "updated", "unchanged"] = (
        "installed" if before == "absent" else "unchanged" if before == "current" else "updated"
    )
    return Installed(host, action, __version__, str(copy.folder), INVOCATIONS[host])


def presence(host: str) -> Presence:
    """Read from the host's files, without starting it."""
    copy = _copy(host)
    mend = f"aes install {host}"
    if host == "claude" and PLUGIN not in _claude_file("installed_plugins").get("plugins", {}):
        return Presence(host, "absent", mend=mend)
    if other := _other_source(host, copy):
        return Presence(host, "foreign", other)
    state = copy.state()
    if host == "codex" and state == "absent":
        cached = _codex_home() / "plugins/cache" / MARKETPLACE / "aes"
        if cached.is_dir():
            return Presence(host, "foreign", str(cached))
    if host != "codex" and state == "absent" and _registered_source(host):
        state = "outdated"
    if state == "absent" or (host != "codex" and not _registered_source(host)):
        return Presence(host, "absent", mend=mend)
    return Presence(host, state, str(copy.folder), mend if state == "outdated" else None)


def _copy(host: str) -> Copy:
    if host == "codex":
        # Not ~/.agents/skills: Gemini reads that too, and warns that it hides the extension.
        return Copy(_codex_home() / "skills/eval-sandbox", whole_plugin=False)
    # Hosts load a local plugin in place, and copy all that lies in its folder: so, a clean one.
    from platformdirs import user_data_path

    return Copy(user_data_path("agent-eval-sandbox") / host, whole_plugin=True)


def _other_source(host: str, copy: Copy) -> str | None:
    """An install that ours would replace or, in Codex, make ambiguous and so unusable."""
    if host == "codex":
        twin = Path.home() / ".agents/skills/eval-sandbox"
        is_second = (twin / "SKILL.md").is_file() and twin.resolve() != copy.folder.resolve()
        return str(twin) if is_second else None
    source = _registered_source(host)
    return source if source and Path(source).resolve() != copy.folder.resolve() else None


def _registered_source(host: str) -> str | None:
    """The folder or address from which Claude Code or Gemini takes the plugin."""
    if host == "claude":
        location = _claude_file("known_marketplaces").get(MARKETPLACE, {}).get("installLocation")
        return str(location) if location else None
    folder = _folder("GEMINI_CLI_HOME", "") / ".gemini/extensions/aes"
    source = _read_object(folder / ".gemini-extension-install.json").get("source", folder)
    return str(source) if folder.exists() else None


def _claude_file(name: str) -> dict[str, Any]:
    return _read_object(_folder("CLAUDE_CONFIG_DIR", ".claude") / f"plugins/{name}.json")


def _codex_home() -> Path:
    return _folder("CODEX_HOME", ".codex")


def _folder(variable: str, under_home: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / under_home).absolute()


def _read_object(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def _ask(*argv: str) -> None:
    finished = process.run(argv, timeout=120)
    if finished.exit_code != 0:
        said = finished.trouble or (finished.text + finished.error_text).strip() or "no answer"
        raise InputError(
            f"`{' '.join(argv)}` failed: {shorten(said, 1000)}",
            mend="`aes doctor` shows the version of the host that aes was tested with.",
        )
