"""Arms, filters, gates and reuse."""

import json
import subprocess
from pathlib import Path

import pytest

from eval_sandbox.players.command import command_line, named_files
from tests.support.runs import FIX, VERIFY, doer, ledger, run, stored_bytes, write_scenario
from tests.support.sandboxes import require_bubblewrap

WITH_SKILL = f"grep -qs Ahoy .agents/skills/greet/SKILL.md && {FIX}; true"


def git(project, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run(
        ["git", *identity, *arguments],
        cwd=project.root,
        env=project.env,
        check=True,
        capture_output=True,
    )


def commit(project):
    git(project, "init", "-q")
    git(project, "add", ".")
    git(project, "commit", "-qm", "Start")


def counting(project, body):
    return f"echo x >> {project.root}/count; n=$(wc -l < {project.root}/count); {body}; true"


def test_a_baseline_goes_without_the_skill_and_never_fails_the_run(project):
    project.skill()
    write_scenario(project)
    project.skill("fixture/.agents/skills/greet")
    result = run(
        project, f"cat; {WITH_SKILL}", "--baseline", "--trials", 4, skill="./skill", invoke=True
    )
    assert (result.code, result.json["lift"][0]["verdict"], result.json["lift"][0]["delta"]) == (
        0,
        "helps",
        1,
    )
    assert {t["arm"]: "greet" in t["output"] for t in result.json["trials"]} == {
        "with": True,
        "without": False,
    }
    assert [entry["arm"] for entry in ledger(project)[:4]] == ["with", "without", "without", "with"]


def test_a_design_too_small_to_decide_is_warned_of(project):
    project.skill()
    assert "too small" in run(project, WITH_SKILL, "--baseline", skill="./skill").stderr


@pytest.mark.parametrize("other", ["HEAD", "old"])
def test_against_another_version(project, other):
    project.skill(body="Say hello.")
    project.skill("old", body="Say hello.")
    commit(project)
    project.skill()
    result = run(project, WITH_SKILL, "--against", other, skill="./skill")
    assert [(t["arm"], t["verdict"]) for t in result.json["trials"]] == [
        ("with", "pass"),
        ("against", "fail"),
    ]
    assert run(project, WITH_SKILL, "--against", "nowhere", skill="./skill").code == 2


@pytest.mark.parametrize(
    ("rate", "fails", "code", "played"),
    [(0, "false", 0, 8), (1, "false", 0, 12), (0.75, "false", 0, 9), (1, "[ $n = 10 ]", 1, 10)],
)
def test_until_decided_stops_each_arm_once_its_answer_is_in(project, rate, fails, code, played):
    project.skill()
    act = "[ -d .agents/skills/greet ] || exit 0; " + counting(project, f"{fails} || {FIX}")
    flags = "--baseline", "--until-decided", "--trials", 12
    result = run(project, act, *flags, skill="./skill", min_pass_rate=rate)
    arms = [trial["arm"] for trial in result.json["trials"]]
    assert (result.code, arms.count("with"), arms.count("without")) == (code, played, 8)
    assert (result.json["lift"][0]["verdict"], result.json["lift"][0]["delta"]) == ("helps", 1)


@pytest.mark.parametrize(("rate", "code"), [(0.8, 0), (0.81, 1)])
def test_confirm_gates_on_all_trials_and_names_the_flaky(project, rate, code):
    result = run(
        project, counting(project, f"[ $n != 1 ] && {FIX}"), "--confirm", 4, min_pass_rate=rate
    )
    assert (result.code, [t["verdict"] for t in result.json["trials"]]) == (
        code,
        ["fail"] + ["pass"] * 4,
    )
    assert "flaky" in result.stderr.lower()
    assert len(run(project, FIX, "--confirm", 4).json["trials"]) == 1


def test_errors_are_counted_apart_and_a_known_failure_fails_no_run(project):
    assert run(project, counting(project, f"[ $n = 1 ] && exit 1; {FIX}"), "--trials", 2).code == 3
    assert run(project, "true", known_failure=True).code == 0


def test_builtin_players_skip_what_they_cannot_do(project):
    project.write("solve.sh", f"{FIX}; echo Solved.")
    keys = {
        "solution": "./solve.sh",
        "budget": {"max_total_tokens": 1},
        "should_not": [{"command.ran": {"matches": "rm"}}],
    }
    write_scenario(project, should=[VERIFY, {"tool.called": {"tool": "Edit"}}], **keys)
    reference, noop = project.aes(
        "run", "s.yaml", "--agent", "reference", "--agent", "noop", "--json"
    ).json["trials"]
    assert [check["verdict"] for check in reference["checks"]] == [
        "pass",
        "skipped",
        "pass",
        "pass",
    ]
    assert (reference["verdict"], reference["output"], noop["verdict"]) == (
        "pass",
        "Solved.",
        "fail",
    )
    write_scenario(project, should=[{"tool.called": {"tool": "Edit"}}])
    assert project.aes("run", "s.yaml", "--agent", "noop", "--json").outcome == (
        "error",
        "unobserved",
    )


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "--agent"),
        (["--agent", "cluade"], "Did you mean `claude`"),
        (["--agent", "codex"], "codex"),
        (["--agent", "cmd:./nothing.sh"], "not found"),
        (["--agent", "cmd:'"], "quote"),
        (["--agent", "reference"], "solution"),
        (["--agent", "noop", "--id", "t"], "no scenario has the id"),
        (["--agent", "noop", "--tag", "t"], "no scenario has the tag"),
        (["--agent", "noop", "--trials", "0"], "--trials"),
        (["--agent", "noop", "--baseline"], "nothing to compare"),
        (["--agent", "noop", "--shard", "3/2"], "I/N"),
    ],
)
def test_bad_input_exits_2_before_a_run_is_stored(project, flags, said):
    write_scenario(project)
    result = project.aes("run", "s.yaml", "--json", *flags)
    assert (result.code, said in result.stderr, bool(result.json["errors"])) == (2, True, True)
    assert not list(project.out.glob("runs/*"))


@pytest.mark.parametrize(
    "line",
    [
        "sh agent.sh",
        "./agent.sh > /dev/null",
        "X=1 ./agent.sh",
        "(./agent.sh);true",
        "sed -i.bak s/login/dashboard/ app.js",
    ],
)
def test_command_lines(project, line):
    write_scenario(project)
    doer(project, FIX)
    mine = project.write("app.js", "login")
    assert project.aes("run", "s.yaml", "--agent", f"cmd:{line}", "--json").outcome == (
        "pass",
        None,
    )
    assert mine.read_text() == "login"


def test_a_shell_line_names_its_script_in_a_folder_with_a_space(project):
    script = project.script("my agents/agent.sh", FIX)
    argv = command_line("A=./agent.sh ./agent.sh>/dev/null", script.parent)
    assert argv == ["sh", "-c", f"A=./agent.sh '{script}'>/dev/null"]
    assert named_files(argv) == [str(script)]


def planned(project, *flags):
    result = project.aes("run", ".", "--dry-run", "--json", *flags)
    return sorted(scenario["id"] for scenario in result.json.get("scenarios", ()))


def test_filters_holdout_and_changed_since(project):
    should = [{"output.contains": {"text": "x"}}]
    for name in ("a", "b"):
        project.skill(name, name=name)
        project.write(
            f"{name}/evals/{name}1.yaml", {"prompt": "p", "should": should, "tags": [name]}
        )
    project.write("a/evals/a2.yaml", {"prompt": "p", "should": should})
    project.write("a/evals/holdout/h.yaml", {"prompt": "p", "should": should})
    commit(project)
    assert (planned(project), planned(project, "--holdout")) == (
        ["a1", "a2", "b1"],
        ["a1", "a2", "b1", "h"],
    )
    assert (planned(project, "--id", "a*"), planned(project, "--tag", "b")) == (
        ["a1", "a2"],
        ["b1"],
    )
    unchanged = ["run", ".", "--agent", "noop", "--changed-since", "HEAD"]
    assert (project.aes(*unchanged).code, project.aes(*unchanged, "--allow-empty").code) == (2, 0)
    project.write("a/evals/a2.yaml", {"prompt": "q", "should": should})
    assert planned(project, "--changed-since", "HEAD") == ["a2"]
    project.write("b/references/new.md", "new")
    assert planned(project, "--changed-since", "HEAD") == ["a2", "b1"]


def test_reuse_takes_over_only_unchanged_trials(project):
    project.skill()

    def played(*flags):
        (project.root / "count").write_text("")
        result = run(project, counting(project, FIX), *flags, skill="./skill")
        assert result.code == 0
        return (project.root / "count").read_text().count("x"), len(result.json["trials"])

    assert played("--trials", 2, "--baseline") == (4, 4)
    assert played("--trials", 3, "--baseline", "--reuse", "latest") == (2, 6)
    project.skill(body="Edited.")
    assert played("--trials", 3, "--baseline", "--reuse", "latest") == (3, 6)
    assert project.aes("regrade", "latest").code == 0
    project.write("fixture/new.txt")
    assert played("--reuse", "latest") == (1, 1)
    assert project.aes("verify").code == 0


def test_defaults_come_from_aes_yaml(project):
    write_scenario(project)
    project.write("aes.yaml", {"defaults": {"agent": "noop", "trials": 2, "out": "results"}})
    result = project.aes("run", "../s.yaml", "--json", cwd=project.root / "fixture")
    assert (len(result.json["trials"]), (project.root / "results/evidence.jsonl").exists()) == (
        2,
        True,
    )


def test_a_resumed_trial_keeps_its_arm(project):
    project.skill()
    project.skill("old", body="Say hello.")
    write_scenario(project, skill="./skill", should=[{"output.contains": {"text": "Ahoy"}}])
    result = project.aes("run", "s.yaml", "--agent", "host", "--against", "old", "--json")
    for move in result.json["moves"]:
        skill = Path(move["workspace"], ".agents/skills/greet/SKILL.md").read_text()
        reply = ["--move", move["id"], "--reply", "-", "--json"]
        result = project.aes("resume", "latest", *reply, stdin=json.dumps({"message": skill}))
    arms = {trial["arm"]: trial["verdict"] for trial in result.json["trials"]}
    assert arms == {"with": "pass", "against": "fail"}


def test_a_key_in_a_players_command_line_is_not_stored(project):
    key = {"MY_TOKEN": "tok-0123456789"}
    write_scenario(
        project, steps=[{"goal": "Greet."}], should=[{"output.contains": {"text": "15"}}]
    )
    command = ["sh", "-c", "echo $0; echo $0 | wc -c", key["MY_TOKEN"]]
    project.write("aes.yaml", {"players": {"mine": {"command": command}}})
    project.aes("run", "s.yaml", "--agent", "mine", "--user", "host", env=key)
    for number, reply in enumerate(({"message": "Hi."}, {"done": True}), 1):
        flags = ["--move", f"1-user-1.{number}", "--reply", "-"]
        result = project.aes("resume", "latest", *flags, stdin=json.dumps(reply), env=key)
    assert (result.code, b"tok-0123" in stored_bytes(project)) == (0, False)


def test_checks_that_hold_without_work_are_warned_of_before_paying(project):
    should = [
        {"file.contains": {"path": "app.js", "text": "login"}},
        {"output.contains": {"text": "Fix"}},
    ]
    said = run(project, "cat", should=should).stderr
    assert "true of the bare fixture" in said and "true of the prompt" in said


def test_a_doer_may_use_the_files_beside_its_script_but_not_the_answers(project):
    project.write("helper.sh", FIX)
    body = '. "$(dirname "$0")/helper.sh"; cat "$(dirname "$0")/s.yaml" 2>&1; true'
    require_bubblewrap()
    result = run(project, body, sandbox="bwrap")
    assert (result.code, "prompt" in result.trial["output"]) == (0, False)


def test_a_call_that_no_mock_answers_is_reported(project):
    mocks = [{"name": "gh", "kind": "command", "replies": [{"when": "^pr", "stdout": ""}]}]
    assert "s: gh repo delete" in run(project, f"gh repo delete; {FIX}", mocks=mocks).stderr


def test_a_default_that_no_scenario_uses_and_a_misspelt_player_show_in_a_dry_run(project):
    write_scenario(project, scenarios=[{"should": [{"file.exists": {"path": "new"}}]}])
    assert "`should` is never used" in project.aes("run", "s.yaml", "--dry-run").stderr
    assert project.aes("run", "s.yaml", "--dry-run", "--agent", "cluade").code == 2


def test_a_comma_in_unquoted_text_gets_its_own_mend(project):
    project.write("s.yaml", "prompt: Go.\nshould: [{output.contains: {text: Hi, dear user}}]\n")
    assert "in quotes" in project.aes("run", "s.yaml", "--dry-run").stderr
