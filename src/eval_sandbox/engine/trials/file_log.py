"""Puts together what the file system showed during one turn of the Doer."""

import math
import time
from collections.abc import Sequence
from typing import Literal

from eval_sandbox.checks.registry import with_parts
from eval_sandbox.model.evidence import FileLog, Sighting, Turn
from eval_sandbox.model.moves import Abilities
from eval_sandbox.model.paths import covers
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.model.timeline import paths_named
from eval_sandbox.model.tree import Tree
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.changes import differences
from eval_sandbox.sandbox.file_watch import FileWatch, is_unwatched, present_in, sighted_afterwards
from eval_sandbox.sandbox.sandbox import Sandbox


class FileLogger:
    def __init__(
        self, scenario: Scenario, sandbox: Sandbox, before: Tree, placeholders: Sequence[str]
    ) -> None:
        """`before` is the workspace at the start of the turn."""
        self._scenario, self._sandbox, self._before = scenario, sandbox, before
        self._ignored = ignored.ignore_patterns(scenario.ignore)
        self._placeholders = placeholders
        self._watch: FileWatch | None = None
        self._sightings: list[Sighting] | None = None

    def _counts(self, path: str, new: bool) -> bool:
        hosts_own = covers(self._placeholders, path) and path not in self._before
        return not hosts_own and not ignored.is_ignored(path, new, self._ignored)

    def start(self, abilities: Abilities) -> None:
        """Watch the workspace, if there are calls to order its changes by, or a check asks."""
        asked = any(c.name == "file.changed" for c in with_parts(self._scenario.all_checks()))
        if asked or (abilities.tools and not abilities.builtin):
            self._watch = FileWatch(str(self._sandbox.workspace), self._before, self._counts)
            self._sandbox.look = self._watch.look

    def stop(self) -> None:
        if self._watch:
            self._watch.look(last=True)
            self._sightings = self._watch.sightings if self._watch.complete else None

    def take_listed(self, listed: Sequence[Sighting], after: Tree) -> None:
        """Take the files that a `host` Doer's runner saw written. It does not see their content."""
        net = {each.path: each for each in self._afterwards(after)}
        kept: list[Sighting] = []
        latest: dict[str, Sighting] = {}
        for each in listed:
            if each.path in net:
                new = each.path not in self._before and each.path not in latest
                kept.append(replace(each, op="create" if new else "modify"))
                latest[each.path] = each
        for path in sorted({each.path for each in listed} & (self._before.keys() - net.keys())):
            if self._counts(path, False):
                kept.append(Sighting(path, "rewrite", 0, time.time()))
        for path, each in net.items():
            if path not in latest:
                kept.append(each)
            elif (each.written or math.inf) > latest[path].seen:
                op: Literal["modify", "delete"] = "delete" if each.op == "delete" else "modify"
                kept.append(replace(each, op=op, since=latest[path].seen))
        self._sightings = kept

    def _afterwards(self, after: Tree) -> list[Sighting]:
        changes = [
            change
            for change in differences(self._before, after)
            if self._counts(change.path, change.op == "create")
            and not any(map(is_unwatched, change.path.split("/")))
        ]
        return sighted_afterwards(str(self._sandbox.workspace), changes)

    def log(self, turn: Turn, after: Tree) -> FileLog:
        """Return the log of a turn that has ended with the workspace as `after`."""
        watched = self._sightings is not None
        sightings = self._afterwards(after) if self._sightings is None else self._sightings
        log, reply = FileLog(tuple(sightings), watched), turn.reply
        if reply.calls or reply.some_calls or reply.skill_calls:
            present = present_in(self._before, after, sightings)
            log = replace(log, present=paths_named(replace(turn, files=log), present))
        return self._sandbox.secrets.redact_record(log)
