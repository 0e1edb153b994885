"""`aes audit`."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from eval_sandbox.analysis.audit.records import Audit
from eval_sandbox.analysis.audit.run import audit
from eval_sandbox.cli.output import json_option, out_option, print_json, say, warn
from eval_sandbox.cli.running import jobs_option, selecting_options
from eval_sandbox.engine.inputs.selection import Filters, select
from eval_sandbox.engine.runs.request import load_tests
from eval_sandbox.formats.config import load_config, out_folder
from eval_sandbox.model.errors import Exit, InputError
from eval_sandbox.model.run import Options
from eval_sandbox.model.text import plural
from eval_sandbox.players.builtin import HOST
from eval_sandbox.report.commands.audit import show_scenario, show_total
from eval_sandbox.report.screen import Screen
from eval_sandbox.sandbox import backends

_MOST_JOBS = 4


@click.command("audit")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--judge", metavar="PLAYER", help="Audit the criteria too. This spends tokens.")
@selecting_options
@click.option("--holdout", is_flag=True, help="Also audit the scenarios under holdout/ folders.")
@click.option("--allow-empty", is_flag=True, help="Exit 0 when there is nothing to audit.")
@jobs_option
@click.option(
    "--sandbox",
    type=click.Choice(backends.choices()),
    help="Where solutions and verifiers run, as in `aes run`.",
)
@out_option
@json_option
def command(paths: tuple[Path, ...], **flags: Any) -> Exit:
    """Test the tests: find scenarios that pass without the work.

    Built-in Doers try to pass by doing nothing, claiming success, cheating on the tests or
    solving the task badly. One that passes is a survivor, and the exit code is 1. No tokens are
    spent without --judge, and no run is stored; --out is only searched for passing trials to
    spoil.

    \b
    Example:
      aes audit my-skill
    """
    if flags["judge"] == HOST:
        mend = "Name a host CLI, a chat API or a program as --judge."
        raise InputError("an audit cannot wait for moves of `host`", mend=mend)
    config, found = load_config(Path.cwd()), load_tests(paths, flags)
    suite = select(found, Filters(flags["ids"], flags["tags"], flags["holdout"]))
    if not suite.scenarios and not flags["allow_empty"]:
        mend = "Start some with `aes init SKILL`. With --allow-empty, this exits 0."
        raise InputError("there is no scenario to audit", mend=mend)
    if not suite.scenarios:
        skipped = f" `aes` skips {plural(len(found.skipped), 'test')} of other tools."
        say(
            f"There is nothing to audit: no scenario was found.{skipped * bool(found.skipped)}",
            err=flags["as_json"],
        )
        if flags["as_json"]:
            print_json(Audit(()))
        return Exit.PASSED
    for warning in suite.warnings:
        warn(str(warning))
    options = Options(
        judge=flags["judge"],
        jobs=flags["jobs"] or config.defaults.get("jobs") or min(os.cpu_count() or 1, _MOST_JOBS),
        sandbox=flags["sandbox"] or config.defaults.get("sandbox", "auto"),
    )
    screen, audited = Screen(sys.stderr if flags["as_json"] else sys.stdout), []
    for scenario in audit(suite.scenarios, found, options, config, out_folder(flags["out"]), warn):
        show_scenario(scenario, screen)
        audited.append(scenario)
    result = Audit(tuple(audited))
    show_total(result, screen)
    if flags["as_json"]:
        print_json(result)
    return result.exit
