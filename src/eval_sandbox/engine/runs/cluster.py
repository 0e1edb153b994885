"""`--cluster`: the client's side of playing trials on Dask workers that share no disk with it."""

import contextlib
import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from eval_sandbox import __version__
from eval_sandbox.engine.context.control import RunControl, Suspended
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.context.sandboxes import SandboxFactory
from eval_sandbox.engine.context.spending import SpendLimit
from eval_sandbox.engine.runs import preflight, worker
from eval_sandbox.engine.runs.executor import Executor
from eval_sandbox.engine.trials.journal import TrialJournal
from eval_sandbox.engine.trials.results import Result, entry_for, trees_of
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.moves import Move, PlayerInfo, Reply
from eval_sandbox.model.record import loads
from eval_sandbox.model.run import Stop, Trial, TrialKey
from eval_sandbox.model.sandboxes import BackendName
from eval_sandbox.model.scenario import PlayerSpec, Scenario
from eval_sandbox.model.text import one_line
from eval_sandbox.players.base import Player
from eval_sandbox.players.builtin import HOST
from eval_sandbox.players.registry import scripts_behind
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.backends import BACKENDS
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.store.blobs import Blobs
from eval_sandbox.store.files import write_whole
from eval_sandbox.store.runs import GRADE

T = TypeVar("T")

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


@contextlib.contextmanager
def connected(address: str) -> Iterator[Executor]:
    try:
        import distributed
    except ImportError:
        mend = 'Install the extra in a clone of the project: pip install ".[cluster]"'
        raise InputError("--cluster needs Dask, which is not installed", mend=mend) from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        mend = "Start one with `dask scheduler`, and give its address, such as tcp://HOST:8786."
        raise InputError(f"no Dask scheduler answers at {address}: {error}", mend=mend) from None
    with client, warnings.catch_warnings():
        # Inputs are sent as tasks, since scattered data would die with its worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        cluster = Cluster(client)
        try:
            yield cluster
        finally:
            with contextlib.suppress(Exception):  # the cluster may be gone by now
                client.run(worker.forget, cluster.token, on_error="ignore")


class _Remote(Player):
    """Stands on the client for a player that runs on the workers."""

    def __init__(self, info: PlayerInfo) -> None:
        self.info = info

    def describe(self) -> PlayerInfo:
        return self.info

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        raise AssertionError("its moves are made on a worker")


class Cluster(Executor):
    def __init__(self, client: Any) -> None:
        self.client, self.token = client, uuid.uuid4().hex
        self._inputs: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._setup = worker.PlayerSetup(self.token, (), {}, "", {})
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            mend = "Start some with `dask worker ADDRESS`."
            raise InputError("the cluster has no workers", mend=mend) from None
        self.room = sum(client.nthreads().values())
        for address, version in client.run(_version_probe(), on_error="return").items():
            if version != __version__:
                mend = f"Install aes {__version__} in the Python of every worker."
                raise InputError(f"the worker {address} has another aes: {version}", mend=mend)

    def cast(
        self,
        names: Iterable[str],
        specs: Mapping[str, PlayerSpec],
        directory: Path,
        scenarios: Sequence[Scenario] = (),
    ) -> dict[str, Player]:
        names = tuple(names)
        if HOST in names:
            raise InputError("player `host` cannot play on a cluster", mend="Name another player.")
        scripts = {
            file: Path(file).read_bytes()
            for name in names
            for file in scripts_behind(name, specs, directory)
        }
        self._setup = worker.PlayerSetup(self.token, names, dict(specs), str(directory), scripts)
        described = self._call(worker.describe, self._input("players", lambda: self._setup))
        return {name: _Remote(info) for name, info in described.items()}

    def sandbox_level(self, wanted: str) -> tuple[BackendName, list[str]]:
        """Choose one back end for the whole run: the weakest that a worker has."""
        levels: list[tuple[BackendName, list[str]]] = list(
            self.client.run(preflight.sandbox_level, wanted).values()
        )
        return max(levels, key=lambda level: list(BACKENDS).index(level[0]))

    def play(
        self,
        context: RunContext,
        control: RunControl,
        sandboxes: SandboxFactory,
        trial_key: TrialKey,
        trial_id: str,
    ) -> Result:
        run, store = context.run, context.store
        case, folder = run.cases[trial_key.case], store.trial_folder(run.id, trial_id)
        if case.static:
            return super().play(context, control, sandboxes, trial_key, trial_id)
        control.suspend_if_stopped()
        journal, blobs = TrialJournal(folder), store.blobs
        inputs = [
            self._input(t, partial(_contents, blobs, t)) for t in trees_of(case, trial_key.arm)
        ]
        request = worker.TrialRequest(
            trial_key,
            trial_id,
            worker.pack(folder, map(blobs.read, journal.kept_blobs())),
            *_left_in(control.spend_limit),
        )
        setup = self._input("players", lambda: self._setup)
        plan = self._input("run", lambda: (run, _programs(context)))
        answer = None
        while answer is None:  # another client's Ctrl-C reached that worker
            answer = self._call(worker.play, setup, plan, inputs, request)
        paid = sum(1 for _ in journal.spends.all())
        worker.unpack(answer.files, folder, blobs)
        for spend in list(TrialJournal(folder).spends.all())[paid:]:
            control.spend_limit.pay(spend.usage)
        if answer.stop:
            raise Suspended(control.spend_limit.exhausted() or answer.stop)
        write_whole(folder / GRADE, answer.grade)
        trial = loads(answer.grade, Trial)
        return Result(trial, entry_for(store, run, trial), answer.outage)

    def _input(self, name: str, make: Callable[[], object]) -> Any:
        """Send a value to the scheduler once, and return the handle that workers fetch it by."""
        with self._lock:
            if name not in self._inputs:
                key = f"aes-input-{self.token}-{name}"
                self._inputs[name] = self.client.submit(copy, worker.Shared(make(), name), key=key)
            return self._inputs[name]

    def _call(self, function: Callable[..., T], *arguments: object) -> T:
        """Run a function on a worker. If that worker dies, Dask runs it again on another."""
        future = self.client.submit(function, *arguments, pure=False)
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        while not done.wait(0.1):
            if process.interrupt.is_set():
                future.cancel()
                raise process.Interrupted
        try:
            result: T = future.result()
        except InputError:
            raise
        except Exception as error:
            trouble = f"The cluster lost a trial: {one_line(repr(error), 300)}"
            if function is not worker.play:
                raise InputError(trouble) from None
            raise Suspended(Stop("outage", trouble)) from None
        return result


def _version_probe() -> Callable[[], str]:
    """Make a local function, which Dask can send even to a worker that has no `aes`."""

    def version() -> str:
        from eval_sandbox import __version__ as installed

        return installed

    return version


def _contents(blobs: Blobs, tree: str) -> tuple[bytes, ...]:
    return tuple(map(blobs.read, blobs.members(tree)))


def _programs(context: RunContext) -> dict[str, bytes]:
    programs = {
        path: d
        for case in context.run.cases
        for path, d in (case.programs | case.companions).items()
    }
    return {path: context.store.blobs.read(d) for path, d in programs.items()}


def _left_in(spend_limit: SpendLimit) -> tuple[int | None, float | None]:
    return (
        None if spend_limit.max_tokens is None else spend_limit.max_tokens - spend_limit.tokens,
        None if spend_limit.max_cost is None else spend_limit.max_cost - spend_limit.cost,
    )
