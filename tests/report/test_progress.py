import io

import pytest

from eval_sandbox.report.progress import progress
from tests.support.stored import StoredRun, Terminal, scenario


def replay(run_result, stream):
    with progress(stream) as reporter:
        reporter.planned(run_result.run, len(run_result.trials), 0)
        for trial in run_result.trials:
            reporter.began(trial.trial_key)
            reporter.finished(trial)
    return stream.getvalue().splitlines()


def test_a_pipe_gets_a_line_for_each_trial(tmp_path):
    run = StoredRun(tmp_path).play(scenario("a")).play(scenario("b"), passes=False)
    assert replay(run.save(), io.StringIO()) == [
        "[1/2] a · claude: pass",
        "[2/2] b · claude: fail (checks)",
    ]


def test_a_long_run_gets_counts(tmp_path):
    run = StoredRun(tmp_path)
    for number in range(201):
        run.play(scenario("a"), passes=number > 0)
    lines = replay(run.save(), io.StringIO())
    assert len(lines) == 10
    assert lines[-1] == "[201/201] 200 passed, 1 failed"


@pytest.mark.parametrize("holdout", [False, True])
def test_a_terminal_shows_what_a_trial_does_unless_it_is_held_out(tmp_path, monkeypatch, holdout):
    monkeypatch.setenv("TERM", "xterm")
    run_result = StoredRun(tmp_path).play(scenario("login", holdout=holdout)).save()
    with progress(screen := Terminal()) as reporter:
        reporter.planned(run_result.run, 1, 0)
        reporter.doing(run_result.trials[0].trial_key, "[red]verifying \x1b]0;x")
        reporter.notice("mind [this]")
    text = screen.getvalue()
    assert "login · claude" in text
    assert "mind [this]" in text
    assert ("[red]verifying \\x1b]0;x" in text) is not holdout
