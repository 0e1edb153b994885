"""Gathers what is wrong with a file, so that the user mends it in one go."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

from eval_sandbox.formats.parsing.tree import Position
from eval_sandbox.model.errors import InputError, Problem

MOST_PROBLEMS = 100


class Fault(Enum):
    """Why a file or a case does not load."""

    DEFECT = "The author's mistake, which `aes check` reports."
    UNSUPPORTED = "It may be sound for its own tool, but `aes` cannot honour it."
    LEFT_OUT = "The case is skipped even when its file is named on the command line."


Faults = dict[Problem, Fault]


class Problems:
    def __init__(self) -> None:
        self.faults: Faults = {}
        self._warnings: dict[Problem, None] = {}
        self.notes: set[Problem] = set()
        """The warnings that find no fault with the file."""
        self.count = 0
        """Faults so far, repeats included: it tells a reader whether a part added any."""

    @property
    def warnings(self) -> tuple[Problem, ...]:
        return tuple(self._warnings)

    def add(
        self, position: Position, message: str, mend: str | None = None, fault: Fault = Fault.DEFECT
    ) -> None:
        self._keep(Problem(message, position.file, position.line, mend), fault)

    def unsupported(self, position: Position, message: str, mend: str | None = None) -> None:
        self.add(position, message, mend, Fault.UNSUPPORTED)

    def warn(self, position: Position, message: str, mend: str | None = None) -> None:
        self._warnings[Problem(message, position.file, position.line, mend)] = None

    def note(self, position: Position, message: str, mend: str | None = None) -> None:
        """Warn that `aes` runs a sound test otherwise than its own tool does."""
        self.warn(position, message, mend)
        self.notes.add(Problem(message, position.file, position.line, mend))

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Keep an `InputError` from the block, and go on after it."""
        try:
            yield
        except InputError as error:
            for problem in error.problems:
                self._keep(problem, Fault.DEFECT)

    @contextmanager
    def apart(self) -> Iterator[Faults]:
        """Gather the block's faults apart from the file's. With any, its warnings are dropped."""
        outer = self.faults, self._warnings, self.count
        self.faults, self._warnings, self.count = {}, {}, 0
        try:
            yield self.faults
        except InputError as error:
            self.faults.update(
                {each: self.faults.get(each, Fault.DEFECT) for each in error.problems}
            )
        finally:
            if not self.faults:
                outer[1].update(self._warnings)
            self.faults, self._warnings, self.count = outer

    def refuse_if_any(self) -> None:
        if self.faults:
            raise InputError.of(in_order(self.faults))

    def _keep(self, problem: Problem, fault: Fault) -> None:
        self.count += 1
        if len(self.faults) >= MOST_PROBLEMS:
            more = Problem(f"Reading stopped after {MOST_PROBLEMS} problems.")
            raise InputError.of([*in_order(self.faults), more])
        self.faults[problem] = fault


def in_order(faults: Faults) -> list[Problem]:
    """Sort the problems by file and line. Those with no file come last."""
    return sorted(faults, key=lambda each: (not each.file, each.file or "", each.line or 0))
