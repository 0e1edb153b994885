"""Made-up subscription logins whose access token has expired, and a server that refreshes them."""

import base64
import json
import time

OLD, NEW, FRESH_ACCESS = "refresh-token-old", "refresh-token-new", "access-token-fresh"


def _jwt(name, expires):
    account = {"chatgpt_account_id": "account-1", "chatgpt_plan_type": "plus"}
    claims = {"exp": expires, "email": "a@example.invalid", "https://api.openai.com/auth": account}
    body = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"e30.{body}.{name}"


def log_in(model, host):
    """Replace the host's key by a stored login. Gives its file and the refresh requests."""
    for key in ("ANTHROPIC_API_KEY", "SCRIPTED_KEY", "GEMINI_API_KEY"):
        model.env.pop(key, None)
    answer = {"access_token": FRESH_ACCESS, "refresh_token": NEW, "expires_in": 28800}
    refreshes = []

    def refresh(body):
        refreshes.append(body)
        works = OLD.encode() in body and len(refreshes) == 1
        return (200, answer) if works else (400, {"error": "invalid_grant"})

    if host == "claude":
        model.stand_in_for("platform.claude.com", "api.anthropic.com")
        model.routes["/v1/oauth/token"] = refresh
        answer["scope"] = "user:inference user:profile"
        login = {"accessToken": "access-token-stale", "refreshToken": OLD, "expiresAt": 1000}
        login["scopes"] = answer["scope"].split()
        path = model.write_home(".claude/.credentials.json", {"claudeAiOauth": login})
    elif host == "codex":
        model.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{model.url}/token"
        model.routes["/token"] = refresh
        answer["access_token"] = _jwt(FRESH_ACCESS, int(time.time()) + 28800)
        config = model.project.home / ".codex/config.toml"
        text = config.read_text().replace('env_key = "SCRIPTED_KEY"', "requires_openai_auth = true")
        config.write_text(f'chatgpt_base_url = "{model.url}"\n{text}')
        tokens = {"id_token": _jwt("id", 1), "access_token": _jwt("stale", 1), "refresh_token": OLD}
        login = {"auth_mode": "chatgpt", "tokens": {**tokens, "account_id": "account-1"}}
        path = model.write_home(
            ".codex/auth.json", {**login, "last_refresh": "2020-01-01T00:00:00Z"}
        )
    elif host == "gemini":
        model.stand_in_for("oauth2.googleapis.com", "www.googleapis.com")
        model.env["CODE_ASSIST_ENDPOINT"] = model.url
        tier = {"currentTier": {"id": "free-tier"}, "cloudaicompanionProject": "project-1"}
        model.routes["/token"] = refresh
        model.routes["/tokeninfo"] = lambda body: (200, {"expires_in": 28800, "scope": "all"})
        model.routes["/v1internal:loadCodeAssist"] = lambda body: (200, tier)
        settings = model.project.home / ".gemini/settings.json"
        settings.write_text(settings.read_text().replace("gemini-api-key", "oauth-personal"))
        login = {"access_token": "access-token-stale", "refresh_token": OLD, "expiry_date": 1000}
        path = model.write_home(".gemini/oauth_creds.json", login)
    else:
        model.stand_in_for("platform.claude.com")
        model.routes["/v1/oauth/token"] = refresh
        model.write_home(
            ".pi/agent/models.json", {"providers": {"anthropic": {"baseUrl": model.url}}}
        )
        settings = {"defaultProvider": "anthropic", "defaultModel": "claude-haiku-4-5"}
        model.write_home(".pi/agent/settings.json", settings)
        login = {"type": "oauth", "access": "access-token-stale", "refresh": OLD, "expires": 1000}
        path = model.write_home(".pi/agent/auth.json", {"anthropic": login})
    return path, refreshes
