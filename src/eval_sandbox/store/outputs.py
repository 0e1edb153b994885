"""A trial's outputs: the files that the Doer made or changed, as a folder that a person can open.

The folder is a copy of stored files, and is named for its contents. Trials of one run with the
same outputs share it, so many small trials write next to nothing.
"""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from eval_sandbox.model.errors import InputError, Problem
from eval_sandbox.model.evidence import Change, Output
from eval_sandbox.model.record import Record, digest_of
from eval_sandbox.model.run import Trial
from eval_sandbox.model.tree import Delta, content, link_target
from eval_sandbox.store.blobs import Blobs
from eval_sandbox.store.files import PARTIAL
from eval_sandbox.store.journal import Journal
from eval_sandbox.store.runs import RunStore

MOST_FILES = 1000
MOST_BYTES = 256 << 20
LONGEST_PATH = 512

_LEFT_BY_VIEWERS = (".DS_Store", "~$", ".~lock.")
"""How the names begin of files that Finder and Office write when a person only looks."""


class _Files(Record, frozen=True):
    delta: Delta = {}
    redacted: dict[str, str] = {}


class _PlayedTurn(Record, frozen=True):
    """The part of a journal's turn that says what the workspace held after it."""

    files: _Files


def collect(
    changes: Sequence[Change],
    delta: Delta,
    redacted: Mapping[str, str],
    blobs: Blobs,
    redact: Callable[[bytes], bytes] = bytes,
) -> tuple[Output, ...]:
    """List the outputs among the Doer's changes. `delta` is the workspace after its last turn."""
    outputs, taken, room = [], set[str](), MOST_BYTES
    for change in sorted(changes, key=lambda each: each.byproduct):  # by-products are cut first
        path, entry = change.path, delta.get(change.path)
        if change.op == "delete" or ".git" in path.lower().split("/"):
            continue
        digest = redacted.get(content(entry) or "", content(entry))
        if link_target(entry) is not None:
            outputs.append(Output(path, left_out="it is a link"))
        elif digest is None or not blobs.has(digest):
            outputs.append(Output(path, left_out="it is too large, or no ordinary file"))
        elif len(os.fsencode(path)) > LONGEST_PATH:
            outputs.append(Output(path, left_out="its path is too long"))
        elif path.casefold() in taken:
            outputs.append(Output(path, left_out="another's name differs only in letter case"))
        elif len(taken) >= MOST_FILES or len(data := blobs.read(digest)) > room:
            limit = f"the limit is {MOST_FILES:,} files and {MOST_BYTES >> 20} MiB"
            outputs.append(Output(path, left_out=limit))
        else:
            # A copy of a fixture's file was stored with the fixture, which is not redacted.
            clean = redact(data)
            outputs.append(Output(path, digest if clean == data else blobs.put(clean), len(clean)))
            taken.add(path.casefold())
            room -= len(clean)
    return tuple(sorted(outputs, key=lambda output: output.path))


def outputs_of(store: RunStore, run_id: str, trial: Trial) -> tuple[Output, ...]:
    """Return a trial's outputs. Those of a format-1 trial are read from its journal."""
    if trial.outputs is not None or not trial.changes:
        return trial.outputs or ()
    turns = list(Journal(store.trial_folder(run_id, trial.id)).all("doer-", _PlayedTurn))
    files = turns[-1].files if turns else _Files()
    return collect(trial.changes, files.delta, files.redacted, store.blobs)


def outputs_folder(store: RunStore, run_id: str, trial: Trial) -> Path:
    """Return the folder of a trial's outputs, and write it if it is missing and can be written."""
    outputs = outputs_of(store, run_id, trial)
    with contextlib.suppress(OSError, InputError):  # a read-only or damaged store still opens
        write_folder(store, run_id, outputs)
    return _folder(store, run_id, outputs)


def write_folder(store: RunStore, run_id: str, outputs: Sequence[Output]) -> None:
    """Write the folder whole or not at all. Its files are read-only, and none is executable."""
    folder = _folder(store, run_id, outputs)
    if os.path.isdir(folder):
        return
    folder.parent.mkdir(exist_ok=True)
    draft = Path(tempfile.mkdtemp(PARTIAL, dir=folder.parent))
    try:
        for path, digest in _stored(outputs).items():
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            (draft / path).write_bytes(store.blobs.read(digest))
            (draft / path).chmod(0o444)
        shutil.copymode(folder.parent, draft)
        os.rename(draft, folder)
    except OSError:
        if not folder.is_dir():  # else another trial wrote the same files meanwhile
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def output_problems(store: RunStore, run_id: str) -> Iterator[Problem]:
    """Compare a run's output folders with its trials, which must have been verified."""
    checked = set()
    for trial in store.trials(run_id):
        outputs = outputs_of(store, run_id, trial)
        folder = _folder(store, run_id, outputs)
        expected = _stored(outputs)
        if folder in checked or (trial.outputs is None and not folder.exists()):
            continue
        checked.add(folder)
        found = _digests_under(folder)
        mend = f"Move {folder} away, and `aes report {run_id} --json` writes it again."
        for path in sorted(expected.keys() | found.keys()):
            if path not in found:
                yield Problem("this output is missing", str(folder / path), mend=mend)
            elif path in expected and found[path] != expected[path]:
                yield Problem("this output was changed", str(folder / path), mend=mend)
            elif path not in expected and not Path(path).name.startswith(_LEFT_BY_VIEWERS):
                yield Problem("the Doer did not make this file", str(folder / path), mend=mend)


def _stored(outputs: Sequence[Output]) -> dict[str, str]:
    """Map paths to digests, without any path that an edited record could lead out by."""
    return {
        output.path: output.digest
        for output in outputs
        if output.digest and {"", ".."}.isdisjoint(output.path.split("/"))
    }


def _folder(store: RunStore, run_id: str, outputs: Sequence[Output]) -> Path:
    stored = _stored(outputs)
    return store.out / f"runs/{run_id}/outputs/{digest_of(stored)[:16] if stored else 'none'}"


def _digests_under(folder: Path) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                found[name] = hashlib.file_digest(file, "sha256").hexdigest()
        elif path.is_symlink() or not path.is_dir():
            found[name] = None
    return found
