"""`--changed-since`: tells whether git shows a change to any input of a scenario."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from eval_sandbox.engine.inputs.changes import Changes
from eval_sandbox.engine.inputs.git import git, nearest_repository, repository_meant, require_commit
from eval_sandbox.engine.inputs.links import route
from eval_sandbox.engine.inputs.trial_inputs import Input
from eval_sandbox.engine.inputs.used_files import UsedFiles
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.paths import within
from eval_sandbox.model.scenario import StaticTest
from eval_sandbox.model.tree import parents
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.files.snapshot import TooLarge, scan
from eval_sandbox.sandbox.originals import is_installed, never_copied


class ChangedSince:
    """Compares with the commit at which the branch left `reference`, in each repository met."""

    def __init__(self, reference: str) -> None:
        self._reference = reference
        self._tests_repositories: set[str] = set()
        self._of_repository = cache(self._compare)
        self._repository_of = cache(repository_meant)
        self.touches_path = cache(self._touches_path)
        self.used_files = UsedFiles(self._deleted_in)

    def require_reference(self, source: str) -> None:
        """Raise `InputError` unless the repository of this test file knows the reference."""
        top = self._repository_of(Path(os.path.realpath(source)).parent)
        self._tests_repositories.add(self._of_repository(top).top)

    def touches(self, inputs: Iterable[Input]) -> bool:
        """Tell whether an input has changed, or may have.

        Git can say nothing of a file outside it. That counts as a change, unless it is a player's:
        a player is like an installed program.
        """
        return any(
            self.touches_path(path, each.affects != "player")
            for each in inputs
            for path in each.paths
        )

    def touches_test(self, test: StaticTest) -> bool:
        """Tell whether a static test has changed, or the skill or the tests that it checks."""
        skill = (
            test.skill_path if os.path.isdir(test.skill_path) else os.path.dirname(test.skill_path)
        )
        # The folder in which the glob begins. Its leading part may be the skill's own `evals`.
        tests = os.path.dirname(re.split(r"[*?\[{]", test.tests_glob or f"{skill}/evals/")[0])
        paths = (test.source, skill, os.path.join(os.path.dirname(test.source), tests))
        return any(self.touches_path(path, True) for path in paths)

    def _compare(self, top: Path) -> Changes:
        commit = require_commit(top, self._reference, "--changed-since")
        return Changes(top, git(top, "merge-base", commit, "HEAD").text.strip() or commit)

    def _changes_at(self, path: str) -> Changes | None:
        """Find the changes of the repository around `path`, which may have a `.git` of its own."""
        if path in self._tests_repositories:
            return self._of_repository(Path(path))
        for folder in (Path(path).parent, Path(path)):
            if nearest_repository(folder):
                try:
                    return self._of_repository(self._repository_of(folder))
                except InputError:
                    return None
        return None

    def _deleted_in(self, folder: str) -> Iterable[str]:
        real = os.path.realpath(folder)
        changes = self._changes_at(f"{real}/any")
        return changes.deleted_in(real) if changes else ()

    def _touches_path(self, path: str, in_doubt: bool) -> bool:
        todo: list[tuple[str, tuple[str, ...]]] = [(path, ())]
        seen: set[str] = set()
        while todo:
            start, came_through = todo.pop()
            *links, real = route(start)
            if any((changes := self._changes_at(link)) and link in changes.files for link in links):
                return True
            # A copy leaves out a link to a folder that holds the link.
            leads_back = any(within(folder, real) for folder in came_through)
            if leads_back or any(within(real, root) for root in seen) or is_installed(real):
                continue
            seen.add(real)
            changes = self._changes_at(real)
            if _differs(changes, real) if changes else in_doubt:
                return True
            try:
                todo += ((link, (*came_through, real)) for link in _links_in(real))
            except (TooLarge, PermissionError):
                return True
        return False


def _differs(changes: Changes, root: str) -> bool:
    skip = never_copied(root)

    def is_copied(path: str) -> bool:
        inner = path[len(root) + 1 :]
        return not any(map(skip, (*parents(inner), inner)))

    for path in (*changes.files, *changes.unknown):
        if within(root, path) or (within(path, root) and is_copied(path)):
            return True
    # Git does not know what an ignored file held, so one that is newer than the commit counts.
    built = filter(is_copied, changes.ignored_in(root))
    return any(os.lstat(path).st_mtime >= changes.committed_at for path in built)


def _links_in(folder: str) -> Iterator[str]:
    skip = never_copied(folder)
    found = scan(folder, lambda path: skip(path) or os.path.basename(path) == ".git")
    for path, status in found.items():
        is_interpreter = ignored.is_dependency(path) and "/bin/" in path
        if stat.S_ISLNK(status[1]) and not is_interpreter:
            yield f"{folder}/{path}"
