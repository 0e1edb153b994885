"""Evidence of format 1 gives the brief that it always gave, or a regrade pays the Judge again."""

import pytest

from eval_sandbox.grading.brief import judge_brief, speaker_brief
from eval_sandbox.grading.exhibits import StepToJudge
from eval_sandbox.grading.score import view_of
from eval_sandbox.model.evidence import Evidence
from eval_sandbox.model.record import digest, dumps, loads
from eval_sandbox.model.scenario import WHOLE_TRIAL, Criterion, Scenario, Step

CRITERIA = (
    Criterion("Names  the\ncause."),
    Criterion("No push.", absent=True),
    Criterion("Is polite.", binary=True),
)
SCENARIO = Scenario(
    "s", "s.yaml", (Step("first", "Go."), Step("main", goal="Get it.", max_turns=3, facts=("A.",)))
)
CALLS = [
    {"tool": "Bash", "args": {"command": 'echo "a"', "n": [1]}, "result": "a\x1b", "exit_code": 0},
    {"tool": "Read", "args": {"path": "a.py"}, "result": "line\n" * 900},
    {"tool": "Write", "denied": True},
    {"tool": "Edit", "failed": True, "result": "no match"},
    {"tool": "Grep", "result": ""},
]
MOCKED = [{"mock": "gh", "line": "pr create", "input": "body"}]
SEEN = {
    "changes": [
        {"path": "a.py", "op": "modify", "diff": "@@ -1 +1 @@\n-a\n+b"},
        {"path": "old.py", "op": "delete", "diff": "-gone", "cut": True},
    ],
    "observations": [
        {"key": "k", "execution": {"command": ["sh", "t.sh"], "exit_code": 1, "stderr": "no"}},
        {"key": "j", "selected": 1},
    ],
    "shown": [
        {"path": "a.png", "digest": "d", "media_type": "image/png", "size": 12345},
        {"path": "a.md", "digest": "e", "media_type": "text/plain", "size": 3},
    ],
}
LOCK_FILE = {"changes": [{"path": "package-lock.json", "op": "modify", "diff": "+x\n" * 60_000}]}


def stored(reply, seen, step):
    def turn(step, reply, mocked=()):
        said = {"speaker": "user", "message": f"Do {step}.", "improvised": False}
        return {"step": step, **said, "reply": reply, "mock_calls": mocked}

    tested = {"scenario": "s", "skill": None, "fixture": "f", "sandbox": "copy"}
    evidence = {
        "tested": {**tested, "players": {"doer": {"name": "agent"}}},
        "format": 1,
        "turns": [
            turn("first", {"text": "Earlier.", "calls": []}),
            turn("main", {"text": "Done.", **reply}, MOCKED),
        ],
        "steps": [{"id": step, **seen}],
    }
    return loads(dumps(evidence), Evidence)


@pytest.mark.parametrize(
    ("reply", "seen", "step", "pinned"),
    [
        ({"remarks": ["Hm.", "So."], "calls": CALLS}, SEEN, "main", "a504e4fcccde922b"),
        ({"remarks": ["Hm."], "calls": CALLS}, SEEN, WHOLE_TRIAL, "e7236af0272b9148"),
        ({"some_calls": CALLS}, {}, "main", "9e6f31d04a43d301"),
        ({"calls": CALLS * 80}, {}, "main", "2b1d3789944c5119"),
        ({"calls": [], "calls_cut": True}, {}, "main", "8fad28d529172eb9"),
        ({"text": "word " * 40_000, "calls": []}, {}, "main", "a2cb8b34a5884e80"),
        ({"calls": []}, LOCK_FILE, "main", "c75c011a44515a3d"),
    ],
)
def test_the_judges_brief_keeps_its_bytes(reply, seen, step, pinned):
    evidence = stored(reply, seen, step)
    view = view_of(SCENARIO, evidence, evidence.steps[0])
    brief = judge_brief([StepToJudge(view, CRITERIA, {"a.md": "# A"})])
    assert digest(brief.text.encode())[:16] == pinned


def test_the_users_brief_keeps_its_bytes():
    turns = stored({"remarks": ["Hm."], "calls": CALLS}, {}, "main").turns
    brief = speaker_brief(SCENARIO, SCENARIO.steps[1], turns)
    assert digest(brief.encode())[:16] == "70e58edd90e74070"
