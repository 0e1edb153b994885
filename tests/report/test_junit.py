import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from eval_sandbox.model.moves import Reply
from eval_sandbox.model.run import Stop
from eval_sandbox.report.junit import write_junit
from tests.support.stored import SHOWN, StoredRun, hostile_run, scenario
from tests.support.tools import require

OUTAGE = Reply(ending="login", detail="401 Unauthorized")


@pytest.fixture
def valid(tmp_path):
    def written(run_result):
        path, schema = tmp_path / "new" / "junit.xml", Path(__file__).with_name("junit.xsd")
        write_junit(run_result, path)
        subprocess.run([require("xmllint"), "--noout", "--schema", schema, path], check=True)
        return ElementTree.parse(path).getroot()

    return written


def test_a_case_follows_the_gate_not_single_trials(tmp_path, valid):
    tolerant = scenario("tolerant", min_pass_rate=0.5)
    run = StoredRun(tmp_path / "out").play(tolerant).play(tolerant, passes=False)
    run.play(scenario("broken"), passes=False, printed="want 2")
    run.play(scenario("known", known_failure=True), passes=False).play(scenario("down"), OUTAGE)
    root = valid(run.save())
    assert {case.get("name"): case[0].tag for case in root.iter("testcase")} == {
        "tolerant [claude]": "system-out",
        "broken [claude]": "failure",
        "known [claude]": "skipped",
        "down [claude]": "error",
    }
    assert [root[0].get(key) for key in ("tests", "failures", "errors", "skipped")] == list("4111")
    assert root.find(".//error").get("type") == "outage"
    assert "want 2" in root.find(".//failure").text


def test_a_run_that_did_not_pass_is_never_all_green(tmp_path, valid):
    task = scenario("a")
    other_arm = StoredRun(tmp_path / "one").play(task).play(task, OUTAGE, arm="without")
    assert valid(other_arm.save()).get("errors") == "1"
    stopped = StoredRun(tmp_path / "two").play(task).save(stop=Stop("cap", "Spent."), unplayed=3)
    assert valid(stopped).get("errors") == "1"


def test_hostile_text_stays_text(tmp_path, valid):
    _, run_result = hostile_run(tmp_path / "out")
    root = valid(run_result)
    assert root[0].get("name") == SHOWN
    assert SHOWN in root.find(".//failure").text
