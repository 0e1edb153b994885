"""Lets the shims of asdf, mise, pyenv and the like choose the versions that they do for the user.

A shim looks in HOME and in the folders above the working one, and a sandbox has its own of both.
"""

import contextlib
import json
import os
from functools import lru_cache
from pathlib import Path

from eval_sandbox.model.lazy_regex import lazy_regex

HOMES = {
    **{
        f"{name.upper()}_ROOT": f".{name}" for name in ("pyenv", "rbenv", "nodenv", "goenv", "jenv")
    },
    "RUSTUP_HOME": ".rustup",
    "NVM_DIR": ".nvm",
    "VOLTA_HOME": ".volta",
    "PROTO_HOME": ".proto",
    "ASDF_DIR": ".asdf",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
}
"""By variable, the folder under HOME where a manager keeps its toolchains."""

_CHOICE = lazy_regex(r"((PY|RB|NOD|GO|J)ENV|(ASDF|MISE|PROTO)_\w+)_VERSION|RUSTUP_TOOLCHAIN")
_SHARED = ".tool-versions"
_VERSION_FILES = (
    *(f".{tool}-version" for tool in ("python", "ruby", "node", "go", "java")),
    *(".nvmrc", "rust-toolchain", "rust-toolchain.toml"),
)
_MISE_FILES = ("mise.local.toml", "mise.toml", ".mise.toml", ".config/mise/config.toml")


def variables() -> dict[str, str]:
    """Return where the user's managers are, and the versions that the user's shell has chosen."""
    found = {name: value for name, value in os.environ.items() if _CHOICE.fullmatch(name)}
    for name, folder in HOMES.items():
        path = os.environ.get(name) or os.path.expanduser(f"~/{folder}")
        if os.path.isdir(path):
            found[name] = path
    return found


@lru_cache(maxsize=64)
def files_above(project: str, home: str) -> dict[str, bytes]:
    """Collect, by name, the version files that hold in `project` but lie above it or in `home`."""
    folders = [*Path(project).parents, Path(home)]
    found: dict[str, bytes] = {}
    for folder in reversed(folders):  # the nearest file wins, and the first line in a shared one
        for name in (_SHARED, *_VERSION_FILES):
            with contextlib.suppress(OSError):
                rest = b"\n" + found.get(name, b"") if name == _SHARED else b""
                found[name] = (folder / name).read_bytes() + rest
    tools = {k: v for f in folders[::-1] for n in _MISE_FILES[::-1] for k, v in _tools(f / n)}
    if tools:
        lines = (f"{json.dumps(tool)} = {json.dumps(version)}\n" for tool, version in tools.items())
        found["mise.toml"] = "".join(("[tools]\n", *lines)).encode()
    return found


def _tools(path: Path) -> list[tuple[str, object]]:
    """Read only the versions from mise's settings, whose other tables may hold secrets."""
    if not os.path.isfile(path):
        return []
    import tomllib

    with contextlib.suppress(OSError, ValueError, AttributeError):
        tools = tomllib.loads(path.read_text()).get("tools", {}).items()
        return [(k, v.get("version", "latest") if isinstance(v, dict) else v) for k, v in tools]
    return []
