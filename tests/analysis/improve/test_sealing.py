"""Which scenarios are sealed, and how the ledger remembers that."""

import pytest

from eval_sandbox.analysis.improve.history import History
from eval_sandbox.analysis.improve.sealing import split, tasks_of
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check, Subject
from eval_sandbox.store.runs import RunStore
from tests.support.improving import scenario, tasks

PLAIN = tasks(12, 0)


def divide(scenarios, trained_on=(), sealed=()):
    return split(tasks_of(scenarios, lambda s: s.fixture or ""), trained_on, sealed)


def prompts(side):
    return {task.scenario.steps[0].prompt for task in side}


def marks(side):
    return {mark for task in side for mark in task.fingerprints}


def test_half_are_sealed_whatever_their_names_and_order():
    first = divide(PLAIN)
    renamed = divide([replace(s, id=f"n{n}") for n, s in enumerate(reversed(PLAIN))])
    assert len(first.sealed) == 6
    assert prompts(first.sealed) == prompts(renamed.sealed)


def test_a_scenario_keeps_its_side_when_others_are_added():
    first = divide(PLAIN)
    later = divide(tasks(40, 0), marks(first.training), marks(first.sealed))
    assert prompts(first.sealed) < prompts(later.sealed)
    assert prompts(first.training) < prompts(later.training)
    assert len(later.sealed) == 20


@pytest.mark.parametrize("kind", ["wording", "fixture", "declared"])
def test_variants_stay_on_one_side(kind):
    def variant(task, n):
        words = " ".join(f"word{task}x{k}" for k in range(12))
        prompt = {"wording": f"{words} v{n}", "fixture": words}.get(kind, f"Unlike {task}-{n}")
        metadata = {"task": task} if kind == "declared" else {}
        return replace(scenario(f"{task}-{n}", prompt=prompt), fixture=f"f{n}", metadata=metadata)

    sides = divide([variant(task, n) for task in range(6) for n in range(3)])
    training, sealed = ({t.scenario.id[0] for t in s} for s in (sides.training, sides.sealed))
    assert (len(training), len(sealed), training & sealed) == (3, 3, set())


def test_one_prompt_over_many_fixtures_still_divides():
    sides = divide(
        [replace(scenario(f"s{n}", prompt="Fix it."), fixture=f"f{n}") for n in range(8)]
    )
    assert (len(sides.training), len(sides.sealed)) == (4, 4)


def test_a_variant_of_a_holdout_scenario_is_not_trained_on():
    sides = divide([*tasks(3, 2), scenario("twin", prompt="do TASK-4")])
    assert [t.scenario.id for t in sides.sealed] == ["task-3", "task-4"]
    assert [t.scenario.id for t in sides.left_out] == ["twin"]


def test_near_misses_go_to_both_sides():
    checks = [(Check("skill.loaded" if n > 1 else "skill.not_loaded"),) for n in range(12)]
    sides = divide([replace(s, checks=own) for s, own in zip(PLAIN, checks, strict=True)])
    assert sum(t.scenario.checks == checks[0] for t in sides.sealed) == 1


def test_a_use_counts_once_and_outlasts_a_new_name_or_wording(tmp_path):
    store = RunStore(tmp_path)
    store.folder("one").mkdir(parents=True)
    history, sealed = History(store, Subject("greet", "/greet")), tasks(0, 3)

    def marks_of(*scenarios):
        return marks(tasks_of(scenarios, str))

    assert [history.use("one", c, marks_of(*sealed)) for c in ("a", "a", "b")] == [1, 1, 2]
    reworded = scenario("task-1", prompt="Quite other words.")
    assert history.next_use(marks_of(replace(sealed[0], id="new"))) == 3
    assert history.next_use(marks_of(reworded, scenario("fresh"))) == 3
    assert history.next_use(marks_of(scenario("fresh"))) == 1
    assert History(store, Subject("renamed", "/greet")).next_use(marks_of(*sealed)) == 3
    assert History(store, Subject("other", "/other")).next_use(marks_of(*sealed)) == 1
