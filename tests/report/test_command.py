"""`aes report`, and what holds for all of its outputs."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from eval_sandbox.model.evidence import Change, CriterionScore
from eval_sandbox.model.moves import Reply, ToolCall, Usage
from eval_sandbox.model.scenario import Check, Criterion
from tests.support.stored import VERIFIER, StoredRun, hostile_run, scenario


def test_without_runs(project):
    assert "No runs yet" in project.aes("report").stdout
    assert project.aes("report", "--json").json == {"runs": []}
    missing = project.aes("report", "latest")
    assert (missing.code, "no runs" in missing.stderr) == (2, True)


def test_the_list_is_newest_first_and_survives_a_damaged_run(project):
    ids = [StoredRun(project.out).play(scenario("a"), passes=ok).save().run.id for ok in (1, 1, 0)]
    (project.out / "runs" / ids[1] / "run.json").write_text("{")
    runs = project.aes("report", "--json").json["runs"]
    verdicts = dict(zip(ids, ["pass", None, "fail"], strict=True))
    assert [(run["run_id"], run["verdict"]) for run in runs] == sorted(verdicts.items())[::-1]
    assert re.search(rf"{ids[1]} +unreadable", project.aes("report").stdout)


def test_json_keeps_the_contract(project):
    run, task = StoredRun(project.out), scenario("a")
    edit = (Change("app.js", "modify", "+x"),)
    for _ in range(5):
        run.play(task, Reply("Hi", usage=Usage(100, 40, 7)), changes=edit)
        run.play(task, passes=False, arm="without")
    run_result = run.save()
    found = project.aes("report", "latest", "--json").json
    whole = {"run_id": run_result.run.id, "verdict": "pass", "ledger_head": run_result.ledger_head}
    assert found.items() >= {**whole, "moves": []}.items()
    first = {
        "skill": "greet",
        "scenario": "a",
        "agent": "claude",
        "arm": "with",
        "output": "Hi",
        "verdict": "pass",
        "cause": None,
        "score": 1,
        "skills_loaded": [],
        "changes": [{"path": "app.js", "op": "modify"}],
        "usage": {"input": 100, "cached": 40, "output": 7, "total": 107},
    }
    assert found["trials"][0].items() >= first.items()
    assert found["trials"][1]["usage"] is None
    check = {"name": "verifier.succeeds", "verdict": "fail", "reason": "it exited 1"}
    assert found["trials"][1]["checks"][0].items() >= check.items()
    (lift,) = found["lift"]
    sizes = {"skill": "greet", "agent": "claude", "against": "without", "delta": 1}
    assert lift.items() >= {**sizes, "score_delta": 1, "verdict": "helps"}.items()
    assert 0 < lift["interval"][0] < lift["interval"][1] <= 1
    assert lift["p"] == pytest.approx(2 / 252)


@pytest.mark.parametrize("asked", [False, True])
def test_a_holdout_shows_only_verdicts_in_every_output(project, asked):
    task = scenario(
        "held",
        "SECRET prompt",
        title="SECRET title",
        holdout=True,
        checks=(VERIFIER, Check("output.contains", {"text": "SECRET check"})),
        criteria=(Criterion("SECRET criterion"),),
    )
    run = StoredRun(project.out)
    for arm in ("with", "without"):
        run.play(
            task,
            Reply("SECRET reply", calls=(ToolCall("Bash", command="SECRET"),)),
            passes=False,
            printed="SECRET output",
            arm=arm,
            changes=(Change("SECRET", "create", "+SECRET"),),
            marks=(CriterionScore(0.25, "SECRET reason", "SECRET reply"),),
        )
    page = project.out / "runs" / run.save().run.id / "report.html"
    flags = ["latest", *(["--show-holdout"] if asked else [])]
    outputs = [
        project.aes("report", *flags, "--junit", "j.xml", "--markdown", "s.md").stdout,
        project.aes("report", *flags, "--json").stdout,
        *(path.read_text() for path in (project.root / "j.xml", project.root / "s.md", page)),
    ]
    assert [("held" in text, "SECRET" in text) for text in outputs] == [(True, asked)] * 5


def test_an_ascii_pipe_gets_plain_lines_without_rich(project):
    hostile_run(project.out)
    env = {"PYTHONIOENCODING": "ascii", "PYTHONPROFILEIMPORTTIME": "1"}
    result = project.aes("report", "latest", env=env)
    assert result.code == 0
    assert result.stdout.isascii()
    assert "| +</script>" in result.stdout
    assert re.findall(r"\| +(click|rich)$", result.stderr, re.MULTILINE) == ["click"]


def test_markdown_alone_goes_to_stdout(project):
    StoredRun(project.out).play(scenario("a")).save()
    assert project.aes("report", "--markdown", "-").stdout.startswith("## ✅ Passed")
    assert project.aes("report", "--markdown", "-", "--json").code == 2


def test_open_hands_the_page_to_the_browser_and_keeps_stdout_clean(project):
    run_result = StoredRun(project.out).play(scenario("a")).save()
    browser = project.script("browser", 'echo "$1" > opened; echo Opening')
    result = project.aes("report", "--open", "--json", env={"BROWSER": str(browser)})
    assert result.json["run_id"] == run_result.run.id
    assert (project.root / "opened").read_text() == f"file://{run_result.folder}/report.html\n"


def test_lost_evidence_does_not_hide_the_verdict(project):
    StoredRun(project.out).play(scenario("a"), passes=False).save()
    next(project.out.glob("runs/*/trials/*/evidence.json")).unlink()
    assert "Failed: 1 of 1 scenario" in project.aes("report", "latest").stdout
    assert "cannot be read" in next(project.out.glob("runs/*/report.html")).read_text()


def test_a_real_run_with_a_hostile_answer(project):
    agent = project.script("agent.sh", r"""printf '</script><b>x</b> " \033[31mred \000 \377'""")
    project.write("s.yaml", {"prompt": "Hi", "should": [{"output.contains": {"text": "Ahoy"}}]})
    flags = ("--junit", "j.xml", "--markdown", "s.md", "--json")
    result = project.aes("run", "s.yaml", "--agent", f"cmd:{agent}", *flags)
    assert (result.code, result.trial["output"]) == (1, '</script><b>x</b> " \x1b[31mred \0 \ufffd')
    failure = ElementTree.parse(project.root / "j.xml").find(".//failure")
    for text in (result.stderr, failure.text, (project.root / "s.md").read_text()):
        assert '</script><b>x</b> " \\x1b[31mred \\x00' in text
    assert "<b>x" not in Path(result.json["report"]).read_text()
