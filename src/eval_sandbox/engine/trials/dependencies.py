"""Reads which packages a project's manifest declares, and which a failed program could not load."""

import contextlib
import json
import posixpath
import re

from eval_sandbox.model.lazy_regex import lazy_regex

_NOT_LOADED = lazy_regex(
    r"No module named '(\w+)'$|Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)[/']",
    re.MULTILINE,
)
_REQUIREMENTS = lazy_regex(r".*requirements[^/]*\.txt")
_DISTRIBUTION = lazy_regex(r"\s*(\w[\w.-]*)")


def packages_not_loaded(output: str) -> set[str]:
    """Return the packages that Python or Node.js reports as not found."""
    return {"".join(found) for found in _NOT_LOADED.findall(output)}


def is_manifest(path: str) -> bool:
    name = posixpath.basename(path)
    return name in ("package.json", "pyproject.toml") or bool(_REQUIREMENTS.fullmatch(name))


def declares(path: str, text: str, package: str) -> bool:
    """Tell whether a manifest lists a dependency that is imported under this name."""
    with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError):
        if path.endswith(".json"):
            manifest = json.loads(text)
            kinds = ("dependencies", "devDependencies")
            return any(package in manifest.get(kind, ()) for kind in kinds)
        lines = _requirements_in(text) if path.endswith(".toml") else text.splitlines()
        found = filter(None, map(_DISTRIBUTION.match, lines))
        names = {name[1].lower().replace("-", "_") for name in found}
        return not names.isdisjoint(f"{start}{package.lower()}" for start in ("", "py", "python_"))
    return False


def _requirements_in(pyproject: str) -> list[str]:
    import tomllib

    tables = tomllib.loads(pyproject)
    project = tables.get("project", {})
    groups = (
        project.get("dependencies", ()),
        *project.get("optional-dependencies", {}).values(),
        *tables.get("dependency-groups", {}).values(),
    )
    return [line for group in groups for line in group if isinstance(line, str)]
