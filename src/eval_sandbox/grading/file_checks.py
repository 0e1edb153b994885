"""Checks on verifiers, files and changes."""

import re

from eval_sandbox.grading.view import Decision, View
from eval_sandbox.model.paths import covers, is_glob
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.text import listing, one_line, plural

_THROWN = re.compile(r"^[\w.]{0,80}(?:Error|Exception)\b.*", re.MULTILINE)


def verifier(check: Check, view: View) -> Decision:
    asks_success = check.name == "verifier.succeeds"
    seen = view.observation(check)
    run = seen.execution
    if run is None:
        return Decision(None, seen.trouble or "it was not run")
    if seen.trouble or run.exit_code is None:
        reason = seen.trouble or "it did not finish"
        # That is no success; but neither does it show the failure that was asked for.
        must_succeed = asks_success != check.negated
        return Decision(not asks_success if must_succeed else None, reason)
    cause = _telling_line(run.stderr.strip() or run.stdout.strip()) if run.exit_code else ""
    said = f": {one_line(cause)}" if cause else ""
    return Decision((run.exit_code == 0) == asks_success, f"it exited {run.exit_code}{said}")


def _telling_line(output: str) -> str:
    """The last line, unless an exception is named: Node ends with its stack and its version."""
    thrown = _THROWN.findall(output)
    return str(thrown[-1]) if thrown else output.rpartition("\n")[2]


def exists(check: Check, view: View) -> Decision:
    seen, path = view.observation(check), check.args["path"]
    if seen.selected:
        return Decision(True, f"{path} exists")
    return Decision(None, seen.trouble) if seen.trouble else Decision(False, f"{path} is not there")


def contains(check: Check, view: View) -> Decision:
    """`file.contains`, `code.pattern_exists` and `code.no_pattern`."""
    seen = view.observation(check)
    where = check.args.get("glob") or check.args["path"]
    asks_absence = check.name == "code.no_pattern"
    forbidden = asks_absence != check.negated
    if "count" in check.args:
        if seen.trouble or not (seen.selected or (check.args["count"] and not check.negated)):
            return Decision(None, seen.trouble or f"{where} selects no file")
        return Decision(seen.count == check.args["count"], f"found {plural(seen.count, 'time')}")
    if seen.found:
        return Decision(not asks_absence, f"found in {listing(seen.found)}")
    if seen.trouble:
        return Decision(None, seen.trouble)
    if seen.selected:
        place = where if seen.selected == 1 else f"the {seen.selected:,} files of {where}"
        return Decision(asks_absence, f"not found in {place}")
    if "glob" in check.args or is_glob(where):
        return Decision(None if forbidden else asks_absence, f"{where} selects no file")
    return Decision(False, f"{where} is not there")


def created(check: Check, view: View) -> Decision:
    seen, path = view.observation(check), check.args["path"]
    if seen.found:
        return Decision(True, f"created {listing(seen.found)}")
    if seen.trouble:
        return Decision(None, seen.trouble)
    return Decision(False, f"{path} {'was there already' if seen.selected else 'was not created'}")


def unchanged(check: Check, view: View) -> Decision:
    seen, path = view.observation(check), check.args["path"]
    if seen.found:
        return Decision(False, f"changed {listing(seen.found)}")
    if seen.trouble or not seen.selected:
        return Decision(None, seen.trouble or f"{path} never existed")
    return Decision(True, f"{path} is unchanged")


def scope(check: Check, view: View) -> Decision:
    """`file.changes_outside_scope` and `file.changes_within`."""
    allowed = check.args.get("scope") or check.args.get("paths", ())
    outside = [change.path for change in view.step.changes if not covers(allowed, change.path)]
    reason = f"changed outside the scope: {listing(outside)}" if outside else "no change outside"
    return Decision(bool(outside) == (check.name == "file.changes_outside_scope"), reason)
