"""`aes check`: what is wrong with a skill and its tests, before any agent runs."""

import os
import sys
from collections import Counter

import click

from eval_sandbox.cli.output import json_option, print_json, say
from eval_sandbox.lint.check import SkillReport, check_paths
from eval_sandbox.lint.outcome import check_json, refuse_if_empty
from eval_sandbox.lint.rules import SEVERITIES, Finding
from eval_sandbox.model.errors import Exit
from eval_sandbox.model.text import plural, printable
from eval_sandbox.report.screen import Screen, Styled

_STYLES = {"error": "bold fail", "warning": "warn", "note": "dim"}


@click.command("check")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--tests", multiple=True, metavar="GLOB", help="More tests: a file, folder or glob.")
@click.option("--skill", metavar="DIR", help="The skill that the tests are for.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "github"]),
    default="text",
    help="`github` prints workflow annotations.",
)
@click.option("--allow-empty", is_flag=True, help="Exit 0 when there is nothing to check.")
@json_option
def command(
    paths: tuple[str, ...],
    tests: tuple[str, ...],
    skill: str | None,
    strict: bool,
    style: str,
    allow_empty: bool,
    as_json: bool,
) -> Exit:
    """Check skills and their tests, without running anything.

    PATH is a folder to search (by default this one), a test file, or any file of a skill.

    \b
    Example:
      aes check skills --strict
    """
    paths = paths or (() if skill else (".",))
    reports = check_paths(paths, tests=tests, skill=skill)
    if not allow_empty:
        refuse_if_empty(paths, reports)
    counts = Counter(each.severity for report in reports for each in report.findings)
    skills = [report for report in reports if report.is_skill]
    summary = "Checked {} and {}: {}.".format(
        plural(len(skills), "skill"),
        plural(sum(report.tests for report in reports), "test"),
        ", ".join(plural(counts[severity], severity) for severity in SEVERITIES),
    )
    if style == "github":
        for each in (each for report in reports for each in report.findings):
            say(_annotation(each), err=as_json)
    if as_json:
        print_json(check_json(reports))
    elif style == "text":
        _show(reports)
    say(summary, err=as_json)
    return Exit.FAILED if counts["error"] or (strict and counts["warning"]) else Exit.PASSED


def _near(path: str) -> str:
    return path.removeprefix(os.path.join(os.getcwd(), ""))


def _flat(text: str) -> str:
    """One line, so that no file name or quoted text can pass for a finding of its own."""
    return text.replace("\n", "\\n")


def _show(reports: list[SkillReport]) -> None:
    screen = Screen(sys.stdout)
    for report in reports:
        for each in report.findings:
            screen.line(
                Styled(f"{_flat(_near(each.file))}:{each.line}: ", "bold"),
                Styled(f"{each.severity}: ", _STYLES[each.severity]),
                _flat(each.message),
                Styled(f" [{each.rule}]", "dim"),
                wrap=False,
            )
            screen.line(Styled(_flat(each.mend), "dim"), indent=2, wrap=False)
        if report.findings:
            screen.line()


def _annotation(found: Finding) -> str:
    def escaped(text: str, more: str = "") -> str:
        return printable(text.translate({ord(c): f"%{ord(c):02X}" for c in f"%\r\n{more}"}))

    # GitHub wants paths from the repository's root, wherever the step runs.
    root = os.path.join(os.environ.get("GITHUB_WORKSPACE") or os.getcwd(), "")
    file = escaped(found.file.removeprefix(root), ":,")
    level = "notice" if found.severity == "note" else found.severity
    text = escaped(f"{found.message}\n{found.mend}")
    return f"::{level} file={file},line={found.line},title={found.rule}::{text}"
