"""Compares two runs, scenario by scenario: what got worse, and what differed between them."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from eval_sandbox.analysis.tally import grouped, mean
from eval_sandbox.engine.inputs.trial_inputs import run_settings, stored_inputs
from eval_sandbox.model.errors import Exit
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.run import WITH, PreparedScenario, Run, RunResult, Trial
from eval_sandbox.stats.design import ALPHA
from eval_sandbox.stats.permutation import exact, permutation_test

DROP = Fraction(15, 100)
"""A mean score that falls by more than this is a regression."""

Status = Literal["regressed", "improved", "steady", "not-judged"]
_Values = dict[str, str | None]


class Difference(Record, frozen=True):
    what: str
    before: str | None
    after: str | None
    digests: bool = False
    """The values are digests, which tell a person only that there was a change."""


class Listed(Record, frozen=True):
    """A scenario and agent that only one of the runs has."""

    skill: str | None
    scenario: str
    agent: str


class Shift(Record, frozen=True):
    """One scenario's `with` arm in both runs. Its agent is the later run's."""

    skill: str | None
    scenario: str
    agent: str
    holdout: bool
    status: Status
    before: float | None
    """The mean score of the graded trials; `None` when there is none."""
    after: float | None
    graded: tuple[int, int]
    errors: tuple[int, int]
    p: float | None
    """From a test on this scenario alone, without confirmations."""
    exceeds_noise: bool
    differed: tuple[Difference, ...]


class Comparison(Record, frozen=True):
    before: str
    after: str
    regressions: tuple[Shift, ...]
    scenarios: tuple[Shift, ...]
    added: tuple[Listed, ...]
    removed: tuple[Listed, ...]

    @property
    def exit(self) -> Exit:
        if self.regressions:
            return Exit.FAILED
        if not self.scenarios or any(shift.status == "not-judged" for shift in self.scenarios):
            return Exit.NOT_JUDGED
        return Exit.PASSED


class _Played(NamedTuple):
    run: Run
    case: PreparedScenario
    agent: str
    trials: Sequence[Trial]

    def scores(self, confirmations: bool = True) -> list[Fraction]:
        return [
            exact(trial.grade.outcome.score)
            for trial in self.trials
            if trial.grade.outcome.score is not None
            and (confirmations or trial.trial_key.number <= self.run.options.trials)
        ]


def compare(before: RunResult, after: RunResult) -> Comparison:
    earlier, later = _played(before), _played(after)
    shifts, added, removed = [], [], []
    for key in later | earlier:
        old, new = earlier.get(key, {}), later.get(key, {})
        partners = _partners(list(old), list(new))
        shifts += [_shift(old[partners[agent]], new[agent]) for agent in new if agent in partners]
        added += [Listed(*key, agent) for agent in new if agent not in partners]
        removed += [Listed(*key, agent) for agent in old if agent not in partners.values()]
    regressions = tuple(shift for shift in shifts if shift.status == "regressed")
    return Comparison(
        before.run.id, after.run.id, regressions, tuple(shifts), tuple(added), tuple(removed)
    )


def _played(run_result: RunResult) -> dict[tuple[str | None, str], dict[str, _Played]]:
    cells = grouped(
        run_result.trials, lambda t: (t.trial_key.case, t.trial_key.agent, t.trial_key.arm)
    )
    return {
        (case.scenario.skill_name, case.scenario.id): {
            agent: _Played(run_result.run, case, agent, cells.get((index, agent, WITH), []))
            for agent in case.agents
        }
        for index, case in enumerate(run_result.run.cases)
    }


def _partners(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """Match each later agent to an earlier one: by name, else by host, else the one left."""
    partners = {agent: agent for agent in new if agent in old}
    for host in (*(agent.partition(":")[0] for agent in new), None):
        free_old, free_new = (
            [name for name in names if name not in taken and host in (None, name.partition(":")[0])]
            for names, taken in ((old, partners.values()), (new, partners.keys()))
        )
        if len(free_old) == 1:
            partners |= dict.fromkeys(free_new, free_old[0])
    return partners


def _shift(old: _Played, new: _Played) -> Shift:
    before, after = old.scores(), new.scores()
    status: Status = "not-judged"
    p = None
    if before and after:
        change = mean(after) - mean(before)
        status = "regressed" if change < -DROP else "improved" if change > DROP else "steady"
        p = permutation_test([(new.scores(confirmations=False), old.scores(confirmations=False))]).p
    scenario = new.case.scenario
    return Shift(
        scenario.skill_name,
        scenario.id,
        new.agent,
        scenario.holdout,
        status,
        before=float(mean(before)) if before else None,
        after=float(mean(after)) if after else None,
        graded=(len(before), len(after)),
        errors=(len(old.trials) - len(before), len(new.trials) - len(after)),
        p=p,
        exceeds_noise=p is not None and p <= ALPHA,
        differed=(
            *_differences(*_comparable_inputs(old, new), digests=True),
            *_differences(_setting(old), _setting(new), digests=False),
        ),
    )


def _differences(old: _Values, new: _Values, digests: bool) -> Iterator[Difference]:
    for what in old | new:
        if old.get(what) != new.get(what):
            yield Difference(what, old.get(what), new.get(what), digests)


def _comparable_inputs(old: _Played, new: _Played) -> tuple[_Values, _Values]:
    """Return both runs' digests. A run of an older release recorded fewer: only those count."""
    before, after = _inputs(old), _inputs(new)
    if old.case.inputs and new.case.inputs:
        return before, after
    before, after = (stored_inputs(replace(each.case, inputs={})) for each in (old, new))
    return before, after


def _inputs(played: _Played) -> _Values:
    run = played.run
    roles = {"agent": played.agent, "Judge": run.options.judge, "User": run.options.user}
    return stored_inputs(played.case) | {
        f"{role}'s {name}": digest
        for role, player in roles.items()
        if player in run.players
        for name, digest in run.players[player].inputs.items()
    }


def _setting(played: _Played) -> _Values:
    run, player = played.run, played.run.players[played.agent]
    models = sorted({trial.model for trial in played.trials if trial.model})
    return {
        "agent": played.agent,
        "model": ", ".join(models) or player.model,
        "host version": player.version,
        "Judge": run.options.judge,
        "User": run.options.user,
        **run_settings(run),
    }
