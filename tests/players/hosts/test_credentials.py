"""Which of the user's credentials a host is handed. No host is started."""

import json
import os

import pytest

from eval_sandbox.model.moves import Move
from eval_sandbox.players.hosts import load_host
from eval_sandbox.players.hosts.arguments import Arguments
from eval_sandbox.players.hosts.host import Launch
from eval_sandbox.players.hosts.streams.endings import ending_of
from tests.support.hosts import HOSTS
from tests.support.streams import new_sandbox

SECRETS = {"AWS_SECRET_ACCESS_KEY": "made-up-aws", "AZURE_CLIENT_SECRET": "made-up-azure"}
KEYS = ("ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY")


@pytest.fixture
def set_up(project, monkeypatch):
    """Give the user these variables and no others, and set a host up for a move."""
    for name in list(os.environ):
        monkeypatch.delenv(name)
    monkeypatch.chdir(project.root)

    def set_up(name="claude", endpoint=None, **variables):
        for variable, value in {**project.env, **variables}.items():
            monkeypatch.setenv(variable, str(value))
        host = load_host(name)
        if endpoint:
            host.use_endpoint(endpoint)
        launch = Launch(Move("1", "judge", "", 60), new_sandbox(project.tmp), "", Arguments([]))
        host.set_up(launch)
        return host, launch

    return set_up


@pytest.mark.parametrize(
    ("switch", "value", "passed"),
    [
        ("BEDROCK", "0", []),
        ("BEDROCK", "false", []),
        ("BEDROCK", "True", ["AWS_SECRET_ACCESS_KEY"]),
        ("MANTLE", "1", ["AWS_SECRET_ACCESS_KEY"]),
        ("FOUNDRY", "on", ["AZURE_CLIENT_SECRET"]),
    ],
)
def test_a_switch_that_is_on_brings_its_own_clouds_credentials(set_up, switch, value, passed):
    host, launch = set_up(**SECRETS, **{f"CLAUDE_CODE_USE_{switch}": value})
    assert [name for name in SECRETS if name in launch.env] == passed
    assert bool(host.login_sign()) == bool(passed)


def test_variables_that_lead_to_the_model_come_from_claudes_settings_too(project, set_up):
    wanted = {"https_proxy": "http://127.0.0.1:9", "CLAUDE_CODE_CERT_STORE": "system"}
    wanted |= {"CLAUDE_CODE_USE_FOUNDRY": "1", "AZURE_TENANT_ID": "tenant"}
    project.write(project.home / ".claude/settings.json", {"env": {**wanted, "SHOP": "x"}})
    cache = {"RefreshToken": {"one": {"secret": "made-up-refresh"}}}
    project.write(project.home / ".azure/msal_token_cache.json", cache)
    _, launch = set_up()
    assert wanted.items() <= launch.env.items()
    assert "SHOP" not in launch.env
    assert json.loads((launch.sandbox.home / ".azure/msal_token_cache.json").read_text()) == cache
    assert "made-up" not in launch.sandbox.secrets.redact("made-up-refresh")


def test_files_that_aws_variables_name_are_readable_and_redacted(project, set_up):
    profile = "[{0}]\nregion = eu-central-1\naws_secret_access_key = made-up-{0}\n"
    named = {
        "AWS_CONFIG_FILE": project.write("config", '[one]\naws_secret_access_key = "made-up-one"'),
        "AWS_SHARED_CREDENTIALS_FILE": project.write("keys", "".join(map(profile.format, "ab"))),
        "AWS_WEB_IDENTITY_TOKEN_FILE": project.write("token", "made-up.identity.token\n"),
    }
    _, launch = set_up(CLAUDE_CODE_USE_BEDROCK=1, **{n: p.name for n, p in named.items()})
    assert all(launch.env[name] == str(path) in launch.readable for name, path in named.items())
    redacted = launch.sandbox.secrets.redact("".join(p.read_text() for p in named.values()))
    assert "made-up" not in redacted
    assert "eu-central-1" in redacted


@pytest.mark.parametrize(
    ("name", "file", "key"),
    [
        ("claude", ".claude/.credentials.json", "ANTHROPIC_API_KEY"),
        ("codex", ".codex/auth.json", "CODEX_API_KEY"),
        ("gemini", ".gemini/oauth_creds.json", "GEMINI_API_KEY"),
    ],
)
@pytest.mark.parametrize(("has_login", "has_key"), [(True, True), (True, False), (False, True)])
def test_a_key_that_overrides_a_login_is_named(
    project, set_up, name, file, key, has_login, has_key
):
    if has_login:
        project.write(project.home / file, {"tokens": {"refresh_token": "made-up"}})
    host, _ = set_up(name, **({key: "made-up"} if has_key else {}))
    assert host.overriding_key() == (key if has_login and has_key else None)


@pytest.mark.parametrize("name", HOSTS)
def test_a_host_that_asks_the_stub_gets_none_of_the_users_keys(set_up, name):
    keys = dict.fromkeys(KEYS, "made-up-key")
    _, launch = set_up(name, "http://127.0.0.1:9", CLAUDE_CODE_USE_BEDROCK=1, **keys, **SECRETS)
    assert "made-up" not in str(launch.env)


@pytest.mark.parametrize(
    ("message", "ending"),
    [
        ("This client is no longer supported for Gemini Code Assist for individuals.", "login"),
        ("status 429: Request too large for m on tokens per min", "crashed"),
        ("status 403: m requires moderation. Your input was flagged", "crashed"),
    ],
)
def test_a_refusal_stops_the_run_only_when_the_login_is_at_fault(message, ending):
    assert ending_of(message) == ending
