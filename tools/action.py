"""The GitHub Action's one step: check, audit, run what changed, and write the job summary.

It starts `aes` through the launcher, so the runner needs only Python.
"""

from __future__ import annotations

import json
import os
import re
import secrets
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

AES = [sys.executable, str(Path(__file__).resolve().parents[1] / "aes")]
LONGEST_QUOTE = 50_000
"""GitHub drops a summary over 1 MiB."""


def given(name: str) -> str:
    return os.environ.get(f"AES_ACTION_{name}", "").strip()


def lines(name: str) -> list[str]:
    return [line.strip() for line in given(name).splitlines() if line.strip()]


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(text + "\n")


def summarise(title: str, code: int, said: str) -> None:
    """`said` may hold anything, so its fence is longer than any that it contains."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", said))])
    cut = "\n[cut: the log has the rest]" if len(said) > LONGEST_QUOTE else ""
    outcome = f"failed (exit {code})" if code else "passed"
    body = f"{fence}text\n{said[:LONGEST_QUOTE].strip()}{cut}\n{fence}"
    append("GITHUB_STEP_SUMMARY", f"## {title}: {outcome}\n\n{body}\n")


def free_step(command: str, paths: list[str]) -> int:
    done = subprocess.run(
        [*AES, command, "--", *paths],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    print(done.stdout, flush=True)
    summarise(f"aes {command}", done.returncode, done.stdout)
    return done.returncode


def why_not_run() -> str | None:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    if pull_request := event.get("pull_request"):
        # The head's repository is null once a fork is deleted.
        head = (pull_request["head"].get("repo") or {}).get("full_name")
        if head != pull_request["base"]["repo"]["full_name"]:
            return "this pull request comes from a fork, which gets no secrets"
        if os.environ.get("GITHUB_ACTOR") == "dependabot[bot]":
            return "Dependabot's pull requests get no secrets"
    return None if lines("AGENT") else "the `agent` input names no player"


def selection() -> list[str]:
    """A first push has a base of zeros, and a force push one that is gone: then everything runs."""
    base = given("CHANGED_SINCE")
    if not base.strip("0"):
        return []
    known = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}"]
    if subprocess.run(known, capture_output=True).returncode:
        note = "The base commit is not in this checkout, so everything runs. Set `fetch-depth: 0`."
        print(note, flush=True)
        append("GITHUB_STEP_SUMMARY", note + "\n")
        return []
    return [f"--changed-since={base}", "--allow-empty"]


def run_scenarios(paths: list[str], more: list[str]) -> tuple[int, dict[str, str]]:
    out = Path(given("OUT") or ".aes").resolve()
    junit, markdown = out / "junit.xml", out / "summary.md"
    for stale in (junit, markdown):
        stale.unlink(missing_ok=True)
    players = [f"--{r.lower()}={name}" for r in ("AGENT", "JUDGE", "USER") for name in lines(r)]
    reports = [f"--out={out}", f"--junit={junit}", f"--markdown={markdown}", "--json"]
    argv = [*AES, "run", *players, *selection(), *reports, *more, "--", *paths]
    done = subprocess.run(argv, stdout=subprocess.PIPE)
    try:
        result: dict[str, Any] = json.loads(done.stdout)
    except ValueError:
        result = {}
    if markdown.exists():
        append("GITHUB_STEP_SUMMARY", markdown.read_text(encoding="utf-8"))
    elif done.returncode:
        problems = [problem["message"] for problem in result.get("errors", [])]
        summarise("aes run", done.returncode, "\n".join(problems) or "See the log.")
    else:
        append("GITHUB_STEP_SUMMARY", "No scenario ran: nothing that they test has changed.")
    if not done.returncode and not result.get("trials"):
        return 0, {"verdict": "skipped"}
    return done.returncode, {
        "verdict": result.get("verdict", "error"),
        "junit": str(junit) if junit.exists() else "",
        "ledger-head": result.get("ledger_head") or "",
    }


def main() -> int:
    paths = lines("PATHS") or ["."]
    try:
        more = shlex.split(given("ARGS"))
    except ValueError as error:
        print(f"error: the `args` input cannot be split into words: {error}")
        return 2
    code = free_step("check", paths)
    if given("AUDIT").lower() != "false":
        code = free_step("audit", paths) or code
    outputs = {"verdict": "skipped"}
    if reason := ("the steps before it failed" if code else why_not_run()):
        print(f"No scenario ran: {reason}.")
        append("GITHUB_STEP_SUMMARY", f"No scenario ran: {reason}.")
    else:
        code, outputs = run_scenarios(paths, more)
    for name, value in outputs.items():
        append("GITHUB_OUTPUT", f"{name}={value}")
    return code


if __name__ == "__main__":
    # The runner obeys lines such as `::add-mask::` in a step's output, and agents write some of it.
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        sys.exit(main())
    finally:
        print(f"\n::{token}::", flush=True)
