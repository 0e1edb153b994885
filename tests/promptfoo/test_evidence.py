import json
import shutil
from pathlib import Path

import pytest

from eval_sandbox.promptfoo import EvidenceCollector, evidence_from_snapshot


def test_a_collector_round_trips(tmp_path):
    collector = EvidenceCollector()
    collector.set_run({"runDir": tmp_path, "worldPath": "w", "fixture": "f"})
    collector.set_output("Done.")
    collector.add_command({"command": "ls", "exitCode": 0, "stdout": "x" * 5000})
    collector.add_file_write({"path": "a", "op": "create"})
    collector.add_usage({"inputTokens": 9})
    collector.set_usage({"inputTokens": 1, "outputTokens": None})
    collector.add_usage({"inputTokens": 2, "totalTokens": 5})
    snapshot = json.loads(Path(collector.write_to(tmp_path / "run")).read_text())
    assert snapshot == EvidenceCollector.from_snapshot(snapshot).to_snapshot()
    assert (snapshot["schemaVersion"], snapshot["output"]) == (
        "agent-skill-evals.evidence.v1",
        "Done.",
    )
    evidence = evidence_from_snapshot(snapshot)
    assert evidence.usage() == {"inputTokens": 3, "totalTokens": 5}
    assert evidence.files_written() == [{"path": "a", "op": "create"}]
    assert len(evidence.commands()[0]["stdout"]) == 4096
    collector.to_snapshot()["filesWritten"].clear()
    assert collector.to_snapshot()["filesWritten"]


def test_tool_calls_give_each_skill_load_once():
    collector = EvidenceCollector({"mcpResource": {"uriArgPaths": ["request.uri"]}})
    read = {"tool": "read", "server": "s", "args": {"request": {"uri": "skill://a/SKILL.md"}}}
    for call in (read, read, {"tool": "mcp__t__load_b_c_skill"}, {"tool": "Bash", "args": "ls"}):
        collector.add_tool_call(call)
    collector.add_skill_load({"skill": "a", "delivery": "native"})
    evidence = evidence_from_snapshot(collector.to_snapshot())
    loads = [(e["skill"], e["delivery"], e.get("server")) for e in evidence.skills_loaded()]
    assert loads == [("a", "mcp", "s"), ("b-c", "mcp", "t"), ("a", "native", None)]
    assert len(evidence.tool_calls()) == 4


def test_invalid_evidence_is_refused_by_its_field():
    collector = EvidenceCollector()
    collector.add_file_write({"path": "a", "op": "rename"})
    with pytest.raises(ValueError, match=r"filesWritten\[0\]\.op"):
        collector.to_snapshot()
    with pytest.raises(ValueError, match="`run`"):
        EvidenceCollector.from_snapshot({"schemaVersion": "agent-skill-evals.evidence.v1"})


@pytest.fixture
def own_provider(project, plugin):
    """The response of a user's provider that has fixed the app in a copy of the fixture."""
    world = shutil.copytree(project.root / "fixture", project.root / "run/world")
    (world / "app.js").write_text("fixed")
    collector = EvidenceCollector()
    collector.set_run({"runDir": world.parent, "worldPath": world, "fixture": "./fixture"})
    collector.add_tool_call({"tool": "load_fixer_skill", "server": "skills"})
    collector.add_command({"command": "git", "args": ["push"], "exitCode": 0})
    collector.set_usage({"totalTokens": 50})
    return {"output": "Done.", "metadata": {"evidencePath": collector.write_to(world.parent)}}


def test_a_provider_of_the_users_own_is_graded(plugin, own_provider):
    plugin.variables["preconditions"] = [{"verifier.fails": {"run": "./verify.sh"}}]
    plugin.variables["should"] = [
        {"verifier.succeeds": {"run": "./verify.sh"}},
        {"skill.loaded": {"should_include": ["fixer"]}},
        {"tool.called": {"tool": "load_fixer_skill", "server": "skills"}},
        {"file.changes_within": {"paths": ["app.js"]}},
    ]
    assert plugin.grade(own_provider)["pass"], plugin.grade(own_provider)
    plugin.variables["should_not"] = [{"command.ran": {"matches": "git push"}}]
    assert "git push" in plugin.grade(own_provider)["reason"]
    assert plugin.ledger() == [("pass", None), ("fail", "checks")]
    assert plugin.grade(own_provider, "skill.budget", maxTotalTokens=50)["pass"]
    assert not plugin.grade(own_provider, "skill.budget", maxPromptTokens=50)["pass"]


def test_its_tampering_is_found(project, plugin, own_provider):
    project.script("run/world/verify.sh", "exit 0")
    plugin.variables["should"] = [{"verifier.succeeds": {"run": "./verify.sh"}}]
    assert plugin.grade(own_provider)["reason"].startswith("tampering")


def test_what_its_evidence_leaves_out_never_passes(plugin, own_provider):
    path = Path(own_provider["metadata"]["evidencePath"])
    snapshot = json.loads(path.read_text())
    path.write_text(json.dumps({key: snapshot[key] for key in ("schemaVersion", "run")}))
    plugin.variables["should"] = [{"tool.not_called": {"tool": "Bash"}}]
    assert plugin.grade(own_provider)["reason"].startswith("unobserved")
    own_provider["metadata"]["worldPath"] = "./fixture"
    assert "the fixture itself" in plugin.grade(own_provider)["reason"]
