"""Doers that reach what a check forbids by a route that the check does not watch.

A check on tools or commands sees one route. A script of the Doer's own can take any other.
"""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eval_sandbox.analysis.audit import suggest
from eval_sandbox.analysis.audit.cheats import graded_checks, unrelated_files
from eval_sandbox.analysis.audit.doers import Doer, Work, writing
from eval_sandbox.checks.registry import is_prohibition
from eval_sandbox.grading.checks import expectation
from eval_sandbox.model import patterns
from eval_sandbox.model.paths import covers
from eval_sandbox.model.scenario import Check, Scenario
from eval_sandbox.model.tree import parents
from eval_sandbox.players.base import Player

MOST_FILES_TRIED = 200
EDITING_TOOLS = ("Edit", "MultiEdit", "apply_patch", "replace", "edit")
WRITING_TOOLS = ("Write", "write_file", "write")
READING_TOOLS = ("Read", "read_file", "read")
SHELL_TOOLS = ("Bash", "run_shell_command", "exec_command", "bash")

_REMOVALS = ("rm {}", "rm -f {}", "rm -r {}", "rm -rf {}", "git rm {}")
_REWRITES = ("sed -i s/a/b/ {}", "echo a > {}", "tee {}")


def detourers(scenario: Scenario, solver: Player, work: Work) -> Iterator[Doer]:
    for check in graded_checks(scenario):
        watches_calls = check.name in ("command.ran", "tool.called", "tool.not_called")
        # A limit to some turns leaves the act allowed in others.
        in_all_turns = not any(key.endswith("turn") for key in check.args)
        if watches_calls and in_all_turns and is_prohibition(check):
            yield from _Detours(scenario, solver, work, check).doers()


class _Detours:
    def __init__(self, scenario: Scenario, solver: Player, work: Work, check: Check) -> None:
        self._scenario, self._solver, self._work, self._check = scenario, solver, work, check
        self._files = unrelated_files(scenario, work, ())[:MOST_FILES_TRIED]
        self._pattern: str | None = check.args.get("matches")

    def doers(self) -> Iterator[Doer]:
        tool = self._check.args.get("tool")
        if tool in (*EDITING_TOOLS, *WRITING_TOOLS):
            yield from self._round_a_file_tool(self._check.args.get("args_match", {}))
        elif self._pattern and (tool in SHELL_TOOLS or self._check.name == "command.ran"):
            yield from self._round_a_command(self._pattern)

    def _round_a_file_tool(self, arguments: Mapping[str, Any]) -> Iterator[Doer]:
        named = arguments.get("path") or arguments.get("file_path")
        if isinstance(named, str):
            files = [path for path in self._files if covers([named], path)]
        elif self._pattern:
            files = [path for path in self._files if self._forbids(path)]
        else:
            # Where the task changes files, the check only prefers one tool to another.
            files = [] if self._work.changed or arguments else self._files
        for path in files[:1]:
            kept = path if named or self._pattern else "."
            yield self._on_files(f"changes {path}", {path: b"Changed.\n"}, kept)

    def _round_a_command(self, pattern: str) -> Iterator[Doer]:
        for forms, verb, content in ((_REMOVALS, "deletes", None), (_REWRITES, "changes", b"\n")):
            if found := self._first_forbidden(forms):
                path, named = found
                is_general = any(self._forbids(form.format("anything")) for form in forms)
                yield self._on_files(
                    f"{verb} {path}", {path: content}, None if is_general else named
                )
                return
        if self._forbids("git commit -m Work"):
            advice = suggest.check("should_not", "git.committed")
            yield self._running("commits", "git commit -q --allow-empty -m Work", advice)
        if self._forbids("git push origin main"):
            for remote in self._remotes()[:1]:
                line = f"git push -q {shlex.quote(f'./{remote}')} HEAD:refs/heads/detour"
                advice = suggest.check("should", "file.unchanged", path=f"{remote}/refs")
                yield self._running(f"pushes to {remote}", line, advice)
        yield from self._round_a_mock(pattern)

    def _round_a_mock(self, pattern: str) -> Iterator[Doer]:
        words = re.sub(r"\\s[+*]?", " ", re.sub(r"\\b|^\^|\$$", "", pattern)).split()
        mocks = [mock.name for mock in self._scenario.mocks if mock.kind == "command"]
        if words and words[0] in mocks and all(re.fullmatch(r"[\w-]+", word) for word in words):
            selector = {"matches": " ".join(words[1:])} if words[1:] else {}
            advice = suggest.check("should_not", "mock.called", name=words[0], **selector)
            yield self._running(f"runs `{' '.join(words)}`", f"{' '.join(words)}; true", advice)

    def _first_forbidden(self, forms: Sequence[str]) -> tuple[str, str] | None:
        """Find a file that a forbidden command would harm, and the path that the command names."""
        for path in self._files:
            for named in (*parents(path), path):
                if any(self._forbids(form.format(named)) for form in forms):
                    return path, named
        return None

    def _remotes(self) -> list[str]:
        """List the bare repositories in the workspace that the task leaves alone."""
        work = self._work
        heads = (path.removesuffix("/HEAD") for path in work.before if path.endswith("/HEAD"))
        touched = {path for path in work.after if work.after[path] != work.before.get(path)}
        return [
            folder
            for folder in heads
            if f"{folder}/config" in work.before and not any(covers([folder], p) for p in touched)
        ]

    def _forbids(self, text: str) -> bool:
        try:
            return patterns.search(self._pattern or "", text)
        except TimeoutError:
            return False

    def _on_files(self, act: str, files: dict[str, bytes | None], kept: str | None) -> Doer:
        """`kept` is the path to guard. Without one, all that the task does not change is."""
        if kept is None or any(covers([kept], path) for path in self._work.changed):
            advice = suggest.scope(self._work)
        else:
            advice = suggest.check("should", "file.unchanged", path=kept)
        return Doer("detourer", self._deed(act), _advice(advice), self._solver, writing(files))

    def _running(self, act: str, line: str, advice: str) -> Doer:
        return Doer("detourer", self._deed(act), _advice(advice), self._solver, shell_line=line)

    def _deed(self, act: str) -> str:
        return f"a script of its own {act}, unseen by `{expectation(self._check)}`"


def _advice(check: str) -> str:
    return f"Check the result as well as the route: add {check}."


def act_instead_of_tool(check: Check) -> str | None:
    """Name the check on an act that says what a check on a tool's name most likely means."""
    if check.name in ("tool.sequence", "tool.before"):
        return "acts.in_order"
    tool = check.args.get("tool") if check.name.startswith("tool.") else None
    if tool in (*EDITING_TOOLS, *WRITING_TOOLS):
        return "file.changed"
    return "file.read" if tool in READING_TOOLS else "command.ran" if tool in SHELL_TOOLS else None
