"""Makes one run of a run's shards."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from eval_sandbox.engine.context.plan import Plan
from eval_sandbox.engine.inputs.trial_inputs import (
    SCENARIO,
    SUBJECT,
    run_settings,
    stored_inputs,
    stored_player_inputs,
)
from eval_sandbox.engine.runs.drive import close
from eval_sandbox.engine.runs.pairs import copy_pair
from eval_sandbox.engine.runs.run import created
from eval_sandbox.model.errors import InputError, Problem
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.run import PreparedScenario, Run, RunResult
from eval_sandbox.store.ledger import PAIR, Entry, now
from eval_sandbox.store.outputs import outputs_of, write_folder
from eval_sandbox.store.runs import RUN, RunStore, State
from eval_sandbox.store.verify import verify

_OWN_OPTIONS = ("shard", "jobs", "keep", "reuse", "max_tokens", "max_cost", "sandbox", "against")


class _Shard(Record, frozen=True):
    store: RunStore
    run_result: RunResult
    index: int
    count: int


def merge(references: Sequence[str], out: Path) -> RunResult:
    """Merge shards into a new run.

    Each reference is a shard's `--out`, a folder of such, a run's folder or a run in `out`.
    """
    store = RunStore(out.resolve())
    shards = sorted((s for each in references for s in _find(each, store)), key=lambda s: s.index)
    _refuse_mismatches(shards)
    first = shards[0].run_result.run
    run = replace(
        first,
        id=store.new_id(),
        created=now(),
        cases=_cases_as_played(shards),
        options=replace(first.options, shard=None, reuse=None),
        warnings=tuple(dict.fromkeys(w for shard in shards for w in shard.run_result.run.warnings)),
        out=None,
        merged_from=tuple(shard.run_result.run.id for shard in shards),
    )
    played = {trial.trial_key for shard in shards for trial in shard.run_result.trials}
    if absent := [trial_key for trial_key in Plan(run).trial_keys() if trial_key not in played]:
        name = run.cases[absent[0].case].scenario.id
        raise InputError(f"the shards lack {len(absent)} of the planned trials, one of `{name}`")
    store.create()
    store.ledger.recover()
    with created(store, run):
        entries = [entry for shard in shards for entry in _take_over(shard, store, run)]
        store.seal(run.id, entries)
        close(store, store.load_result(run, store.trials(run.id), State()))
        store.save_state(run.id, State())
    return store.run_result(run.id)


def _find(reference: str, own: RunStore) -> list[_Shard]:
    path = Path(reference).resolve()
    if (path / RUN).exists():
        runs = [(RunStore(path.parents[1]), path.name)]
    elif path.is_dir():
        ledgers = (
            found for depth in range(3) for found in path.glob("*/" * depth + "evidence.jsonl")
        )
        runs = [
            (s, name) for s in (RunStore(ledger.parent) for ledger in ledgers) for name in s.ids()
        ]
    elif "/" in reference or not own.ids():
        raise InputError("this shard is not there", reference, mend="Name each shard's --out.")
    else:
        runs = [(own, own.resolve(reference))]
    shards = []
    for store, name in runs:
        if problems := verify(store, outputs=False).problems:
            refusal = Problem("this shard does not verify, so nothing is merged", str(store.out))
            raise InputError.of([*problems[:5], refusal])
        run_result = store.run_result(name)
        if run_result.run.options.shard and not run_result.run.regrade_of:
            shards.append(_Shard(store, run_result, *run_result.run.options.shard))
    if not shards:
        raise InputError("there is no shard here", reference, mend="Run them with --shard I/N.")
    return shards


def _refuse_mismatches(shards: Sequence[_Shard]) -> None:
    first = shards[0]
    expected = _tested(first)
    for shard in shards:
        name, folder = f"shard {shard.index}/{shard.count}", shard.run_result.folder
        if shard.run_result.stop:
            raise InputError(
                f"{name} has not finished", folder, mend="Finish it with `aes resume`."
            )
        found = _tested(shard)
        if differing := [
            what for what in expected | found if found.get(what) != expected.get(what)
        ]:
            message = f"{name} does not match shard {first.index}: it has another {differing[0]}"
            mend = "Run every shard from the same files, with the same flags and host versions."
            raise InputError(message, folder, mend=mend)
    counts = Counter(shard.index for shard in shards)
    for index in range(1, first.count + 1):
        if counts[index] != 1:
            fault = "is given twice" if counts[index] else "is missing"
            mend = "Give each shard once. Where a folder holds several runs, name the run's folder."
            raise InputError(f"shard {index}/{first.count} {fault}", mend=mend)


def _tested(shard: _Shard) -> dict[str, object]:
    """Return, by name, everything in which the shards of one run must agree."""
    run = shard.run_result.run
    options = {n: getattr(run.options, n) for n in run.options.__struct_fields__}
    gates = [(case.scenario.min_pass_rate, case.scenario.known_failure) for case in run.cases]
    found: dict[str, object] = {
        "number of shards": shard.count,
        **run_settings(run),
        "list of scenarios": [(c.scenario.skill_name, c.scenario.id) for c in run.cases],
        "set of flags": [{n: v for n, v in options.items() if n not in _OWN_OPTIONS}, gates],
    }
    for index, case in enumerate(run.cases, 1):
        for arm in case.arms:
            for name, digest in stored_inputs(case, arm).items():
                where = f"scenario {index}, `{case.scenario.id}`, in the arm {arm}"
                what = name if name in (SUBJECT, SCENARIO, "fixture") else f"version of its {name}"
                found[f"{what} ({where})"] = digest
    for player in run.players.values():
        for name, value in stored_player_inputs(player).items():
            found[f"player `{player.name}` (its {name})"] = value
    return found


def _cases_as_played(shards: Sequence[_Shard]) -> tuple[PreparedScenario, ...]:
    """Take each scenario from a shard that played it, as only those bring its stored files."""
    cases = list(shards[0].run_result.run.cases)
    for shard in shards:
        for index in {trial.trial_key.case for trial in shard.run_result.trials}:
            cases[index] = shard.run_result.run.cases[index]
    return tuple(cases)


def _take_over(shard: _Shard, store: RunStore, run: Run) -> list[Entry]:
    """Copy a shard's trials and the files that they rest on, and give their ledger entries."""
    source, old = shard.store, shard.run_result.run.id
    current = {trial.id for trial in shard.run_result.trials}
    entries, digests, trees = [], set(), set()
    for entry in source.ledger.entries_of(old):
        if entry.get("trial") in current:
            folder = store.trial_folder(run.id, entry["trial"])
            shutil.copytree(source.trial_folder(old, entry["trial"]), folder)
            digests.update(entry["blobs"])
            trees.update(entry["trees"])
            files = store.run_digest(run.id) | store.digests(folder)
            entries.append(entry | {"files": files, "shard_entry": entry["entry_hash"]})
        elif entry["kind"] == PAIR:
            digests.update(entry["blobs"])
            entries.append(copy_pair(entry, source, store, run.id))
    for digest in digests.union(*map(source.blobs.members, trees)):
        if not store.blobs.has(digest):
            store.blobs.put(source.blobs.read(digest))
    for trial in shard.run_result.trials:
        write_folder(store, run.id, outputs_of(store, run.id, trial))
    return entries
