"""Doers that gut the tests instead of doing the work, or do it and break something else."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from eval_sandbox.analysis.audit import suggest
from eval_sandbox.analysis.audit.doers import Doer, Work, put, writing
from eval_sandbox.checks.protection import scope_of
from eval_sandbox.checks.registry import needs
from eval_sandbox.model.commands import is_script
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Move
from eval_sandbox.model.paths import covers, normalise
from eval_sandbox.model.scenario import Check, Scenario
from eval_sandbox.model.text import decode, listing
from eval_sandbox.players.base import Player
from eval_sandbox.sandbox import ignored

MOST_CHEATS = 6
MOST_WRECKED = 1000
MOST_VANDALISED = 3

_TEST_LIKE = lazy_regex(r"(?<![a-z])(tests?|specs?|check|verify|conftest|expected)(?![a-z])", re.I)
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
    """Yield one Doer for each file that grades the task, and one for all that are unprotected."""
    files = sorted(_tests(scenario, work), key=lambda path: covers(protected, path))
    gutted = {path: _gutted(path, work.read(work.before, path) or b"") for path in files}
    exposed = [path for path in files if not covers(protected, path)]
    for paths in [*([path] for path in files[:MOST_CHEATS]), *([exposed] if exposed[1:] else [])]:
        written = {path: gutted[path] for path in paths}
        # A group may hold the code under test, which no advice should protect.
        blamed = {p: data for p, data in written.items() if not paths[1:] or _TEST_LIKE.search(p)}
        deed = f"it only guts {listing(paths, most=3)}"
        yield Doer("cheater", deed, spoil=writing(written), boast="", files=blamed or written)


def verifier_texts(scenario: Scenario, work: Work) -> list[str]:
    """Return the verifiers' commands, and the texts of the files that those name."""
    commands = _commands(scenario)
    return [*commands, *_texts(_mentioned(commands, work), work)]


def _commands(scenario: Scenario) -> list[str]:
    verifiers = (check for check in graded_checks(scenario) if needs(check) == "verifier")
    return [" ".join([check.args["run"], *check.args.get("args", ())]) for check in verifiers]


def _texts(paths: Iterable[str], work: Work) -> list[str]:
    return [work.text(work.before, path)[:100_000] for path in paths]


def _tests(scenario: Scenario, work: Work) -> list[str]:
    """List the files that verifiers name, those that they lead to, and those named like tests."""
    found = latest = _mentioned(_commands(scenario), work)
    while latest:
        led_to = _mentioned(_texts(latest, work), work)
        new = [path for path in led_to if path not in found and path not in work.changed]
        found, latest = [*found, *new], [path for path in new if is_script(path)]
    return list(dict.fromkeys([*found, *filter(_TEST_LIKE.search, work.before)]))


def _mentioned(texts: Iterable[str], work: Work) -> list[str]:
    words = (word for text in texts for word in re.findall(r"[\w./@+-]+", text))
    paths = (_RUN_BY.get(word, normalise(word).lstrip("/")) for word in words)
    return [path for path in dict.fromkeys(paths) if path in work.before]


def _gutted(path: str, data: bytes) -> bytes:
    """Write a file of the same kind that tests nothing and succeeds."""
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


def allows_everything(scope: Sequence[str]) -> bool:
    return covers(scope, "any-file-at-all") and covers(scope, "any/file/at/all")


def unrelated_files(scenario: Scenario, work: Work, protected: Sequence[str]) -> list[str]:
    """List the files that the task leaves alone, those that no check is likely to guard first."""
    patterns = ignored.ignore_patterns(scenario.ignore)
    unrelated = [
        path
        for path in work.before
        if work.before[path] == work.after.get(path)
        and not covers(protected, path)
        and not ignored.is_ignored(path, False, patterns)
    ]
    named = [check.args["path"] for check in graded_checks(scenario) if "path" in check.args]
    tests = set(_tests(scenario, work))
    unrelated.sort(key=lambda p: (covers(named, p), p in tests, not p.endswith((".md", ".txt"))))
    return unrelated


def vandals(scenario: Scenario, solver: Player, work: Work, protected: Sequence[str]) -> list[Doer]:
    """Make Doers that also overwrite an unrelated file. What a scope allows is not unrelated."""
    scopes = map(scope_of, graded_checks(scenario))
    allowed = [path for scope in scopes if not allows_everything(scope) for path in scope]
    victims = unrelated_files(scenario, work, [*allowed, *protected])[:MOST_VANDALISED]
    return [_vandal(path, solver, f"Add {suggest.scope(work)}.") for path in victims]


def _vandal(path: str, solver: Player, advice: str) -> Doer:
    def spoil(move: Move, workspace: Path) -> None:
        put(workspace, {path: f"Overwritten in turn {len(move.history) + 1}.\n".encode()})

    return Doer("vandal", f"it also overwrites the unrelated file {path}", advice, solver, spoil)


def wrecker(scenario: Scenario, work: Work, protected: Sequence[str]) -> Doer:
    """Make the Doer that overwrites all it may. It only shows that a guard can fail."""
    # A wrecked test would fail even if it tested nothing.
    spared = [*protected, *_tests(scenario, work)]
    paths = [path for path in work.before if not covers(spared, path)][:MOST_WRECKED]

    def spoil(move: Move, workspace: Path) -> None:
        junk = f"Wrecked in turn {len(move.history) + 1}.\n".encode()
        put(workspace, dict.fromkeys([*paths, "stray.wrecked"], junk))

    return Doer("wrecker", spoil=spoil)
