"""`aes xray`: what the model really gets of a skill, on each host."""

import sys

import click

from eval_sandbox.cli.output import json_option, print_json, warn
from eval_sandbox.model.errors import Exit
from eval_sandbox.sandbox import backends


@click.command("xray")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option(
    "--agent",
    "agents",
    multiple=True,
    metavar="HOST[:MODEL]",
    help="A host to ask; repeat it for more.  [default: all that are installed]",
)
@click.option("--beside", multiple=True, metavar="DIR", help="Also install the skills under DIR.")
@click.option("--mine", is_flag=True, help="Also install the skills that you have in each host.")
@click.option(
    "--sandbox",
    type=click.Choice(backends.choices()),
    default=backends.AUTO,
    help="What confines the hosts, which run a skill's commands and a plugin's hooks.",
)
@json_option
def command(
    paths: tuple[str, ...],
    agents: tuple[str, ...],
    beside: tuple[str, ...],
    mine: bool,
    sandbox: str,
    as_json: bool,
) -> Exit:
    """Show what each host really sends its model of a skill.

    It starts the hosts against a stub model, so it needs no login and spends no tokens. PATH is a
    skill, a plugin or a folder to search (by default this one). It exits 1 when part of a skill
    does not arrive.

    \b
    Example:
      aes xray my-skill
      aes xray my-skill --mine --agent claude:haiku
    """
    from eval_sandbox.analysis.xray.run import chosen_agents, xray
    from eval_sandbox.analysis.xray.skills import skills_under

    skills, others = skills_under(paths or ["."]), skills_under(beside)
    choice = backends.choose(sandbox)
    if choice.obstacle:
        warn(f"The hosts run without a sandbox. {choice.obstacle}")
    hosts = xray(skills, chosen_agents(agents), choice.name, others, mine=mine)
    if as_json:
        print_json({"hosts": hosts})
    else:
        from eval_sandbox.report.commands.xray import print_xray

        print_xray(hosts, sys.stdout)
    if any(skill.lost for host in hosts for skill in host.skills):
        return Exit.FAILED
    return Exit.NOT_JUDGED if any(host.trouble for host in hosts) else Exit.PASSED
