"""Deletes runs, and the stored files that only they use.

The steps are ordered so that a kill at any point leaves a folder that verifies:

1. Each run gets a `prune` line in the ledger. A run that still has its `run.json` is unaffected.
2. Each `run.json` is deleted. From then on, the run is gone, and `verify` excuses its files.
3. What is left of those runs is deleted, then each blob that no remaining run mentions.

The next prune finishes step 3 for one that was killed.
"""

import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import Record
from eval_sandbox.store.ledger import PRUNE
from eval_sandbox.store.runs import RUN, RunStore, whole_of

_DIGEST = lazy_regex(rb"(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])")


class Pruning(Record, frozen=True):
    pruned: tuple[str, ...]
    kept: tuple[str, ...]
    spared: dict[str, str]
    """Runs that are kept although they are too old for `--keep`, each with the reason."""
    bytes_freed: int


def prune(
    store: RunStore, references: Sequence[str] = (), keep: int = 0, *, dry_run: bool = False
) -> Pruning:
    """Delete the named runs, or all finished ones if none is named, but never the newest `keep`."""
    if not store.ledger.path.exists():
        if not references and not store.ids():
            return Pruning((), (), {}, 0)
        mend = "Name the folder that holds the runs with --out."
        raise InputError("there is no ledger here", store.out, mend=mend)
    with store.exclusively():
        ids, named = store.whole_ids(), {store.resolve(each) for each in references}
        for part in named.difference(ids):
            mend = f"Its verdict rests on all its parts. Prune {whole_of(part)} as a whole."
            raise InputError(f"run {part} is part of an improvement", mend=mend)
        doomed, spared = _choose(store, ids, named, keep)
        staying = set(ids).difference(doomed)
        leaving = [name for name in store.ids() if whole_of(name) not in staying]
        if leaving and not dry_run:
            store.ledger.append([{"kind": PRUNE, "run": name, "verdict": None} for name in leaving])
            for name in leaving:
                _delete_durably(store.folder(name) / RUN)
        gone = {*leaving, *store.pruned()}
        folders = [store.folder(name) for name in sorted(gone) if store.folder(name).is_dir()]
        used = _blobs_in_use(store, gone)
        unused = [store.blobs.path(each) for each in store.blobs.digests() if each not in used]
        files = [*unused, *(file for folder in folders for file in _files_under(folder))]
        freed = sum(os.lstat(file).st_size for file in files)
        if not dry_run:
            for folder in folders:
                shutil.rmtree(folder)
            for file in unused:
                os.unlink(file)
    return Pruning(tuple(doomed), tuple(name for name in ids if name not in gone), spared, freed)


def _choose(
    store: RunStore, ids: list[str], named: set[str], keep: int
) -> tuple[list[str], dict[str, str]]:
    """Return the runs to delete, and the old runs that a later `aes resume` still needs."""
    old = [name for name in ids[: max(0, len(ids) - keep)] if name in named or not named]
    needed = {}
    for name in ids:
        if name in named and name in old:
            continue
        state = store.state(name)
        if state.stop if state else not store.is_closed(name):
            needed[name] = "it has not finished; name it to delete it"
            if source := store.run(name).options.reuse:
                needed[whole_of(source)] = f"run {name} reuses it, and has not finished"
    for name in named.intersection(old, needed):
        mend = "Finish that run with `aes resume`, or prune both."
        raise InputError(f"run {name} is still needed: {needed[name]}", mend=mend)
    doomed = [name for name in old if name not in needed]
    return doomed, {name: needed[name] for name in old if name in needed}


def _delete_durably(file: Path) -> None:
    """Delete a file and flush its folder, so that no power cut brings it back without its blobs."""
    os.unlink(file)
    descriptor = os.open(file.parent, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _blobs_in_use(store: RunStore, gone: Collection[str]) -> set[str]:
    """Return every digest that a remaining run mentions, directly or through a stored tree.

    The files are searched as text. Unfinished trials are not in the ledger yet, and a list of the
    fields that hold digests would lose data as soon as someone added a field.
    """
    used: set[bytes] = set()
    for folder in store.out.glob("runs/*/"):
        for file in _files_under(folder) if folder.name not in gone else ():
            if os.path.isfile(file):
                used.update(_DIGEST.findall(Path(file).read_bytes()))
    for entry in store.ledger.entries():
        if str(entry.get("run")) not in gone:
            used.update(_DIGEST.findall(str(entry).encode(errors="replace")))
    waiting = list(used)
    while waiting:
        path = store.blobs.path(waiting.pop().decode())
        if os.path.isfile(path):
            with open(path, "rb") as blob:
                members = set(_DIGEST.findall(blob.read())) if blob.read(1) == b"{" else set()
            waiting += members - used
            used |= members
    return {digest.decode() for digest in used}


def _files_under(folder: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise error  # a folder that cannot be read may mention any blob

    for parent, _, names in os.walk(folder, onerror=refuse):
        yield from (os.path.join(parent, name) for name in names)
