"""`aes init`: a skill's first scenarios."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import click

from eval_sandbox.cli.output import json_option, print_json, say
from eval_sandbox.model.errors import Exit
from eval_sandbox.model.hosts import EXAMPLE_HOST, HOSTS
from eval_sandbox.model.record import plain


@click.command("init")
@click.argument("skill", required=False, type=click.Path(path_type=Path))
@click.option("--prompt", metavar="TEXT", help="A request that the skill should handle.")
@click.option("--agent", "agents", multiple=True, metavar="PLAYER", help="Name it in aes.yaml.")
@click.option("--promptfoo", is_flag=True, help="Write the loaders that Promptfoo needs.")
@json_option
def command(
    skill: Path | None, prompt: str | None, agents: tuple[str, ...], promptfoo: bool, as_json: bool
) -> Exit:
    """Write a starter scenario and aes.yaml for a skill.

    SKILL is the folder that holds SKILL.md. Leave it out when there is only one here, or when you
    want only Promptfoo's loaders. No file of yours is overwritten.

    \b
    Example:
      aes init skills/refunds --prompt "Refund order 1042, please."
    """
    from eval_sandbox.install.starter import find_skill, write_starter

    for flag, value in (("--prompt", prompt), *(("--agent", agent) for agent in agents)):
        if value is not None and not value.strip():
            raise click.BadParameter("it is empty.", param_hint=flag)
    here = Path.cwd()
    result, lines = {}, []
    if skill or not promptfoo:
        starter = write_starter(skill or find_skill(here), here, prompt, agents)
        result = plain(starter)
        lines += [f"Created {_short(path)}" for path in starter.created]
        lines += [f"Kept    {_short(path)}, which was there already" for path in starter.kept]
        flagged = [agent for agent in agents if agent not in starter.agents]
        if not agents and not starter.agents:
            flagged = [next(filter(shutil.which, HOSTS), EXAMPLE_HOST)]
        lines += _next_steps(_short(starter.skill), _short(starter.scenario), flagged)
    if promptfoo:
        from eval_sandbox.install.promptfoo_loaders import write_loaders

        result["promptfoo"] = write_loaders(here)
        lines += [""] * bool(lines) + result["promptfoo"]
    say("\n".join(lines), err=as_json)
    if as_json:
        print_json(result)
    return Exit.PASSED


def _next_steps(skill: str, scenario: str, agents: list[str]) -> list[str]:
    aes = _own_name()
    run = shlex.join([*aes, "run", scenario, *(word for a in agents for word in ("--agent", a))])
    return [
        "\nNext:",
        f"1. Look for mistakes, at no cost:\n     {shlex.join([*aes, 'check', skill])}",
        f"2. See whether the agent picks the skill up. This uses your plan or key:\n     {run}",
        f"3. In {scenario}, say what a good result holds.",
        f"4. See whether the skill helps:\n     {run} --baseline --trials 5",
        "\nAdd --dry-run to see a run's size first. Other tests of the skill run when you name its",
        "folder. With no agent CLI, play it yourself with `--agent host`, which shows no loads.",
    ]


def _own_name() -> list[str]:
    """What the user can type: through the launcher, there is no `aes` on PATH."""
    started = sys.argv[0]
    if started.endswith("aes.py"):
        return ["python3", started]
    if os.path.basename(started) == "aes" and not shutil.which("aes"):
        return [started] if os.access(started, os.X_OK) else ["python3", started]
    return ["aes"]


def _short(path: str) -> str:
    relative = os.path.relpath(path)
    if relative.startswith(".."):
        return path
    return f"./{relative}" if relative.startswith("-") else relative
