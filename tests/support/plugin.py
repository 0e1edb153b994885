"""Reads the plugin's own skill and agents."""

import re
from dataclasses import dataclass
from functools import cache

import yaml

from tests.support.project import REPOSITORY

SKILL = REPOSITORY / "skills/eval-sandbox"
AGENTS = ("designer", "doer", "user", "adversary", "judge", "proposer", "observer")


@dataclass
class Agent:
    name: str
    description: str
    tools: list
    body: str


@cache
def agent_file(role, host="gemini"):
    folder = REPOSITORY / ("agents/claude" if host == "claude" else "agents")
    _, frontmatter, body = (folder / f"{role}.md").read_text().split("---\n", 2)
    return Agent(**yaml.safe_load(frontmatter), body=body.strip())


def commands_in(markdown):
    """The lines of its `sh` blocks."""
    blocks = re.findall(r"```sh\n(.*?)```", markdown, re.DOTALL)
    return [line.strip() for block in blocks for line in block.strip().splitlines()]
