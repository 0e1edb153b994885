"""Reports an internal error: a fault in `aes` itself, which says nothing about the skill."""

import sys
import tempfile
import traceback

from eval_sandbox.cli.log import invocation
from eval_sandbox.cli.output import print_json, say
from eval_sandbox.model.errors import Exit, Problem
from eval_sandbox.model.text import one_line, printable
from eval_sandbox.sandbox.secrets import redact_known


def report_crash(error: Exception) -> Exit:
    """Print a short message, and save the traceback in a file that the message names."""
    details = redact_known(f"{invocation()}\n\n{''.join(traceback.format_exception(error))}")
    file = _save(printable(details))
    if file is None:
        say(details, err=True)
    summary = one_line(redact_known(f"{type(error).__name__}: {error}"), 200)
    problem = Problem(
        f"internal error in aes, not in your files ({summary})",
        mend=f"The traceback is {f'in {file}' if file else 'above'}; please send it with a bug "
        "report. If a run had started, `aes resume latest` goes on with it.",
    )
    say(f"error: {problem}", err=True)
    if "--json" in sys.argv:
        print_json({"errors": [problem], "internal": True, "traceback": file})
    return Exit.NOT_JUDGED


def _save(details: str) -> str | None:
    try:
        with tempfile.NamedTemporaryFile(prefix="aes-crash-", suffix=".log", delete=False) as file:
            file.write(details.encode())
    except OSError:
        return None
    return file.name
