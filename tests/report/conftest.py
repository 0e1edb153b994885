import pytest

from eval_sandbox.report.web import html
from tests.support.tools import require


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = require("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def context(browser):
    return browser.new_context()


@pytest.fixture
def tab(context):
    """A page on which a script's error, a policy violation or a request fails the test."""
    page = context.new_page()
    page.trouble, own = [], ("file:", "data:", "blob:")
    page.on("pageerror", lambda error: page.trouble.append(error))
    page.on("console", lambda message: page.trouble.append(message.text))
    page.on("dialog", lambda dialog: page.trouble.append(dialog.message) or dialog.dismiss())
    page.on(
        "request",
        lambda r: r.url.startswith(own) or "?token=" in r.url or page.trouble.append(r.url),
    )
    yield page
    page.close()
    assert page.trouble == []


@pytest.fixture
def show(tab):
    """Opens a run's `report.html`."""

    def opened(store, run_result, anchor=""):
        tab.goto(html.write_report(run_result, store).as_uri() + anchor)
        return tab

    return opened
