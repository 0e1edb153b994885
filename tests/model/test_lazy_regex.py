"""Patterns are compiled at first use, so only this test would notice one that is not valid."""

import importlib
import re
from pathlib import Path

import eval_sandbox
from eval_sandbox.model.lazy_regex import lazy_regex

SOURCE = Path(eval_sandbox.__file__).parent


def test_it_matches_as_the_compiled_pattern_does():
    words = lazy_regex(r"(?P<word>a+)$", re.IGNORECASE | re.MULTILINE)
    assert words.findall("bA\nca") == ["A", "a"]
    assert words.sub("-", "bA\nca") == "b-\nc-"
    assert lazy_regex(rb"\d").search(b"x1").start() == 1


def test_every_pattern_of_ours_is_valid():
    patterns = []
    for path in SOURCE.rglob("*.py"):
        if "= lazy_regex(" in path.read_text("utf-8"):
            name = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
            module = importlib.import_module(name.removesuffix(".__init__"))
            patterns += [v for v in vars(module).values() if type(v) is type(lazy_regex(""))]
    assert len(patterns) > 100
    assert all(pattern.groups >= 0 for pattern in patterns)
