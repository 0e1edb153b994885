"""`aes regrade`."""

import sys
from pathlib import Path
from typing import Any

import click

from eval_sandbox.cli.running import (
    judge_all_option,
    judge_option,
    pairwise_option,
    show_run,
    showing_options,
    switch,
)
from eval_sandbox.engine.runs.regrade import regrade
from eval_sandbox.formats.config import load_config, out_folder
from eval_sandbox.model.errors import Exit
from eval_sandbox.report.progress import progress


@click.command("regrade")
@click.argument("run")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@judge_option
@judge_all_option
@pairwise_option
@switch("strict", "Count `warn` as failing.")
@showing_options
def command(run: str, paths: tuple[Path, ...], **flags: Any) -> Exit:
    """Grade a stored run again, without starting the Doer.

    It uses the checks and criteria as they now stand in the run's scenario files, or in PATHS.
    The result is a new run; the old one stays as it is.

    \b
    Example:
      aes regrade latest
      aes regrade latest --judge codex
    """
    out, config = out_folder(flags["out"]), load_config(Path.cwd())
    with progress(sys.stderr) as reporter:
        run_result = regrade(
            out,
            run,
            config,
            paths,
            flags["judge"],
            flags["strict"],
            reporter,
            flags["judge_all"],
            flags["pairwise"],
        )
    return show_run(run_result, out, flags)
