"""The real `promptfoo eval`, with no network, held against `aes run` on the same files."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.support.hosts import Shell, scripted_model, when
from tests.support.promptfoo import FIX, FIXED, write_agent
from tests.support.tools import require

pytestmark = pytest.mark.slow

OFFLINE = {
    f"PROMPTFOO_DISABLE_{what}": "1"
    for what in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
}
LANGUAGES = {"javascript": ("js", "skill-checks"), "python": ("py", "skill_checks")}
VERDICTS = {0: "pass", 1: "fail", 2: "error"}
"""By Promptfoo's `failureReason`."""


def loader(language, name):
    suffix, static = LANGUAGES[language]
    return f"file://./agent-skill-evals/{static if name == 'static' else name}.{suffix}"


def metric(language, name, **settings):
    config = {"metric": name, "agentSkillEvals": settings}
    return {"type": language, "value": loader(language, "assertions"), "config": config}


def evaluate(model, *flags, **popen):
    """Promptfoo's result of each test by its description, and all that it printed."""
    results = model.project.root.parent / "results.json"
    results.unlink(missing_ok=True)
    argv = [require("promptfoo"), "eval", "--no-progress-bar", "--no-table", "-o", results, *flags]
    done = model.run(argv, env=OFFLINE, **popen)
    assert results.exists(), done
    rows = json.loads(results.read_text())["results"]["results"]
    assert done.code == (0 if all(row["success"] for row in rows) else 100), done
    return {row["testCase"]["description"]: row for row in rows}, done.stdout + done.stderr


def verdicts(rows):
    return {name: VERDICTS[row["failureReason"]] for name, row in rows.items()}


def verdicts_of_aes(model, **popen):
    result = model.aes("run", model.project.root / "promptfooconfig.yaml", "--json", **popen)
    return {trial["scenario"]: trial["verdict"] for trial in result.json["trials"]}


@pytest.fixture
def ready(project):
    project.write("fixture/app.js", "broken\n")
    project.script("fixture/verify.sh", "grep -q fixed app.js")
    project.write(
        "agent-skill-evals/agent.js", 'export { default } from "agent-skill-evals/agent";'
    )
    assert "Replaced agent-skill-evals/agent.js" in project.aes("init", "--promptfoo").stdout
    return project


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_static_config(ready, language):
    ready.skill("sound", "sound")
    ready.skill("broken", "broken", "Read [the guide](references/guide.md).")
    ready.write("cases.yaml", [{"vars": {"prompt": "Go.", "fixture": "fixture", "should": FIXED}}])
    tests = [
        {"description": name, "vars": {"skillPath": f"./{name}", "testsGlob": "./cases.yaml"}}
        for name in ("sound", "broken")
    ]
    config = {"prompts": ["check"], "providers": [loader(language, "static")], "tests": tests}
    config["defaultTest"] = {"assert": [metric(language, "skill.checks")]}
    ready.write("promptfooconfig.yaml", config)
    with scripted_model(ready, []) as model:
        # Neither `aes` nor its Python is on this PATH.
        model.env["PATH"] = os.pathsep.join([os.path.dirname(require("node")), os.defpath])
        rows, _ = evaluate(model, "-c", ready.root / "promptfooconfig.yaml", cwd=ready.home)
        assert verdicts(rows) == {"sound": "pass", "broken": "fail"}, rows
        assert "references/guide.md" in rows["broken"]["error"]
        assert verdicts_of_aes(model) == verdicts_of_aes(model, cwd=ready.home) == verdicts(rows)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_runtime_config_drives_the_real_codex(ready, language):
    verify = {"run": "./verify.sh"}
    provider = {"command": "codex", "args": ["exec", "--json", "--full-auto"]}
    config = {
        "prompts": ["{{prompt}}"],
        "providers": [{"id": loader(language, "agent"), "label": "local", "config": provider}],
        "defaultTest": {
            "vars": {
                "fixture": "./fixture",
                "preconditions": [{"verifier.fails": verify}],
                "should": [{"verifier.succeeds": verify}, {"tool.called": {"tool": "Bash"}}],
                "should_not": [{"file.changes_outside_scope": {"scope": ["app.js"]}}],
            },
            "assert": [
                metric(language, "skill.test"),
                metric(language, "skill.budget", maxTotalTokens=100_000),
                {"type": "contains", "value": "Done"},
            ],
        },
        "tests": ["file://cases.yaml"],
    }
    prompts = {"mends": "Mend the app, please.", "idles": "Look at the app, please."}
    ready.write("cases.yaml", [{"description": n, "vars": {"prompt": prompts[n]}} for n in prompts])
    ready.write("promptfooconfig.yaml", config)
    script = when(prompts["mends"], [Shell(FIX), "Done."], "Done.")
    with scripted_model(ready, script, "codex") as model:
        rows, printed = evaluate(model)
        assert verdicts(rows) == {"mends": "pass", "idles": "fail"}, rows
        assert "verifier.succeeds" in rows["idles"]["error"]
        assert "--full-auto" in printed
        used = sum(row["response"]["tokenUsage"]["total"] for row in rows.values())
        assert used == model.usage["total"]
        ledger = map(json.loads, (ready.out / "evidence.jsonl").read_text().splitlines())
        entered = {e["scenario"]: e["verdict"] for e in ledger if e["kind"] == "trial"}
        assert entered == verdicts(rows) and model.aes("verify").code == 0
        elsewhere = {"cwd": ready.home} if language == "python" else {}
        assert verdicts_of_aes(model, **elsewhere) == verdicts(rows)


def test_one_line_loaders_keep_the_workspace_for_assertions_and_pass_no_stale_answer(ready):
    ready.write("agent.py", "from eval_sandbox.promptfoo.agent import *")
    ready.write("check.py", "from eval_sandbox.promptfoo.assertions import get_assert")
    ready.skill("skills/mender")
    ready.write("fixture/large.bin", bytes(2_000_000))
    world = "__import__('os').path.exists(context['metadata']['worldPath'] + '/large.bin')"
    assertions = [
        {"type": "python", "value": "file://check.py", "config": {"metric": "skill.test"}},
        {"type": "python", "value": world},
    ]
    test = {"description": "t", "vars": {"fixture": "fixture", "should": FIXED}}
    provider = {
        "id": "file://agent.py",
        "config": {"adapter": "codex-json", "command": "./agent.sh"},
    }
    config = {"prompts": ["Mend the app."], "providers": [provider]}
    ready.write("promptfooconfig.yaml", config | {"tests": [test | {"assert": assertions}]})
    ready.write("aes.yaml", {"defaults": {"sandbox": "copy"}})
    write_agent(ready, f"grep -q Ahoy '{ready.root}/skills/mender/SKILL.md' && {FIX}")
    with scripted_model(ready, []) as model:
        folders = [os.path.dirname(sys.executable), os.path.dirname(require("node")), os.defpath]
        model.env["PATH"] = os.pathsep.join(folders)
        rows, _ = evaluate(model)
        assert verdicts(rows) == {"t": "pass"}, rows
        assert not Path(rows["t"]["response"]["metadata"]["worldPath"]).exists()
        ready.skill("skills/mender", body="Do nothing.")
        rows, _ = evaluate(model)
        assert verdicts(rows) == {"t": "fail"}, rows


def test_a_test_pack_drives_the_real_codex(ready):
    ready.skill("skills/mender", "mender", "MEND WITH CARE")
    expect = [*FIXED, {"file.changes_within": {"paths": ["app.js"]}}, {"turn.count": {"min": 2}}]
    case = {"prompt": "Mend the app.", "fixture": "../fixture", "expect": expect}
    case |= {"conversation": {"scripted_user": ["Thanks."]}, "budget": {"max_total_tokens": 99_000}}
    ready.write("tests/pack.yaml", {"skill": "../skills/mender", "tests": [case]})
    with scripted_model(
        ready, when("MEND WITH CARE", [Shell(FIX), "Done."], "No."), "codex"
    ) as model:
        result = model.aes("run", "tests/pack.yaml", "--agent", "codex", "--json")
    assert result.outcome == ("pass", None), result.stderr
