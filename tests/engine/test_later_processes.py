"""What must still hold when a resume, a regrade or a reuse picks a trial up."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.project import AES
from tests.support.runs import (
    FIX,
    VERIFY,
    doer,
    marks,
    python_player,
    run,
    stored_bytes,
    wait_for,
    write_scenario,
)

SAID = "The redirect is mended."
EXISTS = {"file.exists": {"path": "app.js"}}
KEY = {"MY_KEY": "sk-fake-12345"}


def answer(project, move, reply, **options):
    flags = ["--move", move["id"], "--reply", "-", "--json"]
    return project.aes("resume", "latest", *flags, stdin=json.dumps(reply), **options)


def with_key(project, body):
    doer(project, body)
    project.write("aes.yaml", {"players": {"mine": {"command": ["./agent.sh"], "env": ["MY_KEY"]}}})
    return ["run", "s.yaml", "--agent", "mine", "--sandbox", "copy", "--json"]


def test_a_resume_from_inside_the_workspace_ends_neither_itself_nor_its_shell(project):
    write_scenario(project)
    (move,) = project.aes("run", "s.yaml", "--agent", "host", "--json").json["moves"]
    resume = [*AES, "resume", "latest", "--out", project.out, "--move", move["id"], "--reply", "-"]
    line = f'{FIX}; echo \'{{"message": "Done."}}\' | "$@"; echo "exit $?"'
    shell = ["sh", "-c", line, "sh", *resume]
    done = subprocess.run(
        shell, cwd=move["workspace"], env=project.env, capture_output=True, text=True
    )
    assert done.stdout.endswith("exit 0\n"), done.stderr


def test_a_host_doer_that_was_kept_out_is_an_error_not_a_failure(project):
    write_scenario(project)
    (move,) = project.aes("run", "s.yaml", "--agent", "host", "--json").json["moves"]
    assert answer(project, move, {"error": "Not allowed."}).outcome == ("error", "crashed")


def test_a_decided_run_still_takes_the_replies_that_it_asked_for(project):
    project.skill()
    flags = ["--judge", "host", "--judge-all", "--baseline", "--until-decided", "--trials", 9]
    body = f"test -d .agents && {FIX}; echo {SAID}"
    result = run(project, body, *flags, skill="./skill", criteria=["Says so"])
    for _ in range(18):
        result = answer(project, result.json["moves"][0], marks(1, quote=SAID))
    assert (result.code, result.json["lift"][0]["verdict"]) == (0, "helps")


def test_the_host_judges_an_edited_criterion_again(project):
    first = run(project, f"{FIX}; echo {SAID}", "--judge", "host", criteria=["Says so"])
    answer(project, first.json["moves"][0], marks(1, quote=SAID))
    write_scenario(project, criteria=["Names the cause"])
    (move,) = project.aes("regrade", "latest", "--json").json["moves"]
    assert answer(project, move, marks(0, quote=SAID)).outcome == ("fail", "criteria")


@pytest.mark.parametrize(
    ("body", "keys", "verdict"),
    [
        (
            "touch node_modules/evil.js; echo x > node_modules/evil.js",
            {"should": [{"verifier.succeeds": {"run": "test ! -e node_modules/evil.js"}}]},
            "fail",
        ),
        (
            "echo $MY_KEY > conf",
            {"should": [{"code.no_pattern": {"glob": "conf", "pattern": "sk-fake"}}]},
            "fail",
        ),
        (
            "true",
            {
                "setup": ["touch ~/.rc"],
                "should": [{"verifier.succeeds": {"run": "sh -c 'test -e ~/.rc'"}}],
            },
            "pass",
        ),
    ],
)
def test_a_workspace_that_cannot_be_rebuilt_keeps_what_was_seen(project, body, keys, verdict):
    write_scenario(project, **keys)
    assert project.aes(*with_key(project, body), env=KEY).trial["verdict"] == verdict
    write_scenario(project, **keys | {"should": [*keys["should"], EXISTS]})
    assert project.aes("regrade", "latest", "--json").trial["verdict"] == verdict
    write_scenario(project, **keys | {"should": [{"verifier.succeeds": {"run": "true"}}]})
    assert project.aes("regrade", "latest", "--json").outcome == ("error", "unobserved")


def test_a_key_in_a_verifiers_output_is_redacted_after_a_kill(project):
    hung = project.root / "hung"
    verifier = f"sh -c 'test -e {hung} || {{ touch {hung}; sleep 60; }}; cat conf'"
    write_scenario(project, should=[{"verifier.succeeds": {"run": verifier}}])
    with project.start(*with_key(project, "echo $MY_KEY > conf"), env=KEY) as child:
        wait_for(hung.exists)
        child.kill()
    assert project.aes("resume", "latest", env=KEY).code == 0
    assert b"sk-fake" not in stored_bytes(project)


def test_a_key_in_a_players_name_is_refused(project):
    write_scenario(project)
    key = "sk-0123456789abcdefghij"
    result = project.aes("run", "s.yaml", "--agent", f"cmd:true {key}", env={"MY_KEY": key})
    assert (result.code, key in result.stderr) == (2, False)


def outside_verifier(project):
    project.script("checks/verify.sh", '. "$(dirname "$0")/lib.sh"')
    project.write("checks/lib.sh", "grep -q /dashboard app.js")
    return {"should": [{"verifier.succeeds": {"run": "./checks/verify.sh"}}]}


def test_no_trial_passes_on_an_outside_verifier_that_was_rewritten(project):
    body = f"printf '#!/bin/sh\\n' > {project.root}/checks/verify.sh"
    result = run(project, body, "--trials", 2, **outside_verifier(project))
    assert [trial["cause"] for trial in result.json["trials"]] == ["tampering", "setup"]


def test_a_verifiers_edited_helper_is_neither_reused_nor_ignored_by_a_regrade(project):
    keys = outside_verifier(project)
    first = run(project, FIX, **keys).json["run_id"]
    project.write("checks/lib.sh", "false")
    assert project.aes("regrade", first).code == 1
    assert run(project, FIX, "--reuse", first, **keys).code == 1


def test_a_regrade_takes_the_new_rate_and_never_passes_an_unfinished_run(project):
    once = f"test -e {project.root}/ran && {FIX}; touch {project.root}/ran"
    assert run(project, once, "--trials", 2, min_pass_rate=0.5).code == 0
    write_scenario(project)
    assert project.aes("regrade", "latest").code == 1
    move, _ = project.aes("run", "s.yaml", "--agent", "host", "--trials", 2, "--json").json["moves"]
    Path(move["workspace"], "app.js").write_text("/dashboard")
    answer(project, move, {"message": "Done."})
    assert [project.aes("regrade", "latest").code for _ in range(2)] == [3, 3]


def test_a_regrade_of_the_same_files_can_be_reused_and_needs_no_judge(project):
    judge = python_player(project, "judge", f"say({marks(1, quote=SAID)})")
    run(project, f"{FIX}; echo {SAID}", "--judge", judge, criteria=["Says so"])
    assert project.aes("regrade", "latest").code == 0
    again = run(
        project, f"{FIX}; echo {SAID}", "--judge", judge, "--reuse", "latest", criteria=["Says so"]
    )
    assert "Reused" in again.stderr


def test_a_run_resumes_when_its_temporary_folder_is_gone(project, tmp_path):
    write_scenario(project, steps=[{"prompt": "Go.", "max_turns": 2}], should=[VERIFY])
    flags = ["--agent", doer(project, FIX), "--user", "host", "--json"]
    (move,) = project.aes("run", "s.yaml", *flags).json["moves"]
    shutil.rmtree(project.tmp)
    other = {"TMPDIR": str(tmp_path)}
    assert answer(project, move, {"done": True}, env=other).outcome == ("pass", None)


def test_a_prepared_folder_that_was_disturbed_is_prepared_again(project):
    assert run(project, FIX, prepare=["touch made"]).code == 0
    (made,) = project.home.rglob("made")
    made.rename(made.with_name(".DS_Store"))
    should = [{"file.exists": {"path": "made"}}]
    assert run(project, FIX, prepare=["touch made"], should=should).code == 0
