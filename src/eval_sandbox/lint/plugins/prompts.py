"""Checks a plugin's agents and commands."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.formats.plugin import Plugin
from eval_sandbox.formats.skills import split_frontmatter
from eval_sandbox.lint.disk import Disk
from eval_sandbox.lint.paths.documents import plugin_path_findings
from eval_sandbox.lint.plugins.programs import ROOT_VARIABLE
from eval_sandbox.lint.rules import Finding, finding, restated
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.text import one_line

_NO_AGENTS = ("readme.md", "agents.md", "claude.md", "changelog.md", "index.md", "skill.md")
_RISKY_VALUE = lazy_regex(r"^([\w-]+): +(?=.*(?:: |[{}\[\]*&#!|>%@`]))(.+?) *$", re.MULTILINE)


def prompt_findings(plugin: Plugin, disk: Disk) -> Iterator[Finding]:
    for kind, files in (("agent", plugin.agents), ("command", plugin.commands)):
        for file in files:
            if file.suffix == ".toml" and "gemini" not in plugin.manifests:
                continue
            try:
                text = read_text(file)
            except InputError as error:
                yield from restated(f"{kind}-invalid", error.problems, str(file))
                continue
            if file.suffix == ".toml":
                yield from _gemini_command(str(file), text)
            elif file.name.lower() not in _NO_AGENTS:
                yield from _frontmatter(kind, file, text, plugin)
                if re.search(ROOT_VARIABLE, text):
                    yield from plugin_path_findings(str(file), text, str(plugin.root), disk)


def _gemini_command(file: str, text: str) -> Iterator[Finding]:
    try:
        if not isinstance(tomllib.loads(text).get("prompt"), str):
            message = "Gemini drops this command: it has no `prompt`."
            yield finding("command-invalid", file, 1, message, 'Add `prompt = "…"`.')
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        message = f"Gemini drops this command: it is not valid TOML ({one_line(str(error))})."
        yield finding("command-invalid", file, 1, message, "Put long text in `'''` quotes.")


def _frontmatter(kind: str, file: Path, text: str, plugin: Plugin) -> Iterator[Finding]:
    def invalid(line: int, cause: str, mend: str) -> Finding:
        message = f"The {kind} loses its description, tools and model: {cause}."
        return finding(f"{kind}-invalid", str(file), line, message, mend)

    parts = split_frontmatter(text)
    if parts.frontmatter is None and re.match(r"---[ \t]*\n[\w-]+:", text):
        yield invalid(1, "the frontmatter is never closed", "End it with a line of `---`.")
        return
    try:
        fields = _parse_leniently(parts.frontmatter or "")
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"the frontmatter is not valid YAML ({getattr(error, 'problem', 'unreadable')})"
        mend = "Write a value of several lines as a block: `description: |`, then indented lines."
        yield invalid(parts.frontmatter_line + (mark.line if mark else 0), cause, mend)
        return
    # A skill at the plugin's root may keep its own prompts in agents/, and so may a subfolder.
    is_agent = kind == "agent" and plugin.root not in plugin.skills and file.parent.name == "agents"
    if is_agent and not (isinstance(fields, dict) and fields.get("description")):
        message = "The agent has no `description`, so the model cannot tell when to use it."
        mend = "Add frontmatter with `name` and `description`. If it is no agent, move it."
        yield finding("agent-undescribed", str(file), 1, message, mend)


def _parse_leniently(frontmatter: str) -> Any:
    """Parse YAML as Claude Code does, which tries again with one-line values in quotes."""

    def quoted(entry: re.Match[str]) -> str:
        is_block = re.fullmatch(r"[|>][-+\d]*", entry[2])
        return entry[0] if is_block else f"{entry[1]}: {json.dumps(entry[2], ensure_ascii=False)}"

    # The C parser overflows its stack on deep nesting, which only a long text can hold.
    fast = len(frontmatter) < 5000 and hasattr(yaml, "CBaseLoader")
    loader = yaml.CBaseLoader if fast else yaml.BaseLoader
    try:
        return yaml.load(frontmatter, loader)
    except yaml.YAMLError:
        return yaml.load(_RISKY_VALUE.sub(quoted, frontmatter).replace("\n\t", "\n  "), loader)
