import json
from importlib.resources import files

import pytest
import yaml
from jsonschema import Draft202012Validator

from eval_sandbox.formats.suite import find_test_files
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import dumps, loads
from eval_sandbox.model.scenario import Criterion, Scenario, Step
from tests.support.formats import GRADED, ids, load, only, refusal, spelt, warned
from tests.support.project import REPOSITORY


def schema(name):
    return json.loads(
        files("eval_sandbox.model").joinpath(f"schemas/{name}.schema.json").read_text()
    )


def test_the_schemas_are_valid_and_describe_every_key():
    def undescribed(node):
        for key, child in node.get("properties", {}).items():
            if not child.keys() & {"description", "$ref"}:
                yield key
        for child in node.values():
            for item in child if isinstance(child, list) else [child]:
                if isinstance(item, dict):
                    yield from undescribed(item)

    for name in ("scenario", "config"):
        Draft202012Validator.check_schema(schema(name))
        assert list(undescribed(schema(name))) == []


def test_an_editor_accepts_the_examples_and_refuses_a_misspelling():
    validator = Draft202012Validator(schema("scenario"))
    examples = [
        path for path in find_test_files(REPOSITORY / "scenarios") if path.suffix == ".yaml"
    ]
    assert examples
    for path in examples:
        validator.validate(yaml.safe_load(path.read_text()))
    assert not validator.is_valid({"prompt": "Hi", "should": [{"file.exist": {"path": "a"}}]})


def test_scalars_keep_what_was_written_and_the_record_can_be_stored(project):
    scenario = only(
        project.write(
            "a.yaml",
            """
            id: 007
            prompt: 2024-01-02
            network: no
            env: {A: 1.10, B: true, C: 010}
            tags: smoke
            setup: touch a
            known_failure: Not built yet
            should:
              - output.contains: {text: no}
              - output.contains: {text: 1.10}
              - output.contains: {text: null}
              - verifier.succeeds: {run: seq, args: [1, 2.50]}
              - tool.called: {tool: T, args_match: {n: 1, on: off}}
            """,
        )
    )
    assert (scenario.id, scenario.steps[0].prompt, scenario.network) == ("007", "2024-01-02", False)
    assert scenario.env == {"A": "1.10", "B": "true", "C": "010"}
    assert (scenario.tags, scenario.setup, scenario.known_failure) == (
        ("smoke",),
        ("touch a",),
        True,
    )
    assert [check.args for check in scenario.checks] == [
        {"text": "no"},
        {"text": "1.10"},
        {"text": "null"},
        {"run": "seq", "args": ["1", "2.50"]},
        {"tool": "T", "args_match": {"n": 1, "on": "off"}},
    ]
    assert loads(dumps(scenario), Scenario) == scenario


def test_text_cut_short_by_a_comment_is_pointed_out(project):
    suite = load(
        project.write("a.yaml", "prompt: Fix bug #12 now\ncriteria: [x] # fine\nid: a # fine")
    )
    assert [(w.line, "`#12 now`" in w.message) for w in suite.warnings] == [(1, True)]


def test_checks_in_every_spelling(project):
    project.skill()
    path = project.write(
        "skill/evals/a.yaml",
        """
        prompt: Hi
        should:
          - {type: file.exists, path: a}
          - file.exists: a
          - skill.loaded
          - tool.not_called:
          - file.changes_within: {paths: src/}
        should_not:
          - skill.loaded: {skills: other}
          - tool.called: {tool: Bash}
        """,
    )
    assert only(path).subject.name == "greet"
    assert spelt(only(path).checks) == [
        ("file.exists", {"path": "a"}),
        ("file.exists", {"path": "a"}),
        ("skill.loaded", {}),
        ("tool.not_called", {}),
        ("file.changes_within", {"paths": ["src/"]}),
        ("not skill.loaded", {"skills": ["other"]}),
        ("not tool.called", {"tool": "Bash"}),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("shouldnot: [{file.exists: a}]", "Did you mean `should_not`?"),
        ("should: [{tool.called: {tool: T, arg_match: {}}}]", "Did you mean `args_match`?"),
        ("criteria: x\nbudget: {max_total_token: 5}", "Did you mean `max_total_tokens`?"),
        ("should: [{file.exist: a}]", "Did you mean `file.exists`?"),
        ("should: [{output.matches: {pattern: '(a'}}]", "Invalid regular expression"),
        ("should: [{output.matches: {pattern: a, flags: z}}]", "unknown flag"),
        ('should_not: [{output.matches: {pattern: "\\bword"}}]', "backspace"),
        ("preconditions: [{file.exists: a}]", "nothing to grade"),
        ("should: []", "nothing to grade"),
        ("should_not: [{file.not_modified: a}]", "double negative"),
        ("should_not: [{code.no_pattern: {glob: a, pattern: b}}]", "double negative"),
        ("should_not: [tool.not_called]", "double negative"),
        ("should: [{file.exists: a/../../b}]", "outside the workspace"),
        ("should: [{file.changes_within: [a, /etc]}]", "outside the workspace"),
        ("criteria: x\nshow: ../a", "outside the workspace"),
        ("should: [{file.contains: {path: a}}]", "`text` is missing"),
        ("should: [{output.contains: {text: ''}}]", "Empty text"),
        ("should:\n- tool.called:\n    tool: T\n    matches: #a", "starts with `#`"),
        ("should:\n- file.exists:\n  path: a", "indent its arguments"),
        ("should: [{file.changes_outside_scope: {scope: []}}]", "file.unchanged: {path: .}"),
        ("should: [turn.count]", "needs `min` or `max`"),
        ("should: [{tool.count: {min: 2, max: 1}}]", "below `min`"),
        ("should: [{tool.called: {tool: T, turn: 0}}]", "counted from 1"),
        ("should: [{output.json: {schema: {type: 3}}}]", "not a valid JSON Schema"),
        ("should: [skill.loaded]", "names no skill"),
        ("should: [{mock.called: gh}]", "No mock is named `gh`"),
        ("should: [{verifier.fails: {run: 'sh \"a'}}]", "cannot be split"),
        ("criteria: x\nfixture: gone", "The fixture `gone` does not exist"),
        ("criteria: x\nfixture: a.yaml", "is a file"),
        ("criteria: x\nhidden: gone", "The hidden folder `gone` does not exist"),
        ("criteria: x\nskill: .", "has no SKILL.md"),
        ("criteria: x\nsolution: ./gone.sh", "The solution `./gone.sh` does not exist"),
        ("criteria: x\nsolution: python3 gone.py", "The solution `gone.py` does not exist"),
        ("criteria: x\ninvoke: true", "needs a skill"),
        ("criteria: x\nsteps: [Hi]", "not both"),
        ("criteria: x\ntimeout: 0", "above 0"),
        ("criteria: x\nmin_pass_rate: 80", "at most 1"),
        ("criteria: x\nnetwork: 'false'", "without quotes"),
        ("criteria:\n- Says: hello", "Unknown key `Says`"),
    ],
)
def test_a_scenario_that_cannot_be_graded_is_refused(project, text, cause):
    assert cause in refusal(project.write("a.yaml", f"prompt: Hi\n{text}"))


def test_all_problems_come_at_once_in_the_files_order(project):
    path = project.write("a.yaml", "should:\n- nope\n- file.exists: /a\nfixture: gone\npromt: Hi")
    with pytest.raises(InputError) as caught:
        load(path)
    assert [(p.file, p.line) for p in caught.value.problems] == [
        (str(path), n) for n in (2, 3, 4, 5)
    ]


@pytest.mark.parametrize(
    ("written", "command"),
    [
        ({"run": "sh verify.sh"}, ["sh", "verify.sh"]),
        ({"run": "verify.sh"}, ["./verify.sh"]),
        ({"run": "./my check.sh"}, ["./my check.sh"]),
        ({"run": "npm", "args": ["test"]}, ["npm", "test"]),
        ({"run": "x", "args": ["openai/gpt-5", "a b"]}, ["x", "openai/gpt-5", "a b"]),
        ({"run": "grep -q 'a|b' f"}, ["grep", "-q", "a|b", "f"]),
        ({"run": "test -f a && test -f b"}, ["sh", "-c", "test -f a && test -f b"]),
        ({"run": "CI=1 make", "args": ["a b"]}, ["sh", "-c", "CI=1 make 'a b'"]),
        ({"run": "./gone.sh"}, ["./gone.sh"]),
        ({"run": "python3 secret.py"}, ["python3", "secret.py"]),
        ({"run": "./beside.sh"}, ["HERE/beside.sh"]),
        ({"run": "sh beside.sh"}, ["sh", "HERE/beside.sh"]),
        # What the Doer is to write must not be replaced by the author's copy.
        ({"run": "grep -q a out.txt"}, ["grep", "-q", "a", "out.txt"]),
        ({"run": "python3 answer.py"}, ["python3", "answer.py"]),
    ],
)
def test_a_verifier_becomes_one_program_and_its_arguments(project, written, command):
    inside = ("fixture/verify.sh", "fixture/my check.sh", "hidden/secret.py")
    for name in (*inside, "verify.sh", "secret.py", "beside.sh", "out.txt", "answer.py"):
        project.write(name)
    scenario = {"prompt": "Write answer.py", "fixture": "fixture", "hidden": "hidden"}
    (check,) = only(
        project.write("a.yaml", {**scenario, "should": [{"verifier.fails": written}]})
    ).checks
    expected = [word.replace("HERE", str(project.root)) for word in command]
    assert [check.args["run"], *check.args["args"]] == expected


@pytest.mark.parametrize(
    ("written", "command"),
    [("./solve.sh", ["HERE"]), ("solve.sh -v", ["HERE", "-v"]), ("sh solve.sh", ["sh", "HERE"])],
)
def test_the_solutions_file_is_absolute(project, written, command):
    script = str(project.write("solve.sh"))
    scenario = only(project.write("a.yaml", f"{GRADED}solution: {written}"))
    assert list(scenario.solution) == [script if word == "HERE" else word for word in command]


def test_a_conversation(project):
    path = project.write(
        "a.yaml",
        """
        roles:
          - {name: Adversary, description: Impatient}
          - {name: Boss, description: Busy}
        steps:
          - Hello
          - {prompt: Book, role: boss, facts: {seats: 2.50, day: Monday}, until: {file.exists: a}}
          - {id: push, goal: Get more, role: ADVERSARY, max_turns: 3, facts: I lie}
          - {prompt: Now, adversarial: true, criteria: [Calm, {text: Silent, absent: true}]}
        """,
    )
    hello, book, push, now = only(path).steps
    assert hello == Step("step-1", "Hello")
    assert (book.persona, book.max_turns, book.until.name) == ("Busy", 5, "file.exists")
    assert book.facts == ("seats: 2.50", "day: Monday")
    assert push == Step("push", None, "Get more", True, "Impatient", 3, ("I lie",))
    assert (now.max_turns, now.persona) == (1, "Impatient")
    assert now.criteria == (Criterion("Calm"), Criterion("Silent", absent=True))


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([{"prompt": "a", "role": "Adversery"}], "Did you mean `adversary`?"),
        ([{"id": "a"}], "nothing to say"),
        ([{"id": "a", "prompt": "a"}] * 2, "Duplicate step id"),
        ([{"goal": "a", "max_turns": 0}], "at least 1"),
        ([{"goal": "a", "until": [{"file.exists": "a"}] * 2}], "one check"),
    ],
)
def test_a_bad_step_is_refused(project, steps, cause):
    assert cause in refusal(project.write("a.yaml", {"steps": steps, "criteria": ["x"]}))


def test_a_list_of_scenarios_takes_the_files_keys_as_defaults(project):
    path = project.write(
        "many.yaml",
        f"{GRADED}timeout: 9\nscenarios:\n- {{id: a, timeout: 5}}\n- {{steps: [Yo, Bye]}}\n"
        f"---\n{GRADED}",
    )
    found = [(s.id, s.timeout, len(s.steps), len(s.checks)) for s in load(path).scenarios]
    assert found == [("a", 5, 1, 1), ("many-2", 9, 2, 1), ("many-3", 300, 1, 1)]


def test_ids_are_unique_per_skill(project):
    for name in ("one", "two"):
        project.skill(name, name)
        project.write(f"{name}/evals/basic/scenario.yaml", GRADED)
    assert ids(project.root) == ["basic", "basic"]
    project.write("two/evals/basic.yml", GRADED)
    assert "Duplicate id `basic`" in refusal(project.root)


def test_mocks_are_resolved(project):
    listed = {"name": "find", "inputSchema": {"type": "object", "required": []}, "title": "x"}
    project.write("tools.json", {"result": {"tools": [listed]}})
    server = project.write("server.py")
    path = project.write(
        "a.yaml",
        """
        prompt: Hi
        should: [{mock.called: {name: my-api}}]
        mocks:
          - {name: gh, kind: command, replies: [{when: ^pr, stdout: 1.10, exit_code: 1}]}
          - {name: my-api, kind: http, command: python3 server.py}
          - {name: crm, kind: mcp, tools: tools.json, replies: [{json: {n: 1}}]}
          - {name: db, kind: mcp, tools: [{name: get, replies: [{text: ok}]}]}
        """,
    )
    gh, api, crm, db = (mock.settings for mock in only(path).mocks)
    assert gh == {"replies": [{"when": "^pr", "stdout": "1.10", "exit_code": 1}]}
    assert api == {"command": "python3", "args": [str(server)], "expose_as": "MY_API_URL"}
    assert crm == {
        "tools": [{"name": "find", "description": "", "input_schema": listed["inputSchema"]}],
        "replies": [{"tool": "find", "json": {"n": 1}}],
    }
    assert db["replies"] == [{"tool": "get", "text": "ok"}]


@pytest.mark.parametrize(
    ("mock", "cause"),
    [
        ("{name: a, kind: comand}", "Did you mean `command`?"),
        ("{name: ../a, kind: command}", "Use letters"),
        ("{name: a, kind: command, replies: [{when: '('}]}", "Invalid regular expression"),
        ("{name: a, kind: command, executable: gone}", "does not exist"),
        ("{name: a, kind: command}, {name: a, kind: http}", "Two mocks"),
        ("{name: a, kind: http, routes: [{path: '/a?b'}]}", "match a query with `when`"),
        ("{name: a, kind: http, routes: [{body: a, json: 1}]}", "not both"),
        ("{name: a, kind: mcp}", "needs `tools`"),
        ("{name: a, kind: mcp, tools: [{name: get}], replies: [{tool: gett}]}", "mean `get`?"),
    ],
)
def test_a_bad_mock_is_refused(project, mock, cause):
    assert cause in refusal(project.write("a.yaml", f"{GRADED}mocks: [{mock}]"))


def test_a_persona_for_the_judge_is_not_dropped_in_silence(project):
    path = project.write("a.yaml", f"{GRADED}roles: {{Judge: Strict}}")
    assert "The Judge takes no persona" in warned(load(path))
