"""`aes check`: what is wrong with skills, plugins and tests, before any agent runs."""

import os
import sys
from typing import Any

import click

from eval_sandbox.cli.output import json_option, print_json, say
from eval_sandbox.lint.accepted import NAME
from eval_sandbox.lint.check import accept, check_paths
from eval_sandbox.lint.outcome import check_json, refuse_if_empty
from eval_sandbox.model.errors import Exit
from eval_sandbox.model.text import plural
from eval_sandbox.report.commands.findings import annotations, show_findings, show_skills, summary
from eval_sandbox.report.screen import Screen


@click.command("check")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--tests", multiple=True, metavar="GLOB", help="More tests: a file, folder or glob.")
@click.option("--skill", metavar="DIR", help="The skill that the tests are for.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--accept", is_flag=True, help=f"Record today's findings in {NAME}.")
@click.option("--list", is_flag=True, help="Show each skill's tests and competing skills.")
@click.option("--all", is_flag=True, help="Show every note, and the accepted findings.")
@click.option(
    "--format",
    type=click.Choice(["text", "github"]),
    default="text",
    help="`github` prints workflow annotations.",
)
@click.option("--allow-empty", is_flag=True, help="Exit 0 when there is nothing to check.")
@json_option
def command(paths: tuple[str, ...], skill: str | None, as_json: bool, **flags: Any) -> Exit:
    """Check skills, plugins and tests, without running anything.

    PATH is a folder to search (by default this one), a test file, or any file of a skill. After
    --accept, only new findings fail.

    \b
    Example:
      aes check skills --strict
    """
    paths = paths or (() if skill else (".",))
    reports = check_paths(paths, tests=flags["tests"], skill=skill)
    if not flags["allow_empty"]:
        refuse_if_empty(paths, reports)
    if flags["format"] == "github":
        for line in annotations(reports, everything=flags["all"]):
            say(line, err=as_json)
    if as_json:
        print_json(check_json(reports))
    elif flags["list"]:
        show_skills(reports, Screen(sys.stdout))
    elif flags["format"] == "text":
        show_findings(reports, Screen(sys.stdout), everything=flags["all"])
    say(summary(reports), err=as_json)
    if flags["accept"]:
        file, count = accept(reports, paths)
        accepted = f"Accepted {plural(count, 'finding')} in {os.path.relpath(file)}."
        say(f"{accepted} Commit it: from now on, only new ones fail.", err=as_json)
        return Exit.PASSED
    failing = ("error", "warning") if flags["strict"] else ("error",)
    failed = any(each.severity in failing for report in reports for each in report.findings)
    return Exit.FAILED if failed else Exit.PASSED
