"""`report.html` in a real browser."""

import base64

import pytest
from playwright.sync_api import expect, sync_playwright

from eval_sandbox.model.evidence import Change, CriterionScore, MockCall, Passage, Shown, Turn
from eval_sandbox.model.moves import Reply, ToolCall
from eval_sandbox.model.run import Stop
from eval_sandbox.model.scenario import Criterion
from eval_sandbox.report import html, trial_details
from tests.support.stored import SHOWN, StoredRun, hostile_run, scenario
from tests.support.tools import require

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


@pytest.fixture(scope="module")
def browser():
    chromium = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def show(browser):
    """Opens a run's report. Any script error, policy violation or request fails the test."""
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))

    def opened(store, run_result, anchor=""):
        page.goto(html.write_report(run_result, store).as_uri() + anchor)
        return page

    yield opened
    page.close()
    assert trouble == []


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
