"""`aes init`: sets up a skill or a repository."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import click

from eval_sandbox.cli.output import json_option, print_json, say
from eval_sandbox.install.starter import write_starter
from eval_sandbox.lint.accepted import accepted_file
from eval_sandbox.lint.check import Report, accept, check_paths
from eval_sandbox.lint.rules import Finding
from eval_sandbox.model.errors import Exit, InputError
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.record import plain
from eval_sandbox.model.text import listing, one_line
from eval_sandbox.report.commands.findings import summary

_MOST_ERRORS = 5


@click.command("init")
@click.argument("skill", required=False, type=click.Path(path_type=Path))
@click.option("--prompt", metavar="TEXT", help="A request that the skill should handle.")
@click.option(
    "--agent", "agents", multiple=True, metavar="PLAYER", help="The default agent, for aes.yaml."
)
@click.option("--promptfoo", is_flag=True, help="Write the loaders that Promptfoo needs.")
@json_option
def command(
    skill: Path | None, prompt: str | None, agents: tuple[str, ...], promptfoo: bool, as_json: bool
) -> Exit:
    """Write aes.yaml, and a starter scenario for a skill.

    SKILL is the folder that holds SKILL.md; leave it out when there is only one. With no SKILL, at
    the top of a repository, today's errors are accepted as by `aes check --accept`, so that CI
    starts green. No file of yours is overwritten.

    \b
    Example:
      aes init skills/refunds --prompt "Refund order 1042, please."
    """
    for flag, value in (("--prompt", prompt), *(("--agent", agent) for agent in agents)):
        if value is not None and not value.strip():
            raise click.BadParameter("it is empty.", param_hint=flag)
    here = Path.cwd()
    result, lines = {}, []
    if skill or not promptfoo:
        reports = [] if skill else _check_repository(here)
        skill = skill or _only_skill(reports, here, prompt)
        starter = write_starter(skill, here, prompt, agents)
        is_new = any(os.path.basename(path) == "aes.yaml" for path in starter.created)
        # Inside one skill of a repository, the user has come to mend it, not to set up CI.
        at_top = not skill or os.path.lexists(here / ".git")
        errors = [each for r in reports for each in r.findings if each.severity == "error"]
        accepted = 0
        if is_new and at_top and errors and not os.path.lexists(accepted_file(here)):
            file, accepted = accept(reports, [here])
            starter.created.append(str(file))
        result = plain(starter) | {"accepted": accepted}
        lines += [f"Created {_short(path)}" for path in starter.created]
        lines += [f"Kept    {_short(path)}, which was there already" for path in starter.kept]
        lines += [f"\n{summary(reports)}"] if reports else []
        lines += _accepted_errors(errors) if accepted else []
        flagged = [agent for agent in agents if agent not in starter.agents]
        if not agents and not starter.agents:
            flagged = [next(filter(shutil.which, HOSTS), "claude")]
        if starter.skill and starter.scenario:
            lines += _next_steps(_short(starter.skill), _short(starter.scenario), flagged)
        else:
            lines += _next_steps_in_repository(any(report.tests for report in reports), flagged)
    if promptfoo:
        from eval_sandbox.install.promptfoo_loaders import write_loaders

        result["promptfoo"] = write_loaders(here)
        lines += [""] * bool(lines) + result["promptfoo"]
    say("\n".join(lines), err=as_json)
    if as_json:
        print_json(result)
    return Exit.PASSED


def _check_repository(here: Path) -> list[Report]:
    reports = check_paths([here])
    if all(report.kind == "other" for report in reports):
        mend = "Name the folder that holds SKILL.md: aes init path/to/skill"
        raise InputError("No skill was found here.", mend=mend)
    return reports


def _only_skill(reports: list[Report], here: Path, prompt: str | None) -> Path | None:
    """Return the one skill that a bare `aes init` can mean, if there is just one."""
    skills = [Path(report.path) for report in reports if report.kind == "skill"]
    if here in skills or len(skills) == 1:
        return here if here in skills else skills[0]
    if prompt:
        names = listing([_short(str(skill)) for skill in skills])
        mend = "Name the skill that --prompt is for: aes init path/to/skill"
        raise InputError(f"There are {len(skills)} skills here: {names}.", mend=mend)
    return None


def _accepted_errors(errors: list[Finding]) -> list[str]:
    shown = [f"  {_short(e.file)}:{e.line}: {one_line(e.message)}" for e in errors[:_MOST_ERRORS]]
    return [
        *shown,
        "These findings are accepted, not mended: from now on, only new ones fail.",
        f"`{shlex.join(_own_name())} check --all` shows them all.",
    ]


def _next_steps_in_repository(has_tests: bool, agents: list[str]) -> list[str]:
    aes = shlex.join(_own_name())
    flags = "".join(f" --agent {shlex.quote(agent)}" for agent in agents)
    steps = [
        "Commit the new files, and add the job of docs/ci.md in Agent Eval Sandbox's manual.",
        f"See which skills have tests, and which compete:\n     {aes} check --list",
        f"Give a skill its first tests:\n     {aes} init path/to/skill",
    ]
    if has_tests:
        steps.append(f"See what a run of your tests would take:\n     {aes} run .{flags} --dry-run")
    return ["\nNext:", *(f"{number}. {step}" for number, step in enumerate(steps, 1))]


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
    """Return the words that start `aes`. Through the launcher, it is not on PATH."""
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
