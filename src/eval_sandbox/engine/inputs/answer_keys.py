"""Finds the tests, results and answer keys inside a skill or a plugin, which no Doer may get."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from eval_sandbox.formats.parsing.text_files import read_bytes
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import skill_file, within
from eval_sandbox.model.text import decode

_TEST_FOLDER = lazy_regex(
    r"[._]*(evals?|evaluations?|tests?|holdout)"
    r"([-_](results?|runs?|outputs?|cases|data|keys?))?_*|.+-workspace",
    re.IGNORECASE,
)
"""`NAME-workspace` is where skill-creator keeps its results."""
_DOUBTFUL_FOLDER = lazy_regex(
    r"scenarios|benchmarks?|results|answers|solutions|goldens?|(evals?|tests?|expected)([-_.].+)?"
    r"|.+[-_]evals?",
    re.IGNORECASE,
)
_DOUBTFUL_FILE = lazy_regex(
    r"(benchmark|grading|answer[-_]?keys?|expected[-_](outputs?|answers?)|(eval|test)[-_]results?)"
    r"\.(md|txt|jsonl?|ya?ml|csv|html)",
    re.IGNORECASE,
)
"""Such files and folders belong to the tests, unless a SKILL.md names them."""
_SHIPPED_FOLDERS = frozenset(
    {"references", "reference", "scripts", "assets", "templates", "examples"}
    | {"skills", "agents", "commands", "hooks", "bin"}
)
"""Folders that are a working part of a skill or a plugin, whatever else lies in them."""
_NEVER_TESTS = {*_SHIPPED_FOLDERS, "SKILL.md", "README.md", "LICENSE", "LICENSE.txt"} - {"skills"}
"""A skill that has only these needs no search, which would load the reader of every format."""


def tests_in(
    root: str, skills: Sequence[str], sources: Collection[str], fixtures: Collection[str]
) -> set[str]:
    """List the paths under `root` that belong to tests. Paths are relative to `root`.

    `skills` are the skills' folders in it. `sources` and `fixtures` are the real paths of this
    run's scenario files and fixtures. A file that a SKILL.md names by its path stays.
    """
    tops = {".", *skills, *(posixpath.dirname(skill) or "." for skill in skills)}
    files = {*_below(root, sources), *_test_files(root)}
    texts = {skill: _text_of(root, skill) for skill in skills}
    searched = {*tops, *(f"{top}/docs" for top in tops)}
    found = {path for top in searched for path in _named_as_tests(root, top, texts.values())}
    found |= {folder for file in files if (folder := _own_folder(file, tops))}
    found = {path for path in found if not any(within(skill, path) for skill in skills)}
    named = {path for skill in skills for path in _named_by(root, skill, texts[skill], found)}
    kept = {path for folder in found for path in _all_but(root, folder, named)}
    own = (path for path in _below(root, fixtures) if not any(within(s, path) for s in skills))
    return kept | files | set(own)


def is_test_path(path: str) -> bool:
    """Tell whether a relative path leads through a folder that is named as tests are."""
    return any(map(_TEST_FOLDER.fullmatch, path.split("/")))


def _below(root: str, paths: Collection[str]) -> Iterator[str]:
    return (path[len(root) + 1 :] for path in paths if path.startswith(f"{root}/"))


def _named_as_tests(root: str, top: str, texts: Collection[str]) -> Iterator[str]:
    with suppress(OSError):
        for name in os.listdir(f"{root}/{top}"):
            is_folder = os.path.isdir(f"{root}/{top}/{name}")
            doubtful = _DOUBTFUL_FOLDER if is_folder else _DOUBTFUL_FILE
            word = f"{name}/" if is_folder else name
            is_unused = doubtful.fullmatch(name) and not any(word in text for text in texts)
            if is_unused or (is_folder and _TEST_FOLDER.fullmatch(name)):
                yield posixpath.normpath(f"{top}/{name}")


def _test_files(root: str) -> Iterator[str]:
    """Yield the test files that are not part of this run, too. A skill's examples stay."""
    with suppress(OSError):
        if set(os.listdir(root)) <= _NEVER_TESTS:
            return
    from eval_sandbox.formats.suite import find_test_files

    for file in find_test_files(Path(root)):
        path = os.path.relpath(file, root)
        if _SHIPPED_FOLDERS.isdisjoint(set(path.split("/")[:-1]) - {"skills"}):
            yield path


def _own_folder(file: str, tops: Collection[str]) -> str | None:
    """Return a test file's folder, which may hold answers, unless the subject needs it."""
    folder = posixpath.dirname(file) or "."
    is_shared = folder in tops or posixpath.basename(folder) in _SHIPPED_FOLDERS
    return None if is_shared else folder


def _text_of(root: str, skill: str) -> str:
    file = skill_file(Path(root, skill))
    return decode(read_bytes(file)) if file else ""


def _named_by(root: str, skill: str, text: str, folders: Collection[str]) -> Iterator[str]:
    """Yield the files in these folders that a skill's SKILL.md names."""
    for word in re.findall(r"[\w.@+-]+(?:/[\w.@+-]+)+", text if folders else ""):
        for path in (posixpath.normpath(f"{top}/{word.rstrip('.')}") for top in (skill, ".")):
            if any(within(path, folder) for folder in folders) and os.path.isfile(f"{root}/{path}"):
                yield path


def _all_but(root: str, path: str, kept: Collection[str]) -> Iterator[str]:
    """Yield the fewest paths that cover everything under `path` but the files in `kept`."""
    if not any(within(file, path) for file in kept):
        yield path
    elif path not in kept:
        for name in os.listdir(f"{root}/{path}"):
            yield from _all_but(root, f"{path}/{name}", kept)
