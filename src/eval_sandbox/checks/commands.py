"""The check on the commands that the Doer ran."""

from eval_sandbox.checks import counting
from eval_sandbox.checks.arguments import MATCHES
from eval_sandbox.checks.definition import CheckType, Decision
from eval_sandbox.checks.tools import TYPED
from eval_sandbox.checks.view import View
from eval_sandbox.model import patterns
from eval_sandbox.model.events import Called
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.text import one_line, plural


def _ran(check: Check, view: View) -> Decision:
    if view.builtin and not check.negated:
        return counting.skip(counting.NO_TOOLS)
    calls = [event.call for event in view.timeline.of(Called)]
    gap = counting.gap_in(view.timeline, "calls")
    # A forbidden command counts once it is tried; a required one, once it was let through.
    commands = [c.command for c in calls if c.command and (check.negated or not c.denied)]
    for call in calls:
        if call.command and patterns.search(check.args["matches"], call.command):
            if check.negated or not (call.denied or call.typed):
                return Decision(True, f"it ran `{one_line(call.command)}`")
            gap = gap or (TYPED if call.typed else None)
    if check.negated:
        gap = gap or counting.redaction_in(commands)
    if gap:
        return Decision(None, gap)
    return Decision(False, f"no match among {plural(len(commands), 'command')}")


TYPES = (
    CheckType(
        "command.ran",
        "A shell command of the Doer's matches.",
        needs="tools",
        required=(MATCHES,),
        decide=_ran,
    ),
)
