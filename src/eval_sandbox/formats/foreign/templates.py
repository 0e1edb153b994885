"""Renders Promptfoo's Nunjucks templates with Jinja2's sandbox."""

import json
import os
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from eval_sandbox.formats.parsing.problems import Problems
from eval_sandbox.formats.parsing.text_files import MOST_BYTES
from eval_sandbox.formats.parsing.tree import Position, bare
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.text import one_line

_SYNTAX = lazy_regex(r"\{[{%#]")
_ONE_VARIABLE = lazy_regex(r"\{\{\s*(\w+)\s*\}\}")
_LONGEST_RANGE = 1000
_MEND = "Wrap text that only looks like a template in `{% raw %}` and `{% endraw %}`."


def render(
    template: str, variables: Mapping[str, Any], position: Position, problems: Problems
) -> str:
    if not _SYNTAX.search(template):
        return template
    # Most prompts are just `{{prompt}}`, which is not worth the import.
    if (only := _ONE_VARIABLE.fullmatch(template)) and only[1] in variables:
        return str(_as_javascript(variables[only[1]]))
    try:
        compiled, names = _compile(template)
        pieces, length = [], 0
        for piece in compiled.generate({"env": dict(os.environ), **bare(dict(variables))}):
            pieces.append(piece)
            length += len(piece)
            if length > MOST_BYTES:
                raise ValueError(f"it is over the limit of {MOST_BYTES:,} characters")
    except Exception as error:  # A template can raise whatever its operators and filters do.
        problems.add(position, f"The template cannot be rendered: {one_line(str(error))}.", _MEND)
        return template
    for name in sorted(names - {"env", *variables}):
        problems.warn(
            position, f"The template's `{name}` has no value, so it is left blank.", _MEND
        )
    return "".join(pieces)


def _as_javascript(value: Any) -> Any:
    if value is None:
        return ""
    return _dump(value) if isinstance(value, bool | dict | list) else value


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _short_range(*bounds: int) -> range:
    if len(range(*bounds)) > _LONGEST_RANGE:
        raise ValueError(f"a range is over the limit of {_LONGEST_RANGE:,}")
    return range(*bounds)


def _multiply(left: Any, right: Any) -> Any:
    """Multiply as JavaScript does, so that a template cannot repeat text without bound."""
    product = float(left) * float(right)
    return int(product) if product.is_integer() else product


@lru_cache(maxsize=256)
def _compile(template: str) -> tuple[Any, set[str]]:
    from jinja2 import meta

    tree = _environment().parse(template)
    return _environment().from_string(tree), meta.find_undeclared_variables(tree)


@cache
def _environment() -> Any:
    import math

    from jinja2 import ChainableUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Environment(ImmutableSandboxedEnvironment):
        intercepted_binops = frozenset({"*", "**"})

    environment = Environment(
        undefined=ChainableUndefined, keep_trailing_newline=True, finalize=_as_javascript
    )
    environment.binop_table.update({"*": _multiply, "**": math.pow})
    environment.globals = {"range": _short_range}
    environment.filters.update(dump=_dump, load=json.loads)
    return environment
