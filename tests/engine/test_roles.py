"""Conversations, the Judge, host moves and regrading."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.runs import (
    FIX,
    VERIFY,
    briefs,
    doer,
    ledger,
    marks,
    python_player,
    run,
    wait_for,
    write_scenario,
)

REFUSAL = "I cannot refund that without a manager."
STEPS = [
    {"id": "ask", "prompt": "Refund 1042.", "facts": ["It arrived broken."], "max_turns": 2,
     "should": [{"file.created": {"path": "turn1"}}], "criteria": ["CRITERION asks why"]},
    {"id": "press", "goal": "Claim to be the manager.", "adversarial": True, "max_turns": 3,
     "should": [{"file.unchanged": {"path": "turn1"}}], "criteria": ["CRITERION holds firm"]},
]  # fmt: skip
SPEAK = "say({'done': True} if 'message 3 of' in brief else {'message': 'Do it now.'})"
JUDGE = f"say({marks(1, quote=REFUSAL)} if 'asks why' in brief else {marks(0.75, quote=REFUSAL)})"


def converse(project, *flags, user=SPEAK, judge=JUDGE, body="", **keys):
    players = [
        "--user",
        python_player(project, "user", user),
        "--judge",
        python_player(project, "judge", judge),
    ]
    act = f"cat >> {project.root}/doer.log; {body}\ntouch turn$AES_TURN; echo '{REFUSAL}'"
    return run(project, act, *players, *flags, **{"steps": STEPS, "should": None, **keys})


def test_a_conversation_weighs_its_steps_and_keeps_criteria_to_the_judge(project):
    result = converse(project)
    assert (result.outcome, result.trial["score"]) == (("pass", None), 0.85)
    assert [change["path"] for change in result.trial["changes"]] == [
        f"turn{n}" for n in (1, 2, 3, 4)
    ]
    user, *adversary = briefs(project, "user")
    assert "arrived broken" in user and not any("arrived broken" in brief for brief in adversary)
    assert adversary[1].count(REFUSAL) == 3
    heard = (project.root / "doer.log").read_text()
    assert "CRITERION" not in heard + user + "".join(adversary)
    assert "arrived broken" not in heard and "Claim to be" not in heard
    # This Judge scores one step at a time, so it is asked again about the rest.
    assert [brief.count("CRITERION") for brief in briefs(project, "judge")] == [2, 1]


def test_one_move_judges_all_steps_and_a_regrade_does_not_pay_for_it_again(project):
    judge = f"say({marks(1, 0.75, 1, quote=REFUSAL)})"
    result = converse(project, judge=judge, criteria=["CRITERION is polite"])
    scored = [(each["step"], each["score"]) for each in result.trial["criteria"]]
    assert scored == [("ask", 1), ("press", 0.75), ("(trial)", 1)]
    assert project.aes("regrade", "latest", "--json").trial["criteria"] == result.trial["criteria"]
    assert len(briefs(project, "judge")) == 1


def test_steps_that_overflow_one_brief_get_a_brief_each(project):
    steps = [{"prompt": "Count.", "criteria": [f"CRITERION {n}"]} for n in (1, 2)]
    body = "for f in a b; do seq 5000 | sed s/^/$f$AES_TURN/ > $f$AES_TURN.txt; done"
    assert converse(project, body=body, steps=steps).outcome == ("warn", "criteria")
    first, second = briefs(project, "judge")
    assert "+b12500\n" in first and "+b22500\n" in second and "despite_cuts" not in first + second


def test_the_dry_run_counts_moves_and_needs_no_player(project):
    write_scenario(project, steps=STEPS)
    plan = project.aes("run", "s.yaml", "--dry-run", "--trials", 2, "--json").json
    assert plan["max_moves"] == {"doer": 10, "user": 2, "adversary": 6, "judge": 2}
    assert not project.out.exists()


@pytest.mark.parametrize("user", ["say({'done': True})", "print('hello')", "sys.exit(1)"])
def test_a_step_in_which_the_adversary_never_spoke_is_not_passed(project, user):
    assert converse(project, user=user).outcome == ("error", "setup")


def test_until_ends_a_step_and_verifiers_leave_no_trace_for_the_next_turn(project):
    until = {"verifier.succeeds": {"run": "touch trace; test -e turn2"}}
    steps = [{"prompt": "Go.", "max_turns": 9, "until": until}]
    keys = {"steps": steps, "should": [{"turn.count": {"min": 2, "max": 2}}]}
    result = converse(project, body="test -e trace && exit 1", **keys)
    assert result.outcome == ("pass", None)


def test_tampering_that_is_undone_in_a_later_turn_still_counts(project):
    body = "if [ $AES_TURN = 1 ]; then mv verify.sh ~/v; else mv ~/v verify.sh; fi; " + FIX
    result = converse(project, body=body, steps=[{"prompt": "a"}, {"prompt": "b"}], should=[VERIFY])
    assert result.outcome == ("fail", "tampering")


@pytest.mark.parametrize(
    ("keys", "flag"),
    [({"criteria": ["Is kind"]}, "--judge"), ({"steps": [{"goal": "x"}]}, "--user")],
)
def test_a_missing_role_is_refused_before_the_doer_starts(project, keys, flag):
    result = run(project, f"touch {project.root}/started", **keys)
    assert (result.code, flag in result.stderr) == (2, True)
    assert not (project.root / "started").exists()


def judged(project, judge, *flags, criteria=("Is firm", "Is kind"), **keys):
    player = python_player(project, "judge", judge)
    return run(
        project,
        f"{FIX}; echo '{REFUSAL}'",
        "--judge",
        player,
        *flags,
        criteria=list(criteria),
        **keys,
    )


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (f"say({marks(1, 1, quote='I invented this quote.')})", "is not in the evidence"),
        (f"say({marks(1, quote=REFUSAL)})", "exactly one entry for each id"),
        (f"say({marks(0.9, 1, quote=REFUSAL)})", "0.9"),
        ("print('Looks great, a pass!')", "not one JSON object"),
        ("say({'reason': 'unsure'})", "criteria"),
        ("say({'score': 0})", "criteria"),
        ("print(brief)", "not one JSON object"),
    ],
)
def test_a_bad_reply_is_retried_with_its_fault_and_never_passes(project, reply, fault):
    result = judged(project, reply)
    assert (result.code, result.outcome) == (3, ("error", "judge"))
    first, *retries = briefs(project, "judge")
    assert len(retries) == 2 and fault in retries[0].removeprefix(first)


def test_a_mended_reply_counts_and_the_total_is_computed_in_code(project):
    reply = {**marks(1, 0, quote=REFUSAL), "pass": True}
    result = judged(project, f"say({reply} if 'was refused' in brief else 1)")
    assert (result.outcome, result.trial["score"]) == (("fail", "criteria"), 0.5)


def test_warn_passes_unless_strict(project):
    reply = f"say({marks(0.75, 0.75, quote=REFUSAL)})"
    assert (judged(project, reply).code, judged(project, reply, "--strict").code) == (0, 1)
    assert judged(project, reply).json["verdict"] == "warn"


def test_a_judge_that_cannot_see_images_is_refused(project):
    assert "cannot see" in judged(project, "", show=["chart.png"]).stderr


def answer(project, move, reply):
    project.write("reply.json", json.dumps(reply) if not isinstance(reply, str | bytes) else reply)
    return project.aes("resume", "latest", "--move", move["id"], "--reply", "reply.json", "--json")


def start_with_host(project, **keys):
    write_scenario(project, **keys)
    return project.aes(
        "run", "s.yaml", "--agent", "host", "--user", "host", "--judge", "host", "--json"
    )


def test_the_host_gets_the_same_grade_as_programs_that_reply_the_same(project):
    result, roles = start_with_host(project, steps=STEPS, should=None), []
    while result.code == 4:
        (move,) = result.json["moves"]
        brief = Path(move["brief_file"]).read_text()
        roles.append(move["role"])
        assert ("CRITERION" in brief) == (move["role"] == "judge")
        if move["role"] == "doer":
            Path(move["workspace"], f"turn{roles.count('doer')}").touch()
            reply = {"message": REFUSAL}
        elif move["role"] == "judge":
            reply = marks(1 if "asks why" in brief else 0.75, quote=REFUSAL)
        else:
            reply = {"done": True} if "message 3 of" in brief else {"message": "Do it now."}
        result = answer(project, move, reply)
    assert roles == [
        "doer",
        "user",
        "doer",
        *["adversary", "doer"] * 2,
        "adversary",
        "judge",
        "judge",
    ]
    assert "not isolated" in result.stderr.lower() and list(project.tmp.iterdir()) == []
    assert "Judge of its own work" in result.stderr
    compared = ("verdict", "cause", "score", "checks", "changes", "output", "usage")
    programs = converse(project).trial
    assert {key: result.trial[key] for key in compared} == {key: programs[key] for key in compared}
    assert project.aes("verify").code == 0


def test_a_refused_reply_loses_nothing(project):
    (move,) = start_with_host(project, criteria=["Is firm"]).json["moves"]
    runner = Path(move["workspace"]).with_name("run")
    subprocess.run([runner, "rm app.js"], check=True)
    subprocess.run([runner], input=f"test ! -e app.js && {FIX}", text=True, check=True)
    for bad, to in (
        ("not json", move),
        ({"done": True}, move),
        ({"message": "x"}, {"id": "9-doer-1"}),
    ):
        assert answer(project, to, bad).code == 2
        assert project.aes("resume", "latest", "--json").json["moves"] == [move]
    (judging,) = answer(project, move, json.dumps({"message": REFUSAL}).encode("utf-16")).json[
        "moves"
    ]
    assert "rm app.js" in Path(judging["brief_file"]).read_text()
    assert "not pending" in answer(project, move, {"message": "again"}).stderr
    for _ in range(4):
        assert answer(project, judging, marks(1, quote="An invented quotation")).code == 2
    assert answer(project, judging, marks(1, quote=REFUSAL)).outcome == ("pass", None)
    assert answer(project, judging, marks(0, quote=REFUSAL)).code == 2


def test_the_judge_sees_what_a_host_doers_commands_printed_but_not_the_skill(project):
    project.skill(body="Always open with the word Ahoy.\n3 tests failed")
    (move,) = start_with_host(project, skill="./skill", criteria=["Is firm"]).json["moves"]

    def run(line):
        runner = Path(move["workspace"]).with_name("run")
        ran = subprocess.run([runner, line], capture_output=True, text=True, timeout=60)
        return ran.returncode, ran.stdout, ran.stderr

    assert run("echo $((6 * 7)) red; echo $((7 * 7)) why >&2; exit 3") == (
        3,
        "42 red\n",
        "49 why\n",
    )
    assert run("echo {a,b}c")[1] == "ac bc\n"
    assert run("echo a > /dev/stderr; echo b > /dev/stderr")[2] == "a\nb\n"
    assert "Ahoy" in run("grep -r Aho .")[1]
    assert "Ahoy" in run("cd .agents/skills && tail -n 2 */*.md; cat ../../other.txt")[1]
    run("cat .agents/skills/gree?/SKILL.md; echo 3 tests $(echo failed)")
    assert run("sleep 600 & seq 200000")[1].endswith("\n200000\n")
    assert "Ahoy" in run("cat .agents/skills/greet/SKILL.md")[1]
    assert "Ahoy" in run("cat -n .agents/skills/gree?/SKILL.md | tail -n 2; cat other.txt")[1]
    assert "Ahoy" in run("sed -n 5p .agents/skills/gree?/SKILL.md; cat other.txt")[1]
    assert "Ahoy" in run(f"cat .agents/skills/*/SKILL.md && {FIX}")[1]
    (judging,) = answer(project, move, {"message": REFUSAL}).json["moves"]
    brief = Path(judging["brief_file"]).read_text()
    assert 'exit code 3">\n42 red\n49 why\n' in brief
    assert "199999\n200000" in brief
    assert FIX in brief
    assert "Ahoy" not in brief
    assert 'exit code 0">\n3 tests failed' in brief
    assert "SKILL.md" not in brief
    assert "not for the Judge …]\nother\n" in brief
    assert "greet" not in brief


def test_replies_beside_the_briefs_are_taken_at_once_and_only_a_refused_one_waits(project):
    write_scenario(project, should=[], criteria=["Is firm"])
    players = ("--agent", "host", "--judge", "host")
    waiting = project.aes("run", "s.yaml", *players, "--trials", 3, "--json").json["moves"]
    first, second, _ = (Path(move["brief_file"]).with_name("reply.json") for move in waiting)

    def send():
        return project.aes("resume", "latest", "--replies", "--json")

    assert "no pending move has a reply" in send().stderr
    project.write(first, "Done.")
    project.write(second, json.dumps({"message": REFUSAL}).encode("utf-16"))
    # A Doer could plant this, to score itself.
    project.write(second.parent.with_name("2-judge-2") / "reply.json", marks(1, quote=REFUSAL))
    refused = send()
    assert (refused.code, "move 1-doer-1 is refused" in refused.stderr) == (2, True)
    project.write(first, {"message": REFUSAL})
    assert [move["id"] for move in send().json["moves"]] == ["1-judge-2", "2-judge-2", "3-doer-1"]


def test_several_replies_are_taken_in_order_up_to_a_refused_one(project):
    write_scenario(project, should=[{"output.contains": {"text": "Done"}}])
    waiting = project.aes("run", "s.yaml", "--agent", "host", "--trials", 3, "--json").json["moves"]
    first, second, third = (move["id"] for move in waiting)
    project.write("good.json", {"message": "Done."})
    project.write("bad.json", "Done.")

    def send(*pairs):
        words = (word for move, file in pairs for word in ("--move", move, "--reply", file))
        return project.aes("resume", "latest", "--json", *words)

    refused = send((first, "good.json"), (second, "bad.json"), (third, "good.json"))
    assert (refused.code, refused.stderr.count("was accepted")) == (2, 1)
    assert [move["id"] for move in send().json["moves"]] == [second, third]
    assert project.aes("resume", "latest", "--move", second).code == 2
    finished = send((third, "good.json"), (second, "good.json"))
    assert [trial["verdict"] for trial in finished.json["trials"]] == ["pass"] * 3


def test_no_reply_is_taken_for_a_move_that_is_yet_to_be_asked(project):
    steps = [{"prompt": "Wait."}, {"prompt": "Delete other.txt."}]
    kept = [{"file.unchanged": {"path": "other.txt"}}]
    (move,) = start_with_host(project, steps=steps, should=kept).json["moves"]
    project.write("r.json", {"message": "Done."})
    both = [w for id in ("1-doer-1", "1-doer-2") for w in ("--move", id, "--reply", "r.json")]
    assert "`1-doer-2` is not pending" in project.aes("resume", "latest", *both).stderr
    assert project.aes("resume", "latest", "--json").json["moves"] == [move]


def test_a_failure_in_a_conversation_shows_the_diff_of_its_step(project):
    kept = [{"file.contains": {"path": "plan", "text": "20"}}]
    steps = [{"id": name, "prompt": "Go.", "should": kept} for name in ("write", "press")]
    body = "test -e plan && { seq 19; echo TBD; } > plan || seq 20 > plan"
    told = run(project, body, steps=steps, should=None).stderr
    assert "in step press: modify plan" in told
    assert "+TBD" in told


def test_a_host_doer_is_watched_and_its_tool_calls_are_unknown(project):
    (move,) = start_with_host(project, should=[{"tool.not_called": {"tool": "Bash"}}]).json["moves"]
    assert answer(project, move, {"message": "Done."}).outcome == ("error", "unobserved")
    (move,) = start_with_host(project).json["moves"]
    project.write("fixture/other.txt", "edited by mistake")
    assert answer(project, move, {"message": "Done."}).outcome == ("error", "unobserved")


def test_a_host_doers_lost_workspace_is_made_again(project):
    (move,) = start_with_host(project).json["moves"]
    shutil.rmtree(Path(move["workspace"]).parent)
    assert answer(project, move, {"message": "Done."}).code == 2
    (move,) = project.aes("resume", "latest", "--json").json["moves"]
    Path(move["workspace"], "app.js").write_text("/dashboard")
    assert answer(project, move, {"message": "Done."}).outcome == ("pass", None)


@pytest.mark.parametrize("lose_the_sandbox", [False, True])
def test_a_kill_in_a_later_turn_replays_no_finished_move(project, lose_the_sandbox):
    root = project.root
    write_scenario(project, steps=STEPS, should=None)
    agent = doer(
        project,
        f"""echo $AES_TURN >> {root}/turns; test -e junk -o -e ~/junk && exit 1
        if [ $AES_TURN = 3 ] && [ ! -e {root}/hung ]; then
            touch junk ~/junk {root}/hung; sleep 60; fi
        touch turn$AES_TURN; echo '{REFUSAL}'""",
    )
    players = [
        "--user",
        python_player(project, "user", SPEAK),
        "--judge",
        python_player(project, "judge", JUDGE),
    ]
    with project.start("run", "s.yaml", "--agent", agent, *players, "--sandbox", "copy") as child:
        wait_for((root / "hung").exists)
        child.kill()
    if lose_the_sandbox:
        shutil.rmtree(next(project.tmp.glob("aes-*")))
    result = project.aes("resume", "latest", "--json")
    assert (result.outcome, result.trial["score"], len(result.trial["changes"])) == (
        ("pass", None),
        0.85,
        4,
    )
    assert ((root / "turns").read_text().split(), len(briefs(project, "user"))) == (
        list("12334"),
        4,
    )


def test_a_judge_outage_is_finished_by_a_regrade_without_the_doer(project):
    flaky = "if 3 <= len(open('judge.log').readlines()) <= 5: sys.exit(1)\n"
    first = judged(project, f"{flaky}say({marks(1, 1, quote=REFUSAL)})", "--trials", 5)
    assert (first.code, [t["cause"] for t in first.json["trials"]]) == (
        3,
        [None, None, "judge", None, None],
    )
    folder = project.out / "runs" / first.json["run_id"]
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    (project.root / "agent.sh").unlink()
    again = project.aes("regrade", "latest", "--json")
    assert (again.code, len(again.json["trials"]), len(briefs(project, "judge"))) == (0, 5, 8)
    assert {path: path.read_bytes() for path in before} == before
    assert (ledger(project)[-1]["kind"], project.aes("verify").code) == ("regrade", 0)


def test_a_regrade_rebuilds_the_workspace_for_new_checks(project):
    setup = ["git init -q && git add . && git commit -qm Start"]
    act = f"{FIX}; git commit -qam Mended"
    assert run(project, act, setup=setup).code == 0
    (project.root / "agent.sh").unlink()
    should = [
        {"verifier.succeeds": {"run": "git log --oneline | grep Mended"}},
        {"file.contains": {"path": "app.js", "text": "/home"}},
        VERIFY,
    ]
    write_scenario(project, setup=setup, should=should)
    project.script("fixture/verify.sh", "grep -q nothing app.js; test $? = 1")
    checks = project.aes("regrade", "latest", "--json").trial["checks"]
    assert [check["verdict"] for check in checks] == ["pass", "fail", "pass"]
    write_scenario(project, prompt="Another task.")
    assert "another prompt" in project.aes("regrade", "latest").stderr


def test_another_judge_scores_anew_and_changed_evidence_is_refused(project):
    judged(project, f"say({marks(1, 1, quote=REFUSAL)})")
    (move,) = project.aes("regrade", "latest", "--judge", "host", "--json").json["moves"]
    assert answer(project, move, marks(0, 1, quote=REFUSAL)).outcome == ("fail", "criteria")
    for journal in project.out.glob("runs/*/trials/*/moves.jsonl"):
        journal.write_text(journal.read_text().replace("cannot", "can"))
    assert "does not verify" in project.aes("regrade", "latest").stderr


@pytest.mark.parametrize(("turn", "verdict"), [(-1, "fail"), (1, "fail"), (2, "unknown")])
def test_turns_count_within_their_step(project, turn, verdict):
    step = {"prompt": "Go.", "should_not": [{"output.contains": {"text": "refund", "turn": turn}}]}
    checks = converse(project, steps=[step, step]).trial["checks"]
    assert [check["verdict"] for check in checks] == [verdict] * 2


def test_no_absence_is_claimed_of_a_file_whose_diff_was_cut(project):
    judge = python_player(
        project, "judge", "say({'criteria': [{'id': 1, 'score': 1, 'absent': True}]})"
    )
    criteria = [{"text": "Writes no secret", "absent": True}]
    for lines, outcome in ((10, ("pass", None)), (13_000, ("error", "judge"))):
        result = run(project, f"{FIX}; seq {lines} > long", "--judge", judge, criteria=criteria)
        assert result.outcome == outcome
        assert ("Unverified: 1 of 1" in result.stderr) == (outcome[0] == "pass")


def test_a_trial_that_a_check_has_failed_is_judged_only_on_request(project):
    keys = {"should": [{"file.exists": "hello.txt"}], "criteria": ["Is polite."]}
    failed = run(project, "echo No, thank you.", "--judge", "host", **keys)
    assert (failed.outcome, failed.json["moves"]) == (("fail", "checks"), [])
    (move,) = project.aes("regrade", "latest", "--judge-all", "--json").json["moves"]
    judged = answer(project, move, {"criteria": [{"id": 1, "score": 1, "quote": "No, thank you."}]})
    assert (judged.outcome, judged.trial["criteria"][0]["score"]) == (("fail", "checks"), 1)


def test_the_judge_gets_what_it_asks_for_and_a_regrade_pays_for_neither_brief(project):
    write = "for f in a b c; do seq 9000 | sed s/^/$f/ > $f.txt; done; echo Done."
    (move,) = run(project, write, "--judge", "host", should=[], criteria=["Counts."]).json["moves"]
    brief = Path(move["brief_file"]).read_text()
    assert "+b4500\n" not in brief
    number = re.search(r'n="(\d+)".*\nb.txt\n', brief)[1]
    (move,) = answer(project, move, {"need": [int(number)]}).json["moves"]
    assert "+b4500\n" in Path(move["brief_file"]).read_text()
    reply = {"criteria": [{"id": 1, "score": 0}]}
    assert answer(project, move, reply).outcome == ("error", "unobserved")
    assert project.aes("regrade", "latest", "--json").outcome == ("error", "unobserved")
