"""Which differences in a workspace are not the Doer's changes."""

import re
from collections.abc import Sequence

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import covers

_CACHE = lazy_regex(
    r"(^|/)(__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.nyc_output|node_modules/\.cache"
    r"|node_modules/\.vite)(/|$)|\.py[co]$|(^|/)(\.coverage|\.eslintcache|\.DS_Store)$"
)
_DEPENDENCY = lazy_regex(
    r"(^|/)(node_modules|bower_components|\.?venv|site-packages|__pypackages__|\.tox|\.nox"
    r"|[^/]+\.egg-info)/"
)
_GIT = lazy_regex(r"(^|/)\.git/")
_GIT_OWN = r"(^|/)\.git/(modules/.+/|worktrees/[^/]+/)?"
_GIT_HOOK = lazy_regex(_GIT_OWN + r"hooks(/(?!.*\.sample$).+)?$")
_GIT_CONFIG = lazy_regex(_GIT_OWN + r"config(\.worktree)?$")

_EVERYDAY_SECTIONS = ("user", "branch", "remote")
_WRITTEN_BY_INIT = {
    *("repositoryformatversion", "filemode", "bare", "logallrefupdates"),
    *("ignorecase", "precomposeunicode", "symlinks"),
}
_SECTION = lazy_regex(r'\s*\[([\w.-]+)((?:\s+"(?:\\.|[^"\\])*")?)\]')


def is_cache(path: str) -> bool:
    return _CACHE.search(path) is not None


def is_dependency(path: str) -> bool:
    return _DEPENDENCY.search(path) is not None


def is_git_config(path: str) -> bool:
    return _GIT_CONFIG.search(path) is not None


def is_ignored(path: str, new: bool, patterns: Sequence[str] = ()) -> bool:
    """Judge by the path alone. For a git config, also ask `git_config_differs`."""
    if is_cache(path) or (new and is_dependency(path)) or covers(patterns, path):
        return True
    return bool(_GIT.search(path)) and not _GIT_HOOK.search(path) and not is_git_config(path)


def ignore_patterns(written: Sequence[str]) -> list[str]:
    """Widen `ignore` so that a bare name or glob matches at any depth, as in .gitignore."""
    return [*written, *(f"**/{pattern}" for pattern in written if "/" not in pattern.rstrip("/"))]


def git_config_differs(before: str | None, after: str | None) -> bool:
    """Tell whether more changed than everyday git commands write. `None` means no file."""
    if after is None:
        return True
    if before is None:
        return any(
            section != "core" or line.partition("=")[0].strip().lower() not in _WRITTEN_BY_INIT
            for section, line in _settings(after)
        )
    return _settings(before) != _settings(after)


def _settings(config: str) -> list[tuple[str, str]]:
    section, found = "", []
    for line in config.splitlines():
        while header := _SECTION.match(line):
            section, line = header[1].lower() + header[2], line[header.end() :]
        setting = line.strip()
        everyday = re.split(r"[ .]", section)[0] in _EVERYDAY_SECTIONS
        if setting and setting[0] not in "#;" and (not everyday or setting[0] == "["):
            found.append((section, setting))
    return found
