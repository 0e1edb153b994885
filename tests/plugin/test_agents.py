import json

import pytest

from tests.support.plugin import AGENTS, agent_file
from tests.support.project import REPOSITORY

IN_GEMINI = {
    "Read": "read_file",
    "Glob": "glob",
    "Write": "write_file",
    "Edit": "replace",
    "Bash": "run_shell_command",
}


@pytest.mark.parametrize("role", AGENTS)
def test_both_hosts_get_the_same_agent(role):
    claude, gemini = agent_file(role, "claude"), agent_file(role, "gemini")
    assert claude.name == gemini.name == role
    assert (claude.description, claude.body) == (gemini.description, gemini.body)
    assert [IN_GEMINI[tool] for tool in claude.tools] == gemini.tools


def test_the_speakers_cannot_read_the_criteria_and_the_judge_can_only_read():
    assert agent_file("user").tools == agent_file("adversary").tools == []
    assert agent_file("judge").tools == agent_file("observer").tools == ["read_file"]
    assert agent_file("proposer").tools == ["read_file"]


def test_there_is_no_other_file_that_a_host_would_take_for_an_agent():
    listed = json.loads((REPOSITORY / ".claude-plugin/plugin.json").read_text())["agents"]
    expected = {REPOSITORY / path for path in listed}
    expected |= {REPOSITORY / f"agents/{role}.md" for role in AGENTS}
    assert set((REPOSITORY / "agents").rglob("*.md")) == expected
