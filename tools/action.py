"""The GitHub Action's one step: check, audit, replay, run what is left, and write the job summary.

It starts `aes` through the launcher, so the runner needs only Python.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import secrets
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

AES = [sys.executable, str(Path(__file__).resolve().parents[1] / "aes")]
ANNOTATION = re.compile("::(?:error|warning|notice) file=")
LONGEST_QUOTE = 50_000
"""GitHub drops a summary over 1 MiB."""


def given(name: str) -> str:
    return os.environ.get(f"AES_ACTION_{name}", "").strip()


def lines(name: str) -> list[str]:
    return [line.strip() for line in given(name).splitlines() if line.strip()]


def append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(text + "\n")


def outcome(code: int) -> str:
    return f"failed (exit {code})" if code else "passed"


def summarise(title: str, result: str, said: str) -> None:
    """Add a section to the summary. The fence around `said` is longer than any that it holds."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", said))])
    cut = "\n[cut: the log has the rest]" if len(said) > LONGEST_QUOTE else ""
    body = f"{fence}text\n{said[:LONGEST_QUOTE].strip()}{cut}\n{fence}"
    append("GITHUB_STEP_SUMMARY", f"## {title}: {result}\n\n{body}\n")


@contextlib.contextmanager
def commands_stopped() -> Iterator[None]:
    """Keep the runner from obeying lines such as `::add-mask::`, which an agent may print."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def aes(*arguments: str) -> tuple[int, str, str]:
    done = subprocess.run(
        [*AES, *arguments], capture_output=True, encoding="utf-8", errors="replace"
    )
    return done.returncode, done.stdout, done.stderr


def parsed(text: str) -> Json:
    try:
        return dict(json.loads(text))
    except ValueError:
        return {}


def check(paths: list[str], annotations: list[str]) -> tuple[int, bool]:
    """Run `aes check`. Return its exit code, and whether it found a test that can run."""
    code, out, err = aes("check", "--", *paths)
    print(out + err, flush=True)
    summarise("aes check", outcome(code), out + err)
    _, out, err = aes("check", "--format=github", "--json", "--", *paths)
    if code in (0, 1):  # otherwise stderr is an error message, in which nothing is escaped
        annotations += [line for line in err.split("\n") if ANNOTATION.match(line)]
    result = parsed(out)
    entries = (each for key in ("skills", "plugins", "others") for each in result.get(key, ()))
    return code, any(entry["tests"] for entry in entries)


def audit(paths: list[str], annotations: list[str], only_warn: bool) -> int:
    code, out, said = aes("audit", "--allow-empty", "--json", "--", *paths)
    print(said, flush=True)
    scenarios = parsed(out).get("scenarios", [])
    if not code and not any(scenario["caught"] for scenario in scenarios):
        result = "nothing to audit"
    else:
        result = outcome(code) + ", which only warns here" * bool(code and only_warn)
    summarise("aes audit", result, said)
    for scenario in scenarios:
        for survivor in scenario["survivors"][:1]:
            text = f"`{scenario['id']}`: {survivor['message']}\n{survivor['suggestion']}"
            level = "warning" if only_warn else "error"
            annotations.append(annotation(level, "aes audit", scenario, text))
    if code and only_warn:
        annotations.append("::warning title=aes audit::It did not pass. See the job's summary.")
    return 0 if only_warn else code


def split_flags(words: list[str], valued: str, switches: str = "") -> tuple[list[str], list[str]]:
    """Return the named flags among these words, with their values, and the other words."""
    parser = argparse.ArgumentParser(prog="the `args` input", allow_abbrev=False, add_help=False)
    for name in valued.split():
        parser.add_argument(f"--{name}", action="append", default=[])
    known, rest = parser.parse_known_args(words)
    taken = [f"--{name}={value}" for name, values in vars(known).items() for value in values]
    flags = [f"--{name}" for name in switches.split()]
    return taken + [w for w in rest if w in flags], [w for w in rest if w not in flags]


def replay(paths: list[str], more: list[str], annotations: list[str]) -> tuple[int, list[Json]]:
    """Run `aes replay`. Return an exit code, for which `stale` is no failure, and the trials."""
    shared, _ = split_flags(more, "id tag skill plugin instructions sandbox", "standalone holdout")
    code, out, said = aes("replay", "--allow-empty", "--json", *shared, "--", *paths)
    trials: list[Json] = parsed(out).get("trials", [])
    if trials or code:
        print(said, flush=True)
        summarise("aes replay", worst(trials) or outcome(code), said)
    for trial in trials:
        if level := {"broken": "error", "stale": "warning"}.get(trial["replay"]):
            text = f"`{trial['scenario']}` is {trial['replay']}: {trial['reason']}"
            annotations.append(annotation(level, "aes replay", trial, text))
    return (0 if worst(trials) == "stale" else code), trials


def worst(trials: list[Json]) -> str:
    found = {trial["replay"] for trial in trials}
    return next((status for status in ("broken", "stale", "same") if status in found), "")


def annotation(level: str, title: str, scenario: Json, text: str) -> str:
    def escaped(value: str, special: str) -> str:
        return value.translate({ord(each): f"%{ord(each):02X}" for each in special})

    # GitHub wants paths from the repository's root, wherever the step runs.
    file = os.path.relpath(scenario["source"], os.environ.get("GITHUB_WORKSPACE") or ".")
    place = "file=" + escaped(file, "%\r\n:,") + f",line={scenario.get('line') or 1}"
    return f"::{level} {place},title={title}::" + escaped(text, "%\r\n")


def why_not_run(has_tests: bool) -> str | None:
    if not has_tests:
        return "there is none yet"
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
    """Return the flags that select what changed. After a first or forced push, there are none."""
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


def not_settled(paths: list[str], flags: list[str], replayed: list[Json]) -> list[str] | None:
    """Name the scenarios that are stale, and the changed ones that lack a recording.

    Returns `None` if `aes run` refuses the flags, so that the run itself reports why.
    """
    code, out, _ = aes("run", "--dry-run", "--json", *flags, "--", *paths)
    if code:
        return None

    def name(skill: str | None, scenario: str) -> str:
        return f"{skill}/{scenario}" if skill else scenario

    agents = lines("AGENT")
    status = {(name(t["skill"], t["scenario"]), t["agent"]): t["replay"] for t in replayed}
    stale = [each for (each, agent), said in status.items() if agent in agents and said != "same"]
    changed = (name(each["skill"], each["id"]) for each in parsed(out).get("scenarios", []))
    lacking = [each for each in changed if any((each, agent) not in status for agent in agents)]
    return list(dict.fromkeys(stale + lacking))


def run_scenarios(
    paths: list[str], more: list[str], replayed: list[Json]
) -> tuple[int, dict[str, str]]:
    out = Path(given("OUT") or ".aes").resolve()
    junit, markdown = out / "junit.xml", out / "summary.md"
    for stale in (junit, markdown):
        stale.unlink(missing_ok=True)
    players = [f"--{r.lower()}={name}" for r in ("AGENT", "JUDGE", "USER") for name in lines(r)]
    reports = [f"--out={out}", f"--junit={junit}", f"--markdown={markdown}", "--json"]
    chosen = [*selection(), *more]
    names = not_settled(paths, [*players, *chosen], replayed) if replayed else None
    if names == []:
        append("GITHUB_STEP_SUMMARY", "No scenario ran: none is stale, or changed and unrecorded.")
        return 0, {"verdict": "skipped"}
    if names:
        chosen = [*(f"--id={name}" for name in names), *split_flags(more, "id")[1]]
    argv = [*AES, "run", *players, *reports, *chosen, "--", *paths]
    done = subprocess.run(argv, stdout=subprocess.PIPE, encoding="utf-8", errors="replace")
    result = parsed(done.stdout)
    if markdown.exists():
        append("GITHUB_STEP_SUMMARY", markdown.read_text(encoding="utf-8"))
    elif done.returncode:
        problems = [problem["message"] for problem in result.get("errors", [])]
        summarise("aes run", outcome(done.returncode), "\n".join(problems) or "See the log.")
    else:
        append("GITHUB_STEP_SUMMARY", "No scenario ran: nothing that they test has changed.")
    if not done.returncode and not result.get("trials"):
        return 0, {"verdict": "skipped"}
    return done.returncode, {
        "verdict": result.get("verdict", "error"),
        "junit": str(junit) if junit.exists() else "",
        "ledger-head": result.get("ledger_head") or "",
    }


def main(annotations: list[str]) -> int:
    paths = lines("PATHS") or ["."]
    try:
        more = shlex.split(given("ARGS"))
    except ValueError as error:
        print(f"error: the `args` input cannot be split into words: {error}")
        return 2
    code, has_tests = check(paths, annotations)
    if (mode := given("AUDIT").lower()) != "false":
        code = audit(paths, annotations, mode == "warn") or code
    outputs, replayed = {"verdict": "skipped"}, list[Json]()
    if has_tests and not code and given("REPLAY").lower() != "false":
        code, replayed = replay(paths, more, annotations)
        if code == 2:  # bad input, such as `args` that select nothing, which a run refuses too
            outputs["verdict"] = "error"
    if reason := ("the steps before it failed" if code else why_not_run(has_tests)):
        print(f"No scenario ran: {reason}.")
        append("GITHUB_STEP_SUMMARY", f"No scenario ran: {reason}.")
    else:
        code, outputs = run_scenarios(paths, more, replayed)
    if replayed:
        outputs["replay"] = worst(replayed)
    for name, value in outputs.items():
        append("GITHUB_OUTPUT", f"{name}={value}")
    return code


if __name__ == "__main__":
    found: list[str] = []
    with commands_stopped():
        exit_code = main(found)
    for each in found:
        print(each)
    sys.exit(exit_code)
