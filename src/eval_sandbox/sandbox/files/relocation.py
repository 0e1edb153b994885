"""Replaces the fixture's absolute path by the workspace's, in generated files and variables.

Otherwise an editable install or a virtual environment's scripts would run the original's code.
"""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import within
from eval_sandbox.model.tree import Tree, content, link_target

LARGEST_RELOCATED = 1 << 20

# Only what tools generate is rewritten, never the project's own text.
_GENERATED = lazy_regex(
    r"(^|/)((site|dist)-packages/([^/]+|[^/]+\.dist-info/direct_url\.json)"
    r"|node_modules/\.bin/[^/]+|\.git|\.git/(.+/)?(config|gitdir)|\.bundle/config"
    r"|\.dart_tool/package_config\.json|obj/[^/]+\.(json|props)|config\.status)$"
)
_GENERATED_FOLDERS = {"pyvenv.cfg": "bin/", "conda-meta": "bin/", "CMakeCache.txt": ""}
"""By the name that marks a generated folder, the part of it that holds absolute paths."""


def spellings_of(folder: str) -> tuple[str, ...]:
    """Return a folder's path as it was written and as it really is."""
    return tuple(dict.fromkeys((os.path.realpath(folder), os.path.abspath(folder))))


@lru_cache(maxsize=64)
def _pattern(folders: tuple[str, ...]) -> re.Pattern[bytes]:
    names = b"|".join(re.escape(os.fsencode(folder)) for folder in sorted(folders, key=len)[::-1])
    return re.compile(rb"(?:" + names + rb")(?![\w.-])")


def mentions(data: bytes, folders: tuple[str, ...]) -> bool:
    """Tell whether a small text file names one of the folders."""
    is_text = len(data) <= LARGEST_RELOCATED and b"\0" not in data
    return is_text and _pattern(folders).search(data) is not None


def relocated(data: bytes, folders: tuple[str, ...], target: str) -> bytes:
    return _pattern(folders).sub(lambda _: os.fsencode(target), data)


def files_naming(
    folders: tuple[str, ...], tree: Tree, read: Callable[[str], bytes]
) -> frozenset[str]:
    """Find the generated files of a fixture that hold one of its paths, `folders`."""
    generated = tuple(
        path.removesuffix(name) + _GENERATED_FOLDERS[name]
        for path in tree
        if (name := path.rpartition("/")[2]) in _GENERATED_FOLDERS
    )
    return frozenset(
        path
        for path, entry in tree.items()
        if (digest := content(entry)) and (path.startswith(generated) or _GENERATED.search(path))
        if mentions(read(digest), folders)
    )


def interpreters_of(tree: Tree) -> tuple[str, ...]:
    """List the Pythons that a fixture's virtual environments link to, which may lie in HOME."""
    configs = (path for path in tree if path.endswith("pyvenv.cfg"))
    folders = tuple(path.removesuffix("pyvenv.cfg") + "bin/python" for path in configs)
    targets = (link_target(entry) for path, entry in tree.items() if path.startswith(folders))
    return tuple(sorted({target for target in targets if target and os.path.isabs(target)}))


def relocated_variables(env: Mapping[str, str], fixture: str, workspace: str) -> dict[str, str]:
    """Return the variables that must change for the user's environment to use the copy."""
    changes = _changed_variables(env.get("PATH", ""), env.get("VIRTUAL_ENV", ""), fixture)
    return {
        name: os.fsdecode(relocated(os.fsencode(value), spellings_of(fixture), workspace))
        for name, value in changes.items()
    }


@lru_cache(maxsize=64)
def _changed_variables(search_path: str, environment: str, fixture: str) -> dict[str, str]:
    folders = spellings_of(fixture)
    programs = search_path.split(os.pathsep)
    outside = [path for path in programs if not any(within(path, own) for own in folders)]
    changes = {"PATH": search_path} if outside != programs else {}
    if any(within(environment, own) for own in folders):
        changes["VIRTUAL_ENV"] = environment
    # An environment outside the fixture is not copied, but PYTHONPATH comes before its installs.
    if sources := dict.fromkeys(_editable_sources(outside, folders)):
        changes["PYTHONPATH"] = os.pathsep.join(sources)
    return changes


def _editable_sources(program_folders: Sequence[str], fixture: tuple[str, ...]) -> Iterator[str]:
    """Yield the fixture's folders that the Pythons on PATH import from."""
    inside = rf"(?:{'|'.join(map(re.escape, fixture))})(?:/[^'\n]*)?"
    for folder in program_folders:
        packages = f"{glob.escape(os.path.dirname(folder))}/lib/python*/*-packages"
        for path in (*glob.glob(f"{packages}/*.pth"), *glob.glob(f"{packages}/__editable__*.py")):
            if os.access(path, os.R_OK):
                with open(path, errors="replace") as file:
                    text = file.read(LARGEST_RELOCATED)
                yield from map(str.rstrip, re.findall(rf"^({inside}) *$", text, re.MULTILINE))
                # setuptools' finder maps each package's name to its folder.
                yield from map(os.path.dirname, re.findall(rf"'\w+': '({inside})'", text))
