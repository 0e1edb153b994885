"""Starts Codex."""

import json
import os
import re
import shlex
import tomllib
from functools import cached_property
from pathlib import Path

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.package import Package
from eval_sandbox.players.hosts import clouds, files
from eval_sandbox.players.hosts.arguments import Arguments
from eval_sandbox.players.hosts.codex import plugins
from eval_sandbox.players.hosts.codex.stream import ATTEMPTS, HOME, CodexParser
from eval_sandbox.players.hosts.codex.wire import CodexWire
from eval_sandbox.players.hosts.host import Host, Launch, WarmUp, first_set, variables
from eval_sandbox.players.hosts.login import Login, add_secrets
from eval_sandbox.players.hosts.streams.loose import Table, parse, string, table

_KEPT_SETTINGS = lazy_regex(
    r"model(?!_instructions)\w*|(openai|chatgpt)_base_url|oss_provider|service_tier|forced_\w+"
)
_MODEL_VARIABLES = (
    r"OPENAI_(API_KEY|BASE_URL|ORGANIZATION|PROJECT)"
    r"|CODEX_(API_KEY|ACCESS_TOKEN|CA_CERTIFICATE|OSS_\w+|REFRESH_TOKEN_URL_OVERRIDE)"
)
_FEATURES_OFF = ("plugins", "apps", "memories", "shell_snapshot", "unbounded_connection_retries")
_TOOL_FEATURES = (
    *("shell_tool", "unified_exec", "code_mode_host", "view_image", "sleep_tool", "goals"),
    *("image_generation", "tool_suggest"),
)
_GUARDED = (".git", ".agents", ".codex")
"""Folders of the workspace that its sandbox makes read-only unless told otherwise."""
_UNCONFINED = "danger-full-access"
_NO_SANDBOX = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")


class Codex(Host):
    info = HOSTS["codex"]
    how_to_log_in = "Run `codex login` (stored in a file, not the keyring), or set CODEX_API_KEY."
    parser = CodexParser
    wire = CodexWire()
    invocation = "${} "
    promptfoo_passes_prompt = True
    placeholders = (*_GUARDED, ".aws")
    # Its first start builds several empty databases. The server exits when its input ends.
    warm_up = WarmUp(
        (
            *("app-server", "--config=analytics.enabled=false"),
            *(f"--config=features.{name}=false" for name in _FEATURES_OFF),
        ),
        keep=(f"home/{HOME}/*.sqlite", f"home/{HOME}/*.sqlite-wal"),
    )

    @cached_property
    def folder(self) -> Path:
        return files.users_folder(self.info.home_variable, "~/.codex")

    @cached_property
    def config(self) -> Table:
        return _read_toml(self.folder / "config.toml")

    def plugin_folder(self, package: Package) -> str | None:
        return plugins.folder_of(package)

    def plugin_skill_names(self, plugin: str, skill: str, folder: str) -> tuple[str, ...]:
        return (f"{plugin}:{skill}",)

    def is_user_only(self, folder: Path) -> bool:
        settings = files.read_plain(folder / "agents/openai.yaml") or b""
        return re.search(rb"\ballow_implicit_invocation:\s*false\b", settings) is not None

    def login_sign(self) -> str | None:
        config = self._users_config(None)
        provider = _provider(config)
        if key := string(provider.get("env_key")):
            return first_set(self._env(config), [key])
        name = config.get("model_provider", "openai")
        if name != "openai" and not provider.get("requires_openai_auth"):
            return f"the provider `{name}`"
        stored = "a stored login" if (self.folder / "auth.json").is_file() else None
        return first_set(self._env(config), ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN")) or stored

    def users_skill_folders(self) -> list[Path]:
        folders = super().users_skill_folders()
        for name, plugin in table(self.config, "plugins").items():
            if table(plugin).get("enabled", True):  # the name is PLUGIN@MARKETPLACE
                cached = self.folder.joinpath("plugins/cache", *reversed(name.split("@")))
                folders += sorted(cached.glob("*"))[-1:]
        return folders

    def overriding_key(self) -> str | None:
        config = self._users_config(None)
        stored = table(parse(files.users_text(self.folder / "auth.json")), "tokens")
        uses_login = stored and config.get("model_provider", "openai") == "openai"
        return "CODEX_API_KEY" if uses_login and "CODEX_API_KEY" in self._env(config) else None

    def use_endpoint(self, url: str) -> None:
        stub = {"name": "stub", "base_url": f"{url}/v1", "wire_api": "responses"}
        self.endpoint = url
        self.config = {
            **{k: v for k, v in self._users_config(None).items() if k.startswith("model")},
            "features": table(self.config, "features"),
            "model_provider": "stub",
            "model_providers": {"stub": stub},
        }

    def users_settings(self) -> Table:
        config = self._users_config(None)
        return {**config, **_provider(config), **self._env(config)}

    def users_model(self) -> str | None:
        return string(self._users_config(None).get("model")) or None

    def repair_arguments(self, args: Arguments) -> list[str]:
        notes = []
        if args.drop("--full-auto"):
            notes.append(
                "Codex has dropped `--full-auto`, so it runs with the equivalent: no approvals, "
                "and leave to write in the workspace."
            )
        if args.take("-a", "--ask-for-approval"):
            notes.append("`codex exec` cannot ask for approval, so it runs with `never`.")
        # The home is private and thrown away, and holds the settings and records that we need.
        args.drop("--ephemeral", "--ignore-user-config")
        if args.value("-s", "--sandbox") == "workspace-write":
            args.take("-s", "--sandbox")
        return notes

    def set_up(self, launch: Launch) -> None:
        sandbox, home = launch.sandbox, launch.sandbox.home / HOME
        config = self._users_config(launch.args.take("-p", "--profile"))
        model_variables = self._env(config)
        launch.env |= {**model_variables, "CODEX_HOME": str(home)}
        launch.login = Login(self.folder / "auth.json", home / "auth.json")
        provider = _provider(config)
        add_secrets(sandbox.secrets, provider)
        launch.model_urls += variables({**config, **provider}, r"\w*base_url").values()
        sandbox.secrets.add(model_variables.get(string(provider.get("env_key")), ""))
        if config.get("model_provider") == "amazon-bedrock":
            clouds.reach_aws(launch)
        if catalog := string(config.get("model_catalog_json")):
            config["model_catalog_json"] = str(self.folder / os.path.expanduser(catalog))
            launch.readable.append(config["model_catalog_json"])
        launch.readable += variables(model_variables, "CODEX_CA_CERTIFICATE").values()
        config |= {
            "approval_policy": "never",
            "allow_login_shell": False,  # a login shell would reset PATH
            "check_for_update_on_startup": False,
            "cli_auth_credentials_store": "file",
            "project_root_markers": [],
            "web_search": "disabled",
            "analytics": {"enabled": False},
            "shell_environment_policy": {
                "exclude": sorted(model_variables.keys() - sandbox.env.keys())
            },
            "features": dict.fromkeys(_FEATURES_OFF, False),
        }
        if launch.doer:
            self._set_up_doer(launch, config)
        else:
            config["sandbox_mode"] = "read-only"
            config["agents"] = {"enabled": False}
            config["skills"] = {"bundled": {"enabled": False}}
            config["features"] |= dict.fromkeys(_TOOL_FEATURES, False)
            config["tools"] = {"experimental_request_user_input": {"enabled": False}}
        text = "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in config.items())
        files.put(sandbox, home / "config.toml", text)

    def complete_arguments(self, launch: Launch) -> None:
        args = launch.args
        args.drop("-")
        if not args.has("exec", "e"):
            args.insert(0, "exec")
        args += [f"--image={image}" for image in launch.copy_images()]
        args.default("--json", unless=["--experimental-json"])
        args.default("--skip-git-repo-check")
        if launch.doer:
            home = launch.sandbox.home / HOME
            log = shlex.quote(files.put(launch.sandbox, home / ATTEMPTS, ""))
            hook = {"type": "command", "command": f"""printf '%s\\n' "$(cat)" >> {log}"""}
            files.put(
                launch.sandbox, home / "hooks.json", {"hooks": {"PreToolUse": [{"hooks": [hook]}]}}
            )
            args.default("--dangerously-bypass-hook-trust")
            if not launch.own_sandbox:  # a flag, since the fixture's settings would beat ours
                args.default("--sandbox", _UNCONFINED, unless=["-s", *_NO_SANDBOX])
        else:
            args.drop(*_NO_SANDBOX)
            args.take("-s", "--sandbox")
        args += ["resume", launch.resumed, "-"] if launch.resumed else ["-"]

    def _set_up_doer(self, launch: Launch, config: Table) -> None:
        sandbox, grants = launch.sandbox, set(launch.grants)
        names_only = table(self.config, "features").get("omit_skill_descriptions") is True
        config["features"]["omit_skill_descriptions"] = names_only
        if launch.move.skills:
            shown = "hidden, as" if names_only else "shown, though they are hidden"
            launch.notes.append(f"Skill descriptions were {shown} by Codex's default.")
        if grants & {"WebSearch", "WebFetch", "web_search"}:
            config["web_search"] = "live"
        if grants & {"TodoWrite", "update_plan"}:
            config["tools"] = {"update_plan": {"enabled": True}}
        config["projects"] = {str(sandbox.workspace): {"trust_level": "trusted"}}
        if launch.plugin:
            plugins.enable(launch, launch.plugin, config)
        config["mcp_servers"] = {}
        for server in launch.move.mcp_servers:
            definition: Table = {"url": server.url}
            if not server.url:
                definition = {"command": server.command[0], "args": server.command[1:]}
                definition |= {"env": server.env, "env_vars": sorted(sandbox.env)}
            definition |= {"required": True, "default_tools_approval_mode": "approve"}
            config["mcp_servers"][server.name] = definition
        if launch.args.has("-s", "--sandbox", *_NO_SANDBOX):
            return
        launch.choose_sandbox("Codex")
        if launch.own_sandbox:
            guarded = (sandbox.workspace / name for name in _GUARDED)
            writable = (sandbox.workspace, *guarded, sandbox.home, sandbox.tmp, *sandbox.writable)
            places = {":root": "read", **dict.fromkeys(map(str, writable), "write")}
            config["default_permissions"] = "aes"
            config["permissions"] = {"aes": {"filesystem": places, "network": {"enabled": True}}}
        else:
            config["sandbox_mode"] = _UNCONFINED

    def _users_config(self, profile: str | None) -> Table:
        """Return those of the user's settings that choose a model and its provider."""
        profile = profile or string(self.config.get("profile"))
        layer = table(self.config, "profiles", profile)
        if profile:
            layer = {**layer, **_read_toml(self.folder / f"{profile}.config.toml")}
        providers = {**table(self.config, "model_providers"), **table(layer, "model_providers")}
        config = {**self.config, **layer, "model_providers": providers}
        return {key: value for key, value in config.items() if _KEPT_SETTINGS.fullmatch(key)}

    def _env(self, config: Table) -> dict[str, str]:
        if self.endpoint:
            return {}
        provider = _provider(config)
        named = [provider.get("env_key"), *table(provider, "env_http_headers").values()]
        wanted = "|".join([_MODEL_VARIABLES, *(re.escape(string(name)) for name in named)])
        return variables({**os.environ, **files.users_dotenv(self.folder / ".env")}, wanted)


def _provider(config: Table) -> Table:
    return table(config, "model_providers", string(config.get("model_provider")))


def _read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(files.users_text(path))
    except tomllib.TOMLDecodeError as error:
        mend = "Mend it: `aes` reads it to learn how Codex reaches its model."
        raise InputError(f"This is not TOML: {error}.", path, mend=mend) from error


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
