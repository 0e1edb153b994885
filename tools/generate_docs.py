"""Fills each `<!-- generated: NAME -->` block of the docs from the code.

Run it after changing a flag, a check, a rule, a host or a schema: `python tools/generate_docs.py`.
"""

from __future__ import annotations

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from importlib.util import find_spec
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT / "src"))

if __name__ == "__main__" and not all(map(find_spec, ("click", "msgspec"))):
    # This Python lacks the package's dependencies, so start again in the one that `./test` uses.
    sys.path.append(str(CHECKOUT / "skills/eval-sandbox/scripts"))
    import toolchain

    python = str(toolchain.python_tools() / "python")
    os.execv(python, [python, __file__])

import click  # noqa: E402

from eval_sandbox.api import Flags  # noqa: E402
from eval_sandbox.checks.registry import CHECKS  # noqa: E402
from eval_sandbox.checks.schema import definitions  # noqa: E402
from eval_sandbox.cli.main import aes  # noqa: E402
from eval_sandbox.formats.parsing.schema import shipped  # noqa: E402
from eval_sandbox.formats.registry import FORMATS  # noqa: E402
from eval_sandbox.lint.rules import GROUPS, RULES  # noqa: E402
from eval_sandbox.model.hosts import HOSTS  # noqa: E402
from eval_sandbox.model.schema import FOLDER  # noqa: E402
from eval_sandbox.sandbox import backends  # noqa: E402

_BLOCK = re.compile(r"^<!-- generated: (\S+) -->\n.*?^<!-- end -->$", re.DOTALL | re.MULTILINE)
_HELP_WIDTH = 96
_SHARED_FROM = 3
"""An option that this many commands have is described once for all of them."""


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(head), "|---" * len(head) + "|", *map(line, rows)])


def names(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def keys(schema: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each key with its description, and those of the mappings under it."""
    for key, value in schema.get("properties", {}).items():
        meaning = value["description"]
        if "enum" in value:
            meaning += f" One of {names(value['enum'])}."
        yield f"`{prefix}{key}`", meaning
        yield from keys(value, f"{prefix}{key}.")
        if isinstance(value.get("additionalProperties"), dict):
            yield from keys(value["additionalProperties"], f"{prefix}{key}.NAME.")


def signatures() -> str:
    rows = [
        (
            f"`{name}`",
            each.summary,
            names(argument.name for argument in each.required),
            names(argument.name for argument in each.optional),
        )
        for name, each in CHECKS.items()
    ]
    negative = names(name for name, each in CHECKS.items() if not each.negatable)
    listed = table(("Check", "True when", "Needs", "May have"), rows)
    return f"{listed}\n\nThese already say no, and are refused under `should_not`: {negative}."


def formats() -> str:
    read = [(each.title, each.told_by, each.skill) for each in FORMATS if each.skill]
    skipped = [(each.title, each.told_by) for each in FORMATS if not each.skill]
    return "\n\n".join(
        [
            table(("Format", "Told by", "The skill is"), read[::-1]),
            "These are recognised, and listed as skipped:",
            table(("Format", "Told by"), skipped),
        ]
    )


def rules() -> str:
    def of(metric: str) -> str:
        own = (rule for rule in RULES.values() if rule.metric == metric)
        rows = [(f"`{rule.id}`", rule.severity, rule.summary) for rule in own]
        return f"### {metric}\n\n{table(('Rule', 'Severity', 'Finds that'), rows)}"

    return "\n\n".join(map(of, GROUPS))


def commands() -> str:
    """Each command's help, with the options that several have in common described once."""
    root = click.Context(
        aes, info_name="aes", terminal_width=_HELP_WIDTH, max_content_width=_HELP_WIDTH
    )
    root.help_option_names = []
    every = {
        name: copy(found)
        for name in aes.list_commands(root)
        if (found := aes.get_command(root, name))
    }
    uses = Counter(
        record
        for command in every.values()
        for each in command.params
        if isinstance(each, click.Option) and each.name != "verbose"
        if (record := each.get_help_record(root))
    )
    shared = sorted(record for record, count in uses.items() if count >= _SHARED_FROM)
    rows, sections = [], []
    for name, command in every.items():
        rows.append((f"[`aes {name}`](#aes-{name})", command.get_short_help_str(200)))
        common = [each for each in command.params if each.get_help_record(root) in shared]
        command.params = [p for p in command.params if p not in common and p.name != "verbose"]
        text = command.get_help(click.Context(command, root, name))
        flags = names(each.opts[-1] for each in common)
        sections.append(f"## aes {name}\n\n```text\n{text}\n```\n\nIt also takes {flags}.")
    options = table(("Option", "Does"), [(f"`{flag}`", text) for flag, text in shared])
    return "\n\n".join([table(("Command", "Does"), rows), "## Shared options", options, *sections])


def hosts() -> str:
    rows = [
        (f"`{host.name}`", host.title, f"`{host.package}`", host.tested_version)
        for host in HOSTS.values()
    ]
    return table(("Player", "Host", "npm package", "Tested with"), rows)


def name_the_hosts(config: dict[str, Any]) -> None:
    player = config["properties"]["players"]["additionalProperties"]
    player["properties"]["stream"]["enum"] = list(HOSTS)


def complete_config(config: dict[str, Any]) -> None:
    name_the_hosts(config)
    config["properties"]["defaults"]["properties"]["sandbox"]["enum"] = backends.choices()


def complete_scenario(scenario: dict[str, Any]) -> None:
    scenario["$defs"].update(definitions())
    # An item of `scenarios` takes the same keys as the top of the file.
    own = (key for key in scenario["properties"] if key not in ("scenarios", "$schema"))
    scenario["$defs"]["scenario"]["properties"] = {
        key: {"$ref": f"#/properties/{key}"} for key in own
    }


def sandboxes() -> str:
    def yes(holds: bool) -> str:
        return "yes" if holds else "no"

    rows = [
        (f"`{name}`", each.summary, yes(each.closes_network), yes(each.automatic))
        for name, each in backends.BACKENDS.items()
    ]
    return table(("`--sandbox`", "What it means", "Closes the network", "Chosen by `auto`"), rows)


SCHEMAS: dict[str, Callable[[dict[str, Any]], None]] = {
    "config": complete_config,
    "scenario": complete_scenario,
}
"""For each shipped schema, a function that rewrites the parts that come from a registry."""


def fresh_schema(name: str) -> str:
    schema = json.loads((FOLDER / f"{name}.schema.json").read_bytes())
    SCHEMAS[name](schema)
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"


BLOCKS: dict[str, Callable[[], str]] = {
    "SCENARIO_KEYS": lambda: table(("Key", "Meaning"), keys(shipped("scenario"))),
    "STEP_KEYS": lambda: table(("Key", "Meaning"), keys(shipped("scenario")["$defs"]["step"])),
    "CONFIG_KEYS": lambda: table(("Key", "Meaning"), keys(shipped("config"))),
    "CHECK_ARGUMENTS": lambda: table(("Argument", "Meaning"), keys(definitions()["arguments"])),
    "SIGNATURES": signatures,
    "FORMATS": formats,
    "RULES": rules,
    "HOSTS": hosts,
    "SANDBOXES": sandboxes,
    "COMMANDS": commands,
    "API_FLAGS": lambda: names(["skill", *Flags.__annotations__]) + ".",
}


def filled(text: str) -> str:
    def block(match: re.Match[str]) -> str:
        return f"<!-- generated: {match[1]} -->\n\n{BLOCKS[match[1]]()}\n\n<!-- end -->"

    return _BLOCK.sub(block, text)


def main() -> None:
    for name in SCHEMAS:
        (FOLDER / f"{name}.schema.json").write_text(fresh_schema(name), "utf-8")
    shipped.cache_clear()
    for page in sorted((CHECKOUT / "docs").glob("*.md")):
        text = page.read_text("utf-8")
        if (fresh := filled(text)) != text:
            page.write_text(fresh, "utf-8")
            print(f"Updated {page.relative_to(CHECKOUT)}")


if __name__ == "__main__":
    main()
