"""Chooses which of the scenarios that were found get to run."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from eval_sandbox.engine.inputs.files import InputFiles
from eval_sandbox.engine.inputs.trial_inputs import player_inputs, trial_inputs
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError, did_you_mean
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.run import Options
from eval_sandbox.model.scenario import Scenario, StaticTest, Suite


class Filters(Record, frozen=True):
    ids: tuple[str, ...] = ()
    """Ids or globs; `SKILL/ID` names a scenario of one skill."""
    tags: tuple[str, ...] = ()
    holdout: bool = False


class NothingChanged(InputError):
    """`--changed-since` selects nothing, which in CI may be good news."""


def select(suite: Suite, filters: Filters) -> Suite:
    """Apply the filters. Raises `InputError` when one matches nothing: no trial is not a pass."""
    scenarios, static = list(suite.scenarios), list(suite.static_tests)
    if filters.ids:
        names = {name for s in scenarios for name in _names(s)} | {test.id for test in static}
        for wanted in filters.ids:
            if not any(_is(name, wanted) for name in names):
                raise InputError(f"no scenario has the id `{wanted}`", mend=_hint(wanted, names))
        scenarios = [s for s in scenarios if _has_id(s, filters.ids)]
        static = [test for test in static if _has_id(test, filters.ids)]
    if filters.tags:
        tags = {tag for scenario in scenarios for tag in scenario.tags}
        if unknown := [tag for tag in filters.tags if tag not in tags]:
            raise InputError(
                f"no scenario has the tag `{unknown[0]}`", mend=_hint(unknown[0], tags)
            )
        scenarios, static = [s for s in scenarios if set(s.tags) & set(filters.tags)], []
    if not filters.holdout and any(scenario.holdout for scenario in scenarios):
        scenarios = [scenario for scenario in scenarios if not scenario.holdout]
        if not scenarios and not static:
            raise InputError("only holdout scenarios were found", mend="Add --holdout to run them.")
    return replace(suite, scenarios=tuple(scenarios), static_tests=tuple(static))


def select_changed(suite: Suite, reference: str, options: Options, config: Config) -> Suite:
    """Keep the tests with an input that has changed since the branch left `reference`."""
    from eval_sandbox.engine.inputs.changed_since import ChangedSince

    since, specs, here = ChangedSince(reference), config.players | suite.players, Path.cwd()
    for source in {each.source for each in suite.scenarios} | {
        t.source for t in suite.static_tests
    }:
        since.require_reference(source)

    files = InputFiles(None, suite.scenarios, since.used_files)

    @cache
    def player_changed(name: str) -> bool:
        return since.touches(player_inputs(name, specs, here, since.used_files))

    def changed(scenario: Scenario) -> bool:
        players = players_of(scenario, options)
        inputs = trial_inputs(scenario, files)
        return since.touches(inputs) or any(map(player_changed, players))

    # aes.yaml may name the players, their models and the pass rate.
    if config.source and since.touches_path(config.source, in_doubt=False):
        return suite
    scenarios = tuple(filter(changed, suite.scenarios))
    static = tuple(test for test in suite.static_tests if since.touches_test(test))
    if not scenarios and not static:
        message = f"no skill or scenario has changed since {reference}"
        raise NothingChanged(message, mend="Add --allow-empty to let that exit 0.")
    return replace(suite, scenarios=scenarios, static_tests=static)


def players_of(scenario: Scenario, options: Options) -> list[str]:
    """Name the agents, and the Judge and the User if the scenario has a move for them."""
    judged = any(step.criteria for step in scenario.graded_steps)
    improvised = any(step.improvised_turns for step in scenario.steps)
    others = (options.judge if judged else None, options.user if improvised else None)
    return [*(options.agents or scenario.agents), *filter(None, others)]


def _names(test: Scenario | StaticTest) -> list[str]:
    skill = test.skill_name if isinstance(test, Scenario) else None
    return [test.id, f"{skill}/{test.id}"] if skill else [test.id]


def _is(name: str, wanted: str) -> bool:
    return name == wanted or (fnmatchcase(name, wanted) and name.count("/") == wanted.count("/"))


def _has_id(test: Scenario | StaticTest, ids: Sequence[str]) -> bool:
    return any(_is(name, wanted) for name in _names(test) for wanted in ids)


def _hint(wanted: str, known: set[str]) -> str:
    listed = f"There are: {', '.join(sorted(known)[:10])}" if known else "There are none."
    return did_you_mean(wanted, known) or listed
