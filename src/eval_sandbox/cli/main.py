"""The entry point. A subcommand's module is imported only when it is used."""

import gc
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from eval_sandbox import __version__
from eval_sandbox.cli.output import outliving_its_reader, refuse
from eval_sandbox.model.errors import Exit, InputError, did_you_mean

_COMMANDS_BY_JOB = {
    "Look at a skill": ("xray", "check", "try"),
    "Test it": ("init", "audit", "run", "resume", "replay"),
    "Read the results": ("report", "review", "compare", "regrade"),
    "Make it better": (
        "ablate",
        "improve",
    ),
    "Keep the runs": ("merge", "verify", "prune"),
    "Set up": ("doctor", "install"),
}
COMMANDS = tuple(name for names in _COMMANDS_BY_JOB.values() for name in names)
_UNLISTED = {"promptfoo": "eval_sandbox.promptfoo.bridge"}
"""Commands for Promptfoo's loaders, which `--help` does not show."""


def _start_log(setting: str | None) -> None:
    if setting:
        from eval_sandbox.cli.log import start_log

        start_log(setting)


_VERBOSE = click.Option(
    ["-v", "--verbose"],
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=lambda _context, _option, given: _start_log("debug" if given else None),
    help="Log each step to stderr, with secrets redacted.",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        longest = max(map(len, COMMANDS))
        for job, names in _COMMANDS_BY_JOB.items():
            rows = [
                (name.ljust(longest), command.get_short_help_str(200))
                for name in names
                if (command := self.get_command(ctx, name))
            ]
            with formatter.section(job):
                formatter.write_dl(rows)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS or cmd_name in _UNLISTED:
            module = _UNLISTED.get(cmd_name, f"eval_sandbox.cli.{cmd_name}")
            command: click.Command = import_module(module).command
            if _VERBOSE not in command.params:
                command.params.append(_VERBOSE)
            return command
        if not ctx.resilient_parsing and (hint := did_you_mean(cmd_name, COMMANDS)):
            ctx.fail(f"No such command `{cmd_name}`. {hint}")
        return None


@click.group(
    "aes",
    cls=_Commands,
    params=[_VERBOSE],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="aes %(version)s")
def aes() -> None:
    """Find out whether an agent skill works, with evidence.

    \b
    Example:
      aes xray my-skill
      aes try my-skill "a prompt" --agent claude --baseline
      aes init my-skill
      aes run my-skill --agent claude --baseline --trials 5
    """


def main() -> NoReturn:
    # Most objects come from imports and live on: collecting them, now or at exit, is waste.
    gc.set_threshold(100_000)
    sys.stdout, sys.stderr = map(outliving_its_reader, (sys.stdout, sys.stderr))
    try:
        _start_log(os.environ.get("AES_LOG"))
        code = aes.main(prog_name="aes", standalone_mode=False) or 0
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        code = refuse(InputError(error.format_message()), quietly=True)
    except InputError as error:
        code = refuse(error)
    except (click.Abort, KeyboardInterrupt):
        code = Exit.INTERRUPTED
    except OSError as error:
        code = refuse(_as_input_error(error))
    except Exception as error:
        from eval_sandbox.cli.crash import report_crash

        code = report_crash(error)
    gc.freeze()
    sys.exit(code)


def _as_input_error(error: OSError) -> InputError:
    import errno

    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    mend = "Free some space. Finished trials are kept, and `aes resume latest` goes on."
    return InputError(error.strerror or str(error), error.filename, mend=mend if full else None)
