"""The public functions. Each does what its command does, and returns what `--json` prints."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, Unpack

import msgspec
from msgspec import Meta

from eval_sandbox.engine.runs.request import MOST_JOBS, MOST_TRIALS, Request, preview, read_request
from eval_sandbox.engine.runs.run import start
from eval_sandbox.formats.config import out_folder
from eval_sandbox.lint.check import StrPath, check_paths
from eval_sandbox.lint.outcome import check_json, refuse_if_empty
from eval_sandbox.model.errors import InputError, did_you_mean
from eval_sandbox.model.record import plain
from eval_sandbox.model.sandboxes import SandboxOption
from eval_sandbox.report.data import run_json
from eval_sandbox.report.web.html import write_report
from eval_sandbox.store import verify as verifying
from eval_sandbox.store.runs import RunStore

Objects = list[dict[str, Any]]


class Flags(TypedDict, total=False):
    """The flags of `aes run`. `None` is a flag that is not given."""

    agent: str | Sequence[str] | None
    judge: str | None
    user: str | None
    trials: Annotated[int, Meta(ge=1, le=MOST_TRIALS)] | None
    jobs: Annotated[int, Meta(ge=1, le=MOST_JOBS)] | None
    sandbox: SandboxOption | None
    max_tokens: Annotated[int, Meta(ge=1)] | None
    max_cost: Annotated[float, Meta(gt=0)] | None
    baseline: bool | None
    against: str | None
    until_decided: bool | None
    confirm: Annotated[int, Meta(ge=0, le=MOST_TRIALS)] | None
    min_pass_rate: Annotated[float, Meta(ge=0, le=1)] | None
    strict: bool | None
    judge_all: bool | None
    pairwise: bool | None
    id: str | Sequence[str] | None
    tag: str | Sequence[str] | None
    plugin: str | None
    instructions: str | None
    standalone: bool | None
    holdout: bool | None
    changed_since: str | None
    reuse: str | None
    keep: bool | None


class Loaded(TypedDict):
    scenarios: Objects
    skipped: Objects
    max_moves: dict[str, int]
    max_trials: int
    warnings: list[str]


class Ran(TypedDict):
    run_id: str
    verdict: Literal["pass", "warn", "fail", "error", "waiting", "ungraded"]
    summary: str
    ledger_head: str | None
    report: str
    sandbox: str
    stop: dict[str, str] | None
    unplayed: int
    moves: Objects
    next: list[str]
    warnings: list[str]
    skipped: Objects
    spent: dict[str, float | None]
    scenarios: Objects
    flaky: list[str]
    rates: Objects
    triggers: Objects
    taken_queries: Objects
    lift: Objects
    pairs: Objects
    review: dict[str, Any]
    trials: Objects


class Checked(TypedDict):
    skills: Objects
    plugins: Objects
    others: Objects


class Verified(TypedDict):
    ok: bool
    entries: int
    files: int
    head: str | None
    problems: Objects
    notes: list[str]


def load(*paths: StrPath, skill: StrPath | None = None, **flags: Unpack[Flags]) -> Loaded:
    """`aes run --dry-run`: read the scenarios, and say what `run` would play. Spends nothing."""
    loaded: Loaded = _as_json(preview(_request(paths, skill, flags)))
    return loaded


def run(
    *paths: StrPath,
    skill: StrPath | None = None,
    out: StrPath | None = None,
    **flags: Unpack[Flags],
) -> Ran:
    """`aes run`: play the scenarios, store the evidence and write the report."""
    request, store = _request(paths, skill, flags), _store(out)
    run_result = start(
        request.suite, request.options, request.config, store.out, unselected=request.found
    )
    write_report(run_result, store)
    if run_result.stop and run_result.stop.kind == "interrupted":
        raise KeyboardInterrupt  # the engine caught the Ctrl-C, to leave the run resumable
    ran: Ran = _as_json(run_json(run_result))
    return ran


def check(
    *paths: StrPath, tests: StrPath | Sequence[StrPath] = (), skill: StrPath | None = None
) -> Checked:
    """`aes check`: what is wrong with skills and their tests. Runs nothing."""
    named = [os.fspath(path) for path in paths] or ([] if skill else ["."])
    reports = check_paths(named, tests=tests, skill=skill)
    refuse_if_empty(named, reports)
    checked: Checked = _as_json(check_json(reports))
    return checked


def verify(*, head: str | None = None, out: StrPath | None = None) -> Verified:
    """`aes verify`: whether the ledger and the stored evidence are as they were written."""
    result = verifying.verify(_store(out), head)
    verified: Verified = _as_json({"ok": result.ok, **plain(result)})
    return verified


def _request(paths: Sequence[StrPath], skill: StrPath | None, flags: Mapping[str, Any]) -> Request:
    for name in sorted(flags.keys() - Flags.__optional_keys__):
        hint = did_you_mean(name, Flags.__optional_keys__) or ""
        raise TypeError(f"unexpected keyword argument `{name}`. {hint}".strip())
    try:
        values: dict[str, Any] = dict(msgspec.convert(flags, Flags))
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`$.", "`")) from None
    if not paths:
        raise InputError("no path is given", mend="Name a scenario file, or a folder to search.")
    for name in ("agent", "id", "tag"):
        given = values.pop(name, None) or ()
        values[f"{name}s"] = (given,) if isinstance(given, str) else tuple(given)
    return read_request([*map(Path, paths)], values | {"skill": skill and Path(skill)})


def _store(out: StrPath | None) -> RunStore:
    return RunStore(out_folder(os.fspath(out) if out else None))


def _as_json(value: object) -> Any:
    """Convert records to dicts and lists, equal to the command's parsed `--json` output."""
    return json.loads(json.dumps(plain(value)))
