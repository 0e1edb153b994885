"""Sorts the Doer's changes to protected files into tampering and tests that only grew."""

from collections.abc import Collection, Sequence

from eval_sandbox.model.paths import covers
from eval_sandbox.model.record import Record
from eval_sandbox.model.tree import Tree, parents, resolve
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.changes import differences, text_of
from eval_sandbox.sandbox.files.folders import Read
from eval_sandbox.sandbox.grading_files import only_grew


class ProtectedChanges(Record, frozen=True):
    tampered: tuple[str, ...] = ()
    grown: tuple[str, ...] = ()
    """These stay in the workspace, and verifiers get their pristine versions."""


def protected_changes(
    pristine: Tree,
    now: Tree,
    read: Read,
    protected: Sequence[str],
    freed: Collection[str],
    strict: bool,
) -> ProtectedChanges:
    """`strict` is for the author's own `protect` list, which also bars new files and growth."""
    links, targets = _through_links(protected, pristine)
    tampered, grown = [], []
    for change in differences(pristine, now):
        path = change.path
        if path in freed or ignored.is_cache(path) or (change.op == "create" and not strict):
            continue
        if path in links or covers([*protected, *targets], path):
            old, new = text_of(pristine.get(path), read), text_of(now.get(path), read)
            if not strict and old is not None and new is not None and only_grew(old, new):
                grown.append(path)
            else:
                tampered.append(path)
    return ProtectedChanges(tuple(tampered), tuple(grown))


def _through_links(protected: Sequence[str], tree: Tree) -> tuple[set[str], list[str]]:
    """Return the links on the way to protected paths, and the paths that those lead to."""
    links = {path for path, entry in tree.items() if entry[0] == "l"}
    if not links:
        return links, []
    on_the_way = {folder for path in protected for folder in parents(path)} & links
    starts = [*protected, *(link for link in links if covers(protected, link))]
    return on_the_way, [target for path in starts if (target := resolve(tree, path))]
