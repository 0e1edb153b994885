"""The registry of host CLIs: plain facts about each, true of the version that the tests drive.

How a host is started, and how its events are read, is in `players/hosts/NAME/`.
"""

from typing import Literal

from eval_sandbox.model.record import Record
from eval_sandbox.model.text import in_words

Effect = Literal["drop", "ignore", "cut", "hide", "offer"]
"""`ignore`: the skill is listed, but without its frontmatter. `hide`: only a user can call it."""


class HostInfo(Record, frozen=True, kw_only=True):
    name: str
    """The name of its program, of its player and of its folder in `players/hosts/`."""
    title: str
    package: str
    """The npm package that installs it."""
    tested_version: str
    folders: tuple[str, ...]
    """Where it keeps its settings, login and skills, in a home folder or a project."""
    home_variable: str
    """The environment variable that moves its folder."""
    dialect: str
    """The name of its event stream, in evidence and in Promptfoo's `adapter`."""
    instructions: str
    """The instruction file that it reads at the top of a project."""
    servers: tuple[str, ...] = ()
    """Where it reaches its model and refreshes a login, unless settings say otherwise."""
    skill_folders: tuple[str, ...]
    """Where its users install skills, under `workspace/` or `home/`. Trials use the first."""
    manifest: str | None = None
    """The file that makes a folder one of its plugins or extensions, if it has any."""
    marketplace: str | None = None
    """The file that lists plugins to install."""
    bundled_skills: tuple[str, ...] = ()
    """The skills that come with it."""
    reserved_names: tuple[str, ...] = ()
    """The bundled skills that a user's skill of the same name does not replace."""
    starts_slowly: bool = False
    has_mcp: bool = True
    description_limit: int | None = None
    """The characters after which it cuts a skill's description."""
    skill_handling: dict[str, Effect] = {}
    """What it does with a SKILL.md that has a given trait. A test asks the real CLI."""


_SHARED_SKILL_FOLDERS = ("workspace/.agents/skills", "home/.agents/skills")

_ALL = (
    HostInfo(
        name="claude",
        title="Claude Code",
        package="@anthropic-ai/claude-code",
        tested_version="2.1.358",
        folders=(".claude",),
        home_variable="CLAUDE_CONFIG_DIR",
        dialect="claude-code-json",
        instructions="CLAUDE.md",
        skill_folders=("workspace/.claude/skills", "home/.claude/skills"),
        manifest=".claude-plugin/plugin.json",
        marketplace=".claude-plugin/marketplace.json",
        servers=("api.anthropic.com", "platform.claude.com", "console.anthropic.com"),
        bundled_skills=(
            *("batch", "claude-api", "code-review", "dataviz", "debug", "deep-research"),
            *("design-sync", "doctor", "fewer-permission-prompts", "init", "keybindings-help"),
            *("loop", "plugin-authoring", "run", "run-skill-generator", "security-review"),
            *("simplify", "update-config", "verify", "workflow-authoring"),
        ),
        reserved_names=("claude-api", "workflow-authoring"),
        description_limit=1536,
        skill_handling={
            "utf-16": "ignore",
            "carriage-returns": "ignore",
            "file-name-case": "drop",
            "no-frontmatter": "ignore",
            "unclosed-quote": "ignore",
            "comment": "cut",
            "dashes": "cut",
            "paths": "hide",
            "disable-model-invocation": "hide",
        },
    ),
    HostInfo(
        name="codex",
        title="Codex",
        package="@openai/codex",
        tested_version="0.177.3",
        folders=(".codex",),
        home_variable="CODEX_HOME",
        dialect="codex-json",
        instructions="AGENTS.md",
        skill_folders=(*_SHARED_SKILL_FOLDERS, "workspace/.codex/skills", "home/.codex/skills"),
        manifest=".codex-plugin/plugin.json",
        marketplace=".agents/plugins/marketplace.json",
        servers=("api.openai.com", "chatgpt.com", "auth.openai.com"),
        bundled_skills=("imagegen", "openai-docs", "skill-creator", "skill-installer"),
        description_limit=1024,
        skill_handling={
            "bom": "drop",
            "utf-16": "drop",
            "legacy-encoding": "drop",
            "carriage-returns": "drop",
            "file-name-case": "drop",
            "symlink": "drop",
            "no-frontmatter": "drop",
            "unclosed-quote": "drop",
            "duplicate-key": "drop",
            "long-name": "drop",
            "no-description": "drop",
            "empty-description": "drop",
            "comment": "cut",
            "disable-model-invocation": "offer",
        },
    ),
    HostInfo(
        name="gemini",
        title="Gemini",
        package="@google/gemini-cli",
        tested_version="0.72.0",
        folders=(".gemini",),
        home_variable="GEMINI_CLI_HOME",
        dialect="gemini-json",
        starts_slowly=True,
        instructions="GEMINI.md",
        # In the workspace, a fixture's .gitignore could make a skill's files unreadable.
        skill_folders=("home/.gemini/skills", "workspace/.gemini/skills", *_SHARED_SKILL_FOLDERS),
        manifest="gemini-extension.json",
        servers=(
            *("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com"),
            "oauth2.googleapis.com",
        ),
        bundled_skills=("antigravity-support", "skill-creator"),
        skill_handling={
            "carriage-returns": "drop",
            "file-name-case": "drop",
            "no-frontmatter": "drop",
            "no-name": "drop",
            "no-description": "drop",
            "comment": "cut",
            "disable-model-invocation": "offer",
        },
    ),
    HostInfo(
        name="pi",
        title="Pi",
        package="@earendil-works/pi-coding-agent",
        tested_version="1.10.0",
        folders=(".pi", ".pi/agent"),
        home_variable="PI_CODING_AGENT_DIR",
        dialect="pi-json",
        instructions="AGENTS.md",
        skill_folders=(*_SHARED_SKILL_FOLDERS, "workspace/.pi/skills", "home/.pi/agent/skills"),
        servers=(
            *("api.anthropic.com", "platform.claude.com", "api.openai.com", "chatgpt.com"),
            *("auth.openai.com", "generativelanguage.googleapis.com", "openrouter.ai"),
        ),
        has_mcp=False,
        skill_handling={
            "utf-16": "drop",
            "no-frontmatter": "drop",
            "invalid-yaml": "drop",
            "unclosed-quote": "drop",
            "duplicate-key": "drop",
            "no-description": "drop",
            "empty-description": "drop",
            "comment": "cut",
            "disable-model-invocation": "hide",
        },
    ),
)

HOSTS = {host.name: host for host in _ALL}

CLAUDE = HOSTS["claude"]
"""Named, since its tool names, plugin layout and skill folder are ones that other tools share."""

EXAMPLE_HOST = CLAUDE.name
"""The host that help texts and mends suggest."""

HOST_FOLDERS = (".agents", *(folder for host in _ALL for folder in host.folders))
"""Every folder in which some host looks for `skills/`. Several hosts share `.agents`."""

INSTRUCTION_FILES = tuple(dict.fromkeys(host.instructions for host in _ALL))

TRAITS = tuple(dict.fromkeys(trait for host in _ALL for trait in host.skill_handling))
"""The traits of a SKILL.md that at least one host minds."""

CLAUDE_KEYS = frozenset(
    {
        *("argument-hint", "arguments", "disable-model-invocation", "user-invocable"),
        *("when_to_use", "disallowed-tools", "model", "effort", "context", "agent"),
        *("background", "hooks", "paths", "shell"),
    }
)
"""Frontmatter keys that Claude Code adds to the specification's."""

CLAUDE_VARIABLES = ("CLAUDE_SKILL_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA")
"""What Claude Code replaces in a SKILL.md, and no other host does."""

INTERACTIVE_TOOLS = ("AskUserQuestion",)
"""Tools that no host offers headless."""

_WORDS: dict[Effect, tuple[str, str]] = {
    "drop": ("drop", "this skill"),
    "ignore": ("ignore", "the frontmatter"),
    "cut": ("cut", "the description"),
    "hide": ("hide", "this skill from the model"),
    "offer": ("still offer", "it"),
}


def handling(trait: str) -> str:
    """Say what the hosts do about a trait: `Codex drops this skill`."""
    clauses = []
    for effect, (verb, target) in _WORDS.items():
        if titles := [host.title for host in _ALL if host.skill_handling.get(trait) == effect]:
            ending = "s" if len(titles) == 1 else ""
            clauses.append(f"{in_words(titles, 'and')} {verb}{ending} {target}")
    return ", and ".join(clauses)
