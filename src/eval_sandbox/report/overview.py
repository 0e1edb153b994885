"""What every output says about a run, worked out once."""

import shlex
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path

from eval_sandbox.analysis.records import Lift
from eval_sandbox.analysis.review.agreement import Agreement, agreement
from eval_sandbox.analysis.summary import summarise
from eval_sandbox.grading.gate import Row, gate
from eval_sandbox.model.grade import Grade
from eval_sandbox.model.record import replace
from eval_sandbox.model.review import Reviews
from eval_sandbox.model.run import AGAINST, WITH, WITHOUT, Pair, RunResult, Trial
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.model.skipped import skip_count
from eval_sandbox.model.text import plural
from eval_sandbox.report.screen import Styled
from eval_sandbox.report.words import ADVICE, counted, dollars, duration
from eval_sandbox.store.outputs import outputs_folder
from eval_sandbox.store.reviews import reviews_of
from eval_sandbox.store.runs import RunStore

REPORT = "report.html"
_MOST_URGENT_FIRST = ("hurts", "cannot-tell", "helps")
_ARM_WORDS = {WITH: " with the skill", WITHOUT: " without it", AGAINST: " with the other version"}


class Overview:
    """A run's figures. All outputs take their trials from here, with holdout details removed."""

    def __init__(self, run_result: RunResult, show_holdout: bool) -> None:
        self.run_result = run_result
        self.run = run_result.run
        self.show_holdout = show_holdout
        self.gate = gate(run_result)
        self.summary = summarise(run_result)
        self.trials = tuple(
            _verdict_only(trial) if self.is_held_out(trial.trial_key.case) else trial
            for trial in run_result.trials
        )
        cases = self.run.cases
        self.agents = list(dict.fromkeys(agent for case in cases for agent in case.agents))
        self.arms = list(dict.fromkeys([WITH, *(arm for case in cases for arm in case.arms)]))
        self.skills = list(dict.fromkeys(case.scenario.skill_name for case in cases))
        self.report = Path(run_result.folder) / REPORT
        self.store = RunStore(Path(run_result.folder).parents[1])

    def scenario(self, case: int) -> Scenario:
        return self.run.cases[case].scenario

    def is_held_out(self, case: int) -> bool:
        return self.scenario(case).holdout and not self.show_holdout

    def name(self, case: int) -> str:
        """Name a scenario, with its skill if the run has several: ids are unique per skill."""
        scenario = self.scenario(case)
        several = len(self.skills) > 1 and scenario.skill_name
        return f"{scenario.skill_name}/{scenario.id}" if several else scenario.id

    @cached_property
    def rows(self) -> list[Row]:
        """The gate's rows and, in a run that stopped early, empty ones for what was not played."""
        rows = list(self.gate.rows)
        if self.run_result.stop and not self.run.options.shard:
            played = {(row.case, row.agent): row for row in rows}
            rows = [
                played.get((index, agent), Row(index, agent, 0, 0, 0, "error"))
                for index, case in enumerate(self.run.cases)
                for agent in case.agents
            ]
        return rows

    @cached_property
    def cells(self) -> dict[tuple[int, str], list[Trial]]:
        """The `with` arm's trials, by case and agent."""
        cells: dict[tuple[int, str], list[Trial]] = {(row.case, row.agent): [] for row in self.rows}
        for trial in self.trials:
            if trial.trial_key.arm == WITH:
                cells[trial.trial_key.case, trial.trial_key.agent].append(trial)
        return cells

    @cached_property
    def lifts(self) -> list[Lift]:
        """The lifts, with those that need attention first."""
        return sorted(
            self.summary.lifts,
            key=lambda lift: (_MOST_URGENT_FIRST.index(lift.verdict), lift.delta or 0),
        )

    @cached_property
    def reviews(self) -> Reviews:
        """A person's reviews, without the comments on holdout scenarios, which may tell of them."""
        given = reviews_of(self.store, self.run.id)
        hidden = {trial.id for trial in self.trials if self.is_held_out(trial.trial_key.case)}
        return Reviews(
            {n: replace(r, comment=None) if n in hidden else r for n, r in given.trials.items()},
            tuple(replace(p, comment=None) if p.winner in hidden else p for p in given.pairs),
        )

    @cached_property
    def agreement(self) -> Agreement:
        return agreement(self.run_result, self.reviews)

    def forget_reviews(self) -> None:
        """Read the reviews again when they are next needed, since one was added."""
        for name in ("reviews", "agreement"):
            vars(self).pop(name, None)

    def outputs(self, trial: Trial) -> str | None:
        """Return the folder of a trial's outputs, unless the trial is held out."""
        if self.is_held_out(trial.trial_key.case):
            return None
        return str(outputs_folder(self.store, self.run.id, trial))

    def status(self, row: Row) -> str:
        """Return the row's verdict, or `known` (a known failure) or `waiting` (not played)."""
        if not row.graded and not row.errors and row.verdict != "ungraded":
            return "waiting"
        excused = row.verdict == "fail" and self.scenario(row.case).known_failure
        return "known" if excused else row.verdict

    def advice(self, trial: Trial) -> str:
        """Suggest what to try for the trial's cause."""
        cause = trial.grade.outcome.cause
        if cause and self.run.cases[trial.trial_key.case].static:
            return "`aes check` on the skill lists every finding, with its mend."
        return ADVICE[cause] if cause else ""

    def labels(self, row: Row, reviews: bool = True) -> list[Styled]:
        """Return the labels that go beside a row's verdict, such as `flaky`."""
        scenario, trials = self.scenario(row.case), self.cells[row.case, row.agent]
        reused = sum(trial.reused_from is not None for trial in trials)
        known = "known failure" if row.passed < row.graded else "known failure, now passing"
        over = "over " if scenario.min_pass_rate_exclusive else ""
        overruled = sum(trial.id in self.agreement.overruled for trial in trials)
        labels = [
            (reviews and overruled, f"{overruled:,} overruled", "warn"),
            (row.flaky, "flaky", "warn"),
            (scenario.known_failure and row.graded, known, "dim"),
            (scenario.min_pass_rate < 1, f"needs {over}{scenario.min_pass_rate:.0%}", "dim"),
            (reused, f"{reused:,} reused", "dim"),
            (not trials, "not played", "dim"),
        ]
        return [Styled(text, style) for applies, text, style in labels if applies]

    @property
    def subject(self) -> str:
        named = [skill for skill in self.skills if skill]
        if len(named) > 3:
            return plural(len(named), "skill")
        return ", ".join(named) or plural(len(self.run.cases), "scenario")

    @property
    def headline(self) -> str:
        skipped = self.run.skipped
        return f"{self._outcome}; {skip_count(skipped)} skipped" if skipped else self._outcome

    @property
    def _outcome(self) -> str:
        verdict, run_result = self.gate.verdict, self.run_result
        if verdict == "waiting":
            if run_result.moves:
                return f"Waiting for {plural(len(run_result.moves), 'move')}"
            left = f": {plural(run_result.unplayed, 'trial')} to go" if run_result.unplayed else ""
            return f"Not finished{left}"
        if verdict == "ungraded":
            return f"Not graded: {plural(len(self.trials), 'trial')} to look at"
        cases: defaultdict[str, set[int]] = defaultdict(set)
        for row in self.rows:
            cases[self.status(row)].add(row.case)
        total = len({row.case for row in self.rows})
        if verdict == "pass":
            known = len(cases["known"])
            excused = f", with {plural(known, 'known failure')}" if known else ""
            each = f", for {len(self.agents)} agents" if len(self.agents) > 1 else ""
            return f"Passed: {total - known:,} of {plural(total, 'scenario')}{each}{excused}"
        count = len(cases[verdict] | cases["waiting"] if verdict == "error" else cases[verdict])
        share = f"{count:,} of {plural(total, 'scenario')}"
        agents = {row.agent for row in self.rows if self.status(row) == verdict}
        if len(self.agents) > 1 and agents:
            share += f", for {len(agents)} of {len(self.agents)} agents"
        if verdict == "error" and not count and self.run.options.strict and self.run.skipped:
            return "Could not judge everything, which --strict requires"
        if verdict == "error":
            return f"Could not judge {share if count else 'some trials'}"
        if verdict == "warn" and any(row.undecided and row.verdict == "warn" for row in self.rows):
            return f"Not decided by this shard: {share}"
        return f"Failed: {share}" if verdict == "fail" else f"Passed, with warnings in {share}"

    @property
    def counts(self) -> list[str]:
        """Each arm's trials by verdict."""
        arms: dict[str, Counter[str]] = {arm: Counter() for arm in self.arms}
        for trial in self.trials:
            arms[trial.trial_key.arm][trial.grade.outcome.verdict] += 1
        return [
            ", ".join(text for text, _ in counted(verdicts))
            + (_ARM_WORDS.get(arm, f" in the arm {arm}") if len(arms) > 1 else "")
            for arm, verdicts in arms.items()
            if verdicts
        ]

    @cached_property
    def played(self) -> list[Trial]:
        """The trials that this run paid for."""
        return [trial for trial in self.trials if trial.reused_from is None]

    @cached_property
    def pairs(self) -> list[Pair]:
        """The Judge's comparisons, without its words on holdout scenarios."""
        hidden = {trial.id for trial in self.trials if self.is_held_out(trial.trial_key.case)}
        return [
            replace(pair, reasons=(), trouble=None) if pair.ours in hidden else pair
            for pair in self.run_result.pairs
        ]

    @property
    def _paid_for(self) -> list[Trial | Pair]:
        return [*self.played, *self.pairs]

    @property
    def tokens(self) -> int | None:
        """What the players reported, over all roles."""
        return sum(each.tokens_spent for each in self._paid_for) or None

    @property
    def cost(self) -> float | None:
        costs = [each.cost_spent for each in self._paid_for if each.tokens_spent]
        known = [cost for cost in costs if cost is not None]
        return sum(known) if known and len(known) == len(costs) else None

    @property
    def figures(self) -> list[tuple[str, str]]:
        if all(case.static for case in self.run.cases):
            return []
        seconds = sum(trial.seconds for trial in self.played)
        figures = [("Doer time", duration(seconds))] if seconds else []
        players = self.run.players.values()
        if self.tokens is not None:
            silent = any(not (p.abilities.usage or p.abilities.builtin) for p in players)
            floor = "at least " if silent else ""
            figures.append(("Tokens", f"{floor}{self.tokens:,}"))
            figures.append(("Cost", "unknown" if self.cost is None else floor + dollars(self.cost)))
        elif self.played and not all(player.abilities.builtin for player in players):
            figures.append(("Tokens", "unknown"))
        return figures

    @property
    def not_isolated(self) -> list[str]:
        """The agents that no sandbox held."""
        players = self.run.players
        return [a for a in self.agents if a in players and not players[a].abilities.isolated]

    @property
    def sandbox(self) -> str:
        bare = self.not_isolated
        if bare and len(bare) == len(self.agents):
            return "not isolated"
        return self.run.sandbox + "".join(f"; {agent} not isolated" for agent in bare)

    def command(self, verb: str, *flags: str) -> str:
        """Build an `aes` command on this run, ready to paste in the working folder."""
        return command_on(self.store, self.run.id, verb, *flags)


def command_on(store: RunStore, run_id: str, verb: str, *flags: str) -> str:
    out = nearby(store.out)
    where = () if out == ".aes" else ("--out", out)
    return shlex.join(("aes", verb, run_id, *where, *flags))


_latest: Overview | None = None


def overview(run_result: RunResult, show_holdout: bool) -> Overview:
    """Return the run's overview, cached: a command writes several outputs of one run."""
    global _latest
    view = _latest
    if view is None or view.run_result is not run_result or view.show_holdout != show_holdout:
        view = _latest = Overview(run_result, show_holdout)
    return view


def nearby(path: str | Path) -> str:
    """Make a path relative to the working folder, when it lies inside."""
    try:
        return str(Path(path).relative_to(Path.cwd()))
    except (ValueError, OSError):
        return str(path)


def _verdict_only(trial: Trial) -> Trial:
    grade = trial.grade
    outcome, comparable = (replace(one, reason="") for one in (grade.outcome, grade.comparable))
    checks = tuple(replace(check, reason="", expected="", step="") for check in grade.checks)
    return replace(
        trial,
        grade=Grade(outcome, comparable, checks),
        output="",
        changes=(),
        outputs=(),
        not_shown=(),
    )
