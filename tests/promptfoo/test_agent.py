import json
import os
from pathlib import Path

import pytest

from eval_sandbox.promptfoo.assertions import get_assert
from tests.support.promptfoo import FIX, FIXED, item, metric, write_agent

VERIFY = {"run": "./verify.sh"}


def evidence_of(response):
    return json.loads(Path(response["metadata"]["evidencePath"]).read_text())


def test_a_trial_gives_metadata_evidence_and_a_ledger_entry(project, plugin):
    ran = item(type="command_execution", command="ls", exit_code=0, status="completed")
    changes = [{"path": "app.js", "kind": "update"}]
    write_agent(project, events=[ran, item(type="file_change", changes=changes)])
    plugin.variables |= {"skill": "fixer", "kind": "positive", "__evalId": "eval-1"}
    plugin.variables["preconditions"] = [{"verifier.fails": VERIFY}]
    plugin.variables["should"] = [{"verifier.succeeds": VERIFY}]
    response = plugin.call()
    metadata, evidence = response["metadata"], evidence_of(response)
    assert "error" not in response
    assert response["output"] == evidence["output"] == "Done."
    assert response["tokenUsage"]["total"] == evidence["usage"]["totalTokens"] == 110
    assert (metadata["skill"], metadata["kind"]) == ("fixer", "positive")
    assert metadata["preconditionsPassed"] and metadata["preconditionResults"][0]["pass"]
    assert Path(metadata["worldPath"], "app.js").read_text() == "fixed\n"
    assert (project.root / "fixture/app.js").read_text() == "broken\n"
    assert evidence["filesWritten"] == [{"path": "app.js", "op": "modify"}]
    assert [call["tool"] for call in evidence["toolCalls"]] == ["Bash", "Edit"]
    commands = [(Path(c["command"]).name, c["exitCode"]) for c in evidence["commands"]]
    assert commands == [("verify.sh", 1), ("ls", 0), ("agent.sh", 0), ("verify.sh", 0)]
    graded = plugin.grade(response)
    assert (graded["pass"], graded["score"], len(graded["componentResults"])) == (True, 1, 2)
    assert plugin.ledger() == [("pass", None)]
    assert project.aes("verify").code == 0
    assert Path(metadata["aes"]["report"]).is_file()
    assert [path.name for path in project.tmp.iterdir()] == [Path(metadata["runDir"]).name]


def test_failed_checks_are_all_named(project, plugin):
    write_agent(project, "touch stray")
    plugin.variables["should_not"] = [{"file.changes_outside_scope": {"scope": ["app.js"]}}]
    response = plugin.call()
    graded = plugin.grade(response)
    assert "error" not in response and (graded["pass"], graded["score"]) == (False, 0)
    assert "file.contains" in graded["reason"] and "stray" in graded["reason"]


def test_a_budget_is_graded_apart_from_the_checks(plugin):
    plugin.assertions.append(metric("skill.budget", maxTotalTokens=109))
    response = plugin.call()
    assert plugin.ledger() == [("fail", "budget")]
    assert plugin.grade(response)["pass"]
    used = {"Total": 110, "Prompt": 100, "Completion": 10, "Cached": 40}
    for name, count in used.items():
        for limit in (count - 1, count):
            graded = plugin.grade(response, "skill.budget", **{f"max{name}Tokens": limit})
            assert graded["pass"] == (limit == count), graded
    assert "no limit" in plugin.grade(response, "skill.budget")["reason"]
    assert "maxTotalTokens" in plugin.grade(response, "skill.budget", maxTotalToken=5)["reason"]


@pytest.mark.parametrize(
    ("agent", "variables", "cause"),
    [
        (
            {"ending": {"type": "turn.failed", "error": {"message": "401 Unauthorized"}}},
            {},
            "outage",
        ),
        ({"body": f"{FIX}; exit 3"}, {}, "crashed"),
        ({}, {"preconditions": FIXED}, "precondition"),
        ({}, {"should": [{"file.not_modified": {"path": "typo.js"}}]}, "unobserved"),
        ({"ending": {"type": "turn.completed"}}, {}, "unobserved"),
    ],
)
def test_what_could_not_be_judged_is_a_provider_error(project, plugin, agent, variables, cause):
    write_agent(project, **agent)
    plugin.variables |= variables
    plugin.assertions.append(metric("skill.budget", maxTotalTokens=1000))
    response = plugin.call()
    assert f"({cause})" in response["error"]
    assert response["metadata"]["rateLimitRetryable"] is False
    assert response["metadata"]["preconditionsPassed"] == (cause != "precondition")
    assert not plugin.grade(response)["pass"]
    assert plugin.ledger() == [("error", cause)]


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"fixture": "./fixtures"}, "fixtures"),
        ({"should": [{"file.contain": {"path": "a", "text": "b"}}]}, "`file.contains`"),
        ({"should": [], "preconditions": [{"verifier.fails": VERIFY}]}, "nothing to grade"),
    ],
)
def test_bad_input_is_refused_before_the_agent_starts(plugin, variables, said):
    plugin.variables |= variables
    assert said in plugin.call()["error"]
    assert plugin.ledger() == []


@pytest.mark.parametrize("cause", ["tampering", "timeout"])
def test_tampering_and_time_outs_never_pass(project, plugin, cause):
    write_agent(project, "echo 'exit 0' > verify.sh" if cause == "tampering" else "sleep 60")
    plugin.config["timeoutMs"] = 300 if cause == "timeout" else 60_000
    plugin.variables["should"] = [{"verifier.succeeds": VERIFY}]
    response = plugin.call()
    assert "error" not in response and plugin.grade(response)["reason"].startswith(cause)
    plugin.assertions = [{"type": "not-contains", "value": "sorry"}]
    assert cause in plugin.call()["error"]


def test_a_test_with_only_promptfoos_assertions_runs_and_its_run_says_so(project, plugin):
    del plugin.variables["should"]
    plugin.assertions = [{"type": "contains", "value": "Done"}]
    response = plugin.call()
    assert response["output"] == "Done." and "error" not in response
    assert any("--no-cache" in warning for warning in response["metadata"]["warnings"])
    assert "no checks" in plugin.grade(response)["reason"]
    (run,) = project.out.glob("runs/*/run.json")
    assert "leaves out 1 assertion" in run.read_text()


def test_a_trial_ends_before_promptfoos_time_limit_and_the_next_one_runs(project, plugin):
    write_agent(project, "sleep 60")
    plugin.config["timeout"] = 2000
    assert "Promptfoo's time limit" in plugin.call()["error"]
    assert list(project.tmp.iterdir()) == []
    write_agent(project)
    del plugin.config["timeout"]
    assert plugin.grade(plugin.call())["pass"]


@pytest.mark.parametrize(
    ("tool", "arguments", "settings"),
    [
        ("read_mcp_resource", {"uri": "skill://brand-voice/SKILL.md"}, {}),
        ("load_brand_voice_skill", {}, {}),
        ("get_brand_voice", {}, {"mcpTool": {"toolPatterns": ["^get_(?<skill>.+)$"]}}),
    ],
)
def test_a_skill_loads_over_mcp(project, plugin, tool, arguments, settings):
    call = {"server": "skills", "tool": tool, "arguments": arguments, "status": "completed"}
    write_agent(project, events=[item(type="mcp_tool_call", result={"content": []}, **call)])
    plugin.config["skillEvidence"] = settings
    wanted = {"should_include": ["brand-voice"], "delivery": "mcp", "server": "skills"}
    plugin.variables["should"] = [{"skill.loaded": wanted}]
    response = plugin.call()
    assert plugin.grade(response)["pass"]
    (load,) = evidence_of(response)["skillsLoaded"]
    assert (load["skill"], load["delivery"], load["source"]) == ("brand-voice", "mcp", tool)


@pytest.mark.parametrize("edited", ["skills/fixer/SKILL.md", "fixture/new.txt", "agent.sh", None])
def test_a_cached_answer_is_refused_after_an_edit(project, plugin, edited):
    project.skill("skills/fixer")
    cached = plugin.call() | {"cached": True}
    assert plugin.grade(cached)["pass"]
    if edited:
        project.write(edited, "edited")
    else:
        plugin.variables["should"] = [{"file.exists": {"path": "app.js"}}]
    graded = plugin.grade(cached)
    assert not graded["pass"] and "--no-cache" in graded["reason"]
    assert not plugin.grade(cached, "skill.budget", maxTotalTokens=1000)["pass"]


def test_a_run_folder_can_be_graded_again_by_other_checks(plugin, monkeypatch):
    monkeypatch.setenv("AGENT_SKILL_EVALS_RUN_DIR", plugin.call()["metadata"]["runDir"])
    for should, passes in ((FIXED, True), ([{"file.not_modified": {"path": "app.js"}}], False)):
        graded = get_assert("", {"vars": {"should": should}, **metric("skill.test")})
        assert graded["pass"] == passes and "app.js" in graded["reason"]


def test_old_run_folders_are_removed(plugin):
    old, recent = (Path(plugin.call()["metadata"]["runDir"]) for _ in range(2))
    os.utime(old / "agent-skill-evals-meta.json", (0, 0))
    plugin.call()
    assert (old.exists(), recent.exists()) == (False, True)


def test_a_response_can_be_written_as_utf8_whatever_the_agent_named_its_files(project, plugin):
    write_agent(project, "touch \"$(printf 'bad\\377')\" || touch bad")
    plugin.variables["should_not"] = [{"file.changes_outside_scope": {"scope": ["app.js"]}}]
    assert b"bad" in json.dumps(plugin.call(), ensure_ascii=False).encode()


def test_warnings_are_said_once_and_never_on_stdout(plugin, capfd):
    del plugin.config["adapter"]
    plugin.call()
    response = plugin.call()
    out, err = capfd.readouterr()
    assert out == "" and err.count("No `adapter` fits") == 1
    assert "toolCalls" not in evidence_of(response)
