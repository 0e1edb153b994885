"""Reads a Promptfoo config, or a bare list of its tests."""

from pathlib import Path
from typing import Any

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.foreign.imported import (
    refuse_keys,
    refuse_misspelt,
    warn_of_keys,
    with_unique_ids,
)
from eval_sandbox.formats.foreign.ownership import skills_named
from eval_sandbox.formats.format import Format, keys_in, mappings_in
from eval_sandbox.formats.parsing.documents import read_documents
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    LIST,
    TEXT,
    WORDS,
    mapping_of,
    read_mapping,
)
from eval_sandbox.formats.parsing.tree import Map, Position, Seq, positioned
from eval_sandbox.formats.readers.case_lists import stated_skill
from eval_sandbox.formats.readers.promptfoo.assertions import TYPES, USE_PROMPTFOO
from eval_sandbox.formats.readers.promptfoo.expansion import Expansion, list_bases
from eval_sandbox.formats.readers.promptfoo.packs import read_pack
from eval_sandbox.formats.readers.promptfoo.prompts import read_prompts
from eval_sandbox.formats.readers.promptfoo.provider_list import (
    EXPORT_VARIABLES,
    PATH,
    add_provider,
    provider_entries,
    provider_fields,
)
from eval_sandbox.formats.readers.promptfoo.providers import base_folders
from eval_sandbox.formats.readers.promptfoo.references import (
    DATA_SUFFIXES,
    PREFIX,
    first_base,
    is_reference,
    loader_kinds,
    referenced_files,
    referenced_value,
)
from eval_sandbox.formats.readers.promptfoo.skills import skills_among, working_folder
from eval_sandbox.formats.readers.promptfoo.tables import as_test
from eval_sandbox.formats.source import Source
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Suite
from eval_sandbox.model.text import one_line

_UNSUPPORTED = dict.fromkeys(("extensions", "redteam", "nunjucksFilters"), USE_PROMPTFOO)
_OUR_VARS = {"should", "should_not", "preconditions", "fixture", "skillPath", "prompt"}
_UNUSED = {
    "env": EXPORT_VARIABLES,
    "evaluateOptions": "Use `--trials` and `-j`.",
    "commandLineOptions": "Use `--trials` and `-j`.",
}
_FOR_REPORTS = (
    "$schema",
    "description",
    "tags",
    "metadata",
    "outputPath",
    "sharing",
    "writeLatestResults",
    "derivedMetrics",
    "tracing",
)
_CONFIG = mapping_of(
    {
        **{key: {"type": "array"} for key in ("prompts", "providers", "targets", "tests")},
        "scenarios": {
            "type": "array",
            "items": mapping_of({"config": LIST, "tests": LIST}, others=True),
        },
        **dict.fromkeys(
            (
                "defaultTest",
                "assertionTemplates",
                "definitions",
                *_UNSUPPORTED,
                *_UNUSED,
                *_FOR_REPORTS,
            ),
            ANYTHING,
        ),
    },
    others=True,
)
_GENERATOR = mapping_of(
    {"path": WORDS, "config": mapping_of({"path": PATH, "assertionPath": TEXT}, "path")},
    "path",
    "config",
)


def read_test_list(documents: list[Any], source: Source) -> Suite:
    bases = list_bases(source.path)
    expansion = Expansion(source, bases[0], bases, Map(source.position))
    tests = [test for each in documents for test in mappings_in(each) or mappings_in([each])]
    names = keys_in([test.get("vars") for test in tests])
    expansion.is_foreign = names.isdisjoint(_OUR_VARS - {"prompt"})
    _read_listed(documents, source.path, Map(source.position), expansion)
    return _suite(expansion)


def read_promptfoo_config(documents: list[Any], source: Source) -> Suite:
    problems = source.problems
    if len(documents) > 1:
        problems.add(
            source.position, "A Promptfoo config is one document.", "Remove the `---` lines."
        )
    top = read_mapping(documents[0], _CONFIG, source.position, "the Promptfoo config", problems)
    refuse_keys(top, _UNSUPPORTED, problems)
    warn_of_keys(top, _UNUSED, problems)
    # Other keys often hold YAML anchors.
    for key in top.without(*_CONFIG["properties"]):
        refuse_misspelt(top, key, ("prompts", "providers", "tests", "defaultTest"), problems)
    expansion = Expansion(
        source, source.base, base_folders(None, source.base), Map(source.position)
    )
    if "prompts" in top:
        expansion.prompts = list(read_prompts(top, source))
    providers = [
        provider_fields(entry, position, source)
        for entry, position in provider_entries(top, source)
    ]
    providers = [fields for fields in providers if "id" in fields]
    expansion.is_foreign = bool(providers) and not any(
        loader_kinds(p["id"], source.base) for p in providers
    )
    for fields in providers:
        add_provider(fields, expansion)
    if defaults := top.get("defaultTest"):
        if is_reference(defaults):
            defaults = referenced_value(defaults, source.base, top.at("defaultTest"), source)
        expansion.defaults = expansion.fields(_with_templates(defaults, top), top.at("defaultTest"))
    if expansion.is_foreign:
        _use_foreign_settings(
            [each.get("config", Map(each.position)) for each in providers], expansion
        )
    _read_tests(top, top, expansion)
    for group in top.get("scenarios", ()):
        _read_group(group, top, expansion)
    if not top.get("tests") and not top.get("scenarios") and expansion.defaults.get("assert"):
        expansion.read(Map(top.position), top.position, "test-1")
    return _suite(expansion)


def _read_tests(holder: Map, top: Map, expansion: Expansion) -> None:
    for number, (entry, position) in enumerate(holder.entries("tests"), 1):
        if isinstance(entry, str):
            with expansion.source.case(one_line(entry), position):
                _read_included(entry, position, top, expansion)
        elif isinstance(entry, Map) and "path" in entry:
            _read_generated(entry, position, expansion)
        else:
            expansion.read(_with_templates(entry, top), position, f"test-{number}")


def _read_group(group: Map, top: Map, expansion: Expansion) -> None:
    """Read an item of `scenarios`: each of its `config` items is more defaults for its tests."""
    defaults = expansion.defaults
    for entry, position in list(group.entries("config")) or [(Map(group.position), group.position)]:
        expansion.defaults = defaults
        expansion.defaults = expansion.with_defaults(expansion.fields(entry, position))
        _read_tests(group, top, expansion)
    expansion.defaults = defaults


def _use_foreign_settings(configs: list[Map], expansion: Expansion) -> None:
    """Take the skill and the working folder from providers that `--agent` stands in for."""
    source, defaults = expansion.source, expansion.defaults
    names = filter(None, (stated_skill(config.without("skills")) for config in configs))
    named = {skill for name in names for skill in skills_named(name, source)}
    expansion.providers_skills = list(skills_among(configs, source))
    expansion.providers_skills += named if len(named) == 1 else []
    folders = [folder for config in configs if (folder := working_folder(config, source.base))]
    if folders:
        fixture = positioned({"fixture": folders[0]}, source.position)
        defaults["vars"] = defaults.get("vars", fixture).over(fixture)


def _suite(expansion: Expansion) -> Suite:
    source = expansion.source
    source.takes_our_keys = not expansion.is_foreign
    if not (
        expansion.scenarios or expansion.static_tests or source.problems.count or source.skipped
    ):
        source.problems.unsupported(
            source.position, "The file is empty: it has no tests.", "Add one under `tests`."
        )
    players = {each.name: each.spec for _, each in expansion.providers if each.spec}
    return Suite(with_unique_ids(expansion.scenarios), players, tuple(expansion.static_tests))


def _with_templates(test: Any, top: Map) -> Any:
    """Fill in each `$ref: "#/assertionTemplates/NAME"` among a test's assertions."""
    if not isinstance(test, Map) or not isinstance(test.get("assert"), Seq):
        return test
    filled = Seq(test["assert"].position)
    for entry, position in test.entries("assert"):
        target: Any = None
        if isinstance(entry, Map) and str(entry.get("$ref")).startswith("#/"):
            target = top
            for part in entry["$ref"].split("/")[1:]:
                target = target.get(part) if isinstance(target, Map) else None
        filled.put(target or entry, position)
    test = test.without()
    test["assert"] = filled
    return test


def _read_included(reference: str, position: Position, top: Map, expansion: Expansion) -> None:
    source = expansion.source
    for path in referenced_files(reference, source.base, position, source):
        if path.suffix.lower() not in (*DATA_SUFFIXES, ".csv"):
            message = f"Tests in `{path.name}` are not supported; only YAML, JSON and CSV are."
            source.problems.unsupported(position, message, USE_PROMPTFOO)
        elif path != source.path:
            with source.case(None, Position(str(path))):
                _read_listed(read_documents(path), path, top, expansion)


def _read_listed(documents: list[Any], path: Path, top: Map, expansion: Expansion) -> None:
    entries = [
        entry
        for document in documents
        for entry in (
            document.entries() if isinstance(document, Seq) else [(document, Position(str(path)))]
        )
    ]
    for number, (entry, position) in enumerate(entries, 1):
        test = as_test(entry, TYPES) if path.suffix.lower() == ".csv" else entry
        expansion.read(_with_templates(test, top), position, f"{path.stem}-{number}")


def _read_generated(entry: Map, position: Position, expansion: Expansion) -> None:
    source = expansion.source
    if "test_generator" not in loader_kinds(entry["path"], source.base):
        message = (
            f"The test generator `{one_line(str(entry['path']))}` is not one that `aes` can run."
        )
        with source.case(one_line(str(entry["path"])), position):
            source.problems.unsupported(position, message, USE_PROMPTFOO)
        return
    fields = read_mapping(entry, _GENERATOR, position, "the test generator", source.problems)
    if "path" not in fields.get("config", {}):
        return
    written = fields["config"]["path"].removeprefix(PREFIX)
    pack = source.beside(absolute(written, first_base(written, base_folders(None, source.base))))
    with source.problems.gathering():
        suite = read_pack(
            read_documents(pack.path), pack, list(expansion.defaults.entries("assert")), source.base
        )
        for (_, timeout), agents in expansion.settings(expansion.defaults).items():
            expansion.scenarios += [
                replace(s, timeout=timeout, agents=agents) for s in suite.scenarios
            ]


def _is_config(document: Any, path: Path) -> bool:
    if not isinstance(document, dict):
        return False
    keys = document.keys()
    has_tests = keys & {"providers", "prompts", "defaultTest"} and keys & {"tests", "defaultTest"}
    is_named = path.stem.lower().startswith("promptfooconfig")
    return bool(has_tests) or keys >= {"providers", "prompts"} or is_named


def _is_test_list(document: Any, path: Path) -> bool:
    for test in mappings_in(document if isinstance(document, list) else [document]):
        variables = test.get("vars")
        has_ours = isinstance(variables, dict) and variables.keys() & _OUR_VARS
        is_asserted = "vars" in test and "type" in keys_in(test.get("assert"))
        if (has_ours or is_asserted) and "hosts" not in test:  # an Ansible play has `vars` too
            return True
    return False


PROMPTFOO = Format(
    name="promptfoo",
    title="[Promptfoo config](#promptfoo-configs)",
    told_by="`providers` or `prompts`, and `tests`",
    skill="Installed, unless the prompt holds its text",
    matches=_is_config,
    keys=("prompt", "providers", "defaultTest"),
    telling_keys=("providers", "defaultTest"),
    read=read_promptfoo_config,
)
TEST_LIST = Format(
    name="promptfoo-tests",
    title="[Promptfoo test list](#promptfoo-configs)",
    told_by="Tests with `vars`",
    skill="Installed, or only a label in agent-skill-evals' tests",
    matches=_is_test_list,
    keys=("vars",),
    telling_keys=("vars",),
    read=read_test_list,
)
