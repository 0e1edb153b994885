import pytest

from eval_sandbox.checks.scenarios import should_trigger
from tests.support.formats import load, passes, skips
from tests.support.lint import findings

NAMES = ("bill", "mail", "file")
OTHERS = [{"query": "B", "expect": "mail"}, {"query": "C", "expect": "file"}]


@pytest.fixture
def routing(project):
    for name in NAMES:
        project.skill(f"skills/{name}", name)

    def write(content, name="triggers.json"):
        project.write(f"evals/{name}", content)
        return project.root

    return write


@pytest.mark.parametrize(
    ("case", "skill", "good", "bad"),
    [
        ({"expect": "bill"}, "bill", ["bill", "mail"], ["mail"]),
        ({"ok": ["bill"]}, "bill", ["bill"], []),
        ({"expected_skills": ["bill", "mail"]}, "bill", ["bill", "mail"], ["bill"]),
        ({"expect": "bill", "not": ["mail"]}, "bill", ["bill", "file"], ["bill", "mail"]),
        ({"should_trigger": ["bill"], "should_not_trigger": ["mail"]}, "bill", ["bill"], NAMES),
        ({"not": ["bill"]}, "bill", ["mail"], ["bill"]),
        ({"expect": None}, None, [], ["file"]),
        ({"expect": "none", "not": ["bill"]}, None, [], ["mail"]),
        ({"expected_skills": [], "allowed_skills": ["mail"]}, None, ["mail"], ["file"]),
        ({"skill": "bill", "expect": "trigger"}, "bill", ["bill"], ["mail"]),
        ({"skill": "bill", "expect": "no-trigger"}, "bill", ["mail"], ["bill"]),
        ({"skill": "bill", "expected": False}, "bill", [], ["bill"]),
    ],
)
def test_a_query_says_which_skills_load(routing, case, skill, good, bad):
    scenario = load(routing([{"prompt": "A", **case}, *OTHERS])).scenarios[0]
    assert (scenario.skill_name, scenario.steps[0].prompt, scenario.invoke) == (skill, "A", False)
    assert passes(scenario, loads=good) and not passes(scenario, loads=bad)
    beside = {each.name for each in (*scenario.supporting_skills, *scenario.distractor_skills)}
    assert beside >= {"mail", "file"} and skill not in beside


@pytest.mark.parametrize("key", ["skill", "expected_skill"])
def test_a_query_for_no_skill_tests_the_plugin(project, routing, key):
    project.write(".claude-plugin/plugin.json", {"name": "office"})
    root = routing([{"query": "A", key: name} for name in ("bill", "mail", None)])
    found = [(each.skill_name, each.kind) for each in load(root).scenarios]
    assert found == [("bill", None), ("mail", None), ("office", "negative")]


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"expect": "gone"}, "`gone` was not found"),
        ({"not": ["gone"]}, "`gone` was not found"),
        ({"ok": ["bill", "none"]}, "several right answers"),
        ({"expect": "bill", "accept": ["mail"]}, "several right answers"),
        ({"expect": "bill", "also_acceptable": ["mail"]}, "several right answers"),
        ({"expect": "bill", "expected_tools": ["Bash"]}, "`expected_tools` is not supported"),
        ({"agent": "clerk"}, "`agent` is not supported"),
        ({}, "does not say which skill"),
    ],
)
def test_a_query_that_cannot_be_honoured_is_skipped_alone(routing, case, cause):
    root = routing([{"id": "odd", "query": "A", **case}, *OTHERS])
    assert cause in skips(root)["odd"]
    assert len(load(root).scenarios) == 2


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("answers.json", {"expect": "bill"}),
        ("triggers.json", {"expect": "bill", "actual": "mail"}),
        ("triggers.json", {"skill": "bill", "fires": False}),
        ("triggers.json", {"ok": True}),
    ],
)
def test_other_files_are_not_taken_for_routing_sets(routing, name, case):
    assert not any(map(should_trigger, load(routing([{"query": "A", **case}], name)).scenarios))


def test_a_trigger_set_may_call_its_lists_should_and_should_not(routing):
    root = routing({"skills": {"bill": {"should": ["A"], "should_not": ["B"]}}})
    found = [(each.skill_name, should_trigger(each)) for each in load(root).scenarios]
    assert found == [("bill", True), ("bill", False)]


def test_a_trigger_set_in_no_known_shape_is_listed(routing):
    assert "not in a format" in skips(routing({"yes": ["A"], "no": ["B"]}))[None]


def test_a_trigger_set_that_does_not_parse_is_listed(routing):
    assert "not valid JSON" in skips(routing('[{"query": "A", "expect": "bill"},]'))[None]


def test_names_of_skills_are_never_taken_for_queries(routing):
    case = {"prompt": "A", "assertions": ["Kind"], "should_not_trigger": ["mail"]}
    scenarios = load(routing({"skill": "bill", "evals": [case]}, "evals.json")).scenarios
    assert [each.steps[0].prompt for each in scenarios] == ["A"]


def test_a_shared_file_is_checked_once_and_counts_for_every_skill(routing):
    cases = [{"query": "A", "expect": "bill", "not": ["mail"]}, {"query": "D"}, *OTHERS]
    found = [each.rule for each in findings(routing(cases), notes=True)]
    assert (found.count("test-skipped"), found.count("negative-test-missing")) == (1, 2)
