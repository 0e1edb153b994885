"""A small project for runs with scripted programs as players."""

import json
import sys
import time

import psutil

VERIFY = {"verifier.succeeds": {"run": "./verify.sh"}}
IN_SCOPE = {"file.changes_outside_scope": {"scope": ["app.js"]}}
FIX = "echo 'go(\"/dashboard\")' > app.js"


def make_fixture(project):
    project.write("fixture/app.js", 'go("/login")\n')
    project.write("fixture/other.txt", "other\n")
    project.write("fixture/src/a.js", "console.log(1)\n")
    project.write("fixture/node_modules/d/index.js", "d\n")
    project.script("fixture/verify.sh", "grep -q /dashboard app.js")


def write_scenario(project, file="s.yaml", **keys):
    """A key set to `None` is left out."""
    if not (project.root / "fixture").exists():
        make_fixture(project)
    scenario = {"fixture": "./fixture", "prompt": "Fix it.", "should": [VERIFY], **keys}
    if "steps" in keys:
        del scenario["prompt"]
    return project.write(file, {key: value for key, value in scenario.items() if value is not None})


def doer(project, body, name="agent.sh"):
    project.script(name, body)
    return f"cmd:./{name}"


def run(project, body, *flags, sandbox="copy", env=None, **keys):
    """One scenario, played by a shell script."""
    write_scenario(project, **keys)
    agent = doer(project, body)
    return project.aes(
        "run", "s.yaml", "--agent", agent, "--sandbox", sandbox, "--json", *flags, env=env
    )


def python_player(project, name, body):
    """`body` has `brief`, and `say(value)` to reply with JSON. Briefs go to NAME.log."""
    project.write(
        f"{name}.py",
        "import json, os, sys\nbrief = sys.stdin.read()\n"
        f"open({str(project.root / name) + '.log'!r}, 'a').write(json.dumps(brief) + '\\n')\n"
        "def say(value): print(json.dumps(value))\n" + body + "\n",
    )
    return f"cmd:{sys.executable} {name}.py"


def briefs(project, name):
    log = project.root / f"{name}.log"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def marks(*scores, quote):
    entries = [
        {"id": n, "score": s, "quote": quote, "reason": "r"} for n, s in enumerate(scores, 1)
    ]
    return {"criteria": entries}


def codex_like(project, body, name="mine"):
    """A named program that prints Codex's events. `finish N` ends a turn that used N tokens."""
    project.script(
        f"{name}.sh",
        """echo '{"type":"thread.started","thread_id":"t"}'; echo '{"type":"turn.started"}'
say() { echo '{"type":"item.completed","item":{"id":"m","type":"agent_message","text":"'"$1"'"}}'; }
finish() {
  echo '{"type":"turn.completed","usage":{"input_tokens":'"$1"',"output_tokens":0}}'
}
fail() { echo '{"type":"turn.failed","error":{"message":"'"$1"'"}}'; exit 1; }
"""
        + body,
    )
    project.write("aes.yaml", {"players": {name: {"command": [f"./{name}.sh"], "stream": "codex"}}})
    return name


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def ledger(project):
    return [json.loads(line) for line in (project.out / "evidence.jsonl").read_text().splitlines()]


def stored_bytes(project):
    return b"".join(path.read_bytes() for path in project.out.rglob("*") if path.is_file())
