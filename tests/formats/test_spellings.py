import pytest

from tests.support.formats import ids, load, only, skips


@pytest.mark.parametrize("header", ["Prompt,Expected Output", "QUESTION,expectedOutput"])
def test_a_tables_headings_are_read_in_any_letter_case(project, header):
    project.skill("greet")
    table = project.write("greet/evals/cases.csv", f"{header}\nSay hi,A greeting\n")
    for path in (project.root, table):
        scenario = only(path)
        assert scenario.steps[0].prompt == "Say hi" and "A greeting" in scenario.criteria[0].text


def test_a_trigger_files_lists_may_be_positive_and_negative(project):
    project.skill("skills/greet")
    project.skill("skills/wave", "wave")
    other = {"prompt": "Wave", "should_load": ["wave"]}
    project.write("evals/greet/triggers.yaml", {"positive": ["Hi"], "negative": ["Sum", other]})
    assert [each.kind for each in load(project.root).scenarios] == [None, "negative"]
    assert "`should_load`" in skips(project.root)["triggers-3"]


def test_target_skill_names_the_skill(project):
    project.skill("skills/greet")
    project.skill("skills/wave", "wave")
    project.write("evals/a.yaml", {"target_skill": "wave", "positive": ["Hi"]})
    assert (ids(project.root), only(project.root).subject.name) == (["a-1"], "wave")


def test_scenarios_for_a_repositorys_own_evaluator_are_named(project):
    project.skill("skills/greet")
    case = {"name": "a", "prompt": "Hi", "expected_patterns": ["Hi"], "mock_response": "Hi"}
    project.write("tests/scenarios/greet/scenarios.yaml", {"scenarios": [case]})
    assert [each.format for each in load(project.root).skipped] == ["microsoft-skills"]
