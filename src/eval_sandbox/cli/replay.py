"""`aes replay`."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from eval_sandbox.cli.output import json_option, out_option, print_json, warn
from eval_sandbox.cli.running import jobs_option, sandbox_option, selecting_options
from eval_sandbox.formats.config import load_config, out_folder
from eval_sandbox.model.errors import Exit, InputError
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.run import Options
from eval_sandbox.model.text import in_words
from eval_sandbox.sandbox import backends
from eval_sandbox.store.runs import RunStore

_MOST_JOBS = 4
_SUBJECT_FLAGS = ("skill", "plugin", "instructions", "standalone")


@click.command("replay")
@click.argument("targets", nargs=-1, required=True, metavar="RUN|PATH...")
@click.option("--save", is_flag=True, help="Write a run's recordings beside its scenarios.")
@selecting_options
@click.option("--holdout", is_flag=True, help="Also replay the scenarios under holdout/ folders.")
@click.option("--allow-empty", is_flag=True, help="Exit 0 when there is nothing to replay.")
@jobs_option
@sandbox_option
@out_option
@json_option
def command(targets: tuple[str, ...], **flags: Any) -> Exit:
    """Play passing trials again, with no model and no login.

    The real host gets the recorded answers, and runs their tool calls against today's skill,
    fixture and verifiers. It exits 1 when one is `broken` (a check or a load fails), and 3 when
    one is `stale` (the model would have been shown something else, so only a real run can tell).

    \b
    Example:
      aes replay latest --save
      aes replay my-skill
    """
    from eval_sandbox.analysis.replay.run import replay
    from eval_sandbox.analysis.replay.sources import beside_scenarios, in_run
    from eval_sandbox.report.commands.replay import print_replays

    config = load_config(Path.cwd())
    if len(targets) == 1 and not os.path.exists(targets[0]) and "/" not in targets[0]:
        if given := [name for name in _SUBJECT_FLAGS if flags[name]]:
            raise InputError(f"a run names its own subject, so --{given[0]} goes with a PATH only")
        found = in_run(RunStore(out_folder(flags["out"]).resolve()), targets[0], flags)
        lack = f"the run has no passing trial of {in_words(HOSTS, 'or')}"
    elif flags["save"]:
        raise InputError("--save needs a run, not a path", mend="Use `aes replay latest --save`.")
    else:
        found = beside_scenarios([Path(target) for target in targets], flags, warn)
        lack = "no recording lies beside these scenarios"
    if not (found.replayables or found.unplayable or flags["allow_empty"]):
        mend = "Run them with a host until they pass, then use `aes replay latest --save`."
        raise InputError(f"there is nothing to replay: {lack}", mend=mend)
    wanted = flags["sandbox"] or config.defaults.get("sandbox", backends.AUTO)
    choice = backends.choose(wanted if found.replayables else backends.UNCONFINED)
    if choice.obstacle:
        warn(f"The recorded commands run without a sandbox. {choice.obstacle}")
    jobs = flags["jobs"] or config.defaults.get("jobs") or min(os.cpu_count() or 1, _MOST_JOBS)
    replays = replay(found, Options(jobs=jobs, sandbox=choice.name), config, flags["save"])
    print_replays(replays, sys.stderr if flags["as_json"] else sys.stdout, flags["save"])
    if flags["as_json"]:
        print_json(replays)
    return replays.exit
