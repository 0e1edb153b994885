"""Checks the size of a skill's body, and the files and variables that it names."""

import re
from collections.abc import Iterator

from eval_sandbox.lint.disk import Disk
from eval_sandbox.lint.paths.documents import document_findings
from eval_sandbox.lint.paths.references import References, reference_findings
from eval_sandbox.lint.rules import Finding, Settings, finding
from eval_sandbox.lint.skill_file import SkillFile
from eval_sandbox.model.hosts import CLAUDE_VARIABLES

MOST_BODY_LINES = 500


def context_findings(skill: SkillFile, settings: Settings, disk: Disk) -> Iterator[Finding]:
    references = References(skill, disk)
    yield from reference_findings(references)
    yield from document_findings(references)
    what, start, most = "body", skill.body_start, MOST_BODY_LINES
    count = len(skill.body.splitlines())
    if settings.max_skill_lines is not None:
        what, start, most, count = "file", 0, settings.max_skill_lines, len(skill.lines)
    if count > most:
        message = f"The {what} has {count:,} lines, over {most:,}; every load pays for them all."
        mend = "Move detail to files under references/, and link to them."
        yield finding("body-over-500-lines", skill.path, start + most + 1, message, mend)
    if variable := re.search(rf"\$\{{({'|'.join(CLAUDE_VARIABLES)})\}}", skill.body):
        message = f"Only Claude Code fills in `{variable.group()}`; other hosts leave it as it is."
        mend = "For other hosts, name files relative to the skill's folder."
        line = skill.line_at(variable.start())
        yield finding("claude-only-variable", skill.path, line, message, mend)
