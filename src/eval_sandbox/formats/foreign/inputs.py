"""Gathers the files that another tool's case lays in the workspace."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from eval_sandbox.formats.catalog import TEST_HOMES
from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.parsing.tree import Position
from eval_sandbox.formats.parts.checks import check_inside
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import report_missing
from eval_sandbox.model.paths import normalise, skill_file
from eval_sandbox.model.scenario import Placed
from eval_sandbox.model.text import one_line

_INPUT_HOMES = ("files", "fixtures", "inputs", "templates", "scaffolds")
_MOST_DROPPED = 16


class PlacedFiles:
    """Each file comes from within the project, and goes to a path within the workspace."""

    def __init__(self, source: Source) -> None:
        self._source, self._problems = source, source.problems
        self._placed: list[Placed] = []

    @property
    def placed(self) -> tuple[Placed, ...]:
        return tuple(dict.fromkeys(self._placed))

    def add_text(self, at: str, content: str, position: Position) -> None:
        """Add a file whose text stands in the test."""
        check_inside(at, position, self._problems)
        if normalise(at) == "." or "\0" in at:
            self._problems.add(position, f"`{one_line(at)}` cannot name a file.")
        self._placed.append(Placed(position.file, normalise(at), content))

    def add(self, written: str, bases: Sequence[Path], at: str, position: Position) -> None:
        """Add a file or folder whose path starts at the first of `bases` that has it."""
        if path := self._find(written, bases, position):
            if not _lies_in(path, [self._source.catalog.project_of(self._source.path), *bases]):
                message = f"The input file `{one_line(written)}` lies outside the project."
                self._problems.add(position, message, "Copy it into the project.")
            names_folder = at.endswith("/") or normalise(at) == "."
            self._place(
                path, f"{at}/{path.name}" if names_folder and path.is_file() else at, position
            )

    def add_beside(
        self, written: str, roots: Sequence[Path], position: Position, at: str | None = None
    ) -> None:
        """Add an input of `evals.json`. It keeps its path, unless `at` gives another.

        The path starts at one of `roots` or, if it does not climb, at any folder above the test.
        """
        written = self._from_project(written)
        climbs = normalise(written).split("/")[0] in ("", "..", "~")
        bases = roots if climbs else [*roots, *self._source.folders_above()]
        path = self._find(written if climbs else self._moved(written, bases), bases, position)
        if path is None:
            return
        at = normalise(at or (path.name if climbs else written))
        if not _lies_in(path, bases):
            message = f"The input file `{one_line(written)}` lies outside the skill."
            self._problems.add(position, message, "Copy it into `evals/files/`.")
        elif self._source.path.is_relative_to(path):
            message = f"The input `{one_line(written)}` would hand the Doer this file's answers."
            self._problems.add(position, message, "Name the inputs one by one.")
        elif path.is_file() and any(
            each.at == at and each.source != str(path) for each in self._placed
        ):
            self._problems.add(position, f"Two input files are named `{at}`.", "Rename one.")
        else:
            self._place(path, at, position)

    def _moved(self, written: str, bases: Sequence[Path]) -> str:
        """Mend a path that starts in the author's old layout, or in the folder of inputs."""
        parts = normalise(written).split("/")
        if any(os.path.exists(absolute(written, base)) for base in bases):
            return written
        # A tail counts only if it leads into the test's own folder, where no stranger lies.
        starts = range(1, min(len(parts) - 1, _MOST_DROPPED))
        tails = ["/".join(parts[start:]) for start in starts]
        paths = [absolute(tail, base) for tail in tails for base in bases]
        own = (path for path in paths if path.is_relative_to(self._source.base))
        found = next(filter(os.path.exists, own), None)
        return str(found or found_in_input_homes(written, self._source) or written)

    def _from_project(self, written: str) -> str:
        """Start a path on the author's machine at the project, if two or more names lead there."""
        if not written.startswith(("/", "~/")) or os.path.exists(written):
            return written
        parts, project = written.split("/"), self._source.catalog.project_of(self._source.path)
        tails = ("/".join(parts[start:]) for start in range(2, min(len(parts) - 1, _MOST_DROPPED)))
        return next((tail for tail in tails if os.path.exists(absolute(tail, project))), written)

    def _find(self, written: str, bases: Sequence[Path], position: Position) -> Path | None:
        path = next(filter(os.path.exists, (absolute(written, base) for base in bases)), None)
        if path is None:
            report_missing("input file", written, bases[0], position, self._problems)
        return path

    def _place(self, path: Path, at: str, position: Position) -> None:
        check_inside(at, position, self._problems)
        self._placed.append(Placed(str(path), normalise(at)))
        # A folder of skills may be copied in too, and their own tests must still be found.
        if (
            path.is_file()
            or not any(path.glob("**/SKILL.md"))
            or path.is_relative_to(self._source.base)
        ):
            self._source.owned.add(path)


def found_in_input_homes(written: str, source: Source) -> Path | None:
    """Look in folders such as `fixtures`, from beside the test up to its skill or its `evals`."""
    above = source.folders_above()
    tops = [n for n, each in enumerate(above) if each.name in TEST_HOMES or skill_file(each)]
    homes = (folder / home for folder in above[: max(tops, default=0) + 1] for home in _INPUT_HOMES)
    paths = ((home, absolute(written, home)) for home in homes)
    return next(
        (path for home, path in paths if home in path.parents and os.path.exists(path)), None
    )


def project_file(
    what: str, written: str, bases: Sequence[Path], position: Position, source: Source
) -> Path | None:
    """Find a file that is a part of the test, or report that the project has none."""
    path = next(filter(os.path.isfile, (absolute(written, base) for base in bases)), None)
    if path is None:
        report_missing(what, written, bases[0], position, source.problems)
    elif not _lies_in(path, [source.catalog.project_of(source.path)]):
        message = f"The {what} `{one_line(written)}` lies outside the project."
        source.problems.add(position, message, "Copy it into the project.")
    else:
        source.owned.add(path)
        return path
    return None


def files_in(placed: Iterable[Placed]) -> Iterator[tuple[str, Path]]:
    """Yield the path in the workspace and the source of each file that is copied in."""
    for each in placed:
        source = Path(each.source)
        for file in (source, *source.rglob("*")) if each.content is None else ():
            if file.is_file():
                yield normalise(f"{each.at}/{file.relative_to(source).as_posix()}"), file


def _lies_in(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.resolve().is_relative_to(folder.resolve()) for folder in folders)
