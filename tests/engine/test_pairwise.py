import json
import re
import sys
from pathlib import Path

import pytest

from eval_sandbox.grading.pairwise import Work, pair_briefs
from eval_sandbox.stats.rates import sign_test
from eval_sandbox.store.runs import RunStore
from tests.support import documents
from tests.support.chat_server import chat_server, completion, rejection
from tests.support.hosts import scripted_model

AGENT = """
found=$(ls -d "$PWD"/.*/skills/* 2>/dev/null | head -1)
if [ -n "$found" ]; then
  echo "Ahoy sailor" >greeting.txt
  echo "Using the pirate-talk skill."
  echo "Saved $PWD/greeting.txt (per $found/SKILL.md)"
else
  echo "$PLAIN" >greeting.txt
  echo "Saved $PWD/greeting.txt"
fi
"""
JUDGE = """
import json, sys
brief = sys.stdin.read()
a = brief.partition('of="B: ')[0]
choice = {"fair": "A" if "Ahoy" in a else "B"}.get(sys.argv[1], sys.argv[1])
print(json.dumps({"winner": choice, "reason": "it is"}))
"""


@pytest.fixture
def run(project):
    project.skill(name="pirate-talk")
    project.script("agent", AGENT)
    project.write("judge.py", JUDGE)

    def run(judge, *flags, plain="Hello"):
        checks = [{"file.created": {"path": "greeting.txt"}}]
        scenario = {"skill": "../skill", "prompt": "Greet", "env": {"PLAIN": plain}}
        project.write("tests/s.yaml", scenario | {"should": checks})
        judge = (
            judge if judge == "host" or ":" in judge else f"cmd:{sys.executable} judge.py {judge}"
        )
        players = ("--agent", "cmd:./agent", "--judge", judge)
        return project.aes("run", "tests", *players, "--baseline", "--pairwise", "--json", *flags)

    return run


def counts(result):
    (lift,) = result.json["lift"]
    return tuple(lift["preference"][name] for name in ("wins", "losses", "ties"))


def test_a_judge_that_always_answers_a_yields_only_ties(run):
    assert counts(run("A", "--trials", 3)) == (0, 0, 3)


def test_preferences_are_in_the_ledger_and_outlive_merge_regrade_and_reuse(project, run):
    assert run("fair", "--trials", 2, "--dry-run").json["max_moves"]["judge"] == 4
    for shard in "12":
        assert counts(
            run("fair", "--trials", 2, "--shard", f"{shard}/2", "--out", f"s/{shard}")
        ) == (1, 0, 0)
    assert counts(project.aes("merge", "s", "--json")) == (2, 0, 0)
    for again in (
        run("fair", "--trials", 2, "--reuse", "latest"),
        project.aes("regrade", "latest", "--json"),
    ):
        assert counts(again) == (2, 0, 0)
        journals = list(project.out.glob(f"runs/{again.json['run_id']}/pairs/*/moves.jsonl"))
        assert [b"spent/" in journal.read_bytes() for journal in journals] == [False] * 4
    assert project.aes("verify").code == 0
    journals[0].write_text("")
    assert project.aes("verify").code == 1


def test_an_invalid_reply_counts_for_nobody_and_is_named(run):
    result = run("C")
    assert counts(result) == (0, 0, 0)
    assert "is not counted" in result.json["warnings"][-1]


def test_the_host_judges_both_orders_and_a_refused_reply_loses_nothing(project, run):
    result = run("host")
    moves = result.json["moves"]
    assert (result.code, [move["role"] for move in moves]) == (4, ["judge", "judge"])
    for move in moves:
        brief = Path(move["brief_file"]).read_text()
        winner = "A" if "Hello" in brief.partition('of="B: ')[0] else "B"
        answer = ("resume", "latest", "--move", move["id"], "--reply", "-", "--json")
        assert project.aes(*answer, stdin='{"winner": "both"}').code == 2
        result = project.aes(*answer, stdin=json.dumps({"winner": winner, "reason": "plain"}))
    assert (result.code, counts(result)) == (0, (0, 1, 0))
    assert project.aes("verify").code == 0


def test_neither_paths_nor_the_name_nor_the_order_tell_the_arm(project, run):
    store = RunStore(project.out)

    def briefs(plain):
        result = run("A", plain=plain).json
        works = [Work(store.evidence(result["run_id"], trial["id"])) for trial in result["trials"]]
        assert "pirate-talk/SKILL.md" in works[0].evidence.turns[0].reply.text
        scenario = store.run(result["run_id"]).cases[0].scenario
        texts = [brief.text for brief in pair_briefs(scenario, *works)]
        assert texts == [brief.text for brief in pair_briefs(scenario, *reversed(works))]
        sent = sorted(project.out.glob(f"runs/{result['run_id']}/pairs/*/moves.jsonl"))
        lines = [json.loads(file.read_text().splitlines()[-1]) for file in sent]
        assert [line["value"]["brief"] for line in lines] == texts
        return texts

    for text in briefs("Hello"):
        assert not re.search(r"(?i)pirate|skill|without|\barm\b|/tmp|workspace", text)
    # Where the work is the same, the two sides are the same to the byte.
    first, second = briefs("Ahoy sailor")
    assert first == second


def test_a_chat_judge_sees_pictures_and_stops_at_a_cap_or_an_outage(project, run):
    project.script(
        "agent", f"cp {project.write('in.bin', documents.pdf('Figures'))} a.pdf; echo ok"
    )
    with chat_server() as server:
        project.env |= server.env
        server.answers = [
            completion('{"winner": "B"}'),
            rejection(401),
            completion('{"winner": "B"}'),
        ]
        capped = run("openai:m", "--max-tokens", 50, "--sandbox", "copy")
        assert (capped.code, capped.json["stop"]["kind"]) == (4, "cap")
        assert project.aes("resume", "latest").code == 4
        refused = project.aes("resume", "latest", "--max-tokens", 900, "--json")
        assert refused.json["stop"]["kind"] == "outage"
        result = project.aes("resume", "latest", "--json")
    assert (counts(result), result.json["spent"]["tokens"]) == ((0, 0, 1), 214)
    assert len(server.requests) == 3
    sent = json.dumps(server.requests[0].body)
    assert (sent.count("data:image/png"), sent.count("Figures")) == (2, 2)
    assert project.aes("verify").code == 0


@pytest.mark.slow
def test_a_host_cli_judges_pairs(project, run):
    run("A", "--dry-run")
    with scripted_model(project, '{"winner": "A", "reason": "first"}', "claude") as model:
        players = ("--agent", "cmd:./agent", "--judge", "claude")
        result = model.aes("run", "tests", *players, "--baseline", "--pairwise", "--json")
    assert (counts(result), len(model.answered)) == ((0, 0, 1), 2)


@pytest.mark.parametrize(("wins", "losses", "p"), [(0, 0, 1), (6, 0, 1 / 32), (1, 9, 22 / 1024)])
def test_the_sign_test_is_two_sided(wins, losses, p):
    assert sign_test(wins, losses) == p
