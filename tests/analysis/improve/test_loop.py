"""The loop's choices and its guards, with scripted trials."""

import pytest

from eval_sandbox.model.scenario import Check
from eval_sandbox.stats.design import detectable_gain, level_of
from tests.support.improving import SKILL, ScriptedStage, scenario, tasks

GOOD = f"{SKILL}Be exact.\n"
LONG_PROMPT = "Write to the harbour master about the missing anchor before noon."


def exact_wins(scenario, text):
    return float("exact" in text)


def in_turn(*proposals):
    return lambda number, _: proposals[number - 1] if number <= len(proposals) else None


def improve(*proposals, scenarios=None, score=exact_wins, **more):
    stage = ScriptedStage(scenarios or tasks(4, 2), score, in_turn(*proposals), **more)
    return stage.loop.run(), stage


@pytest.mark.parametrize(
    ("proposal", "why"),
    [
        ({"../other/SKILL.md": "x"}, "outside the skill"),
        ({"a/../../x.md": "x"}, "outside the skill"),
        ({"/tmp/x.md": "x"}, "outside the skill"),
        ({"linked/x.md": "x"}, "behind a link"),
        ({"evals/notes.md": "x"}, "belongs to the tests"),
        ({"Cases/notes.md": "x"}, "belongs to the tests"),
        ({"scripts/run.py": "x"}, "not a text file"),
        ({"new.sh": "x"}, "not a text file"),
        ({"inner/SKILL.md": "x"}, "not a text file"),
        ({".claude/x.md": "x"}, "not a text file"),
        ({"a.md": "x", "a.md/b.md": "x"}, "not a text file"),
        ({"SKILL.md": " "}, "is empty"),
        ({"SKILL.md": GOOD + "\x1b[2J\ud800"}, "control character"),
        ({"SKILL.md": GOOD + "Use [redacted]."}, "has [redacted]"),
        ({"SKILL.md": GOOD + "!`date`"}, "adds a command"),
        ({"SKILL.md": GOOD + "More. " * 200}, "over the limit"),
        ({"SKILL.md": "Be exact."}, "fails `aes check`"),
        ({"SKILL.md": GOOD + "See [this](references/lost.md)."}, "fails `aes check`"),
        ({"SKILL.md": GOOD.replace("---\n#", "allowed-tools: Bash\n---\n#")}, "`allowed-tools`"),
        ({"SKILL.md": GOOD.replace("to greet", "to greet someone")}, "`description`"),
        ({"SKILL.md": GOOD + "Say CODE1X."}, "which `task-1` expects"),
        ({"notes.md": "In task-2, hurry."}, "the id `task-2`"),
        ({"SKILL.md": GOOD + LONG_PROMPT[:-13]}, "from `long`"),
        ({"skill.md": SKILL.replace("\n", "\r\n")}, "changes nothing"),
    ],
)
def test_a_bad_candidate_is_dropped_before_any_trial(proposal, why):
    scenarios = [scenario("long", prompt=LONG_PROMPT), *tasks(4, 2)]
    limits = {"off_limits": ("cases",), "links": ("linked",), "files": {"scripts/run.py": "1"}}
    result, stage = improve({"SKILL.md": GOOD, **proposal}, scenarios=scenarios, **limits)
    assert why in result.rounds[0].outcome
    assert (result.rounds[0].score, result.verdict) == (None, "not-proven")
    assert stage.steps == ["original"]


def test_a_convention_may_be_stated_and_sealed_text_decides_nothing():
    shared = (Check("output.contains", {"text": "Ahoy there 7"}),)
    scenarios = [scenario(name, checks=shared) for name in "ab"] + tasks(0, 2)
    result, _ = improve(f"{GOOD}Say Ahoy there 7, as in task-1: code1x.\n", scenarios=scenarios)
    assert result.verdict == "improved"


def test_of_equals_the_shorter_wins_and_a_clear_loser_gets_few_trials():
    wordy = f"{GOOD}Really.\n"
    result, stage = improve(wordy, GOOD, f"{GOOD}Do.\n", f"{SKILL}Guess.\n", wordy, rounds=9)
    assert [(r.score, r.kept, r.trials) for r in result.rounds] == [
        (1, True, 12),
        (1, True, 12),
        (1, False, 12),
        (0, False, 4),
        (None, False, 0),
    ]
    assert (result.verdict, stage.loop.final) == ("improved", {"SKILL.md": GOOD})
    assert stage.steps[-2:] == ["use", "confirmation"]
    assert result.doer_trials == 12 + 40 + 20


@pytest.mark.parametrize(
    ("score", "reason"),
    [
        (lambda s, text: 1.0, "nothing to learn"),
        (lambda s, text: None, "No training trial could be judged"),
        (lambda s, text: float(s.holdout and "exact" in text), "were not used"),
        (lambda s, text: None if "exact" in text and s.id != "task-0" else 0.5, "were not used"),
        (lambda s, text: float("exact" in text and not s.holdout), "failed in both arms"),
        (lambda s, text: 1.0 if "exact" in text else None if s.holdout else 0.0, "both arms"),
    ],
)
def test_only_a_gain_on_the_sealed_scenarios_is_an_improvement(score, reason):
    result, _ = improve(GOOD, score=score)
    assert result.verdict == "not-proven"
    assert reason in result.reason


def test_each_use_of_the_sealed_scenarios_asks_for_more():
    results = [improve(GOOD, scenarios=tasks(2, 1), use=use)[0] for use in (3, 4)]
    assert [r.verdict for r in results] == ["improved", "not-proven"]
    assert "used 3 times before" in results[1].reason
    assert sum(level_of(use) / 2 for use in range(1, 50)) < 0.05
    assert [detectable_gain(*plan) for plan in ((10, 5), (1, 3), (1, 5, level_of(4)))] == [
        0.3,
        None,
        None,
    ]


def test_a_description_may_not_win_by_always_loading():
    wanted, unwanted = (Check("skill.loaded"),), (Check("skill.not_loaded"),)
    queries = [
        scenario(f"q{holdout}{n}", holdout, checks=wanted if n else unwanted)
        for holdout in (False, True)
        for n in range(6)
    ]

    def score(query, text):
        should_load = query.checks == wanted
        return float(("Always" in text or ("wave" in text and should_load)) == should_load)

    def verdict(description, body=""):
        text = SKILL.replace("Use when asked to greet.", description) + body
        result, _ = improve(text, scenarios=queries, score=score, target="description")
        return result.verdict, result.reason, result.rounds[0].outcome

    assert verdict("Use when asked to greet or wave.")[0] == "improved"
    assert "near misses" in verdict("Always use this when asked anything.")[1]
    assert "more than the description" in verdict("Use when asked to wave.", "Wave.\n")[2]
