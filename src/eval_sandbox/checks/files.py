"""Checks on what the workspace holds at the end of a step."""

from functools import partial

from eval_sandbox.checks.arguments import A_PATH, BOOLEAN, COUNT, FLAGS, PATH, PATTERN, TEXT
from eval_sandbox.checks.definition import MOST_NAMED, Argument, CheckType, Decision, Files, never
from eval_sandbox.checks.view import View
from eval_sandbox.model import patterns
from eval_sandbox.model.evidence import Observation, observation_key
from eval_sandbox.model.paths import is_glob, names
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.text import decode, holds, listing, plural

GLOB = Argument(
    "glob", "Selects files. Without a `/` it matches names at any depth.", A_PATH, "paths"
)
FILES_ONLY = Argument("files_only", "A folder does not count, nor what lies in it.", BOOLEAN)
ALLOW_EMPTY = Argument("allow_empty", "The check also holds when `glob` selects no file.", BOOLEAN)


def _find(check: Check, files: Files) -> Observation:
    path, files_only = check.args["path"], check.args.get("files_only", False)
    selected = files.select(path, folders=not files_only)
    if files_only:
        selected = [each for each in selected if names(path, each)]
    return Observation(observation_key(check), selected=len(selected))


def _exists(check: Check, view: View) -> Decision:
    seen, path = view.observation(check), check.args["path"]
    if seen.selected:
        return Decision(True, f"{path} exists")
    return Decision(None, seen.trouble) if seen.trouble else Decision(False, f"{path} is not there")


def _search(check: Check, files: Files) -> Observation:
    args = check.args
    paths = files.select_code(args["glob"]) if "glob" in args else files.select(args["path"])
    found, count, trouble = [], 0, None
    for path in paths:
        data = files.read(path)
        if data is None:
            trouble = f"{path} is unreadable or too large to search"
            continue
        try:
            hits = _hits(check, decode(data))
        except TimeoutError:
            trouble = f"the pattern took more than {patterns.SECONDS} s on {path}"
            break
        if hits:
            found.append(path)
            count += hits
    named = tuple(found[:MOST_NAMED])
    return Observation(observation_key(check), None, len(paths), named, count, trouble)


def _hits(check: Check, text: str) -> int:
    args = check.args
    if "text" in args:
        return holds(text, args["text"])
    if "count" in args:
        return patterns.count(args["pattern"], text, args.get("flags", ""))
    return bool(text) and patterns.search(args["pattern"], text, args.get("flags", ""))


def _contains(check: Check, view: View, asks_absence: bool = False) -> Decision:
    seen = view.observation(check)
    where = check.args.get("glob") or check.args["path"]
    forbidden = asks_absence != check.negated
    if "count" in check.args:
        if seen.trouble or not (seen.selected or (check.args["count"] and not check.negated)):
            return Decision(None, seen.trouble or f"{where} selects no file")
        return Decision(seen.count == check.args["count"], f"found {plural(seen.count, 'time')}")
    if seen.found:
        return Decision(not asks_absence, f"found in {listing(seen.found)}")
    if seen.trouble:
        return Decision(None, seen.trouble)
    if seen.selected:
        place = where if seen.selected == 1 else f"the {seen.selected:,} files of {where}"
        return Decision(asks_absence, f"not found in {place}")
    if "glob" in check.args or is_glob(where):
        forbidden = forbidden and not check.args.get("allow_empty")
        return Decision(None if forbidden else asks_absence, f"{where} selects no file")
    return Decision(False, f"{where} is not there")


_on_files = partial(CheckType, needs="files", is_prohibition=never)

TYPES = (
    _on_files(
        "file.exists",
        "The file or folder is there.",
        required=(PATH,),
        optional=(FILES_ONLY,),
        observe=_find,
        decide=_exists,
    ),
    _on_files(
        "file.contains",
        "The file holds the text.",
        required=(PATH, TEXT),
        observe=_search,
        decide=_contains,
    ),
    _on_files(
        "code.pattern_exists",
        "The pattern matches in a selected file.",
        required=(GLOB, PATTERN),
        optional=(FLAGS, COUNT),
        observe=_search,
        decide=_contains,
    ),
    _on_files(
        "code.no_pattern",
        "The pattern matches in no selected file.",
        required=(GLOB, PATTERN),
        optional=(FLAGS, ALLOW_EMPTY),
        observe=_search,
        decide=partial(_contains, asks_absence=True),
        negatable=False,
    ),
)
