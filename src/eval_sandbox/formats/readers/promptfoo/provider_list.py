"""Reads the `providers` of a Promptfoo config, and adds each to its expansion."""

from collections.abc import Iterator
from typing import Any

from eval_sandbox.formats.foreign.imported import (
    refuse_keys,
    warn_of_keys,
)
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    TEXT,
    WORDS,
    mapping_of,
    read_mapping,
    shipped,
)
from eval_sandbox.formats.parsing.tree import Map, Position, Seq, positioned
from eval_sandbox.formats.readers.promptfoo.assertions import USE_PROMPTFOO
from eval_sandbox.formats.readers.promptfoo.expansion import Expansion
from eval_sandbox.formats.readers.promptfoo.providers import Provider, base_folders, read_provider
from eval_sandbox.formats.readers.promptfoo.references import (
    DATA_SUFFIXES,
    is_reference,
    loader_kinds,
    referenced_value,
)
from eval_sandbox.formats.source import Source
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.text import one_line

EXPORT_VARIABLES = "Export the variables, and list their names in the provider's `config.env`."
PATH = shipped("scenario")["properties"]["fixture"]
_OWN_CODE = lazy_regex(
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


def provider_entries(top: Map, source: Source) -> Iterator[tuple[Any, Position]]:
    for entry, position in (*top.entries("providers"), *top.entries("targets")):
        if is_reference(entry) and entry.lower().endswith(DATA_SUFFIXES):
            loaded = referenced_value(entry, source.base, position, source)
            yield from loaded.entries() if isinstance(loaded, Seq) else [(loaded, position)]
        else:
            yield entry, position


def provider_fields(entry: Any, position: Position, source: Source) -> Map:
    if isinstance(entry, str):
        entry = positioned({"id": entry}, position)
    elif (
        isinstance(entry, Map)
        and len(entry) == 1
        and isinstance(inner := next(iter(entry.values())), Map)
    ):
        entry = positioned({"id": next(iter(entry))}, position).over(inner)
    return read_mapping(entry, _PROVIDER, position, "the provider", source.problems)


def add_provider(fields: Map, expansion: Expansion) -> None:
    source, problems, position = expansion.source, expansion.source.problems, fields.position
    if not expansion.is_foreign:
        refuse_keys(fields, dict.fromkeys(("transform", "prompts"), USE_PROMPTFOO), problems)
        warn_of_keys(
            fields, {"env": EXPORT_VARIABLES, "delay": "Use `-j 1` to go slowly."}, problems
        )
    kinds, config = loader_kinds(fields["id"], source.base), fields.get("config", Map(position))
    if "agent" in kinds:
        provider = read_provider(config, source.base, position, problems, fields.get("label"))
    elif "skill_checks" in kinds:
        static = read_mapping(
            config, mapping_of({"baseDir": PATH}, others=True), position, "`config`", problems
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
