"""Runs stored by a released format keep opening, from wherever they are copied to."""

import json
import shutil

import pytest

from eval_sandbox.model.record import FORMAT
from tests.releases.store_runs import HERE, JUDGE, MARKS, write_project

FIRST_GRADES = [
    ("talk", "with", "pass", None),
    ("talk", "without", "fail", "checks"),
    ("farewell", "with", "fail", "checks"),
    ("farewell", "without", "fail", "checks"),
]


@pytest.fixture(params=range(1, FORMAT + 1), ids="format-{}".format)
def runs(request, project):
    """The ids of a finished run, its regrade, and a run that waits for the host's Judge."""
    shutil.copytree(HERE / f"format-{request.param}", project.out)
    return sorted(folder.name for folder in (project.out / "runs").iterdir())


def grades(result):
    return [(t["scenario"], t["arm"], t["verdict"], t["cause"]) for t in result.json["trials"]]


def test_it_verifies_until_a_file_is_changed(project, runs):
    head = (project.out / "runs" / runs[1] / "head").read_text().strip()
    verified = project.aes("verify", "--head", head, "--json")
    assert (verified.code, verified.json["entries"], verified.json["head"]) == (0, 10, head)
    with next(project.out.glob("runs/*/trials/*/evidence.json")).open("a") as file:
        file.write(" ")
    assert project.aes("verify").code == 1


def test_it_reports(project, runs):
    listed = project.aes("report", "--json").json["runs"]
    assert [run["verdict"] for run in listed] == ["waiting", "pass", "fail"]
    report = project.aes("report", runs[0], "--json", "--junit", "junit.xml")
    assert grades(report) == FIRST_GRADES
    assert report.json["trials"][0]["criteria"][0]["quote"] == "I wrote hello.txt"
    assert report.json["lift"][0]["delta"] == 0.5
    assert "<failure" in (project.root / "junit.xml").read_text()
    assert "farewell" in (project.out / "runs" / runs[0] / "report.html").read_text()


def test_it_compares(project, runs):
    compared = project.aes("compare", runs[1], runs[0], "--json")
    (regression,) = compared.json["regressions"]
    assert (compared.code, regression["scenario"], regression["after"]) == (1, "farewell", 0)


def test_it_regrades_without_its_scenario_files(project, runs):
    assert grades(project.aes("regrade", runs[0], "--json")) == FIRST_GRADES
    assert project.aes("verify").code == 0


def test_a_regrade_rebuilds_its_workspaces(project, runs):
    write_project(project.root)
    project.write("greet/evals/fixture/verify.sh", "grep Hello hello.txt\n")
    regraded = project.aes("regrade", runs[0], "greet", "--judge", JUDGE, "--json")
    assert grades(regraded)[:2] == [
        ("talk", "with", "fail", "checks"),
        ("talk", "without", "pass", None),
    ]


def test_it_resumes(project, runs):
    waiting = project.aes("resume", runs[2], "--json")
    (move,) = waiting.json["moves"]
    assert (waiting.code, move["role"]) == (4, "judge")
    assert move["brief_file"].startswith(str(project.out.resolve()))
    answer = ["--move", move["id"], "--reply", "-", "--json"]
    resumed = project.aes("resume", runs[2], *answer, stdin=json.dumps(MARKS))
    assert (resumed.code, grades(resumed)) == (0, FIRST_GRADES[:1])
    assert project.aes("verify").code == 0
