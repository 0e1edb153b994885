import io

import pytest

from eval_sandbox.analysis.compare import compare
from eval_sandbox.model.moves import PlayerInfo
from eval_sandbox.model.record import replace
from eval_sandbox.report.commands.compare import show_comparison
from eval_sandbox.report.screen import Screen
from tests.support.scored import amended, scored


def run(agent="agent", **scores):
    return scored({name: {"with": own} for name, own in scores.items()}, agent)


def shown(comparison):
    stream = io.StringIO()
    show_comparison(comparison, Screen(stream))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        ([1], [0.85], 0),
        ([0.9], [0.75], 0),
        ([1] * 20, [1] * 17 + [0] * 3, 0),
        ([1], [0.849], 1),
        ([0], [1], 0),
        ([1], [1, None], 0),
        ([1], [None], 3),
        ([None], [1], 3),
        ([1], [], 3),
    ],
)
def test_only_a_drop_of_more_than_the_limit_is_a_regression(before, after, code):
    comparison = compare(run(a=before), run(a=after))
    assert (comparison.exit, len(comparison.regressions)) == (code, code == 1)
    assert ("No regression" in shown(comparison)) == (code == 0)


def test_only_a_rise_of_more_than_the_limit_is_an_improvement():
    shifts = compare(run(a=[0.85], b=[0.849]), run(a=[1], b=[1])).scenarios
    assert [shift.status for shift in shifts] == ["steady", "improved"]


def test_it_says_whether_a_drop_exceeds_noise():
    comparison = compare(run(a=[1] * 5, b=[1] * 5), run(a=[0] * 5, b=[1, 1, 1, 1, 0]))
    assert [shift.exceeds_noise for shift in comparison.regressions] == [True, False]
    assert "1 could be noise" in shown(comparison)


def test_other_arms_are_not_compared():
    before, after = (scored({"a": {"with": [1], "without": [score]}}) for score in (1, 0))
    assert compare(before, after).exit == 0


def test_added_and_removed_scenarios_are_listed_and_nothing_in_common_is_no_pass():
    comparison = compare(run(old=[1]), run(new=[1]))
    assert [x.scenario for x in (*comparison.added, *comparison.removed)] == ["new", "old"]
    assert comparison.exit == 3
    assert "Removed\n  greet/old" in shown(comparison)


def test_it_names_what_differed_across_a_change_of_model():
    after = amended(run("claude:b", a=[0]), lambda _: {"model": "b"})
    case = replace(after.run.cases[0], arms={"with": "edited"})
    players = {"claude:b": PlayerInfo("claude:b", version="2.1")}
    after = replace(after, run=replace(after.run, cases=(case,), players=players))
    (shift,) = compare(run("claude:a", a=[1]), after).regressions
    assert [d.what for d in shift.differed] == ["skill", "agent", "model", "host version"]


def test_agents_of_a_matrix_are_paired_by_name_then_by_host():
    def matrix(scores):
        runs = [run(agent, a=[score]) for agent, score in scores.items()]
        case = replace(runs[0].run.cases[0], agents=tuple(scores))
        whole = replace(runs[0].run, cases=(case,), players={a: PlayerInfo(a) for a in scores})
        return replace(runs[0], run=whole, trials=tuple(own.trials[0] for own in runs))

    comparison = compare(
        matrix({"pi": 0, "claude:a": 1, "codex:a": 0}),
        matrix({"codex:b": 0, "claude:b": 0, "pi": 0, "gemini": 0}),
    )
    assert [shift.agent for shift in comparison.regressions] == ["claude:b"]
    assert ([x.agent for x in comparison.added], comparison.removed) == (["gemini"], ())


def test_an_edit_that_breaks_the_skill_is_found_through_the_command(project):
    checks = [{"output.contains": {"text": "Ahoy"}}]
    project.write("a.yaml", {"prompt": "Greet me.", "skill": "./skill", "should": checks})
    agent = project.script("agent.sh", "cat .agents/skills/greet/SKILL.md")
    ids = []
    for body in ("Say Ahoy.", "Say hello."):
        project.skill(body=body)
        ids.append(project.aes("run", "a.yaml", "--agent", f"cmd:{agent}", "--json").json["run_id"])
    result = project.aes("compare", ids[0], "latest", "--json")
    (drop,) = result.json["regressions"]
    assert result.code == 1
    assert [drop[key] for key in ("skill", "scenario", "before", "after")] == ["greet", "a", 1, 0]
    assert [difference["what"] for difference in drop["differed"]] == ["skill"]
    assert project.aes("compare", "latest", ids[0]).code == 0
    assert project.aes("compare", "nothing", "latest").code == 2
