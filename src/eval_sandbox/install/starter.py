"""Writes `aes.yaml` and a skill's first scenarios, and never over an existing file."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from eval_sandbox.formats.config import load_config
from eval_sandbox.formats.parsing.documents import parse_yaml
from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.formats.skills import read_skill, split_frontmatter
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import skill_file
from eval_sandbox.model.record import Record
from eval_sandbox.model.text import one_line, printable

_SCHEMAS = ".aes-schemas"
_QUOTED_REQUEST = lazy_regex(r'["“]([^"“”]+)["”]')

_SCENARIO = """\
scenarios:
  - id: does-the-job
    # {prompt_note}
    prompt: {prompt}
{invoke}\
    # fixture: ./fixture          # a folder that the agent gets a copy of
    should:
      - skill.loaded: {{}}
      # Loading is not yet doing. Say what a good result holds:
      # - output.contains: {{text: a fact that only the skill gives}}
      # - file.created: {{path: report.md}}
      # - verifier.succeeds: {{run: ./verify.sh}}
    # criteria:                   # for what code cannot decide; these need --judge
    #   - The reply says what was changed, and why.

  - id: stays-out-of-the-way
    kind: negative
    # A near miss, which sounds like the skill's job and is not, tests more than this does.
    prompt: How many days has a leap year?
    should:
      - skill.not_loaded: {{}}
"""
_CONFIG = """\
# Values for the flags that a command leaves out. A player named here spends without being asked.
defaults:
  {agent}
  # judge: claude
  trials: 1
# exclude: [vendor]   # what no command should search
"""


class Starter(Record, frozen=True):
    skill: str | None
    """`None`, like `scenario`, when a repository of several skills was set up."""
    scenario: str | None
    created: list[str]
    kept: list[str]
    agents: list[str]
    """The agents that `aes.yaml` names."""


def write_starter(
    path: Path | None, here: Path, prompt: str | None, agents: Sequence[str]
) -> Starter:
    """Write `aes.yaml` in `here` and, given a skill, its first scenarios under its `evals/`."""
    config_file = Path(load_config(here).source or here / "aes.yaml")
    wanted = [(config_file, here / _SCHEMAS / "config.schema.json", _config_text(agents))]
    folder = scenario = None
    if path:
        skill = read_skill(path)
        folder = Path(skill.path)
        scenario = folder / "evals" / "starter.yaml"
        # A copy is committed beside the files, so editors need no network and no machine's path.
        schemas = (here if folder.is_relative_to(here) else scenario.parent) / _SCHEMAS
        text = _scenario_text(skill.name, folder, prompt)
        wanted.insert(0, (scenario, schemas / "scenario.schema.json", text))
    created, kept = [], []
    for file, schema, text in wanted:
        link = quote(os.fsencode(os.path.relpath(schema, file.parent)))
        if not _create(file, f"# yaml-language-server: $schema={link}\n{text}"):
            kept.append(str(file))
            continue
        created.append(str(file))
        shipped = files("eval_sandbox.model").joinpath("schemas", schema.name).read_text("utf-8")
        if _create(schema, shipped):
            created.append(str(schema))
    named = load_config(here).defaults.get("agent", [])
    return Starter(
        str(folder) if folder else None, str(scenario) if scenario else None, created, kept, named
    )


def _create(path: Path, text: str) -> bool:
    if os.path.lexists(path):
        return False
    if os.path.lexists(path.parent) and not path.parent.is_dir():
        raise InputError("This is not a folder.", path.parent, mend="Rename it, and try again.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return True


def _scenario_text(name: str, folder: Path, prompt: str | None) -> str:
    fields = _frontmatter(folder)
    guess = "A guess from the description. Put here what a user would really type."
    user_only = str(fields.get("disable-model-invocation")).lower() == "true"
    return _SCENARIO.format(
        prompt_note="What the user types." if prompt else guess,
        prompt=_scalar(prompt or _guess_prompt(name, fields.get("description"))),
        invoke="    invoke: true                # only a user can call this skill\n" * user_only,
    )


def _config_text(agents: Sequence[str]) -> str:
    named = f"agent: [{', '.join(map(_scalar, agents))}]"
    return _CONFIG.format(agent=named if agents else "# agent: claude")


def _scalar(text: str) -> str:
    """Quote text for YAML, which would change line separators that were not escaped."""
    return json.dumps(printable(text), ensure_ascii=False).translate(
        {code: f"\\u{code:04x}" for code in (0x2028, 0x2029, 0xFEFF)}
    )


def _frontmatter(folder: Path) -> dict[str, Any]:
    """Read the skill's frontmatter. If it is broken, return nothing: `aes check` explains why."""
    with suppress(InputError):
        text = split_frontmatter(read_text(skill_file(folder) or folder)).frontmatter
        for document in parse_yaml(text or "", "SKILL.md"):
            if isinstance(document, dict):
                return document
    return {}


def _guess_prompt(name: str, description: object) -> str:
    """Take a request that the description quotes, or else make one of its first sentence."""
    text = " ".join(description.split()) if isinstance(description, str) else ""
    for request in _QUOTED_REQUEST.findall(text):
        if len(request.split()) >= 4:
            return one_line(request.strip(" ,"), 300)
    subject = re.split(r"(?<=[.!?。])\s", text)[0] or name.replace("-", " ")
    return f"Help me with this, on a small example of your own: {one_line(subject, 300)}"
