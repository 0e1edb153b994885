"""The entry point. A subcommand's module is imported only when it is used."""

import gc
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from eval_sandbox import __version__
from eval_sandbox.cli.output import refuse
from eval_sandbox.model.errors import Exit, InputError, did_you_mean

COMMANDS = (
    *("init", "check", "audit", "run", "resume", "regrade", "report", "compare", "ablate"),
    *("merge", "verify", "doctor", "install"),
)
_UNLISTED = {"promptfoo": "eval_sandbox.promptfoo.bridge"}
"""Only the plugin's loaders call it."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS or cmd_name in _UNLISTED:
            module = _UNLISTED.get(cmd_name, f"eval_sandbox.cli.{cmd_name}")
            command: click.Command = import_module(module).command
            return command
        if not ctx.resilient_parsing and (hint := did_you_mean(cmd_name, COMMANDS)):
            ctx.fail(f"No such command `{cmd_name}`. {hint}")
        return None


@click.group("aes", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="aes %(version)s")
def aes() -> None:
    """Find out whether an agent skill works, with evidence.

    \b
    Example:
      aes init my-skill
      aes run my-skill --agent claude --baseline --trials 5
    """


def main() -> NoReturn:
    # Most objects come from imports and live on: collecting them, now or at exit, is waste.
    gc.set_threshold(100_000)
    try:
        code = aes.main(prog_name="aes", standalone_mode=False) or 0
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        code = refuse(InputError(error.format_message()), quietly=True)
    except InputError as error:
        code = refuse(error)
    except (click.Abort, KeyboardInterrupt):
        code = Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = Exit.FAILED
    except OSError as error:
        code = refuse(_explained(error))
    gc.freeze()
    sys.exit(code)


def _explained(error: OSError) -> InputError:
    import errno

    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    mend = "Free some space. Finished trials are kept, and `aes resume latest` goes on."
    return InputError(error.strerror or str(error), error.filename, mend=mend if full else None)
