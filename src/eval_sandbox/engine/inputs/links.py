"""Follows symbolic links one at a time, as they are or as they were."""

import os
from collections.abc import Callable

_MOST_LINKS = 40


def present_target(path: str) -> str | None:
    return os.readlink(path) if os.path.islink(path) else None


def route(path: str, target_of: Callable[[str], str | None] = present_target) -> list[str]:
    """List the links that a path leads through, and last the real path at which it ends."""
    links: list[str] = []
    reached, parts = "/", path.split("/")
    while parts:
        reached = os.path.normpath(os.path.join(reached, parts.pop(0)))
        if len(links) < _MOST_LINKS and (target := target_of(reached)):
            links.append(reached)
            reached, parts = "/", os.path.join(os.path.dirname(reached), target).split("/") + parts
    return [*links, reached]
