import random
import shutil

from tests.support.runs import FIX, codex_like, write_scenario
from tests.support.soak import ONE_TRIAL, Soak, die_before_write


def test_runs_that_are_killed_at_random_resume_to_the_same_result(project):
    soak = Soak(project, random.Random(1))
    assert all(soak.kill_and_resume() for _ in range(4))


def test_a_run_that_is_killed_as_it_ends_is_recorded_once(project):
    soak = Soak(project, None, ONE_TRIAL)
    writes = soak.kill_before_write(0)
    for number in range(writes - 11, writes + 1):
        assert soak.kill_before_write(number) == number


def test_a_kill_does_not_forget_the_trials_that_an_outage_spoiled(project):
    write_scenario(project)
    body = f"[ -e {project.root}/in ] || fail 'status 401 Unauthorized'; {FIX}; finish 10"
    flags = ("--agent", codex_like(project, body), "--sandbox", "copy", "--trials", 2, "-j", 2)
    assert project.aes("run", "s.yaml", *flags).code == 3
    project.write("in")
    die_before_write(project, 10, "resume", "latest", "-j", 1)
    resumed = project.aes("resume", "latest", "--json").json
    assert [trial["verdict"] for trial in resumed["trials"]] == ["pass", "pass"]


def test_a_run_that_is_killed_as_an_outage_stops_it_still_owes_that_trial(project):
    write_scenario(project)
    body = f"[ -e {project.root}/in ] || fail 'status 401 Unauthorized'; {FIX}; finish 10"
    run = ("run", "s.yaml", "--agent", codex_like(project, body), "--sandbox", "copy")
    writes = die_before_write(project, 0, *run)
    shutil.rmtree(project.out)
    die_before_write(project, writes - 5, *run)
    assert list(project.out.glob("runs/*/trials/*/grade.json"))
    project.write("in")
    assert project.aes("resume", "latest", "--json").outcome == ("pass", None)


def test_a_failed_trial_gets_no_second_chance_from_its_judges_outage(project):
    write_scenario(project, criteria=["Is polite"])
    project.script("agent.sh", f"[ -e {project.root}/in ] && {FIX}; echo It is done now.")
    judge = codex_like(project, "fail 'status 401 Unauthorized'")
    run = ("run", "s.yaml", "--agent", "cmd:./agent.sh", "--judge", judge, "--sandbox", "copy")
    assert project.aes(*run, "--judge-all", "--json").json["stop"]["kind"] == "outage"
    project.write("in")
    assert project.aes("resume", "latest", "--json").outcome == ("fail", "checks")
