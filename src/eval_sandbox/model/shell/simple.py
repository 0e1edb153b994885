"""Turns one simple command of the tree into a `Command`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from eval_sandbox.model.record import replace
from eval_sandbox.model.shell import nested, programs, spellings
from eval_sandbox.model.shell.command import Command
from eval_sandbox.model.shell.process import Shell
from eval_sandbox.model.shell.redirections import Setting
from eval_sandbox.model.shell.syntax import Span, find, span
from eval_sandbox.model.shell.words import SUBSTITUTIONS, Expander, Word

if TYPE_CHECKING:
    from tree_sitter import Node

KINDS = (
    *("command", "declaration_command", "unset_command", "test_command", "redirected_statement"),
    *("variable_assignment", "variable_assignments", "file_redirect"),
)
_TEST_WORDS = (
    *("word", "string", "raw_string", "concatenation", "number", "test_operator", "[", "[["),
    *("simple_expansion", "expansion", "command_substitution", "!", "=", "==", "!=", "&&", "||"),
    *("=~", "<", ">", "extglob_pattern", "regex", "arithmetic_expansion"),
)


class Written(NamedTuple):
    """A simple command as it stands in the text, with its words expanded."""

    parts: Sequence["Node"]
    """The command, then its redirections."""
    words: list[Word]
    assigned: dict[str, str]
    prose: list[Span]
    """Where an assigned value has several words."""


def read(node: "Node", redirects: Sequence["Node"], expander: Expander) -> Written:
    written = Written((node, *redirects), [], {}, [])
    parts = [node] if node.type.endswith(("_assignment", "_redirect")) else node.children
    for part in find(node, _TEST_WORDS) if node.type == "test_command" else parts:
        if part.type == "variable_assignment":
            value = part.child_by_field_name("value")
            name = expander.source.of(part.children[0])
            written.assigned[name] = expander.value(value) if value else ""
            if value and len(written.assigned[name].split()) > 1:
                written.prose.append(span(value))
        elif part.type == "command_name":
            written.words.extend(expander.words(part.children[0]))
        elif not part.type.endswith("_redirect"):
            written.words.extend(expander.words(part))
    return written


def command_of(
    written: Written,
    setting: Setting,
    shell: Shell,
    scripts: Mapping[str, str],
    following: Sequence[str],
) -> tuple[Command, str | None]:
    """Return the command, and any shell text that it runs. `following` are the scripts it is in."""
    values = [word.value for word in written.words]
    words, folder = nested.unwrapped(written.words, shell.folder, setting.stdin)
    by_env = (value[5:] for value in values if value.startswith("PATH="))
    command = Command(
        tuple(word.value for word in words),
        folder,
        setting.inputs,
        setting.outputs,
        setting.stdin,
        piped=setting.piped,
        generated=setting.generated,
        discarded=setting.discarded,
        shown=setting.streams.shown,
        muted=setting.streams.muted,
        search_path=next(by_env, (shell.variables | written.assigned).get("PATH", "")),
    )
    command, script, places = nested.with_script(command, scripts)
    if command.stand_in is not False and script in following:  # a wrapper calls the real program
        command, script = replace(command, stand_in=False), None
    data = [words[place].span for place in (*programs.data_places(command), *places)]
    data += _data_beside_words(written, command)
    handed = [words[place].span for place in programs.handed_places(command)]
    as_written = spellings.as_written(shell.source.text, [*map(span, written.parts)], data, handed)
    return replace(command, spellings=(*as_written, *spellings.as_run(command, places))), script


def _data_beside_words(written: Written, command: Command) -> list[Span]:
    parts, redirects = written.parts, written.parts[1:]
    data = [*written.prose, *(span(inner) for part in parts for inner in find(part, SUBSTITUTIONS))]
    data += [span(part) for part in redirects if part.type == "herestring_redirect"]
    if any(map(programs.is_programs_file, command.outputs)):  # to write one is not to run it
        targets = (part.child_by_field_name("destination") for part in redirects)
        data += map(span, filter(None, targets))
    return data
