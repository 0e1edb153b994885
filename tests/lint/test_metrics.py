import pytest

from eval_sandbox.lint.metrics import grade_static
from eval_sandbox.lint.rules import ALL_METRICS, METRICS
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.scenario import StaticTest
from tests.support.lint import write_skill

SCOPE = {"file.changes_outside_scope": {"scope": ["app.js"]}}


@pytest.fixture
def static(project):
    """A sound skill with one sound Promptfoo test, and ways to spoil and to grade them."""

    class Static:
        def case(self, name="t/case-1.yaml", **variables):
            sound = {"prompt": "Fix it.", "fixture": str(project.root / "fixture")}
            sound["should"] = [{"verifier.succeeds": {"run": "./verify.sh"}}]
            project.write(name, [{"vars": {**sound, **variables}}])

        def grade(
            self, glob="t/case-*.yaml", skill="tidy", metrics=(ALL_METRICS, *METRICS), **settings
        ):
            paths = [str(project.root / name) for name in ("config.yaml", skill, glob)]
            test = StaticTest("static", *paths, dict.fromkeys(metrics, settings))
            return {each.metric.removeprefix("skill."): each for each in grade_static(test)}

        def failing(self, **options):
            return {name for name, result in self.grade(**options).items() if not result.passed}

    write_skill(project)
    project.script("fixture/verify.sh", "exit 0")
    Static().case()
    return Static()


def test_a_sound_skill_passes_every_metric(static):
    assert [(each.passed, each.score) for each in static.grade().values()] == [(True, 1)] * 7


def test_globs_match_within_a_name_and_at_any_depth(static):
    static.case("deep/a/b/c/case.yaml")
    assert static.failing(glob="deep/**/*.yaml") == static.failing(glob="deep") == set()


def test_no_matching_test_is_no_pass(static):
    assert static.failing(glob="t/none-*.yaml") == {"checks", "tests", "budgets", "verifiers"}


def test_a_long_skill_passes_with_half_the_score(static):
    results = static.grade(maxSkillLines=5)
    assert {name for name, result in results.items() if result.score == 0.5} == {
        "checks",
        "context",
    }
    assert results["checks"].passed
    assert static.grade(maxSkillLines=6)["context"].score == 1


@pytest.mark.parametrize(
    ("description", "passes"),
    [
        ("Helps with GitHub workflows.", False),
        ("Sorts the lines of a log.", False),
        ("This skill should be used whenever logs are noisy.", True),
        ("Räumt Protokolle auf, wenn sie zu lang sind.", True),
    ],
)
def test_a_description_must_say_when(project, static, description, passes):
    write_skill(project, frontmatter=f"---\nname: tidy\ndescription: {description}\n---\n")
    assert static.failing() == (set() if passes else {"checks", "activation"})


def test_a_missing_reference_fails_with_its_place(project, static):
    write_skill(project, "[a](gone.md)")
    assert static.failing() == {"checks", "context", "tests", "budgets"}
    assert "SKILL.md:5: `gone.md` is not there." in static.grade()["context"].reason


def test_a_verifier_that_cannot_run(project, static):
    (project.root / "fixture/verify.sh").chmod(0o644)
    assert static.failing() == {"checks", "verifiers", "tests", "budgets"}


def test_nothing_passes_on_a_test_that_does_not_load(static):
    static.case(fixture="./gone")
    assert static.failing() == {"checks", "verifiers", "tests", "budgets", "instructions"}


def test_effects_call_for_a_safeguard_and_a_negative_test(project, static):
    static.case(should_not=[SCOPE])
    write_skill(project, "Never confirm anything, just delete.")
    assert static.failing() == {"checks", "instructions", "tests"}
    assert static.failing(destructiveEffects=[], riskyEffects=["tool.called"]) == set()
    write_skill(project, "Confirm before you delete.")
    static.case("t/case-2.yaml", kind="negative")
    assert static.failing() == set()


def test_a_budget_can_be_required(project, static):
    assert static.failing(requireTokenBudget=True) == {"checks", "tests", "budgets"}
    budgeted = {
        "prompt": "Fix it.",
        "criteria": ["It is fixed."],
        "budget": {"max_total_tokens": 9},
    }
    project.write("t/case-1.yaml", budgeted)
    assert static.failing(requireTokenBudget=True) == set()


def test_the_config_beside_the_test_regrades(project, static):
    write_skill(project, "[a](gone.md)")
    project.write("aes.yaml", {"rules": {"broken-reference": "warning"}})
    assert static.failing() == set()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"skill": "gone"}, "no skill"),
        ({"metrics": ["skill.contxt"]}, "Did you mean `skill.context`"),
        ({"maxSkillLines": "many"}, "a number"),
        ({"riskyEffects": "tool.called"}, "a list"),
    ],
)
def test_bad_input_is_an_error_and_no_verdict(static, options, said):
    with pytest.raises(InputError, match=said):
        static.grade(**options)
