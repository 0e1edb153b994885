"""`aes try`."""

import os
import re
import sys
from pathlib import Path
from typing import Any

import click

from eval_sandbox.cli.drafts import refuse_unusable, save_option
from eval_sandbox.cli.running import (
    against_option,
    agent_option,
    cap_options,
    jobs_option,
    sandbox_option,
    show_run,
    showing_options,
    switch,
    trials_option,
)
from eval_sandbox.engine.runs.request import options_from
from eval_sandbox.engine.runs.run import start
from eval_sandbox.formats.config import load_config, out_folder
from eval_sandbox.formats.parts.subjects import subject_at
from eval_sandbox.formats.plugin import holds_plugin
from eval_sandbox.formats.skills import read_skill
from eval_sandbox.model.errors import Exit, InputError
from eval_sandbox.model.paths import MANIFESTS, skill_file
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Options
from eval_sandbox.model.scenario import Scenario, Step, Subject, Suite
from eval_sandbox.report.progress import progress

_SOURCE = "(aes try)"
"""Stands for the scenario's file, of which there is none."""


@click.command("try")
@click.argument("subject", type=click.Path(path_type=Path))
@click.argument("prompt")
@agent_option
@click.option(
    "--fixture",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="The project to work in a copy of.  [default: an empty one]",
)
@switch("baseline", "Also try it without the skill.")
@against_option
@save_option
@trials_option
@click.option(
    "--timeout", type=click.IntRange(1, 86_400), metavar="SECONDS", help="The agent's time limit."
)
@jobs_option
@sandbox_option
@cap_options
@showing_options
def command(subject: Path, prompt: str, **flags: Any) -> Exit:
    """Run one prompt and show what came of it. Nothing is graded.

    SUBJECT is a skill's folder, a plugin's, or a file of instructions.

    \b
    Example:
      aes try my-skill "Write the release notes" --agent claude --baseline
      aes try my-skill "Fix the bug" --agent claude --fixture . --baseline --save bug.yaml
    """
    config = load_config(Path.cwd())
    scenario = _scenario(_subject(subject), prompt, flags["fixture"])
    scenario = replace(scenario, timeout=flags["timeout"] or scenario.timeout)
    if flags["save"]:
        refuse_unusable(flags["save"])
    given = options_from(flags, config)
    # The other defaults of aes.yaml are about grading, and its `trials` is sized for statistics.
    options = Options(
        given.agents,
        trials=flags["trials"] or 1,
        baseline=given.baseline,
        against=given.against,
        jobs=given.jobs,
        sandbox=given.sandbox,
        max_tokens=given.max_tokens,
        max_cost=given.max_cost,
        draft=flags["save"] and os.path.abspath(flags["save"]),
    )
    if not options.agents:
        raise InputError("no agent is named", mend="Add --agent claude, or --agent host.")
    out = out_folder(flags["out"])
    with progress(sys.stderr) as reporter:
        run_result = start(Suite((scenario,)), options, config, out, reporter)
    return show_run(run_result, out, flags)


def _subject(path: Path) -> Subject:
    is_manifest = str(path.absolute()).endswith(tuple(MANIFESTS.values()))
    if is_manifest or (path.is_dir() and not skill_file(path) and holds_plugin(path)):
        return subject_at(path, "plugin")
    if path.is_file() and path.name.lower() != "skill.md":
        return subject_at(path, "instructions")
    skill = read_skill(path)
    return Subject(skill.name, skill.path)


def _scenario(subject: Subject, prompt: str, fixture: Path | None) -> Scenario:
    if not prompt.strip():
        raise InputError("the prompt is empty", mend="Write what a user would ask for.")
    folder = os.path.dirname(subject.path) if subject.kind == "instructions" else subject.path
    return Scenario(
        "-".join(re.findall(r"[a-z0-9]+", prompt.lower())[:5])[:40].strip("-") or "try",
        os.path.join(folder, _SOURCE),
        (Step("prompt", prompt),),
        subject=subject,
        fixture=os.path.abspath(fixture) if fixture else None,
        protect=(),
        ungraded=True,
    )
