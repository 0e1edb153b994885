import pytest

from eval_sandbox.checks.skills import wanted_skills
from eval_sandbox.model.scenario import Budget, Placed
from tests.support.formats import ids, load, only, passes, refusal, shell, skips, spelt

SUITE = {"skill": "greet", "config": {"timeout_seconds": 60}, "tasks": ["tasks/*.yaml"]}


@pytest.fixture
def waza(project):
    project.skill("skills/greet")
    project.skill("skills/wave", "wave")

    def write(*graders, suite=None, name="one", **keys):
        project.write("evals/x/eval.yaml", SUITE | (suite or {}))
        written = [{"type": kind, "name": kind, "config": config} for kind, config in graders]
        task = {"id": name, "inputs": {"prompt": "Hi"}, "graders": written, **keys}
        project.write(f"evals/x/tasks/{name}.yaml", task)
        return project.root

    return write


REPLIES = ["", " a ", "Ab", "ab cd", "AB\ncd  ef ", "two: 2", "x" * 21]


@pytest.mark.parametrize(
    "expression",
    [
        "len(output) > 20",
        "len(output) >= 0",
        "len(output) < 3",
        "len(output) == 2",
        "len(output.strip()) > 1",
        "len(output.split()) > 2",
        "len(output.split()) <= 1",
        "'Ab' in output",
        "'ab' in output.lower()",
        "'Ab' in output.lower()",
        "'ab' not in output.lower()",
        "'2' in output or 'cd' in output.lower() and len(output) < 6",
        "not ('a' in output or 'x' in output)",
        "any(word in output.lower() for word in ['cd', 'two'])",
        "all(word.lower() in output.lower() for word in ('AB', 'cd'))",
        "re.search(r'\\d', output) is not None",
        "not re.search('(?i)^ab', output)",
        "bool(re.match('ab.cd', output, re.I | re.S))",
    ],
)
def test_an_assertion_agrees_with_python(waza, expression):
    import re

    scenario = only(waza(("code", {"assertions": [expression]})))
    for reply in REPLIES[1:]:
        assert passes(scenario, reply) == bool(eval(expression, {"output": reply, "re": re})), reply


def test_assertions_on_the_run(waza):
    assertions = ["len(tool_calls) > 0 and len(errors) == 0", "duration_ms < 30001"]
    scenario = only(waza(("code", {"assertions": assertions}), ("behavior", {"max_tokens": 9})))
    assert (passes(scenario, calls=[shell("true")]), passes(scenario)) == (True, False)
    assert (scenario.timeout, scenario.budget) == (30, Budget(9))


@pytest.mark.parametrize(
    ("kind", "config", "good", "bad"),
    [
        ("text", {"contains": ["A", "b"]}, "aB", "a"),
        ("text", {"contains_cs": ["A"], "not_contains": ["b"]}, "A", "AB"),
        ("text", {"regex_match": ["^a"], "regex_not_match": ["(?i)B"]}, "a", "ab"),
        ("regex", {"must_match": ["a$"]}, "ba", "bA"),
        ("json_schema", {"schema": {"type": "array"}}, "[]", "{}"),
    ],
)
def test_graders_of_the_reply_keep_their_meaning(waza, kind, config, good, bad):
    scenario = only(waza((kind, config)))
    assert (passes(scenario, good), passes(scenario, bad)) == (True, False)


def test_expected_and_the_suites_graders_hold_too(waza):
    calm = {"graders": [{"type": "text", "config": {"not_contains": ["panic"]}}]}
    expected = {"output_contains_any": ["A", "B"], "should_trigger": True, "behavior": {"x": 1}}
    scenario = only(waza(suite=calm, expected=expected))
    verdicts = [passes(scenario, text, loads=["greet"]) for text in ("b", "c", "b PANIC")]
    assert (verdicts, passes(scenario, "b")) == ([True, False, False], False)


def test_tools_and_files(waza):
    tools = {"expect_tools": [{"tool": "BASH", "command_pattern": "GIT"}], "reject_tools": ["edit"]}
    scenario = only(waza(("tool_constraint", tools)))
    assert [passes(scenario, calls=[shell(line)]) for line in ("git log", "true")] == [True, False]
    content = {"content_patterns": [{"path": "a", "must_not_match": ["x"]}]}
    assert spelt(only(waza(("file", content))).checks) == [
        ("file.exists", {"path": "a"}),
        ("code.no_pattern", {"glob": "./a", "pattern": "x", "allow_empty": True}),
    ]


def test_inputs(project, waza):
    data, task = project.write("evals/x/fixtures/d/a.py"), project.root / "evals/x/tasks/one.yaml"
    files = [{"path": "d/a.py"}, {"path": "b.py", "content": "b"}]
    inputs = {"prompt": "Hi", "follow_up_prompts": ["More"], "files": files, "context": {"a": 1}}
    scenario = only(waza(("prompt", {"prompt": "Kind?"}), inputs=inputs))
    assert scenario.files == (Placed(str(data), "d/a.py"), Placed(str(task), "b.py", "b"))
    assert ([step.prompt for step in scenario.steps], scenario.timeout) == (["Hi", "More"], 60)


def test_a_task_loads_only_through_its_suite(project, waza):
    root = waza(suite={"graders": [{"type": "text", "config": {"contains": ["a"]}}]})
    task = root / "evals/x/tasks/one.yaml"
    assert only(task).checks == only(root).checks != ()
    (root / "evals/x/eval.yaml").unlink()
    assert "No Waza suite" in skips(root)[None] and "No Waza suite" in refusal(task)


def test_each_task_that_does_not_load_is_listed(project, waza):
    says = ("text", {"contains": ["a"]})
    waza(says, name="off", enabled=False)
    root = waza(says)
    assert ids(root / "evals/x/eval.yaml") == ["one"]
    waza(says, ("code", {"assertions": ["__import__('os').getcwd()"]}), name="python")
    waza(
        ("action_sequence", {"matching_mode": "exact_match", "expected_actions": ["a"]}),
        name="exact",
    )
    waza(says, name="lost", inputs={"prompt": "Hi", "files": [{"path": "gone"}]})
    waza(says, suite={"tasks": ["tasks/*.yaml", {"id": "inside", "inputs": {"prompt": "Hi"}}]})
    project.write("evals/x/tasks/torn.yaml", "id: [")
    assert ids(root) == ["one"]
    assert skips(root).keys() == {"off", "python", "exact", "lost", "inside", "torn"}
    assert {each.format for each in load(root).skipped} == {"waza"}


def test_the_suites_servers_are_started(project, waza):
    script, says = project.write("tools/server.js"), ("text", {"contains": ["a"]})
    server = {"command": "node", "args": ["tools/server.js"], "tools": ["*"]}
    (mock,) = only(waza(says, suite={"config": {"mcp_servers": {"docs": server}}})).mocks
    assert (mock.name, mock.kind, mock.settings["args"]) == ("docs", "mcp", [str(script)])
    some = {"config": {"mcp_servers": {"docs": server | {"tools": ["find"]}}}}
    assert "only some" in skips(waza(says, suite=some))["one"]


def test_a_suite_that_names_its_plugin_tests_all_of_it(project, waza):
    project.write(".claude-plugin/plugin.json", {"name": "desk"})
    scenario = only(waza(suite={"skill": "desk"}, expected={"should_trigger": False}))
    assert (scenario.subject.kind, scenario.kind) == ("plugin", "negative")
    assert wanted_skills(scenario.checks[0], scenario) == ([], ["greet", "wave"])
    scenario = only(
        waza(("skill_invocation", {"required_skills": ["wave"]}), suite={"skill": "desk"})
    )
    assert not scenario.supporting_skills and not passes(scenario, loads=["greet"])
