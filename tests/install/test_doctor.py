import json

import pytest

from eval_sandbox.model.hosts import HOSTS
from tests.support.hosts import scripted_model


def doctor(project, **env):
    result = project.aes("doctor", "--json", env={"PATH": str(project.root), **env})
    assert result.code == 0
    return result.json


def by_host(rows):
    return {row["host"]: row for row in rows}


def test_a_bare_machine_gets_a_mend_for_everything(project):
    health = doctor(project)
    assert [host["found"] for host in health["hosts"]] == [False] * len(HOSTS)
    assert all("npm install" in host["mends"][0] for host in health["hosts"])
    assert health["sandbox"]["level"] == "copy"
    assert "bubblewrap" in health["sandbox"]["mend"]
    shown = project.aes("doctor", env={"PATH": str(project.root)}).stdout
    assert "Run `aes install gemini`." in shown
    assert shown.count("not found") == len(HOSTS)
    assert "--agent host" in shown


def test_versions_and_logins_are_told_without_showing_a_key(project):
    project.script("claude", f"echo '{HOSTS['claude'].tested_version} (Claude Code)'")
    project.script("codex", "echo codex-cli 9.9.9")
    project.script("gemini", "exit 1")
    health = doctor(project, ANTHROPIC_API_KEY="dummy-key-0123456789")
    claude, codex, gemini = map(by_host(health["hosts"]).get, ("claude", "codex", "gemini"))
    assert (claude["tested"], claude["mends"]) == (True, [])
    assert "ANTHROPIC_API_KEY" in claude["login"]
    assert (codex["version"], codex["tested"], codex["login"]) == ("9.9.9", False, None)
    assert HOSTS["codex"].tested_version in codex["mends"][0] and "codex login" in codex["mends"][1]
    assert (gemini["found"], gemini["version"]) == (True, None)
    assert "dummy-key" not in json.dumps(health)


def test_broken_settings_are_named_and_the_rest_is_still_shown(project):
    project.script("codex", "echo codex-cli 9.9.9")
    project.write(project.home / ".codex/config.toml", "= broken")
    project.write(project.home / ".claude/plugins/installed_plugins.json", '{"plugins": 1}')
    project.write(project.home / ".claude/plugins/known_marketplaces.json", "[")
    health = doctor(project)
    assert "config.toml" in by_host(health["hosts"])["codex"]["mends"][0]
    assert by_host(health["plugins"])["claude"]["state"] == "absent"


def test_it_follows_an_install_as_it_ages(project):
    def state():
        return by_host(doctor(project)["plugins"])["codex"]["state"]

    skill = project.home / ".codex/skills/eval-sandbox"
    project.aes("install", "codex")
    assert state() == "current"
    (skill / "SKILL.md").unlink()
    assert state() == "outdated"
    (skill / "SKILL.md").write_text("mine")
    assert state() == "foreign"


@pytest.mark.slow
def test_it_knows_the_real_hosts(project):
    with scripted_model(project, [], *HOSTS) as model:
        hosts = model.aes("doctor", "--json").json["hosts"]
        assert not model.requests
    assert {host["host"]: host["version"] for host in hosts} == {
        name: info.tested_version for name, info in HOSTS.items()
    }
    assert [host["mends"] for host in hosts] == [[]] * 4
