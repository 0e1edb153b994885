import json
from pathlib import Path

import pytest
import yaml

from tests.support.hosts import Load, Shell, scripted_model

AGENT = """
if ls .*/skills/* >/dev/null 2>&1; then printf 'Ahoy: "you" #1\\n' >hi.txt; echo Arr
else echo Hello >other.txt; echo Plain; fi
"""
PROMPT = "Greet: them\n\n  # {{twice}} ü"


@pytest.fixture
def attempt(project):
    project.skill()
    project.script("agent", AGENT)
    project.write("app/a.txt", "a")
    return lambda *flags: project.aes("try", "skill", PROMPT, "--json", *flags)


def test_both_arms_are_shown_nothing_passes_and_the_draft_tells_them_apart(project, attempt):
    flags = ("--baseline", "--fixture", "app", "--save", "t/s.yaml", "--junit", "j.xml")
    result = attempt("--agent", "cmd:./agent", *flags)
    run = result.json
    assert (result.code, run["verdict"], run["rates"], run["lift"]) == (0, "ungraded", [], [])
    assert [(t["verdict"], t["score"]) for t in run["trials"]] == [("ungraded", None)] * 2
    assert (run["scenarios"][0]["passed"], run["scenarios"][0]["graded"]) == (0, 0)
    assert [[p.name for p in Path(t["outputs"]).iterdir()] for t in run["trials"]] == [
        ["hi.txt"],
        ["other.txt"],
    ]
    assert any("Arr" in line and "Plain" in line for line in result.stderr.splitlines())
    assert '<skipped message="ungraded"' in (project.root / "j.xml").read_text()
    assert project.aes("compare", "latest", "latest").code == 3
    assert yaml.safe_load((project.root / "t/s.yaml").read_text())["prompt"] == PROMPT
    assert "a `solution`" in result.stderr
    assert project.aes("audit", "t/s.yaml").code == 0
    again = project.aes(
        "run", "t", "--agent", "cmd:./agent", "--baseline", "--reuse", "latest", "--json"
    )
    plain = project.aes("regrade", run["run_id"], "--json").json
    assert plain["verdict"] == "ungraded" and "found again" not in str(plain["warnings"])
    regraded = project.aes("regrade", run["run_id"], "t/s.yaml", "--json")
    for graded in (again, regraded):
        found = [(t["verdict"], t["reused_from"]) for t in graded.json["trials"]]
        assert found == [("pass", None), ("fail", None)]


def test_a_file_is_never_replaced_and_nothing_is_spent_to_find_that_out(project, attempt):
    mine = project.write("s.yaml", "mine")
    assert attempt("--agent", "cmd:./agent", "--save", mine).code == 2
    assert (mine.read_text(), project.out.exists()) == ("mine", False)


def test_a_trial_that_breaks_off_is_an_error_and_gives_no_draft(project, attempt):
    result = attempt("--agent", "cmd:sleep 30", "--timeout", 1, "--save", "s.yaml")
    assert (result.code, result.outcome) == (3, ("error", "timeout"))
    assert "no draft was saved" in result.stderr
    assert not (project.root / "s.yaml").exists()


def test_the_host_plays_it_and_the_draft_comes_when_the_run_ends(project, attempt):
    result = attempt("--agent", "host", "--baseline", "--save", "s.yaml")
    assert result.code == 4
    for move, said in zip(result.json["moves"], ("Ahoy there", "Hello"), strict=True):
        assert not (project.root / "s.yaml").exists()
        answer = ("--move", move["id"], "--reply", "-", "--json")
        result = project.aes("resume", "latest", *answer, stdin=json.dumps({"message": said}))
    assert (result.code, result.json["verdict"]) == (0, "ungraded")
    assert project.aes("report", "--save", "later.yaml").code == 0
    for name in ("s.yaml", "later.yaml"):
        saved = yaml.safe_load((project.root / name).read_text())
        assert saved["should"] == [{"output.contains": {"text": "Ahoy there"}}]


@pytest.mark.slow
def test_a_real_hosts_acts_become_checks_that_hold(project, attempt):
    script = [Load("greet"), Shell("ls; git init -q repo && echo Ahoy >hi.txt"), "Done."]
    with scripted_model(project, script, "claude") as model:
        result = model.aes("try", "skill", "Greet", "--agent", "claude", "--save", "s.yaml")
    assert "git init -q repo" in result.stdout
    assert yaml.safe_load((project.root / "s.yaml").read_text())["should"] == [
        {"skill.loaded": {"should_include": ["greet"]}},
        {"command.ran": {"matches": "git init"}},
        {"file.created": {"path": "hi.txt"}},
        {"file.contains": {"path": "hi.txt", "text": "Ahoy"}},
    ]
    assert project.aes("regrade", "latest", "s.yaml", "--json").outcome == ("pass", None)
