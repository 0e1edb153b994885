"""Expands Promptfoo's tests by their defaults, variables, prompts and providers."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from eval_sandbox.formats.foreign.imported import refuse_keys, refuse_misspelt, warn_of_keys
from eval_sandbox.formats.foreign.templates import render
from eval_sandbox.formats.parsing.problems import Fault
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    BOOLEAN,
    TEXT,
    TEXTS,
    mapping_of,
    read_mapping,
    suggest,
)
from eval_sandbox.formats.parsing.tree import Map, Position, Seq, bare
from eval_sandbox.formats.readers.native import has_something_to_grade
from eval_sandbox.formats.readers.promptfoo.assertions import (
    JUDGE_SETTINGS,
    USE_PROMPTFOO,
    Asserted,
    AssertionReader,
    warn_of_judge_settings,
)
from eval_sandbox.formats.readers.promptfoo.cases import (
    CHECK_LISTS,
    is_static,
    read_scenario,
    read_static_test,
)
from eval_sandbox.formats.readers.promptfoo.providers import Provider
from eval_sandbox.formats.readers.promptfoo.references import is_reference, referenced_value
from eval_sandbox.formats.readers.promptfoo.skills import skills_among, with_skill
from eval_sandbox.formats.source import Source
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import up_to_repository
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario, Skill, StaticTest
from eval_sandbox.model.text import one_line

MOST_COMBINATIONS = 1000
_VARIABLE = lazy_regex(r"\{\{\s*(\w+)")
_HEADING = "The table's first line must head a column `{}`, and this row must fill it."
_UNSUPPORTED = dict.fromkeys(
    ("threshold", "provider", "providerOutput", "assertScoringFunction"), USE_PROMPTFOO
)
_UNSUPPORTED_OPTIONS = dict.fromkeys(
    ("transform", "transformVars", "postprocess", "storeOutputAs"), USE_PROMPTFOO
)
_UNUSED_OPTION = "Flags such as `--agent` and `--trials` decide how a test is run."
_OPTIONS = mapping_of(
    {
        "prefix": TEXT,
        "suffix": TEXT,
        **dict.fromkeys(
            (
                "runSerially",
                "disableVarExpansion",
                "disableDefaultAsserts",
                "disableConversationVar",
            ),
            BOOLEAN,
        ),
        "timeout": {"type": "number", "exclusiveMinimum": 0, "maximum": 86_400_000},
        **dict.fromkeys((*_UNSUPPORTED_OPTIONS, *JUDGE_SETTINGS), ANYTHING),
    },
    others=True,
)
_TEST = mapping_of(
    {
        "description": TEXT,
        "vars": {"anyOf": [{"type": "object"}, TEXT]},
        "assert": {"type": "array"},
        "options": _OPTIONS,
        "metadata": {"type": "object"},
        "providers": TEXTS,
        "prompts": TEXTS,
        **dict.fromkeys(_UNSUPPORTED, ANYTHING),
    },
    others=True,
)


class Prompt(NamedTuple):
    template: str
    label: str | None = None
    reference: str | None = None
    """The `file://` that it was read from."""
    is_code: bool = False


@dataclass
class Expansion:
    """Gathers the scenarios and static tests of one config, or of one bare list."""

    source: Source
    folder: Path
    """Where `file://` starts."""
    bases: tuple[Path, ...]
    """For static tests, and for scenarios when there is no provider."""
    defaults: Map
    prompts: list[Prompt] = field(default_factory=lambda: [Prompt("{{prompt}}")])
    providers: list[tuple[set[str], Provider]] = field(default_factory=list)
    """Each with the names that a test may select it by."""
    is_foreign: bool = False
    """No provider is ours, so `--agent` plays the tests, and their skill has to be found."""
    providers_skills: list[Skill] = field(default_factory=list)
    scenarios: list[Scenario] = field(default_factory=list)
    static_tests: list[StaticTest] = field(default_factory=list)

    def fields(self, entry: Any, position: Position) -> Map:
        problems = self.source.problems
        fields = read_mapping(entry, _TEST, position, "the test", problems)
        # At a threshold of 1 every assertion must pass, as it must here.
        refuse_keys(
            fields.without("threshold") if fields.get("threshold") == 1 else fields,
            _UNSUPPORTED,
            problems,
        )
        for key in fields.without(*_TEST["properties"]):
            if not refuse_misspelt(fields, key, ("vars", "assert", "options"), problems):
                self._report_unknown(key, fields)
        if "options" in fields:
            refuse_keys(fields["options"], _UNSUPPORTED_OPTIONS, problems)
            warn_of_judge_settings(fields["options"], self.source)
            unused = fields["options"].without(*_OPTIONS["properties"])
            warn_of_keys(unused, dict.fromkeys(unused, _UNUSED_OPTION), problems)
        if isinstance(fields.get("vars"), str):
            place = fields.at("vars")
            loaded = referenced_value(fields["vars"], self.folder, place, self.source)
            fields["vars"] = read_mapping(loaded, {"type": "object"}, place, "`vars`", problems)
        return fields

    def _report_unknown(self, key: str, fields: Map) -> None:
        """Report a key that Promptfoo ignores. With our provider it may be a misplaced check."""
        message = f"Unknown key `{one_line(key)}` in the test."
        if self.is_foreign:
            self.source.problems.warn(self.source.position, message, "Promptfoo ignores it too.")
        else:
            self.source.problems.add(fields.at(key), message, suggest(key, _TEST["properties"]))

    def read(self, entry: Any, position: Position, default_name: str) -> None:
        described = entry.get("description") if isinstance(entry, Map) else None
        name = one_line(str(described or "")) or default_name
        with self.source.case(name, position, self.scenarios, self.static_tests):
            self._read_test(name, self.fields(entry, position))

    def with_defaults(self, own: Map) -> Map:
        """Join a test with the defaults: its keys and variables win, and assertions add up."""
        test, empty = own.over(self.defaults.without("description")), Map(own.position)
        for key in ("options", "vars"):
            test[key] = own.get(key, empty).over(self.defaults.get(key, empty))
        inherited = self.defaults.entries("assert")
        test["assert"] = Seq(own.position)
        for entry in (
            *(() if test["options"].get("disableDefaultAsserts") else inherited),
            *own.entries("assert"),
        ):
            test["assert"].put(*entry)
        return test

    def _read_test(self, name: str, own: Map) -> None:
        test = self.with_defaults(own)
        variables, options, assertions = test["vars"], test["options"], list(test.entries("assert"))
        variables.position = own.position
        for combination in self._combinations(variables, options):
            pasted = [value for value in combination.values() if is_reference(value)]
            values = self._rendered(combination)
            asserted = AssertionReader(self.source, self.folder, values).read(assertions)
            if is_static(values, asserted):
                self.static_tests.append(
                    read_static_test(name, values, asserted, self.bases, self.source)
                )
            else:
                self._add_scenarios(name, test, values, asserted, pasted)

    def settings(self, test: Map) -> dict[tuple[tuple[Path, ...], float], tuple[str, ...]]:
        """Group the test's agents by the base folders and the time limit that they give it."""
        groups: dict[tuple[tuple[Path, ...], float], tuple[str, ...]] = {}
        for names, provider in self.providers:
            if _selects(test, "providers", names):
                key = provider.bases, provider.timeout
                groups[key] = (*groups.get(key, ()), provider.name)
        if self.providers and not groups:
            self.source.problems.add(test.at("providers"), "`providers` selects no agent provider.")
        return groups or {(self.bases, 300): ()}

    def _add_scenarios(
        self, name: str, test: Map, values: Map, asserted: Asserted, pasted: list[str]
    ) -> None:
        """Add a scenario for each prompt. `pasted` are the files whose text the variables hold."""
        problems, options = self.source.problems, test["options"]
        prompts = [prompt for prompt in self.prompts if _selects(test, "prompts", {*prompt[:3]})]
        if self.prompts and not prompts:
            problems.add(test.at("prompts"), "`prompts` selects no prompt.")
        if self.providers and "skill.test" not in asserted.metrics and values.keys() & CHECK_LISTS:
            message = (
                "No `skill.test` assertion: Promptfoo skips this test's checks, but we do not."
            )
            problems.warn(test.position, message, "Add it to `defaultTest.assert`.")
        is_row = test.position.file.lower().endswith(".csv")
        metadata = bare({**self.defaults.get("metadata", {}), **test.get("metadata", {})})
        for prompt, ((bases, timeout), agents) in product(prompts, self.settings(test).items()):
            if prompt.is_code:
                message = f"The prompt `{prompt.reference}` is code, which only Promptfoo can run."
                problems.unsupported(
                    self.source.position, message, "Put what it gives in a text file."
                )
                continue
            text = render(prompt.template, values, test.position, problems)
            text = options.get("prefix", "") + text + options.get("suffix", "")
            if not text.strip() and (name_used := _VARIABLE.search(prompt.template)):
                message = f"The test's prompt is empty: it has no `{name_used[1]}`."
                mend = (
                    _HEADING.format(name_used[1])
                    if is_row
                    else f"Add `{name_used[1]}` to its `vars`."
                )
                problems.add(test.position, message, mend)
                continue
            homes = (*bases, self.folder / "fixtures") if self.is_foreign else bases
            scenario = read_scenario(name, text, values, asserted, homes, self.source)
            if not problems.count and not has_something_to_grade(scenario):
                message = f"The test `{name}` has nothing to grade."
                mend = (
                    "Add `assert`."
                    if self.is_foreign
                    else "Add `should` to its `vars`, or an assertion."
                )
                mend = _HEADING.format("__expected") if is_row else mend
                problems.add(
                    test.position,
                    message,
                    mend,
                    Fault.UNSUPPORTED if self.is_foreign else Fault.DEFECT,
                )
            if self.is_foreign:
                in_prompt = skills_among([prompt.reference, *pasted], self.source)
                known = [*skills_among(values, self.source), *self.providers_skills]
                scenario = replace(scenario, metadata=metadata)
                scenario, agents = with_skill(scenario, in_prompt, known, self.source), ()
            timeout = options.get("timeout", timeout * 1000) / 1000
            self.scenarios.append(
                replace(scenario, metadata=metadata, timeout=timeout, agents=agents)
            )

    def _combinations(self, variables: Map, options: Map) -> Iterator[Map]:
        """Yield the variables once for each combination of the items of their lists of text."""
        lists = {
            key: value
            for key, value in variables.without(*CHECK_LISTS).items()
            if isinstance(value, Seq)
            and value
            and isinstance(value[0], str)
            and not options.get("disableVarExpansion")
        }
        if math.prod(map(len, lists.values())) > MOST_COMBINATIONS:
            message = f"The test's lists multiply to over the limit of {MOST_COMBINATIONS:,} tests."
            self.source.problems.add(
                variables.position, message, "Set `options.disableVarExpansion`."
            )
            return
        for values in product(*lists.values()):
            combination = variables.without()
            combination.update(zip(lists, values, strict=True))
            yield combination

    def _rendered(self, variables: Map) -> Map:
        templates = [key for key, value in variables.items() if isinstance(value, str)]
        for key in [key for key in templates if is_reference(variables[key])]:
            value = referenced_value(variables[key], self.folder, variables.at(key), self.source)
            is_text = isinstance(value, str) or key in CHECK_LISTS
            variables[key] = value if is_text else json.dumps(value, ensure_ascii=False)
        # Those that use other variables come last, so that they see them rendered.
        for key in sorted(templates, key=lambda key: _depth(key, variables)):
            if isinstance(variables[key], str):
                variables[key] = render(
                    variables[key], variables, variables.at(key), self.source.problems
                )
        return variables


def list_bases(path: Path) -> tuple[Path, ...]:
    """List the folders where a bare list's paths may start. Its config is somewhere above it."""
    folders = []
    for folder in up_to_repository(path.parent):
        folders.append(folder)
        if folder == Path.cwd() or any(folder.glob("promptfooconfig*")):
            return (folder, *folders[:-1], Path.cwd())
    return (*folders[:4], Path.cwd())


def _depth(key: str, variables: Map) -> int:
    """Estimate how many other templates a template uses."""
    text = variables[key]
    if not isinstance(text, str) or "{" not in text:
        return 0
    return 1 + sum(
        other in text and "{" in str(variables[other])
        for other in variables.without(key, *CHECK_LISTS)
    )


def _selects(test: Map, key: str, names: set[Any]) -> bool:
    return key not in test or any(
        name == wanted or fnmatchcase(name, wanted)
        for wanted in test[key]
        for name in names
        if name
    )
