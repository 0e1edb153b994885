"""`aes doctor`: what is ready on this machine, and how to mend the rest."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from eval_sandbox.cli.output import json_option, print_json
from eval_sandbox.model.errors import Exit
from eval_sandbox.report.screen import Screen, Styled
from eval_sandbox.sandbox import backends

if TYPE_CHECKING:
    from eval_sandbox.install.doctor import Health

_PLUGIN_STATES = {
    "absent": ("-", "not installed"),
    "current": ("ok", "installed"),
    "outdated": ("!", "out of date"),
    "foreign": ("ok", "installed in another way, or edited"),
}
_WITHOUT_A_HOST = (
    "With no CLI to run, `--agent host` lets the AI or person that runs aes play the Doer. "
    "That is never sandboxed."
)
_STYLES = {"ok": "pass", "!": "warn", "-": "dim"}


@click.command("doctor")
@json_option
def command(as_json: bool) -> Exit:
    """Show the hosts, the sandbox and the plugin's installs.

    It asks no model and tries no login, and exits 0 whatever it finds.

    \b
    Example:
      aes doctor
    """
    from eval_sandbox.install.doctor import examine

    health = examine()
    if as_json:
        print_json(health)
    else:
        _show(health, Screen(sys.stdout))
    return Exit.PASSED


def _show(health: "Health", screen: Screen) -> None:
    def row(mark: str, name: str, text: str, mends: Iterable[str | None]) -> None:
        start = (Styled(f"{mark:<3}", _STYLES[mark]), Styled(f"{name:<8}", "bold"))
        screen.line(*start, text, indent=2, hang=11)
        for mend in filter(None, mends):
            screen.line(mend, indent=13, wrap=False)

    screen.line(f"aes {health.version}, on Python {health.python}")
    screen.heading("Hosts")
    for host in health.hosts:
        version = f"{host.version} ({'tested' if host.tested else 'untested'})"
        login = f"login: {host.login}" if host.login else "no sign of a login"
        text = f"{version if host.version else 'version unknown'}, {login}"
        mark = "-" if not host.found else "!" if host.mends else "ok"
        row(mark, host.host, text if host.found else "not found", host.mends)
    if not any(host.found and host.login for host in health.hosts):
        screen.line(_WITHOUT_A_HOST, indent=2)
    screen.heading("Sandbox")
    sandbox = health.sandbox
    summary = backends.BACKENDS[sandbox.level].summary
    row("!" if sandbox.mend else "ok", sandbox.level, summary, [sandbox.mend])
    screen.heading("The eval-sandbox skill")
    for plugin in health.plugins:
        mark, text = _PLUGIN_STATES[plugin.state]
        row(mark, plugin.host, f"{text}: {plugin.path}" if plugin.path else text, [plugin.mend])
