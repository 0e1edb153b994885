"""`aes install`: set the plugin up in a host."""

import click

from eval_sandbox.cli.output import json_option, print_json, say
from eval_sandbox.install.plugin import INVOCATIONS, install
from eval_sandbox.model.errors import Exit
from eval_sandbox.model.hosts import HOSTS

_OPENINGS = {"installed": "installed", "updated": "updated to", "unchanged": "already has"}


@click.command("install")
@click.argument("host", type=click.Choice(list(INVOCATIONS), case_sensitive=False))
@json_option
def command(host: str, as_json: bool) -> Exit:
    """Set up the eval-sandbox skill in a host.

    Run it again after upgrading aes. It replaces only what it installed itself.

    \b
    Example:
      aes install claude
    """
    done = install(host)
    if as_json:
        print_json(done)
    else:
        say(f"{HOSTS[host].title}: {_OPENINGS[done.action]} aes {done.version}, in {done.path}")
        say(f"Start {HOSTS[host].title} afresh, and type:\n  {done.invoke} does my skill work?")
    return Exit.PASSED
