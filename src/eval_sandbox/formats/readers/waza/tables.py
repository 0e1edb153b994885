"""Reads the tasks of a Waza suite's `tasks_from`, which are the rows of a CSV file."""

import re
from collections.abc import Iterator

from eval_sandbox.formats.foreign.inputs import project_file
from eval_sandbox.formats.parsing.documents import read_document
from eval_sandbox.formats.parsing.tree import Map, as_text, positioned
from eval_sandbox.formats.source import Source
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.text import one_line

_ACTION = lazy_regex(r"\{\{\s*(.*?)\s*\}\}", re.DOTALL)


def named_rows(suite: Map, source: Source) -> Iterator[tuple[str, str, Map]]:
    """Yield the id, the name and the cells of each row in the suite's `range`."""
    written, position = suite["tasks_from"], suite.at("tasks_from")
    bounds = suite.get("range")
    if not written.lower().endswith(".csv"):
        source.problems.add(position, f"`{one_line(written)}` is no CSV file.")
    elif bounds and not (len(bounds) == 2 and 0 < bounds[0] <= bounds[1]):
        mend = "Give the first and the last row, counted from 1."
        source.problems.add(suite.at("range"), "`range` selects no rows.", mend)
    elif path := project_file("table of tasks", written, [source.base], position, source):
        rows = read_document(path) or ()
        if not any("prompt" in row for row in rows):
            message = f"No row of `{one_line(written)}` has a `prompt`."
            source.problems.add(position, message, "Its first line must head a column `prompt`.")
            return
        for number, row in enumerate(rows, 1):
            if not bounds or bounds[0] <= number <= bounds[1]:
                name = row.get("name") or f"row-{number}"
                yield row.get("id") or name, name, row


def as_task(name: str, row: Map, suite: Map, source: Source) -> Map:
    """Write a row as a task, with the suite's `inputs` and the row's cells in its prompt."""
    given = suite.get("inputs", Map(suite.position))
    values = {
        f".Vars.{k}": as_text(v, each.at(k)) for each in (given, row) for k, v in each.items()
    }
    values[".TaskName"] = name

    def filled(match: re.Match[str]) -> str:
        if match[1] not in values:
            message = f"`{one_line(match[0], 60)}` names no column and none of the `inputs`."
            source.problems.unsupported(row.position, message)
        return values.get(match[1], "")

    prompt = _ACTION.sub(filled, row.get("prompt", ""))
    task: Map = positioned({"name": name, "inputs": {"prompt": prompt}}, row.position)
    return task
