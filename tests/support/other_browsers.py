"""Walks through a report in Firefox or WebKit, and prints what it saw as JSON.

It runs as a program, inside a network namespace, since these browsers call home when they start.
Debian has no geckodriver, so Firefox is driven over Marionette, which has WebDriver's commands.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

from eval_sandbox.report.web.html import write_report
from eval_sandbox.store.reviews import reviews_of
from tests.support.pages import Trap, prying_files, served, stored_files
from tests.support.stored import StoredRun, scenario

PORT = 2828
PATIENCE = 120
WALK = """
const done = arguments[0];
const one = (selector) => document.querySelector(selector);
const pause = (time) => new Promise((resolve) => setTimeout(resolve, time));
const until = async (test) => { while (!test()) await pause(20); };
(async () => {
  const seen = { headline: one("h1").textContent };
  one(".trial-row").click();
  await until(() => one("#trial iframe") && one(".picture img").naturalWidth);
  seen.reply = one(".doer .prose").textContent;
  seen.drawing = one(".picture img").naturalWidth;
  const [box, text] = [".at-end", ".at-end pre"].map((name) => one(name).getBoundingClientRect());
  seen.verifierAtEnd = text.top < box.top && Math.abs(text.bottom - box.bottom) < 2;
  if (one("textarea")) {
    one("#trial").dispatchEvent(new KeyboardEvent("keydown", { key: "p" }));
    await until(() => /saved/i.test(one(".saved").textContent));
  }
  await pause(700);
  history.back();
  await until(() => !one("#trial").open);
  return { ...seen, focus: document.activeElement.className, title: document.title.slice(0, 6) };
})().then(done, (error) => done(String(error)));
"""


@contextlib.contextmanager
def started(*command):
    """Start a program, and give a connection to its port."""
    with subprocess.Popen(command, stdout=sys.stderr, start_new_session=True) as child:
        try:
            for _ in range(PATIENCE * 10):
                with contextlib.suppress(ConnectionRefusedError):
                    connection = socket.create_connection(("127.0.0.1", PORT), PATIENCE)
                    break
                assert child.poll() is None
                time.sleep(0.1)
            with connection:
                yield connection
        finally:
            os.killpg(child.pid, signal.SIGKILL)


@contextlib.contextmanager
def firefox(program):
    with started(program, "--headless", "--marionette", "--profile", Path.home()) as connection:
        stream = connection.makefile("rb")

        def receive():
            return json.loads(stream.read(int(b"".join(iter(lambda: stream.read(1), b":")))))

        def send(name, **parameters):
            message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
            connection.sendall(b"%d:%s" % (len(message), message))
            *_, error, result = receive()
            assert not error, error
            return result

        def walk(url):
            send("Navigate", url=url)
            return send("ExecuteAsyncScript", script=WALK, args=[])["value"]

        receive()
        send("NewSession", timeouts={"script": PATIENCE * 1000})
        yield walk


@contextlib.contextmanager
def webkit(program):
    with started("xvfb-run", "--auto-servernum", program, f"--port={PORT}"):

        def send(path, **body):
            url = f"http://127.0.0.1:{PORT}/session{path}"
            return httpx.post(url, json=body, timeout=PATIENCE).json()["value"]

        def walk(url):
            send(f"/{session}/url", url=url)
            return send(f"/{session}/execute/async", script=WALK, args=[])

        wanted = {"alwaysMatch": {"timeouts": {"script": PATIENCE * 1000}}}
        session = send("", capabilities=wanted)["sessionId"]
        yield walk


def main(name, program):
    trap, run = Trap(), StoredRun(Path.home() / "out")
    files = stored_files(run.store, prying_files(trap.url))
    run.play(scenario("a"), "Ahoy", passes=False, printed="line\n" * 200, shown=files)
    run_result = run.save()
    browser = {"firefox": firefox, "webkit": webkit}[name]
    with browser(program) as walk, served(run.store, run_result) as server:
        walks = [walk(write_report(run_result, run.store).as_uri()), walk(server.url)]
    reviews = reviews_of(run.store, run_result.run.id).trials.values()
    print(json.dumps([walks, [review.verdict for review in reviews], trap.connections()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
