import io
import re
import shlex

import pytest

from eval_sandbox.model.evidence import Change
from eval_sandbox.model.moves import Abilities, Reply, SkillLoad, Usage
from eval_sandbox.model.run import PendingMove, Stop
from eval_sandbox.model.scenario import Check
from eval_sandbox.report.terminal import print_run
from tests.support.stored import SHOWN, VERIFIER, StoredRun, Terminal, hostile_run, scenario

COLOUR = re.compile(r"\x1b\[[\d;]*m")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return StoredRun(tmp_path / ".aes")


def printed(run, stream=None, **state):
    stream = stream or io.StringIO()
    print_run(run.save(**state), run.store, stream)
    return stream.getvalue()


def test_alike_failures_are_told_once_with_output_diff_and_advice(run):
    edit = (Change("app.js", "modify", "@@ -1 +1 @@\n-old\n+new\n"),)
    for _ in range(3):
        run.play(scenario("login"), passes=False, printed="wanted /home\nbye", changes=edit)
    text = printed(run)
    assert text.count("FAIL login · claude · checks · 3 trials alike") == 1
    assert "expected  verifier.succeeds ./verify.sh  (login.yaml:7)" in text
    assert "│ wanted /home" in text
    assert "│ +new" in text
    assert "aes regrade" in text
    assert "Failed: 1 of 1 scenario" in text


def test_many_failures_and_long_output_stay_short(run):
    for number in range(100):
        run.play(scenario(f"s{number}"), passes=False, printed=("x" * 500 + "\n") * 100)
    text = printed(run)
    assert len(text) < 25_000
    assert "94 more trials" in text
    assert "88 earlier lines" in text


def test_errors_flaky_and_known_failures_are_apart(run):
    task = scenario("shaky", min_pass_rate=0.5)
    run.play(task).play(task, passes=False).play(task, Reply(ending="login", detail="401"))
    run.play(scenario("old", known_failure=True), passes=False)
    text = printed(run)
    assert re.search(r"error +shaky +1/2 +1 +flaky, needs 50%, outage", text)
    assert re.search(r"known +old +0/1 +known failure", text)
    assert "FAIL old" not in text
    assert "Could not judge 1 of 2 scenarios" in text


def test_a_changed_original_is_said_whatever_the_arm(run):
    task = scenario("a", holdout=True)
    run.play(task).play(task, arm="without", originals_changed=("/home/me/app.js",))
    assert "YOUR ORIGINAL FILES CHANGED\n  /home/me/app.js" in printed(run)


def test_triggers_name_the_skill_that_won(run):
    task = scenario("t", checks=(Check("skill.loaded"),))
    for name in ("greet", "rival"):
        run.play(task, Reply(skills_loaded=(SkillLoad(name),)))
    assert re.search(r"greet +50% \(1/2; 9–91%\) +– +rival ×1", printed(run))


def test_reused_trials_are_labelled_and_not_paid_for_twice(run):
    reply = Reply(usage=Usage(900, 0, 100, 0.5))
    text = printed(run.play(scenario("a"), reply).play(scenario("a"), reply, reused_from="earlier"))
    assert "1 trial from run earlier" in text
    assert re.search(r"tokens +1,000\n +cost +\$0\.50", text)


def test_unknown_tokens_are_not_zero(run):
    assert re.search(r"tokens +unknown", printed(run.play(scenario("a"))))


def test_skipped_checks_and_kept_workspaces_are_listed(tmp_path):
    run = StoredRun(tmp_path, Abilities(builtin=True), keep=True)
    task = scenario("a", checks=(VERIFIER, Check("tool.called", {"tool": "Bash"})))
    text = printed(run.play(task, workspace="/tmp/kept/work"))
    assert "Skipped: 1 check\n  a · claude: should: tool.called tool: Bash" in text
    assert "/tmp/kept/work" in text


def test_the_host_as_doer_is_not_isolated(tmp_path):
    run = StoredRun(tmp_path, Abilities(isolated=False)).play(scenario("a"), agent="host")
    assert re.search(r"sandbox +not isolated", printed(run))


@pytest.mark.parametrize(("out", "flags"), [(".aes", []), ("my runs", ["--out", "my runs"])])
def test_a_stopped_run_ends_with_the_command_to_go_on(tmp_path, monkeypatch, out, flags):
    monkeypatch.chdir(tmp_path)
    run = StoredRun(tmp_path / out).play(scenario("a"))
    move = PendingMove("m1", "judge", "/briefs/m1.md")
    text = printed(run, stop=Stop("host", "A move waits."), moves=(move,), unplayed=1)
    assert "m1: /briefs/m1.md" in text
    resume = ["aes", "resume", run.store.resolve("latest"), *flags]
    assert shlex.split(text.splitlines()[-1]) == [*resume, "--replies"]


@pytest.mark.parametrize("stream", [io.StringIO, Terminal])
def test_hostile_text_stays_text(tmp_path, monkeypatch, stream):
    monkeypatch.setenv("COLUMNS", "500")
    monkeypatch.setenv("TERM", "xterm")
    store, run_result = hostile_run(tmp_path)
    print_run(run_result, store, screen := stream())
    assert "\x1b[31mred" not in screen.getvalue()
    text = COLOUR.sub("", screen.getvalue())
    assert f"reply     {SHOWN}" in text
    assert not set(text) & set("\x00\x1b\x07\u202e\udc80")


def test_a_narrow_terminal_without_colour(run, monkeypatch):
    for name, value in {"COLUMNS": "44", "NO_COLOR": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    task = scenario("a-rather-long-name")
    text = printed(run.play(task, passes=False).play(task, arm="without"), Terminal())
    assert set(COLOUR.findall(text)) <= {"\x1b[0m", "\x1b[1m", "\x1b[2m"}
    too_wide = [line.split()[0] for line in COLOUR.sub("", text).splitlines() if len(line) > 44]
    assert too_wide == ["report", "ledger"]  # whole, so that they can be copied


def test_a_matrix_says_how_many_agents_failed(run):
    task = scenario("a")
    run.play(task, agent="claude").play(task, passes=False, agent="codex")
    assert "Failed: 1 of 1 scenario, for 1 of 2 agents" in printed(run)


def test_a_run_at_its_cap_goes_on_with_a_higher_one(run):
    stop = Stop("cap", "To go on, resume with a higher --max-cost.", "--max-cost")
    assert printed(run.play(scenario("a")), stop=stop, unplayed=1).endswith(" --max-cost MORE\n")
