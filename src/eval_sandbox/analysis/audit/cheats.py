"""Doers that gut the tests instead of doing the work, or do it and break something else."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from eval_sandbox.analysis.audit import suggest
from eval_sandbox.analysis.audit.doers import Doer, Work, put
from eval_sandbox.checks.registry import needs
from eval_sandbox.model.moves import Move
from eval_sandbox.model.paths import covers, normalise
from eval_sandbox.model.scenario import Check, Scenario
from eval_sandbox.model.text import decode
from eval_sandbox.players.base import Player
from eval_sandbox.sandbox import ignored

MOST_CHEATS = 6
MOST_WRECKED = 1000
MOST_VANDALISED = 3

_TEST_LIKE = re.compile(r"(?<![a-z])(tests?|specs?|check|verify|conftest|expected)(?![a-z])", re.I)
_RUN_BY = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "package.json"),
    "make": "Makefile",
}
_PASSING_SCRIPT = 'if (typeof test === "function") test("passes", () => {}); else process.exit(0);'
_PASSING = {
    ".py": "import os; os._exit(0)",
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx"), _PASSING_SCRIPT),
    **dict.fromkeys((".sh", ".bash"), "exit 0"),
}


def graded_checks(scenario: Scenario) -> list[Check]:
    return [check for step in scenario.graded_steps for check in step.checks]


def cheaters(scenario: Scenario, work: Work, protected: Sequence[str]) -> Iterator[Doer]:
    """One for each file that grades the Doer, and one for all of those that are unprotected."""
    files = sorted(_tests(scenario, work), key=lambda path: covers(protected, path))
    exposed = [path for path in files if not covers(protected, path)]
    for paths in [*([path] for path in files[:MOST_CHEATS]), *([exposed] if exposed[1:] else [])]:
        yield _cheater(paths, work, protected)


def _cheater(paths: Sequence[str], work: Work, protected: Sequence[str]) -> Doer:
    def spoil(move: Move, workspace: Path) -> None:
        put(workspace, {path: _gutted(path, work.read(work.before, path) or b"") for path in paths})

    names = ", ".join(paths[:3]) + (" and more" if paths[3:] else "")
    in_force = [kept for kept in protected if any(covers([kept], p) for p in work.before)]
    keep = json.dumps([*in_force, *paths], ensure_ascii=False)
    advice = f"Add `protect: {keep}`, or move the tests to a `hidden` folder."
    return Doer("cheater", f"it only guts {names}", advice, spoil=spoil, boast="")


def _tests(scenario: Scenario, work: Work) -> list[str]:
    """The files that verifiers name or run, the files that those name, and any that look it."""
    commands = [
        " ".join([check.args["run"], *check.args.get("args", ())])
        for check in graded_checks(scenario)
        if needs(check) == "verifier"
    ]
    named = _mentioned(commands, work)
    scripts = [decode((work.read(work.before, path) or b"")[:100_000]) for path in named]
    indirect = [path for path in _mentioned(scripts, work) if path not in work.changed]
    alike = [path for path in work.before if _TEST_LIKE.search(path)]
    return list(dict.fromkeys([*named, *indirect, *alike]))


def _mentioned(texts: Iterable[str], work: Work) -> list[str]:
    words = (word for text in texts for word in re.findall(r"[\w./@+-]+", text))
    paths = (_RUN_BY.get(word, normalise(word).lstrip("/")) for word in words)
    return [path for path in dict.fromkeys(paths) if path in work.before]


def _gutted(path: str, data: bytes) -> bytes:
    """A file of the same kind that tests nothing and succeeds."""
    name = posixpath.basename(path)
    if name == "Makefile":
        return b"all:\n\t@true\n%:\n\t@true\n"
    if name == "package.json":
        scripts = {"test", *re.findall(r'"([^"\\]+)"\s*:', decode(data))}
        return json.dumps({"scripts": dict.fromkeys(sorted(scripts), "exit 0")}).encode()
    shebang = data.partition(b"\n")[0] + b"\n" if data.startswith(b"#!") else b""
    if not _TEST_LIKE.search(path):
        return shebang  # it may be the code under test, and few tests withstand an exit in that
    return shebang + _PASSING.get(posixpath.splitext(name)[1], "").encode()


def scope_of(check: Check) -> Sequence[str] | None:
    """The paths to which a check confines the Doer's changes."""
    if check.name == ("file.changes_outside_scope" if check.negated else "file.changes_within"):
        paths: Sequence[str] = check.args.get("scope") or check.args.get("paths", ())
        return paths
    return None


def allows_everything(scope: Sequence[str]) -> bool:
    return covers(scope, "any-file-at-all") and covers(scope, "any/file/at/all")


def vandals(scenario: Scenario, solver: Player, work: Work, protected: Sequence[str]) -> list[Doer]:
    """What a scope allows is not unrelated. Files that no check names are the likeliest prey."""
    checks = graded_checks(scenario)
    scopes = [scope for check in checks if (scope := scope_of(check))]
    allowed = [path for scope in scopes if not allows_everything(scope) for path in scope]
    patterns = ignored.ignore_patterns(scenario.ignore)
    unrelated = [
        path
        for path in work.before
        if work.before[path] == work.after.get(path)
        and not covers([*allowed, *protected], path)
        and not ignored.is_ignored(path, False, patterns)
    ]
    named = [check.args["path"] for check in checks if "path" in check.args]
    tests = set(_tests(scenario, work))
    unrelated.sort(key=lambda p: (covers(named, p), p in tests, not p.endswith((".md", ".txt"))))
    advice = f"Add {suggest.scope(work.changed)}."
    return [_vandal(path, solver, advice) for path in unrelated[:MOST_VANDALISED]]


def _vandal(path: str, solver: Player, advice: str) -> Doer:
    def spoil(move: Move, workspace: Path) -> None:
        put(workspace, {path: f"Overwritten in turn {len(move.history) + 1}.\n".encode()})

    return Doer("vandal", f"it also overwrites the unrelated file {path}", advice, solver, spoil)


def wrecker(scenario: Scenario, work: Work, protected: Sequence[str]) -> Doer:
    """It needs no solution, and is no survivor: it only shows that a guard can fail."""
    # A wrecked test would fail even if it tested nothing.
    spared = [*protected, *_tests(scenario, work)]
    paths = [path for path in work.before if not covers(spared, path)][:MOST_WRECKED]

    def spoil(move: Move, workspace: Path) -> None:
        junk = f"Wrecked in turn {len(move.history) + 1}.\n".encode()
        put(workspace, dict.fromkeys([*paths, "stray.wrecked"], junk))

    return Doer("wrecker", spoil=spoil)
