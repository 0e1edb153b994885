"""Reads a Promptfoo config, or a bare list of its tests."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.foreign.imported import (
    refuse_keys,
    refuse_misspelt,
    warn_of_keys,
    with_unique_ids,
)
from eval_sandbox.formats.format import Format, keys_in, mappings_in
from eval_sandbox.formats.parsing.documents import read_document, read_documents
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    LIST,
    TEXT,
    WORDS,
    mapping_of,
    read_mapping,
    shipped,
)
from eval_sandbox.formats.parsing.text_files import read_text
from eval_sandbox.formats.parsing.tree import Map, Position, Seq, positioned
from eval_sandbox.formats.readers.promptfoo.assertions import TYPES, USE_PROMPTFOO
from eval_sandbox.formats.readers.promptfoo.expansion import Expansion, Prompt, list_bases
from eval_sandbox.formats.readers.promptfoo.packs import read_pack
from eval_sandbox.formats.readers.promptfoo.providers import Provider, base_folders, read_provider
from eval_sandbox.formats.readers.promptfoo.references import (
    DATA_SUFFIXES,
    PREFIX,
    first_base,
    is_code,
    is_reference,
    loader_kinds,
    referenced_files,
    referenced_value,
)
from eval_sandbox.formats.readers.promptfoo.skills import skills_among, working_folder
from eval_sandbox.formats.readers.promptfoo.tables import as_test
from eval_sandbox.formats.source import Source
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Suite
from eval_sandbox.model.text import one_line

_UNSUPPORTED = dict.fromkeys(("extensions", "redteam", "nunjucksFilters"), USE_PROMPTFOO)
_OUR_VARS = {"should", "should_not", "preconditions", "fixture", "skillPath", "prompt"}
_UNUSED = {
    "env": "Export the variables, and list their names in the provider's `config.env`.",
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
_OWN_CODE = re.compile(
    r"^(?:file|exec|python|golang|ruby|package|webhook|https?|wss?)(?::|$)|\.(?:[cm]?[jt]s|py)$"
)
"""The id of a provider that is the author's own program or service, and no model."""
_PROVIDER = mapping_of(
    {
        "id": WORDS,
        "label": TEXT,
        "config": {"type": "object"},
        **dict.fromkeys(("delay", "env", "transform", "prompts"), ANYTHING),
    },
    "id",
)
_PROMPT = mapping_of({"id": TEXT, "raw": TEXT, "label": TEXT, "config": ANYTHING})
_PATH = shipped("scenario")["properties"]["fixture"]
_GENERATOR = mapping_of(
    {"path": WORDS, "config": mapping_of({"path": _PATH, "assertionPath": TEXT}, "path")},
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
        expansion.prompts = list(_prompts(top, source))
    providers = [
        _provider_fields(entry, position, source)
        for entry, position in _provider_entries(top, source)
    ]
    providers = [fields for fields in providers if "id" in fields]
    expansion.is_foreign = bool(providers) and not any(
        loader_kinds(p["id"], source.base) for p in providers
    )
    for fields in providers:
        _add_provider(fields, expansion)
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
    expansion.providers_skills = list(skills_among(configs, source))
    folders = [folder for config in configs if (folder := working_folder(config, source.base))]
    if folders:
        fixture = positioned({"fixture": folders[0]}, source.position)
        defaults["vars"] = defaults.get("vars", fixture).over(fixture)


def _suite(expansion: Expansion) -> Suite:
    source = expansion.source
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


def _prompts(top: Map, source: Source) -> Iterator[Prompt]:
    for entry, position in top.entries("prompts"):
        written = entry if isinstance(entry, Map) else positioned({"raw": entry}, position)
        fields = read_mapping(written, _PROMPT, position, "the prompt", source.problems)
        template, label = (
            fields.get("raw", fields.get("id", "")),
            fields.get("label", fields.get("id")),
        )
        if not is_reference(template):
            yield Prompt(template, label)
            continue
        if is_code(template):
            yield Prompt("", label, template, is_code=True)
            continue
        for path in referenced_files(template, source.base, position, source):
            with source.problems.gathering():
                yield from (
                    Prompt(text, label, template) for text in _templates(path, position, source)
                )


def _templates(path: Path, position: Position, source: Source) -> list[str]:
    """Return the prompts in a file. A chat's system and user messages become one text."""
    suffix = path.suffix.lower()
    if suffix not in (*DATA_SUFFIXES, ".csv"):
        text = read_text(path)
        parts = re.split(r"(?m)^---$", text) if suffix == ".txt" else [text]
        return [part.strip() for part in parts if part.strip()]
    messages = []
    with suppress(InputError):  # as a template, a chat need not parse
        messages = mappings_in(read_document(path))
    is_text = all(isinstance(each.get("content"), str) for each in messages)
    roles = [each.get("role") for each in messages]
    if not is_text or [role for role in roles if role != "system"] != ["user"]:
        message = f"The prompt `{path.name}` is neither text nor a chat with one user message."
        source.problems.unsupported(position, message, USE_PROMPTFOO)
        return []
    return ["\n\n".join(each["content"] for each in messages)]


def _provider_entries(top: Map, source: Source) -> Iterator[tuple[Any, Position]]:
    for entry, position in (*top.entries("providers"), *top.entries("targets")):
        if is_reference(entry) and entry.lower().endswith(DATA_SUFFIXES):
            loaded = referenced_value(entry, source.base, position, source)
            yield from loaded.entries() if isinstance(loaded, Seq) else [(loaded, position)]
        else:
            yield entry, position


def _provider_fields(entry: Any, position: Position, source: Source) -> Map:
    if isinstance(entry, str):
        entry = positioned({"id": entry}, position)
    elif (
        isinstance(entry, Map)
        and len(entry) == 1
        and isinstance(inner := next(iter(entry.values())), Map)
    ):
        entry = positioned({"id": next(iter(entry))}, position).over(inner)
    return read_mapping(entry, _PROVIDER, position, "the provider", source.problems)


def _add_provider(fields: Map, expansion: Expansion) -> None:
    source, problems, position = expansion.source, expansion.source.problems, fields.position
    if not expansion.is_foreign:
        refuse_keys(fields, dict.fromkeys(("transform", "prompts"), USE_PROMPTFOO), problems)
        warn_of_keys(fields, {"env": _UNUSED["env"], "delay": "Use `-j 1` to go slowly."}, problems)
    kinds, config = loader_kinds(fields["id"], source.base), fields.get("config", Map(position))
    if "agent" in kinds:
        provider = read_provider(config, source.base, position, problems, fields.get("label"))
    elif "skill_checks" in kinds:
        static = read_mapping(
            config, mapping_of({"baseDir": _PATH}, others=True), position, "`config`", problems
        )
        expansion.bases = base_folders(static.get("baseDir"), source.base)
        return
    else:
        message = f"The provider `{one_line(fields['id'])}` is not one that `aes` can run."
        problems.note(fields.at("id"), message, "Name a player with `--agent`.")
        if _OWN_CODE.search(fields["id"]):
            message = (
                f"The tests were written for what `{one_line(fields['id'])}` returns. It is not"
                " run, so they may fail whatever the agent does."
            )
            mend = "Check that the prompts and assertions fit an agent's plain reply."
            problems.note(fields.at("id"), message, mend)
        provider = Provider(f"promptfoo:{fields['id']}", None, base_folders(None, source.base))
    taken = [other.name for _, other in expansion.providers]
    if provider.name in taken and provider.spec:
        provider = provider._replace(name=f"{provider.name}-{len(taken) + 1}")
    expansion.providers.append(({fields["id"], fields.get("label", "")}, provider))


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
