"""Tells from a file's name and place whether it may hold tests, and of what kind."""

import re
from collections.abc import Collection
from enum import Enum, auto
from pathlib import Path

from eval_sandbox.formats.catalog import FIXTURE_FOLDERS, TEST_HOMES
from eval_sandbox.formats.config import CONFIG_NAMES
from eval_sandbox.formats.registry import FORMATS
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import skill_file

TABLE_SUFFIXES = (".jsonl", ".csv")
"""Mostly data and logs, so they are read only among tests, or under a name such as `evals`."""
DATA_SUFFIXES = (".yaml", ".yml", ".json", *TABLE_SUFFIXES)
LIKELY_INPUTS = FIXTURE_FOLDERS | {"hidden", "files", "samples"}
TEST_WORD = lazy_regex("eval|test|trigger|promptfoo", re.IGNORECASE)

_MARKERS = frozenset(each.marker[0] for each in FORMATS if each.marker)
_CODE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts")
_CASES_AS_CODE = lazy_regex(r"(?:(?:cases|scenarios)/[^_].*|.*[/.]cases|.*\.eval)\.\w+")
"""A file's name, with its folder's."""
_PROMPT_FILE = lazy_regex(r"(?:prompt|task|query)\.(?:md|txt)")
"""Many harnesses keep each test in a folder, with its prompt in such a file."""
_MARKDOWN_TESTS = lazy_regex(r"(?:eval(?:uation)?|test)s?(?:[-_](?:cases|prompts|scenarios))?\.md")
_MANUALS = frozenset({"readme.md", "skill.md", "changelog.md", "claude.md", "agents.md"})
_PRODUCT = frozenset({"src", "lib", "scripts", "references", "assets"})
_EVAL_HOMES = TEST_HOMES - {"tests", "test"}
_EVALS_FOLDER = lazy_regex(r".+[-_]evals|evaluation")
_TEST_NAME = lazy_regex(r"(?<![a-z])(?:tests?|cases|benchmarks?)(?![a-z])", re.IGNORECASE)


class Kind(Enum):
    DATA = auto()
    """YAML, JSON, a table among tests, or a file whose name marks a format."""
    STRAY_TABLE = auto()
    """A table whose first rows must show that it is a test."""
    MARKDOWN = auto()
    CASES_AS_CODE = auto()
    """Source code that its name calls cases."""
    CODE = auto()
    """Other source code among evals: a harness, a grader or cases."""


class Place:
    """A folder below the root of a search. `names` are those of its entries, in lower case."""

    def __init__(self, root: Path, folder: Path, names: Collection[str]) -> None:
        self._root, self._folder, self._is_skill = root, folder, "skill.md" in names
        self._below = [part.lower() for part in folder.parts[len(root.parts) :]]
        path = [root.name.lower(), *self._below]
        self.in_evals = not _EVAL_HOMES.isdisjoint(path) or any(
            map(_EVALS_FOLDER.fullmatch, self._below)
        )
        self._in_tests = not TEST_HOMES.isdisjoint(path)
        self._among_tests = self.in_evals or is_a_skills_test(folder, root)
        self._in_inputs = not LIKELY_INPUTS.isdisjoint(self._below)

    def kind_of(self, name: str) -> Kind | None:
        if name in CONFIG_NAMES or name.startswith(("._", ".#")):  # the last two are editors' files
            return None
        if name.endswith(TABLE_SUFFIXES) and not self._among_tests:
            return Kind.STRAY_TABLE if self._in_tests or TEST_WORD.search(name) else None
        if name.endswith(DATA_SUFFIXES) or name in _MARKERS:
            return Kind.DATA
        if self._in_inputs:
            return None
        if name.endswith(".md") and name not in _MANUALS:
            is_placed = self._among_tests or (
                (self._is_skill or self._in_tests) and _MARKDOWN_TESTS.fullmatch(name)
            )
            return Kind.MARKDOWN if is_placed else None
        if not name.endswith(_CODE_SUFFIXES) or self._is_in_product():
            return None
        if _CASES_AS_CODE.fullmatch(f"{self._folder.name.lower()}/{name}"):
            is_placed = self.in_evals or any(map(skill_file, self._folders_down_to_here()))
            return Kind.CASES_AS_CODE if is_placed else None
        is_placed = self.in_evals or any(part.endswith("scenarios") for part in self._below)
        return Kind.CODE if is_placed else None

    def is_in_fixture(self, name: str) -> bool:
        # A scenario may well be called `fixture`.
        above = self._below[:-1] if name.startswith("scenario.") else self._below
        return not FIXTURE_FOLDERS.isdisjoint(above)

    def is_prompt_file(self, name: str) -> bool:
        return self.in_evals and not self._in_inputs and bool(_PROMPT_FILE.fullmatch(name))

    def _is_in_product(self) -> bool:
        """Tell whether code here is what ships, though a folder is called `cases` or the like."""
        return not _PRODUCT.isdisjoint(self._below) and not any("eval" in p for p in self._below)

    def _folders_down_to_here(self) -> tuple[Path, ...]:
        return (self._folder, *self._folder.parents)[: len(self._below) + 1]


def is_a_skills_test(path: Path, root: Path) -> bool:
    """Tell whether the path lies in a skill's folder, and has a word like `test` below it."""
    names = path.relative_to(root).parts
    places = [place for place, name in enumerate(names) if _TEST_NAME.search(name)]
    return any(skill_file(root.joinpath(*names[:place])) for place in places)
