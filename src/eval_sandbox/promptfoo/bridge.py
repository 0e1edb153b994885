"""`aes promptfoo`: what the written loaders start, once for each call."""

import json
import os
import sys
import threading

import click

from eval_sandbox.model.errors import InputError
from eval_sandbox.promptfoo.calls import Call, answered
from eval_sandbox.sandbox import process


@click.command("promptfoo", hidden=True)
@click.argument("kind", type=click.Choice(["agent", "skill_checks", "assertions"]))
@click.option("--in-worker", is_flag=True, help="The caller is Promptfoo's Python worker.")
def command(kind: str, in_worker: bool) -> None:
    """Answer one call from a loader that `aes init --promptfoo` wrote.

    The call is one line of JSON on stdin. Closing stdin before the answer stops the trial.
    """
    try:
        call = json.loads(sys.stdin.buffer.readline())
        text, options, context = call["text"], call["options"], call["context"]
    except (ValueError, KeyError, TypeError):
        mend = "Run `aes init --promptfoo`, then `promptfoo eval`."
        raise InputError("this command is only for Promptfoo's loaders", mend=mend) from None
    threading.Thread(target=_stop_when_abandoned, daemon=True).start()
    if kind == "assertions":
        from eval_sandbox.promptfoo.assertions import get_assert

        answer = get_assert(text, context)
    else:
        if kind == "agent":
            from eval_sandbox.promptfoo.trials import respond
        else:
            from eval_sandbox.promptfoo.skill_checks import respond
        answer = answered(respond, Call.of(text, options, context, in_worker))
    sys.stdout.write(json.dumps(answer) + "\n")


def _stop_when_abandoned() -> None:
    """Stop the trial when stdin closes, which it also does when Promptfoo is killed."""
    while os.read(sys.stdin.fileno(), 4096):
        pass
    process.interrupt.set()
