"""One Promptfoo test is one run of one trial, stored where `aes run` would store it."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from eval_sandbox.engine.runs.run import start
from eval_sandbox.formats.config import load_config, out_folder
from eval_sandbox.model.errors import InputError, Problem
from eval_sandbox.model.evidence import Evidence
from eval_sandbox.model.record import plain, replace
from eval_sandbox.model.run import Options, RunResult, Trial
from eval_sandbox.model.scenario import Suite
from eval_sandbox.model.text import plural, printable
from eval_sandbox.players.base import Player
from eval_sandbox.promptfoo.calls import Json
from eval_sandbox.report.web.html import write_report
from eval_sandbox.sandbox import process
from eval_sandbox.store.runs import RunStore


class PlayedTest(NamedTuple):
    run_result: RunResult
    trial: Trial
    evidence: Evidence
    metadata: Json
    """The run's id and report, the trial's verdict, and the warnings."""


def play(
    suite: Suite,
    *,
    deadline: float | None = None,
    keep: bool = False,
    left_to_promptfoo: int = 0,
    players: Mapping[str, Player] | None = None,
) -> PlayedTest:
    """Play the suite's one trial. Raises `InputError` when it does not come to a verdict."""
    config = load_config(Path.cwd())
    out = out_folder(None)
    options = Options(sandbox=config.defaults.get("sandbox", "auto"), keep=keep)
    partial = (
        f"This verdict leaves out {plural(left_to_promptfoo, 'assertion')} that Promptfoo grades."
    )
    if left_to_promptfoo:
        suite = replace(suite, warnings=(*suite.warnings, Problem(partial)))
    run_result = None
    with _stopping_after(deadline) as expired, contextlib.suppress(process.Interrupted):
        run_result = start(suite, options, config, out, players=players)
    if run_result is None or not run_result.trials:
        if expired.is_set():
            raise InputError(
                f"The trial was stopped after {deadline:g} s, before Promptfoo's time limit.",
                mend="Set `timeout` (ms) in the provider's `config` well above `timeoutMs`.",
            )
        raise InputError(
            run_result.stop.message if run_result and run_result.stop else "Interrupted."
        )
    store, (trial,) = RunStore(out), run_result.trials
    metadata = {
        "aes": {
            "runId": run_result.run.id,
            "ledgerHead": run_result.ledger_head,
            "report": str(write_report(run_result, store)),
            **plain(trial.grade.outcome),
        },
        "warnings": [printable(each) for each in run_result.run.warnings if each != partial],
    }
    return PlayedTest(run_result, trial, store.evidence(run_result.run.id, trial.id), metadata)


@contextlib.contextmanager
def _stopping_after(seconds: float | None) -> Iterator[threading.Event]:
    expired = threading.Event()
    if seconds is None:
        yield expired
        return

    def stop() -> None:
        expired.set()
        process.interrupt.set()

    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), stop)
    timer.start()
    try:
        yield expired
    finally:
        timer.cancel()
        timer.join()
        if expired.is_set():  # the worker lives on, and its next test must run
            process.interrupt.clear()
