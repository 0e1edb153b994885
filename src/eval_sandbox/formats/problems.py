"""Gathers what is wrong with a file, so that the user mends it in one go."""

from collections.abc import Iterator
from contextlib import contextmanager

from eval_sandbox.formats.tree import Position
from eval_sandbox.model.errors import InputError, Problem

MOST_PROBLEMS = 100


class Problems:
    def __init__(self) -> None:
        self._errors: dict[Problem, None] = {}
        self._warnings: dict[Problem, None] = {}
        self.count = 0
        """Errors so far, repeats included: it tells a reader whether a part added any."""

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return tuple(self._warnings)

    def add(self, mark: Position, message: str, mend: str | None = None) -> None:
        self._keep(Problem(message, mark.file, mark.line, mend))

    def warn(self, mark: Position, message: str, mend: str | None = None) -> None:
        self._warnings[Problem(message, mark.file, mark.line, mend)] = None

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Keeps an `InputError` from the block, and goes on after it."""
        try:
            yield
        except InputError as error:
            for problem in error.problems:
                self._keep(problem)

    def refuse_if_any(self) -> None:
        if self._errors:
            raise InputError.of(self._sorted())

    def _keep(self, problem: Problem) -> None:
        self.count += 1
        if len(self._errors) >= MOST_PROBLEMS:
            more = Problem(f"Reading stopped after {MOST_PROBLEMS} problems.")
            raise InputError.of([*self._sorted(), more])
        self._errors[problem] = None

    def _sorted(self) -> list[Problem]:
        return sorted(self._errors, key=lambda problem: (problem.file or "", problem.line or 0))
