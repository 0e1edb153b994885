"""Works out which file a path in a skill's text stands for."""

import re
from collections.abc import Collection
from typing import Literal
from urllib.parse import unquote

from eval_sandbox.lint.paths.mentions import Mention, has_extension
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import Record

READING = ("references", "reference")
CONVENTIONAL = (*READING, "scripts", "assets", "templates", "resources", "examples")
SHIPPED = (".md", ".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".ps1")
"""Instructions and programs. Other files in a skill's folder may be its settings or state."""
BUILT = frozenset({"dist", "build", "target", "out", "node_modules", ".venv", "venv"})
"""Folders whose files are made by a build or an installer."""
STATE = (".db", ".sqlite", ".log", ".env", ".lock", ".pid", ".cache")
"""Files that a skill makes as it runs."""
MOST_PATHS = 10_000

_ADDRESS = lazy_regex(r"[A-Za-z][\w+.-]*:|//|www\.|[\w.-]+\.(?:com|org|net|io|dev|ai)(?:/|$)")
_VARIABLE = lazy_regex(r"(?:\$\{?\w+\}?|\{\{?[^{}]+\}\}?|<[^<>]+>|\[[^\[\]]+\]|%\w+%|[A-Z_]{6,})/")
_OWN_FOLDER = lazy_regex(
    r"(?:(?:absolute|abs|path|to|this|the|current|claude|codex|agent)_?)*"
    r"(?:skill(?:_?(?:base|root|home|dir|directory|folder|path))*|basedir)"
)
_PATTERN = lazy_regex(
    r"[*?{}<>\[\]$|…]|\.\.\.|path/to/|YYYY|(?<![A-Za-z])(?:X{1,4}|N{1,4}|x{3,4})(?![A-Za-z])"
    r"|xxxx|XXX"
)
MADE_UP = lazy_regex(
    r"(?:^|/)(?:foo|bar|baz|xyz|file-?_?name|your[-_]\w[\w-]*|some[-_]\w[\w-]*|skill-name"
    r"|(?:related|other|another|my|example)-skill[\w-]*)(?:[./]|$)"
)


class Target(Record, frozen=True):
    path: str
    base: Literal["unsaid", "skill", "plugin", "skills"]
    """What it is relative to; `skills` is the folder that holds this skill and its siblings."""


def target_of(mention: Mention, own_names: Collection[str]) -> Target | None:
    """Return the file that a mention means; `None` for an address, pattern or placeholder."""
    path = mention.path.replace("\\", "/").removeprefix("@")
    if mention.kind == "link":
        path = unquote(re.split(r"[#?]", path)[0]).strip()
        path = re.sub(r"(\.\w+):\d+(?:-\d+)?$", r"\1", path)
    elif not has_extension(path):
        return None
    target = anchored(path, own_names)
    if _ADDRESS.match(path) or (target.base == "unsaid" and path.startswith(("/", "~"))):
        return None
    return None if not target.path or _PATTERN.search(target.path) else target


def anchored(path: str, own_names: Collection[str]) -> Target:
    """Strip a variable or an installed skill's folder from a path. `own_names` name the skill."""
    if "/" not in path:
        return Target(path, "unsaid")
    if variable := _VARIABLE.match(path):
        name = "_".join(re.findall(r"[a-z]+", variable.group().lower()))
        if _OWN_FOLDER.fullmatch(name):
            return Target(path[variable.end() :], "skill")
        if name in ("claude_plugin_root", "extensionpath"):
            return Target(path[variable.end() :], "plugin")
    installed = re.search(r"(?:^|/)skills/([^/]+/.+)", path)
    if installed and not path.startswith(".."):
        parts = installed[1].split("/")
        for depth in (1, 2):  # skills may be kept in groups
            if parts[depth - 1] in own_names and parts[depth:]:
                return Target("/".join(parts[depth:]), "skill")
        return Target(installed[1], "skills")
    return Target(path, "unsaid")
