import io

import pytest

from eval_sandbox.report.progress import progress
from tests.support.stored import StoredRun, Terminal, scenario


def replay(standing, stream):
    with progress(stream) as listener:
        listener.planned(standing.run, len(standing.trials), 0)
        for trial in standing.trials:
            listener.began(trial.slot)
            listener.finished(trial)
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
    standing = StoredRun(tmp_path).play(scenario("login", holdout=holdout)).save()
    with progress(screen := Terminal()) as listener:
        listener.planned(standing.run, 1, 0)
        listener.doing(standing.trials[0].slot, "[red]verifying \x1b]0;x")
        listener.notice("mind [this]")
    text = screen.getvalue()
    assert "login · claude" in text
    assert "mind [this]" in text
    assert ("[red]verifying \\x1b]0;x" in text) is not holdout
