"""Finds a host's program and its version, without spending anything."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.host import Host
from eval_sandbox.players.hosts.streams.loose import parse, string
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.sandbox import inherited_environment

_VERSION = lazy_regex(r"[^{\n]{0,40}?(\d+\.\d+\.\d+[\w.+-]*)")


def find(program: str) -> str | None:
    found = shutil.which(program)
    return found and os.path.abspath(found)


def is_older(version: str, other: str) -> bool:
    first, second = ([int(n) for n in re.findall(r"\d{1,9}", v)[:2]] for v in (version, other))
    return first < second


def version_of(host: Host, path: str) -> str | None:
    """Read the version from the npm package if there is one, since `--version` can take seconds."""
    for folder in Path(os.path.realpath(path)).parents[:4]:
        manifest = parse(files.read_plain(folder / "package.json") or b"") or {}
        if manifest.get("name") == host.info.package:
            return string(manifest.get("version")) or None
    with tempfile.TemporaryDirectory(prefix="aes-", ignore_cleanup_errors=True) as home:
        env = {**inherited_environment(), "HOME": home, "TMPDIR": home}
        finished = process.run(
            [path, "--version"],
            cwd=Path(home),
            env=env,
            timeout=5,
            keep=4096,
            on_line=lambda line: True,
        )
    found = _VERSION.match(finished.text)
    return found[1] if found else None
