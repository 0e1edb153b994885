"""Assertions of `evals.json` on text, files and skills are decided by code."""

import pytest

from tests.support.formats import load, only, passes, skips, spelt, verdicts, warned


@pytest.fixture
def asserting(project):
    for name in ("bill", "mail"):
        project.skill(f"skills/{name}", name)

    def write(*assertions, **more):
        case = {"id": "one", "prompt": "Hi", "assertions": list(assertions), **more}
        project.write("skills/bill/evals/evals.json", {"evals": [case]})
        return project.root

    return write


@pytest.mark.parametrize(
    ("assertion", "right", "wrong"),
    [
        ({"type": "output_contains", "patterns": ["tax", "due"]}, "tax is due", "tax"),
        ({"type": "output_not_contains", "patterns": ["eval(", "a|b"]}, "ok", "eval(x)"),
        ({"type": "output_not_contains", "patterns": ["x[0]", "a|b"]}, "ok", "x[0]"),
        ({"type": "output_not_contains", "patterns": ["x[0]", "a|b"]}, "ok", "b"),
        ({"type": "not_contains", "patterns": ["key=.+", "^Sure"]}, "key=", "key=1"),
        ({"type": "not_contains", "patterns": ["key=.+", "^Sure"]}, "Be Sure", "Sure"),
        ({"kind": "contains_any", "terms": ["a.b", "c"]}, "a.b", "axb"),
        ({"type": "not_contains_any", "keywords": ["x", "y"]}, "z", "y"),
        ({"type": "contains", "value": "Tax", "caseInsensitive": True}, "TAX", "fee"),
        ({"contains": "tax", "not_regex": "[0-9]"}, "tax", "tax 5"),
        ({"not_contains": ["x", "y"]}, "z", "y"),
    ],
)
def test_an_assertion_on_the_reply(asserting, assertion, right, wrong):
    scenario = only(asserting(assertion))
    assert scenario.criteria == ()
    assert (passes(scenario, right), passes(scenario, wrong)) == (True, False)


def test_a_list_that_may_mean_any_asks_for_all_and_says_so(asserting):
    assert "asks for all" in warned(load(asserting({"type": "contains", "terms": ["a", "b"]})))


@pytest.mark.parametrize(
    ("assertion", "right", "wrong"),
    [
        ({"type": "file_contains", "path": "a.md", "value": "1.5"}, "1.5", "125"),
        ({"type": "file-regex", "path": "a.md", "contains": "t.x", "flags": "i"}, "TAX", "fee"),
        ({"path": "a.md", "exists": True, "pattern": "tax|fee"}, "fee", "sum"),
        ({"file": "a.md", "not_regex": "TODO"}, "done", "TODO"),
    ],
)
def test_an_assertion_on_a_file(project, asserting, assertion, right, wrong):
    asserting(assertion)
    assert verdicts(project, f"sh -c 'echo {right} > a.md'") == {"one": "pass"}
    assert verdicts(project, f"sh -c 'echo {wrong} > a.md; echo {right}'") == {"one": "fail"}


def test_a_file_may_have_to_stay_or_to_be_absent(asserting):
    root = asserting({"path": "a.md", "unchanged": True}, {"path": "b.md", "exists": False})
    expected = [("file.unchanged", {"path": "a.md"}), ("not file.exists", {"path": "b.md"})]
    assert spelt(only(root).checks) == expected


@pytest.mark.parametrize(
    "assertion",
    [
        {"path": "a.md", "exists": True, "json": True},
        {"type": "contains", "path": "out/response.md", "value": "tax"},
        {"type": "file_contains", "value": "tax"},
        {"type": "skill_activated", "skill": "bill", "within": 2},
        {"target": "actions", "contains": "git"},
        {"path": "a.md"},
        {"type": "not_contains", "path": "$.title", "value": "tax"},
    ],
)
def test_an_assertion_is_never_read_in_part(asserting, assertion):
    assert "cannot be read" in skips(asserting(assertion))["one"]


def test_a_described_assertion_on_a_file_goes_to_the_judge_whole(asserting):
    scenario = only(asserting({"desc": "No copy is made", "file": "a.rs", "not_regex": "clone"}))
    assert scenario.checks == ()
    assert scenario.criteria[0].text == 'No copy is made {"file": "a.rs", "not_regex": "clone"}'


@pytest.mark.parametrize(
    ("assertion", "loads"),
    [
        ({"type": "skill_activated", "skill": "bill"}, True),
        ({"type": "skill-invoked", "description": "It is chosen"}, True),
        ({"type": "skill_not_activated", "skill": "bill"}, False),
    ],
)
def test_an_assertion_that_a_skill_loads_does_not_name_it(asserting, assertion, loads):
    scenario = only(asserting(assertion))
    assert not scenario.invoke and scenario.criteria == ()
    assert (passes(scenario, loads=["bill"]), passes(scenario)) == (loads, not loads)


@pytest.mark.parametrize(
    "mark",
    [
        {"type": "trigger_negative"},
        {"category": "negative_trigger"},
        {"expected_behavior": "skill_not_activated"},
    ],
)
def test_a_label_marks_a_negative_case(asserting, mark):
    scenario = only(asserting("Answers in plain words", **mark))
    assert (scenario.kind, scenario.invoke, len(scenario.criteria)) == ("negative", False, 1)


@pytest.mark.parametrize("text", ["C++", "||", "$?", ".env"])
def test_a_listed_pattern_with_no_sign_of_a_regex_is_text(asserting, text):
    scenario = only(asserting({"type": "contains", "patterns": [text]}))
    assert passes(scenario, f"a {text} b") and not passes(scenario, "Could not, in this env")


def test_a_file_that_must_lack_a_text_must_exist(project, asserting):
    asserting({"type": "not_contains", "path": "result.title", "value": "secret"})
    assert verdicts(project, "echo done") == {"one": "fail"}


def test_words_that_name_another_skill_are_not_about_the_tested_one(asserting):
    named = only(asserting({"type": "skill_invoked", "name": "mail"}))
    assert spelt(named.checks) == [("skill.loaded", {"skills": ["mail"]})]
    told = only(asserting({"type": "skill_invoked", "description": "Hands over to mail"}))
    assert (told.checks, len(told.criteria)) == ((), 1)


def test_a_load_does_not_take_the_place_of_the_expected_output(asserting):
    scenario = only(asserting({"type": "skill_activated"}, expected_output="A short report"))
    assert len(scenario.checks) == 1 and "A short report" in scenario.criteria[0].text


def test_a_skill_that_a_turn_or_the_file_forbids_is_installed(project, asserting):
    forbids = [{"type": "skill_not_invoked", "value": "mail"}]
    in_turn = only(asserting(turns=[{"prompt": "More", "assertions": forbids}]))
    project.write(
        "skills/bill/evals/evals.json", {"assertions": forbids, "evals": [{"prompt": "Hi"}]}
    )
    for scenario in (in_turn, only(project.root)):
        assert [each.name for each in scenario.distractor_skills] == ["mail"]


@pytest.mark.parametrize(
    "assertion",
    [{"type": "file_absent", "path": "/var/x"}, {"type": "skill_invoked", "skill": "far:away"}],
)
def test_what_is_described_and_cannot_be_a_check_is_judged(asserting, assertion):
    scenario = only(asserting(assertion | {"description": "It is so"}))
    assert (scenario.checks, len(scenario.criteria)) == ((), 1)
