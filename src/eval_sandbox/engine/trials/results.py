"""Plays one trial, grades and stores it, and makes its ledger entry."""

import contextlib
import logging

from eval_sandbox.engine.context.control import RunControl, TryAgain
from eval_sandbox.engine.context.plan import most_moves
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.context.sandboxes import SandboxFactory
from eval_sandbox.engine.trials.environment import TrialEnvironment
from eval_sandbox.engine.trials.journal import TrialJournal
from eval_sandbox.engine.trials.moves import MoveRunner
from eval_sandbox.engine.trials.trial import TrialRunner
from eval_sandbox.grading.score import grade
from eval_sandbox.model.evidence import Change, Evidence, NotShown, Tested
from eval_sandbox.model.grade import CheckResult, Grade, Outcome
from eval_sandbox.model.moves import Ending, PlayerInfo, Role, total_usage
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.run import PreparedScenario, Run, Trial, TrialKey
from eval_sandbox.model.scenario import WHOLE_TRIAL, StaticTest
from eval_sandbox.model.shown import shown_in_trial
from eval_sandbox.model.text import one_line
from eval_sandbox.sandbox.backends import confines
from eval_sandbox.sandbox.workspace import Checkpoint
from eval_sandbox.store.ledger import Entry
from eval_sandbox.store.outputs import collect, outputs_of, write_folder
from eval_sandbox.store.runs import RunStore

logger = logging.getLogger(__name__)


class Result(Record, frozen=True):
    trial: Trial
    entry: Entry
    outage: tuple[Ending, str] | None = None


def play_trial(
    context: RunContext,
    control: RunControl,
    sandboxes: SandboxFactory,
    trial_key: TrialKey,
    trial_id: str,
) -> Result:
    run, store = context.run, context.store
    case, folder = run.cases[trial_key.case], store.trial_folder(run.id, trial_id)
    folder.mkdir(exist_ok=True)
    logger.info("trial %s starts: `%s` in the arm %s", trial_id, trial_key.agent, trial_key.arm)
    move_runner = MoveRunner(context, control, sandboxes, trial_key, folder)
    tested = tested_in(run, trial_key)
    if case.static:
        evidence, graded = Evidence(tested), _grade_static(case.static)
    else:
        evidence, graded = _play(context, control, sandboxes, move_runner, tested)
    trial = summarised(trial_id, trial_key, run, evidence, graded)
    files = next(
        (turn.files for turn in reversed([*move_runner.journal.turns.all()])), Checkpoint()
    )
    outputs = collect(
        trial.changes, files.delta, files.redacted, store.blobs, sandboxes.secrets.redact_bytes
    )
    trial = replace(trial, stopped_run=move_runner.outage is not None, outputs=outputs)
    store.add_trial(run.id, trial, evidence)
    logger.info("trial %s ends: %s (%s)", trial_id, graded.outcome.verdict, graded.outcome.cause)
    return Result(trial, entry_for(store, run, trial, move_runner.journal), move_runner.outage)


def _play(
    context: RunContext,
    control: RunControl,
    sandboxes: SandboxFactory,
    move_runner: MoveRunner,
    tested: Tested,
) -> tuple[Evidence, Grade]:
    run = context.run
    # A confined Doer cannot reach the originals: a change there would be the user's own edit.
    can_reach_originals = not confines(tested.sandbox) and not run.regrade_of
    while True:
        environment = TrialEnvironment(
            run.cases[move_runner.trial_key.case],
            move_runner.journal,
            sandboxes,
            context.store.blobs,
            watch_originals=can_reach_originals,
            mocks_kept_running=bool(control.answers),
        )
        environment.forget_broken_start()
        with contextlib.suppress(TryAgain):
            runner = TrialRunner(context, move_runner, environment, sandboxes.secrets, tested)
            evidence = runner.play()
            return evidence, grade(runner.scenario, evidence, runner.decided)


def tested_in(run: Run, trial_key: TrialKey) -> Tested:
    case, options = run.cases[trial_key.case], run.options
    names: dict[Role, str | None] = {
        "doer": trial_key.agent,
        "user": options.user,
        "adversary": options.user,
        "judge": options.judge,
    }
    players: dict[Role, PlayerInfo] = {
        role: run.players[name]
        for role, moves in most_moves(case.scenario).items()
        if moves and (name := names[role])
    }
    isolated = "doer" not in players or players["doer"].abilities.isolated
    level = run.sandbox if isolated else "none"
    return Tested(case.digest, case.arms[trial_key.arm], case.fixture, level, players)


def _grade_static(test: StaticTest) -> Grade:
    from eval_sandbox.lint.metrics import grade_static

    results = grade_static(test)
    checks = tuple(
        CheckResult(
            r.metric, "pass" if r.passed else "fail", r.reason, r.metric, WHOLE_TRIAL, test.line
        )
        for r in results
    )
    if failed := [result for result in results if not result.passed]:
        outcome = Outcome("fail", "checks", 0, f"{failed[0].metric}: {failed[0].reason}")
    elif results:
        outcome = Outcome("pass", None, min(result.score for result in results))
    else:
        outcome = Outcome("error", "unobserved", None, "the test asserts no metric")
    return Grade(outcome, outcome, checks)


def summarised(
    trial_id: str, trial_key: TrialKey, run: Run, evidence: Evidence, graded: Grade
) -> Trial:
    scenario = run.cases[trial_key.case].scenario
    replies = [turn.reply for turn in evidence.turns]
    whole = evidence.step(WHOLE_TRIAL)
    loads = (load.skill for reply in replies for load in reply.skills_loaded or ())
    spent = [spend.usage for spend in evidence.spends]
    unmatched = [call for turn in evidence.turns for call in turn.mock_calls if not call.matched]
    all_spent = total_usage(spent)
    return Trial(
        trial_id,
        trial_key,
        scenario.skill_name,
        scenario.id,
        graded,
        output=replies[-1].text if replies else "",
        changes=tuple(Change(c.path, c.op, byproduct=c.byproduct) for c in whole.changes)
        if whole
        else (),
        skills_loaded=tuple(dict.fromkeys(loads)),
        usage=total_usage(reply.usage for reply in replies),
        tokens_spent=sum(usage.total for usage in spent if usage),
        cost_spent=all_spent.cost if all_spent else None,
        unmatched_calls=tuple(one_line(f"{call.mock} {call.line}") for call in unmatched[:3]),
        model=" + ".join(dict.fromkeys(reply.model for reply in replies if reply.model)) or None,
        seconds=round(sum(reply.seconds for reply in replies), 3),
        shown=shown_in_trial(replies, scenario.tested_skills),
        not_shown=_not_shown(evidence),
    )


def _not_shown(evidence: Evidence) -> tuple[NotShown, ...]:
    """List what the Judge missed. A file that a later step makes is not missing."""
    missed = (
        file
        for step in evidence.steps
        for file in step.not_shown
        if step.id == WHOLE_TRIAL or any(file.path == shown.path for shown in step.shown)
    )
    return tuple(dict.fromkeys(missed))


def entry_for(
    store: RunStore, run: Run, trial: Trial, journal: TrialJournal | None = None
) -> Entry:
    """Write a stored trial's outputs, and make the ledger's entry, which names all its files."""
    folder, case = store.trial_folder(run.id, trial.id), run.cases[trial.trial_key.case]
    journal = journal or TrialJournal(folder)
    outcome, outputs = trial.grade.outcome, outputs_of(store, run.id, trial)
    write_folder(store, run.id, outputs)
    made = (output.digest for output in outputs if output.digest)
    return {
        "kind": "trial",
        "trial": trial.id,
        "skill": trial.skill,
        "scenario": trial.scenario,
        "agent": trial.trial_key.agent,
        "arm": trial.trial_key.arm,
        "verdict": outcome.verdict,
        "cause": outcome.cause,
        "score": outcome.score,
        "files": store.run_digest(run.id) | store.digests(folder),
        "blobs": sorted(
            journal.kept_blobs().union(case.programs.values(), case.companions.values(), made)
        ),
        "trees": trees_of(case, trial.trial_key.arm),
    }


def trees_of(case: PreparedScenario, arm: str) -> list[str]:
    trees = {
        case.fixture,
        case.attributes,
        case.hidden,
        case.arms[arm],
        *case.other_skills.values(),
    }
    trees.add(case.packages[arm].files if arm in case.packages else None)
    return sorted(filter(None, trees))
