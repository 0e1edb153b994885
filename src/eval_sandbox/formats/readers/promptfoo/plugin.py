"""Reads what Promptfoo hands to our plugin, as `aes run` would read it from a file.

All of these take plain JSON values and the config's path or folder, and raise `InputError`.
A caller that wants the warnings passes its own `problems`.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from eval_sandbox.formats.parsing.problems import Problems
from eval_sandbox.formats.parsing.tree import positioned
from eval_sandbox.formats.readers.promptfoo.assertions import Asserted, AssertionReader
from eval_sandbox.formats.readers.promptfoo.cases import read_scenario, read_static_test
from eval_sandbox.formats.readers.promptfoo.providers import Provider, base_folders, read_provider
from eval_sandbox.formats.source import Source
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario, StaticTest
from eval_sandbox.model.text import one_line

_CONFIG_NAME = "promptfooconfig.yaml"


def provider_of(
    config: Mapping[str, Any],
    location: Path,
    label: str | None = None,
    problems: Problems | None = None,
) -> Provider:
    source = _source(location, problems)
    provider = read_provider(dict(config), source.base, source.position, source.problems, label)
    source.problems.refuse_if_any()
    return provider


def scenario_of(
    prompt: str,
    variables: Mapping[str, Any],
    assertions: Sequence[Any],
    provider: Provider,
    location: Path,
    description: str | None = None,
    problems: Problems | None = None,
) -> Scenario:
    """Build a test's scenario. It may have nothing to grade, as Promptfoo grades the rest."""
    source = _source(location, problems)
    asserted = _asserted(assertions, source)
    name, fields = one_line(description or prompt), positioned(dict(variables), source.position)
    scenario = read_scenario(name, prompt, fields, asserted, provider.bases, source)
    source.problems.refuse_if_any()
    return replace(scenario, timeout=provider.timeout, agents=(provider.name,))


def static_test_of(
    variables: Mapping[str, Any], assertions: Sequence[Any], base_dir: str | None, location: Path
) -> StaticTest:
    source = _source(location)
    fields, bases = (
        positioned(dict(variables), source.position),
        base_folders(base_dir, source.base),
    )
    test = read_static_test("static", fields, _asserted(assertions, source), bases, source)
    source.problems.refuse_if_any()
    return test


def _source(location: Path, problems: Problems | None = None) -> Source:
    location = Path(os.path.abspath(location))
    path = location / _CONFIG_NAME if location.is_dir() else location
    return Source(path, problems=problems or Problems())


def _asserted(assertions: Sequence[Any], source: Source) -> Asserted:
    reader = AssertionReader(source, source.base, {}, plain=False)
    return reader.read(positioned(list(assertions), source.position).entries())
