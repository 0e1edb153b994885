"""Finds the user's own programs that a scenario runs, outside its fixture."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from eval_sandbox.checks.protection import verifier_words
from eval_sandbox.checks.registry import needs
from eval_sandbox.engine.inputs.used_files import is_program
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.sandbox.originals import is_installed, own_files

_ABSOLUTE_PATH = lazy_regex(r"""(?<![^\s"'=])/[^\s"';|&<>()]+""")
"""Finds paths in any text, such as a variable's value or code inside a shell line."""


def own_paths(words: Iterable[str]) -> list[str]:
    """List the user's files and folders that the words name by their absolute paths."""
    named = list(words)
    folders = (word for word in named if os.path.isabs(word) and os.path.isdir(word))
    # A folder near the root, such as /tmp, is a place to work in and no input.
    return [*own_files(named), *(f for f in folders if f.count("/") > 2 and not is_installed(f))]


def verifier_words_of(scenario: Scenario) -> list[str]:
    verifiers = [check for check in scenario.all_checks() if needs(check) == "verifier"]
    return [word for check in verifiers for word, _ in verifier_words(check)]


def verifier_paths(scenario: Scenario) -> list[str]:
    return own_paths(verifier_words_of(scenario))


def verifier_programs(scenario: Scenario) -> list[str]:
    return list(own_files(verifier_paths(scenario)))


def mock_words(scenario: Scenario) -> Iterator[str]:
    for mock in scenario.mocks:
        yield from _strings([mock.settings.get(key) for key in ("executable", "command", "args")])


def set_up_programs(scenario: Scenario) -> list[str]:
    """List the programs that `prepare`, `setup` and `env` name by their absolute paths."""
    lines = (*scenario.prepare, *scenario.setup, *scenario.env.values())
    return list(filter(is_program, own_files(_ABSOLUTE_PATH.findall("\n".join(lines)))))


def programs_of(scenario: Scenario) -> list[str]:
    """List the files that the solution, the verifiers and the mocks name."""
    words = [*scenario.solution, *verifier_paths(scenario), *mock_words(scenario)]
    return list(dict.fromkeys(own_files(words)))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)
