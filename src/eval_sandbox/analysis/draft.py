"""Drafts a scenario from the trials of `aes try`, with checks on what sets the arms apart."""

import os
import posixpath
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import yaml

from eval_sandbox.analysis.audit.suggest import telling_text
from eval_sandbox.model import events
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.evidence import REDACTED
from eval_sandbox.model.images import image_type
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import is_glob
from eval_sandbox.model.run import WITH, RunResult, Trial
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.model.text import decode, one_line, printable
from eval_sandbox.model.timeline import timeline, whole_reply
from eval_sandbox.rendering import can_render
from eval_sandbox.sandbox.changes import as_text
from eval_sandbox.store.outputs import outputs_of
from eval_sandbox.store.runs import RunStore

_MOST_OF_A_KIND = 5
_LONGEST_TEXT = 1 << 16
_ONLY_LOOKING = lazy_regex(
    r"(cat|cd|echo|find|grep|head|ls|mkdir|nl|printf|pwd|rg|sed|tail|test|tee|true|wc|which|\["
    r"|git (status|diff|log|show))( |$)"
)
"""Commands that any route may take, so that running one shows nothing of a skill."""


class Draft(NamedTuple):
    text: str
    lacks: tuple[str, ...]
    """What the author has yet to add, each as a sentence."""


class _Work(NamedTuple):
    """What one trial did."""

    loaded: Sequence[str]
    commands: Sequence[str]
    changed: dict[str, str]
    """Each path, with what happened to it."""
    texts: dict[str, str]
    documents: Sequence[str]
    reply: str


class _Item(NamedTuple):
    section: str
    name: str
    args: dict[str, object]


def draft(run_result: RunResult, store: RunStore, file: Path) -> Draft:
    """Write the scenario that would be saved as `file`. Raises `InputError` if none can be."""
    run = run_result.run
    case = run.cases[0]
    scenario, prompt = case.scenario, case.scenario.steps[0].prompt or ""
    finished = [t for t in run_result.trials if t.grade.outcome.verdict == "ungraded"]
    ours = [_work(store, run.id, t) for t in finished if t.trial_key.arm == WITH]
    theirs = [_work(store, run.id, t) for t in finished if t.trial_key.arm != WITH]
    if not ours:
        raise InputError(
            f"run {run.id} has no finished trial of `aes try` to draft a scenario from"
        )
    start = store.blobs.tree(case.fixture)

    def before(path: str) -> str:
        entry = start.get(path, "")
        return decode(store.blobs.read(entry[2:])) if entry[:1] in ("f", "x") else ""

    known = {path: before(path) for path in ours[0].texts}
    apart = list(_differences(ours, theirs, prompt, known))
    items = apart or list(_differences(ours, [], prompt, known))
    lacks = [
        "a `solution`: a program that does the task. With it, `aes audit` can test the checks."
    ]
    if not theirs:
        lacks.append("a comparison: the checks may hold without the skill too. Use --baseline.")
    elif not apart:
        lacks.append("a check that sets the arms apart: they did the same, so try a harder prompt.")
    if any("text" in item.args for item in items):
        lacks.append("your edit of each `text`: cut the agent's wording down to what matters.")
    if documents := _in_all(work.documents for work in ours):
        lacks.append("`criteria` for how the files under `show` must look. They need --judge.")
    fields = _task(scenario, file.parent) | ({"show": documents} if documents else {})
    if not items:
        fields["criteria"] = ["The agent does what the user asked."]
        lacks.append("a check: the trials had nothing in common, so it has only a vague criterion.")
    loaded = [name for name in _in_all(w.loaded for w in ours) if name in scenario.tested_skills]
    items = [_Item("should", "skill.loaded", {"should_include": loaded})] * bool(loaded) + items
    paths = sorted({path for work in ours for path in work.changed})
    if start and len(paths) <= 2 * _MOST_OF_A_KIND and not any(map(is_glob, paths)):
        guard = _Item("should_not", "file.changes_outside_scope", {"scope": paths})
        items.append(guard if paths else _Item("should", "file.unchanged", {"path": "."}))
    return Draft(_written(run.id, fields, items, lacks), tuple(lacks))


def _work(store: RunStore, run_id: str, trial: Trial) -> _Work:
    evidence = store.evidence(run_id, trial.id)
    changed: dict[str, str] = {c.path: c.op for c in trial.changes if not c.byproduct}
    texts, documents = {}, []
    for output in outputs_of(store, run_id, trial):
        data = store.blobs.read(output.digest) if output.digest else b""
        if image_type(data) or (data and can_render(data, output.path)):
            documents.append(output.path)
        if output.path in changed and not data.startswith(b"%PDF-"):
            texts[output.path] = as_text(data[:_LONGEST_TEXT]) or ""
    ran = (event for event in timeline(evidence).of(events.Ran) if event.sure and event.words)
    commands = [name for event in ran if not _ONLY_LOOKING.match(name := _command(event.words))]
    reply = "\n".join(map(whole_reply, evidence.turns))
    return _Work(trial.skills_loaded, commands, changed, texts, documents, reply)


def _command(words: Sequence[str]) -> str:
    """Name a command by its script, or by its program and subcommand, as in `git commit`."""
    program, second = posixpath.basename(words[0]), "".join(words[1:2])
    if re.search(r"\.(py|sh|[cm]?[jt]s|rb)$", second) and re.match(
        "python|node|(ba)?sh|ruby", program
    ):
        return posixpath.basename(second)
    if second == "-m" and program.startswith("python") and words[2:]:
        return words[2]
    return f"{program} {second}" if re.fullmatch(r"[a-z][a-z-]*", second) else program


def _differences(
    ours: Sequence[_Work], theirs: Sequence[_Work], prompt: str, start: dict[str, str]
) -> Iterator[_Item]:
    """Yield what every trial in `ours` did and none in `theirs`, and the reverse for files."""
    found = False
    for command in _only(lambda work: work.commands, ours, theirs):
        yield _Item("should", "command.ran", {"matches": re.escape(command).replace("\\ ", " ")})
        found = True
    for path in _only(lambda work: work.changed, ours, theirs):
        created = all(work.changed[path] == "create" for work in ours)
        yield _Item("should", "file.created" if created else "file.changed", {"path": path})
        found = True
    for path in _only(lambda work: work.changed, theirs, ours):
        yield _Item("should_not", "file.changed", {"path": path})
    for path in _in_all(work.texts for work in ours):
        others = [prompt, start[path], *(work.texts.get(path, "") for work in theirs)]
        if text := _shared_line([work.texts[path] for work in ours], others):
            yield _Item("should", "file.contains", {"path": path, "text": text})
            found = True
    others = [prompt, *(work.reply for work in theirs)]
    # Replies differ by chance, so they count only where nothing else does.
    if not found and (text := _shared_line([work.reply for work in ours], others)):
        yield _Item("should", "output.contains", {"text": text})


def _only(
    of: Callable[[_Work], Iterable[str]], ours: Sequence[_Work], theirs: Sequence[_Work]
) -> list[str]:
    return _in_all(map(of, ours), {each for work in theirs for each in of(work)})


def _in_all(groups: Iterable[Iterable[str]], but: Container[str] = ()) -> list[str]:
    """List the first few names that every group has. One that reads as a glob is of no use."""
    first, *others = [dict.fromkeys(group) for group in groups] or [{}]
    common = (name for name in first if all(name in other for other in others))
    usable = (n for n in common if n not in but and not is_glob(n) and n == printable(n))
    return list(islice(usable, _MOST_OF_A_KIND))


def _shared_line(texts: Sequence[str], others: Sequence[str]) -> str | None:
    """Find a line that all of `texts` have, and none of `others`."""
    lines = (one for line in texts[0].splitlines() if len(one := line.strip()) > 2)
    shared = [line for line in lines if all(line in text for text in texts[1:])]
    usable = [line for line in shared if REDACTED not in line and line == printable(line)]
    found = telling_text("\n".join(usable), "\n".join(others))
    return found if found and any(map(str.isalnum, found)) else None


def _task(scenario: Scenario, folder: Path) -> dict[str, object]:
    assert scenario.subject is not None

    def relative(path: str) -> str:
        found = os.path.relpath(os.path.realpath(path), os.path.realpath(folder))
        return found if found.startswith(".") else f"./{found}"

    fields: dict[str, object] = {
        "id": scenario.id,
        scenario.subject.kind: relative(scenario.subject.path),
    }
    if scenario.fixture:
        fields["fixture"] = relative(scenario.fixture)
    if scenario.timeout != Scenario("", "", ()).timeout:
        fields["timeout"] = scenario.timeout
    return fields | {"prompt": scenario.steps[0].prompt}


def _written(
    run_id: str, fields: dict[str, object], items: Sequence[_Item], lacks: Sequence[str]
) -> str:
    lines = [f"# Drafted by `aes try` from run {run_id}. Keep the checks that matter. It lacks:"]
    lines += [f"# - {one_line(lack, 200)}" for lack in lacks]
    lines.append(
        yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=100).rstrip("\n")
    )
    for section in ("should", "should_not"):
        own = [item for item in items if item.section == section]
        lines += [f"{section}:"] if own else []
        for item in own:
            args = yaml.safe_dump(
                item.args, default_flow_style=True, sort_keys=False, allow_unicode=True, width=1000
            )
            lines.append(f"  - {item.name}: {args.strip()}")
    return "\n".join(lines) + "\n"
