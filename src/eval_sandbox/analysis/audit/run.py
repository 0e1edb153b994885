"""Audits scenarios one after another, leaving nothing among the user's runs."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from eval_sandbox.analysis.audit.records import Audited
from eval_sandbox.analysis.audit.scenario import ScenarioAudit
from eval_sandbox.analysis.audit.stage import Stage
from eval_sandbox.analysis.audit.stored import History
from eval_sandbox.engine.context.progress import ProgressReporter
from eval_sandbox.model.config import Config
from eval_sandbox.model.run import Options
from eval_sandbox.model.scenario import Scenario, Suite
from eval_sandbox.store.runs import RunStore


class _Warnings(ProgressReporter):
    """Gives each warning once, since a scenario takes several runs that all repeat it."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._said: set[str] = set()

    def notice(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._warn(text)


def audit(
    scenarios: Sequence[Scenario],
    found: Suite,
    options: Options,
    config: Config,
    out: Path,
    warn: Callable[[str], None],
) -> Iterator[Audited]:
    """Audit each scenario. `out` is only searched for passing trials, never written to."""
    history, reporter = History(RunStore(out)), _Warnings(warn)
    with tempfile.TemporaryDirectory(prefix="aes-audit-") as scratch:
        stage = Stage(found, options, config, Path(scratch).resolve(), reporter)
        for scenario in scenarios:
            yield ScenarioAudit(scenario, stage, history).result()
