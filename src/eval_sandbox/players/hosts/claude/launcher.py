"""Starts Claude Code."""

import base64
import json
import mimetypes
import os
import shlex
import shutil
import sys
from functools import cached_property
from pathlib import Path

from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.package import Package
from eval_sandbox.players.hosts import clouds, files
from eval_sandbox.players.hosts.arguments import Arguments
from eval_sandbox.players.hosts.claude.plugins import server_name
from eval_sandbox.players.hosts.claude.stream import ClaudeParser
from eval_sandbox.players.hosts.claude.wire import ClaudeWire
from eval_sandbox.players.hosts.host import (
    ROLE_PROMPT,
    STUB_KEY,
    Host,
    Launch,
    first_set,
    output_of_helper,
    variables,
)
from eval_sandbox.players.hosts.login import Login, add_secrets
from eval_sandbox.players.hosts.streams.loose import Table, parse, string, strings, table, tables
from eval_sandbox.sandbox.sandbox import GIT_EXCLUDES, Sandbox

_MODEL_VARIABLES = (
    r"ANTHROPIC_\w+|VERTEX_REGION_\w+|API_TIMEOUT_MS|DISABLE_PROMPT_CACHING\w*|MAX_THINKING_TOKENS"
    r"|CLAUDE_CODE_(OAUTH_TOKEN|USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|GATEWAY|ANTHROPIC_\w+)"
    r"|SKIP_\w+_AUTH|CLIENT_(CERT|KEY\w*)|MAX_(RETRIES|OUTPUT_TOKENS)|SUBAGENT_MODEL|EFFORT_LEVEL"
    r"|DISABLE_EXPERIMENTAL_BETAS|CUSTOM_OAUTH_URL|CERT_STORE|PROXY_RESOLVES_HOSTS)"
)
_NETWORK = r"(?i:(HTTPS?|ALL|NO)_PROXY)|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)"
_CLOUD_SWITCHES = {
    "CLAUDE_CODE_USE_BEDROCK": clouds.reach_aws,
    "CLAUDE_CODE_USE_MANTLE": clouds.reach_aws,
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": clouds.reach_aws,
    "CLAUDE_CODE_USE_VERTEX": clouds.reach_google_cloud,
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": clouds.reach_google_cloud,
    "CLAUDE_CODE_USE_FOUNDRY": clouds.reach_azure,
}
_ON = ("1", "true", "yes", "on")
_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
_TRIAL_VARIABLES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_CODE_MAX_RETRIES": "3",
}
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
_INSTRUCTIONS_BELOW = (".claude/CLAUDE.md", ".claude/AGENTS.md", ".claude/rules/**")
_WITHHELD_TOOLS = (
    # These reach beyond the trial. The last three come only with a subscription.
    *("WebFetch", "WebSearch", "ListAgents", "SendMessage"),
    *("RemoteTrigger", "PushNotification", "Artifact"),
    # These wait for a moment that comes after the turn.
    *("CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "Monitor"),
    # These move the work to where no check looks.
    *("EnterWorktree", "ExitWorktree"),
)
_SANDBOX_PLACEHOLDERS = (
    *(".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile"),
    *(".ripgreprc", ".vscode", ".zprofile", ".zshrc", ".claude"),
)
_LONGEST_SOCKET_FOLDER = 70
_SKIP_PERMISSIONS = "--dangerously-skip-permissions"


class Claude(Host):
    info = HOSTS["claude"]
    how_to_log_in = "Run `claude auth login`, or set ANTHROPIC_API_KEY."
    parser = ClaudeParser
    wire = ClaudeWire()
    invocation = "/{} "
    placeholders = (*_SANDBOX_PLACEHOLDERS, ".claude/.cc-writes")
    reports_cost = True

    @cached_property
    def folder(self) -> Path:
        return files.users_folder(self.info.home_variable, "~/.claude")

    @cached_property
    def settings(self) -> Table:
        return files.users_json(self.folder / "settings.json")

    @cached_property
    def account(self) -> Table:
        folder = self.folder if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
        state = parse(files.users_text(folder / ".claude.json")) or {}
        return {key: state[key] for key in ("primaryApiKey", "oauthAccount") if key in state}

    @cached_property
    def env(self) -> dict[str, str]:
        return variables({**os.environ, **table(self.settings, "env")}, _MODEL_VARIABLES)

    @property
    def clouds_on(self) -> list[str]:
        return [name for name in _CLOUD_SWITCHES if self.env.get(name, "").strip().lower() in _ON]

    @property
    def key_sign(self) -> str | None:
        helper = "`apiKeyHelper` in its settings" if self.settings.get("apiKeyHelper") else None
        return first_set(self.env, (*self.clouds_on, *_KEYS, "CLAUDE_CODE_OAUTH_TOKEN")) or helper

    @property
    def needs_keychain(self) -> bool:
        return sys.platform == "darwin" and not self.key_sign

    def plugin_folder(self, package: Package) -> str | None:
        return f"home/plugins/{package.plugin}"  # without a manifest, the folder names the plugin

    def plugin_skill_names(self, plugin: str, skill: str, folder: str) -> tuple[str, ...]:
        bare = () if skill in self.info.bundled_skills else (skill,)
        return tuple(dict.fromkeys((f"{plugin}:{skill}", f"{plugin}:{folder}", *bare)))

    def login_sign(self) -> str | None:
        stored = (self.folder / ".credentials.json").is_file() or self.account
        return self.key_sign or ("a stored login" if stored else None)

    def users_skill_folders(self) -> list[Path]:
        known = table(files.users_json(self.folder / "plugins/installed_plugins.json"), "plugins")
        enabled = (name for name, on in table(self.settings, "enabledPlugins").items() if on)
        installs = (each for name in enabled for each in tables(known.get(name))[:1])
        paths = filter(None, (string(install.get("installPath")) for install in installs))
        return [self.folder / "skills", *map(Path, paths)]

    def overriding_key(self) -> str | None:
        stored = (self.folder / ".credentials.json").is_file() or "oauthAccount" in self.account
        if self.clouds_on or not (stored or "CLAUDE_CODE_OAUTH_TOKEN" in self.env):
            return None
        return next((name for name in _KEYS if name in self.env), None)

    def use_endpoint(self, url: str) -> None:
        models = variables(self.env, r"ANTHROPIC_\w*MODEL")
        self.endpoint, self.account = url, {}
        self.env = {**models, "ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": STUB_KEY}
        self.settings = {k: v for k, v in self.settings.items() if k in ("model", "effortLevel")}

    def users_settings(self) -> Table:
        return {**self.settings, **self.env}

    def users_model(self) -> str | None:
        return self.env.get("ANTHROPIC_MODEL") or string(self.settings.get("model")) or None

    def repair_arguments(self, args: Arguments) -> list[str]:
        bypass = (
            args.has(_SKIP_PERMISSIONS) or args.value("--permission-mode") == "bypassPermissions"
        )
        if not bypass or os.geteuid() != 0:
            return []
        args.drop(_SKIP_PERMISSIONS)
        args.take("--permission-mode")
        args += [
            "--permission-mode",
            "acceptEdits",
            "--allowedTools",
            "Bash,Skill,WebFetch,WebSearch",
        ]
        return [
            "Claude Code refuses to skip permissions as root, so it runs with "
            "`--permission-mode acceptEdits` and its tools allowed."
        ]

    def set_up(self, launch: Launch) -> None:
        sandbox = launch.sandbox
        launch.env |= {**_TRIAL_VARIABLES, **self.env, "CLAUDE_CODE_TMPDIR": str(sandbox.tmp)}
        network = variables(table(self.settings, "env"), _NETWORK)
        launch.env |= {name: value for name, value in network.items() if name not in sandbox.env}
        if self.needs_keychain:
            # The keychain is found through HOME, so only the Doer's commands get the private one.
            launch.env |= {"HOME": str(Path.home()), **variables(os.environ, "CLAUDE_CONFIG_DIR")}
            launch.env["CLAUDE_ENV_FILE"] = files.put(
                sandbox, sandbox.root / "claude-env.sh", _shell_prelude(sandbox)
            )
            launch.env["ZDOTDIR"] = str(sandbox.home)
        else:
            copy = sandbox.home / ".claude/.credentials.json"
            launch.login = Login(self.folder / copy.name, copy, _without_mcp_logins)
            if self.account:
                add_secrets(sandbox.secrets, self.account)
                files.put(sandbox, sandbox.home / ".claude.json", self.account)
        for switch in self.clouds_on:
            _CLOUD_SWITCHES[switch](launch, {**os.environ, **table(self.settings, "env")})
        for header in self.env.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines():
            sandbox.secrets.add(header.partition(":")[2].strip())
        launch.readable += variables(
            launch.env, r"CLAUDE_CODE_CLIENT_(CERT|KEY)|\w+_CERTS|SSL_CERT_\w+"
        ).values()
        if not (sandbox.workspace / ".git").exists() and files.above(sandbox, ".claude"):
            # Its search for skills climbs until it meets a `.git`.
            launch.readable.append(str(files.own_folder(sandbox, sandbox.root / ".git")))

    def complete_arguments(self, launch: Launch) -> None:
        args, move = launch.args, launch.move
        args.take("--output-format")
        args.take("--input-format")
        args.default("-p", unless=["--print"])
        args += ["--output-format", "stream-json"]
        args.default("--verbose")
        if launch.plugin:
            args += ["--plugin-dir", launch.plugin.folder]
        if launch.plugin and launch.plugin.servers:  # the strict flag would drop them
            launch.env["ENABLE_CLAUDEAI_MCP_SERVERS"] = "false"
        else:
            args.default("--strict-mcp-config")
        args.default("--setting-sources", "project")
        args.drop("--no-session-persistence")
        if move.last:
            args.append("--no-session-persistence")
        if launch.resumed:
            args += ["--resume", launch.resumed]
        if move.stop_on_load:
            args.default("--include-partial-messages")
        settings = self._settings(launch)
        if launch.doer:
            self._set_up_doer(launch, settings)
        else:
            self._set_up_without_tools(launch)
        args += [
            "--settings",
            files.put(launch.sandbox, launch.sandbox.root / "claude.json", settings),
        ]

    def _settings(self, launch: Launch) -> Table:
        kept = ("model", "effortLevel", "modelOverrides", "forceLoginMethod")
        settings = {key: self.settings[key] for key in kept if key in self.settings}
        if helper := string(self.settings.get("apiKeyHelper")):
            launch.env["AES_CLAUDE_API_KEY"] = output_of_helper(helper)
            settings["apiKeyHelper"] = "printenv AES_CLAUDE_API_KEY"
        if given := launch.args.take("--settings"):
            settings |= parse(given) or files.users_json(launch.sandbox.workspace / given)
        names = (*_INSTRUCTIONS, *_INSTRUCTIONS_BELOW)
        settings["claudeMdExcludes"] = [
            *strings(settings.get("claudeMdExcludes")),
            *(str(folder / name) for folder in launch.sandbox.workspace.parents for name in names),
        ]
        return settings

    def _set_up_doer(self, launch: Launch, settings: Table) -> None:
        args, sandbox, plugin = launch.args, launch.sandbox, launch.plugin
        servers = {server_name(plugin, server.name): server for server in launch.move.mcp_servers}
        plugins_own = (server_name(plugin, name) for name in (plugin.servers if plugin else ()))
        allowed = [*launch.grants, *(f"mcp__{name}" for name in (*servers, *plugins_own))]
        configs = []
        if servers:
            definitions = {
                name: {"type": "http", "url": server.url}
                if server.url
                else {"command": server.command[0], "args": server.command[1:], "env": server.env}
                for name, server in servers.items()
            }
            configs.append(
                files.put(sandbox, sandbox.root / "claude-mcp.json", {"mcpServers": definitions})
            )
        if (fixtures := sandbox.workspace / ".mcp.json").is_file() and fixtures.stat().st_size:
            configs.append(str(fixtures))
            names = table(parse(files.read_plain(fixtures) or b""), "mcpServers")
            allowed += [f"mcp__{name}" for name in names]
        if configs:
            args += ["--mcp-config", *configs]
        if not args.has("--permission-mode", _SKIP_PERMISSIONS):
            args += ["--permission-mode", "acceptEdits"]
            if not args.has("--allowedTools", "--allowed-tools"):
                edits = "Edit" if sandbox.confined else f"Edit(/{sandbox.tmp}/**)"
                allowed += ["Bash", "Read", "Workflow", edits]
                _approve_edits(sandbox, settings)
        args += ["--allowedTools", ",".join(["Skill", *allowed])]
        if not launch.users_args:
            granted = {name.partition("(")[0] for name in launch.grants}
            withheld = [tool for tool in _WITHHELD_TOOLS if tool not in granted]
            args += ["--disallowedTools", ",".join(withheld)]
        if "sandbox" not in settings:
            self._use_own_sandbox(launch, settings)

    def _use_own_sandbox(self, launch: Launch, settings: Table) -> None:
        sandbox, obstacle = launch.sandbox, None
        addresses = (value for name, value in sandbox.env.items() if "proxy" not in name.lower())
        if any("//127.0.0.1" in value or "//localhost" in value for value in addresses):
            obstacle = "it would cut commands off from servers on this machine"
        elif sys.platform == "linux" and not shutil.which("socat"):
            obstacle = "it needs `socat`"
        elif sys.platform == "linux" and len(bytes(sandbox.tmp)) > _LONGEST_SOCKET_FOLDER:
            obstacle = "TMPDIR is too long a path for its sockets"
        launch.choose_sandbox("Claude Code", obstacle)
        settings["sandbox"] = {"enabled": launch.own_sandbox}
        if launch.own_sandbox:
            settings["sandbox"] |= {
                "failIfUnavailable": True,
                "allowUnsandboxedCommands": False,
                "filesystem": {
                    "allowWrite": list(map(str, (sandbox.home, sandbox.tmp, *sandbox.writable)))
                },
                "network": {"allowedDomains": ["*"], "allowLocalBinding": True},
            }
            if sys.platform == "linux":  # there its placeholders would break `git add -A`
                excludes = sandbox.root / GIT_EXCLUDES
                excluded = files.read_plain(excludes) or b""
                lines = "".join(f"\n/{name}" for name in _SANDBOX_PLACEHOLDERS).encode()
                files.put(sandbox, excludes, excluded.replace(lines, b"") + lines + b"\n")

    def _set_up_without_tools(self, launch: Launch) -> None:
        launch.args.take("--tools")
        launch.args += ["--tools", "", "--disable-slash-commands"]
        launch.args.default("--system-prompt", ROLE_PROMPT)
        launch.env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"  # `@file` stays text
        if launch.move.images:
            content = [{"type": "text", "text": launch.prompt}, *map(_image, launch.move.images)]
            message = {"type": "user", "message": {"role": "user", "content": content}}
            launch.prompt = json.dumps(message) + "\n"
            launch.args += ["--input-format", "stream-json"]


def _approve_edits(sandbox: Sandbox, settings: Table) -> None:
    """Add a hook that answers yes when Claude Code asks to edit a file of the trial."""
    folders = [sandbox.workspace, sandbox.home, sandbox.tmp]
    if sandbox.confined:
        folders.append(Path("/tmp"))
    script = Path(__file__).with_name("approve_edit.py").read_text("utf-8")
    words = [os.path.realpath(sys.executable), "-IS", "-c", script, *map(str, folders)]
    hook = {"type": "command", "command": shlex.join(words)}
    hooks = settings.setdefault("hooks", {}).setdefault("PermissionRequest", [])
    # Only a confined command is sure to stay in the trial, wherever it goes before it writes.
    tools = "Write|Edit|NotebookEdit" + ("|Bash" if sandbox.confined else "")
    hooks.append({"matcher": tools, "hooks": [hook]})


def _shell_prelude(sandbox: Sandbox) -> str:
    """Return a script that undoes the user's own shell set-up. It runs before each command."""
    folders = map(Path, sandbox.env["PATH"].split(os.pathsep))
    mocks = (path.name for f in folders if f.is_relative_to(sandbox.root) for path in f.glob("*"))
    lines = [
        *(f"export {name}={shlex.quote(sandbox.env[name])}" for name in ("HOME", "PATH")),
        "unalias -a",
        *(f"unset -f {shlex.quote(name)} 2>/dev/null" for name in sorted(mocks)),
        ":",  # the command runs only if this script succeeds
    ]
    return "".join(f"{line}\n" for line in lines)


def _without_mcp_logins(stored: Table) -> Table:
    return {key: value for key, value in stored.items() if not key.startswith("mcp")}


def _image(path: str) -> Table:
    kind = mimetypes.guess_type(path)[0] or f"image/{Path(path).suffix[1:].lower() or 'png'}"
    data = base64.b64encode(Path(path).read_bytes()).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}
