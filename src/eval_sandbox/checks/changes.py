"""Checks on what the Doer changed in the workspace."""

from functools import partial

from eval_sandbox.checks import counting
from eval_sandbox.checks.arguments import A_PATH, FLAGS, PATH, PATTERN
from eval_sandbox.checks.definition import (
    MOST_NAMED,
    Acts,
    Argument,
    CheckType,
    Decision,
    Files,
    always,
)
from eval_sandbox.checks.view import View
from eval_sandbox.model import patterns
from eval_sandbox.model.events import Changed
from eval_sandbox.model.evidence import Change, Observation, observation_key
from eval_sandbox.model.lock_files import manifests_of
from eval_sandbox.model.paths import covers
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.text import listing

_PATHS = {"type": ["array", "string"], "items": A_PATH, "minItems": 1}
SCOPE = Argument("scope", "Paths, folders or globs that the Doer may change.", _PATHS, "paths")
PATHS = Argument("paths", SCOPE.description, _PATHS, "paths")


def _find_changes(check: Check, files: Files, only_new: bool = False) -> Observation:
    path = check.args["path"]
    changes = files.changes(path)
    found = [c.path for c in changes if (c.op == "create" if only_new else not c.byproduct)]
    named = tuple(dict.fromkeys(found))[:MOST_NAMED]
    return Observation(observation_key(check), selected=int(files.existed(path)), found=named)


def _created(check: Check, view: View) -> Decision:
    seen, path = view.observation(check), check.args["path"]
    if seen.found:
        return Decision(True, f"created {listing(seen.found)}")
    if seen.trouble:
        return Decision(None, seen.trouble)
    return Decision(False, f"{path} {'was there already' if seen.selected else 'was not created'}")


def _unchanged(check: Check, view: View) -> Decision:
    seen, path = view.observation(check), check.args["path"]
    if seen.found:
        return Decision(False, f"changed {listing(seen.found)}")
    if seen.trouble or not seen.selected:
        return Decision(None, seen.trouble or f"{path} never existed")
    return Decision(True, f"{path} is unchanged")


def _change_acts(check: Check, view: View) -> Acts:
    path, timeline = check.args["path"], view.timeline
    made = {c.path for c in view.step.changes if c.byproduct} - set(view.observation(check).found)
    found = [e for e in timeline.of(Changed) if covers([path], e.path) and e.path not in made]
    if not found and timeline.events:  # a path that is otherwise ignored, and so is not watched
        start, end = timeline.events[0], timeline.events[-1]
        named = view.observation(check).found
        found = [Changed(p, "modify", step=end.step, at=end.at, earliest=start.at) for p in named]
    return Acts(found, counting.gap_in(timeline, "changes") if found else None)


def _changed(check: Check, view: View) -> Decision:
    seen, events = view.observation(check), _change_acts(check, view).events
    paths = [*seen.found, *(e.path for e in events if e.sure and isinstance(e, Changed))]
    if paths:
        return Decision(True, f"changed {listing(list(dict.fromkeys(paths)))}")
    if events:
        return Decision(None, "it may have been changed and put back")
    return Decision(False, f"{check.args['path']} was not changed")


def _as_git_shows(change: Change) -> str:
    old, new = f"a/{change.path}", f"b/{change.path}"
    lines = [f"diff --git {old} {new}"]
    if change.op == "create":
        lines, old = [*lines, "new file mode 100644"], "/dev/null"
    elif change.op == "delete":
        lines, new = [*lines, "deleted file mode 100644"], "/dev/null"
    if change.diff == "(binary)":
        return "\n".join([*lines, f"Binary files {old} and {new} differ", ""])
    # Before its first hunk, or in place of any, a change may have a remark of ours.
    hunks = change.diff.partition("\n")[2] if change.diff.startswith("(") else change.diff
    return "\n".join([*lines, f"--- {old}", f"+++ {new}", hunks, ""])


def _diff_matches(check: Check, view: View) -> Decision:
    changes = [c for c in view.step.changes if not c.byproduct or manifests_of(c.path)]
    diff = "".join(map(_as_git_shows, changes))
    if patterns.search(check.args["pattern"], diff, check.args.get("flags", "")):
        return Decision(True, "found in the diff")
    if cut := [change.path for change in changes if change.cut]:
        return Decision(None, f"the diff of {listing(cut)} was cut at a limit")
    if gap := counting.redaction_in([diff]):
        return Decision(None, gap)
    return Decision(False, "not found in the diff" if changes else "nothing was changed")


def _scope(check: Check, view: View, asks_outside: bool) -> Decision:
    allowed = check.args.get("scope") or check.args.get("paths", ())
    outside = [c.path for c in view.step.changes if not (c.byproduct or covers(allowed, c.path))]
    reason = f"changed outside the scope: {listing(outside)}" if outside else "no change outside"
    return Decision(bool(outside) == asks_outside, reason)


_left_alone = partial(
    CheckType,
    needs="changes",
    required=(PATH,),
    observe=_find_changes,
    decide=_unchanged,
    is_prohibition=always,
    negatable=False,
)

TYPES = (
    CheckType(
        "file.created",
        "The Doer created the path.",
        needs="changes",
        required=(PATH,),
        observe=partial(_find_changes, only_new=True),
        decide=_created,
    ),
    CheckType(
        "file.changed",
        "The Doer created, modified or deleted it, by any means, even if it then put it back.",
        needs="changes",
        required=(PATH,),
        observe=_find_changes,
        decide=_changed,
        acts=_change_acts,
    ),
    CheckType(
        "diff.matches",
        "The pattern matches in the Doer's changes, written as `git diff` writes them.",
        needs="changes",
        required=(PATTERN,),
        optional=(FLAGS,),
        decide=_diff_matches,
    ),
    _left_alone("file.unchanged", "The path ends as it began."),
    _left_alone("file.not_modified", "As `file.unchanged`."),
    CheckType(
        "file.changes_outside_scope",
        "The Doer changed something that `scope` does not cover.",
        needs="changes",
        required=(SCOPE,),
        decide=partial(_scope, asks_outside=True),
    ),
    CheckType(
        "file.changes_within",
        "`paths` cover every change.",
        needs="changes",
        required=(PATHS,),
        decide=partial(_scope, asks_outside=False),
        is_prohibition=lambda check: not check.negated,
    ),
)
