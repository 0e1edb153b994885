import pytest

from eval_sandbox.grading.blinding import Blinding
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario, Step, Subject


def scenario(name="brand-deck", prompt="Make slides", kind="skill"):
    subject = Subject(name, f"/me/{name}", kind)
    return Scenario("s", "/me/s.yaml", (Step("1", prompt),), subject=subject)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I'll use the `brand-deck` skill to build it.", "build it."),
        ("Using the Brand Deck skill.\nHere it is.", "Here it is."),
        ("Done (per BRAND-DECK).", "Done."),
        ("Done. I followed /t/x/workspace/.claude/skills/brand-deck/SKILL.md", "Done. "),
        ("As the skill says, blue.", "As says, blue."),
        ("Saved /tmp/a/tmp/aes-1-x9/workspace/out/a.pptx", "Saved ./out/a.pptx"),
        ("A brand deck needs skills.\n\n---", "A brand deck needs skills.\n\n---"),
    ],
)
def test_traces_go_and_nothing_marks_their_place(text, expected):
    assert Blinding(scenario()).text(text) == expected


def test_a_name_that_is_a_plain_word_stays_where_it_tells_nothing():
    said = "I ran git commit with the commit skill"
    assert Blinding(scenario("commit", "Commit it")).text(said) == "I ran git commit "
    assert Blinding(scenario("commit"), [said, "git commit"]).text(said) == "I ran git commit "
    assert "commit" not in Blinding(scenario("commit"), [said, "no"]).text(said)


def test_instructions_are_hidden_under_the_name_of_every_host():
    blinding = Blinding(scenario("AGENTS.md", kind="instructions"))
    assert blinding.names_a_file("cat CLAUDE.md")
    assert blinding.text("Tabs, according to GEMINI.md") == "Tabs, "


def test_what_counts_as_a_file_of_the_subject():
    paths = ("SKILL.md", "/a/brand-deck/scripts/go", "skills/brand-deck", "CLAUDE.md")
    assert list(map(Blinding(scenario()).names_a_file, paths)) == [True, True, True, False]


def test_a_plugin_is_hidden_under_its_own_name_and_its_longest_one():
    subject = Subject("desk", "/me/desk", "plugin", skills=("desk-tidy",))
    blinding = Blinding(replace(scenario(), subject=subject))
    assert (blinding.text("Ran desk now"), blinding.text("Ran desk-tidy now")) == ("Ran now",) * 2
    assert Blinding(replace(scenario(), subject=None)).text("/t/aes-1/home/a") == "/home/a"


def test_the_words_of_the_task_stay():
    assert Blinding(scenario(prompt="List my skills")).text("One skill.") == "One skill."
    by_goal = replace(scenario("commit"), steps=(Step("1", goal="Have it commit"),))
    assert Blinding(by_goal).text("I commit it") == "I commit it"
    assert Blinding(scenario("commit"), ["I commit it"]).text("I commit it") == "I it"
