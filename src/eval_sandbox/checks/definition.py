"""What defines a check, and what its `observe` and `decide` functions work with."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

from eval_sandbox.checks.view import View
from eval_sandbox.model.events import Event
from eval_sandbox.model.evidence import Change, Commit, Execution, Observation
from eval_sandbox.model.record import Record
from eval_sandbox.model.scenario import Check

MOST_NAMED = 20
"""Paths that one observation lists."""

Needs = Literal[
    "verifier",
    "files",
    "changes",
    "commits",
    "tools",
    "skills",
    "skill-files",
    "output",
    "turns",
    "mocks",
    "order",
]
"""The evidence from which a check is decided."""


class Argument(Record, frozen=True):
    name: str
    description: str
    schema: dict[str, Any]
    holds: Literal["paths", "pattern", "patterns", "checks"] | None = None
    """What the loader validates beyond the schema."""


class Decision(Record, frozen=True):
    """Whether a check's condition is true; `None` when the evidence cannot tell."""

    true: bool | None
    reason: str
    skipped: bool = False


class Acts(Record, frozen=True):
    """The events that a check selects. One that is not `sure` may or may not be such an act."""

    events: Sequence[Event] = ()
    gap: str | None = None
    """Why there may be more than these."""
    skipped: str | None = None
    """Why this player, or this arm, is not asked for the act."""


class Files(Protocol):
    """The workspace at the end of a step. Paths are relative to it."""

    def select(self, path: str, folders: bool = False) -> list[str]:
        """Return the files that a path, a folder or a glob selects."""

    def select_code(self, glob: str) -> list[str]:
        """Return the files that a glob selects; without a `/` it matches at any depth."""

    def read(self, path: str) -> bytes | None:
        """Return a file's content, or `None` when it is unreadable or too large."""

    def run(self, argv: Sequence[str], check: Check) -> tuple[Execution, str | None]:
        """Run a check's verifier; return its result and any reason why that is inconclusive."""

    def existed(self, path: str) -> bool:
        """Tell whether the path selected anything when the step began."""

    def changes(self, path: str) -> list[Change]:
        """Return the Doer's changes under a path."""

    def commits(self) -> tuple[tuple[Commit, ...], str | None]:
        """Return the Doer's new commits, and any reason why there may be more."""


def when_negated(check: Check) -> bool:
    return check.negated


def always(check: Check) -> bool:
    return True


def never(check: Check) -> bool:
    return False


class CheckType(Record, frozen=True):
    """All that `aes` knows about one check. The schema and the docs are generated from it."""

    name: str
    summary: str
    needs: Needs
    decide: Callable[[Check, View], Decision]
    required: tuple[Argument, ...] = ()
    optional: tuple[Argument, ...] = ()
    observe: Callable[[Check, Files], Observation] | None = None
    """Notes what `decide` must know of the workspace, which is gone by then."""
    acts: Callable[[Check, View], Acts] | None = None
    """Selects the check's events, so that `acts.in_order` can place them."""
    is_prohibition: Callable[[Check], bool] = when_negated
    """Whether only an act of the Doer's can fail it. A file may be bad from the start."""
    negatable: bool = True
    """False where `should_not` would make a double negative."""
    shorthand: str | None = None
    """The argument that `NAME: VALUE` gives. Default: the only required one."""

    @property
    def arguments(self) -> dict[str, Argument]:
        return {argument.name: argument for argument in (*self.required, *self.optional)}
