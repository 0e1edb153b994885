import pytest

from eval_sandbox.formats.readers.promptfoo.assertions import STATIC_METRICS
from eval_sandbox.promptfoo.assertions import get_assert
from eval_sandbox.promptfoo.skill_checks import call_api
from tests.support.promptfoo import FIXED, metric


@pytest.fixture
def check(project, plugin):
    project.skill("base/skill", "skill")
    project.write("base/fixture/app.js")
    test = {"vars": {"prompt": "Fix it.", "fixture": "./fixture", "should": FIXED}}
    project.write("base/cases.yaml", [test])
    plugin.variables = {"skillPath": "./skill", "testsGlob": "./cases.yaml"}

    def call(*assertions):
        context = {"vars": plugin.variables, "test": {"assert": assertions}}
        return call_api("check", {"config": {"baseDir": "base"}}, context)

    return call


def test_a_sound_skill_passes_every_metric(plugin, check):
    response = check(*map(metric, STATIC_METRICS))
    graded = {name: plugin.grade(response, name) for name in STATIC_METRICS}
    assert all(each["pass"] and each["score"] == 1 for each in graded.values()), graded
    assert plugin.ledger() == [("pass", None)]


def test_each_assertion_has_its_own_settings(plugin, check):
    response = check(metric("skill.checks"))
    assert plugin.grade(response, "skill.context", maxSkillLines=2)["score"] == 0.5
    assert not plugin.grade(response, "skill.budgets", requireTokenBudget=True)["pass"]


def test_a_cached_answer_is_graded_from_the_files_as_they_are(project, plugin, check):
    cached = check(metric("skill.checks")) | {"cached": True}
    project.skill("base/skill", "skill", "Read [the guide](references/guide.md).")
    assert "references/guide.md" in plugin.grade(cached, "skill.checks")["reason"]
    assert not plugin.grade(cached, "skill.context")["pass"]
    assert plugin.grade(cached, "skill.activation")["pass"]


def test_a_missing_skill_is_a_provider_error_and_leaves_no_run(project, plugin, check):
    plugin.variables["skillPath"] = "./skil"
    assert "no skill" in check(metric("skill.checks"))["error"]
    assert not project.out.exists()


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({}, "`config.metric`"),
        ({"metric": "skill.tset"}, "Did you mean `skill.test`?"),
        ({"metric": "skill.test"}, "no evidence"),
    ],
)
def test_an_assertion_that_cannot_judge_fails(plugin, config, said):
    graded = get_assert("", {"config": config})
    assert not graded["pass"] and said in graded["reason"]
