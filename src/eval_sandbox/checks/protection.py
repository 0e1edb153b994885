"""Which files grade the Doer, so that it may not change them."""

import os
import re
from collections.abc import Iterator, Sequence

from eval_sandbox.checks.registry import needs
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import normalise
from eval_sandbox.model.scenario import Check, Scenario
from eval_sandbox.model.shell import commands_in
from eval_sandbox.model.shell.command import UNKNOWN

GRADING_WORD = lazy_regex(r"(?<![a-z])(test|tests|check|verify)(?![a-z])", re.IGNORECASE)
_SEARCHERS = ("grep", "rg", "jq", "test", "[", "ls", "cat", "wc", "git")


def verifier_words(check: Check) -> Iterator[tuple[str, bool]]:
    """Yield each word of a verifier's command that may be a path, and whether it is run."""
    words = [check.args["run"], *check.args.get("args", ())]
    for command in commands_in(words):
        if command.delegates or command.program == "cd":
            continue
        for place, word in enumerate((*command.words, *command.inputs)):
            path = word.partition("=")[2] if word.startswith("-") else word.partition("::")[0]
            if path and UNKNOWN not in path:
                yield path if command.folder == "." else command.path(path), place == 0


def default_protection(check: Check) -> list[str]:
    """Workspace paths and globs; those that are not there after set-up protect nothing."""
    paths = []
    runs_modules = "unittest" in check.args.get("args", ()) or "-m" in check.args.get("args", ())
    for word, is_program in verifier_words(check):
        path = normalise(word)
        if os.path.isabs(path) or path.startswith("../") or path == ".":
            continue
        if is_program or GRADING_WORD.search(path):
            paths.append(path)
            if runs_modules and not is_program and not path.endswith(".py"):
                paths.append(path.replace(".", "/") + ".py")
    return paths


def protected_paths(scenario: Scenario) -> tuple[str, ...]:
    if scenario.protect is not None:
        return scenario.protect
    freed = freed_paths(scenario)
    return tuple(path for path in _defaults(scenario) if path not in freed)


def freed_paths(scenario: Scenario) -> set[str]:
    """Return the paths whose default protection a scope lifts."""
    return named_in_scope(scenario) if scenario.protect is None else set()


def named_in_scope(scenario: Scenario) -> set[str]:
    return {normalise(path) for check in scenario.all_checks() for path in scope_of(check)}


def scope_of(check: Check) -> Sequence[str]:
    """Return the paths to which a check confines the Doer's changes, if it is a scope."""
    if check.name == ("file.changes_outside_scope" if check.negated else "file.changes_within"):
        paths: Sequence[str] = check.args.get("scope") or check.args.get("paths", ())
        return paths
    return ()


def unlisted_defaults(scenario: Scenario) -> set[str]:
    """Return what would be protected by default, and the author's `protect` leaves out."""
    return set() if scenario.protect is None else set(_defaults(scenario)) - set(scenario.protect)


def only_searches(check: Check) -> bool:
    """Tell whether a verifier only looks for something in files, and so runs no test."""
    return all(word in _SEARCHERS for word, is_program in verifier_words(check) if is_program)


def _defaults(scenario: Scenario) -> list[str]:
    verifiers = [check for check in scenario.all_checks() if needs(check) == "verifier"]
    return list(dict.fromkeys(path for check in verifiers for path in default_protection(check)))
