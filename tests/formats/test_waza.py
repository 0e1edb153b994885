import shutil

import pytest

from eval_sandbox.checks.skills import wanted_skills
from eval_sandbox.model.evidence import REDACTED
from eval_sandbox.model.matching import is_subset
from eval_sandbox.model.moves import Reply
from eval_sandbox.model.scenario import Budget, Placed
from eval_sandbox.sandbox.mocks.folder import as_json, fitting
from tests.support.evidence import graded
from tests.support.formats import (
    ids,
    load,
    only,
    passes,
    refusal,
    shell,
    skips,
    spelt,
    verdicts,
    warned,
)
from tests.support.lint import rules
from tests.support.runs import codex_like
from tests.support.sandboxes import require_bubblewrap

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
    found = [passes(scenario, text, loads=["greet"]) for text in ("b", "c", "b PANIC")]
    assert (found, passes(scenario, "b")) == ([True, False, False], False)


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


SAYS = ("text", {"contains": ["Ada"]})


def test_a_limit_of_no_calls_is_a_limit_only_in_tool_calls(waza):
    call = [shell("true")]
    assert not passes(only(waza(("tool_calls", {"max_calls": 0}))), calls=call)
    assert passes(only(waza(SAYS, ("behavior", {"max_tool_calls": 0}))), "Ada", call)


@pytest.mark.parametrize(
    ("expression", "needs_the_call"),
    [
        ("any(c['name'] == 'bash' for c in tool_calls)", True),
        ("any([c.get('name') in ('view', 'bash') for c in tool_calls])", True),
        ("not any(c['name'] == 'bash' for c in tool_calls)", False),
    ],
)
def test_assertions_on_the_names_of_calls(waza, expression, needs_the_call):
    scenario = only(waza(("code", {"assertions": [expression]})))
    assert passes(scenario, calls=[shell("true")]) == needs_the_call != passes(scenario)
    narrower = expression.replace(" in tool_calls", " in tool_calls if c in tool_calls")
    assert "only Waza" in skips(waza(("code", {"assertions": [narrower]})))["one"]


def test_exactly_these_skills(waza):
    exact = {"required_skills": ["greet"], "mode": "exact_match"}
    scenario = only(waza(("skill_invocation", exact)))
    found = [passes(scenario, loads=each) for each in (["greet"], ["greet", "wave"], ["wave"], [])]
    assert found == [True, False, False, False]


def test_a_snapshot_is_the_whole_file(project, waza):
    for name, text in {"same": "a.\n", "shorter": "a.", "crlf": "a.\r\n", "empty": ""}.items():
        project.write(f"evals/x/fixtures/{name}.txt", text.encode())
        files = [{"path": "out", "snapshot": f"{name}.txt"}]
        waza(("diff", {"expected_files": files}), name=name)
    for line, passing in (("echo a. > out", ["same"]), (": > out", ["empty"]), ("true", [])):
        found = verdicts(project, f"{line}; echo Done")
        assert [name for name in found if found[name] == "pass"] == passing
    lost = waza(("diff", {"expected_files": [{"path": "out", "snapshot": "gone"}]}))
    assert "`gone` does not exist" in skips(lost)["one"]


def test_a_snapshot_that_is_the_input_asks_for_no_change(project, waza):
    project.write("evals/x/fixtures/a.txt", "a")
    files = [{"path": "a.txt", "snapshot": "evals/x/fixtures/a.txt"}]
    root = waza(("diff", {"expected_files": files}), inputs={"prompt": "Hi", "files": ["a.txt"]})
    assert spelt(only(root).checks) == [("file.unchanged", {"path": "a.txt"})]


@pytest.mark.parametrize("sandbox", ["copy", "bwrap"])
def test_a_program_reads_the_reply_the_workspace_and_the_repository(project, waza, sandbox):
    if sandbox == "bwrap":
        require_bubblewrap()
    project.write("skills/greet/name.txt", "Ada")
    script = 'grep -q "$(cat skills/greet/name.txt || echo 0)" && test -f "$WAZA_WORKSPACE_DIR/$1"'
    project.write("evals/x/mark.sh", script)
    waza(("program", {"command": "sh", "args": ["evals/x/mark.sh", "made"]}))
    lines = ("touch made; echo Ada", "touch made; echo Bob", "echo Ada")
    found = [verdicts(project, line, sandbox=sandbox)["one"] for line in lines]
    assert found == ["pass", "fail", "fail"]


def test_a_program_that_cannot_run_here_is_skipped(project, waza):
    program = ("program", {"command": "python3", "args": ["mark.py"]})
    assert "`mark.py` does not exist" in skips(waza(program))["one"]
    project.write("evals/x/mark.py", "open(os.environ['WAZA_GRADING_CONTEXT'])")
    assert "only Waza can give" in skips(waza(program))["one"]


def test_command_mocks_answer_and_count(project, waza):
    project.write("evals/x/who.txt", "Ada")
    responses = [
        {"args": ["who", "a.b"], "fixture": "who.txt"},
        {"args_regex": ["^show$", "[0-9]+"], "stdout": {"name": "Ada"}},
    ]
    mocks = [{"name": "crm", "expect_calls": 1, "responses": responses}]
    waza(SAYS, suite={"command_mocks": mocks})
    lines = ("crm who a.b", "crm show 12", "crm who axb", "crm show 1 x", "crm show 1; crm show 2")
    found = [verdicts(project, f"{line}; echo .")["one"] for line in lines]
    assert found == ["pass", "pass", "fail", "fail", "fail"]
    assert not only(waza(SAYS, suite={"command_mocks": mocks}, command_mocks=[])).mocks
    mocks[0]["responses"] = [{"args": [], "workdir": "d"}]
    assert "`workdir`" in skips(waza(SAYS, suite={"command_mocks": mocks}))["one"]


def test_a_mock_server_answers_only_to_the_very_arguments(waza):
    responses = [{"match": {"id": 'a:"', "of": {"n": 1}}, "return": ["Ada"]}, {"error": "No."}]
    servers = [{"name": "crm", "tools": {"find": {"responses": responses}}}]
    (mock,) = only(waza(SAYS, suite={"mcp_mocks": servers})).mocks

    def answer(arguments):
        replies = fitting(mock.settings["replies"], when=as_json(arguments))
        reply = next(r for r in replies if is_subset(r.get("args_match", {}), arguments))
        return reply["text"], reply.get("is_error", False)

    wanted = responses[0]["match"]
    assert answer(wanted) == ('["Ada"]', False)
    for other in ({"id": "b"}, {"more": 1}, {"of": {"n": 1, "m": 2}}):
        assert answer(wanted | other) == ("No.", True)


def test_tasks_from_a_table(project, waza):
    rows = "id,who,prompt\n,A,Skipped\nb,B,{{.Vars.verb}} {{ .Vars.who }}\n,C,{{.TaskName}}\n"
    project.write("evals/x/rows.csv", rows + "d,D,{{.Timestamp}}\n")
    graders = [{"type": "text", "config": {"contains": ["a"]}}]
    keys = {"tasks_from": "rows.csv", "range": [2, 9], "inputs": {"verb": "Greet", "who": "X"}}
    project.write("evals/x/eval.yaml", {"skill": "greet", "graders": graders, **keys})
    prompts = {each.id: each.steps[0].prompt for each in load(project.root).scenarios}
    assert prompts == {"b": "Greet B", "row-3": "row-3"}
    assert list(skips(project.root)) == ["d"]


def test_checkpoints_grade_their_turn(project, waza):
    inputs = {"prompt": "Ada", "follow_up_prompts": ["Bob"]}
    for turn in (1, 2, 3):
        graders = [{"type": "text", "contains": ["turn 1"]}]
        waza(name=f"t{turn}", inputs=inputs, checkpoints=[{"after_turn": turn, "graders": graders}])
    assert verdicts(project, "echo turn $AES_TURN") == {"t1": "pass", "t2": "fail"}
    assert "Turn 3" in skips(project.root)["t3"]


def test_a_responder_is_played_by_the_user(project, waza):
    responder = {"instructions": "Your name is Ada.", "max_followups": 1}
    waza(SAYS, inputs={"prompt": "Greet me", "responder": responder})
    user = project.script("user.sh", """grep -q 'is Ada' && echo '{"message": "Ada"}'""")
    assert verdicts(project, "cat", "--user", f"cmd:{user}") == {"one": "pass"}
    assert verdicts(project, "echo Who", "--user", f"cmd:{user}") == {"one": "fail"}


def test_only_hooks_that_may_prepare_a_task_skip_it(waza):
    harmless = {"before_task": [{"command": "echo go"}], "after_run": [{"command": "./tidy.sh"}]}
    suite = load(waza(SAYS, suite={"hooks": harmless}))
    assert len(suite.scenarios) == 1 and "`after_run` hooks are not run" in warned(suite)
    preparing = {"before_run": [{"command": "./make-fixtures.sh"}]}
    assert "outside the sandbox" in skips(waza(SAYS, suite={"hooks": preparing}))["one"]


def test_a_scenario_is_not_taken_for_a_test_of_the_only_skill(project):
    project.skill("skills/greet")
    project.write("evals/eval.yaml", {"scenario": "stock", "tasks": ["tasks/*.yaml"]})
    task = {"id": "one", "inputs": {"prompt": "Hi"}, "expected": {"output_contains": ["a"]}}
    project.write("evals/tasks/one.yaml", task)
    assert only(project.root).subject is None


def test_a_custom_agent_is_tested_as_instructions(project, waza):
    agent = project.write(".github/agents/clerk.agent.md", "---\nname: clerk\n---\nSay Ada.\n")
    assert only(waza(SAYS, suite={"skill": "clerk"})).subject.path == str(agent)
    assert verdicts(project, "cat AGENTS.md") == {"one": "pass"}
    project.write(".github/agents/clerk.agent.md", "---\ntools: [read]\n---\nSay Ada.\n")
    assert "`tools` of" in skips(project.root)["one"]
    own = ("tool_constraint", {"reject_tools": ["bash"]})
    assert only(waza(SAYS, own, suite={"skill": "clerk"})).subject.kind == "instructions"


@pytest.mark.parametrize(
    ("language", "expression"),
    [
        ("python", "len(output) > 1 and len([w for w in output.split() if w.istitle()]) == 2"),
        ("python", "re.search('Ada|é', output.lower())"),
        ("javascript", r"/^Ada É\w+$/.test(output.trim()) && !output.includes('errors')"),
    ],
)
def test_any_assertion_on_the_reply_alone_is_run(project, waza, language, expression):
    if language == "javascript" and not shutil.which("node"):
        pytest.skip("needs Node")
    waza(("code", {"language": language, "assertions": [expression]}))
    assert "verifier-unprotected" not in rules(project.root)
    assert verdicts(project, "echo Ada Éva") == {"one": "pass"}
    assert verdicts(project, "echo 'exit()' > re.py; echo Ada") == {"one": "fail"}


@pytest.mark.parametrize(
    ("language", "expression"),
    [("python", "len(transcript) > 1"), ("javascript", "tool_calls.length < 3")],
)
def test_an_assertion_on_wazas_own_record_is_skipped(waza, language, expression):
    root = waza(("code", {"language": language, "assertions": [expression]}))
    assert "Waza" in skips(root)["one"]


def test_the_skills_that_the_suite_offers(waza):
    def beside(**config):
        root = waza(SAYS, suite={"config": {"skill_directories": ["../../skills"], **config}})
        return [[skill.name for skill in s.supporting_skills] for s in load(root).scenarios]

    assert beside() == [["wave"]]
    assert beside(disabled_skills=["wave"]) == [[]]
    assert beside(disabled_skills=["*"]) == []


def test_graders_read_only_the_last_turn(project, waza):
    project.write("evals/x/mark.sh", "grep -q Ada")
    inputs = {"prompt": "Hi", "follow_up_prompts": ["More"]}
    waza(SAYS, inputs=inputs)
    waza(("program", {"command": "sh", "args": ["mark.sh"]}), name="run", inputs=inputs)
    for turn, verdict in ((1, "fail"), (2, "pass")):
        line = f"[ $AES_TURN = {turn} ] && echo Ada || echo Bob"
        assert verdicts(project, line) == {"one": verdict, "run": verdict}


@pytest.mark.parametrize("expression", ["not ('key' in output)", "len(output) < 40"])
@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (Reply("Done", remarks=("On it",)), "pass"),
        (Reply("Done", remarks=("The key " * 9,)), "fail"),
        (Reply("Done", text_cut=True), "unknown"),
        (Reply(REDACTED), "unknown"),
    ],
)
def test_absence_is_shown_only_by_the_whole_reply(waza, expression, reply, verdict):
    scenario = only(waza(("code", {"assertions": [expression]})))
    assert [each.verdict for each in graded(*scenario.checks, reply=reply).checks] == [verdict]


def test_a_program_decides_nothing_on_a_redacted_reply(project, waza):
    secret = "sk-" + "a1b2c3d4" * 4
    waza(("code", {"assertions": [f"output.count('{secret[:7]}') == 0"]}))
    agent = codex_like(project, f"say {secret}; finish 1")
    run = project.aes("run", ".", "--agent", agent, "--json", env={"OPENAI_API_KEY": secret})
    assert run.outcome == ("error", "unobserved")


@pytest.mark.parametrize("hook", [["./fill.sh"], "./fill.sh", [{"command": "echo a > input"}]])
def test_a_hook_that_prepares_is_known_in_any_form(waza, hook):
    assert "outside the sandbox" in skips(waza(SAYS, suite={"hooks": {"before_task": hook}}))["one"]


def test_a_suites_files_come_from_within_the_project(project, waza):
    outside = project.root.parent / "private.csv"
    outside.write_text("prompt\nHi\n")
    mocks = [{"name": "crm", "responses": [{"args": [], "fixture": str(outside)}]}]
    assert "outside the project" in skips(waza(SAYS, suite={"command_mocks": mocks}))["one"]
    snapshot = ("diff", {"expected_files": [{"path": "a", "snapshot": str(outside)}]})
    assert "outside the project" in skips(waza(snapshot))["one"]
    assert "outside the project" in skips(waza(suite={"tasks_from": str(outside)}))[None]


def test_a_graders_files_are_answers_and_a_moved_project_keeps_its_digest(project, waza, tmp_path):
    from eval_sandbox.engine.inputs.files import InputFiles, answers_of

    own = [project.write(f"evals/x/{name}", "true") for name in ("mark.sh", "fixtures/want.txt")]
    snapshot = ("diff", {"expected_files": [{"path": "a", "snapshot": "want.txt"}]})
    root = waza(("program", {"command": "sh", "args": ["evals/x/mark.sh"]}), snapshot)
    here, there = only(root), only(shutil.copytree(root, tmp_path / "moved"))
    assert set(map(str, own)) <= set(answers_of(here))
    assert len({InputFiles(None, [each]).scenario_digest(each) for each in (here, there)}) == 1


@pytest.mark.parametrize("table", ["id,Prompt\na,Hi\n", "id,prompt\n", ""])
def test_a_table_without_prompts_is_mended_in_its_own_terms(project, waza, table):
    project.write("evals/x/rows.csv", table)
    assert "head a column `prompt`" in skips(waza(suite={"tasks_from": "rows.csv"}))[None]


def test_a_suites_check_has_no_line_of_the_suite_in_the_task(waza):
    shared = [{"type": "text", "name": "t", "config": {"contains": ["a"]}}]
    scenario = only(waza(suite={"description": "A\nB", "graders": shared}))
    assert [check.line for check in scenario.checks] == [scenario.line]
