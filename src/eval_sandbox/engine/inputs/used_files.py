"""Finds the files that a program of the user's may import, source or read.

Nothing is run: the program's text is searched for names that exist around it. That finds too much
rather than too little, and misses only a name that the program computes. The search is the same for
every language, and does not parse even shell: a name counts in a string or in embedded code too.
"""

import fnmatch
import os
import re
from collections.abc import Callable, Iterable, Iterator

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import RECORDINGS, within
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.originals import own_files

MOST_IN_A_FOLDER = 500
"""A folder with more files than this is listed as a whole, not file by file."""

_CODE = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".lua")
_LARGEST_PROGRAM = 1 << 20
_STRAY = lazy_regex(r"(^|/)(\._[^/]*|Thumbs\.db|desktop\.ini|\.[^/]+\.sw[op])$")
_LOG = lazy_regex(r"(\.(log|pid|lock)|(^|[/_.-])(logs?|calls|count|counter|trace)(\.\w+)?)$")
_WORD = lazy_regex(r"[\w.-]+")
_PATH = lazy_regex(r"""(?P<before>[$"']?)(?P<path>[\w./@+-]+)(?=(?P<after>["']?))""")
_GLOB = lazy_regex(
    r"""(?:(?:[)}]"?|\$\w+"?)/|(?:parent|[A-Z)])\.glob\(["'])([\w.-]*\*[\w.-]*\.\w+)"""
)
"""Finds a glob in a folder that the program computes, which is mostly its own."""
_SAMPLE = lazy_regex(r"expect|golden|want|sample|baseline|fixture", re.IGNORECASE)
_TEST_MODULE = lazy_regex(r"test_.*\.py|.*_test\.py")
_PYTEST_FILES = ("conftest.py", "pytest.ini")
_IMPORT = lazy_regex(r"^\s*(?:from\s+\.*(\w+)|import\s+([\w., ]+))|\s-m\s+(\w+)", re.MULTILINE)
_TARGET = r"""(?:"\$\([^)]*\)"?)?[^\s;|&]*"""
_APPENDED = lazy_regex(rf""">>\s*({_TARGET})|open\((.*?),\s*["']a""")
_WRITTEN = lazy_regex(rf"(?:(?<![=-])>|\btouch\s|\bmkdir\s)\s*{_TARGET}")
_LOOKS_UP = lazy_regex(r"(?<![.\w])\.\.(?![./])|parent\.parent|parents\[|dirname\(.{0,20}dirname")


def is_stray(path: str) -> bool:
    """Tell whether a tool left the file in passing, so that it is no change to an input."""
    name = f"/{path}"
    if name.endswith((".pyc", ".pyo")):  # outside its cache, Python imports it like source
        return "/__pycache__/" in name
    if f"/{RECORDINGS}/" in f"{name}/":
        return True
    return ignored.is_cache(path) or _STRAY.search(path) is not None


def is_program(path: str) -> bool:
    if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_PROGRAM:
        return False
    return os.access(path, os.R_OK) and (path.endswith(_CODE) or os.access(path, os.X_OK))


def is_log(path: str) -> bool:
    """Tell by its name whether a file is one that a program writes as it runs."""
    is_kept = path.endswith(_CODE) or _SAMPLE.search(os.path.basename(path))
    return _LOG.search(path) is not None and not is_kept


def holds_runs(folder: str) -> bool:
    """Tell whether a folder is an `--out` of `aes`."""
    marks = (os.path.exists(f"{folder}/{name}") for name in ("lock", "evidence.jsonl"))
    return os.path.isdir(f"{folder}/runs") and any(marks)


class UsedFiles:
    def __init__(self, deleted_in: Callable[[str], Iterable[str]] = lambda _: ()) -> None:
        """`deleted_in` gives the names that a folder has lost, for a caller that seeks changes."""
        self.deleted_in = deleted_in
        self._found: dict[str, list[str]] = {}

    def by(self, paths: Iterable[str]) -> list[str]:
        """List the files that these programs and folders use or hold, directly or not."""
        roots = list(paths)
        seen, todo = set(roots), list(roots)
        while todo:
            path = todo.pop()
            if path not in self._found:
                self._found[path] = list(self._next_to(path))
            new = set(self._found[path]) - seen
            seen |= new
            todo += (each for each in new if not os.path.isdir(each))
        return sorted(seen.difference(roots))

    def named_in(self, text: str, folder: str) -> Iterator[str]:
        """Yield what a program's text or a command line names, seen from `folder`."""
        logs = {
            words[-1]
            for found in _APPENDED.findall(text)
            if (words := _WORD.findall("".join(found)))
        }
        text = _WRITTEN.sub(" ", text)
        bases = [folder, os.path.dirname(folder)] if _LOOKS_UP.search(text) else [folder]
        for path in {path for base in bases for path in self._mentions(text, base)}:
            if os.path.basename(path) in logs or is_log(path) or is_stray(path):
                continue
            if not os.path.isdir(path):
                yield path
            elif not within(folder, path) and not _is_skipped_folder(path):
                yield from self._files_in(path)

    def _next_to(self, path: str) -> Iterator[str]:
        if os.path.isdir(path):
            yield from self._files_in(path)
        elif is_program(path):
            with open(path, "rb") as file:
                text = os.fsdecode(file.read())
            for folder in {os.path.dirname(path), os.path.dirname(os.path.realpath(path))}:
                yield from () if "\0" in text else self.named_in(text, folder)
            if _TEST_MODULE.fullmatch(os.path.basename(path)):
                yield from self._read_by_pytest(os.path.dirname(path))

    def _read_by_pytest(self, folder: str) -> Iterator[str]:
        """Yield the files that pytest loads unasked for a test here, up to the project's top."""
        names = self._names_in(folder)
        yield from (f"{folder}/{name}" for name in _PYTEST_FILES if name in names)
        if names.isdisjoint((".git", "pytest.ini")) and os.path.dirname(folder) != folder:
            yield from self._read_by_pytest(os.path.dirname(folder))

    def _mentions(self, text: str, folder: str) -> Iterator[str]:
        relative_text = re.sub(rf"{re.escape(folder)}/\S*", "", text)
        words = {p for word in _WORD.findall(relative_text) for p in (word, word.split(".")[0])}
        modules = set(_WORD.findall(" ".join(map("".join, _IMPORT.findall(text)))))
        packages = {module.split(".")[0] for module in modules}
        for pattern in _GLOB.findall(relative_text):
            yield from (f"{folder}/{n}" for n in fnmatch.filter(self._names_in(folder), pattern))
        for name in self._names_in(folder):
            if os.path.isdir(f"{folder}/{name}"):
                if name in packages:
                    yield f"{folder}/{name}"
            elif name in words or name.removesuffix(".py") in words:
                yield f"{folder}/{name}"
        for before, path, after in set(_PATH.findall(text)):
            if path.startswith("/") and os.path.isfile(path):
                # Data that is named by its absolute path is mostly a log or a counter.
                yield from filter(is_program, own_files([path]))
            elif "/" in path or (before and after):
                yield from self._follow(folder, path.partition("/")[2] if before == "$" else path)

    def _follow(self, folder: str, path: str) -> Iterator[str]:
        """Yield the end of a relative path, or the last folder on it, if its rest is computed."""
        reached = None
        for part in filter(None, path.split("/")):
            if part in (".", ".."):
                folder, reached = os.path.normpath(f"{folder}/{part}"), None
            elif part in (names := self._names_in(folder)):
                folder = reached = f"{folder}/{part}"
            elif "/" in path and (modules := {part + end for end in (*_CODE, ".json")} & names):
                yield from (f"{folder}/{name}" for name in modules)
                return
            else:
                break
        if reached and not ignored.is_dependency(f"{reached}/") and "/.git/" not in reached:
            yield reached

    def _names_in(self, folder: str) -> set[str]:
        present = os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else ()
        return {*present, *self.deleted_in(folder)}

    def _files_in(self, folder: str) -> list[str]:
        found: list[str] = []
        for above, folders, files in os.walk(folder):
            folders[:] = [name for name in folders if not _is_skipped_folder(f"{above}/{name}")]
            gone = (
                name for name in self.deleted_in(above) if not os.path.lexists(f"{above}/{name}")
            )
            paths = (f"{above}/{name}" for name in (*files, *gone))
            found += (path for path in paths if not is_stray(path) and not is_log(path))
            if len(found) > MOST_IN_A_FOLDER:
                return [folder]
        return found


def _is_skipped_folder(folder: str) -> bool:
    """Tell whether to skip a folder, such as a skill, which is an input of its own."""
    name = os.path.basename(folder)
    return (
        name in (".git", ".aes")
        or ignored.is_dependency(f"{name}/")
        or is_log(name)
        or os.path.exists(f"{folder}/SKILL.md")
        or holds_runs(folder)
    )
