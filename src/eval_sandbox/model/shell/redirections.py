"""Where a command's input comes from, and where its output goes."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as copy_with
from typing import TYPE_CHECKING

from eval_sandbox.model.record import replace
from eval_sandbox.model.shell.outcomes import Streams
from eval_sandbox.model.shell.words import Expander, Word

if TYPE_CHECKING:
    from tree_sitter import Node


@dataclass
class Setting:
    """The redirections and pipes around a command."""

    streams: Streams = field(default_factory=Streams)
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    appends: bool = False
    discarded: bool = False
    stdin: str | None = None
    piped: bool = False
    generated: bool = False
    tested: bool = False
    """Its status is tested, so that `set -e` does not apply."""


def redirected(
    outer: Setting,
    redirects: Sequence["Node"],
    expander: Expander,
    scripts: Mapping[str, str],
    expand_document: Callable[[str], str],
) -> tuple[Setting, list[Word]]:
    """Return the setting under these redirections, and the arguments that follow them."""
    setting, source, arguments = copy_with(outer), expander.source, []
    for redirect in redirects:
        targets = [node for node in redirect.named_children if node.type != "file_descriptor"]
        target = expander.value(targets[0]) if targets else ""
        arguments += [word for node in targets[1:] for word in expander.words(node)]
        operator = "".join(source.of(node) for node in redirect.children if node not in targets)
        if document := source.here_documents.get(redirect.start_byte):
            body = source.text[slice(*document.body)]
            setting.stdin = expand_document(body) if document.expands else body
        elif "<<<" in operator:
            setting.stdin = target + "\n"
        elif "<" in operator:
            setting.inputs = (target,)
            setting.stdin = scripts.get(posixpath.basename(target))
        elif not (operator.endswith("&") and (target.isdigit() or target == "-")):
            _send_to_file(setting, operator, target)
        elif operator[0] == "2" and not setting.streams.shown:
            setting.streams = replace(setting.streams, muted=True)
    return setting, arguments


def _send_to_file(setting: Setting, operator: str, target: str) -> None:
    if not operator.startswith("2"):
        setting.discarded = target == "/dev/null"
        setting.streams = replace(setting.streams, shown=False)
    if operator.startswith(("2", "&")):
        setting.streams = replace(setting.streams, muted=True)
    if target and not target.startswith("/dev/"):
        setting.outputs, setting.appends = (*setting.outputs, target), ">>" in operator
