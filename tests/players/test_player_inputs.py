"""A player's description shows a change of its model's settings, and hides a change of key."""

import pytest

from eval_sandbox.players.registry import make_player


@pytest.mark.parametrize(
    ("name", "shaping", "key"),
    [
        ("claude", "CLAUDE_CODE_EFFORT_LEVEL", "ANTHROPIC_API_KEY"),
        ("claude", "ANTHROPIC_DEFAULT_SONNET_MODEL", "ANTHROPIC_AUTH_TOKEN"),
        ("codex", "OPENAI_BASE_URL", "CODEX_API_KEY"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"),
        ("pi", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY"),
        ("openai:m", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    ],
)
def test_a_setting_is_an_input_and_a_key_is_not(project, monkeypatch, name, shaping, key):
    project.script(f"bin/{name}", "echo 999.0.0")
    monkeypatch.setattr("os.environ", {**project.env, "PATH": f"{project.root}/bin:/usr/bin:/bin"})
    monkeypatch.chdir(project.root)

    def inputs(port, secret):
        monkeypatch.setenv(shaping, f"http://127.0.0.1:{port}")
        monkeypatch.setenv(key, secret)
        return make_player(name, {}, project.root).describe().inputs

    assert inputs(1, "first") == inputs(1, "second") != inputs(2, "first")
