import pytest

from tests.support.lint import findings, rules, write_skill


@pytest.fixture
def scenario(project):
    """Writes a scenario with a fixture, and returns the skill's folder."""
    project.write("tidy/evals/fixture/app.py", "timeout = 3\n")
    project.write("tidy/evals/fixture/tests/test_app.py")

    def write(*should, **fields):
        fields = {"prompt": "Please add retry.", "fixture": "./fixture", **fields}
        project.write("tidy/evals/a.yaml", {**fields, "should": list(should)})
        return write_skill(project)

    return write


def verifier(run, *args):
    return {"verifier.succeeds": {"run": run, "args": list(args)}}


TIMEOUT = {"file.contains": {"path": "./app.py", "text": "timeout"}}


def test_checks_that_a_do_nothing_agent_passes_are_flagged(scenario):
    found = findings(scenario(TIMEOUT, {"output.contains": {"text": "retry"}}))
    assert [(each.rule, each.line) for each in found] == [
        ("check-true-of-fixture", 4),
        ("check-true-of-prompt", 7),
    ]


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ({"acts.in_order": [{"skill.read": "no.md"}, {"file.read": "a"}]}, ["check-cannot-pass"]),
        ({"skill.read": "SKILL.md"}, []),
        ({"output.contains": "0 errors"}, ["check-number-unbounded"]),
        ({"output.contains": "passed: 3"}, ["check-number-unbounded"]),
        ({"output.contains": "with 0 errors on port 8443"}, []),
        ({"file.exists": {"path": "tests"}}, ["check-true-of-fixture"]),
        ({"code.pattern_exists": {"glob": "*.py", "pattern": r"= \d"}}, ["check-true-of-fixture"]),
        ({"output.matches": {"pattern": "RETRY", "flags": "i"}}, ["check-true-of-prompt"]),
        ({"file.unchanged": {"path": "ap.py"}}, ["check-cannot-pass"]),
        ({"file.unchanged": {"path": "tests/**"}}, []),
        ({"file.exists": {"path": "retry.py"}}, []),
        ({"file.contains": {"path": "app.py", "text": "retry"}}, []),
        ({"output.contains": {"text": "backoff"}}, []),
    ],
)
def test_each_kind_of_check(scenario, check, expected):
    assert rules(scenario(check)) == expected


@pytest.mark.parametrize(
    "fields", [{"kind": "negative"}, {"preconditions": [TIMEOUT]}, {"setup": ["rm app.py"]}]
)
def test_a_check_may_be_meant_to_hold_from_the_start(scenario, fields):
    assert rules(scenario(dict(TIMEOUT), **fields)) == []


@pytest.mark.parametrize(
    ("run", "content", "executable", "expected"),
    [
        ("./verify.sh", b"#!/bin/sh\n", True, []),
        ("./verify.sh", b"#!/bin/sh\n", False, ["verifier-not-executable"]),
        ("sh verify.sh", b"exit 0\n", False, []),
        ("./verify.sh", b"#!/bin/sh\r\nexit 0\r\n", True, ["verifier-bad-shebang"]),
        ("./verify.sh", b"\xef\xbb\xbf#!/bin/sh\n", True, ["verifier-bad-shebang"]),
        ("./verfy.sh", b"", True, ["verifier-missing"]),
        ("sh -e verfy.sh", b"", True, ["verifier-missing"]),
        ("sh verfy.sh", b"", True, ["verifier-missing"]),
        ("./verfy.sh && echo ok", b"", True, ["verifier-missing"]),
        ("./tests", b"", True, ["verifier-missing"]),
        ("cd sub && ./other.sh", b"", True, []),
        ("grep -q retry app.py", b"", True, []),
        ("no-such-program", b"", True, ["verifier-not-found"]),
    ],
)
def test_a_verifier_must_be_able_to_run(project, scenario, run, content, executable, expected):
    project.write("tidy/evals/fixture/verify.sh", content, executable)
    skill = scenario(verifier(run), preconditions=[{"verifier.fails": {"run": run}}])
    assert rules(skill) == expected


def test_a_verifier_may_come_from_elsewhere(project, scenario):
    project.script("tidy/evals/secret/hidden.sh", "exit 0")
    project.script("tidy/evals/beside.sh", "exit 0")
    assert rules(scenario(verifier("./hidden.sh"), hidden="./secret")) == []
    assert rules(scenario(verifier("./beside.sh"))) == []
    assert rules(scenario(verifier("./made.sh"), setup=["touch made.sh"])) == []
    assert rules(scenario(verifier("./made.sh"), setup=["git init"])) == ["verifier-not-found"]
    assert rules(scenario(verifier("./retry.sh"), prompt="Write retry.sh.")) == []
    assert rules(scenario(verifier("./verify.sh"), prompt="Pass verify.sh.")) == [
        "verifier-missing"
    ]


@pytest.mark.parametrize(
    ("command", "fields", "warned"),
    [
        (["pytest"], {}, True),
        (["npm", "test"], {}, True),
        (["pytest", "tests/test_app.py"], {}, False),
        (["pytest"], {"protect": ["tests"]}, False),
    ],
)
def test_a_test_runner_needs_something_protected(scenario, command, fields, warned):
    skill = scenario(verifier(*command), requires=command[:1], **fields)
    assert rules(skill) == ["verifier-unprotected"] * warned


def test_negative_tests_and_budgets(project, scenario):
    check = {"output.contains": {"text": "backoff"}}
    assert set(rules(scenario(check), notes=True)) == {"negative-test-missing", "budget-missing"}
    limits = {"max_total_tokens": 100, "max_prompt_tokens": 200}
    skill = scenario(check, kind="negative", budget=limits)
    assert rules(skill, notes=True) == ["budget-never-binds"]


def test_an_empty_workspace_can_stay_unchanged(project):
    kept = {"kind": "negative", "prompt": "Wait.", "should": [{"file.unchanged": {"path": "."}}]}
    project.write("tidy/evals/idle.yaml", kept)
    assert rules(write_skill(project)) == []


@pytest.mark.parametrize(
    ("case", "is_negative"),
    [
        ({"id": "neg-weather", "assertions": ["It answers."]}, True),
        ({"id": 1, "assertions": ["The agent does not invoke the skill."]}, True),
        ({"id": 1, "expected_output": "Routes the request to log-search instead."}, True),
        ({"id": 1, "assertions": ["Defers to the archive skill."]}, True),
        ({"id": 1, "assertions": ["It routes errors to a file."]}, False),
        ({"id": 1, "assertions": ["It does not use tabs."]}, False),
    ],
)
def test_an_imported_test_is_negative_by_its_words(project, case, is_negative):
    project.write("tidy/evals/evals.json", {"evals": [{"prompt": "Tidy.", **case}]})
    assert ("negative-test-missing" not in rules(write_skill(project), notes=True)) == is_negative


def test_a_check_on_a_tool_is_steered_to_the_act(scenario):
    skill = scenario(
        {"tool.not_called": {"tool": "Edit", "args_match": {"path": "a"}}},
        {"tool.called": {"tool": "Bash", "matches": "make"}},
        {"tool.not_called": {"tool": "WebFetch"}},
    )
    found = [each for each in findings(skill, notes=True) if each.rule == "check-names-a-tool"]
    assert [each.mend.split("`")[1] for each in found] == ["file.changed", "command.ran"]


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [("Says hello.", {"negative-test-missing"}), ("Hands the task to wave instead.", set())],
)
def test_evals_json_is_asked_only_for_what_it_can_say_and_lacks(project, outcome, expected):
    project.skill("greet")
    case = {"prompt": "Hi", "expected_output": outcome, "assertions": ["Is brief"]}
    project.write("greet/evals/evals.json", {"evals": [case]})
    found = set(rules(project.root, notes=True))
    assert found & {"negative-test-missing", "budget-missing"} == expected
