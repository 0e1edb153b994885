"""What the commands that play trials share: their flags, and how a run is shown."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

import click

from eval_sandbox.cli.output import json_option, out_option, print_json, warn
from eval_sandbox.engine.runs.executor import Executor
from eval_sandbox.engine.runs.request import MOST_JOBS, MOST_TRIALS
from eval_sandbox.grading.gate import gate
from eval_sandbox.model.errors import Exit, InputError
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.run import RunResult
from eval_sandbox.model.text import in_words
from eval_sandbox.sandbox import backends
from eval_sandbox.store.runs import RunStore

F = TypeVar("F", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def switch(name: str, text: str) -> Callable[[F], F]:
    """A flag that can also undo a default in aes.yaml."""
    return click.option(f"--{name}/--no-{name}", default=None, help=text)


judge_option = click.option("--judge", metavar="PLAYER", help="Who scores the criteria.")
judge_all_option = switch("judge-all", "Also have the Judge score trials that a check has failed.")
jobs_option = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, MOST_JOBS),
    metavar="N",
    help="How many trials run at once.",
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Play the trials on this Dask scheduler's workers."
)
cap_options = together(
    click.option(
        "--max-tokens",
        type=click.IntRange(1),
        metavar="N",
        help="Suspend the run once it has used this many tokens.",
    ),
    click.option(
        "--max-cost",
        type=click.FloatRange(0, min_open=True),
        metavar="USD",
        help="Suspend the run once it has cost this many US dollars.",
    ),
)
agent_option = click.option(
    "--agent",
    "agents",
    multiple=True,
    metavar="PLAYER",
    help=f"The agent under test; repeat the flag for several. It is {in_words(HOSTS, 'or')} "
    "(each [:MODEL]), openai:MODEL, anthropic:MODEL, cmd:COMMAND, host (you), "
    "reference (the scenario's solution) or noop (does nothing).",
)
trials_option = click.option(
    "--trials",
    type=click.IntRange(1, MOST_TRIALS),
    metavar="N",
    help="Trials of each scenario, agent and arm.",
)
sandbox_option = click.option(
    "--sandbox",
    type=click.Choice(backends.choices()),
    help="`auto` uses bubblewrap where it works, else a plain copy.",
)
against_option = click.option(
    "--against", metavar="PATH|GIT_REF", help="Add an arm with another version of the skill."
)
pairwise_option = switch("pairwise", "Also have the Judge compare the arms' trials, blind.")
playing_options = together(
    agent_option,
    judge_option,
    click.option("--user", metavar="PLAYER", help="Who plays the User and the Adversary."),
    trials_option,
    jobs_option,
    sandbox_option,
    cap_options,
)
scenario_options = together(
    click.option("--id", "ids", multiple=True, metavar="GLOB", help="Only these scenarios."),
    click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only those with this tag."),
    click.option(
        "--skill",
        type=click.Path(exists=True, path_type=Path),
        metavar="DIR",
        help="The skill under test, in place of the one that the files name.",
    ),
)
standalone_option = click.option(
    "--standalone", is_flag=True, help="Install a skill without its plugin."
)
selecting_options = together(
    scenario_options,
    click.option(
        "--plugin",
        type=click.Path(exists=True, path_type=Path),
        metavar="DIR",
        help="Test this whole plugin or extension instead.",
    ),
    click.option(
        "--instructions",
        type=click.Path(exists=True, path_type=Path),
        metavar="FILE",
        help="Test this CLAUDE.md, AGENTS.md or GEMINI.md instead.",
    ),
    standalone_option,
)
showing_options = together(
    click.option("--show-holdout", is_flag=True, help="Show holdout transcripts and criteria."),
    click.option(
        "--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write JUnit XML here."
    ),
    click.option(
        "--markdown",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Write a summary for a pull request here.",
    ),
    out_option,
    json_option,
)


def show_run(run_result: RunResult, out: Path, flags: Mapping[str, Any]) -> Exit:
    """Write the reports that `showing_options` ask for, and give the run's exit code."""
    from eval_sandbox.report.web.html import write_report

    store, show_holdout = RunStore(out), flags["show_holdout"]
    write_report(run_result, store, show_holdout=show_holdout)
    for path in filter(None, (flags["junit"], flags["markdown"])):
        path.parent.mkdir(parents=True, exist_ok=True)
    if flags["junit"]:
        from eval_sandbox.report.junit import write_junit

        write_junit(run_result, flags["junit"], show_holdout=show_holdout)
    if flags["markdown"]:
        from eval_sandbox.report.markdown import summary

        flags["markdown"].write_text(summary(run_result, show_holdout=show_holdout), "utf-8")
    from eval_sandbox.report.terminal import print_run

    if flags["as_json"]:
        from eval_sandbox.report.data import run_json

        print_json(run_json(run_result, show_holdout=show_holdout))
    stream = sys.stderr if flags["as_json"] else sys.stdout
    explain = not flags.get("saved")  # whoever passed --replies knows where replies go
    print_run(run_result, store, stream, show_holdout=show_holdout, explain_replies=explain)
    if run_result.run.options.draft and not run_result.stop:
        from eval_sandbox.cli.drafts import save_draft

        try:
            save_draft(run_result, store, Path(run_result.run.options.draft), stream)
        except InputError as error:  # the run stands, and stdout has its one object already
            warn(f"no draft was saved: {error}")
    return gate(run_result).exit


def executor_at(cluster: str | None) -> AbstractContextManager[Executor]:
    if cluster is None:
        return nullcontext(Executor())
    from eval_sandbox.engine.runs.cluster import connected

    return connected(cluster)
