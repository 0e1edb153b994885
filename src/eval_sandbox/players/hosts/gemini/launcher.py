"""Starts Gemini CLI."""

import json
import os
from functools import cached_property
from pathlib import Path

from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.package import Package
from eval_sandbox.players.hosts import clouds, files
from eval_sandbox.players.hosts.gemini.stream import HOME, PORTABLE, GeminiParser
from eval_sandbox.players.hosts.gemini.wire import GeminiWire
from eval_sandbox.players.hosts.host import (
    ROLE_PROMPT,
    STUB_KEY,
    Host,
    Launch,
    first_set,
    variables,
)
from eval_sandbox.players.hosts.login import Login
from eval_sandbox.players.hosts.streams.loose import Table, string, table

_MODEL_VARIABLES = (
    r"GEMINI_(API_KEY\w*|MODEL|DEFAULT_AUTH_TYPE|CLI_CUSTOM_HEADERS|CLI_USE_COMPUTE_ADC"
    r"|FORCE_\w*FILE_STORAGE)|CODE_ASSIST_\w+"
    r"|GOOGLE_(API_KEY|GENAI_\w+|\w+_BASE_URL|CLOUD_(PROJECT\w*|LOCATION|ACCESS_TOKEN))"
)
_WITHHELD_TOOLS = ("enter_plan_mode", "google_web_search", "web_fetch")
_KEY_STORE = "gemini-credentials.json"


class Gemini(Host):
    info = HOSTS["gemini"]
    how_to_log_in = (
        "Set GEMINI_API_KEY, use Vertex AI, or sign in to `gemini` with a Code Assist licence. "
        "It serves no free, Pro or Ultra login."
    )
    parser = GeminiParser
    wire = GeminiWire()
    invocation = "Use the {} skill.\n\n"  # headless, `/name` is plain text

    @cached_property
    def folder(self) -> Path:
        return files.users_folder(self.info.home_variable, "~") / HOME

    @cached_property
    def settings(self) -> Table:
        return files.users_json(self.folder / "settings.json")

    @cached_property
    def env(self) -> dict[str, str]:
        """The variables that choose a model, also from the `.env` file that Gemini would load."""
        folders = (Path.cwd(), *Path.cwd().parents, self.folder.parent)
        paths = (folder / name for folder in folders for name in (f"{HOME}/.env", ".env"))
        found = next((files.users_dotenv(path) for path in paths if os.path.isfile(path)), {})
        return variables({**found, **os.environ}, _MODEL_VARIABLES)

    @property
    def auth_type(self) -> str | None:
        chosen = table(self.settings, "security", "auth").get("selectedType")
        if chosen := string(chosen or self.settings.get("selectedAuthType")):
            return chosen
        if self.env.get("GOOGLE_GENAI_USE_GCA") == "true":
            return "oauth-personal"
        if self.env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
            return "vertex-ai"
        if "GEMINI_API_KEY" in self.env:
            return "gemini-api-key"
        return "oauth-personal" if (self.folder / "oauth_creds.json").is_file() else None

    def plugin_folder(self, package: Package) -> str | None:
        is_extension = self.info.name in package.hosts
        return f"home/{HOME}/extensions/{package.plugin}" if is_extension else None

    def login_sign(self) -> str | None:
        chosen = self.auth_type and f"the login method `{self.auth_type}`"
        return first_set(self.env, ("GEMINI_API_KEY", "GOOGLE_API_KEY")) or chosen

    def users_skill_folders(self) -> list[Path]:
        return [*super().users_skill_folders(), *sorted(self.folder.glob("extensions/*"))]

    def overriding_key(self) -> str | None:
        uses_key = self.auth_type == "gemini-api-key" and "GEMINI_API_KEY" in self.env
        chosen = table(self.settings, "security", "auth").get("selectedType")
        stored = (self.folder / "oauth_creds.json").is_file()
        return "GEMINI_API_KEY" if uses_key and stored and not chosen else None

    def use_endpoint(self, url: str) -> None:
        self.endpoint, self.settings = url, {"model": {"name": self.users_model()}}
        self.env = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": STUB_KEY}

    def users_settings(self) -> Table:
        return self.env

    def users_model(self) -> str | None:
        named = table(self.settings, "model").get("name") or self.settings.get("model")
        return self.env.get("GEMINI_MODEL") or string(named) or None

    def set_up(self, launch: Launch) -> None:
        sandbox, home = launch.sandbox, launch.sandbox.home / HOME
        launch.env |= {
            **self.env,
            "GEMINI_CLI_HOME": str(sandbox.home),
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "1",
            "NO_BROWSER": "true",
        }
        copy = home / "oauth_creds.json"
        launch.login = Login(self.folder / copy.name, copy, single_use=False)
        for name in () if self.endpoint else ("google_accounts.json", _KEY_STORE):
            if text := files.users_text(self.folder / name):
                files.put(sandbox, home / name, text)
        if self.auth_type == "vertex-ai":
            clouds.reach_google_cloud(launch)
        if files.above(sandbox, f"{HOME}/.env"):  # it loads the first that it meets on its way up
            launch.readable.append(files.put(sandbox, sandbox.root / HOME / ".env", ""))
        auth = {**table(self.settings, "security", "auth"), "selectedType": self.auth_type}
        settings: Table = {
            "security": {"auth": auth if self.auth_type else {}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {
                "enableAutoUpdate": False,
                "enableAutoUpdateNotification": False,
                "maxAttempts": table(self.settings, "general").get("maxAttempts", 3),
            },
            "skills": {"disabled": () if launch.doer else self.info.bundled_skills},
            "context": {"memoryBoundaryMarkers": []},
            "advanced": {"ignoreLocalEnv": True},
            "mcpServers": {
                server.name: {"httpUrl": server.url}
                if server.url
                else {"command": server.command[0], "args": server.command[1:], "env": server.env}
                for server in launch.move.mcp_servers
            },
        }
        if model := self.users_model():
            settings["model"] = {"name": model}
        files.put(sandbox, home / "settings.json", settings)

    def complete_arguments(self, launch: Launch) -> None:
        args, sandbox, home = launch.args, launch.sandbox, launch.sandbox.home / HOME
        args.take("-o", "--output-format")
        args += ["--output-format", "stream-json"]
        if launch.doer:
            args.default("--approval-mode", "yolo", unless=["-y", "--yolo"])
            granted = set(launch.grants)
            denied = [t for t in _WITHHELD_TOOLS if not granted & {t, PORTABLE.get(t)}]
            if not sandbox.confined and not args.has("-s", "--sandbox"):
                launch.notes.append("Gemini ran without a sandbox of its own.")
        else:
            denied = ["*"]
            launch.env["GEMINI_SYSTEM_MD"] = files.put(sandbox, home / "role.md", ROLE_PROMPT)
            if launch.move.images or "@" in launch.prompt or launch.prompt.startswith("/"):
                # What follows a custom command stays text, and only a command can attach an image.
                images = "".join(f"@{{{image.name}}}" for image in launch.copy_images())
                files.put(
                    sandbox, home / "commands/brief.toml", f"prompt = {json.dumps(images or '.')}"
                )
                launch.prompt = f"/brief\n{launch.prompt}"
        if denied and not (launch.doer and launch.users_args):
            rule = f'[[rule]]\ntoolName = {json.dumps(denied)}\ndecision = "deny"\npriority = 999\n'
            args += ["--policy", files.put(sandbox, home / "aes-policy.toml", rule)]
        if launch.resumed:
            args += ["--resume", launch.resumed]
        for folder in _folders_to_read(launch):
            args += ["--include-directories", folder]


def _folders_to_read(launch: Launch) -> list[str]:
    """List the installed folders that `read_file` would refuse.

    It allows only the folder of a skill that was activated in this turn. So it would refuse the
    files that a skill reaches outside its folder, and after a resume all of a skill's files.
    """
    found = []
    for skill in launch.move.skills:
        folder = Path(skill.folders[0])
        text = files.read_plain(folder / "SKILL.md") or b""
        is_packaged = launch.move.plugin or folder.parent.parent.name != HOME
        if is_packaged and (b"../" in text or b"${extensionPath}" in text):
            found.append(launch.plugin.folder if launch.plugin else str(folder.parent.parent))
        elif launch.resumed:
            found.append(str(folder))
    return list(dict.fromkeys(found))
