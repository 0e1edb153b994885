"""The user's mistakes, and the exit codes."""

from collections.abc import Iterable
from enum import IntEnum

from eval_sandbox.model.record import Record


class Exit(IntEnum):
    PASSED = 0
    FAILED = 1
    BAD_INPUT = 2
    NOT_JUDGED = 3
    SUSPENDED = 4
    INTERRUPTED = 130


class Problem(Record, frozen=True):
    """A fault, its place and its mend."""

    message: str
    file: str | None = None
    line: int | None = None
    mend: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        text = f"{place}: {self.message}" if place else self.message
        return f"{text}\n  {self.mend}" if self.mend else text


class InputError(Exception):
    """Input that cannot be used. Shown without a traceback; exit 2."""

    def __init__(
        self,
        message: str,
        file: object = None,
        line: int | None = None,
        mend: str | None = None,
    ) -> None:
        super().__init__(message)
        self.details: dict[str, object] = {}
        """More keys for the object that `--json` prints."""
        self.problems: tuple[Problem, ...] = (
            Problem(message, None if file is None else str(file), line, mend),
        )

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> "InputError":
        """Make one error of several problems, so that the user mends them in one go."""
        error = cls("")
        error.problems = tuple(problems)
        return error

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class SetupError(Exception):
    """A trial could not be set up. The trial is an `error`; the run goes on."""


def closest(word: str, choices: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word, list(choices), n=1)), None)


def did_you_mean(word: str, choices: Iterable[str]) -> str | None:
    close = closest(word, choices)
    return None if close is None else f"Did you mean `{close}`?"
