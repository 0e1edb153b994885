"""`report.html` in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from eval_sandbox.model.evidence import (
    Change,
    CriterionScore,
    MockCall,
    Passage,
    RefusedConnection,
    Shown,
    Turn,
)
from eval_sandbox.model.moves import Moment, Reply, SkillLoad, SkillShown, ToolCall, Usage
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Stop
from eval_sandbox.model.scenario import Criterion
from eval_sandbox.report.markdown import summary
from eval_sandbox.report.web import html, trial_details
from tests.support.pages import PIXEL
from tests.support.stored import SHOWN, StoredRun, hostile_run, scenario

pytestmark = pytest.mark.slow


def test_filter_open_and_move_by_keyboard(tmp_path, show):
    run = StoredRun(tmp_path).play(scenario("good"))
    run.play(scenario("wrong"), "I gave up.", passes=False, printed="wanted 2")
    run.play(scenario("slow"), Reply(ending="timeout"))
    run.play(scenario("down"), Reply(ending="login", detail="401"))
    page = show(run.store, run.save())
    rows, dialog = page.locator(".trial-row .bold"), page.get_by_role("dialog")
    expect(page.locator("h1")).to_have_text("Failed: 2 of 4 scenarios")
    expect(rows).to_have_text(["wrong", "slow", "down", "good"])

    page.get_by_role("button", name="fail 2").click()
    expect(rows).to_have_text(["wrong", "slow"])
    page.get_by_label("Cause").select_option("timeout")
    expect(rows).to_have_text(["slow"])
    page.get_by_label("Cause").select_option("")

    page.locator(".trial-row").first.press("Enter")
    expect(dialog).to_contain_text("I gave up.")
    expect(dialog.locator("pre", has_text="wanted 2")).to_be_visible()
    page.keyboard.press("ArrowRight")
    expect(dialog.locator("h2")).to_contain_text("slow")
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()
    page.keyboard.type("/WRO")
    expect(rows).to_have_text(["wrong"])


def test_the_lift_is_plotted_and_arms_stand_side_by_side(tmp_path, show):
    run, task = StoredRun(tmp_path), scenario("a")
    for number in range(6):
        run.play(task, "Ahoy").play(task, "Hello", passes=number < 3, arm="without")
    page = show(run.store, run.save())
    plot, point, interval = (page.locator(n).bounding_box() for n in (".plot", ".point", ".range"))
    centre = point["x"] + point["width"] / 2
    assert (centre - plot["x"]) / plot["width"] == pytest.approx(0.75, abs=0.01)
    assert interval["x"] < centre < interval["x"] + interval["width"]
    page.get_by_label("a · without · #4 · fail").click()
    expect(page.locator(".pair .doer .prose")).to_have_text(["Ahoy", "Hello"])
    expect(page.locator(".pair h3")).to_have_text(["With the skill #4", "Without the skill #4"])


def test_quotes_are_marked_in_place_and_other_marks_are_unverified(tmp_path, show):
    run = StoredRun(tmp_path)
    criteria = tuple(Criterion(text, absent=True) for text in "abcdefg")
    call = ToolCall("Bash", command="git status --short", result="A **new** file: typo")
    reply = Reply("So: the cause\n   was a typo, 😀 really.", calls=(call,))
    mock = MockCall("gh", "pr create", reply="opened pull 7")
    places = (
        Passage("result", "**new** file"),
        Passage("result", "typo"),
        Passage("mock", "pull 7"),
    )
    marks = (
        CriterionScore(1, quote="new file … typo … pull 7", passages=places),
        CriterionScore(1, quote="the cause was a typo"),
        CriterionScore(1, quote="typo, 😀 really"),
        CriterionScore(1, quote="git status --short"),
        CriterionScore(1, quote="first line\nsecond line"),
        CriterionScore(1, absent=True),
        CriterionScore(1, file="deck.png"),
    )
    run.play(
        scenario("a", criteria=criteria),
        turns=(Turn("prompt", "user", "Say: the cause was a typo", False, reply, (mock,)),),
        changes=(Change("f", "create", "@@ -0,0 +1,2 @@\n+first line\n+second line\n"),),
        shown=(Shown("deck.png", run.store.blobs.put(PIXEL), "image/png", len(PIXEL)),),
        marks=marks,
    )
    page = show(run.store, run.save(), "#0-with")
    assert "".join(page.locator(".doer .prose > mark").all_text_contents()) == (
        "the cause\n   was a typo, 😀 really"
    )
    marked = ["git status --short", "**new** file", "typo", "pull 7"]
    expect(page.locator(".act mark")).to_have_text(marked)
    expect(page.locator(".user mark")).to_have_count(0)
    expect(page.locator(".diff mark")).to_have_text(["first line", "second line"])
    expect(page.get_by_text("unverified", exact=True)).to_have_count(2)
    expect(page.get_by_text("mock gh")).to_be_visible()
    expect(page.get_by_alt_text("deck.png")).to_have_js_property("naturalWidth", 1)
    page.get_by_label("Go to the quote: git status").click()
    expect(page.locator("mark:focus")).to_be_visible()


def test_hostile_text_stays_text_and_fits_a_phone(tmp_path, show):
    page = show(*hostile_run(tmp_path))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator(".trial-row").first.click()
    assert page.locator(".doer .prose").first.text_content() == SHOWN
    expect(page.locator("#x, img, a")).to_have_count(0)
    assert not set(page.locator("body").inner_text()) & set("\x00\x1b\x07\u202e")
    assert page.get_by_role("dialog").evaluate("node => node.scrollWidth") <= 360


def test_the_policy_forbids_other_scripts(tmp_path, browser):
    run = StoredRun(tmp_path).play(scenario("a"))
    path = html.write_report(run.save(), run.store)
    path.write_text(path.read_text() + "<script>document.title = 'ran'</script>")
    page = browser.new_page()
    page.goto(path.as_uri())
    assert page.title().startswith("Passed")


def test_dark_follows_the_system_and_can_be_switched(tmp_path, show):
    run = StoredRun(tmp_path).play(scenario("a"))
    page = show(run.store, run.save(stop=Stop("cap", "The cap was reached."), unplayed=2))
    expect(page.locator(".alert")).to_contain_text("aes resume")
    light = page.locator("body").evaluate("node => getComputedStyle(node).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_a_large_run_is_bounded_with_failures_kept(tmp_path, show, monkeypatch):
    monkeypatch.setattr(trial_details, "MOST_DETAILS", 10)
    run, task = StoredRun(tmp_path), scenario("a")
    for _ in range(999):
        run.play(task)
    calls = (ToolCall("Read", result="y" * 5_000),) * 1_000
    run.play(task, Reply("start " + "x" * 1_000_000 + " end", calls=calls), passes=False)
    run_result = run.save()
    assert html.write_report(run_result, run.store).stat().st_size < 600_000
    page = show(run.store, run_result)
    expect(page.get_by_role("status")).to_have_text("1,000 of 1,000 trials")
    expect(page.get_by_text("leaves out the evidence of 990 trials")).to_be_visible()
    assert page.locator("main *").count() < 500
    page.locator(".trial-row").first.click()
    expect(page.locator(".doer")).to_contain_text("x end")
    expect(page.get_by_role("dialog")).to_contain_text("Long texts are cut")
    page.keyboard.press("Escape")
    page.locator(".trial-row").last.click()
    expect(page.get_by_role("dialog")).to_contain_text("is not in it")


@pytest.fixture(scope="module")
def three_skills(tmp_path_factory):
    """Six pairs each for a skill that helps, one that changes nothing and one that hurts."""
    run = StoredRun(tmp_path_factory.mktemp("out"))
    for skill, passes in (("aid", (True, False)), ("bore", (True, True)), ("harm", (False, True))):
        for _ in range(6):
            task = scenario(f"task-{len(skill)}{skill[0]}", skill=skill)
            run.play(task, passes=passes[0]).play(task, passes=passes[1], arm="without")
    return run.store, run.save()


def test_back_closes_the_trial_and_the_filters_outlive_back_and_reload(three_skills, show):
    page = show(*three_skills)
    dialog, count = page.get_by_role("dialog"), page.get_by_role("status")
    page.get_by_role("button", name="fail 12").click()
    page.get_by_label("Arm", exact=True).select_option("with")
    page.get_by_label("Search trials").fill("harm")
    for close in (page.go_back, lambda: page.keyboard.press("Escape")):
        page.locator(".trial-row").first.click()
        page.keyboard.press("j")
        expect(dialog.locator(".opened h3")).to_have_text("With the skill #2")
        close()
        expect(dialog).to_be_hidden()
        expect(page).to_have_url(re.compile(r"#\?verdict=fail&arm=with&text=harm$"))
        expect(count).to_have_text("6 of 36 trials")
    page.reload()
    expect(count).to_have_text("6 of 36 trials")
    expect(page.get_by_label("Search trials")).to_have_value("harm")
    page.go_forward()
    expect(dialog.locator(".opened h3")).to_have_text("With the skill #2")
    page.go_back()
    page.go_back()
    expect(page).to_have_url("about:blank")


def test_a_link_keeps_the_pair_and_on_a_phone_leads_with_its_own_trial(three_skills, show):
    page = show(*three_skills, "#3-without")
    page.get_by_label("Compare with").select_option(label="with · #5 · pass")
    page.set_viewport_size({"width": 380, "height": 700})
    page.reload()
    expect(page.locator(".pair h3")).to_have_text(["With the skill #5", "Without the skill #2"])
    other, linked = (title.bounding_box()["y"] for title in page.locator(".pair h3").all())
    assert linked < min(other, 250)


def test_the_list_names_skills_finds_causes_and_follows_the_grid(three_skills, show):
    page = show(*three_skills)
    rows = page.locator(".trial-row")
    expect(rows.first).to_contain_text("task-4h harm · with · #1")
    page.get_by_label("Search trials").fill("checks")
    expect(page.get_by_role("status")).to_have_text("12 of 36 trials")
    page.get_by_role("button", name="fail 12").click()
    page.get_by_label("6/6 passed: list these trials").first.click()
    expect(rows).to_have_text([re.compile(f"aid · with · #{n}") for n in range(1, 7)])


def test_closing_a_trial_gives_the_focus_to_its_button(three_skills, show):
    page = show(*three_skills, "#26-with")
    page.keyboard.press("Escape")
    expect(page.locator(".trial-row:focus")).to_contain_text("harm · with · #2")
    page.get_by_label("task-3a · with · #1 · pass").click()
    page.keyboard.press("j")
    expect(page.locator(".opened h3")).to_have_text("With the skill #2")
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_label("task-3a · with · #2 · pass")).to_be_focused()


def test_the_lifts_that_need_attention_come_first(three_skills, show):
    page = show(*three_skills)
    expect(page.locator(".lift .chip")).to_have_text(["hurts", "cannot tell", "helps"])
    assert re.findall(r"\| (\w+) · claude", summary(three_skills[1])) == ["harm", "bore", "aid"]


def test_every_change_is_listed_and_a_verifier_opens_at_its_end(tmp_path, show):
    diff = "@@ -0,0 +1,300 @@\n" + "+a line of the new file\n" * 300
    changes = [Change(f"src/{n:03}.txt", "create", diff) for n in range(150)]
    changes[140] = Change("src/140.txt", "create", f"{diff}+the one that\n+is quoted\n{diff}")
    printed = "ok\n" * 400 + "FAILED at the end"
    run = StoredRun(tmp_path).play(
        scenario("a", criteria=(Criterion("a"),)),
        passes=False,
        printed=printed,
        changes=tuple(changes),
        marks=(CriterionScore(1, quote="+the one that\n+is quoted"),),
    )
    page = show(run.store, run.save(), "#0-with")
    expect(page.locator(".diff")).to_have_count(150)
    expect(page.locator(".diff mark")).to_have_text(["the one that", "is quoted"])
    box, text = (page.locator(name).bounding_box() for name in (".at-end", ".at-end pre"))
    assert text["height"] > 5 * box["height"]
    assert text["y"] + text["height"] == pytest.approx(box["y"] + box["height"], abs=2)


def test_a_score_is_rounded_as_in_the_terminal(tmp_path, show):
    task = scenario("a", checks=(), criteria=(Criterion("a"), Criterion("b")))
    run = StoredRun(tmp_path).play(task, marks=(CriterionScore(0.5), CriterionScore(0.75)))
    run_result = run.save()
    page = show(run.store, run_result, "#0-with")
    expect(page.get_by_role("dialog")).to_contain_text("score 0.62")
    for text in (page.locator("body").inner_text(), summary(run_result)):
        assert set(re.findall(r"0\.6\d", text)) == {"0.62"}


def test_the_timeline_has_each_event_in_order_with_the_tokens_of_each_turn(tmp_path, show):
    calls = (ToolCall("Bash", ("Bash",), command="gh pr list"), ToolCall("Bash", command="curl x"))
    order = [("load", 0), ("call", 0), ("message", 0), ("call", 1), ("message", 1)]
    first = Reply(
        "Shall I merge?",
        remarks=("One is open.",),
        calls=calls,
        skills_loaded=(SkillLoad("greet"),),
        usage=Usage(1_200, 1_000, 34),
        moments=tuple(Moment(*each, 10 * n + 1, 10 * n + 9) for n, each in enumerate(order)),
    )
    mock = MockCall("gh", "pr list", args={"argv": ["pr", "list"]}, time=15, reply="7 Add a flag")
    second = Reply("Merged.", calls=(), usage=Usage(50, None, 6), moments=(Moment("message", 0),))
    turns = (
        Turn("prompt", "user", "Look.", False, first, (mock,), (RefusedConnection("x", 443, 35),)),
        Turn("prompt", "user", "Yes.", True, second),
    )
    run = StoredRun(tmp_path).play(scenario("a"), turns=turns)
    trial, evidence = run.played[0]
    run.played[0] = replace(trial, shown=SkillShown("whole", "cut", ((40, 90),))), evidence
    page = show(run.store, run.save(), "#0-with")
    expect(page.locator(".shown")).to_contain_text("body: cutwithout lines 40–90")
    expected = (
        *("Look.", "skill loaded greet", "gh pr list", "→ 7 Add a flag", "One is open.", "curl x"),
        *("connection refused x:443", "Shall I merge?"),
        "Turn 1 · 1,234 tokens: 1,200 in (1,000 cached), 34 out",
        *("Yes.", "Merged.", "Turn 2 · 56 tokens: 50 in, 6 out"),
    )
    expect(page.locator(".timeline > *")).to_have_text([re.compile(re.escape(t)) for t in expected])
