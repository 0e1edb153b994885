"""Puts the plugin where each host finds it, and tells how it is installed now."""

import json
import os
import shutil
from pathlib import Path

from eval_sandbox import __version__
from eval_sandbox.install.copies import Copy, State
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import Record
from eval_sandbox.model.text import shorten
from eval_sandbox.players.hosts import inspect_host
from eval_sandbox.sandbox import process

INVOCATIONS = {"claude": "/eval-sandbox", "codex": "$eval-sandbox", "gemini": "/eval-sandbox"}
"""The hosts that take the plugin, and what a user types there."""
MARKETPLACE = "agent-eval-sandbox"
PLUGIN = f"aes@{MARKETPLACE}"

_ACTIONS = {"absent": "installed", "current": "unchanged"}
_REMOVALS = {
    "claude": f"claude plugin marketplace remove {MARKETPLACE}",
    "gemini": "gemini extensions uninstall aes",
}


class Installed(Record, frozen=True):
    host: str
    action: str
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
            mend=f"Install it with `{inspect_host(host).how_to_install}`.",
        )
    before = presence(host).state
    copy.make()
    if host == "claude" and before != "current":
        _run_host("claude", "plugin", "marketplace", "add", str(copy.folder))
        _run_host("claude", "plugin", "install" if before == "absent" else "update", PLUGIN)
    elif host == "gemini" and before == "absent":
        _run_host("gemini", "extensions", "link", str(copy.folder), "--consent")
    return Installed(
        host, _ACTIONS.get(before, "updated"), __version__, str(copy.folder), INVOCATIONS[host]
    )


def presence(host: str) -> Presence:
    """Tell from the host's files, without starting it, how the plugin is installed."""
    copy = _copy(host)
    mend = f"Run `aes install {host}`."
    state = copy.state()
    if host == "codex":
        has_ours = state != "absent"
        as_plugin = _codex_home() / "plugins/cache" / MARKETPLACE / "aes"
        if not has_ours and as_plugin.is_dir():
            return Presence(host, "foreign", str(as_plugin))
    elif host == "claude" and not _claude_value("installed_plugins", "plugins", PLUGIN):
        return Presence(host, "absent", mend=mend)
    else:
        has_ours = bool(_registered_source(host))
    if other := _other_source(host, copy):
        return Presence(host, "foreign", other)
    if not has_ours:
        return Presence(host, "absent", mend=mend)
    if state in ("absent", "outdated"):
        return Presence(host, "outdated", str(copy.folder), mend)
    return Presence(host, state, str(copy.folder))


def _copy(host: str) -> Copy:
    if host == "codex":
        # Not ~/.agents/skills: Gemini reads that too, and warns that it hides the extension.
        return Copy(_codex_home() / "skills/eval-sandbox", whole_plugin=False)
    # Hosts load a local plugin in place or copy its whole folder, so they get a clean copy.
    from platformdirs import user_data_path

    return Copy(user_data_path("agent-eval-sandbox") / host, whole_plugin=True)


def _other_source(host: str, copy: Copy) -> str | None:
    """Find another install, which ours would replace. In Codex, neither would then work."""
    if host == "codex":
        twin = Path.home() / ".agents/skills/eval-sandbox"
        is_second = (twin / "SKILL.md").is_file() and twin.resolve() != copy.folder.resolve()
        return str(twin) if is_second else None
    source = _registered_source(host)
    return source if source and Path(source).resolve() != copy.folder.resolve() else None


def _registered_source(host: str) -> str | None:
    """Return the folder or address from which Claude Code or Gemini takes the plugin."""
    if host == "claude":
        location = _claude_value("known_marketplaces", MARKETPLACE, "installLocation")
        return str(location) if location else None
    folder = _folder("GEMINI_CLI_HOME", "") / ".gemini/extensions/aes"
    source = _json_value(folder / ".gemini-extension-install.json", "source") or folder
    return str(source) if folder.exists() else None


def _claude_value(file: str, *keys: str) -> object:
    return _json_value(_folder("CLAUDE_CONFIG_DIR", ".claude") / f"plugins/{file}.json", *keys)


def _codex_home() -> Path:
    return _folder("CODEX_HOME", ".codex")


def _folder(variable: str, under_home: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / under_home).absolute()


def _json_value(path: Path, *keys: str) -> object:
    """Read a value from a host's JSON file; `None` when the file or the value is not there."""
    try:
        value = json.loads(path.read_bytes())
        for key in keys:
            value = value[key]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return value


def _run_host(*argv: str) -> None:
    finished = process.run(argv, timeout=120)
    if finished.exit_code != 0:
        said = finished.trouble or (finished.text + finished.error_text).strip() or "no answer"
        raise InputError(
            f"`{' '.join(argv)}` failed: {shorten(said, 1000)}",
            mend="`aes doctor` shows the version of the host that aes was tested with.",
        )
