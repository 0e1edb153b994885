"""The public functions give what their commands print."""

import subprocess
import sys
from pathlib import Path

import pytest

import eval_sandbox
from eval_sandbox import api
from eval_sandbox.cli.run import command as run_command

SCENARIOS = {
    "scenarios": [
        {"id": "greets", "tags": ["quick"], "should": [{"output.contains": "Ahoy"}]},
        {"id": "waves", "should": [{"output.contains": "Wave"}]},
    ],
    "prompt": "Greet Ada.",
}
AGENT = "cmd:echo Ahoy"


@pytest.fixture
def here(project, monkeypatch):
    project.skill()
    project.write("skill/evals/greet.yaml", SCENARIOS)
    project.write("aes.yaml", {"defaults": {"sandbox": "copy", "trials": 2, "out": "stored"}})
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("HOME", str(project.home))
    return project


def test_importing_the_package_loads_nothing_else():
    code = "import sys; old = set(sys.modules); import eval_sandbox; print(set(sys.modules) - old)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed == "{'eval_sandbox'}\n"


def test_no_module_can_shadow_a_public_name():
    modules = {path.stem for path in Path(eval_sandbox.__file__).parent.iterdir()}
    assert modules.isdisjoint(eval_sandbox.__all__)
    assert set(eval_sandbox.__all__) <= set(dir(eval_sandbox))
    assert not hasattr(eval_sandbox, "start")


def test_each_keyword_is_a_flag():
    flags = {flag for parameter in run_command.params for flag in parameter.opts}
    assert {f"--{name.replace('_', '-')}" for name in api.Flags.__annotations__} <= flags


def test_load_is_a_dry_run(here):
    loaded = eval_sandbox.load("skill", baseline=True, id="*/greets")
    printed = here.aes("run", "skill", "--baseline", "--id", "*/greets", "--dry-run", "--json")
    assert loaded == printed.json
    assert loaded.keys() == api.Loaded.__annotations__.keys()
    assert ([each["id"] for each in loaded["scenarios"]], loaded["max_trials"]) == (["greets"], 4)
    assert not (here.root / "stored").exists()


def test_run_follows_the_config_writes_the_report_and_prints_nothing(here, capfd):
    ran = eval_sandbox.run(Path("skill"), agent=AGENT, judge=None)
    assert capfd.readouterr() == ("", "")
    assert [each["verdict"] for each in ran["trials"]] == ["pass", "fail"] * 2
    assert ran["verdict"] == "fail"
    assert Path(ran["report"]).is_file()
    assert Path(ran["report"]).is_relative_to((here.root / "stored").resolve())
    assert ran == here.aes("report", "latest", "--json").json
    assert ran.keys() == api.Ran.__annotations__.keys()


def test_keywords_win_over_the_config(here):
    agents = [AGENT, "noop"]
    ran = eval_sandbox.run("skill", agent=agents, tag=["quick"], trials=1, min_pass_rate=0, out="o")
    assert [(each["agent"], each["verdict"]) for each in ran["trials"]] == [
        (AGENT, "pass"),
        ("noop", "fail"),
    ]
    assert ran["verdict"] == "pass"
    assert eval_sandbox.verify(out="o", head=ran["ledger_head"])["entries"] == 3


def test_a_host_move_comes_back_as_waiting(here):
    ran = eval_sandbox.run("skill", agent="host", id="greets", trials=1)
    (move,) = ran["moves"]
    answer = ["--move", move["id"], "--reply", "-", "--json"]
    resumed = here.aes("resume", ran["run_id"], *answer, stdin='{"message": "Ahoy"}')
    assert (ran["verdict"], resumed.json["verdict"]) == ("waiting", "pass")


def test_ctrl_c_stops_the_caller_and_keeps_the_run(here):
    code = """if True:
        import os, eval_sandbox
        try:
            doer = f"kill -INT {os.getpid()}; sleep 60; touch {os.getcwd()}/went-on"
            eval_sandbox.run("skill", agent=f"cmd:{doer}", trials=1)
        except KeyboardInterrupt:
            print("stopped")
    """
    ran = subprocess.run([sys.executable, "-c", code], env=here.env, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("stopped\n", "")
    assert not (here.root / "went-on").exists()
    assert here.aes("report", "latest", "--json").json["stop"]["kind"] == "interrupted"


def test_check(here):
    here.write("broken/SKILL.md", "No frontmatter.")
    checked = eval_sandbox.check()
    assert checked == here.aes("check", "--json").json
    assert checked.keys() == api.Checked.__annotations__.keys()
    assert checked["skills"][0]["findings"][0]["rule"] == "frontmatter-missing"


def test_verify_finds_a_changed_file(here):
    eval_sandbox.run("skill", agent=AGENT, trials=1)
    assert eval_sandbox.verify()["ok"]
    assert not eval_sandbox.verify(head="0" * 64)["ok"]
    next(here.root.glob("stored/runs/*/trials/*/evidence.json")).write_text("{}")
    verified = eval_sandbox.verify()
    assert (verified["ok"], verified) == (False, here.aes("verify", "--json").json)
    assert verified.keys() == api.Verified.__annotations__.keys()


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ({"trials": 0}, "trials"),
        ({"trials": "3"}, "trials"),
        ({"baseline": "false"}, "baseline"),
        ({"sandbox": "docker"}, "sandbox"),
        ({"max_cost": float("nan")}, "max_cost"),
        ({"min_pass_rate": 80}, "min_pass_rate"),
        ({"until_decided": True}, "--baseline"),
        ({"id": "greet"}, "greets"),
        ({"skill": "nowhere"}, "nowhere"),
        ({"agent": None}, "no agent"),
    ],
)
def test_bad_input_is_refused_before_anything_is_stored(here, flags, named):
    with pytest.raises(eval_sandbox.InputError, match=named):
        eval_sandbox.run("skill", **{"agent": AGENT, **flags})
    assert not (here.root / "stored").exists()


def test_nothing_to_do_is_no_pass(here):
    (here.root / "empty").mkdir()
    for call in (eval_sandbox.load, eval_sandbox.run, eval_sandbox.check):
        with pytest.raises(eval_sandbox.InputError, match="empty"):
            call("empty")
    for call in (eval_sandbox.run, eval_sandbox.verify):
        with pytest.raises(eval_sandbox.InputError):
            call()


def test_a_misspelt_keyword_is_not_ignored(here):
    with pytest.raises(TypeError, match="Did you mean `trials`"):
        eval_sandbox.run("skill", agent=AGENT, trails=3)
