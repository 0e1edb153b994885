"""Drops a candidate before it costs a trial."""

import os
import posixpath
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from eval_sandbox.analysis.improve.leaks import Answers
from eval_sandbox.analysis.improve.versions import (
    CHARACTERS_PER_TOKEN,
    TEXT_SUFFIXES,
    Edits,
    SkillText,
)
from eval_sandbox.engine.inputs.answer_keys import is_test_path
from eval_sandbox.formats.parsing.documents import parse_yaml
from eval_sandbox.formats.parsing.tree import bare
from eval_sandbox.formats.skills import split_frontmatter
from eval_sandbox.lint.disk import Disk
from eval_sandbox.lint.rules import Finding, Settings, as_configured
from eval_sandbox.lint.skill import Tests, skill_findings
from eval_sandbox.lint.skill_file import read_skill_file
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.evidence import REDACTED
from eval_sandbox.model.hosts import INSTRUCTION_FILES
from eval_sandbox.model.improvement import ImprovementPlan
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import within
from eval_sandbox.model.run import PreparedScenario
from eval_sandbox.model.text import one_line, printable
from eval_sandbox.model.tree import FOLDER, parents
from eval_sandbox.sandbox.files import folders

_GROWTH = 0.2
_LEAST_ROOM = 200 * CHARACTERS_PER_TOKEN
_NEW_PATH = lazy_regex(r"(\w[\w .-]{0,79}/){0,4}\w[\w .-]{0,79}")
_NOT_THE_SKILLS = ("agents", "commands", "hooks", "skills")
"""A skill at the top of a plugin shares its folder with these."""
_READ_BY_HOSTS = frozenset(name.lower() for name in ("SKILL.md", *INSTRUCTION_FILES))
_RUNS_ON_LOAD = lazy_regex(r"!`[^`]+`|^\s*```!", re.MULTILINE)


class Guards:
    def __init__(
        self, skill: SkillText, plan: ImprovementPlan, training: Sequence[PreparedScenario]
    ) -> None:
        self._skill, self._plan = skill, plan
        self._answers = Answers(training, skill.blobs, "\n".join(skill.original.values()))
        length = skill.length({})
        self.longest = length + max(_LEAST_ROOM, int(length * _GROWTH))
        """The most characters that a version's text may have."""

    def objection(self, edits: Edits) -> str | None:
        """Say why a version may not be tried, if there is a reason."""
        for path, text in edits.items():
            if fault := self._path_fault(path, edits) or self._text_fault(path, text):
                return f"`{one_line(printable(path), 80)}` {fault}."
        if (over := self._skill.length(edits) - self.longest) > 0:
            return f"It is {over:,} characters over the limit of {self.longest:,}."
        if error := self._new_error(edits):
            return f"It fails `aes check`: {error.rule}: {error.message}"
        if fault := self._scope_fault(edits):
            return fault
        if copied := self._answers.copied_in("\n".join([*edits, *edits.values()])):
            return f"It copies from a training scenario: {copied}."
        return None

    def _path_fault(self, path: str, edits: Edits) -> str | None:
        skill, lower = self._skill, path.lower()
        if path.startswith("/") or ".." in path.split("/"):
            return "is outside the skill"
        if any(within(lower, link.lower()) for link in self._plan.links):
            return "is behind a link, which may lead outside the skill"
        is_new = path not in skill.tree
        if is_new and (
            is_test_path(path) or any(within(lower, p.lower()) for p in self._plan.off_limits)
        ):
            return "belongs to the tests, or does not ship with the skill"
        if is_new:
            is_allowed = (
                _NEW_PATH.fullmatch(path)
                and lower.endswith(TEXT_SUFFIXES)
                and posixpath.basename(lower) not in _READ_BY_HOSTS
                and all(skill.tree.get(p, FOLDER) == FOLDER for p in parents(path))
                and edits.keys().isdisjoint(parents(path))
            )
        else:
            is_allowed = path in skill.original
        if not is_allowed or lower.partition("/")[0] in _NOT_THE_SKILLS:
            return "is not a text file of the skill that may be edited"
        return None

    def _text_fault(self, path: str, text: str) -> str | None:
        old = self._skill.original.get(path, "")
        if not text.strip():
            return "is empty"
        if any(printable(character) != character for character in set(text) - set(old)):
            return "holds a control character"
        if text.count(REDACTED) > old.count(REDACTED):
            return f"has {REDACTED} where the original has other text"
        if set(_RUNS_ON_LOAD.findall(text)) - set(_RUNS_ON_LOAD.findall(old)):
            return "adds a command that a host would run on loading the skill"
        return None

    def _scope_fault(self, edits: Edits) -> str | None:
        skill = self._skill
        old, new = (split_frontmatter(skill.files(e)[skill.main]) for e in ({}, edits))
        before, after = _fields(old.frontmatter), _fields(new.frontmatter)
        changed = {key for key in (*before, *after) if before.get(key) != after.get(key)}
        if self._plan.target == "description":
            changed.discard("description")
            if edits.keys() - {skill.main} or old.body.strip() != new.body.strip():
                return "It changes more than the description."
        if changed:
            return f"It changes `{one_line(min(changed), 40)}` in the frontmatter."
        return None

    def _new_error(self, edits: Edits) -> Finding | None:
        allowed = Counter((each.rule, each.target) for each in self._original_errors)
        for each in self._errors(edits):
            allowed[each.rule, each.target] -= 1
            if allowed[each.rule, each.target] < 0:
                return each
        return None

    @cached_property
    def _original_errors(self) -> list[Finding]:
        return self._errors({})

    def _errors(self, edits: Edits) -> list[Finding]:
        """Check a copy of one version. What a copy breaks, it breaks in the original too."""
        skill = self._skill
        with tempfile.TemporaryDirectory(prefix="aes-improve-") as temporary:
            folder = os.path.join(temporary, os.path.basename(skill.subject.path))
            os.mkdir(folder)
            folders.write(folder, skill.tree | skill.entries(edits), skill.blobs.read)
            file = read_skill_file(f"{folder}/{skill.main}")
            found = skill_findings(file, Tests(), Settings(), Disk())
        graded = as_configured(found, Config(rules=self._plan.rules))
        return [each for each in graded if each.severity == "error"]


def _fields(frontmatter: str | None) -> dict[str, Any]:
    """Read a frontmatter. One that is no valid YAML is compared key by key, as it is written."""
    try:
        for document in map(bare, parse_yaml(frontmatter or "", "SKILL.md")):
            if isinstance(document, dict):
                return document
    except InputError:
        pass
    entries = re.split(r"\n(?=\S)", (frontmatter or "").strip())
    return {entry.partition(":")[0]: entry for entry in entries}
