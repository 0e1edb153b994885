"""Facts about the host CLIs, true of the versions that the tests drive."""

from typing import Literal

TESTED_VERSIONS: dict[str, str] = {
    "claude": "2.1.358",
    "codex": "0.177.3",
    "gemini": "0.72.0",
    "pi": "1.10.0",
}

TITLES: dict[str, str] = {
    "claude": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini",
    "pi": "Pi",
}

DESCRIPTION_LIMITS = {"codex": 1024, "claude": 1536}
"""The characters after which a host cuts a description. The others show it whole."""

Effect = Literal["drop", "ignore", "cut", "hide", "offer"]
"""`ignore`: the skill is listed, but without its frontmatter. `hide`: only a user can call it."""

_NO_FRONTMATTER: dict[str, Effect] = {
    "codex": "drop",
    "gemini": "drop",
    "pi": "drop",
    "claude": "ignore",
}

SKILL_HANDLING: dict[str, dict[str, Effect]] = {
    "bom": {"codex": "drop"},
    "utf-16": {"codex": "drop", "pi": "drop", "claude": "ignore"},
    "legacy-encoding": {"codex": "drop"},
    "carriage-returns": {"codex": "drop", "gemini": "drop", "claude": "ignore"},
    "file-name-case": {"claude": "drop", "codex": "drop", "gemini": "drop"},
    "symlink": {"codex": "drop"},
    "no-frontmatter": _NO_FRONTMATTER,
    "invalid-yaml": {"pi": "drop"},
    "unclosed-quote": {"codex": "drop", "pi": "drop", "claude": "ignore"},
    "duplicate-key": {"codex": "drop", "pi": "drop"},
    "no-name": {"gemini": "drop"},
    "long-name": {"codex": "drop"},
    "no-description": {"codex": "drop", "gemini": "drop", "pi": "drop"},
    "empty-description": {"codex": "drop", "pi": "drop"},
    "comment": {"claude": "cut", "codex": "cut", "gemini": "cut", "pi": "cut"},
    "dashes": {"claude": "cut"},
    "disable-model-invocation": {
        "claude": "hide",
        "pi": "hide",
        "codex": "offer",
        "gemini": "offer",
    },
}
"""By trait of a SKILL.md, what the hosts that mind it do. Each is held against the real CLI."""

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
    """What the hosts do about a trait, in words: `Codex drops this skill`."""
    clauses = []
    for effect, (verb, target) in _WORDS.items():
        hosts = [TITLES[host] for host, does in SKILL_HANDLING[trait].items() if does == effect]
        if len(hosts) == 1:
            clauses.append(f"{hosts[0]} {verb}s {target}")
        elif hosts:
            clauses.append(f"{', '.join(hosts[:-1])} and {hosts[-1]} {verb} {target}")
    return ", and ".join(clauses)


HOSTS = tuple(TITLES)
