"""The Doer's changes between two states of a workspace, with their diffs."""

import re
from collections.abc import Sequence

from eval_sandbox.model.evidence import Change
from eval_sandbox.model.paths import covers
from eval_sandbox.model.record import digest
from eval_sandbox.model.text import decode, shorten
from eval_sandbox.model.tree import FOLDER, Tree, content, difference, link_target
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.byproducts import Byproducts
from eval_sandbox.sandbox.files.folders import Read

LONGEST_DIFF = 64_000
ALL_DIFFS = 2_000_000
_LARGEST_TEXT = 4 << 20
_MOST_LINES_COMPARED = 3000
_CONTEXT = 3
_TOO_MUCH = "(no diff: too much has changed)"
_EMPTY = digest(b"")


def differences(before: Tree, after: Tree) -> list[Change]:
    """List every path that differs, ignored or not. A folder that came or went is not listed."""
    changes = []
    for path, new in sorted(difference(before, after).items()):
        old = before.get(path)
        if old is None and new != FOLDER:
            changes.append(Change(path, "create"))
        elif new is None and old != FOLDER:
            changes.append(Change(path, "delete"))
        elif old is not None and new is not None:
            changes.append(Change(path, "modify"))
    return changes


def doers_changes(
    before: Tree,
    after: Tree,
    read: Read,
    ignore: Sequence[str],
    placeholders: Sequence[str],
    baseline: Tree | None = None,
) -> tuple[Change, ...]:
    """List the changes that count as the Doer's, by path, each with its diff.

    `baseline` is the workspace after set-up, where that is earlier than `before`.
    """
    patterns = ignored.ignore_patterns(ignore)
    byproducts = Byproducts(before if baseline is None else baseline, after, read)
    changes, room = [], ALL_DIFFS
    counted = [
        change
        for change in differences(before, after)
        for is_new in [change.op == "create" and not _shadows(change.path, before)]
        if not ignored.is_ignored(change.path, is_new, patterns)
    ]
    # By-products come last, so that their diffs never use up the room.
    for change in sorted(counted, key=lambda one: one.path in byproducts):
        path, old, new = change.path, before.get(change.path), after.get(change.path)
        if byproducts.is_checkout(path):
            continue
        if old is None and content(new) == _EMPTY and covers(placeholders, path):
            continue
        if ignored.is_git_config(path) and not ignored.git_config_differs(
            text_of(old, read), text_of(new, read)
        ):
            continue
        diff = _describe(old, new, read) if room > 0 else _TOO_MUCH
        cut = diff == _TOO_MUCH or len(diff) > LONGEST_DIFF
        changes.append(
            Change(path, change.op, shorten(diff, LONGEST_DIFF), cut, path in byproducts)
        )
        room -= len(changes[-1].diff) + 200
    return tuple(sorted(changes, key=lambda one: one.path))


def _shadows(path: str, before: Tree) -> bool:
    """Tell whether Node would load a file, as it loads `node_modules/d.js`, for a package."""
    stem, _, suffix = path.rpartition(".")
    return suffix in ("js", "json", "node") and before.get(stem) == FOLDER


def as_text(data: bytes | None) -> str | None:
    """Return the file's text, or `None` for a binary file."""
    if data is None:
        return None
    text = decode(data)
    # UTF-16 has zero bytes too, but they decode to ordinary characters.
    is_binary = b"\0" in data[:8192] and ("\0" in text or "\ufffd" in text)
    return None if is_binary else text


def text_of(entry: str | None, read: Read) -> str | None:
    """Read a tree entry as text. `None` when it is no text file, is too large or was not kept."""
    data = read(found) if (found := content(entry)) else None
    return as_text(data) if data is None or len(data) <= _LARGEST_TEXT else None


def _kind(entry: str) -> str:
    if (target := link_target(entry)) is not None:
        return f"a link to {target}"
    return {"d": "a folder", "f": "a file", "x": "an executable file"}.get(
        entry[0], "a special or very large file"
    )


def _describe(old: str | None, new: str | None, read: Read) -> str:
    present = [entry for entry in (old, new) if entry]
    kinds = "(" + ", now ".join(dict.fromkeys(map(_kind, present))) + ")"
    if not all(map(content, present)) or content(old) == content(new):
        return kinds
    before, after = (text_of(entry, read) if entry else "" for entry in (old, new))
    if before is None or after is None:
        data = read(content(new or old) or "")
        return "(binary)" if data is not None and as_text(data[:8192]) is None else _TOO_MUCH
    hunks = _hunks(before.splitlines(keepends=True), after.splitlines(keepends=True))
    if len({entry[0] for entry in present}) > 1:
        return f"{kinds}\n{hunks}"
    return hunks or ("(only its encoding changed)" if old and new else "(an empty file)")


def _hunks(before: list[str], after: list[str]) -> str:
    from difflib import unified_diff

    # The comparison is quadratic, so it gets only the part between the first and last difference.
    shortest = min(len(before), len(after))
    head = next((i for i in range(shortest) if before[i] != after[i]), shortest)
    tail = next((i for i in range(shortest - head) if before[~i] != after[~i]), shortest - head)
    head, tail = max(0, head - _CONTEXT), max(0, tail - _CONTEXT)
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    if min(len(before), len(after)) > _MOST_LINES_COMPARED:
        header = f"@@ -1,{len(before)} +1,{len(after)} @@"
        lines = [header, *(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    else:
        lines = list(unified_diff(before, after, n=_CONTEXT))[2:]

    def in_whole_file(match: re.Match[str]) -> str:
        return f"{match[1]}{int(match[2]) + head}"

    return "\n".join(
        (re.sub(r"( [-+])(\d+)", in_whole_file, line) if line[0] == "@" else line).rstrip("\r\n")
        for line in lines
    )
