"""Turns a row of a CSV file into a Promptfoo test."""

import re
from collections.abc import Collection
from typing import Any

from eval_sandbox.formats.parsing.tree import Map, positioned
from eval_sandbox.model.lazy_regex import lazy_regex

_TYPED = lazy_regex(r"([a-z][a-z0-9_-]*)(?:\(([0-9.]+)\))?(?::(.*))?", re.DOTALL)
_SHORT_TYPES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}
_OTHER_TYPES = lazy_regex(
    r"javascript|python|ruby|similar|webhook|latency|cost|levenshtein|moderation|classifier"
    r"|perplexity.*|rouge-n|bleu|gleu|meteor|(?:is|contains)-.+|context-.+|answer-relevance"
)
"""Promptfoo's types that we cannot run. Taken for plain text, they would be graded as `equals`."""


def as_test(row: Map, types: Collection[str]) -> Map:
    """Read `__expected` columns as assertions, and columns without `__` as variables."""
    test: dict[str, Any] = {"vars": row.only(*(name for name in row if name[:2] != "__"))}
    cells = {name: cell for name, cell in row.items() if name[:2] == "__" and cell.strip()}
    for name, cell in cells.items():
        if name.startswith("__expected"):
            test.setdefault("assert", []).append(_assertion(cell.strip(), types))
        elif name in ("__prefix", "__suffix"):
            test.setdefault("options", {})[name[2:]] = cell
        elif name.startswith("__metadata:"):
            test.setdefault("metadata", {})[name.partition(":")[2]] = cell
        elif name != "__metric":
            test[name[2:]] = cell
    fields: Map = positioned(test, row.position)
    return fields


def _assertion(cell: str, types: Collection[str]) -> dict[str, Any]:
    if cell.startswith("file://"):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    if match := _TYPED.fullmatch(cell):
        kind = _SHORT_TYPES.get(match[1], match[1])
        plain = kind.removeprefix("not-")
        if plain in types or _OTHER_TYPES.fullmatch(plain):
            return {"type": kind, "value": (match[3] or "").strip() or None}
    return {"type": "equals", "value": cell}
