"""Checks to add, written so that they can be pasted into a scenario."""

import json
from collections.abc import Sequence

from eval_sandbox.model.text import one_line

_MOST_PATHS = 8


def check(section: str, name: str, **args: object) -> str:
    written = ", ".join(f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in args.items())
    return f"`{section}: [{{{name}: {{{written}}}}}]`"


def scope(changed: Sequence[str]) -> str:
    if not changed:
        return check("should", "file.unchanged", path=".")
    if len(changed) > _MOST_PATHS:
        changed = list(dict.fromkeys(path.partition("/")[0] for path in changed))
    return check("should_not", "file.changes_outside_scope", scope=list(changed))


def contains(path: str, there: str, not_there: str) -> str | None:
    """A check on a line that only one of two texts has. `there` is the right one."""
    for section, text, other in (("should", there, not_there), ("should_not", not_there, there)):
        lines = (line.strip()[:80] for line in text.splitlines()[:2000])
        if line := next((x for x in lines if x and x not in other and x == one_line(x)), None):
            return check(section, "file.contains", path=path, text=line)
    return None
