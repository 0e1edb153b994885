"""Runs the Action's step as GitHub's runner would, and lints it."""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest
import yaml

from tests.support.hosts import Load, scripted_model
from tests.support.installers import built_cache, call, commit_all
from tests.support.project import REPOSITORY
from tests.support.tools import require

pytestmark = pytest.mark.slow

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
(STEP,) = ACTION["runs"]["steps"]
OURS = {"repo": {"full_name": "us/skills"}}


@dataclass
class Job:
    code: int
    log: str
    summary: str
    outputs: dict


@pytest.fixture
def step(project, tmp_path_factory):
    for name in ("greet", "wave"):
        project.skill(f"my skills/{name}", name)
        scenario = {
            "prompt": "Say hello.",
            "should": [{"output.contains": {"text": "Ahoy, sailor"}}],
            "solution": "./solve.sh",
        }
        project.write(f"my skills/{name}/evals/hello.yaml", scenario)
        project.script(f"my skills/{name}/evals/solve.sh", "echo Ahoy, sailor")
    cache = built_cache(tmp_path_factory)

    def run(event=None, model=None, **given):
        inputs = {name: about["default"] for name, about in ACTION["inputs"].items()}
        inputs |= {"changed-since": "", "paths": "my skills", "agent": "reference"}
        inputs |= {name.replace("_", "-"): value for name, value in given.items()}
        files = {name: project.tmp / name for name in ("EVENT_PATH", "STEP_SUMMARY", "OUTPUT")}
        for name, file in files.items():
            file.write_text(json.dumps(event or {}) if name == "EVENT_PATH" else "")
        env = {
            **(model or project).env,
            **{f"GITHUB_{name}": str(file) for name, file in files.items()},
            **{name: inputs[value.split()[1][7:]] for name, value in STEP["env"].items()},
            "GITHUB_ACTION_PATH": str(REPOSITORY),
            "XDG_CACHE_HOME": str(cache),
        }
        bash = [require("bash"), "--noprofile", "--norc", "-eo", "pipefail", "-c", STEP["run"]]
        bash = [*(model.enter if model else ()), *bash]
        done = subprocess.run(bash, cwd=project.root, env=env, capture_output=True, text=True)
        assert "Traceback" not in done.stdout + done.stderr
        outputs = dict(line.split("=", 1) for line in files["OUTPUT"].read_text().splitlines())
        return Job(done.returncode, done.stdout, files["STEP_SUMMARY"].read_text(), outputs)

    return run


def cases(job):
    return len(ElementTree.parse(job.outputs["junit"]).findall(".//testcase"))


def test_it_runs_only_what_changed(project, step):
    base = commit_all(project.root)
    project.skill("my skills/wave", "wave", "Say Ahoy, and wave.")
    head = commit_all(project.root)
    job = step({"pull_request": {"head": OURS, "base": OURS}}, changed_since=base)
    assert (job.code, job.outputs["verdict"], cases(job)) == (0, "pass", 1)
    assert "aes check: passed" in job.summary and "aes audit: passed" in job.summary
    assert "hello" in job.summary.rpartition("```")[2]
    assert project.aes("verify", "--head", job.outputs["ledger-head"]).code == 0
    idle = step(changed_since=head, audit="false")
    assert (idle.code, idle.outputs) == (0, {"verdict": "skipped"})


@pytest.mark.parametrize("base", ["0" * 40, "1" * 40])
def test_without_a_usable_base_everything_runs_and_a_failure_fails_the_job(project, step, base):
    commit_all(project.root)
    job = step(agent="noop", changed_since=base, audit="false")
    assert (job.code, job.outputs["verdict"], cases(job)) == (1, "fail", 2)


@pytest.mark.parametrize("head", [{"repo": {"full_name": "them/skills"}}, {"repo": None}])
def test_a_forks_pull_request_is_only_checked_and_audited(project, step, head):
    job = step({"pull_request": {"head": head, "base": OURS}})
    assert (job.code, job.outputs) == (0, {"verdict": "skipped"})
    assert "aes audit: passed" in job.summary and "fork" in job.summary
    assert not (project.out / "junit.xml").exists()


def test_recordings_are_replayed_without_a_key_and_only_the_stale_run_with_one(project, step):
    fork = {"pull_request": {"head": {"repo": None}, "base": OURS}}
    script = [Load("greet"), Load("wave"), "Ahoy, sailor"]
    with scripted_model(project, script, "claude") as model:
        assert model.aes("run", "my skills", "--agent", "claude").code == 0
        assert model.aes("replay", "latest", "--save").code == 0
        asked = len(model.requests)
        project.skill("my skills/wave", "wave", "Say Ahoy, and wave.")
        keyless = step(fork, model, agent="claude", audit="false")
        assert (keyless.code, keyless.outputs) == (0, {"verdict": "skipped", "replay": "stale"})
        assert "\n::warning file=my skills/wave/evals/hello.yaml" in keyless.log
        assert len(model.requests) == asked
        job = step(None, model, agent="claude", audit="false", args="--id '*'")
        assert (job.code, job.outputs["verdict"], cases(job)) == (0, "pass", 1)
        assert len(model.requests) == asked + len(script)
        failing = {"prompt": "Say hello.", "should": [{"file.exists": "gone"}]}
        project.write("my skills/greet/evals/hello.yaml", failing)
        broken = step(fork, model, audit="false")
        assert (broken.code, broken.outputs["replay"]) == (1, "broken")


def test_a_failed_check_fails_the_job_before_anything_is_spent(project, step):
    project.write("my skills/greet/SKILL.md", "No frontmatter.")
    job = step(audit="false")
    assert (job.code, job.outputs) == (1, {"verdict": "skipped"})
    assert "frontmatter-missing" in job.summary


def test_the_documented_job_is_green_and_honest_on_the_first_day(project, step):
    shutil.rmtree(project.root / "my skills")
    project.skill("plugins/a/skills/greet", "greet", "Read [this](gone.md).")
    project.skill(".claude/skills/wave", "wave")
    for name in ("aes", "action.yml", "gemini-extension.json", "scenarios/skill/SKILL.md"):
        project.write(f".github/aes/{name}", "Not theirs.")
    example = yaml.safe_load((REPOSITORY / "docs/examples/skills.yml").read_text())
    inputs = {"paths": ".", "agent": "", **example["jobs"]["check"]["steps"][-1]["with"]}
    assert project.aes("init").code == 0
    job = step(**inputs)
    assert (job.code, job.outputs) == (0, {"verdict": "skipped"})
    assert "aes audit: nothing to audit" in job.summary and "2 skills" in job.summary
    assert "\n::warning file=plugins/a/skills/greet/SKILL.md,line=5," in job.log
    weak = {"prompt": "Say hello.", "should": [{"output.matches": {"pattern": "."}}]}
    project.write(".claude/skills/wave/evals/weak.yaml", weak)
    project.skill(".claude/skills/wave", "wave", "Read [this](new.md).")
    job = step(**inputs)
    assert (job.code, "which only warns here" in job.summary) == (1, True)
    assert "\n::error file=.claude/skills/wave/SKILL.md,line=5," in job.log
    assert "\n::warning file=.claude/skills/wave/evals/weak.yaml,line=1,title=aes audit" in job.log


def test_inputs_and_output_stay_text(project, step):
    assert "${{" not in STEP["run"]
    job = step(agent="$(touch a)", args="--tag '`touch b`'", audit="false")
    assert (job.code, job.outputs["verdict"]) == (2, "error")
    assert not any((project.root / name).exists() for name in "ab")
    token = re.match(r"::stop-commands::(\w+)\n", job.log)[1]
    obeyed = job.log.partition(f"\n::{token}::\n")[2].splitlines()
    assert obeyed and all(line.startswith("::notice file=my skills/") for line in obeyed)
    assert step(args="'unclosed").code == 2


def test_actionlint_accepts_the_example_and_the_action(project):
    workflow = project.write(".github/workflows/skills.yml")
    shutil.copy(REPOSITORY / "docs/examples/skills-with-agent.yml", workflow)
    shutil.copy(REPOSITORY / "docs/examples/skills.yml", workflow.with_name("first.yml"))
    shutil.copy(REPOSITORY / "docs/examples/skills-with-replay.yml", workflow.with_name("re.yml"))
    shutil.copy(REPOSITORY / "action.yml", project.write(".github/aes/action.yml"))
    # actionlint reads only an action's inputs and outputs, so its step is linted as a workflow's.
    inputs = {
        name: {"type": "string", "default": about["default"]}
        for name, about in ACTION["inputs"].items()
    }
    outputs = {name: about["value"] for name, about in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": [STEP]}
    as_workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    project.write(".github/workflows/action.yml", as_workflow)
    commit_all(project.root)
    call(require("actionlint"), cwd=project.root)
    call("actionlint", REPOSITORY / ".github/workflows/test.yml", cwd=project.root)
    workflow.write_text(workflow.read_text().replace("judge:", "jugde:"))
    assert subprocess.run(["actionlint"], cwd=project.root, capture_output=True).returncode == 1
