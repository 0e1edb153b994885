"""What a Judge sees of two trials that it compares."""

import re

import pytest

from eval_sandbox.grading.pairwise import Choice, Work, can_be_paired, pair_briefs, read_choice
from eval_sandbox.model.evidence import Change, Evidence, MockCall, NotShown, Shown, StepEvidence
from eval_sandbox.model.moves import ToolCall
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import WHOLE_TRIAL, Check, Criterion, Scenario, Step, Subject
from tests.support.evidence import TESTED, played

CRITERIA = (Criterion("Is\n short."), Criterion("Is kind, per the greet skill."))
SCENARIO = Scenario(
    "s", "s.yaml", (Step("main", "Go."),), subject=Subject("greet", "/k"), criteria=CRITERIA
)
ASKED = ("the user said", "The user's own words.")


def work(*acts, mocked=(), changes=None, **files):
    steps = () if changes is None else (StepEvidence(WHOLE_TRIAL, changes),)
    turns = (replace(played(*acts), mock_calls=mocked),)
    return Work(Evidence(TESTED, turns=turns, steps=steps), **files)


def pieces(brief, side):
    return re.findall(rf'<record-\w+ of="{side}: (.*?)">\n(.*?)\n</record-', brief.text, re.DOTALL)


def with_first_as_a(one, other, scenario=SCENARIO):
    return next(brief for brief in pair_briefs(scenario, one, other) if brief.first_is_a is True)


def test_a_side_holds_its_words_calls_and_files_and_no_trace_of_the_skill():
    listing, load = (ToolCall("Read", args={"path": p}, result="r") for p in ("a", "SKILL.md"))
    changes = (
        Change("a.py", "modify", "+x\x1b"),
        Change("out.o", "create", byproduct=True),
        Change("a.md", "create", "+# A"),
        Change(".claude/skills/greet/notes", "create"),
    )
    one = work(
        *("Using the greet skill.", "Hm.", "So.", load, listing, "Done."),
        mocked=(MockCall("gh", "pr list", input="in", time=4),),
        changes=changes,
        texts={"a.md": "# A"},
        not_shown=[NotShown("b.pdf", "too large")],
    )
    brief = with_first_as_a(one, work(load, "No."))
    assert pieces(brief, "A") == [
        ASKED,
        ("the agent said", "Hm."),
        ("the agent said", "So."),
        ("the agent called a tool", "Read\npath: a\n\ngh pr list\nin"),
        ("the agent said", "Done."),
        ("the agent's change: modify", "a.py\n+x\\x1b"),
        ("a file: its path, then its content", "a.md\n# A"),
        ("a file that you were to see", "b.pdf: too large"),
    ]
    assert pieces(brief, "B") == [ASKED, ("the agent said", "No.")]
    assert "cares about this:\n\n- Is short.\n- Is kind," in brief.text
    assert "greet" not in brief.text and "images" not in brief.text
    assert re.search(r"within <(record-\w+)> tags.*</\1>", brief.text, re.DOTALL)


def test_a_name_stays_only_where_both_sides_use_it_as_a_word():
    one = work("I greet you.")
    assert "I greet you." in with_first_as_a(one, work("We greet too.")).text
    assert "greet" not in with_first_as_a(one, work("Hello.")).text


def test_the_order_of_the_briefs_does_not_depend_on_which_trial_is_given_first():
    one, other = work("One."), work("Other.")
    briefs, swapped = pair_briefs(SCENARIO, one, other), pair_briefs(SCENARIO, other, one)
    assert [each.text for each in briefs] == [each.text for each in swapped]
    assert pieces(briefs[0], "A") == pieces(briefs[1], "B") != pieces(briefs[0], "B")
    for brief in briefs:
        assert brief.first_is_a is (("the agent said", "One.") in pieces(brief, "A"))


def test_images_come_in_the_order_of_the_sides_under_blinded_names():
    one, other = (
        Shown(path, path, "image/png", 1) for path in ("/t/aes-1/workspace/a.png", "b.png")
    )
    plain = replace(SCENARIO, criteria=())
    brief = with_first_as_a(work("One.", shown=[one]), work("Other.", shown=[other]), plain)
    assert brief.images == (replace(one, path="./a.png"), other)
    assert '["A: ./a.png","B: b.png"]' in brief.text
    assert "# What counts\n\nJudge what" in brief.text


def test_a_pair_needs_a_subject_and_something_to_compare():
    triggers = replace(SCENARIO, criteria=(), checks=(Check("skill.loaded"),))
    scenarios = SCENARIO, replace(SCENARIO, subject=None), triggers
    assert list(map(can_be_paired, scenarios)) == [True, False, False]


@pytest.mark.parametrize(
    ("text", "choice"),
    [
        ('{"winner": "a", "reason": "Shorter."}', Choice("A", "Shorter.")),
        ('{"winner": "B"}', Choice("B", "")),
        ('{"winner": "tie"}', Choice("tie", "")),
    ],
)
def test_a_choice_is_read(text, choice):
    assert read_choice(text) == choice


def test_a_word_counts_as_used_even_in_a_call_that_is_left_out():
    call = ToolCall("Bash", args={"command": "greet -f skills/greet"})
    assert "I greet you." in with_first_as_a(work("I greet you."), work(call, "Done.")).text


def test_equal_trials_keep_the_order_in_which_they_were_given():
    assert [each.first_is_a for each in pair_briefs(SCENARIO, work("A."), work("A."))] == [
        True,
        False,
    ]
