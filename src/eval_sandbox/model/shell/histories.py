"""Keeps the ways in which a shell line may have gone, so that its ending can choose among them.

Commands are numbered, and a set of them is an integer with one bit for each.
"""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

OK = -1
"""The status of a history whose latest command succeeded. Any other is the failed one's number."""
FAILED = -2
"""The status of a failure that is no one command's, as after `!`."""


class History(NamedTuple):
    """Several ways to one point, merged."""

    always: int = 0
    """The commands that ran in every one of them."""
    succeeded: int = 0
    """Those that succeeded in some."""
    failed: int = 0

    def merged(self, other: "History") -> "History":
        return History(
            self.always & other.always, self.succeeded | other.succeeded, self.failed | other.failed
        )

    def noting(self, number: int, ok: bool) -> "History":
        bit = 1 << number
        return History(self.always | bit, self.succeeded | bit * ok, self.failed | bit * (not ok))


State = dict[int, History]
"""The histories that reach a point, by their status. Empty where the shell cannot get."""


def join(*states: State) -> State:
    joined: State = {}
    for state in states:
        for status, history in state.items():
            joined[status] = joined[status].merged(history) if status in joined else history
    return joined


def split(state: State) -> tuple[State, State]:
    """Return the histories that end in success, and those that end in failure."""
    ok = {OK: state[OK]} if OK in state else {}
    return ok, {status: history for status, history in state.items() if status != OK}


def merged(histories: Iterable[History]) -> History:
    return reduce(History.merged, histories)


def as_status(state: State, status: int) -> State:
    return {status: merged(state.values())} if state else {}


def after(state: State, number: int, may_succeed: bool, may_fail: bool) -> State:
    """Return the state once a command has run."""
    if not state:
        return {}
    before = merged(state.values())
    ok = {OK: before.noting(number, True)} if may_succeed else {}
    return ok | ({number: before.noting(number, False)} if may_fail else {})


def followed_by(ended: State, later: State, first: int) -> State:
    """Add the commands from number `first` on, which ran afterwards and left the status alone."""
    new = [bits >> first << first for bits in merged(later.values())] if later else [0, 0, 0]
    return {
        status: History(*(bits | more for bits, more in zip(history, new, strict=True)))
        for status, history in ended.items()
    }


def sharing_status(state: State, number: int) -> State:
    """Note a command that ends as the commands inside it did, such as `sh -c`."""
    return {status: history.noting(number, status == OK) for status, history in state.items()}
