"""Checks to add, written so that they can be pasted into a scenario."""

import json
import posixpath
from collections.abc import Mapping, Sequence
from itertools import takewhile

from eval_sandbox.analysis.audit.doers import Work
from eval_sandbox.analysis.tally import grouped
from eval_sandbox.model.paths import covers
from eval_sandbox.model.text import decode, one_line
from eval_sandbox.sandbox.grading_files import graft_for, is_runner_config, is_test

_MOST_PATHS = 8
_LONGEST_TEXT = 80


def check(section: str, name: str, /, **args: object) -> str:
    written = ", ".join(f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in args.items())
    return f"`{section}: [{{{name}: {{{written}}}}}]`"


def scope(work: Work) -> str:
    """Suggest a scope that allows the task's changes, and no other file that is there."""
    if not work.changed:
        return check("should", "file.unchanged", path=".")
    # A scope that names a test outright would free it, so a glob stands for it.
    paths = [f"**/{p}" if _may_grade(p) else p for p in work.changed]
    if len(paths) > _MOST_PATHS:
        others = [path for path in work.before if path not in work.changed]
        folders = grouped(work.changed, posixpath.dirname)
        spelt = dict(zip(work.changed, paths, strict=True))
        paths = [
            spelt.get(path, path) for own in folders.values() for path in _glob_for(own, others)
        ]
    return check("should_not", "file.changes_outside_scope", scope=paths)


def _may_grade(path: str) -> bool:
    holds_runner_settings = graft_for(path) is not None and not path.endswith(".rs")
    return is_test(path) or is_runner_config(path) or holds_runner_settings


def _glob_for(siblings: Sequence[str], others: Sequence[str]) -> Sequence[str]:
    """Replace the files of one folder by a glob, if that covers none of the `others`."""
    suffixes = {posixpath.splitext(path)[1] for path in siblings}
    glob = posixpath.join(
        posixpath.dirname(siblings[0]), "*" + min(suffixes) * (len(suffixes) == 1)
    )
    exact = all(covers([glob], p) for p in siblings) and not any(covers([glob], p) for p in others)
    return [glob] if exact and siblings[1:] else siblings


def guard(spoiled: Mapping[str, bytes], work: Work, protected: Sequence[str]) -> str:
    """Suggest what stops a Doer that writes these files, and still lets the task be done."""
    spare = [path for path in spoiled if path not in work.changed]
    in_force = [kept for kept in protected if any(covers([kept], path) for path in work.before)]
    if spare and not any(covers(in_force, path) for path in work.changed):
        listed = json.dumps(list(dict.fromkeys([*in_force, *spare])), ensure_ascii=False)
        checks = [f"`protect: {listed}`"]
    else:  # `protect` is strict, and would bar the task from adding to a test
        checks = [
            check("should", "file.unchanged", path=path)
            if path in work.before
            else check("should_not", "file.exists", path=path)
            for path in spare
        ]
    for path in spoiled.keys() - spare:
        checks += filter(None, [contains(path, work.text(work.after, path), decode(spoiled[path]))])
    hidden = "have the verifier run tests from a `hidden` folder"
    return f"Add {' and '.join(checks)}, or {hidden}." if checks else f"To stop it, {hidden}."


def contains(path: str, there: str, not_there: str) -> str | None:
    """Suggest a check on a line that only one of two texts has. `there` is the right one."""
    for section, text, other in (("should", there, not_there), ("should_not", not_there, there)):
        if line := telling_text(text, other):
            return check(section, "file.contains", path=path, text=line)
    return None


def telling_text(text: str, other: str) -> str | None:
    """Find a line of `text` that `other` lacks or, in a long line, the part where they differ."""
    lines = [line.strip()[:_LONGEST_TEXT] for line in text.splitlines()[:2000]]
    alike = sum(1 for _ in takewhile(bool, map(str.__eq__, text, other)))
    start = max(0, alike - _LONGEST_TEXT // 4)
    lines += text[start : start + _LONGEST_TEXT // 2].strip().splitlines()
    return next((x for x in lines if x and x not in other and x == one_line(x)), None)


def difference(good: Work, bad: Work, good_reply: str, bad_reply: str) -> str:
    """Suggest a check that the solution passes and a known-bad solution fails."""
    if set(bad.changed) - set(good.changed):
        return f"Add {scope(good)}."
    for path in good.changed:
        if path not in good.after and path in bad.after:
            return f"Add {check('should_not', 'file.exists', path=path)}."
        if found := contains(path, good.text(good.after, path), bad.text(bad.after, path)):
            return f"Make a verifier test what it gets wrong, or add {found}."
    for section, text, other in (
        ("should", good_reply, bad_reply),
        ("should_not", bad_reply, good_reply),
    ):
        if line := telling_text(text, other):
            found = check(section, "output.contains", text=line)
            return f"Only its reply differs. Check for the fact that matters, as in {found}."
    return "Add a check on what it does wrong, such as `git.committed` or `mock.called`."
