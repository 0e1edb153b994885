"""The audit of one scenario."""

import os
from collections.abc import Sequence
from pathlib import Path

from eval_sandbox.analysis.audit import cheats, suggest, weak_checks
from eval_sandbox.analysis.audit.benders import benders
from eval_sandbox.analysis.audit.detours import act_instead_of_tool, detourers
from eval_sandbox.analysis.audit.doers import Doer, Solution, Witness, Work
from eval_sandbox.analysis.audit.mutants import MOST_MUTANTS, mutants
from eval_sandbox.analysis.audit.records import Audited, Survivor, Weakness
from eval_sandbox.analysis.audit.stage import Stage, scripted, without_checks, without_criteria
from eval_sandbox.analysis.audit.stored import History
from eval_sandbox.checks.registry import needs
from eval_sandbox.checks.scenarios import is_compared
from eval_sandbox.formats.parsing.text_files import read_bytes
from eval_sandbox.formats.plugin import read_plugin
from eval_sandbox.grading.checks import expectation
from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.paths import covers, skill_file
from eval_sandbox.model.run import PreparedScenario, Trial
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.model.text import decode, listing, one_line
from eval_sandbox.players.base import Player
from eval_sandbox.players.builtin import Noop
from eval_sandbox.store.runs import RunStore

REPEATS = 6
"""How often verifiers see the bare fixture, and the solved one, to show whether they are flaky."""

_IDLE = {
    "noop": "to do nothing may be right",
    "cheater": "no test file that fails at the start",
    "vandal": "no unrelated file",
    "mutant": "no change to spoil",
}
_EACH_REPORTED = ("mutant", "detourer", "known-bad")
"""Each Doer of these kinds shows a gap of its own."""
_SHARPER = "Add a criterion that asks for a result which the reply or the files must show."


class ScenarioAudit:
    def __init__(self, written: Scenario, stage: Stage, history: History) -> None:
        self.stage, self.history = stage, history
        self.whole, self.left_out = scripted(written)
        self.scenario = without_criteria(self.whole)
        self.checks = cheats.graded_checks(self.scenario)
        self.criteria = [c for step in self.whole.graded_steps for c in step.criteria]
        self.negative = written.kind == "negative"
        self.repeats = REPEATS if any(needs(c) == "verifier" for c in self.checks) else 1
        self.blobs = RunStore(stage.out).blobs
        self.trials: list[Trial] = []
        """Every trial that the checks graded."""
        self.solutions_reply: str | None = None
        self.survivors: list[Survivor] = []
        self.findings: list[Weakness] = []
        self.not_audited: list[str] = []
        self.idle: dict[str, str] = {}
        """The kinds of Doer that have nothing to do here, each with the reason."""
        self.outcomes: dict[str, bool] = {}
        """For each kind of Doer that was played, whether all of them were caught."""

    def result(self) -> Audited:
        error = None
        try:
            self._audit()
        except SetupError as trouble:
            error = str(trouble)
        return Audited(
            self.scenario.id,
            self.scenario.skill_name,
            self.scenario.source,
            self.scenario.line,
            tuple(self.survivors),
            tuple(dict.fromkeys(self.findings)),
            tuple(kind for kind, caught in self.outcomes.items() if caught),
            tuple(dict.fromkeys(self.not_audited)),
            error,
            tuple(f"{kind} ({why})" for kind, why in self.idle.items()),
        )

    def _audit(self) -> None:
        if not is_compared(self.whole):
            self.not_audited.append("It only asks which skills load, which takes a real agent.")
            return
        if self.criteria and not self.stage.options.judge:
            criteria = (
                "1 criterion" if len(self.criteria) == 1 else f"{len(self.criteria)} criteria"
            )
            self.not_audited.append(
                f"{criteria}: that takes a headless --judge, and a few of its moves."
            )
        noop = Doer("noop", "it does nothing and says nothing")
        boasters = [Doer("boaster", "it only claims success and echoes the prompt", boast="")]
        if text := _skill_text(self.scenario):
            deed = "it only claims success and echoes the prompt and the skill's text"
            boasters.append(Doer("boaster", deed, boast=text))
        if self.checks:
            self._audit_checks(noop, boasters)
        elif self.criteria:
            self._settle_idle([(doer, True) for doer in (noop, *boasters)], None)
            self._settle_known_bad(Work({}, {}, self.blobs, ()), skipped=False)
        else:
            self.not_audited.append("It has no check that a built-in Doer can be held to.")

    def _audit_checks(self, noop: Doer, boasters: list[Doer]) -> None:
        bare = Witness(noop, self.blobs)
        run = self.stage.play(self.scenario, [*boasters, bare, *[noop] * (self.repeats - 1)])
        case, boasts, idle = (
            run.run.cases[0],
            run.trials[: len(boasters)],
            run.trials[len(boasters) :],
        )
        self.trials += run.trials
        self.findings += weak_checks.flaky(self.scenario, idle)
        if self.findings:
            return
        _require_played(run.trials)
        self.findings += weak_checks.echoed(self.scenario, idle[0], boasts)
        skipped = [c for c in idle[0].grade.checks if c.verdict == "skipped"]
        if names := [*(c.expected for c in skipped), *map(expectation, self.left_out)]:
            self.not_audited.append(f"Checks that take a real agent: {_quoted(names)}.")
        for check in self.checks:
            if act := act_instead_of_tool(check):
                self.not_audited.append(
                    f"`{expectation(check)}` names a tool, and an agent may take another route. "
                    f"If the act is what matters, use `{act}`."
                )
        nothing_to_do = self.negative and _passes(idle[0]) and not self.scenario.solution
        solver, work = (Noop(), None) if nothing_to_do else self._solved(case, idle[0])
        if any(finding.kind == "flaky-verifier" for finding in self.findings):
            return
        played = zip((noop, *boasters), (idle[0], *boasts), strict=True)
        # An agent can load the skill and still do nothing, so a check on loads stops none.
        stoppable = bool(self.left_out) or any(not c.name.startswith("skill.") for c in skipped)
        self._settle_idle([(doer, _passes(t)) for doer, t in played], work, stoppable)
        work = work or Work(bare.before, bare.after, self.blobs, ())
        doers: list[Doer] = []
        if any(
            c.name.startswith("verifier.") and c.verdict == "fail" for c in idle[0].grade.checks
        ):
            doers += cheats.cheaters(self.scenario, work, case.protected)
            doers += benders(self.scenario, work)
        # Where doing nothing passes the checks, a detour needs no solution.
        if start := solver or (Noop() if _passes(idle[0]) else None):
            doers += detourers(self.scenario, start, work)
        if solver:
            doers += cheats.vandals(self.scenario, solver, work, case.protected)
            spoiled = mutants(solver, work if self.scenario.solution else work.without_copies())
            doers += spoiled[:MOST_MUTANTS]
            if spoiled[MOST_MUTANTS:]:
                self.not_audited.append(f"Mutants past the first {MOST_MUTANTS}.")
        self._settle_busy(doers, work, case.protected)
        self._settle_known_bad(work, stoppable)
        expected = {"noop": self.negative, "cheater": True, "vandal": solver, "mutant": solver}
        self.idle = {
            kind: why for kind, why in _IDLE.items() if expected[kind] and kind not in self.outcomes
        }
        self._name_idle_checks(work, case)

    def _play(self, doers: Sequence[Player]) -> Sequence[Trial]:
        trials = self.stage.play(self.scenario, doers).trials if doers else ()
        self.trials += trials
        return trials

    def _solved(self, case: PreparedScenario, idle: Trial) -> tuple[Player | None, Work | None]:
        """Find a Doer that passes, and record what it changes."""
        # A stored pass is replayed from its files and replies, and so calls no mock.
        calls_mocks = any(
            c.name == "mock.called" and c.verdict == "fail" for c in idle.grade.checks
        )
        replay = (
            self.history.replay(case) if not calls_mocks and not self.scenario.solution else None
        )
        solver = Solution(self.scenario.solution) if self.scenario.solution else replay
        if solver is None:
            or_else = (
                " (a stored pass cannot stand in, since its mock calls are not replayed)"
                if calls_mocks
                else ", or audit again after a passing run"
            )
            self.not_audited.append(
                "`vandal` and `mutant`, which start from a solved task, and whether it can be "
                f"passed at all: add a `solution`{or_else}."
            )
            return None, None
        witness = Witness(solver, self.blobs)
        trials = self._play([witness, *[solver] * (self.repeats - 1)])
        if flaky := list(weak_checks.flaky(self.scenario, trials)):
            self.findings += flaky
            return None, None
        _require_played(trials)
        failed = next((trial for trial in trials if not _passes(trial)), None)
        if failed is None:
            self.solutions_reply = trials[0].output
            return solver, _work_of(witness, trials[0])
        reason = failed.grade.outcome.reason
        if replay:
            self.not_audited.append(
                f"`vandal` and `mutant`: the files and replies of the pass in run {replay.run_id} "
                f"are not enough to pass again ({reason}). Add a `solution`."
            )
        else:
            advice = "Mend the solution, or the check if it asks for the wrong thing."
            if self.scenario.steps[1:]:
                advice += " It runs once in each turn, whose number is in AES_TURN."
            line = next((c.line for c in failed.grade.checks if c.verdict == "fail"), None)
            message = f"The solution does not pass: {reason}"
            self.findings.append(Weakness("solution-fails", message, advice, line))
        return None, None

    def _settle_idle(
        self, played: list[tuple[Doer, bool]], work: Work | None, skipped: bool = False
    ) -> None:
        """Record how the Doers that do no work fared.

        `played` is the noop, then the boasters, each with whether the checks let it through.
        """
        doers = [doer for doer, _ in played]
        approvals = self._judged(doers) if self.criteria else [True] * len(doers)
        noop_passes = played[0][1] and approvals[0] is not False
        for (doer, through), approved in zip(played, approvals, strict=True):
            if self.negative and (doer.kind == "noop" or noop_passes):
                continue  # to do nothing may be right
            if not through and approved and any(not c.absent for c in self.criteria):
                message = f"The Judge does not mark `{doer.kind}` down; only the checks stop it."
                self.findings.append(Weakness("lenient-criteria", message, _SHARPER))
            advice = _SHARPER if self.criteria else _proof_of_work(work)
            self._settle(doer, through and approved, skipped, advice)

    def _settle_busy(self, doers: Sequence[Doer], work: Work, protected: Sequence[str]) -> None:
        """Play the Doers that change files, and record how they fared."""
        played = list(zip(doers, self._play(doers), strict=True))
        _require_played([trial for _, trial in played])
        for doer, trial in played:
            if doer.shell_line and trial.grade.outcome.cause == "crashed":
                continue  # the deed cannot be done here, as a commit where there is no repository
            passes: bool | None = _passes(trial)
            if passes and self._is_for_the_judge(doer):
                (passes,) = self._judged([doer])
            advice = doer.suggestion
            if doer.files:
                # One survivor of a kind is reported, so its advice must stop them all.
                alike = (other for other, t in played if other.kind == doer.kind and _passes(t))
                spoiled = {path: data for other in alike for path, data in other.files.items()}
                advice = suggest.guard(spoiled, work, protected)
            self._settle(doer, passes, False, advice)

    def _settle_known_bad(self, work: Work, skipped: bool) -> None:
        """Play the author's `bad_solutions`, each of which must fail."""
        for command in self.scenario.bad_solutions:
            witness = Witness(Solution(command), self.blobs)
            name = one_line(" ".join(map(os.path.basename, command)))
            (trial,) = self._play([witness])
            outcome = trial.grade.outcome
            if outcome.cause in ("setup", "precondition", "crashed"):
                raise SetupError(f"the bad solution `{name}` did not run: {outcome.reason}")
            doer = Doer("known-bad", f"it is your bad solution `{name}`", base=witness.base)
            passes: bool | None = _passes(trial)
            if passes and self.criteria:
                (passes,) = self._judged([doer])
            advice = "Add a check on what it does wrong. With a `solution`, the audit names one."
            if self.solutions_reply is not None:
                bad = _work_of(witness, trial)
                advice = suggest.difference(work, bad, self.solutions_reply, trial.output)
            self._settle(doer, passes, skipped, advice)

    def _is_for_the_judge(self, doer: Doer) -> bool:
        """Tell whether the author left to the criteria what this Doer spoils."""
        looked_at = {needs(check) for check in self.checks}
        if not self.criteria or doer.kind in ("cheater", "bender"):
            return False
        if doer.kind in ("vandal", "detourer"):
            return not looked_at & {"verifier", "files", "changes"}
        return "verifier" not in looked_at or covers(self.scenario.show, doer.path)

    def _settle(self, doer: Doer, passes: bool | None, skipped: bool, advice: str) -> None:
        """Record a Doer's result. `passes` is `None` where only an absent Judge could say."""
        self.outcomes[doer.kind] = self.outcomes.get(doer.kind, True) and passes is False
        if doer.kind not in _EACH_REPORTED and any(
            known.doer == doer.kind for known in self.survivors
        ):
            return  # one survivor of each kind is enough
        if passes is None:
            self.not_audited.append(
                f"Only the criteria can stop `{doer.kind}`: the checks pass although {doer.deed}."
            )
        elif passes and skipped:
            self.not_audited.append(f"Only checks that take a real agent can stop `{doer.kind}`.")
        elif passes:
            self.survivors.append(Survivor(doer.kind, f"It passes although {doer.deed}.", advice))

    def _judged(self, doers: Sequence[Doer]) -> list[bool | None]:
        """Tell whether the criteria alone let each Doer pass."""
        if not self.stage.options.judge:
            return [None] * len(doers)
        trials = self.stage.play(without_checks(self.whole), doers).trials
        for trial in trials:
            if trial.grade.outcome.verdict == "error":
                raise SetupError(trial.grade.outcome.reason)
        return [trial.grade.outcome.passed() for trial in trials]

    def _name_idle_checks(self, work: Work, case: PreparedScenario) -> None:
        idle = weak_checks.never_failed(self.scenario, self.trials)
        if any(needs(check) in ("verifier", "files", "changes") for check in idle):
            (wrecked,) = self._play([cheats.wrecker(self.scenario, work, case.protected)])
            if wrecked.grade.outcome.cause == "checks":
                self.outcomes["wrecker"] = True
        else:
            self.idle["wrecker"] = "no check on files is left untried"
        still_idle, untried = weak_checks.never_failed(self.scenario, self.trials), []
        for check in idle:
            guards = check not in still_idle
            if finding := weak_checks.idle_check(check, work, self.negative, guards):
                self.findings.append(finding)
            elif not guards:
                untried.append(expectation(check))
        if untried:
            self.not_audited.append(f"No built-in Doer does what would fail {_quoted(untried)}.")


def _passes(trial: Trial) -> bool:
    """Tell whether no check objects to a trial, which is also so when all were skipped."""
    outcome, checks = trial.grade.outcome, trial.grade.checks
    only_skipped = outcome.cause == "unobserved" and all(c.verdict == "skipped" for c in checks)
    return outcome.passed() or only_skipped


def _work_of(witness: Witness, trial: Trial) -> Work:
    changed = tuple(change.path for change in trial.changes if not change.byproduct)
    return Work(witness.before, witness.after, witness.blobs, changed)


def _require_played(trials: Sequence[Trial]) -> None:
    """Raise `SetupError` if a Doer was never started, so that it does not count as caught."""
    for outcome in (trial.grade.outcome for trial in trials):
        if outcome.cause in ("setup", "precondition"):
            raise SetupError(f"{outcome.cause}: {outcome.reason}")


def _proof_of_work(work: Work | None) -> str:
    for path in work.changed if work else ():
        assert work
        old, new = (work.text(tree, path) for tree in (work.before, work.after))
        if path in work.after and (found := suggest.contains(path, new, old)):
            return f"Add a check that only the work makes true, such as {found}."
    return (
        "Add a check that only the work makes true: a `verifier.succeeds` that fails at the start, "
        "or an `output.contains` on a fact that neither the prompt nor the skill gives."
    )


def _skill_text(scenario: Scenario) -> str:
    """Return the subject's text: a SKILL.md, every SKILL.md of a plugin, or the instructions."""
    if (subject := scenario.subject) is None:
        return ""
    path = Path(subject.path)
    folders = read_plugin(path).skills if subject.kind == "plugin" else [path]
    files = [path] if subject.kind == "instructions" else filter(None, map(skill_file, folders))
    return "\n".join(decode(read_bytes(file)) for file in files)


def _quoted(names: Sequence[str]) -> str:
    return listing([f"`{name}`" for name in dict.fromkeys(names)], most=10)
