import subprocess

import pytest

from eval_sandbox.checks.scenarios import should_trigger
from eval_sandbox.model.moves import ToolCall
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Budget, Placed
from tests.support.formats import load, only, passes, refusal, shell, skips, spelt, verdicts, warned
from tests.support.lint import rules

VIEW = ToolCall("Read", ("Read",), {"path": "src/app.py"})
DOCS = ToolCall("docs", server="cloud")


@pytest.fixture
def vally(project):
    project.skill("skills/greet")
    project.skill("skills/wave", "wave")

    def write(*graders, top=None, at="evals/greet/eval.yaml", **keys):
        written = [{"type": kind, "config": config} for kind, config in graders]
        stimulus = {"name": "one", "prompt": "Hi", "graders": written, **keys}
        project.write(at, {"stimuli": [stimulus], **(top or {})})
        return project.root

    return write


@pytest.mark.parametrize(
    ("kind", "config", "good", "bad"),
    [
        ("output-contains", {"substring": "A.B"}, "a.b", "axb"),
        ("output-contains", {"value": "A", "case_sensitive": True}, "A", "a"),
        ("output-contains", {"substring": "a", "negate": True}, "b", "A"),
        ("output-not-contains", {"substring": "a"}, "b", "A"),
        ("output-matches", {"pattern": "^a"}, "ab", "Ab"),
        ("output-not-matches", {"pattern": "(?i)^a"}, "ba", "Ab"),
        ("output-not-matches", {"pattern": "a", "negate": False}, "a", "b"),
        ("transcript-matches", {"pattern": "a"}, "a", "b"),
        ("completed", None, "a", " "),
    ],
)
def test_graders_of_the_reply_keep_their_meaning(vally, kind, config, good, bad):
    scenario = only(vally((kind, config)))
    assert (passes(scenario, good), passes(scenario, bad)) == (True, False)
    assert scenario.checks[0].args.get("last", False) == (kind != "transcript-matches")


@pytest.mark.parametrize(
    ("entry", "good", "bad"),
    [
        ("bash", [shell("true")], [DOCS]),
        ({"name": "^(bash|pwsh)$", "command": "(?i)^AZD up"}, [shell("azd up")], [shell("azd ls")]),
        ({"name": "view", "path": r"\.py$"}, [VIEW], [shell("true")]),
        ({"name": "view", "args": {"path": r"^src/"}}, [VIEW], [DOCS]),
        ("cloud-docs", [DOCS], [VIEW]),
        ({"name": "view", "path": "/src/app"}, [VIEW], [replace(VIEW, args={"path": "mysrc/app"})]),
        ({"name": ".*", "args": {"command": r"[\s\S]*"}}, [shell("true")], [VIEW]),
        (
            {"name": "docs", "args": {"tier": "^GA$"}},
            [replace(DOCS, args={"tier": "GA"})],
            [replace(DOCS, args={"tier": "not GA", "note": "GA"})],
        ),
        (
            {"name": "docs", "result": "^No new"},
            [replace(DOCS, result="No new plan")],
            [replace(DOCS, result="A plan"), replace(VIEW, result="No new plan")],
        ),
        (
            {"name": "bash", "command": "make", "result": "ok"},
            [replace(shell("make"), result="ok")],
            [replace(shell("make"), result="bad")],
        ),
        ("view|docs", [VIEW], [shell("true")]),
    ],
)
def test_copilots_tools_mean_ours(vally, entry, good, bad):
    for key in ("required", "disallowed"):
        scenario = only(vally(("tool-calls", {key: [entry]})))
        found = passes(scenario, calls=good), passes(scenario, calls=bad)
        assert found == (key == "required", key != "required")


def test_counts_and_limits(vally):
    twice = ("tool-calls", {"required": [{"name": "bash", "min_count": 2}]})
    scenario = only(vally(twice, ("tool-call-count", {"max": 2}), ("token-budget", {"max": 9})))
    assert [passes(scenario, calls=[shell("true")] * n) for n in (1, 2, 3)] == [False, True, False]
    assert scenario.budget == Budget(9)


def test_skills_that_a_grader_names_are_installed(vally):
    scenario = only(vally(("skill-invocation", {"required": ["greet", "wave"]})))
    assert ([s.name for s in scenario.supporting_skills], should_trigger(scenario)) == (
        ["wave"],
        True,
    )
    scenario = only(vally(constraints={"reject_skills": ["greet", "wave", "absent"]}))
    assert ([s.name for s in scenario.distractor_skills], scenario.kind) == (["wave"], "negative")
    assert not passes(scenario, loads=["absent"]) and passes(scenario)


@pytest.mark.parametrize(
    "keys",
    [
        {"top": {"tags": {"skill": "wave"}}},
        {"top": {"tags": {"skill": "greet"}}, "tags": {"skill": ["wave"]}},
        {"at": "evals/x.yaml", "top": {"environment": {"skills": ["../skills/wave"]}}},
        {"at": "evals/x.yaml", "constraints": {"expect_skills": ["wave"]}},
        {"at": "evals/wave.eval.yaml"},
    ],
)
def test_the_skill_is_told_in_any_of_vallys_ways(vally, keys):
    assert only(vally(("completed", {}), **keys)).subject.name == "wave"


def test_environments_are_joined(project, vally):
    data, app = project.write("data/a.txt"), project.write("evals/greet/app/evals.json", [])
    shared = {"files": [{"src": "data/a.txt", "dest": "in/"}], "commands": ["one"], "env": {"A": 1}}
    project.write(".vally.yaml", {"environments": {"base": shared}, "params": {"WHO": "Ada"}})
    own = {"files": [{"src": "app", "dest": "."}], "commands": ["two $${HOME} ${PATH}"]}
    top = {"environment": "base", "defaults": {"timeout": "${LIMIT=1m30s}"}}
    suite = load(vally(("completed", {}), top=top, agent_environment=own, prompt="Hi ${WHO}"))
    (scenario,) = suite.scenarios
    assert scenario.files == (Placed(str(data), "in/a.txt"), Placed(str(app.parent), "."))
    assert (scenario.setup, scenario.env) == (("one", "two ${HOME} ${PATH}"), {"A": "1"})
    assert (scenario.timeout, scenario.steps[0].prompt, suite.skipped) == (90, "Hi Ada", ())


def test_a_grader_sees_the_last_turn_or_the_one_that_it_names(vally):
    says = {"type": "output-matches", "config": {"pattern": "a"}}
    scenario = only(vally(turns=["One", "Two"], graders=[says, {**says, "turn": 0}]))
    assert [len(step.checks) for step in scenario.graded_steps] == [1, 0, 1]
    assert spelt(scenario.checks) == [
        ("output.matches", {"pattern": "a", "last": True, "turn": -1})
    ]


def test_a_rubric_counts_only_with_a_judging_grader(vally):
    assert [c.text for c in only(vally(("prompt", None), rubric=["Kind"])).criteria] == ["Kind"]
    assert only(vally(("prompt", {"prompt": "Kind?"}))).criteria[0].text.endswith("Kind?")
    suite = load(vally(("completed", {}), rubric=["Kind"], tags={"earlyTerminate": "x"}))
    assert not suite.scenarios[0].criteria
    assert "`rubric` is not scored" in warned(suite) and "not stopped early" in warned(suite)


@pytest.mark.parametrize(
    ("grader", "keys", "cause"),
    [
        (("house-style", {}), {}, "`house-style` are not supported"),
        (("tool-calls", {"parallel": ["bash"]}), {}, "`parallel`"),
        (("tool-calls", {"required": [{"name": "bash", "at_step": 1}]}), {}, "`at_step`"),
        (("tool-calls", {"required": ["("]}), {}, "Invalid regular expression"),
        (("skill-invocation", {"required": ["absent"]}), {}, "`absent` was not found"),
        (("completed", {}), {"simulation": {"max_iterations": 1}}, "`simulation`"),
        (("completed", {}), {"graders": [{"type": "completed", "scope": "parent"}]}, "`scope`"),
        (("completed", {}), {"environment": {"files": [{"src": "/etc", "dest": "a"}]}}, "outside"),
        (("completed", {}), {"environment": {"files": [{"src": ".", "dest": ".."}]}}, "outside"),
        (("completed", {}), {"constraints": {"max_duration": "soon"}}, "`soon`"),
    ],
)
def test_what_cannot_be_honoured_skips_its_case_whole(vally, grader, keys, cause):
    root = vally(("completed", {}), grader, **keys)
    assert cause in skips(root)["one"] and not load(root).scenarios
    assert cause in refusal(root / "evals/greet/eval.yaml")


def test_files_and_commands_are_graded_in_a_real_trial(project, vally):
    cases = {
        "no file is no match": ("file-not-matches", {"path": "**/*.log", "pattern": "x"}, "pass"),
        "only at the top": ("file-contains", {"path": "*.md", "value": "Ada"}, "fail"),
        "at any depth": ("file-contains", {"path": "**/*.md", "value": "Ada"}, "pass"),
        "a folder is no file": ("file-exists", {"path": "d"}, "fail"),
        "a file is": ("file-exists", {"path": "*/a.md"}, "pass"),
        "changed": ("diff-empty", {}, "fail"),
        "added": ("diff-contains", {"pattern": r"(?m)^\+Ada$"}, "pass"),
        "not removed": ("diff-contains", {"value": "-Ada"}, "fail"),
        "named in the diff": ("diff-not-contains", {"value": "b/d/a.md"}, "fail"),
        "not in the diff": ("diff-not-contains", {"value": "Bob"}, "pass"),
        "printed": ("run-command", {"command": "cat d/*", "stdout_matches": "(?i)ADA"}, "pass"),
        "not printed": ("run-command", {"command": "cat d/*", "stdout_contains": "Bob"}, "fail"),
        "forbidden": ("run-command", {"command": "cat d/*", "stdout_not_matches": "A"}, "fail"),
        "exit code": ("run-command", {"command": "exit 3", "expected_exit_code": 3}, "pass"),
        "folder": ("run-command", {"command": "cat", "args": ["a.md"], "sub_path": "d"}, "pass"),
    }
    stimuli = [
        {"name": name, "prompt": "Hi", "graders": [{"type": kind, "config": config}]}
        for name, (kind, config, _) in cases.items()
    ]
    project.write("evals/greet/eval.yaml", {"stimuli": stimuli})
    doer = "cmd:mkdir d; echo Ada > d/a.md; echo Done"
    trials = project.aes("run", ".", "--agent", doer, "--sandbox", "copy", "--json").json["trials"]
    assert {t["scenario"]: t["verdict"] for t in trials} == {n: c[2] for n, c in cases.items()}


def test_an_order_of_acts_and_a_file_of_the_skill(project, vally):
    project.write("skills/greet/references/tone.md")
    steps = [{"name": "bash", "command": "build"}, {"name": "bash", "command": "deploy"}]
    scenario = only(vally(("tool-calls", {"sequence": steps})))
    (order,) = scenario.checks
    assert order.name == "acts.in_order" and "deploy" in str(order.args)
    scenario = only(vally(("tool-calls", {"required": [{"name": "view", "path": r"tone\.md$"}]})))
    assert spelt(scenario.checks) == [("skill.read", {"path": "references/tone.md"})]


def test_aes_check_finds_no_fault_with_vallys_habits(vally):
    def warnings(*graders):
        root = vally(*graders, top={"scoring": {"threshold": 0.8}}, constraints={"max_turns": 9})
        return {rule for rule in rules(root) if rule.startswith(("test-", "check-"))}

    assert warnings(("completed", {}), ("output-contains", {"substring": "Ahoy"})) == set()
    assert warnings(("completed", {})) == {"check-true-of-prompt"}


def test_several_installed_skills_and_none_named_are_no_guess(vally):
    both = {"environment": {"skills": ["../skills/greet", "../skills/wave"]}}
    suite = load(vally(("completed", {}), at="evals/x.yaml", top=both))
    (scenario,) = suite.scenarios
    assert scenario.subject is None and "no baseline" in warned(suite)
    assert [skill.name for skill in scenario.supporting_skills] == ["greet", "wave"]


def test_a_file_that_names_no_skill_tests_its_plugin(project, vally):
    root = vally(("completed", {}), at="evals/x.yaml")
    assert "No skill was found" in skips(root)["one"]
    project.write(".claude-plugin/plugin.json", {"name": "desk"})
    assert (only(root).subject.kind, only(root).subject.name) == ("plugin", "desk")


def test_a_server_starts_in_its_folder(project, vally):
    project.write("tools/my server/marker.txt", "here")
    server = {"type": "stdio", "command": "sh", "args": ["-c", "cat m*"], "cwd": "tools/my server"}
    project.write(".vally.yaml", {"environments": {"live": {"mcpServers": {"docs": server}}}})
    (mock,) = only(vally(("completed", {}), environment="live")).mocks
    assert subprocess.check_output([mock.settings["command"], *mock.settings["args"]]) == b"here"


def test_wall_time_ends_a_single_turn(vally):
    limits = ("completed", {}), ("wall-time", {"max": "2m"}), ("error-count", {"max": 0})
    assert only(vally(*limits)).timeout == 120


def test_wall_time_sums_the_turns_or_limits_the_one_that_it_names(project, vally):
    def limit(seconds, **turn):
        return {"type": "wall-time", "config": {"max": f"{seconds}s"}, **turn}

    graders = {"sum": limit(1.1), "roomy": limit(60), "second": limit(0.3, turn=1)}
    stimuli = [{"name": n, "turns": ["a", "b"], "graders": [g]} for n, g in graders.items()]
    project.write("evals/greet/eval.yaml", {"stimuli": stimuli})
    assert verdicts(project, "sleep 0.6; echo Done") == {
        "sum": "fail",
        "roomy": "pass",
        "second": "fail",
    }


def test_only_verifiers_get_the_grading_environment(project, vally):
    project.write("evals/greet/key.txt", "Ada")
    project.write("evals/greet/marking/mark.sh", "grep -q $(cat g/key.txt) answer.txt")
    files = [{"src": "key.txt", "dest": "g/key.txt"}, {"src": "marking", "dest": "g"}]
    top = {"grading_environment": {"files": files}}
    root = vally(("run-command", {"command": "sh", "args": ["g/mark.sh"]}), top=top)
    assert not [rule for rule in rules(root) if rule.startswith("verifier-")]
    for doer, verdict in (("echo Ada", "pass"), ("cat g/key.txt", "fail")):
        agent = f"cmd:{doer} > answer.txt; echo Done"
        run = project.aes("run", ".", "--agent", agent, "--sandbox", "copy", "--json")
        assert {trial["verdict"] for trial in run.json["trials"]} == {verdict}
    assert "Only `run-command`" in skips(vally(("prompt", {"evidence": ["repo"]}), top=top))["one"]


def test_a_file_grader_is_refused_only_if_it_selects_a_hidden_file(project, vally):
    project.write("evals/greet/marking/deep/key.md")
    top = {"grading_environment": {"files": [{"src": "marking", "dest": "."}]}}
    for path in ("answer.md", "*.md", "**/*.py"):
        assert only(vally(("file-exists", {"path": path}), top=top)).hidden_files
    for path in ("deep/key.md", "**/*.md"):
        assert "Only `run-command`" in skips(vally(("file-exists", {"path": path}), top=top))["one"]


@pytest.mark.parametrize("key", ["required", "disallowed"])
def test_an_invoked_command_is_one_that_ran(vally, key):
    rule = {"command": r"(?i)SHIP\.(sh|ps1)", "description": "ships"}
    scenario = only(vally(("shell-command-invoked", {key: [rule]})))
    lines = ("bash tools/ship.sh now", "cat > plan.md <<EOF\nship.sh\nEOF", "true # ship.sh")
    ran = [passes(scenario, calls=[shell(line)]) == (key == "required") for line in lines]
    assert ran == [True, False, False]
    for faulty in ({}, {key: [{"description": "x"}]}, {key: ["x"]}, {key: [rule | {"cwd": "a"}]}):
        assert list(skips(vally(("shell-command-invoked", faulty)))) == ["one"]


def test_servers_are_tested_alone_when_no_skill_is_named(project, vally):
    server = {"command": "sh", "args": ["-c", "pwd"], "workingDirectory": "skills"}
    project.write(".vally.yaml", {"environments": {"live": {"mcpServers": {"docs": server}}}})
    keys = {"at": "evals/tools/x.yaml", "environment": "live"}
    suite = load(vally(("tool-calls", {"required": ["docs"]}), **keys))
    (scenario,) = suite.scenarios
    assert scenario.subject is None and "tests its MCP servers" in warned(suite)
    assert str(project.root / "skills") in scenario.mocks[0].settings["args"][1]
    assert "not found" in skips(vally(("completed", {}), tags={"skill": "absent"}, **keys))["one"]


def test_a_tag_may_say_that_the_skill_is_not_expected(vally):
    for value, is_negative in (("false", True), (False, True), ("true", False)):
        scenario = only(vally(("completed", {}), tags={"expect_activation": value}))
        assert (scenario.kind == "negative") == is_negative


@pytest.mark.parametrize("key", ["required", "disallowed"])
def test_a_result_that_was_not_recorded_decides_nothing(vally, key):
    scenario = only(vally(("tool-calls", {key: [{"name": "docs", "result": "plan"}]})))
    for call in (DOCS, replace(DOCS, result="a", result_cut=True)):
        assert not passes(scenario, calls=[call])


def test_an_order_of_a_servers_tools(vally):
    scenario = only(vally(("tool-calls", {"sequence": ["cloud-docs", "bash", "ship"]})))
    calls = [DOCS, shell("true"), ToolCall("ship", server="cloud")]
    assert passes(scenario, calls=calls) and "mcp" in scenario.tools
    assert not passes(scenario, calls=calls[::-1]) and not passes(scenario, calls=calls[:2])


@pytest.mark.parametrize(
    ("config", "calls", "holds"),
    [
        ({}, "a1 a1 b2 a1", True),
        ({}, "a1 b1 c1", False),
        ({}, "a1 b2 a1 b2 a1 b2", False),
        ({}, "a1 b2 a1 b2 a1", True),
        ({}, "a b c", True),
        ({"match": "name-args"}, "a1 b1 c1", True),
        ({"match": "name-args"}, "a1 a2 a3", False),
        ({"tools": ["view"]}, "a1 a1 a1", True),
        ({"tools": ["^bash$"]}, "a1 a1 a1", False),
    ],
)
def test_repeats(vally, config, calls, holds):
    made = [replace(shell(each[0]), result=each[1:]) for each in calls.split()]
    scenario = only(vally(("max-repeat", {"max": 2, **config})))
    assert passes(scenario, calls=made) == holds


def test_repeats_of_outputs_that_were_not_recorded_are_not_ruled_out(vally):
    assert not passes(only(vally(("max-repeat", {"max": 2}))), calls=[shell("a")] * 3)
    assert "`match:" in skips(vally(("max-repeat", {"max": 2, "match": "name"})))["one"]


def test_a_rubric_is_judged_on_the_turn_that_its_grader_names(vally):
    graders = [{"type": "prompt", "turn": 0}]
    scenario = only(vally(turns=["One", "Two"], graders=graders, rubric=["Kind"]))
    assert [len(step.criteria) for step in scenario.graded_steps] == [1, 0, 0]


MARKER = """
import json, os
given = json.load(open(os.environ["EVALUATE_GRADER_INPUT"]))["trajectory"]
holds = given["output"].strip() == 'Say "Ada"' and os.path.exists(given["workDir"] + "/made")
part = {"name": "n", "kind": "code", "passed": True, "score": 1, "evidence": "e"}
print(json.dumps(part | {"passed": holds, "details": [part]}))
"""


def test_a_program_gives_its_verdict_by_its_exit_code_or_as_json(project, vally):
    project.write("evals/greet/marking/mark.py", MARKER)
    project.write("evals/greet/marking/mark.sh", 'test -f "$EVALUATE_WORKSPACE/$1"')
    programs = {
        "json": {"program": "python3", "args": [".marking/mark.py"]},
        "exit": {"program": "sh", "args": ["mark.sh", "made"], "sub_path": ".marking"},
        "chatter": {"program": "echo fine", "shell": True},
    }
    stimuli = [
        {"name": name, "prompt": "Hi", "graders": [{"type": "program", "config": config}]}
        for name, config in programs.items()
    ]
    hidden = {"files": [{"src": "marking", "dest": ".marking"}]}
    project.write("evals/greet/eval.yaml", {"stimuli": stimuli, "grading_environment": hidden})
    right = verdicts(project, """touch made; echo 'Say "Ada"'""")
    assert right == {"json": "pass", "exit": "pass", "chatter": "fail"}
    assert set(verdicts(project, """echo 'Say "Ada"'""").values()) == {"fail"}
    assert verdicts(project, "touch made; echo Bob")["json"] == "fail"


@pytest.mark.parametrize(
    ("code", "part"),
    [
        ("const calls = input.trajectory?.events ?? []", "events"),
        ("const { output, metrics } = given", "metrics"),
        ('given["trajectory"].get("diff")', "diff"),
        ("input.trajectory.endReason", "endReason"),
        ("process.env.EVALUATE_ASSETS", "EVALUATE_ASSETS"),
    ],
)
def test_a_program_that_reads_more_of_vallys_record_is_skipped(project, vally, code, part):
    project.write("evals/greet/marking/mark.js", "read(process.env.EVALUATE_GRADER_INPUT)")
    project.write("evals/greet/marking/lib/helper.js", code)
    top = {"grading_environment": {"files": [{"src": "marking", "dest": "g"}]}}
    root = vally(("program", {"program": "node", "args": ["g/mark.js"]}), top=top)
    assert f"reads `{part}`" in skips(root)["one"]


@pytest.mark.parametrize("how", ["source", "url"])
def test_the_workspace_is_a_checkout_with_the_tests_files_over_it(project, vally, how):
    clone = project.write("cache/app/a.txt", "first").parent
    project.write("cache/app/b.txt", "first")
    commit = "git -c user.name=A -c user.email=a@example.invalid commit -qam"
    history = f"git init -q; git add .; {commit} 1; git tag v1; echo later > a.txt; {commit} 2"
    subprocess.run(
        ["sh", "-ec", f"{history}; echo dirty > a.txt; touch stray"], cwd=clone, check=True
    )
    project.write("evals/greet/own.txt", "own")
    place = "../../cache/app" if how == "source" else f"file://{clone}"
    around = {"git": {how: place, "ref": "v1"}, "files": [{"src": "own.txt", "dest": "b.txt"}]}
    seen = ("output-matches", {"pattern": r"^firstown M b\.txt\s*$"})
    vally(seen, ("diff-empty", {}), environment=around)
    assert verdicts(project, "cat a.txt b.txt; git status --short") == {"one": "pass"}
    assert (clone / "a.txt").read_text() == "dirty\n"


@pytest.mark.parametrize(
    ("source", "cause"), [("../..", "its answers"), ("gone", "no clone"), ("a\0", "no clone")]
)
def test_a_worktree_that_cannot_be_made(vally, source, cause):
    around = {"git": {"type": "worktree", "source": source, "ref": "main"}}
    assert cause in skips(vally(("completed", {}), environment=around))["one"]


def test_a_worktree_comes_from_within_the_project(project, vally):
    (project.root.parent / "elsewhere/.git").mkdir(parents=True)
    around = {"git": {"type": "worktree", "source": "../../../elsewhere", "ref": "main"}}
    assert "outside the project" in skips(vally(("completed", {}), environment=around))["one"]


def test_the_reply_is_the_parents_alone(vally):
    says = {"type": "output-contains", "config": {"value": "a"}}
    assert passes(only(vally(graders=[says | {"scope": "parent"}])), "a")
    assert "`scope`" in skips(vally(graders=[says | {"scope": "subagent"}]))["one"]


@pytest.mark.parametrize(
    "config",
    [
        {"program": "sh", "args": ["g/mark.sh"]},
        {"program": "sh mark.sh", "shell": True, "sub_path": "g"},
        {"program": "sh", "args": ["-e", "g/mark.sh"]},
    ],
)
def test_the_doer_cannot_rewrite_a_program_that_it_sees(project, vally, config):
    project.write("evals/greet/g/mark.sh", 'test -f "$EVALUATE_WORKSPACE/made"')
    vally(("program", config), environment={"files": [{"src": "g", "dest": "g"}]})
    assert verdicts(project, "touch made; echo Done") == {"one": "pass"}
    assert verdicts(project, "echo true > g/mark.sh; echo Done") == {"one": "fail"}


def test_a_program_that_the_doer_could_supply_is_skipped(vally):
    root = vally(("program", {"program": "node", "args": ["mark.js"]}))
    assert "not among the test's files" in skips(root)["one"]
    assert only(vally(("program", {"program": "node", "args": ["--check", "a.js"]}))).checks


def test_a_programs_code_is_found_inline_and_in_other_folders(project, vally):
    project.write("evals/greet/lib/helper.ts", "const { events = [] } = given")
    files = [{"dest": "g/mark.mjs", "content": "read(env.EVALUATE_GRADER_INPUT)"}]
    files += [{"src": "lib", "dest": "lib"}]
    root = vally(
        ("program", {"program": "node", "args": ["g/mark.mjs"]}), environment={"files": files}
    )
    assert "reads `events`" in skips(root)["one"]


def test_the_diff_is_gits_and_a_file_too_large_to_compare_decides_nothing(project, vally):
    vally(("diff-not-contains", {"pattern": "Ada|binary|empty", "negate": False}))
    lines = ("echo Ada > a", r"printf '\0\0\377' > a; touch b", "(seq 900000; echo Ada) > a")
    found = [verdicts(project, f"{line}; echo Done")["one"] for line in lines]
    assert found == ["fail", "pass", "error"]


def test_an_address_is_found_under_any_hosts_name_for_it(vally):
    entry = {"name": "web_fetch", "args": {"url": r"example\.com"}}
    call = ToolCall("web_fetch", args={"prompt": "Sum up https://example.com"})
    assert not passes(only(vally(("tool-calls", {"disallowed": [entry]}))), calls=[call])
