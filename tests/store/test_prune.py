"""`aes prune` deletes what it is told to, and nothing that another run rests on."""

import os
import shutil

import pytest

from eval_sandbox.model.errors import InputError
from eval_sandbox.store.prune import prune
from eval_sandbox.store.runs import RunStore
from eval_sandbox.store.verify import verify
from tests.support.runs import FIX, doer, ledger, run, write_scenario
from tests.support.soak import die_before_write


def blobs(out):
    return set(RunStore(out).blobs.digests())


def test_a_kill_before_any_step_spares_the_runs_that_share_files(project, tmp_path):
    source = run(project, FIX).json["run_id"]
    reused = run(project, FIX, "--reuse", source).json["run_id"]
    regraded = project.aes("regrade", source, "--json").json["run_id"]
    shared = blobs(project.out)
    other = run(project, f"{FIX}; echo only here > new.txt").json["run_id"]
    assert blobs(project.out) > shared
    whole = shutil.copytree(project.out, tmp_path / "whole")
    steps = die_before_write(project, 0, "prune", source, other, "--out", whole)
    assert steps > 15
    for step in range(1, steps + 1):
        out = shutil.copytree(project.out, tmp_path / str(step))
        die_before_write(project, step, "prune", source, other, "--out", out)
        store = RunStore(out)
        assert verify(store).problems == (), step
        assert {reused, regraded} <= set(store.ids()) and shared <= blobs(out), step
        left = sorted({source, other} & set(store.ids()))
        prune(store, left, keep=0 if left else 2)
        assert (sorted(os.listdir(out / "runs")), blobs(out)) == ([reused, regraded], shared)
    assert project.aes("regrade", reused, "--out", out, "--json").json["verdict"] == "pass"


def test_keep_spares_the_newest_runs_and_one_that_waits(project):
    assert (prune(RunStore(project.out), keep=1).pruned, project.out.exists()) == ((), False)
    oldest = run(project, FIX).json["run_id"]
    flags = ("--agent", "host", "--sandbox", "copy", "--json")
    waiting = project.aes("run", "s.yaml", *flags, "--reuse", oldest).json["run_id"]
    middle, newest = (run(project, FIX).json["run_id"] for _ in range(2))
    store = RunStore(project.out)
    assert prune(store, keep=1, dry_run=True).pruned == (middle,)
    assert len(store.ids()) == 4
    with pytest.raises(InputError, match=f"run {waiting} reuses it"):
        prune(store, [oldest])
    result = project.aes("prune", "--keep", 1, "--json").json
    assert (result["pruned"], result["kept"]) == ([middle], [oldest, waiting, newest])
    assert (ledger(project)[-1]["kind"], ledger(project)[-1]["run"]) == ("prune", middle)
    assert project.aes("resume", waiting).code == 4
    assert prune(store, [oldest, waiting]).kept == (newest,)
    assert (project.aes("verify").code, project.aes("prune").code) == (0, 2)
    shutil.rmtree(store.folder(newest))
    assert not verify(store).ok, "a run that was deleted by hand is still missed"


def test_nothing_is_deleted_while_a_run_is_going_on(project):
    first = run(project, FIX).json["run_id"]
    os.mkfifo(gate := project.root / "gate")
    write_scenario(project)
    agent = doer(project, f"cat {gate}; {FIX}")
    with project.start("run", "s.yaml", "--agent", agent, "--sandbox", "copy") as running:
        with open(gate, "w"), pytest.raises(InputError, match="another aes"):
            prune(RunStore(project.out), [first])
        running.communicate()
    assert running.returncode == 0
    assert prune(RunStore(project.out), [first]).pruned == (first,)


def test_a_prune_line_excuses_no_run_that_is_still_there(project):
    name = run(project, FIX).json["run_id"]
    store = RunStore(project.out)
    store.ledger.append([{"kind": "prune", "run": name, "verdict": None}])
    next(store.folder(name).glob("trials/*/grade.json")).write_text("{}")
    assert not verify(store).ok


def test_a_merged_run_outlives_its_shards(project):
    shards = [run(project, FIX, "--trials", 2, "--shard", f"{n}/2").json["run_id"] for n in (1, 2)]
    merged = project.aes("merge", *shards, "--json").json["run_id"]
    store = RunStore(project.out)
    assert prune(store, keep=1).kept == (merged,)
    assert verify(store).ok
    assert project.aes("regrade", merged, "--json").json["verdict"] == "pass"
