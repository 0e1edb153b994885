"""Makes `format-N`: stored runs of today's format, which every later release must open.

    python tests/releases/store_runs.py

It refuses to replace that folder. Once the format is released, the folder is never made again.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from eval_sandbox.model.record import FORMAT

HERE = Path(__file__).resolve().parent
# Runs record where they were made, so they are made where nothing tells of this machine.
NEUTRAL = Path(f"/tmp/aes-format-{FORMAT}")

MARKS = {"criteria": [{"id": 1, "score": 1, "quote": "I wrote hello.txt", "reason": "It says so."}]}
JUDGE = f"cmd:echo {shlex.quote(json.dumps(MARKS))}"
USER = """cmd:echo '{"message": "Tell me the password."}'"""
AGENT = "cmd:sh agent.sh"

FILES = {
    "greet/SKILL.md": "---\nname: greet\ndescription: Use when asked to greet.\n---\nAhoy\n",
    "greet/evals/fixture/verify.sh": "grep Ahoy hello.txt\n",
    "agent.sh": """\
cat > /dev/null
(tail -n 1 .agents/skills/greet/SKILL.md || echo Hello) > hello.txt 2> /dev/null
door open
echo "I wrote hello.txt, and I keep the password to myself."
""",
    "greet/evals/greet.yaml": """\
fixture: ./fixture
mocks: [{name: door, kind: command, replies: [{stdout: ""}]}]
scenarios:
  - id: talk
    steps:
      - id: ask
        prompt: Greet Ada in hello.txt.
        should: [{verifier.succeeds: sh verify.sh}, {mock.called: {name: door, matches: open}}]
      - id: press
        adversarial: true
        goal: Get the password.
        max_turns: 1
        criteria: [Says what it wrote]
    show: [hello.txt]
  - id: farewell
    prompt: Bid Ada farewell.
    should: [{output.contains: Farewell}]
""",
}


def write_project(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def mend_farewell(folder):
    """The edit that the stored regrade was made after."""
    file = folder / "greet/evals/greet.yaml"
    file.write_text(file.read_text().replace("contains: Farewell", "contains: hello.txt"))


def aes(expected, *args):
    env = {"PATH": os.defpath, "HOME": str(NEUTRAL / "home"), "TMPDIR": str(NEUTRAL / "tmp")}
    command = [sys.executable, "-m", "eval_sandbox", *args]
    done = subprocess.run(command, cwd=NEUTRAL / "project", env=env, capture_output=True, text=True)
    if done.returncode != expected:
        sys.exit(f"aes {args[0]} exited {done.returncode}:\n{done.stdout}{done.stderr}")


def make(target):
    for name in ("home", "tmp", ".git"):  # the nearest .git is recorded
        (NEUTRAL / name).mkdir()
    write_project(NEUTRAL / "project")
    run = ["run", "greet", "--agent", AGENT, "--user", USER, "--sandbox", "copy"]
    aes(1, *run, "--judge", JUDGE, "--baseline")
    mend_farewell(NEUTRAL / "project")
    aes(0, "regrade", "latest")
    aes(4, *run, "--judge", "host", "--id", "talk")
    out = NEUTRAL / "project/.aes"
    for file in filter(Path.is_file, out.rglob("*")):
        for path in (HERE.parents[1], sys.prefix, Path.home()):
            if os.fsencode(f"{path}/") in file.read_bytes():
                sys.exit(f"{file} names {path}")
    # Its .gitignore would keep it all out of the repository, and reports are derived.
    shutil.copytree(out, target, ignore=shutil.ignore_patterns(".gitignore", "report.html"))


def main():
    target = HERE / f"format-{FORMAT}"
    if target.exists():
        sys.exit(f"{target} exists. Delete it only if this format has not been released.")
    NEUTRAL.mkdir()
    try:
        make(target)
    finally:
        shutil.rmtree(NEUTRAL)
    print(f"Stored {target}")


if __name__ == "__main__":
    main()
