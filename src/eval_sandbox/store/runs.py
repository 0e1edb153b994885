"""The folder that `--out` names: runs, their trials, the files by digest and the ledger."""

import contextlib
import fcntl
import json
import os
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.evidence import Evidence
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import FORMAT, Record, digest, digest_of, dumps, loads
from eval_sandbox.model.run import Pair, PendingMove, Run, RunResult, Stop, Trial
from eval_sandbox.store.blobs import Blobs
from eval_sandbox.store.files import PARTIAL, write_whole
from eval_sandbox.store.ledger import PAIR, PRUNE, Entry, Ledger

T = TypeVar("T")

RUN, EVIDENCE, GRADE, STATE, HEAD = "run.json", "evidence.json", "grade.json", "state.json", "head"
PROPOSER = "proposer"
"""The folder of an improvement that holds the Proposer's moves."""


class State(Record, frozen=True):
    """`state.json`: where the last process left the run. Derived, and replaced at will."""

    stop: Stop | None = None
    moves: tuple[PendingMove, ...] = ()
    unplayed: int = 0
    notes: tuple[str, ...] = ()
    max_tokens: int | None = None
    max_cost: float | None = None
    format: int = FORMAT


_RUN_ID = lazy_regex(r"\w[\w-]*")
UNFINISHED = Stop("interrupted", "The run has not finished: it is still going, or was killed.")


def part_id(run_id: str, name: str, content: str) -> str:
    """Name one of the runs that make up an improvement. Sandboxes are told apart by an id's end."""
    return f"{run_id}_{name}_{digest_of([run_id, name, content])[:8]}"


def whole_of(run_id: str) -> str:
    """Return the improvement that a run is part of, or else the run itself."""
    return run_id.partition("_")[0]


class RunStore:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.blobs = Blobs(out / "store")
        self.ledger = Ledger(out / "evidence.jsonl")
        self._run_digests: dict[str, str] = {}
        self._in_use = False

    def create(self) -> None:
        ours = not self.out.exists() or not any(self.out.iterdir())
        (self.out / "runs").mkdir(parents=True, exist_ok=True)
        if ours:  # in a folder of the user's, this would hide their own files from git
            write_whole(self.out / ".gitignore", b"*\n")
        self.mark_in_use()

    def mark_in_use(self) -> None:
        """Keep `aes prune` out for as long as this object lives.

        A run stores blobs before any of its files mentions them, so a prune would delete those.
        """
        if not self._in_use:
            descriptor = self._open_lock()
            weakref.finalize(self, os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            self._in_use = True

    @contextlib.contextmanager
    def exclusively(self) -> Iterator[None]:
        """Keep every other `aes` waiting. Raises `InputError` when one is at work already."""
        descriptor = self._open_lock()
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                mend = "Nothing was changed. Try again when it has ended."
                raise InputError("another aes is using this folder", self.out, mend=mend) from None
            yield
        finally:
            os.close(descriptor)

    def _open_lock(self) -> int:
        return os.open(self.out / "lock", os.O_RDWR | os.O_CREAT, 0o666)

    def folder(self, run_id: str) -> Path:
        return self.out / "runs" / run_id

    def trial_folder(self, run_id: str, trial_id: str) -> Path:
        return self.out / f"runs/{run_id}/trials/{trial_id}"

    def new_id(self) -> str:
        """Make a run's id. Ids sort by time, to the millisecond."""
        seconds, millis = divmod(time.time_ns() // 1_000_000, 1000)
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(seconds))
        return f"{stamp}-{millis:03x}{os.urandom(3).hex()[:5]}"

    def ids(self) -> list[str]:
        """List the runs' ids, oldest first."""
        return sorted(path.parent.name for path in self.out.glob(f"runs/*/{RUN}"))

    def whole_ids(self) -> list[str]:
        """List the runs that a user started, oldest first: no part of an improvement."""
        return [run_id for run_id in self.ids() if whole_of(run_id) == run_id]

    def parts(self, run_id: str) -> list[str]:
        """List the runs that hold an improvement's trials. Any other run has none."""
        return sorted(path.parent.name for path in self.out.glob(f"runs/{run_id}_*/{RUN}"))

    def is_improvement(self, run_id: str) -> bool:
        """Tell whether `aes improve` made the run, without reading its `run.json`."""
        return (self.folder(run_id) / PROPOSER).is_dir()

    def pruned(self) -> set[str]:
        """Return the runs that the ledger records as pruned, and that are indeed gone."""
        entries = self.ledger.entries(f'"{PRUNE}"')
        names = (str(entry.get("run")) for entry in entries if entry.get("kind") == PRUNE)
        return {n for n in names if _RUN_ID.fullmatch(n) and not (self.folder(n) / RUN).exists()}

    def resolve(self, reference: str) -> str:
        """Find a run's id from the id, a unique prefix or `latest`."""
        if _RUN_ID.fullmatch(reference) and (self.folder(reference) / RUN).exists():
            return reference
        ids = self.whole_ids() if whole_of(reference) == reference else self.ids()
        if not ids:
            mend = "Start one with `aes run`, or name the right folder with --out."
            raise InputError("there are no runs here", self.out, mend=mend)
        found = ids[-1:] if reference == "latest" else [i for i in ids if i.startswith(reference)]
        if len(found) == 1:
            return found[0]
        what = "several runs start with" if found else "no run is called"
        mend = f"Use `latest` or one of: {', '.join((found or ids)[-5:])}"
        raise InputError(f"{what} `{reference}`", self.out, mend=mend)

    def add_run(self, run: Run) -> None:
        (self.folder(run.id) / "trials").mkdir(parents=True, exist_ok=True)
        write_whole(self.folder(run.id) / RUN, dumps(run).encode(), durable=True)

    def run(self, run_id: str) -> Run:
        return read_record(self.folder(run_id) / RUN, Run)

    def evidence(self, run_id: str, trial_id: str) -> Evidence:
        return read_record(self.trial_folder(run_id, trial_id) / EVIDENCE, Evidence)

    def add_trial(self, run_id: str, trial: Trial, evidence: Evidence) -> None:
        """Store a finished trial. The grade goes last, since it marks the trial as finished."""
        folder = self.trial_folder(run_id, trial.id)
        write_whole(f"{folder}/{EVIDENCE}", dumps(evidence).encode())
        write_whole(f"{folder}/{GRADE}", dumps(trial).encode())

    def trials(self, run_id: str) -> list[Trial]:
        """List the finished trials in plan order, with those that a later attempt replaced."""
        grades = self.folder(run_id).glob(f"trials/*/{GRADE}")
        return sorted((read_record(path, Trial) for path in grades), key=plan_order)

    def unfinished(self, run_id: str) -> list[Path]:
        folders = self.folder(run_id).glob("trials/*/")
        return [folder for folder in folders if not (folder / GRADE).exists()]

    def pair_folders(self, run_id: str) -> list[Path]:
        """List the folders of the Judge's moves on pairs, finished or not."""
        return list(self.folder(run_id).glob("pairs/*/"))

    def pairs(self, run_id: str) -> tuple[Pair, ...]:
        entries = (entry for entry in self.ledger.entries_of(run_id) if entry.get("kind") == PAIR)
        try:
            return tuple(loads(dumps(entry.get("pair")), Pair) for entry in entries)
        except ValueError as error:
            mend = "Run `aes verify` to see what else is affected."
            raise InputError(f"a pair is damaged: {error}", self.ledger.path, mend=mend) from None

    def state(self, run_id: str) -> State | None:
        with contextlib.suppress(OSError, ValueError):
            return loads((self.folder(run_id) / STATE).read_bytes(), State)
        return None

    def save_state(self, run_id: str, state: State) -> None:
        write_whole(self.folder(run_id) / STATE, dumps(state).encode())

    def is_closed(self, run_id: str) -> bool:
        """Say whether the ledger has the line that a run writes when it ends."""
        return any(entry["kind"] in ("run", "regrade") for entry in self.ledger.entries_of(run_id))

    def run_result(self, run_id: str) -> RunResult:
        if self.is_improvement(run_id):
            parts = ", ".join(self.parts(run_id)[-3:]) or "it has none yet"
            mend = f"`aes report {run_id}` shows it. Here, name one of its parts: {parts}."
            raise InputError(
                f"run {run_id} is an improvement, with no trials of its own", mend=mend
            )
        state = self.state(run_id) or State(None if self.is_closed(run_id) else UNFINISHED)
        return self.load_result(self.run(run_id), self.trials(run_id), state)

    def load_result(self, run: Run, trials: Iterable[Trial], state: State) -> RunResult:
        latest = {trial.trial_key: trial for trial in sorted(trials, key=plan_order)}
        return RunResult(
            run,
            str(self.folder(run.id)),
            tuple(latest.values()),
            state.unplayed,
            state.stop,
            state.moves,
            self.head(run.id),
            state.notes,
            self.pairs(run.id) if run.options.pairwise else (),
        )

    def head(self, run_id: str) -> str | None:
        """Return the hash of the run's last ledger entry, which shows if the ledger is cut."""
        with contextlib.suppress(FileNotFoundError):
            return (self.folder(run_id) / HEAD).read_text("ascii", "replace").strip() or None
        return None

    def seal(self, run_id: str, entries: Sequence[Entry]) -> None:
        """Append the run's entries to the ledger, and record the new head with the run."""
        self.save_head(run_id, self.ledger.append([{**entry, "run": run_id} for entry in entries]))

    def save_head(self, run_id: str, head: str) -> None:
        # In place, since ext4 flushes a file that replaces another. One small write is whole.
        descriptor = os.open(self.folder(run_id) / HEAD, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            os.write(descriptor, f"{head}\n".encode())
        finally:
            os.close(descriptor)

    def digests(self, folder: Path) -> dict[str, str]:
        """Map the path under `out` of each file in a folder to its digest, for the ledger."""
        prefix = str(folder)[len(str(self.out)) + 1 :]
        found = {}
        for name in os.listdir(folder):
            if not name.endswith(PARTIAL) and not name.startswith("."):
                with open(f"{folder}/{name}", "rb", buffering=0) as file:
                    found[f"{prefix}/{name}"] = digest(file.readall())
        return found

    def run_digest(self, run_id: str) -> dict[str, str]:
        if run_id not in self._run_digests:
            self._run_digests[run_id] = digest((self.folder(run_id) / RUN).read_bytes())
        return {f"runs/{run_id}/{RUN}": self._run_digests[run_id]}


def plan_order(trial: Trial) -> tuple[int, int]:
    """Return a trial's place in the plan and its attempt: an id is `PLACE-…`, or `PLACE-…+N`."""
    return int(trial.id.partition("-")[0]), int(trial.id.partition("+")[2] or 1)


def read_record(path: Path, kind: type[T]) -> T:
    """Load a stored file. Raises `InputError` when it is missing, damaged or too new."""
    mend = "Run `aes verify` to see what else is affected."
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise InputError("this stored file is missing", path, mend=mend) from None
    try:
        record = loads(data, kind)
        version = getattr(record, "format", FORMAT)
    except ValueError as error:
        version = _version(data)
        if version <= FORMAT:
            raise InputError(f"this stored file is damaged: {error}", path, mend=mend) from None
    if version > FORMAT:
        message = f"this was stored in format {version}, and this aes reads up to {FORMAT}"
        raise InputError(message, path, mend="Upgrade aes.")
    return record


def _version(data: bytes) -> int:
    with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
        return int(json.loads(data)["format"])
    return FORMAT
