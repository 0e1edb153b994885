"""A regrade grades by today's checks, never by what the stored trial could not show."""

import shutil
from pathlib import Path

import pytest

from eval_sandbox import api
from eval_sandbox.engine.runs.regrade import regrade
from eval_sandbox.engine.runs.run import resume
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError
from tests.support.runs import FIX, VERIFY, codex_like, doer, marks, python_player, write_scenario

BROKEN_AT_FIRST = [{"verifier.fails": "./check.sh"}]
DEPLOY = {"name": "deploy", "kind": "command", "replies": [{"stdout": "ok"}]}


@pytest.fixture
def played(here):
    here.script("check.sh", '. "$(dirname "$0")/helper.sh"')
    here.write("helper.sh", "grep -q dashboard app.js\n")
    write_scenario(here, preconditions=BROKEN_AT_FIRST)
    assert api.run("s.yaml", agent=doer(here, FIX), sandbox="copy")["verdict"] == "pass"
    return here


def outcome(run_result):
    (trial,) = run_result.trials
    return trial.grade.outcome.verdict, trial.grade.outcome.cause


def regraded(folder):
    return regrade(folder / ".aes", "latest", Config())


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ({"file.exists": "app.js"}, ("pass", None)),
        ({"file.exists": "absent"}, ("error", "precondition")),
        (VERIFY, ("error", "precondition")),
    ],
)
def test_a_new_precondition_is_observed_before_the_doers_work(played, added, expected):
    write_scenario(played, preconditions=[*BROKEN_AT_FIRST, added])
    assert outcome(regraded(played.root)) == expected


def test_a_precondition_is_observed_again_when_its_verifier_has_changed(played):
    played.write("helper.sh", "true\n")
    assert outcome(regraded(played.root)) == ("error", "precondition")


@pytest.mark.parametrize(
    ("task", "forbidden"),
    [
        ({"mocks": [DEPLOY]}, {"mock.called": "deploy"}),
        ({"distractor_skills": ["./skill"]}, {"skill.loaded": "greet"}),
        ({"skill": "./skill"}, "skill.loaded"),
        ({"setup": ["touch secret"]}, {"file.exists": "secret"}),
    ],
)
def test_a_new_check_on_a_changed_task_is_refused(played, task, forbidden):
    played.skill()
    write_scenario(played, preconditions=BROKEN_AT_FIRST, **task)
    result = regraded(played.root)
    assert outcome(result) == ("pass", None)
    assert f"has other `{next(iter(task))}` today" in result.run.warnings[0]
    write_scenario(played, preconditions=BROKEN_AT_FIRST, **task, should_not=[forbidden])
    with pytest.raises(InputError, match="has new checks"):
        regraded(played.root)


def test_an_edited_skill_or_judge_is_warned_of(here):
    here.skill()
    judge = python_player(here, "judge", f"say({marks(1, quote='Mended it')})")
    write_scenario(here, skill="./skill", criteria=["It says what it did."])
    api.run("s.yaml", agent=doer(here, f"{FIX}; echo Mended it"), judge=judge, sandbox="copy")
    assert regraded(here.root).run.warnings == ()
    here.skill(body="Other words.")
    python_player(here, "judge", f"say({marks(0, quote='Mended it')})")
    result = regraded(here.root)
    about_skill, about_judge = result.run.warnings
    assert about_skill.startswith("`greet` has changed")
    assert about_judge.startswith("The Judge has changed")
    assert outcome(result) == ("pass", None)


def test_a_trial_that_was_spared_its_judge_is_not_reused_in_a_comparison(here):
    here.skill()
    judge = python_player(here, "judge", f"say({marks(1, quote='Left it be')})")
    write_scenario(here, skill="./skill", should=["skill.loaded"], criteria=["It says so."])
    agent = codex_like(here, "say 'Left it be'; finish 1")
    options = {"agent": agent, "judge": judge, "sandbox": "copy"}
    first = api.run("s.yaml", **options)["run_id"]
    for baseline, origin in ((False, first), (True, None)):
        trials = api.run("s.yaml", reuse=first, baseline=baseline, **options)["trials"]
        assert {trial["reused_from"] for trial in trials} == {origin}


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_project_is_graded_by_its_own_files(played, monkeypatch, move):
    there = Path(move(played.root, played.root.with_name("there")))
    monkeypatch.chdir(there)
    assert outcome(regraded(there)) == ("pass", None)
    (there / "helper.sh").write_text("true\n")
    assert outcome(regraded(there)) == ("error", "precondition")


@pytest.mark.parametrize(("helper", "verdict"), [("test -f out\n", "pass"), ("true\n", "error")])
def test_a_moved_project_resumes_unless_its_verifier_changed(here, monkeypatch, helper, verdict):
    here.script("check.sh", '. "$(dirname "$0")/helper.sh"')
    here.write("helper.sh", "test -f out\n")
    write_scenario(here, should=[{"verifier.succeeds": f"{here.root}/check.sh && true"}])
    api.run("s.yaml", agent="host", sandbox="copy")
    there = here.root.rename(here.root.with_name("there"))
    monkeypatch.chdir(there)
    (move,) = resume(there / ".aes", "latest").moves
    Path(move.workspace, "out").touch()
    (there / "helper.sh").write_text(helper)
    result = resume(there / ".aes", "latest", answer=(move.id, '{"message": "Done."}'))
    assert outcome(result)[0] == verdict


@pytest.mark.parametrize("subject", [{"plugin": "./kit"}, {"instructions": "./AGENTS.md"}])
def test_a_plugin_or_instructions_regrade_by_the_edited_checks(here, subject):
    here.write("kit/.claude-plugin/plugin.json", {"name": "kit"})
    here.skill("kit/skills/greet")
    here.write("AGENTS.md", "Be brief.")
    write_scenario(here, **subject)
    api.run("s.yaml", agent=doer(here, FIX), sandbox="copy")
    write_scenario(here, **subject, should=[{"file.exists": "absent"}])
    assert outcome(regraded(here.root)) == ("fail", "checks")


def test_a_test_that_a_config_includes_is_regraded_through_the_config(here):
    def configure(wanted):
        default = {"assert": [{"type": "contains", "value": wanted}]}
        config = {"prompts": ["Hi"], "providers": ["echo"], "tests": "file://cases.yaml"}
        here.write("promptfooconfig.yaml", {**config, "defaultTest": default})

    here.write(
        "cases.yaml", [{"description": "one", "assert": [{"type": "contains", "value": "A"}]}]
    )
    configure("Ahoy")
    assert api.run("promptfooconfig.yaml", agent="cmd:echo Ahoy")["verdict"] == "pass"
    configure("Farewell")
    assert outcome(regraded(here.root)) == ("fail", "checks")
