"""The files that a Doer made, in the report and under `aes review`."""

import contextlib
import io

import pytest
from playwright.sync_api import expect

from eval_sandbox.model.evidence import NotShown, Output
from eval_sandbox.model.record import replace
from eval_sandbox.report.web import html, trial_details
from tests.support.pages import PIXEL, Trap, prying_files, served, stored_files
from tests.support.stored import StoredRun, scenario

pytestmark = pytest.mark.slow


def run_with(folder, files):
    run = StoredRun(folder)
    run.play(scenario("a"), shown=stored_files(run.store, files))
    return run.store, run.save()


def file_view(page, path):
    return page.locator(".file", has=page.locator(f"summary code:text-is('{path}')"))


def test_each_kind_is_drawn_opened_and_downloaded(tmp_path, show):
    long = "".join(f"line {n}\n" for n in range(10_000))
    files = {
        "doc/notes.md": "# Title\n\n3. **three**\n\n| a |\n|---|\n| b |\n\n![dot](../dot.png)",
        "table.csv": 'name,note\r\nAda,"one, two"\r\n'.encode("utf-16"),
        "broken.csv": 'a,"b"c\n',
        "dot.png": PIXEL,
        "sizeless.svg": '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 4 2"/>',
        "long.txt": long,
        "data.bin": b"\x7fELF\0\xff" * 9,
    }
    page = show(*run_with(tmp_path, files), "#0-with")
    notes = page.locator(".markdown")
    expect(notes.locator("h1, ol[start='3'] strong, td")).to_have_text(["Title", "three", "b"])
    expect(notes.locator("img")).to_have_js_property("naturalWidth", 1)
    page.wait_for_function("() => document.querySelector('[alt$=svg]').width > 200")
    expect(page.locator(".sheet td")).to_have_text(["Ada", "one, two"])
    expect(file_view(page, "broken.csv")).to_contain_text("Line 1 is not valid CSV")
    file_view(page, "data.bin").locator("summary").click()
    expect(file_view(page, "data.bin")).to_contain_text("not a kind of file that can be shown")
    assert file_view(page, "long.txt").locator("pre").text_content() == long
    for name in ("table.csv", "long.txt", "data.bin"):
        with page.expect_download() as download:
            page.get_by_label(f"Download {name}").click()
        saved, content = download.value, files[name]
        assert saved.suggested_filename == name
        assert saved.path().read_bytes() == (content.encode() if name == "long.txt" else content)

    page.get_by_label("Zoom in on dot.png").click()
    zoomed = page.locator("#viewer img")
    expect(zoomed).to_have_js_property("naturalWidth", 1)
    page.keyboard.type("++")
    expect(zoomed).to_have_js_property("width", 4)
    page.keyboard.press("Escape")
    expect(zoomed).to_be_hidden()
    expect(page.get_by_label("Zoom in on dot.png")).to_be_focused()


def test_a_file_past_the_limit_is_named_and_review_serves_it(tmp_path, show, monkeypatch):
    monkeypatch.setattr(trial_details, "FILE_BYTES", 10)
    stored = run_with(tmp_path, {"large.txt": "more than ten bytes"})
    page = show(*stored, "#0-with")
    expect(file_view(page, "large.txt")).to_contain_text("It does not fit in this page. aes review")
    with served(*stored) as server:
        page.goto(f"{server.url}#0-with")
        expect(file_view(page, "large.txt")).to_contain_text("more than ten bytes")


@pytest.mark.parametrize("way", ["file", "review"])
def test_an_agents_files_run_no_script_and_reach_nothing(tmp_path, context, way):
    with contextlib.closing(Trap()) as trap, contextlib.ExitStack() as stack:
        files = prying_files(trap.url)
        store, run_result = run_with(tmp_path / "out", files)
        url = html.write_report(run_result, store).as_uri()
        if way == "review":
            url = stack.enter_context(served(store, run_result)).url
        page = stack.enter_context(context.new_page())
        page.goto(f"{url}#0-with")
        frame = page.frame_locator("#trial iframe")
        expect(frame.locator("h1")).to_have_css("color", "rgb(1, 2, 3)")
        expect(frame.get_by_alt_text("own")).to_have_js_property("naturalWidth", 1)
        expect(page.get_by_alt_text("drawing.svg")).to_have_js_property("naturalWidth", 30)
        expect(page.locator(".markdown")).to_contain_text("[image: far] link <img src=")
        for text in ("link", "top", "script", "send"):
            frame.get_by_text(text, exact=True).click()
        page.get_by_label("Open page.html").click()
        expect(page.frame_locator("#viewer iframe").locator("h1")).to_be_visible()
        page.wait_for_timeout(500)
        assert page.locator("#trial iframe").evaluate("frame => frame.contentDocument") is None
        assert "ran" not in frame.locator("body").inner_text().split()
        assert (page.title()[:6], page.url, context.pages) == ("Passed", f"{url}#0-with", [page])
        assert trap.connections() == 0

        # Outside the report, the same page does reach the trap.
        (bare := tmp_path / "page.html").write_text(files["page.html"])
        page.goto(bare.as_uri(), wait_until="commit")
        assert any(page.wait_for_timeout(100) or trap.connections() for _ in range(300))


def test_the_arms_of_an_ungraded_run_stand_side_by_side_with_their_documents(tmp_path, show):
    import docx
    from PIL import Image

    letter, scan = io.BytesIO(), io.BytesIO()
    document = docx.Document()
    document.add_paragraph("Dear Ada")
    document.save(letter)
    Image.new("RGB", (70, 35)).save(scan, "PDF")
    made = {
        "with": {"letter.docx": letter.getvalue(), "scan.pdf": scan.getvalue()},
        "without": {"letter.docx": "Not a document", "deep.md": f"{'*' * 9000}a{'*' * 9000}"},
    }
    run, task = StoredRun(tmp_path), scenario("try", checks=(), ungraded=True)
    for arm, files in made.items():
        outputs = [Output(f.path, f.digest, f.size) for f in stored_files(run.store, files)]
        trial, evidence = run.play(task, f"Written {arm}", arm=arm).played.pop()
        whole = replace(evidence.steps[-1], not_shown=(NotShown("gone.png", "it is missing"),))
        run.played.append(
            (
                replace(trial, outputs=(*outputs, Output("link", left_out="it is a link"))),
                replace(evidence, steps=(evidence.steps[0], whole)),
            )
        )
    page = show(run.store, run.save())
    expect(page.locator(".results h3")).to_have_text(["With the skill", "Without the skill"])
    ours, theirs = page.locator(".results .trial").all()
    assert ours.bounding_box()["y"] == theirs.bounding_box()["y"]
    expect(ours).to_contain_text("Dear Ada")
    expect(ours.get_by_alt_text("scan.pdf, page 1")).to_have_js_property("naturalWidth", 1400)
    for text in ("Written without", "It cannot be shown", "link was not kept: it is a link", "*a*"):
        expect(theirs).to_contain_text(text)
    theirs.get_by_role("button", name="Timeline and changes").click()
    expect(page.locator(".opened .alert")).to_contain_text("gone.pngit is missing")
