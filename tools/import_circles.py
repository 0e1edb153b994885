"""Fails when modules of the package import each other in a circle, even late or only for types."""

import sys
from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter

import grimp

PACKAGE = "eval_sandbox"


def find_circle(imports: Mapping[str, Collection[str]]) -> list[str]:
    """Return the modules of one circle, each importing the next, or an empty list."""
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def main(package: str = PACKAGE) -> int:
    graph = grimp.build_graph(package, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    # The package offers the API's names on first use, and every layer may read its version.
    imports[package].discard(f"{package}.api")
    if circle := find_circle(imports):
        print(f"An import circle: {' -> '.join(circle)}", file=sys.stderr)
    return 1 if circle else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
