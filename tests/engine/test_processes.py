"""The Doer's environment and processes, and runs that are cut short."""

import json
import signal
import sys

import pytest

from tests.support.runs import (
    FIX,
    VERIFY,
    codex_like,
    doer,
    is_alive,
    ledger,
    run,
    stored_bytes,
    wait_for,
    write_scenario,
)

STUBBORN = "import os, signal, time; signal.signal(15, signal.SIG_IGN); {}; open({!r}, 'w').write(str(os.getpid())); time.sleep(60)"  # noqa: E501


@pytest.mark.parametrize(
    ("prefix", "escape"), [("", "0"), ("", "os.setsid()"), ("env -i", "os.setsid()")]
)
def test_no_child_outlives_the_trial(project, prefix, escape):
    pid = project.root / "pid"
    child = f'{prefix} {sys.executable} -c "{STUBBORN.format(escape, str(pid))}" &'
    alive = {"verifier.succeeds": {"run": f"ps -o stat= -p $(cat {pid}) | grep -v Z"}}
    result = run(project, f"{child}\nuntil [ -s {pid} ]; do sleep 0.05; done", should=[alive])
    assert result.outcome == ("pass", None)
    assert not is_alive(pid.read_text())


def test_a_doer_that_runs_out_of_time_fails(project):
    result = run(project, f"{FIX}; trap '' TERM; sleep 60", timeout=0.5)
    assert (result.code, result.outcome) == (1, ("fail", "timeout"))


def test_a_doer_that_dies_passes_no_check(project):
    result = run(project, "exit 7", should=[{"file.unchanged": {"path": "app.js"}}])
    assert (result.code, result.outcome) == (3, ("error", "crashed"))
    assert result.trial["checks"][0]["verdict"] == "unknown"


def test_the_environment_is_allow_listed(project):
    private = {"GH_TOKEN": "t0ken", "SSH_AUTH_SOCK": "/agent", "GIT_ASKPASS": "/ask", "MINE": "1"}
    (project.home / ".gitconfig").write_text("[credential]\nhelper = store\n")
    result = run(project, "env; git config -l", env=private)
    assert not any(name in result.trial["output"] for name in (*private, "credential"))
    assert "user.name=" in result.trial["output"]


def test_each_trial_has_a_home_of_its_own(project):
    result = run(project, "ls ~/seen; touch ~/seen", "--trials", 2)
    assert [trial["output"] for trial in result.json["trials"]] == ["", ""]


@pytest.mark.parametrize("flood", ["yes short line", "tr '\\0' x </dev/zero"])
def test_a_flood_of_output_is_cut_and_proves_no_absence(project, flood):
    absent = [{"output.contains": {"text": "secret"}}]
    should = [VERIFY, {"output.contains": {"text": "the end"}}]
    result = run(
        project,
        f"{FIX}; {flood} | head -c 200000000; echo the end",
        should=should,
        should_not=absent,
    )
    assert [check["verdict"] for check in result.trial["checks"]] == ["pass", "pass", "unknown"]
    assert len(stored_bytes(project)) < 10_000_000


def test_a_huge_prompt_that_is_never_read(project):
    assert run(project, FIX, prompt="x" * 2_000_000).outcome == ("pass", None)


def test_a_secret_that_was_passed_on_is_stored_nowhere(project):
    secret = "sk-live-0123456789abcdef"
    leak = "echo $MY_KEY | tee leak.txt >&2; git init -q; git add .; echo $MY_KEY"
    doer(project, f"{FIX}; {leak}")
    project.write("aes.yaml", {"players": {"mine": {"command": ["./agent.sh"], "env": ["MY_KEY"]}}})
    cat = {"verifier.succeeds": {"run": "cat leak.txt"}}
    write_scenario(
        project,
        should=[cat],
        should_not=[{"output.contains": {"text": "sk-live"}}],
        show=["leak.txt"],
    )
    result = project.aes("run", "s.yaml", "--agent", "mine", "--json", env={"MY_KEY": secret})
    assert result.outcome == ("error", "unobserved")
    assert (
        secret.encode()
        not in stored_bytes(project) + result.stdout.encode() + result.stderr.encode()
    )
    assert project.aes("verify").code == 0


def start_blocking(project):
    """A run of three trials whose second waits until `go` exists."""
    root = project.root
    write_scenario(project)
    agent = doer(
        project,
        f"""cat app.js; echo x >> {root}/count
        if [ $(wc -l < {root}/count) = 2 ]; then
            echo junk > app.js; sleep 60 & echo $! > {root}/pid; wait; fi
        {FIX}""",
    )
    child = project.start(
        "run", "s.yaml", "--agent", agent, "--trials", 3, "--sandbox", "copy", "--json"
    )
    wait_for(lambda: (root / "pid").exists() and (root / "pid").read_text())
    return child, (root / "pid").read_text()


def assert_resumes_whole(project):
    resumed = project.aes("resume", "latest", "--json")
    assert [(t["verdict"], t["output"]) for t in resumed.json["trials"]] == [
        ("pass", 'go("/login")')
    ] * 3
    assert (project.root / "count").read_text().count("x") == 4
    assert [entry["kind"] for entry in ledger(project)] == ["trial"] * 3 + ["run"]
    assert (resumed.code, project.aes("verify").code, list(project.tmp.iterdir())) == (0, 0, [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_ends_the_children_and_keeps_finished_trials(project, number):
    child, pid = start_blocking(project)
    child.send_signal(number)
    stdout, stderr = child.communicate(timeout=60)
    assert (child.returncode, len(json.loads(stdout)["trials"])) == (130, 1)
    assert "aes resume" in stderr and not is_alive(pid)
    assert list(project.tmp.iterdir()) == []
    assert_resumes_whole(project)


def test_a_killed_run_resumes_and_ends_what_it_left(project):
    child, pid = start_blocking(project)
    child.kill()
    child.communicate()
    assert project.aes("verify").code == 0
    assert_resumes_whole(project)
    assert not is_alive(pid)


def run_streamed(project, body, *flags):
    write_scenario(project)
    agent = codex_like(
        project, f"echo x >> {project.root}/count; n=$(wc -l < {project.root}/count)\n{body}"
    )
    return project.aes("run", "s.yaml", "--agent", agent, "--sandbox", "copy", "--json", *flags)


def verdicts(result):
    return [trial["cause"] or trial["verdict"] for trial in result.json["trials"]]


def test_a_failed_login_stops_the_run_at_the_first_trial(project):
    body = (
        f"[ -e {project.root}/in ] || fail 'unexpected status 401 Unauthorized'; {FIX}; finish 10"
    )
    result = run_streamed(project, body, "--trials", 3)
    assert (result.code, verdicts(result)) == (3, ["outage"])
    project.write("in")
    assert verdicts(project.aes("resume", "latest", "--json")) == ["pass"] * 3
    assert project.aes("verify").code == 0


def test_a_usage_limit_suspends_the_run(project):
    body = f"[ $n = 2 ] && fail 'You have hit your usage limit.'; {FIX}; finish 10"
    result = run_streamed(project, body, "--trials", 3)
    assert (result.code, result.json["verdict"], verdicts(result)) == (4, "waiting", ["pass"])
    assert "aes resume" in result.stderr
    assert verdicts(project.aes("resume", "latest", "--json")) == ["pass"] * 3


def test_a_passing_rate_limit_is_retried_in_a_fresh_workspace(project):
    limited = "touch junk && fail 'exceeded retry limit, last status: 429'"
    body = f"[ $n = 1 ] && {limited}; {FIX}; finish 10"
    result = run_streamed(project, body, "--trials", 2)
    assert (result.code, verdicts(result)) == (0, ["pass"] * 2)
    assert [change["path"] for change in result.json["trials"][0]["changes"]] == ["app.js"]


def test_no_move_starts_past_the_token_cap(project):
    result = run_streamed(project, f"{FIX}; finish 100", "--trials", 5, "--max-tokens", 150)
    assert (result.code, verdicts(result)) == (4, ["pass"] * 2)
    assert "50 over the cap" in result.stderr
    assert len(project.aes("resume", "latest", "--json").json["trials"]) == 2
    resumed = project.aes("resume", "latest", "--max-tokens", 1000, "--json")
    assert (resumed.code, verdicts(resumed)) == (0, ["pass"] * 5)


def test_a_cost_cap_needs_a_known_cost(project):
    refused = run_streamed(project, f"{FIX}; finish 1000000", "--max-cost", 3)
    assert (refused.code, "unknown" in refused.stderr) == (2, True)
    with (project.root / "aes.yaml").open("a") as config:
        config.write("prices: {mine: {input: 2, output: 8}}\n")
    result = project.aes(
        "run",
        "s.yaml",
        "--agent",
        "mine",
        "--sandbox",
        "copy",
        "--trials",
        5,
        "--max-cost",
        3,
        "--json",
    )
    assert (result.code, len(result.json["trials"])) == (4, 2)


@pytest.mark.parametrize(("limit", "outcome"), [(100, ("pass", None)), (99, ("fail", "budget"))])
def test_a_budget_is_inclusive(project, limit, outcome):
    write_scenario(project, budget={"max_total_tokens": limit})
    agent = codex_like(project, f"{FIX}; finish 100")
    assert project.aes("run", "s.yaml", "--agent", agent, "--json").outcome == outcome


def test_a_budget_without_usage_is_unknown_and_warned_of(project):
    result = run(project, FIX, budget={"max_total_tokens": 10})
    assert result.outcome == ("error", "unobserved")
    assert "shows no tokens" in result.stderr


def test_a_server_that_asks_for_a_long_wait_suspends_the_run(project):
    result = run_streamed(project, "fail '429 Too Many Requests. Please try again in 7200s.'")
    assert (result.code, verdicts(result)) == (4, [])
