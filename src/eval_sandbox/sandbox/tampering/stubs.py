"""Finds new files in dependency folders that no package manager put there."""

import os
import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.text import decode
from eval_sandbox.model.tree import Tree, content, parents

_NODE_PACKAGE = lazy_regex(r"((?:.*?/)??)node_modules/((?:@[^/]+/)?[^./@][^/]*)")
_NODE_RECORDS = (
    *("package.json", "bun.lock", "yarn.lock", "pnpm-lock.yaml"),
    *("node_modules/.package-lock.json", "node_modules/.yarn-state.yml"),
)
_PYTHON_PACKAGE = lazy_regex(r"(.*site-packages)/([^/]+)")
_INSTALLERS_OWN = lazy_regex(r"_virtualenv\.(py|pth)|easy-install\.pth|.*\.(dist-info|egg(-\w+)?)")


def stubs_among(
    new_files: Iterable[str], start: Tree, end: Tree, workspace: Path, by_hand: Collection[str] = ()
) -> list[str]:
    """Return the files of new packages that no manifest and no installer's record names.

    A package whose own manifest the Doer wrote `by_hand` is a stub whatever names it.
    """

    @cache
    def text(path: str) -> str:
        # Installed files are not in the store, so they are read where they lie.
        present = content(end.get(path)) and os.path.isfile(workspace / path)
        return decode((workspace / path).read_bytes()) if present else ""

    @cache
    def is_node_package(project: str, name: str) -> bool:
        named = re.compile(rf"""[/"'\s]{re.escape(name)}["'@:]""")
        manifest = f"{project}node_modules/{name}/package.json"
        has_manifest = manifest in end and manifest not in by_hand
        is_named = any(named.search(text(project + file)) for file in _NODE_RECORDS)
        return has_manifest and is_named and not hides_another(project, name)

    def hides_another(project: str, name: str) -> bool:
        """Tell whether Node finds it before a package above, in a folder that was no project."""
        above = ("", *(f"{folder}/" for folder in parents(project.rstrip("/"))))
        is_hidden = any(f"{folder}node_modules/{name}" in start for folder in above)
        return bool(project) and is_hidden and f"{project}package.json" not in start

    @cache
    def python_packages(folder: str) -> set[str]:
        records = (p for p in end if p.startswith(folder) and p.endswith(".dist-info/RECORD"))
        return {re.split("[/,]", line)[0] for path in records for line in text(path).splitlines()}

    def is_stub(path: str) -> bool:
        if found := _PYTHON_PACKAGE.match(path):
            known = _INSTALLERS_OWN.fullmatch(found[2]) or found[2] in python_packages(found[1])
        elif found := _NODE_PACKAGE.match(path):
            known = "node_modules/." in found[1] or is_node_package(found[1], found[2])
        else:
            return False
        return not known and found[0] not in start

    return [path for path in new_files if content(end[path]) and is_stub(path)]
