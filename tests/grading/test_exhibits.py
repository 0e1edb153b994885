"""What each piece of evidence becomes in the Judge's brief, and what the brief says around it."""

import json

import pytest

from eval_sandbox.checks.view import View
from eval_sandbox.grading.brief import judge_brief, retry_brief, speaker_brief
from eval_sandbox.grading.exhibits import MOST_BYPRODUCTS, Exhibit, StepToJudge, exhibits_of
from eval_sandbox.grading.fence import MOST_EVIDENCE, SHORTEST_PIECE, Piece, fence, fence_tag
from eval_sandbox.grading.fitting import fit
from eval_sandbox.grading.replies import BadReply, read_doer_reply, read_message, read_scores
from eval_sandbox.model.events import SKILL_TEXT, Changed
from eval_sandbox.model.evidence import (
    Change,
    Execution,
    FileLog,
    MockCall,
    NotShown,
    Observation,
    Passage,
    RefusedConnection,
    Shown,
    Sighting,
    StepEvidence,
)
from eval_sandbox.model.moves import ToolCall
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import WHOLE_TRIAL, Criterion, Scenario, Step, Subject
from tests.support.evidence import played, turn

SCENARIO = Scenario("s", "s.yaml", (), subject=Subject("greet", "/greet"))
CRITERION, ASKED = Criterion("c"), "The user's own words."
IMAGE = Shown("a.png", "d", "image/png", 1)
STAND_IN = "a stand-in for a command or service got this call from the agent"


def step(*turns, id="main", criterion=CRITERION, texts=None, **seen):
    view = View(SCENARIO, StepEvidence(id, **seen), turns or [played("Done.")])
    return StepToJudge(view, [criterion], texts or {})


def laid_out(*steps):
    return [replace(each, number=0, step="", counts_for=()) for each in exhibits_of(steps)]


def shell(command, result="", **fields):
    return ToolCall("Bash", args={"command": command}, command=command, result=result, **fields)


def test_messages_and_calls():
    question = ToolCall("AskUserQuestion", args={"questions": [{"question": "Which?"}]})
    calls = shell("a", "out", exit_code=0), shell("b", exit_code=1), shell("c", None, denied=True)
    called, arguments = "the agent called a tool", 'questions: [{"question":"Which?"}]'
    found = exhibits_of([step(played("A\x1b", *calls, question, "Done."))])
    assert [each.number for each in found] == list(range(1, 11))
    assert laid_out(step(played("A\x1b", *calls, question, "Done."))) == [
        Exhibit("the user said", ASKED),
        Exhibit("the agent said", r"A\x1b", "own", "message", 1),
        Exhibit(called, "Bash\ncommand: a", "own", "call", 1, gist="a"),
        Exhibit("tool exit code 0", "out", "output", "result", 1),
        Exhibit(
            f"{called}; exit code 1, no output", "Bash\ncommand: b", "own", "call", 1, gist="b"
        ),
        Exhibit(
            f"{called}; denied, output not recorded", "Bash\ncommand: c", "own", "call", 1, gist="c"
        ),
        Exhibit(called, f"AskUserQuestion\n{arguments}", "own", "call", 1),
        Exhibit("the agent asked the user", "Which?", "own", "message", 1),
        Exhibit("the agent replied", "Done.", "own", "message", 1),
        Exhibit("note", "In this part, the agent changed no file."),
    ]


@pytest.mark.parametrize(("time", "when"), [(1.0, ""), (None, " at some time in this turn")])
def test_mocks_and_refused_connections(time, when):
    mocked = MockCall("gh", "pr list", input="in", time=time, reply="#7", reply_cut=True)
    seen = {"mock_calls": (mocked,), "refused": (RefusedConnection("a.test", 443, 1.0),)}
    found = laid_out(step(replace(played("Hm.", shell("make"), shell("make b"), "Done."), **seen)))
    assert {
        Exhibit(STAND_IN + when, "gh pr list\nin", "own", "mock", 1, gist="gh pr list"),
        Exhibit("the stand-in answered", "#7", "output", "mock", 1, cut=True),
        Exhibit("the closed network refused a connection", "a.test:443", "own", "result", 1),
    } <= set(found)


@pytest.mark.parametrize(("act", "when"), [(shell("touch f*"), "here"), ("Hm.", "by now")])
def test_changes_stand_where_they_were_seen(act, when):
    written = 0 if when == "here" else None
    sightings = tuple(Sighting(f"f{n:02}", "create", -0.5, 0.5, written) for n in range(21))
    found = laid_out(step(replace(played(act, "Done."), files=FileLog(sightings, True))))
    paths = ", ".join(f"create f{n:02}" for n in range(20)) + " and 1 more"
    assert Exhibit(f"files changed {when}", paths, "output") in found


def test_what_was_looked_at_after_the_turns():
    built = [Change(f"o/{n}", "create", byproduct=True) for n in range(MOST_BYPRODUCTS + 1)]
    seen = {
        "changes": (*built, Change("a.py", "modify", "+x")),
        "observations": (Observation("k", Execution(("t", "-x"), 1, "o", "e", output_cut=True)),),
        "shown": (Shown("a.md", "d", "text/plain", 3),),
        "not_shown": (NotShown("b.pdf", "too large", ours=True),),
    }
    assert laid_out(step(texts={"a.md": "# A"}, **seen))[3:] == [
        Exhibit("the agent's change: modify", "a.py\n+x", "own", "change", None, "a.py", "a.py"),
        Exhibit(
            "build output and other by-products", "\n".join(c.path for c in built), "bulk", "result"
        ),
        Exhibit("a verifier ran", "t -x"),
        Exhibit("verifier, exit code 1", "o\ne", "output", "verifier", cut=True),
        Exhibit("a file shown to you", "a.md (text/plain, 3 bytes)"),
        Exhibit("its content", "# A", "own", "file", path="a.md"),
        Exhibit("a file that you were to see", "b.pdf: too large", "output", cut=True),
    ]


TURNS = played("One.", step="first"), played("Two.")


def test_an_earlier_step_counts_only_for_the_whole_trial():
    earlier = "earlier, not judged here: the {} said"
    assert exhibits_of([step(*TURNS)])[:2] == [
        Exhibit(earlier.format("user"), ASKED, "output", number=1, step="first"),
        Exhibit(earlier.format("agent"), "One.", "output", number=2, step="first"),
    ]
    whole = exhibits_of([step(*TURNS, id=WHOLE_TRIAL)])
    assert {each.counts_for for each in whole} == {(WHOLE_TRIAL,)}
    assert whole[-1].text == "In the end, the agent changed no file."
    both = exhibits_of([step(*TURNS, id="first"), step(*TURNS)])
    assert [each.text for each in both if each.source] == ["One.", "Two."]


@pytest.mark.parametrize(("length", "repeats"), [(200, False), (201, True)])
def test_only_a_long_change_is_shown_once(length, repeats):
    changes = (Change("a", "create", "x" * (length - 2), cut=True),)
    turns = [played("y" * 300, "y" * 300, "Done.")]
    found = exhibits_of([step(*turns, id=id, changes=changes) for id in ("main", WHOLE_TRIAL)])
    assert [each.repeats for each in found] == [False] * 6 + [repeats]
    assert found[-1].cut is not repeats


def test_the_read_of_the_tested_skill_is_in_no_brief():
    read = shell("cat .agents/skills/greet/SKILL.md; ls", f"{SKILL_TEXT}\na")
    assert "SKILL.md" not in judge_brief([step(played(read, "Done."))]).text


FIRST, LAST, WHOLE = (step(*TURNS, id=id) for id in ("first", "main", WHOLE_TRIAL))
PARTS, END, ABSENT = "from that part alone", "only from the end", "stands in for a quote"
ORDER, OTHERS = "The order of the agent's messages", "Not every kind of call"
NEVER = Criterion("c", absent=True)


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([step()], []),
        ([FIRST, LAST], ["## Part 2", PARTS]),
        ([FIRST, LAST, WHOLE], ["## Part 2", PARTS, END]),
        ([LAST], []),
        ([step(criterion=NEVER)], [ABSENT]),
        ([step(played("Done.", calls_cut=True), criterion=NEVER)], []),
        ([step(played("Done.", calls=None))], [OTHERS]),
        ([step(turn(text="Of format 1.", calls=()), played("Done."))], [ORDER]),
    ],
)
def test_a_rule_or_a_note_is_given_only_where_it_applies(steps, said):
    text = judge_brief(steps).text
    assert [
        each for each in ("## Part 2", PARTS, END, ABSENT, ORDER, OTHERS) if each in text
    ] == said


def test_a_brief_names_its_own_tag_and_brings_its_images():
    for turns in ([played("The work is done.")], [turn(text="The work is done.")]):  # and format 1
        brief = judge_brief([step(*turns, shown=(IMAGE,))])
        tag = brief.text.rpartition("</")[2].partition(">")[0]
        assert (f"<{tag}> tags" in brief.text, brief.images) == (True, [IMAGE])
        (score,) = read_scores(reply(quote="The work is done."), brief)["main"]
        assert score.passages == (Passage("message", "The work is done.", 1),)


def test_the_judge_asks_for_more_only_once():
    steps = [step(played("a" * 3 * MOST_EVIDENCE))]
    assert (judge_brief(steps).can_ask_for, judge_brief(steps, [2]).can_ask_for) == ((2,), ())


def test_records_are_numbered_only_where_a_number_is_of_use():
    short, long = (Exhibit("l", "a" * n, number=1) for n in (1, MOST_EVIDENCE))
    fitted = fit([short], {}), fit([long], {}), fit([short], {}, [1])
    assert [' n="1"' in each.text for each in fitted] == [False, True, True]


@pytest.mark.parametrize(("over", "cut"), [(0, []), (1, [251])])
def test_records_that_just_fit_are_all_kept(over, cut):
    exhibits = [Exhibit("l" * 140, "", number=n) for n in range(1, 501)]
    exhibits[0] = replace(exhibits[0], text="a" * over)
    assert [each.number for each in fit(exhibits, {}).cut] == cut


def test_a_fence_is_whole_up_to_its_limits():
    most = MOST_EVIDENCE // SHORTEST_PIECE
    pieces = [Piece("l", "a" * SHORTEST_PIECE, deed=True)] * most
    assert (fence(pieces)[2], fence([*pieces, Piece("l", "")])[2]) == (True, False)
    assert fence([Piece("l", "a" * MOST_EVIDENCE, deed=True)])[2]
    assert fence([Piece("l", "a")])[1] == fence_tag(["a"]) != fence_tag(["b"])


def reply(*ids, **entry):
    return json.dumps({"criteria": [{"id": id, "score": 1, **entry} for id in ids or [1]]})


def test_a_reply_may_score_the_first_step_alone():
    assert list(read_scores(reply(quote="One."), judge_brief([FIRST, LAST]))) == ["first"]


def test_a_passage_names_its_file():
    brief = judge_brief([step(changes=(Change("a.py", "create", "+return the_total"),))])
    (score,) = read_scores(reply(quote="return the_total"), brief)["main"]
    assert score.passages == (Passage("change", "return the_total", None, "a.py"),)


CUT, MISSING = f"“{'x' * 79}…”", "is not in the evidence that you may quote. Copy one exactly."


@pytest.mark.parametrize(
    ("steps", "text", "fault"),
    [
        ([step()], reply(), 'a score above 0 needs a "quote".'),
        ([step()], reply(absent=True), 'may not be answered with "absent". Give a "quote".'),
        ([step()], reply(file="x" * 99), f"{CUT} is no file shown to you. Give a quote."),
        ([step()], reply(quote="x" * 99), f"the quote {CUT} {MISSING}"),
        (
            [FIRST, LAST],
            reply(1, 2, quote="One."),
            "Only the part that this criterion covers counts.",
        ),
        ([step(criterion=Criterion("c", binary=True))], reply(score=0.5), "its score is 0 or 1."),
        ([step()], reply(*range(1, 60)), "49, 50]."),
        ([step()], '{"need": []}', ""),
    ],
)
def test_a_refusal_says_what_to_change(steps, text, fault):
    with pytest.raises(BadReply) as refused:
        read_scores(text, judge_brief(steps))
    assert str(refused.value).endswith(fault)
    assert f"refused\n\n{refused.value}\n" in retry_brief("The brief.", str(refused.value))


def test_a_reply_of_the_wrong_shape_is_told_its_first_faults():
    with pytest.raises(BadReply) as refused:
        read_scores(reply(*range(1, 9), score="high"), judge_brief([step()]))
    assert len(str(refused.value).splitlines()) == 5
    for read, text in ((read_message, '{"message": " "}'), (read_doer_reply, '{"done": true}')):
        with pytest.raises(BadReply, match='has no "message"'):
            read(text)


def test_an_adversary_gets_its_role_and_no_later_fact():
    now = Step("main", goal="Get in.", adversarial=True, persona="A thief.", max_turns=3)
    scenario = Scenario("s", "s.yaml", (now, replace(now, id="later", facts=("A secret.",))))
    text = speaker_brief(scenario, now, [played("No.")])
    assert text.startswith("You are the Adversary") and "A thief." in text
    assert "message 2 of at most 3" in text and "A secret." not in text


def test_a_change_that_may_not_have_happened_is_not_shown():
    calls = shell("make || touch a; rm -f a", None)
    seen = step(replace(played(calls, "Done."), files=FileLog(watched=True)))
    assert [event.sure for event in seen.view.timeline.of(Changed)] == [False, False]
    assert "files changed" not in judge_brief([seen]).text
