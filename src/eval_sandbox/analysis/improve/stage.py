"""Plays an improvement's moves with the engine: each batch of trials is a run of its own."""

import contextlib
import dataclasses
from collections.abc import Sequence
from contextlib import AbstractContextManager

from eval_sandbox.analysis.improve.brief import proposer_brief, read_proposal, reviewers_comments
from eval_sandbox.analysis.improve.history import History
from eval_sandbox.analysis.improve.loop import Progress
from eval_sandbox.analysis.improve.records import Proposal
from eval_sandbox.engine.context.control import RunControl, Suspended, TryAgain
from eval_sandbox.engine.context.progress import ProgressReporter
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.context.sandboxes import SandboxFactory, remove_leftovers
from eval_sandbox.engine.runs.drive import count_spending, drive, interruptible, seal_stragglers
from eval_sandbox.engine.runs.executor import Executor
from eval_sandbox.engine.runs.schedule import INTERRUPTED
from eval_sandbox.engine.trials.journal import TrialJournal
from eval_sandbox.engine.trials.moves import MoveRunner, NoValidReply
from eval_sandbox.model.record import digest_of, replace
from eval_sandbox.model.run import (
    WITH,
    PendingMove,
    PreparedScenario,
    Run,
    RunResult,
    Stop,
    TrialKey,
)
from eval_sandbox.sandbox import process
from eval_sandbox.store.files import write_whole
from eval_sandbox.store.ledger import now
from eval_sandbox.store.runs import PROPOSER, RUN, UNFINISHED, State, part_id
from eval_sandbox.store.verify import require_intact


class ImprovementReporter(ProgressReporter):
    """The base class, which shows nothing."""

    def step(self, title: str) -> None:
        """Report that the Proposer is asked, or that one part's trials start or go on."""

    def trials(self) -> AbstractContextManager[ProgressReporter]:
        """Return the reporter for one part's trials."""
        return contextlib.nullcontext(self)


def marks_of(run: Run, *, sealed: bool) -> set[str]:
    assert run.improvement
    both = zip(run.cases, run.improvement.fingerprints, strict=True)
    return {
        each
        for case, fingerprints in both
        if case.scenario.holdout == sealed
        for each in fingerprints
    }


def history_of(context: RunContext) -> History:
    subject = context.run.cases[0].scenario.subject
    assert subject
    return History(context.store, subject)


class EngineStage:
    """One `RunControl` serves all parts and the Proposer, so a cap holds for the whole."""

    def __init__(
        self,
        context: RunContext,
        control: RunControl,
        executor: Executor,
        reporter: ImprovementReporter,
    ) -> None:
        self._context, self._control, self._executor = context, control, executor
        self._run, self._store, self._reporter = context.run, context.store, reporter
        self._folder = self._store.folder(self._run.id) / PROPOSER
        self._answers, control.answers = control.answers, {}
        self._sealed_use = 1
        self.waiting: tuple[PendingMove, ...] = ()
        """After a suspension, the moves that wait for the host."""
        for spend in TrialJournal(self._folder).spends.all():
            control.spend_limit.pay(spend.usage)

    def play(self, name: str, cases: Sequence[PreparedScenario], trials: int) -> RunResult:
        store, part = self._store, self._part(name, cases, trials)
        finished, before = [], None
        if (store.folder(part.id) / RUN).exists():
            require_intact(store, part.id, inputs=False)
            finished, before = store.trials(part.id), store.state(part.id) or State(UNFINISHED)
            if before.stop is None:
                count_spending(store, part, self._control.spend_limit, finished)
                return store.load_result(part, finished, before)
            seal_stragglers(store, part, finished)
        else:
            store.add_run(part)
        # Every part numbers its moves from 1. The prefix keeps a late reply from fitting another.
        prefix = f"{name}-"
        self._control.answers = {
            move.removeprefix(prefix): text
            for move, text in self._answers.items()
            if move.startswith(prefix)
        }
        self._reporter.step(f"Trials: {name}")
        with self._reporter.trials() as reporter:
            context = dataclasses.replace(self._context, run=part, reporter=reporter)
            result = drive(context, self._control, self._executor, finished, before)
        if result.stop:
            self.waiting = tuple(replace(move, id=prefix + move.id) for move in result.moves)
            raise Suspended(result.stop)
        return result

    def _part(self, name: str, cases: Sequence[PreparedScenario], trials: int) -> Run:
        """Make the run for these cases. Its Doer is kept from the other side's files too."""
        run = self._run
        withheld = tuple(dict.fromkeys(path for case in run.cases for path in case.withheld))
        return replace(
            run,
            id=part_id(run.id, name, digest_of(cases[0].arms)),
            created=now(),
            options=replace(
                run.options,
                trials=trials,
                against="the original",
                proposer=None,
                sealed_use=self._sealed_use,
            ),
            cases=(replace(cases[0], withheld=withheld), *cases[1:]),
            warnings=(),
            skipped=(),
            improvement=None,
        )

    def propose(self, progress: Progress) -> Proposal:
        key, first = f"proposer-{len(progress.rounds) + 1}", self._run.cases[0]
        sandboxes = SandboxFactory(self._run, self._store)
        self._control.answers = self._answers
        # A move belongs to a trial, and a Proposer's borrows the first for its id.
        place = TrialKey(0, first.agents[0], WITH, 1)
        runner = MoveRunner(self._context, self._control, sandboxes, place, self._folder)
        # The brief is kept: a review that came later would change it, and so void its reply.
        file = self._folder / f"{key}.md"
        if not file.exists():
            comments = reviewers_comments(self._run, self._store)
            brief = proposer_brief(progress, self._store, comments)
            write_whole(file, sandboxes.secrets.redact(brief).encode())
        if runner.journal.attempt(key, 1) is None and runner.host_answer(key) is None:
            self._reporter.step(f"The Proposer: round {len(progress.rounds) + 1}")
            remove_leftovers(self._run)
        try:
            return self._ask(runner, key, file.read_bytes().decode())
        except Suspended as suspended:
            self.waiting = (replace(suspended.move, scenario=None),) if suspended.move else ()
            raise
        finally:
            sandboxes.close()

    def _ask(self, runner: MoveRunner, key: str, brief: str) -> Proposal:
        while True:
            try:
                with interruptible(), contextlib.suppress(TryAgain):
                    return runner.ask("proposer", key, "", brief, read_proposal)
            except process.Interrupted:
                raise Suspended(INTERRUPTED) from None
            except NoValidReply:
                if runner.outage is None:
                    raise
                runner.journal.forget_attempts(key)
                message = f"Stopped, since the Proposer is out of reach. {runner.outage[1]}"
                raise Suspended(Stop("outage", message)) from None

    def use_sealed(self, candidate: str) -> int:
        sealed = marks_of(self._run, sealed=True)
        self._sealed_use = history_of(self._context).use(self._run.id, candidate, sealed)
        return self._sealed_use
