import os

import pytest

from eval_sandbox.checks.scenarios import should_trigger
from tests.support.formats import load, only, refusal, skips, warned
from tests.support.lint import rules

CASE = {"prompt": "Hi", "assertions": ["Kind"]}
QUERIES = [{"query": "Hi", "should_trigger": True}]
SKILLS = ("skills/bill", "skills/mail", "plugins/web/skills/review", "plugins/data/skills/review")


@pytest.fixture
def owners(project):
    for folder in SKILLS:
        project.skill(folder, os.path.basename(folder), folder)

    def of(path, content):
        project.write(path, content)
        return [os.path.relpath(s.subject.path, project.root) for s in load(project.root).scenarios]

    return of


@pytest.mark.parametrize(
    ("path", "content", "skill"),
    [
        ("evals/routing/bill.json", QUERIES, 0),
        ("evals/mail-trigger-evals.json", QUERIES, 1),
        ("checks/mail/evals.json", [CASE], 1),
        ("tests/mail/hard/evals.json", [CASE], 1),
        ("mail-workspace/evals/evals.json", [CASE], 1),
        ("evals/bill.json", {"skill": "mail", "evals": [CASE]}, 1),
        ("evals/bill.json", {"skill_name": "all", "evals": [CASE]}, 0),
        ("evals/a.json", {"skill": "skills/mail/SKILL.md", "evals": [CASE]}, 1),
        ("evals/a.json", {"skill_name": "bill", "evals": [CASE | {"skill": "mail"}]}, 1),
        ("evals/a.json", [CASE | {"expected_skill": "mail"}], 1),
        (
            "evals/a.json",
            {"skills": ["mail", "bill"], "query": "Hi", "expected_behavior": ["x"]},
            1,
        ),
        ("evals/a.json", {"skill": "data:review", "evals": [CASE]}, 3),
        ("evals/a.json", [CASE | {"prompt": "/mail Hi"}], 1),
        ("tests/data/review/evals.json", [CASE], 3),
        ("plugins/web/evals/review.json", QUERIES, 2),
        ("plugins/web/evals/evals.json", [CASE], 2),
        ("skills/bill/tests/evals.json", {"skill_name": "mail", "evals": [CASE]}, 0),
    ],
)
def test_a_test_finds_its_skill(owners, path, content, skill):
    assert owners(path, content) == [SKILLS[skill]]


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        ("evals/review.json", QUERIES, "plugins/data/skills/review, plugins/web/skills/review"),
        ("evals/a.json", QUERIES, "No skill was found"),
        ("plugins/web/evals/a.json", {"skill": "gone", "evals": [CASE]}, "`gone` was not found"),
    ],
)
def test_a_skill_is_never_guessed(project, owners, path, content, cause):
    assert owners(path, content) == []
    assert [cause in reason for reason in skips(project.root).values()] == [True]


def test_a_mirror_or_a_fixture_makes_no_tie(project, owners):
    project.skill(".claude/skills/bill", "bill", "skills/bill")
    for folder in ("testdata/bill", "bill-workspace/skill-snapshot", "docs/de/skills/bill"):
        project.skill(folder, "bill", folder)
    assert owners("evals/bill.json", QUERIES) == ["skills/bill"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.yaml",
            {
                "skill": "mail",
                "should_trigger_prompts": [{"prompt": "A"}],
                "should_not_trigger_prompts": ["B"],
            },
        ),
        (
            "a.yaml",
            {"tests": [{"skill": "mail", "should_activate": ["A"], "should_not_activate": ["B"]}]},
        ),
        ("a.json", {"skills": {"mail": {"should_trigger": ["A"], "should_not_trigger": ["B"]}}}),
        (
            "mail.json",
            [{"prompt": "A", "shouldTrigger": True}, {"prompt": "B", "shouldTrigger": False}],
        ),
        ("mail.prompts.csv", "id,should_trigger,prompt\n1,true,A\n2,false,B\n"),
        (
            "mail.jsonl",
            '{"query": "A", "should_trigger": true}\n{"query": "B", "should_trigger": false}',
        ),
    ],
)
def test_trigger_sets_in_other_shapes(project, owners, name, content):
    assert owners(f"evals/{name}", content) == ["skills/mail"] * 2
    scenarios = load(project.root).scenarios
    assert [(s.steps[0].prompt, should_trigger(s)) for s in scenarios] == [
        ("A", True),
        ("B", False),
    ]


@pytest.mark.parametrize(
    ("globs", "names"),
    [
        ("../../*", ["mail"]),
        ("../../../**/SKILL.md", ["review", "mail"]),
        (["../../../plugins/*/skills/*/", "../../mail"], ["mail", "review"]),
    ],
)
def test_distractors_may_be_globs(project, owners, globs, names):
    scenario = {"prompt": "Hi", "should": ["skill.loaded"], "distractor_skills": globs}
    path = project.write("skills/bill/evals/a.yaml", scenario)
    assert [skill.name for skill in only(path).distractor_skills] == names
    project.write(path, scenario | {"distractor_skills": "../*"})
    assert "selects no skill" in refusal(path)


def test_namesakes_are_never_pooled(project, owners):
    for plugin in ("web", "data"):
        scenario = {"prompt": "Hi", "invoke": True, "should": [{"output.contains": "plugins/web"}]}
        project.write(f"plugins/{plugin}/skills/review/evals/a.yaml", scenario)
    (project.root / "skills/review").symlink_to("../plugins/web/skills/review")
    doer = "cmd:cat .agents/skills/review/SKILL.md; true"
    flags = ("--agent", doer, "--sandbox", "copy", "--baseline", "--json")
    ran = project.aes("run", ".", *flags).json
    verdicts = {each["skill"]: each["verdict"] for each in ran["scenarios"]}
    assert verdicts == {"data:review": "fail", "web:review": "pass"}
    assert sorted(lift["skill"] for lift in ran["lift"]) == ["data:review", "web:review"]
    project.write(
        "plugins/data/skills/review/evals/a.yaml",
        scenario | {"should": [{"output.contains": "data"}]},
    )
    assert project.aes("regrade", "latest", "--json").json["verdict"] == "pass"
    assert only(project.root / "plugins/web").skill_name == "review"


@pytest.mark.parametrize(
    "content",
    [
        {"skills": [{"skill_name": "bill", "evals": [CASE]}, {"name": "mail", "cases": [CASE]}]},
        {"evals": [{"skill": "bill", "cases": [CASE]}, {"skill": "mail", "cases": [CASE]}]},
        {"bill": [CASE], "mail": {"evals": [CASE]}},
        {"skills": {"bill": QUERIES, "mail": QUERIES}},
        {"skill": "bill", "evals": [CASE], "more": [CASE | {"skill": "mail"}], "results": [CASE]},
        {"tests": [CASE | {"skill": "bill"}, {"skill": "mail", "should_activate": ["Hi"]}]},
    ],
)
def test_no_group_of_cases_is_dropped(owners, content):
    assert owners("evals/all.json", content) == ["skills/bill", "skills/mail"]


def test_the_steps_of_one_case_are_not_taken_for_cases(project, owners):
    assert owners("evals/mail.json", {"evals": [{"id": "talk", "steps": [CASE, CASE]}]}) == []


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ([CASE], ["plugins/web"]),
        (QUERIES, ["plugins/web"]),
        ({"skill_name": "web-kit", "evals": [CASE]}, ["plugins/web"]),
        ([CASE | {"prompt": "/ship it"}], ["plugins/web"]),
        ([CASE | {"skill": "deploy"}, CASE], ["plugins/web/skills/deploy", "plugins/web"]),
        ({"skill_name": "gone", "evals": [CASE]}, []),
    ],
)
def test_cases_that_name_no_skill_test_their_plugin(project, owners, content, expected):
    project.skill("plugins/web/skills/deploy", "deploy")
    project.write("plugins/web/.claude-plugin/plugin.json", {"name": "web-kit"})
    assert owners("plugins/web/evals/evals.json", content) == expected
    for scenario in load(project.root).scenarios:
        assert scenario.invoke == (scenario.subject.kind == "skill")


def test_a_plugins_tests_count_for_its_skills(project):
    for name in ("bill", "mail"):
        project.skill(f"skills/{name}", name)
    project.write(".claude-plugin/plugin.json", {"name": "office"})
    assert "tests-missing" in rules(project.root, notes=True)
    project.write("evals/evals.json", [CASE])
    assert "tests-missing" not in rules(project.root, notes=True)


def test_an_old_name_means_the_only_skill(project):
    project.skill("skills/bill", "bill")
    project.write("evals/evals.json", {"skill_name": "invoice", "evals": [CASE]})
    assert only(project.root).skill_name == "bill"
    assert "No skill is called `invoice`" in warned(load(project.root))


@pytest.mark.parametrize("neighbour", [".github/skills/chores", "skills/chores"])
def test_vallys_environment_outranks_a_skill_that_is_merely_near(project, neighbour):
    project.skill(neighbour, "chores")
    project.skill("plugins/post/skills/mail", "mail")
    stimulus = {"prompt": "Hi", "graders": [{"type": "completed"}]}
    environment = {"skills": ["../../plugins/post/skills/mail"]}
    project.write("evals/post/eval.yaml", {"stimuli": [stimulus | {"environment": environment}]})
    assert only(project.root).skill_name == "mail"


def test_a_maintainers_own_skill_is_not_taken_for_the_product(project):
    project.skill(".claude/skills/chores", "chores")
    project.skill("plugins/post/skills/mail", "mail")
    project.write("evals/evals.json", [CASE])
    assert load(project.root).scenarios == ()
