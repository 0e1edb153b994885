"""The temporary folder in which a user's own assertions find the workspace and the evidence."""

import atexit
import contextlib
import json
import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from eval_sandbox.promptfoo.calls import Json, table
from eval_sandbox.promptfoo.evidence import FILE_NAME, EvidenceSnapshot, write_snapshot
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.files.snapshot import TooLarge, scan

METADATA = "agent-skill-evals-meta.json"
_PREFIX = "aes-promptfoo-"
_SMALL = 1 << 20
_BLOCK = 4096
_LIFETIME = 24 * 3600


class RunFolder(NamedTuple):
    path: Path
    large: bool
    """The workspace is large, so it is deleted when Promptfoo ends."""

    @classmethod
    def around(cls, workspace: str | None) -> "RunFolder":
        """Move the workspace to a new folder, and delete its sandbox, which may hold a login."""
        _remove_expired()
        path = Path(os.path.realpath(tempfile.mkdtemp(prefix=_PREFIX)))
        world = path / "world"
        if workspace and folders.is_folder(workspace):
            os.rename(workspace, world)
        else:
            world.mkdir()
        if workspace:
            folders.remove(os.path.dirname(workspace))
        return cls(path, _is_large(world))

    @property
    def world(self) -> Path:
        return self.path / "world"

    @property
    def evidence(self) -> Path:
        return self.path / FILE_NAME

    def write(self, snapshot: EvidenceSnapshot, metadata: Json) -> None:
        write_snapshot(snapshot, self.path)
        (self.path / METADATA).write_text(json.dumps(metadata, indent=2) + "\n", "ascii")


def remove_at_exit(response: Json) -> None:
    if table(response, "metadata", "aes").get("large"):
        atexit.register(folders.remove, response["metadata"]["worldPath"])


def _is_large(world: Path) -> bool:
    try:
        return sum(max(size, _BLOCK) for _, _, size, _, _ in scan(str(world)).values()) > _SMALL
    except (OSError, TooLarge):
        return True


def _remove_expired() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # another test may be removing it too
            written = (folder / METADATA).stat()
            if written.st_uid == os.getuid() and time.time() - written.st_mtime > _LIFETIME:
                folders.remove(folder)
