"""Checks the ledger's chain, and the stored files against it."""

import hashlib
from pathlib import Path

from eval_sandbox.model.errors import InputError, Problem
from eval_sandbox.model.record import Record
from eval_sandbox.store.ledger import PAIR, PRUNE, REVIEW, SEALED_USE, SPLIT, Entry, hash_of, parse
from eval_sandbox.store.outputs import output_problems
from eval_sandbox.store.runs import GRADE, RunStore


class Verification(Record, frozen=True):
    entries: int
    files: int
    head: str | None
    problems: tuple[Problem, ...]
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.problems


def verify(
    store: RunStore,
    head: str | None = None,
    run_id: str | None = None,
    inputs: bool = True,
    outputs: bool = True,
) -> Verification:
    """Check the chain, which must hold `head`, and the files. `run_id` limits it to one run.

    The folders of `outputs` are copies, so what builds on a run need not check them.
    """
    if head is not None and not head.strip():
        raise InputError("--head is empty, so it would pin nothing", mend="Give a ledger head.")
    ledger = store.ledger.path
    run_ids = [run_id] if run_id else store.ids()
    if not ledger.exists() and not run_ids:
        mend = "Start a run with `aes run`, or name the right folder with --out."
        raise InputError("there is no ledger here", store.out, mend=mend)
    # Read before the ledger: a run that is going on writes its head after its entry.
    heads = {name: store.head(name) for name in run_ids}
    closed = {name for name in run_ids if (state := store.state(name)) and state.stop is None}
    pruned = store.pruned() if run_id is None else set()
    files = _Files(store, inputs)
    problems, notes = files.problems, []
    lines: dict[str, int] = {}
    sealed: set[tuple[object, object]] = set()
    previous: str | None = None
    chained = True
    for number, line in store.ledger.lines():
        if run_id and run_id.encode() not in line:
            chained = False
            continue
        entry = parse(line)
        if entry is None:
            problems.append(_not_an_entry(ledger, number, line))
            chained = False
            continue
        if hash_of(entry) != entry["entry_hash"]:
            problems.append(Problem("this line was edited: its hash differs", str(ledger), number))
        elif chained and entry.get("prev_hash") != previous:
            message = "the chain breaks here: a line was dropped, added or moved"
            problems.append(Problem(message, str(ledger), number))
        elif run_id in (None, entry.get("run")) and str(entry.get("run")) not in pruned:
            files.check(entry, number)
        previous, chained = entry["entry_hash"], True
        lines[entry["entry_hash"]] = number
        if entry.get("kind") not in (PRUNE, REVIEW, PAIR, SPLIT, SEALED_USE):
            sealed.add((str(entry.get("run")), str(entry.get("trial"))))
    for name, last in heads.items():
        unsealed = [
            grade.parent
            for grade in store.folder(name).glob(f"trials/*/{GRADE}")
            if (name, grade.parent.name) not in sealed
        ]
        if (last and last not in lines) or (name in closed and (name, "None") not in sealed):
            message = f"the last entry of run {name} is missing: lines were dropped"
            problems.append(Problem(message, str(ledger), max(lines.values(), default=0) + 1))
        elif name in closed:
            problems += [Problem("this trial is not in the ledger", str(f)) for f in unsealed]
        elif name not in closed and not unsealed and run_id is None:
            notes.append(f"Run {name} has not finished, so more lines will follow.")
        elif unsealed:
            notes.append(f"Run {name} has trials that `aes resume` has yet to enter in the ledger.")
    if head and head.lower() not in lines:
        message = f"no entry has the hash {head}: the ledger was rewritten or cut short"
        problems.append(Problem(message, str(ledger)))
    elif head and head.lower() != previous:
        notes.append(f"The pinned hash is line {lines[head.lower()]}; it covers no later line.")
    if run_id is None:
        for digest in store.blobs.digests():
            files.check_blob(digest, None)
    if outputs and not problems:
        problems += [problem for name in run_ids for problem in output_problems(store, name)]
    return Verification(len(lines), len(files.seen), previous, tuple(problems), tuple(notes))


def require_intact(store: RunStore, run_id: str, inputs: bool = True) -> None:
    """Refuse to build on changed evidence. Without `inputs`, fixtures are checked as read."""
    store.mark_in_use()
    store.ledger.recover()
    if problems := verify(store, run_id=run_id, inputs=inputs, outputs=False).problems:
        mend = "Restore the stored files, or run the scenarios again."
        refusal = Problem(f"run {run_id} does not verify, so it is not used", mend=mend)
        raise InputError.of([*problems[:5], refusal])


def _not_an_entry(ledger: Path, number: int, line: bytes) -> Problem:
    if line.endswith(b"\n"):
        return Problem("this line is not a ledger entry", str(ledger), number)
    mend = "The next `aes run` or `aes resume` sets it aside and goes on."
    return Problem("the last line is torn: a write was cut short", str(ledger), number, mend)


class _Files:
    """Reads each stored file once, however many entries name it."""

    def __init__(self, store: RunStore, inputs: bool) -> None:
        self.store, self.inputs = store, inputs
        self.seen: dict[tuple[str, str], bool] = {}
        self.trees: set[str] = set()
        self.problems: list[Problem] = []

    def check(self, entry: Entry, line: int) -> None:
        try:
            for name, digest in entry.get("files", {}).items():
                self._check(f"{self.store.out}/{name}", digest, line)
            for digest in entry.get("blobs", ()):
                self.check_blob(digest, line)
            for digest in entry.get("trees", ()) if self.inputs else ():
                if digest not in self.trees and self.check_blob(digest, line):
                    self.trees.add(digest)
                    for member in self.store.blobs.members(digest):
                        self.check_blob(member, line)
        except (AttributeError, TypeError, ValueError):
            message = "this entry does not list its files as aes does"
            self.problems.append(Problem(message, str(self.store.ledger.path), line))

    def check_blob(self, digest: str, line: int | None) -> bool:
        return self._check(self.store.blobs.path(digest), digest, line)

    def _check(self, path: str, digest: str, line: int | None) -> bool:
        if (path, digest) not in self.seen:
            fault = None
            if not Path(path).is_file():
                fault = "is missing"
            else:
                with open(path, "rb") as file:
                    if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                        fault = "was changed"
            self.seen[path, digest] = fault is None
            if fault:
                since = f" (ledger line {line})" if line else ""
                self.problems.append(Problem(f"this stored file {fault}{since}", path))
        return self.seen[path, digest]
