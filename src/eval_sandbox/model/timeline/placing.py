"""Places among a turn's actions what was observed beside the stream: changes and mock calls.

`aes` hears of a call a little after it happens, and one call may hold many commands. So the time
of an observation narrows it down to a few actions, and their words choose among those.
"""

import math
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from eval_sandbox.model.events import Changed, MockCalled, Position
from eval_sandbox.model.evidence import MockCall, Sighting
from eval_sandbox.model.moves import Moment
from eval_sandbox.model.paths import covers, is_glob
from eval_sandbox.model.record import replace
from eval_sandbox.model.timeline.actions import Action
from eval_sandbox.model.timeline.known_files import KnownFiles, in_skill, is_outside
from eval_sandbox.model.tree import parents

LATENESS = 0.25
"""Seconds by which a busy machine may hear of a call after its effects."""
_CLOCK_TICK = 0.01
_AFTER_ALL_COMMANDS = 1 << 30


class Window(NamedTuple):
    """The positions between which something happened."""

    earliest: Position | None
    at: Position


class _Claim(NamedTuple):
    """An action whose arguments say that it wrote a file."""

    action: Action
    by_hand: bool
    exact: bool
    """It names the file itself, and not a folder or a glob."""


def _began(action: Action) -> float:
    return action.moment.began or 0


def _ended(action: Action) -> float:
    return action.moment.ended or math.inf


class Placer:
    def __init__(
        self,
        step: str,
        actions: Sequence[Action],
        moments: Sequence[tuple[Position, Moment]],
        lateness: float = 0,
    ) -> None:
        """`moments` ends with a turn's last message. For format 1 they are a whole step's."""
        self.step, self.moments, self._lateness = step, moments, lateness
        self.actions = [action for action in actions if action.ran is not False]
        self._programs = [action for action in self.actions if action.may_write_anything]
        self._claims: dict[str, list[tuple[Action, bool]]] = defaultdict(list)
        for action in self.actions:
            for path, by_hand in action.writings:
                self._claims[path].append((action, by_hand))
        self._globs = [path for path in self._claims if is_glob(path)]

    def by_time(self, time: float | None) -> Window:
        """Place something that no action explains."""
        (first, _), (last, _) = self.moments[0], self.moments[-1]
        timed = [(at, moment.began) for at, moment in self.moments if moment.began]
        start, end = (first[0], 0, 0, 1), (last[0], last[1] - 1, _AFTER_ALL_COMMANDS, 0)
        if time is None or not timed:
            return Window(start, end)
        turn, place, *_ = max((at for at, began in timed if began <= time), default=start)
        return Window((turn, place, _AFTER_ALL_COMMANDS, -1), (turn, place, _AFTER_ALL_COMMANDS, 0))

    def mock_calls(self, calls: Sequence[MockCall]) -> Iterator[MockCalled]:
        used: set[Position] = set()
        callers = [a for a in self.actions if a.may_write_anything or a.command or a.call.server]
        for serial, call in enumerate(calls):
            time = call.time
            late = self._lateness + _CLOCK_TICK
            near = [a for a in callers if time is None or _began(a) - late <= time <= _ended(a)]
            same = [a for a in near if _makes(a, call)]
            if found := [a for a in same if a.at not in used][:1] or same[-1:]:
                used.add(found[0].at)
                found[0].ran = True
            else:
                during = [a for a in near if time is None or _began(a) <= time]
                found = (
                    [a for a in near if a.command and a.command.program == call.mock]
                    or [a for a in during if a.may_write_anything]
                    or during
                )
            earliest, at = _after(found, 1) if found else self.by_time(time)
            yield MockCalled(
                call, step=self.step, at=at, earliest=earliest, time=time, serial=serial
            )

    def changes(self, sightings: Sequence[Sighting]) -> Iterator[Changed]:
        by_path: dict[str, list[Sighting]] = defaultdict(list)
        for sighting in sightings:
            by_path[sighting.path].append(sighting)
        for path, own in by_path.items():
            claims = self._claims_on(path)
            if not claims and own[0].op == "create" and own[-1].op == "delete":
                continue  # a program's temporary file
            claimed: dict[Sighting, list[_Claim]] = {sighting: [] for sighting in own}
            for claim in claims:
                fitting = [each for each in own if self._may_be_by(claim.action, each)]
                if fitting and (claim.action.ran or not claimed[fitting[-1]]):
                    claimed[fitting[-1]].append(claim)
            is_changed = any(each.op != "rewrite" for each in own)
            for sighting, by in claimed.items():
                yield from self._changes_in(sighting, by)
                # With no calls to go by, a rewrite may hide one more change of a changed file.
                if sighting.op == "rewrite" and not self.actions and is_changed:
                    yield from self._overwritten(sighting)

    def unsighted(self, seen: set[str], files: KnownFiles) -> Iterator[Changed]:
        """Yield the writes that the file system may have missed, since they were undone."""
        for path, claims in self._claims.items():
            writers = [action for action, by_hand in claims if by_hand]
            if path in seen or not writers or is_outside(path) or is_glob(path) or in_skill(path):
                continue
            later = [c.action for c in self._claims_on(path) if c.action.at > writers[0].at]
            removers = [each for each in later if each.removes]
            if files.exists(path) is False and removers:
                sure = bool(writers[0].ran and removers[0].ran)
                writers[0].did += [("Write", path)] * sure
                yield Changed(path, "create", step=self.step, at=_after(writers[:1]).at, sure=sure)
                yield Changed(path, "delete", step=self.step, at=_after(removers[:1]).at, sure=sure)
            elif files.present is None and path != ".":
                yield Changed(path, "modify", step=self.step, at=_after(writers[:1]).at, sure=False)

    def _may_be_by(self, action: Action, sighting: Sighting) -> bool:
        last_write = sighting.seen if sighting.written is None else sighting.written + _CLOCK_TICK
        heard = min(sighting.seen, last_write) + self._lateness
        return _ended(action) >= sighting.since and _began(action) <= heard

    def _claims_on(self, path: str) -> list[_Claim]:
        names = [".", *parents(path), *(g for g in self._globs if covers([g], path)), path]
        claims = {
            action.at: _Claim(action, by_hand, name == path)
            for name in names
            for action, by_hand in self._claims.get(name, ())
        }
        return [claims[at] for at in sorted(claims)]

    def _changes_in(self, sighting: Sighting, claims: list[_Claim]) -> Iterator[Changed]:
        """Yield the changes behind a sighting: one for each writer since the look before."""
        path, op, time = sighting.path, sighting.op, sighting.written
        if any(claim.exact for claim in claims):
            late = math.inf if op == "rewrite" else sighting.seen
            claims = [claim for claim in claims if claim.exact or _began(claim.action) <= late]
        if op == "rewrite" and len(claims) < 2:
            others = [a for a in self._suspects(sighting) if not a.only_checks]
            if len({a.at for a in (*others, *(claim.action for claim in claims))}) > 1:
                earliest, at = _after(others)
                yield Changed(path, "modify", step=self.step, at=at, earliest=earliest, sure=False)
            return
        for claim in claims:
            own: Literal["create", "modify", "delete"] = "modify"
            if (op == "create" and claim is claims[0]) or (op == "delete" and claim is claims[-1]):
                own = op
            if claim.by_hand and own != "delete":
                # One call may write a new file in pieces, as `{ a; b; } > file` does.
                is_new = op == "create" and claim.action.call is claims[0].action.call
                claim.action.did.append(("Write" if is_new else "Edit", path))
            claim.action.ran = claim.action.ran or len(claims) == 1 or None
            last = time if claim is claims[-1] else None
            yield Changed(path, own, step=self.step, at=_after([claim.action]).at, time=last)
        written_later = time and all(_ended(c.action) + _CLOCK_TICK < time for c in claims)
        if op != "rewrite" and (not claims or written_later):
            suspects, seen = self._suspects(sighting), sighting.seen if sighting.since else None
            earliest, at = _after(suspects) if suspects else self.by_time(time or seen)
            own = "modify" if claims and op == "create" else op
            yield Changed(path, own, step=self.step, at=at, earliest=earliest, time=time)
            yield from self._overwritten(sighting)

    def _overwritten(self, sighting: Sighting) -> Iterator[Changed]:
        """Yield the writes that the last one may hide, since a file bears only that one's time."""
        since, time = sighting.since, sighting.written
        if not since or time is None:
            return
        if suspects := self._suspects(sighting):
            earliest, at = _after(suspects)
        else:
            earliest, at = self.by_time(since).earliest, self.by_time(time).at
        unseen = Changed(sighting.path, "modify", step=self.step, at=at, earliest=earliest)
        # The file system's clock may be a tick behind.
        yield replace(unseen, sure=False, time=time + _CLOCK_TICK, since=since)

    def _suspects(self, sighting: Sighting) -> list[Action]:
        """Return the likeliest of the programs that were running when a file was written."""
        written, name = sighting.written, posixpath.basename(sighting.path)
        after = sighting.since if written is None or sighting.op == "rewrite" else written
        latest = sighting.seen if written is None else min(sighting.seen, written + _CLOCK_TICK)
        heard = latest + self._lateness
        near = [a for a in self._programs if _ended(a) >= after and _began(a) <= heard]

        def likelihood(action: Action) -> tuple[bool, ...]:
            # A sub-agent's call runs as long as the calls that it makes.
            encloses = action.command is None
            during = _began(action) <= latest
            return not action.only_checks, during, not encloses, name in action.text

        best = max(map(likelihood, near), default=None)
        return [action for action in near if likelihood(action) == best]


def _after(actions: Sequence[Action], rank: int = 2) -> Window:
    first, last = actions[0].at, actions[-1].at
    return Window(None if first == last else (*first[:3], rank), (*last[:3], rank))


def _makes(action: Action, call: MockCall) -> bool:
    """Tell whether an action's command or arguments match this call of a mock."""
    if action.command is None:
        return (action.call.server, action.call.tool) == (call.mock, call.tool)
    if "argv" in call.args:
        words = action.command.words
        return action.command.program == call.mock and list(words[1:]) == call.args["argv"]
    path = call.args.get("path") if "method" in call.args else None
    return isinstance(path, str) and len(path) > 1 and path in action.text
