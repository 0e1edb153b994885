"""Faults of the set-up are found before the Doer starts, and are never its failure."""

import os
import sys
from types import SimpleNamespace

import pytest

from eval_sandbox.engine.trials.missing_tools import missing_tool
from eval_sandbox.engine.trials.readiness import missing_program
from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.evidence import Execution
from eval_sandbox.model.run import PreparedScenario
from eval_sandbox.model.scenario import Check, Scenario, Step
from eval_sandbox.model.tree import file_entry
from eval_sandbox.sandbox.files.disk import require_room
from eval_sandbox.sandbox.workspace import Base, Workspace
from eval_sandbox.store.blobs import Blobs
from tests.support.runs import run, write_scenario
from tests.support.sandboxes import make_sandbox, require_bubblewrap

DEPLOY = {"name": "deploy", "kind": "command", "replies": [{"stdout": "mocked"}]}
NEVER = {"mocks": [DEPLOY], "should": None, "should_not": [{"mock.called": "deploy"}]}


@pytest.mark.parametrize(
    ("argv", "script", "named"),
    [
        (["no-linter", "src"], "", "no-linter"),
        (["sh", "-c", "cd . && no-linter src | wc -l"], "", "no-linter"),
        (["./v.sh"], "#!/bin/sh\nset -e\nno-linter src || exit 1", "no-linter"),
        (["./v.sh"], "#!/bin/sh\ngrep -q a b || exit 1\nno-linter", "no-linter"),
        (["./v.sh"], "#!/bin/sh\n! A=1 no-linter 2>/dev/null", "no-linter"),
        (["./v.sh"], '#!/bin/sh\n# It\'s here.\ntest "$(no-linter "a")" = b', "no-linter"),
        (["./v.sh"], "#!/bin/sh\ntool=no-linter; $tool", "no-linter"),
        (["./v.sh"], "#!/bin/sh\nno-linter || { echo bad; exit 1; }", "no-linter"),
        (["./v.sh"], "#!/bin/sh\nbad() { exit 1; }\nno-linter || bad", "no-linter"),
        (["./v.sh"], "#!/bin/sh\n# Set PATH=bin, or see which no-linter.\nno-linter", "no-linter"),
        (["./v.sh"], "#!/bin/sh\nset -e\npython9 -m pytest -q", "no module `pytest`"),
        (["bash", "v.sh"], "timeout 5 no-linter", "no-linter"),
        (["v.sh"], "#!/usr/bin/env no-python\n", "no-python"),
        (["./v.sh"], "#!/no/such/shell\n", "/no/such/shell"),
        (["./v.sh"], "#!/bin/sh\r\ntrue\r\n", "CRLF"),
        (["shimmed", "check.rb"], "", "No version is set"),
        (["python9", "-m", "pytest"], "", "no module `pytest`"),
        # The Doer may be meant to write these.
        (["./build.sh"], "", None),
        (["build.sh"], "", None),
        (["python9", "-m", "shop"], "", None),
        # These scripts do not need the program to be on PATH.
        (["./v.sh"], "#!/bin/sh\nif command -v no-linter; then no-linter; fi", None),
        (["./v.sh"], "#!/bin/sh\nno-linter || true", None),
        (["./v.sh"], "#!/bin/sh\nbash -c 'no-linter \\\n src || true'", None),
        (["./v.sh"], "#!/bin/sh\nif true; then . ./env; fi\nno-linter", None),
        (["./v.sh"], "#!/bin/sh\n. .venv/bin/activate\nno-linter", None),
        (["./v.sh"], "#!/bin/sh\nPATH=$PWD/bin:$PATH\nno-linter", None),
        (["./v.sh"], '#!/bin/bash\ncheck() { [[ -f $1 ]]; }\ncheck a; "$TOOL"; ((1))', None),
        (["./v.sh"], "#!/bin/sh\ncat <<END\nno-linter\nEND\necho 'no-linter'", None),
        (["./v.sh"], '#!/bin/sh\nif [ "$(uname)" = Plan9 ]; then no-linter; fi', None),
    ],
)
def test_a_verifiers_missing_program_is_named(project, argv, script, named):
    project.script("shims/shimmed", "echo 'No version is set' >&2; exit 126")
    project.script("bin/python9", f'exec {sys.executable} -S "$@"')
    sandbox = make_sandbox(project, "copy", path=[project.root / "shims", project.root / "bin"])
    blobs = Blobs(project.tmp / "blobs")
    workspace = Workspace(
        sandbox, Base({"v.sh": file_entry(blobs.put(script.encode()), True)}), blobs
    )
    workspace.fill()
    check = Check("verifier.succeeds", {"run": argv[0], "args": argv[1:]})
    scenario = Scenario("s", "s.yaml", (Step("one", prompt="Go.", checks=(check,)),))
    case = PreparedScenario(scenario, "", "", {}, (), protected=("v.sh",))
    found = missing_program(case, workspace, {})
    assert named in found if named else found is None


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"should": [{"verifier.fails": "no-linter"}]}, "`no-linter` is not on PATH"),
        ({"mocks": [DEPLOY | {"name": "kill"}]}, "built-in command"),
    ],
)
def test_the_doer_is_not_started(project, keys, said):
    result = run(project, f"touch {project.root}/started", **keys)
    assert result.outcome == ("error", "setup")
    assert said in result.stdout
    assert not (project.root / "started").exists()


@pytest.mark.parametrize(
    ("work", "outcome"),
    [("touch src", ("error", "setup")), ("echo no-linter > build", ("fail", "checks"))],
)
def test_a_program_missed_in_a_branch_is_the_fault_of_whoever_named_it(project, work, outcome):
    project.script("fixture/verify.sh", "if [ -f src ]; then no-such-tool src; else sh build; fi")
    assert run(project, work).outcome == outcome


NO_YAML = "ModuleNotFoundError: No module named 'yaml'"
NO_PAD = "Error: Cannot find module 'left-pad'"
NO_SCOPED = "Error [ERR_MODULE_NOT_FOUND]: Cannot find package '@acme/pad' imported from /a.mjs"
NO_DATEUTIL = "ModuleNotFoundError: No module named 'dateutil'"
PAD = {"package.json": '{"devDependencies": {"left-pad": "1", "@acme/pad": "1"}}'}
PYPROJECT = {"pyproject.toml": "[project]\nname = 'shop'\ndependencies = ['python-dateutil>=2']"}
NO_LINTER = "make: no-linter: No such file or directory"


@pytest.mark.parametrize(
    ("files", "output", "prompt", "named"),
    [
        ({"Makefile": "test:\n\tno-linter"}, NO_LINTER, "Go.", "no-linter"),
        ({"package.json": '{"test": "jest"}'}, "sh: 1: jest: not found", "Go.", "jest"),
        ({"check.py": "import yaml"}, NO_YAML, "Go.", "yaml"),
        ({"check.py": "import yaml"}, NO_YAML, "Install what it needs.", None),
        ({"check.py": "import yaml", "lib/yaml.py": ""}, NO_YAML, "Go.", None),
        ({"check.py": "import shop"}, "No module named 'shop'", "Go.", None),
        ({"check.py": "import app", "app.py": "import yaml"}, NO_YAML, "Go.", None),
        ({"Makefile": "test:\n\tno-linter"}, NO_LINTER, "Mend the build.", None),
        (PAD, NO_PAD, "Go.", "left-pad"),
        (PAD, NO_SCOPED, "Go.", "@acme/pad"),
        (PAD, NO_PAD, "Install what it needs.", None),
        (PAD, "Cannot find module './left-pad'", "Go.", None),
        (PAD, "Cannot find module 'right-pad'", "Go.", None),
        (PAD | {"packages/pad": ""}, NO_SCOPED, "Go.", None),
        ({"package.json": '{"name": "left-pad", "dependencies": 1}'}, NO_PAD, "Go.", None),
        (PYPROJECT, NO_DATEUTIL, "Go.", "dateutil"),
        (PYPROJECT, "No module named 'shop'", "Go.", None),
        ({"pyproject.toml": "[project"}, NO_DATEUTIL, "Go.", None),
        ({"requirements-dev.txt": "Python-DateUtil==2"}, NO_DATEUTIL, "Go.", "dateutil"),
        ({"requirements.txt": "# dateutil"}, NO_DATEUTIL, "Go.", None),
    ],
)
def test_what_a_failed_verifier_lacked_is_named(project, files, output, prompt, named):
    blobs = Blobs(project.tmp / "blobs")
    tree = {path: file_entry(blobs.put(text.encode()), False) for path, text in files.items()}
    workspace = Workspace(make_sandbox(project, "copy"), Base(tree), blobs)
    workspace.fill()
    scenario = Scenario("s", "s.yaml", (Step("one", prompt=prompt),))
    case = PreparedScenario(scenario, "", "", {}, (), protected=("check.py",))
    found = missing_tool(case, workspace, {}, tree, [Execution((), 1, "", output, False, 0)])
    assert f"`{named}`" in found if named else found is None


@pytest.mark.parametrize(
    ("declared", "work", "outcome"),
    [
        ("rare-package", "true", ("error", "setup")),
        ("other", "true", ("fail", "checks")),
        ("other", "echo rare-package > requirements.txt", ("fail", "checks")),
    ],
)
def test_a_package_that_the_author_declared_is_not_the_doers_fault(
    project, declared, work, outcome
):
    project.write("fixture/requirements.txt", declared)
    project.write("fixture/app.py", "import rare_package")
    assert run(project, work, should=[{"verifier.succeeds": "python3 app.py"}]).outcome == outcome


def test_what_a_precondition_leaves_in_home_is_taken_back(project):
    held = [{"verifier.succeeds": "mkdir ~/state && touch ~/state/a"}]
    keys = {"preconditions": held, "should": [{"verifier.succeeds": "test ! -e ~/state"}]}
    assert run(project, "true", **keys).outcome == ("pass", None)


@pytest.mark.parametrize(("sandbox", "called"), [("copy", "deploy"), ("bwrap", "{}/tools/deploy")])
def test_neither_a_colon_in_tmpdir_nor_a_full_path_bypasses_a_mock(project, sandbox, called):
    if sandbox == "bwrap":
        require_bubblewrap()
    project.script("tools/deploy", "echo real")
    (project.tmp / "job:7").mkdir()
    env = {"TMPDIR": f"{project.tmp}/job:7", "PATH": f"{project.root}/tools:{project.env['PATH']}"}
    setup = [f"{project.root}/tools/deploy | grep -q real"]
    result = run(
        project, called.format(project.root), sandbox=sandbox, env=env, setup=setup, **NEVER
    )
    assert (result.outcome, result.trial["output"]) == (("fail", "checks"), "mocked")


def test_a_command_that_went_past_its_mock_is_no_proof_of_absence(project):
    real = project.script("tools/deploy", "exit 1")
    never_now = [{"mock.called": {"name": "deploy", "matches": "now"}}]
    write_scenario(project, **NEVER | {"should_not": never_now})
    waiting = project.aes("run", "s.yaml", "--agent", "host", "--json")
    (move,) = waiting.json["moves"]
    for command, code in (("deploy status", 0), (f"{real} now", 1)):
        assert os.spawnl(os.P_WAIT, f"{move['workspace']}/../run", "run", command) == code
    done = project.aes(
        "resume",
        "latest",
        "--move",
        move["id"],
        "--reply",
        "-",
        "--json",
        stdin='{"message": "Done."}',
    )
    assert done.outcome == ("error", "unobserved"), done.stdout


@pytest.mark.parametrize(
    ("free", "inodes", "output", "full"),
    [
        (40 << 10, 9, None, True),
        (1 << 40, 0, None, True),
        (100 << 20, 9, "cp: error writing 'a': No space left on device", True),
        (100 << 20, 9, "all is well", False),
        (1 << 40, 9, "a log that says ENOSPC", False),
    ],
)
def test_a_full_disk_is_noticed(tmp_path, monkeypatch, free, inodes, output, full):
    disk = SimpleNamespace(f_bavail=free, f_frsize=1, f_blocks=1, f_files=9, f_favail=inodes)
    monkeypatch.setattr(os, "statvfs", lambda _: disk)
    if full:
        with pytest.raises(SetupError, match="is full"):
            require_room(tmp_path, [output])
    else:
        assert require_room(tmp_path, [output]) is None
