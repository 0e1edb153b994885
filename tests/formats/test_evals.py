import pytest

from eval_sandbox.checks.scenarios import should_trigger
from eval_sandbox.model.scenario import Criterion, Placed
from tests.support.formats import ids, load, only, refusal, spelt, warned

POLITE = (Criterion("Polite", binary=True),)


@pytest.fixture
def evals(project):
    project.skill()
    return lambda content, name="evals.json": project.write(f"skill/evals/{name}", content)


@pytest.mark.parametrize(
    "content",
    [
        {"skill_name": "greet", "evals": [{"id": 1, "prompt": "Hi", "expectations": ["Polite"]}]},
        {
            "evals": [
                {"prompt": "Hi", "expected_output": "x", "files": [], "assertions": ["Polite"]}
            ]
        },
        [{"id": "1", "question": "Hi", "expected_skill": "greet", "expected_behavior": ["Polite"]}],
        [{"task": "Hi", "trap": "x", "assertions": [{"id": "1.1", "text": "Polite", "trap": "x"}]}],
        [{"prompt": "Hi", "assertions": [{"name": "tone", "description": "Polite"}]}],
        [{"prompt": "Hi", "assertions": [{"text": "Polite", "type": "semantic"}]}],
        [{"query": "Hi", "expected_behavior": "Polite", "expected_script": None}],
        {"version": "1", "cases": [{"question": "Hi", "expected_behavior": ["Polite"]}]},
    ],
)
def test_every_dialect_gives_the_same_scenario(evals, content):
    suite = load(evals(content))
    (scenario,) = suite.scenarios
    assert (scenario.id, scenario.subject.name, scenario.invoke) == ("1", "greet", True)
    assert (scenario.steps[0].prompt, scenario.criteria, suite.warnings) == ("Hi", POLITE, ())


def test_a_case_without_checks_is_judged_against_its_expected_output(evals):
    (criterion,) = only(evals([{"question": "Hi", "ground_truth": "A greeting"}])).criteria
    assert criterion.binary and criterion.text.endswith("A greeting")


def test_a_case_with_nothing_to_grade_never_passes(project, evals):
    path = evals([{"prompt": "Hi"}])
    assert "nothing to grade" in warned(load(path))
    result = project.aes("run", path, "--agent", "cmd:echo Hi", "--sandbox", "copy", "--json")
    assert (result.code, result.trial["verdict"]) == (3, "error")


def test_patterns_and_phrases_are_checked_by_code(evals):
    assertions = [
        {"text": "a", "type": "contains_phrase", "phrase": "Ahoy"},
        {"text": "b", "type": "not_contains_pattern", "pattern": "sk-"},
        {"text": "Has rows", "type": "row_count", "value": 3},
    ]
    suite = load(evals([{"prompt": "Hi", "assertions": assertions}]))
    (scenario,) = suite.scenarios
    assert spelt(scenario.checks) == [
        ("output.contains", {"text": "Ahoy"}),
        ("not output.matches", {"pattern": "sk-"}),
    ]
    assert scenario.criteria[0].text == 'Has rows {"type": "row_count", "value": 3}'
    assert "`row_count` are scored by the Judge" in warned(suite)


def test_files_are_placed_and_named(project, evals):
    one, two = evals("", "files/a.csv"), evals([{"prompt": "decoy"}], "inputs/evals.json")
    evals(
        [
            {
                "prompt": "Sum",
                "files": ["evals/files/a.csv", "inputs/evals.json"],
                "assertions": ["x"],
            }
        ]
    )
    scenario = only(project.root)
    assert scenario.files == (
        Placed(str(one), "evals/files/a.csv"),
        Placed(str(two), "inputs/evals.json"),
    )
    assert scenario.steps[0].prompt.endswith("\n- evals/files/a.csv\n- inputs/evals.json")


@pytest.mark.parametrize("negative", [{"expected_skill": None}, {"should_trigger": False}])
def test_a_negative_case_does_not_name_the_skill(evals, negative):
    scenario = only(evals([{"question": "Hi", "expected_behavior": ["Polite"], **negative}]))
    assert (scenario.invoke, scenario.kind, scenario.criteria) == (False, "negative", POLITE)
    assert spelt(scenario.checks) == [("skill.not_loaded", {})]


def test_benchflows_settings_are_used_or_named(evals):
    case = {"question": "Hi", "ground_truth": "x", "environment": {"N": 1}, "seed": 7}
    suite = load(evals({"defaults": {"timeout_sec": 9, "judge_model": "m"}, "cases": [case]}))
    assert (suite.scenarios[0].timeout, suite.scenarios[0].env) == (9, {"N": "1"})
    assert "`judge_model`" in warned(suite) and "`seed`" in warned(suite)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([], "is empty"),
        ({"skill_name": "greet", "evals": []}, "is empty"),
        ([{"prompt": "a", "files": ["gone.csv"]}], "The input file `gone.csv` does not exist"),
        ([{"prompt": "a", "files": ["../private.txt"]}], "outside the skill"),
        ([{"prompt": "a", "files": ["evals"]}], "answers"),
        ([{"prompt": "a", "assertions": [{"kind": "x"}]}], 'cannot be read: {"kind": "x"}'),
        ([{"prompt": "a", "expected_output": "b", "asertions": ["c"]}], "mean `assertions`?"),
        ([{"assertions": ["a"]}], "prompt is missing"),
        ([{"query": "a", "should_trigger": "false"}], "without quotes"),
        ([{"query": None, "should_trigger": True}], "`query` must be text, but is empty"),
        ([{"query": "a", "should_trigger": 0}], "must be true or false"),
        ([{"query": "a", "shouldtrigger": True}], "mean `should_trigger`?"),
    ],
)
def test_what_cannot_be_honoured_is_refused(project, evals, content, cause):
    project.write("private.txt")
    assert cause in refusal(evals(content))


def test_a_trigger_set_keeps_its_duplicates_and_its_threshold(project, evals):
    queries = [{"query": "Hi", "should_trigger": wanted} for wanted in (True, True, False)]
    scenarios = load(evals(queries, "any.json")).scenarios
    assert [(should_trigger(s), s.min_pass_rate, s.min_pass_rate_exclusive) for s in scenarios] == [
        (True, 0.5, False),
        (True, 0.5, False),
        (False, 0.5, True),
    ]
    evals([{"id": "any-1", "prompt": "Hi", "assertions": ["x"]}])
    assert ids(project.root) == ["any-1", "any-2", "any-3", "evals-any-1"]


def test_the_skill_of_a_file_outside_its_folder(project):
    triggers = project.write("evals/set.json", [{"query": "Hi", "should_trigger": True}])
    project.skill("skills/one", "one")
    assert only(triggers).subject.name == "one"
    two = project.skill("skills/two", "two")
    assert "--skill" in refusal(triggers)
    assert only(triggers, skill=two).subject.name == "two"
    named = {"skill_name": "two", "evals": [{"prompt": "Hi", "assertions": ["x"]}]}
    assert only(project.write("evals/evals.json", named)).subject.name == "two"


def test_files_may_stand_inline_or_start_at_the_project(project, evals):
    project.write("samples/a.txt", "apples")
    says = [{"type": "contains_all", "values": ["apples", "pears"]}]
    files = ["samples/a.txt", {"path": "lists/b.txt", "content": "pears"}]
    path = evals([{"prompt": "Hi", "files": files, "assertions": says}])
    doer = "cmd:cat samples/a.txt lists/b.txt"
    result = project.aes("run", path, "--agent", doer, "--sandbox", "copy", "--json")
    assert (result.trial["verdict"], result.trial["output"]) == ("pass", "applespears")
    assert "outside the workspace" in refusal(evals([{"prompt": "Hi", "files": {"../b": "x"}}]))


def test_an_authors_own_demands_are_judged_and_never_dropped(evals):
    case = {"prompt": "Hi", "rubric": {"tone": "Kind"}, "must_avoid": ["eBay"], "expected_days": 3}
    suite = load(evals([case | {"expected_without_skill": "Rude"}]))
    assert [criterion.text for criterion in suite.scenarios[0].criteria] == [
        "tone: Kind",
        "The result does not include this: eBay",
        "The result meets this, which the test calls `expected_days`: 3",
    ]
    assert "`expected_without_skill` is not used" in warned(suite)
    assert not load(evals([case | {"validator": "t.py"}])).scenarios


def test_scorers_are_assertions(evals):
    scorers = [
        {"type": "regex", "name": "greets", "pattern": "Hel+o"},
        {"type": "llm_judge", "name": "tone", "criterion": "Polite"},
    ]
    scenario = only(evals({"evals": [{"prompt": "Hi", "scorers": scorers}]}))
    assert spelt(scenario.checks) == [("output.matches", {"pattern": "Hel+o"})]
    assert scenario.criteria == POLITE


@pytest.mark.parametrize(
    ("top", "keys", "places"),
    [
        ({}, {"fixture": "shop"}, ["."]),
        ({"fixture": "shop"}, {}, ["."]),
        ({}, {"fixture_dir": "evals/fixtures/shop"}, ["."]),
        ({}, {"fixture": "shop", "workspace_dir": "app"}, ["app"]),
        ({}, {"fixture": "fixtures/shop", "prompt": "Read fixtures/shop"}, ["fixtures/shop"]),
        ({}, {"fixtures": ["fixtures/shop/a.py"]}, ["fixtures/shop/a.py"]),
        ({}, {"fixture": None}, []),
    ],
)
def test_a_fixture_is_laid_in_the_workspace(project, evals, top, keys, places):
    project.write("skill/evals/fixtures/shop/a.py")
    suite = load(evals({**top, "evals": [{"prompt": "Hi", "assertions": ["Polite"], **keys}]}))
    (scenario,) = suite.scenarios
    assert [placed.at for placed in scenario.files] == places and not suite.warnings
    assert all("evals/fixtures/shop" in placed.source for placed in scenario.files)
    assert ("Input files" in scenario.steps[0].prompt) == (places not in ([], ["."]))


@pytest.mark.parametrize("fixture", ["a shop with two tills", {"repo": "x"}, ".", "/etc"])
def test_a_case_never_runs_without_its_fixture(project, evals, fixture):
    evals([{"prompt": "Hi", "assertions": ["Polite"], "fixture": fixture}])
    suite = load(project.root)
    assert (len(suite.scenarios), len(suite.skipped)) == (0, 1)
