"""Which files grade the Doer, so that it may not change them."""

import os
import re
import shlex
from collections.abc import Iterator

from eval_sandbox.model.checks import needs
from eval_sandbox.model.paths import normalise
from eval_sandbox.model.scenario import Check, Scenario

_GRADING_WORD = re.compile(r"(?<![a-z0-9])(test|tests|check|verify)(?![a-z0-9])", re.IGNORECASE)
_OPERATORS = set("();<>|&")


def verifier_words(check: Check) -> Iterator[tuple[str, bool]]:
    """Each word of a verifier's command that may be a path, and whether it is run as a program."""
    words = [check.args["run"], *check.args.get("args", ())]
    if len(words) > 2 and words[0].endswith("sh") and words[1] == "-c":
        lexer = shlex.shlex(words[2], posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:
            words = words[2].split()
    previous = ";"
    for word in words:
        operator = set(word) <= _OPERATORS
        if not operator and not previous.endswith(">"):
            path = word.partition("=")[2] if word.startswith("-") else word.partition("::")[0]
            if path:
                yield path, set(previous) <= set("(;|&")
        previous = word or " "


def default_protection(check: Check) -> list[str]:
    """Workspace paths and globs; those that are not there after set-up protect nothing."""
    paths = []
    runs_modules = "unittest" in check.args.get("args", ()) or "-m" in check.args.get("args", ())
    for word, is_program in verifier_words(check):
        path = normalise(word)
        if os.path.isabs(path) or path.startswith("../") or path == ".":
            continue
        if is_program or _GRADING_WORD.search(path):
            paths.append(path)
            if runs_modules and not is_program and not path.endswith(".py"):
                paths.append(path.replace(".", "/") + ".py")
    return paths


def protected_paths(scenario: Scenario) -> tuple[str, ...]:
    if scenario.protect is not None:
        return scenario.protect
    verifiers = [check for check in scenario.all_checks() if needs(check) == "verifier"]
    paths = (path for check in verifiers for path in default_protection(check))
    freed = freed_paths(scenario)
    return tuple(path for path in dict.fromkeys(paths) if path not in freed)


def freed_paths(scenario: Scenario) -> set[str]:
    """What a scope names exactly, which lifts its default protection."""
    if scenario.protect is not None:
        return set()
    return {
        normalise(path)
        for check in scenario.all_checks()
        if (check.name, check.negated)
        in (("file.changes_outside_scope", True), ("file.changes_within", False))
        for path in check.args.get("scope") or check.args.get("paths", ())
    }
