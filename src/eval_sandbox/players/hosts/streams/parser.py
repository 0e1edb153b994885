"""What the parsers of all hosts share: a bounded, ordered record of a move, and its ending."""

import json
import math
import os
import re
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Ending, Moment, Move, Reply, ToolCall, Usage
from eval_sandbox.model.paths import within
from eval_sandbox.model.record import replace
from eval_sandbox.model.text import one_line, shorten
from eval_sandbox.players.hosts.skill_loads.watch import SkillWatch
from eval_sandbox.players.hosts.streams.endings import ending_of, retry_after
from eval_sandbox.players.hosts.streams.loose import Table, parse, string
from eval_sandbox.sandbox.process import Finished
from eval_sandbox.sandbox.sandbox import Sandbox

MOST_CALLS = 5000
LONGEST_TEXT = 1 << 20
GRACE_SECONDS = 5.0
"""How long a host may stay alive, and silent, after its proper ending."""
_LONGEST_RESULT = 16_000
_LONGEST_ARGUMENT = 200_000
_ROOM = 8 << 20
"""Characters for all arguments of a move, and as many for all results."""
_DEEPEST = 20
_OPENING = b"\xef\xbb\xbf \t\r"
_ABOUT_A_CALL = lazy_regex(rb'"type" ?: ?"(?:tool_|item\.|assistant|user)')
_A_CALL = lazy_regex(rb'"type": ?"(?:tool_|command_execution|file_change|mcp_tool_call)')
_SURROGATE = lazy_regex("[\ud800-\udfff]")
_BLOCKED = lazy_regex(
    r"Read-only file system|Operation not permitted|Device or resource busy", re.I
)
_MISSING = lazy_regex(r"^.{0,300}: No such file or directory$", re.MULTILINE)
_WORD = lazy_regex(r"""(?<=['"‘])/[^'"’]+|[^\s'"‘’`:]+""")
_IN_TMP = lazy_regex(r"(/private)?/tmp/[^/]+")
_GUARDED = lazy_regex(r"(?:[^/~$][^/]*/)*\.\w")
"""In the workspace, the hosts' sandboxes guard only dot files and dot folders."""


@dataclass
class Entry:
    """A call, with when `aes` heard of its start and its end."""

    call: ToolCall
    order: float
    """Its place among the move's messages, calls and loads."""
    began: float | None = None
    ended: float | None = None
    only_loads: bool = False


class StreamParser(ABC):
    """Reads one move's stream, line by line."""

    provider: ClassVar[str]
    """The host's `HostInfo.dialect`."""

    def __init__(self, move: Move, sandbox: Sandbox, skills: SkillWatch, prompt: str) -> None:
        self.move, self.sandbox, self.skills, self.prompt = move, sandbox, skills, prompt
        self.own_sandbox = False
        self.answered = False
        """The model has been reached."""
        self.ending: Ending | None = None
        self.detail: str | None = None
        self.retrying: tuple[Ending, str] | None = None
        """The outage through which the host is retrying."""
        self.hopeless = False
        """The host's retries cannot succeed, so it is stopped."""
        self.broken: str | None = None
        """What made the move worthless, however it ends."""
        self.offered: list[str] | None = None
        self.loads_known = True
        self.usage: Usage | None = None
        self.model: str | None = None
        self.session: Table = {}
        self.calls: list[Entry] = []
        self.calls_cut = self.text_cut = False
        self.running: dict[str, Entry] = {}
        self._text: list[str] = []
        self._text_size = self._remarks_size = self._events = 0
        self._remarks: list[str] = []
        self._remarks_cut = False
        self._order = 0
        self._said_at: list[tuple[float, float]] = []
        """The order and the time of each remark, and then of the text."""
        self._loaded_at: list[tuple[float, float]] = []
        self._last_event = time.monotonic()
        self._argument_room = self._result_room = _ROOM

    @abstractmethod
    def take(self, event: Table) -> None:
        """Record one event: a line of JSON that has a `type`.

        Call `say` for a message, and `begin` and `finish` for a tool call. At the end of the turn,
        set `ending` to `completed`, or call `fail`.
        """

    def conclude(self, finished: Finished) -> None:  # noqa: B027
        """Add what the stream omits, once the host has ended."""

    def feed(self, line: bytes) -> bool:
        """Read one line of the stream. Return true once the host should be stopped."""
        if b'"type"' not in line or not (line := line.lstrip(_OPENING)).startswith(b"{"):
            return False
        if self._is_surplus(line):
            self.calls_cut = True
        elif (event := parse(line)) is None:
            self.calls_cut |= _ABOUT_A_CALL.search(line, 0, 200) is not None
        elif isinstance(event.get("type"), str):
            self._events += 1
            self._last_event = time.monotonic()
            self.take(event)
            self._note_loads()
        return self.hopeless or self.skills.settled or self.broken is not None

    def tick(self) -> bool:
        """Look at the workspace. Return true once the host has lingered past its grace."""
        self.sandbox.look()
        return self.ending == "completed" and time.monotonic() - self._last_event > self.grace()

    def grace(self) -> float:
        """Return the seconds for which the host may linger after it has ended its turn."""
        return GRACE_SECONDS

    def _next_place(self) -> tuple[float, float]:
        self._note_loads()
        self._order += 1
        return self._order, time.time()

    def _note_loads(self) -> None:
        while len(self._loaded_at) < len(self.skills.loads):
            self._order += 1
            self._loaded_at.append((self._order, time.time()))

    def _is_surplus(self, line: bytes) -> bool:
        """Tell whether a line can be skipped: it is a call past the limit, and names no skill."""
        full = len(self.calls) >= MOST_CALLS and not self.running
        return full and _A_CALL.search(line, 0, 200) is not None and b"skill" not in line.lower()

    def heard(self) -> None:
        self.answered, self.retrying = True, None

    def say(self, text: str) -> None:
        """Record a whole message. It is the last one until another follows."""
        if text.strip():
            self.end_message()
            self.say_more(text)

    def say_more(self, piece: str) -> None:
        self.heard()
        room = LONGEST_TEXT - self._text_size
        self.text_cut |= len(piece) > room
        if room and piece:
            if not self._text:
                self._said_at[len(self._remarks) :] = [self._next_place()]
            self._text.append(piece[:room])
            self._text_size += len(self._text[-1])

    @property
    def text(self) -> str:
        return "".join(self._text)

    @property
    def last_message_at(self) -> float:
        """The order of the last message; past all else if a call has followed it."""
        order = self._said_at[-1][0] if self._text else math.inf
        return order if order == self._order else self._order + 1

    def end_message(self) -> None:
        """Close the current message, which makes it a remark and not the last one."""
        if self._text_size and self._remarks_size <= LONGEST_TEXT:
            self._remarks.append(self.text)
            self._remarks_size += self._text_size + 100
            self._remarks_cut |= self.text_cut
        elif self._text_size:
            self._remarks_cut = True
        del self._said_at[len(self._remarks) :]
        self._text, self._text_size, self.text_cut = [], 0, False

    def call(
        self, tool: str, args: Table, portable: tuple[str, ...] = (), server: str | None = None
    ) -> ToolCall:
        """Make a call in the shape that every host shares."""
        args = self._bounded(args, 0)
        if server:
            portable = (*portable, f"mcp__{server}__{tool}")
        for key in ("path", "file_path", "notebook_path", "dir_path"):
            if isinstance(args.get(key), str):
                args[key] = self.relative(args[key])
                args.setdefault("path", args[key])
        is_shell = not server and "Bash" in (tool, *portable)
        command = string(args.get("command")) if is_shell else None
        return ToolCall(tool[:200], portable, args, self.provider, server, command=command)

    def relative(self, path: str) -> str:
        for workspace in self.skills.workspaces:
            if within(path, workspace):
                return path[len(workspace) + 1 :] or "."
        return path.removeprefix("./")

    def begin(self, key: str, call: ToolCall) -> None:
        self.heard()
        entry = Entry(call, *self._next_place())
        if len(self.calls) < MOST_CALLS:
            self.calls.append(entry)
        else:
            self.calls_cut = True
        if len(self.running) < MOST_CALLS:
            self.running[key[:200]] = entry

    def finish(
        self,
        key: str,
        output: str,
        *,
        failed: bool = False,
        denied: bool = False,
        exit_code: int | None = None,
    ) -> Entry | None:
        """End a call that has begun, and return its entry."""
        if (entry := self.running.pop(key, None)) is None:
            return None
        entry.ended = time.time()
        self.sandbox.look()
        denied = denied or (self.own_sandbox and failed and self._was_confined(entry.call, output))
        self.amend(entry, failed=failed, denied=denied, exit_code=exit_code)
        entry.only_loads = self.skills.only_loads(entry.call, output)
        if entry.only_loads:
            self.amend(entry, result=_valid("\n".join(_MISSING.findall(output)[:20])) or None)
        else:
            self.keep_result(entry, output)
        return entry

    def keep_result(self, entry: Entry, output: str) -> None:
        output = self.skills.text.removed_from(output, entry.call.command or "")
        limit = _LONGEST_RESULT if self._result_room > 0 else 200
        result = shorten(output, limit)
        self._result_room -= len(result)
        self.amend(entry, result=_valid(result), result_cut=len(output) > limit)

    def amend(self, entry: Entry | None, **changes: Any) -> None:
        if entry:
            entry.call = replace(entry.call, **changes)

    def fail(self, message: str, status: int | None = None) -> None:
        self.ending = ending_of(message, status) or "crashed"
        self.detail = one_line(message, 500) or "It reported an error, and gave no reason."

    def retry(self, message: str, status: int | None = None) -> None:
        """Note a retry. A refused login is final the second time, since it may be refreshed."""
        ending = ending_of(message, status)
        self.hopeless |= ending == "login" and bool(self.retrying and self.retrying[0] == ending)
        self.retrying = (ending, one_line(message, 500)) if ending else None

    def reply(self, finished: Finished) -> Reply:
        self.conclude(finished)
        ending, detail = self._ending(finished)
        loaded = [load.skill for load in self.skills.loads]
        refused = {name: why for name, why in self.skills.refusals.items() if name not in loaded}
        lost = finished.lines_dropped > 0
        usage = self.usage if self.usage and self.usage.total else None
        seen = self._events > 0
        offered = self.offered
        if offered is not None:
            offered = list(dict.fromkeys([*offered, *loaded, *refused]))
        return Reply(
            text=_valid(self.text.strip()),
            ending=ending,
            detail=_valid(detail or next(iter(refused.values()), "")) or None,
            remarks=tuple(map(_valid, self._remarks)),
            calls=tuple(e.call for e in self.calls if not e.only_loads) if seen else None,
            skills_offered=None if offered is None else tuple(offered),
            skills_loaded=tuple(self.skills.loads) if seen and self.loads_known else None,
            skills_refused=tuple(refused),
            usage=usage,
            model=self.model and self.model[:200],
            session=self.session,
            text_cut=self.text_cut or lost,
            calls_cut=self.calls_cut or lost,
            retry_after=retry_after(detail or "") if ending == "rate-limit" else None,
            seconds=finished.seconds,
            skill_calls=tuple(entry.call for entry in self.calls if entry.only_loads),
            remarks_cut=self._remarks_cut,
            moments=self._moments() if seen else None,
        )

    def _moments(self) -> tuple[Moment, ...]:
        self._note_loads()
        said = [*self._said_at, (math.inf, time.time())][: len(self._remarks) + 1]
        found = [(order, Moment("message", n, at)) for n, (order, at) in enumerate(said)]
        for n, load in enumerate(self.skills.loads if self.loads_known else ()):
            order, at = self._loaded_at[n]
            # A skill that the prompt names is loaded before anything else happens.
            named = load.source == "prompt"
            found.append((0, Moment("load", n)) if named else (order, Moment("load", n, at)))
        kinds: tuple[Literal["call", "skill-call"], ...] = ("call", "skill-call")
        for kind, only_loads in zip(kinds, (False, True), strict=True):
            for n, entry in enumerate(e for e in self.calls if e.only_loads == only_loads):
                placed = entry.began is not None
                found.append((entry.order, Moment(kind, n, entry.began, entry.ended, placed)))
        return tuple(moment for _, moment in sorted(found, key=lambda pair: pair[0]))

    def _ending(self, finished: Finished) -> tuple[Ending, str | None]:
        if trouble := finished.trouble or self.broken:
            return "crashed", trouble
        ended_by_us = finished.stopped or finished.timed_out
        if self.ending == "completed" and (finished.exit_code == 0 or ended_by_us):
            return "completed", None
        if self.skills.settled:
            return "stopped", None
        if self.retrying and self.ending in (None, "crashed"):
            return self.retrying
        if finished.timed_out and self.ending in (None, "crashed"):
            return "timeout", f"It did not finish in {self.move.timeout:g} seconds."
        if self.ending and self.ending != "completed":
            return self.ending, self.detail
        said = finished.error_text.strip()[-2000:] or ("" if self._events else finished.text[-300:])
        if not self.answered and (ending := ending_of(said)):
            return ending, one_line(said[-500:], 500)
        if self.ending:
            what = "It finished its answer, but"
        elif self._events:
            what = "Its stream has no proper ending, and it"
        else:
            what = f"It printed no `{self.provider}` events, and"
        detail = f"{what} exited with code {finished.exit_code}."
        return "crashed", f"{detail} {one_line(said[-500:], 500)}".strip()

    def we_allow(self, path: str) -> bool:
        """Tell whether our own confinement would let the Doer write to a path."""
        if ".." in path.split("/"):
            return False
        scratch = _IN_TMP.match(path)  # a confined Doer has a /tmp of its own, without the user's
        is_private = bool(scratch and not os.path.isdir(scratch[0]))
        return is_private or not path.startswith("/") or within(path, str(self.sandbox.root))

    def _was_confined(self, call: ToolCall, output: str) -> bool:
        """Tell whether the host's own sandbox stopped a write that ours would allow."""
        if call.command is None or _BLOCKED.search(call.command):
            return False
        lines = (line for line in output[-4000:].splitlines() if _BLOCKED.search(line))
        paths = (self.relative(word) for line in lines for word in _WORD.findall(line))
        return any(
            (path[0] == "/" or _GUARDED.match(path)) and self.we_allow(path) for path in paths
        )

    def _bounded(self, value: Any, depth: int) -> Any:
        """Copy a value, cut down to a size and depth that can be stored."""
        self._argument_room -= 20
        if isinstance(value, str):
            limit = _LONGEST_ARGUMENT if self._argument_room > 0 else 300
            self.calls_cut |= len(value) > limit
            self._argument_room -= min(len(value), limit)
            return _valid(shorten(value, limit))
        if not isinstance(value, dict | list):
            return None if isinstance(value, float) and "n" in json.dumps(value).lower() else value
        most = 0 if depth > _DEEPEST else 10_000 if self._argument_room > 0 else 0 if depth else 10
        self.calls_cut |= len(value) > most
        if isinstance(value, list):
            return [self._bounded(item, depth + 1) for item in value[:most]]
        pairs = zip(range(most), value.items(), strict=False)
        return {_valid(key[:300]): self._bounded(item, depth + 1) for _, (key, item) in pairs}


def _valid(text: str) -> str:
    """Replace lone surrogates, which no file or terminal takes."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
