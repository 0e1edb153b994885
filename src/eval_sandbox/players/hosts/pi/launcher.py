"""Starts Pi."""

import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.players.hosts import clouds, files
from eval_sandbox.players.hosts.host import (
    ROLE_PROMPT,
    STUB_KEY,
    Host,
    Launch,
    WarmUp,
    first_set,
    output_of_helper,
    variables,
)
from eval_sandbox.players.hosts.login import Login, add_secrets
from eval_sandbox.players.hosts.pi.stream import PORTABLE, PiParser
from eval_sandbox.players.hosts.pi.wire import PiWire
from eval_sandbox.players.hosts.streams.loose import Table, parse, string, table

_MODEL_VARIABLES = (
    r"(ANT_LING|OPENAI|DEEPSEEK|NVIDIA|GEMINI|GOOGLE_CLOUD|GROQ|CEREBRAS|XAI|FIREWORKS|TOGETHER"
    r"|BASETEN|OPENROUTER|AI_GATEWAY|ZAI\w*|MISTRAL|MINIMAX\w*|MOONSHOT|OPENCODE|KIMI|META|RADIUS"
    r"|QWEN\w*|XIAOMI\w*)_API_KEY|ANTHROPIC_\w+|AZURE_OPENAI_\w+|COPILOT_GITHUB_TOKEN"
    r"|PI_(PACKAGE_DIR|CACHE_RETENTION)"
)
_PROVIDER_VARIABLES = {"huggingface": "HF_TOKEN", "cloudflare": r"CLOUDFLARE_(API_KEY|\w+_ID)"}
"""These tokens also give access to other services, so only their own provider gets them."""
_KEPT_SETTINGS = (
    *("defaultProvider", "defaultModel", "defaultThinkingLevel", "modelThinkingLevels"),
    *("thinkingBudgets", "transport", "httpProxy", "httpIdleTimeoutMs", "retry"),
)
_INSTRUCTIONS = ("AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")
_HOME = ".pi/agent"
_COMPILED = "tmp/node-compile-cache"


class Pi(Host):
    info = HOSTS["pi"]
    how_to_log_in = "Run `pi` and type /login, or set a provider's key, such as ANTHROPIC_API_KEY."
    parser = PiParser
    wire = PiWire()
    invocation = "/skill:{} "
    warm_up = WarmUp(("--offline", "--help"), keep=(f"{_COMPILED}/*/*",))
    promptfoo_skill_rule: ClassVar[Table] = {"whenAnyArgs": ["--no-skills", "-ns"]}

    def __init__(self) -> None:
        # It knows the prices of its built-in models only.
        self.reports_cost = not (self.folder / "models.json").exists()

    @cached_property
    def folder(self) -> Path:
        return files.users_folder(self.info.home_variable, f"~/{_HOME}")

    @cached_property
    def settings(self) -> Table:
        settings = files.users_json(self.folder / "settings.json")
        return {key: settings[key] for key in _KEPT_SETTINGS if key in settings}

    @cached_property
    def models(self) -> Table:
        return files.users_json(self.folder / "models.json")

    @cached_property
    def stored(self) -> Table:
        return parse(files.users_text(self.folder / "auth.json")) or {}

    def login_sign(self) -> str | None:
        keys = list(variables(variables(os.environ, _MODEL_VARIABLES), r"\w+_(KEY|TOKEN)"))
        custom = "a provider in models.json" if table(self.models, "providers") else None
        return ("a stored login" if self.stored else None) or custom or first_set(os.environ, keys)

    def use_endpoint(self, url: str) -> None:
        stub = {"baseUrl": f"{url}/v1", "api": "openai-responses", "apiKey": STUB_KEY}
        self.endpoint, self.stored = url, {}
        self.models = {"providers": {"stub": {**stub, "models": [{"id": "stub"}]}}}
        self.settings = {"defaultProvider": "stub", "defaultModel": "stub"}

    def users_settings(self) -> Table:
        return {**self.settings, **variables(os.environ, _MODEL_VARIABLES)}

    def users_model(self) -> str | None:
        return string(self.settings.get("defaultModel")) or None

    def set_up(self, launch: Launch) -> None:
        sandbox, home = launch.sandbox, launch.sandbox.home / _HOME
        if self.endpoint:  # Pi sends the same to every model, and only the stub's is set up
            launch.args.take("--provider")
            launch.args.take("--model")
        named = re.findall(r"\$\{?(\w+)", json.dumps([self.models, self.stored]))
        model = launch.args.value("--provider") or launch.args.value("--model")
        provider = f"{model} {self.settings.get('defaultProvider')}"
        named += [names for word, names in _PROVIDER_VARIABLES.items() if word in provider]
        launch.env |= variables(
            {} if self.endpoint else os.environ, "|".join([_MODEL_VARIABLES, *named])
        )
        launch.env |= {"PI_OFFLINE": "1", "PI_CODING_AGENT_DIR": str(home)}
        if not (sandbox.root / _COMPILED).exists():  # it would be written for this trial alone
            launch.env["NODE_DISABLE_COMPILE_CACHE"] = "1"
        launch.model_urls += [
            string(table(custom).get("baseUrl"))
            for name, custom in table(self.models, "providers").items()
            if name in provider or not self.settings.get("defaultProvider")
        ]
        if "bedrock" in provider:
            clouds.reach_aws(launch)
        if "vertex" in provider:
            clouds.reach_google_cloud(launch)
        launch.login = Login(self.folder / "auth.json", home / "auth.json", _with_commands_run)
        files.put(sandbox, home / "settings.json", self.settings)
        if self.models:
            models = _with_commands_run(self.models)
            add_secrets(sandbox.secrets, models)
            files.put(sandbox, home / "models.json", models)

    def complete_arguments(self, launch: Launch) -> None:
        args, sandbox = launch.args, launch.sandbox
        args.take("--mode")
        args += ["--mode", "json"]
        args.drop("--no-session")
        if launch.resumed:
            args += ["--session-id", launch.resumed]
        if not launch.doer:
            args.take("--tools", "-t")
            args += ["--no-tools", "--no-skills", "--no-context-files", "--no-prompt-templates"]
            args.default("--system-prompt", ROLE_PROMPT)
            args += [f"@{image}" for image in launch.copy_images()]
            return
        args.default("--approve", unless=["-a", "--no-approve", "-na"])
        if not sandbox.confined:
            launch.notes.append("Pi has no sandbox of its own.")
        # Its search for skills and instructions would climb out of the workspace.
        folders = [Path(skill.folders[0]) for skill in launch.move.skills]
        if not args.has("--no-skills", "-ns"):
            args.append("--no-skills")
            folders += [
                sandbox.root / f for f in self.info.skill_folders if f.startswith("workspace/")
            ]
        for folder in filter(Path.is_dir, folders):
            args += ["--skill", str(folder)]
        if files.above(sandbox, *_INSTRUCTIONS) and not args.has("--no-context-files", "-nc"):
            args.append("--no-context-files")
            own = [sandbox.workspace / name for name in _INSTRUCTIONS]
            for path in list(filter(Path.is_file, own))[:1]:
                args += ["--append-system-prompt", str(path)]
        granted = set(launch.grants)
        if more := [f"+{tool}" for tool, name in PORTABLE.items() if granted & {tool, name}]:
            args.default("--tools", ",".join(more), unless=["-t"])


def _with_commands_run(value: Any) -> Any:
    """Return the settings with each `!command` replaced by the key that it prints."""
    if isinstance(value, dict):
        return {key: _with_commands_run(item) for key, item in value.items()}
    if isinstance(value, str) and value.startswith("!"):
        return output_of_helper(value[1:]).replace("$", "$$")
    return value
