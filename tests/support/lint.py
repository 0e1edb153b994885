"""Writes a skill and checks it in the test's own process."""

import textwrap

from eval_sandbox.lint.check import check_paths
from eval_sandbox.model.config import Config

DESCRIPTION = "Tidies logs. Use when logs are noisy, not for metrics."
FRONTMATTER = f"---\nname: tidy\ndescription: {DESCRIPTION}\n---\n"
SKILL = FRONTMATTER + "Sort the lines.\n"


def write_skill(project, body="Sort the lines.", files=(), frontmatter=FRONTMATTER):
    """The skill `tidy`, whose body starts on line 5."""
    for name in files:
        project.write(f"tidy/{name}")
    text = frontmatter + textwrap.dedent(body).strip("\n") + "\n"
    return project.write("tidy/SKILL.md", text.encode()).parent


def findings(*paths, notes=False, **options):
    reports = check_paths(paths, config=Config(), **options)
    found = [each for report in reports for each in report.findings]
    return [each for each in found if notes or each.severity != "note"]


def rules(*paths, **options):
    return [each.rule for each in findings(*paths, **options)]
