"""`aes review`: its guards, and its page in a real browser."""

import http.client
import json
import re
import signal

import pytest
from playwright.sync_api import expect

from eval_sandbox.model.evidence import CriterionScore
from eval_sandbox.model.moves import Reply, SkillLoad, ToolCall
from eval_sandbox.model.record import plain
from eval_sandbox.model.review import Review
from eval_sandbox.model.run import Pair
from eval_sandbox.model.scenario import Criterion
from eval_sandbox.store.ledger import PAIR
from eval_sandbox.store.reviews import reviews_of
from tests.support.pages import served, stored_files
from tests.support.stored import StoredRun, scenario

ACT = json.dumps({"trials": [{"id": "0-with", "verdict": "fail"}]})


def request(port, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    given = {"Content-Type": "application/json"} | {
        name.replace("_", "-"): value for name, value in headers.items()
    }
    connection.request("GET" if body is None else "POST", path, body, given)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def test_only_the_pages_own_requests_are_answered(tmp_path):
    run = StoredRun(tmp_path).play(scenario("a")).play(scenario("b", holdout=True), "Sealed")
    run_result = run.save()
    with served(run.store, run_result) as server:
        port, token = server.port, f"token={server.token}"
        assert server.server_address[0] == "127.0.0.1"
        for path, body in (("/?", None), ("/part?name=trial-0-with&", None), ("/review?", ACT)):
            for query, headers in (
                ("", {}),
                (token[:-1], {}),
                ("token=%C3%A9", {}),
                (token, {"Host": f"rebound.invalid:{port}"}),
                (token, {"Origin": "http://site.invalid"}),
                (token, {"Origin": f"http://127.0.0.1:{port + 1}"}),
                (token, {"Origin": "null"}),
            ):
                assert request(port, path + query, body, **headers)[0] == 403, (query, headers)
        review = f"/review?{token}"
        assert request(port, review, ACT, Content_Type="text/plain")[0] == 415
        assert request(port, review, "", Content_Length="9999999")[0] == 413
        assert request(port, review, "{")[0] == 400
        assert request(port, f"/../evidence.jsonl?{token}")[0] == 404
        assert request(port, f"/part?name=trial-1-with&{token}")[0] == 404
        assert "Sealed" not in request(port, f"/?{token}")[1]
        assert not reviews_of(run.store, run_result.run.id)
        assert request(port, review, ACT, Origin=f"http://127.0.0.1:{port}")[0] == 200
    assert reviews_of(run.store, run_result.run.id).trials == {"0-with": Review("fail")}


def test_the_command_serves_until_it_is_stopped_and_then_sums_up(project):
    project.write("a.yaml", {"prompt": "Go.", "should": [{"output.contains": {"text": "Hi"}}]})
    trial = project.aes("run", "a.yaml", "--agent", "cmd:echo Hi", "--json").trial
    with project.start("review", "--no-open", "--json") as child:
        try:
            child.stderr.readline()
            port, query = re.search(r":(\d+)/(\?.+)", child.stderr.readline()).groups()
            busy = project.aes("review", "--port", port)
            assert request(port, f"/review{query}", ACT.replace("0-with", trial["id"]))[0] == 200
        finally:
            child.send_signal(signal.SIGINT)
        printed, told = child.communicate()
    assert (busy.code, f"port {port} cannot be used" in busy.stderr) == (2, True)
    assert (child.returncode, json.loads(printed)["overruled"]) == (0, 1)
    assert "verdict pass, review fail" in told


@pytest.mark.slow
def test_acts_by_keyboard_survive_a_reload_and_a_restart(tmp_path, tab, show):
    run, task = StoredRun(tmp_path), scenario("a", criteria=(Criterion("Is polite"),))
    for _ in range(3):
        run.play(task, marks=(CriterionScore(1, quote="Done."),))
    run_result = run.save()
    with served(run.store, run_result) as server:
        tab.goto(server.url)
        tab.keyboard.type("rfcRude, <b>and</b> curt")
        expect(tab.get_by_label("Comment")).to_have_value("Rude, <b>and</b> curt")
        tab.keyboard.press("Escape")
        tab.keyboard.type("jpjfu")
        expect(tab.locator("h3")).to_have_text("Trial #3")
        tab.keyboard.type("cStill typing")
        expect(tab.locator(".reviewed").last).to_contain_text("Still typing")
        tab.reload()
        expect(tab.get_by_label("Comment")).to_have_value("Still typing")
    assert reviews_of(run.store, run_result.run.id).trials == {
        "0-with": Review("fail", "Rude, <b>and</b> curt"),
        "1-with": Review("pass"),
        "2-with": Review(None, "Still typing"),
    }
    tab.keyboard.press("p")
    expect(tab.get_by_role("alert")).to_contain_text("could not be savedaes review does not answer")
    tab.trouble.clear()
    with served(run.store, run_result) as server:
        tab.goto(f"{server.url}#0-with")
        expect(tab.get_by_role("button", name="Fail", exact=True)).to_have_attribute(
            "aria-pressed", "true"
        )
    show(run.store, run.store.run_result(run_result.run.id))
    expect(tab.get_by_text("The verdict agrees with yours on 1 of 2.")).to_be_visible()
    expect(tab.locator(".reviewed").first).to_contain_text(
        "verdict: passreview: failoverruledRude, <b>and</b> curtThe Judge gave 1: Is polite"
    )
    expect(tab.locator("[data-overruled]")).to_have_count(1)
    expect(tab.locator(".grid")).to_contain_text("1 overruled")


@pytest.mark.slow
def test_a_blind_pair_tells_nothing_of_the_arm(tmp_path, tab):
    run, task = StoredRun(tmp_path, pairwise=True), scenario("a", skill="sea-talk")
    read = ToolCall("Read", args={"path": "skills/sea-talk/words.md"})
    skilled = Reply("Ahoy, says sea-talk", calls=(read,), skills_loaded=(SkillLoad("sea-talk"),))
    signed = stored_files(run.store, {"sea-talk/note.md": "Land ho, using the sea-talk skill."})
    for _ in range(8):
        run.play(task, skilled, shown=signed).play(task, "Hello", passes=False, arm="without")
    run.store.new_id = lambda: "20300102-030405-00000000"  # the id fixes the order of the sides
    run_result, sides = run.save(), []
    judged = Pair("0-with", "1-without", "loss", ("B is plainer.",))
    run.store.seal(run_result.run.id, [{"kind": PAIR, "pair": plain(judged)}])
    with served(run.store, run_result) as server:
        tab.goto(server.url)
        tab.keyboard.press("b")
        for number in range(1, 9):
            expect(tab.locator("#trial h2")).to_contain_text(f"pair {number} of 8")
            seen = tab.locator("#trial").inner_html() + tab.url.partition("#")[2]
            assert not re.search(r"(?i)\bwith|sea.talk|skill|fail|pass|words|plainer", seen)
            sides.append("a" if "Ahoy" in tab.locator(".trial").first.inner_text() else "b")
            if number == 2:
                tab.reload()
                expect(tab.locator(".trial").nth("ab".index(sides[-1]))).to_contain_text("Ahoy")
                tab.keyboard.type("cBoth fine")
                tab.keyboard.press("Escape")
            tab.keyboard.press("t" if number == 2 else sides[-1])
        expect(tab.locator("#trial")).to_be_hidden()
        expect(tab.locator("main")).to_contain_text("with in 7, without in 0 and neither in 1")
        expect(tab.locator("main")).to_contain_text("The Judge chose as you did in 0 of 1 pair.")
        disputed = tab.locator(".reviewed", has_text="Judge: with lostyou disagree")
        disputed.get_by_role("button").click()
        expect(tab.locator("#trial")).to_contain_text("B is plainer.")
    assert set(sides) == {"a", "b"}
    assert reviews_of(run.store, run_result.run.id).pairs[1].comment == "Both fine"
