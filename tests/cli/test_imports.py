"""`aes` starts on every move, so the common commands load only what they use."""

import pytest

from tests.support.runs import FIX, VERIFY

NEVER = (
    *("httpx", "jinja2", "jsonschema", "regex", "rich", "wcmatch", "distributed"),
    *("importlib.metadata", "email", "zipfile", "asyncio", "http.server"),
    *("eval_sandbox.players.hosts", "eval_sandbox.players.chat", "eval_sandbox.promptfoo"),
    *(f"eval_sandbox.analysis.{name}" for name in ("audit", "improve", "replay", "xray")),
    *("eval_sandbox.sandbox.mocks", "eval_sandbox.stub_model"),
)
SHELL_PARSER = ("tree_sitter", *(f"eval_sandbox.model.shell.{n}" for n in ("reader", "walker")))
RUNNING = ("eval_sandbox.engine", "eval_sandbox.sandbox", "eval_sandbox.players", "psutil")
READERS = ("eval_sandbox.formats.readers",)
VERIFIER = """set -eu
# The page that's opened must change.
for file in app.js; do
  if ! grep -q /dashboard "$file" 2>&1; then echo "wrong page in $file" >&2; exit 1; fi
done
[ "$(wc -l < app.js)" -eq 1 ] || { echo 'too long'; exit 1; }
"""


@pytest.fixture(autouse=True)
def scenario(project):
    project.write("fixture/app.js", 'go("/login")\n')
    project.script("fixture/verify.sh", VERIFIER)
    project.script("agent.sh", FIX)
    project.skill()
    keys = {"skill": "./skill", "fixture": "./fixture", "prompt": "Fix it."}
    project.write("s.yaml", {**keys, "should": [VERIFY]})
    project.write("judged.yaml", {**keys, "criteria": ["It is polite."]})


def assert_lean(project, args, unwanted, code=0):
    result = project.aes(*args, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.code == code, result.stdout
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "eval_sandbox.cli.main" in loaded
    assert sorted(loaded.intersection((*NEVER, *unwanted))) == []
    return result


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--version", (*RUNNING, *READERS, "yaml", "eval_sandbox.lint")),
        ("check skill", (*RUNNING, *READERS, *SHELL_PARSER, "eval_sandbox.checks")),
        ("check s.yaml", (*RUNNING, *SHELL_PARSER)),
        (
            "run s.yaml --agent cmd:./agent.sh --sandbox copy",
            (*SHELL_PARSER, "eval_sandbox.lint.check", "eval_sandbox.formats.registry"),
        ),
    ],
)
def test_a_command_loads_only_what_it_uses(project, command, unwanted):
    assert_lean(project, command.split(), unwanted)


def test_a_move_of_the_host_reads_no_test_file_again(project):
    run = "run judged.yaml --agent cmd:./agent.sh --judge host --sandbox copy --json"
    waiting = assert_lean(project, run.split(), SHELL_PARSER, code=4)
    assert waiting.json["moves"]
    unwanted = (*READERS, *SHELL_PARSER, "eval_sandbox.lint")
    assert_lean(project, ["resume", "latest"], unwanted, code=4)
