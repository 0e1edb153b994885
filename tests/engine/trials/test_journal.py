"""The journal's keys are stored, so a trial of an older release must find its work under them."""

import json
from pathlib import Path

from eval_sandbox.engine.trials.journal import Attempt, TrialJournal, judge_key
from eval_sandbox.model.evidence import Spend
from eval_sandbox.model.moves import Reply

RUNS = sorted((Path(__file__).parents[2] / "releases/format-1/runs").iterdir())


def keys(folder):
    return [json.loads(line)["key"] for line in (folder / "moves.jsonl").read_text().splitlines()]


def test_a_released_journal_is_read():
    journal = TrialJournal(RUNS[2] / "trials/0001-talk")
    assert journal.sandbox_root.get().startswith("/tmp/aes-format-1")
    assert not journal.start_is_broken()
    assert [journal.began.get(n) for n in (1, 2, 3)] == [True, True, None]
    assert [spend.role for spend in journal.spends.all()] == ["doer", "adversary", "doer"]
    assert (len(list(journal.turns.all())), len(list(journal.looks.all()))) == (2, 3)
    assert journal.attempt("adversary-2.1", 1).brief.startswith("You are")
    assert journal.host_requests.get(judge_key(2)).move.role == "judge"


def test_a_copied_conversation_leaves_the_sandbox_the_costs_and_unwanted_scores(tmp_path):
    (tmp_path / "new").mkdir()
    old = TrialJournal(tmp_path)
    old.sandbox_root.add("/gone")
    old.add_spend(Spend("doer", "agent", None))
    old.until_held.add(False, 1)
    old.changed_originals.add(["/a"], "/a")
    for step in (1, 10):
        old.add_attempt(judge_key(step), 1, Attempt("judge", "brief", Reply("reply")))
    copied = ["until-1", "originals//a", "judge-1/1"]
    assert keys(tmp_path) == ["box", "spent/0", *copied, "judge-10/1"]
    TrialJournal(tmp_path / "new").copy_conversation(old, [1])
    assert keys(tmp_path / "new") == copied
