"""Shards and a Dask cluster give the verdicts of one local run."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support.runs import FIX, VERIFY, doer, ledger, make_fixture, wait_for

FLAGS = ["--agent", "cmd:./agent.sh", "--baseline", "--trials", 3, "--sandbox", "copy", "--json"]


def write_suite(project, pause=""):
    make_fixture(project)
    project.skill()
    project.script("check.sh", "test -e app.js")
    scenarios = [{"id": name, "prompt": name} for name in ("easy", "needs-skill", "hard")]
    should = [VERIFY, {"verifier.succeeds": {"run": "./check.sh"}}]
    project.write(
        "s.yaml",
        {"fixture": "./fixture", "skill": "./skill", "should": should, "scenarios": scenarios},
    )
    doer(
        project,
        f"{pause}\ncase $(cat) in easy) {FIX};; needs*) test -d .agents && {FIX};; esac; true",
    )


def essence(result):
    kept = ("scenario", "arm", "verdict", "cause", "score", "changes")
    lifts = [
        [lift[key] for key in ("delta", "interval", "p", "verdict")] for lift in result["lift"]
    ]
    return result["verdict"], lifts, [[t[key] for key in kept] for t in result["trials"]]


def shard(project, part, out, *flags):
    assert project.aes("run", "s.yaml", *FLAGS, *flags, "--shard", part, "--out", out).code in (
        0,
        1,
    )


def test_three_merged_shards_are_one_run(project):
    write_suite(project)
    local = project.aes("run", "s.yaml", *FLAGS, "--out", "local")
    for index in (1, 2, 3):
        shard(project, f"{index}/3", f"parts/{index}")
    merged = project.aes("merge", "parts", "--json")
    assert (merged.code, essence(merged.json)) == (1, essence(local.json))
    shutil.rmtree(project.root / "parts")
    assert (len(ledger(project)), project.aes("verify").code) == (19, 0)
    assert essence(project.aes("regrade", "latest", "--json").json) == essence(local.json)


def test_missing_doubled_mismatched_and_changed_shards_are_refused(project):
    def refusal(*shards):
        result = project.aes("merge", *shards)
        assert (result.code, project.out.exists()) == (2, False)
        return result.stderr

    write_suite(project)
    shard(project, "1/2", "one")
    shard(project, "2/2", "two")
    project.skill(body="Edited.")
    shard(project, "2/2", "other")
    assert "shard 2/2 is missing" in refusal("one")
    assert "shard 1/2 is given twice" in refusal("one", "one", "two")
    assert "another skill" in refusal("one", "other")
    grade = next(project.root.glob("two/runs/*/trials/*/grade.json"))
    grade.write_text(grade.read_text() + " ")
    assert "does not verify" in refusal("one", "two")


@pytest.fixture
def cluster(project, tmp_path):
    """A scheduler and two workers on loopback. Under bubblewrap, they cannot see the project."""
    address_file = tmp_path / "scheduler.json"
    dask = [sys.executable, "-m", "dask"]
    common = [
        "--scheduler-file",
        address_file,
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    blind = []
    if (
        shutil.which("bwrap")
        and subprocess.run(["bwrap", "--bind", "/", "/", "true"]).returncode == 0
    ):
        blind = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", project.root, "--die-with-parent"]
    worker = [*blind, *dask, "worker", *common, "--nthreads", "1", "--no-nanny"]
    quiet = {"env": project.env, "cwd": project.tmp, "stderr": subprocess.DEVNULL}
    children = [subprocess.Popen([*dask, "scheduler", *common, "--port", "0"], **quiet)]
    try:
        children += [subprocess.Popen(worker, **quiet) for _ in range(2)]
        wait_for(lambda: address_file.exists() and address_file.read_text().endswith("}"))
        yield json.loads(address_file.read_text())["address"]
    finally:
        for child in children:
            child.kill()
            child.wait()


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_verdicts(project, cluster):
    import distributed

    with distributed.Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)
    log, armed = project.home / "workers", project.home / "armed"
    # The Doer's parent is the worker that plays it.
    write_suite(
        project, f"echo $PPID >> {log}; [ $(wc -l < {log}) -ge 5 ] && rm {armed} && kill -9 $PPID"
    )
    armed.touch()
    remote = project.aes("run", "s.yaml", *FLAGS, "--cluster", cluster)
    parents = log.read_text().split()
    assert (armed.exists(), len(parents), len(set(parents))) == (False, 19, 2)
    assert essence(remote.json) == essence(
        project.aes("run", "s.yaml", *FLAGS, "--out", "local").json
    )
    recorded = [entry["trial"] for entry in ledger(project)[:-1]]
    assert (len(recorded), len(set(recorded)), project.aes("verify").code) == (18, 18, 0)
    assert project.aes("run", "s.yaml", "--agent", "host", "--cluster", cluster).code == 2
