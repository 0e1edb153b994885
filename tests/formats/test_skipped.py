import pytest

import eval_sandbox
from tests.support.formats import GRADED

AGENT = ("--agent", "cmd:echo x", "--sandbox", "copy")


@pytest.fixture
def repository(project):
    project.skill()
    project.write("skill/evals/good.yaml", GRADED)
    project.write("skill/evals/evals.json", [{"id": "own", "prompt": "Hi", "assertions": [{}]}])
    project.write("tasks/a/task.toml")
    project.write("tasks/a/instruction.md")
    return project


def test_skips_are_shown_and_fail_only_a_strict_run(repository):
    ran = repository.aes("run", ".", *AGENT, "--json")
    assert (ran.code, ran.json["verdict"]) == (0, "pass")
    assert ran.json["summary"] == "Passed: 1 of 1 scenario; 1 case and 1 file skipped"
    own, harbor = ran.json["skipped"]
    assert (own["case"], own["format"], harbor["case"], harbor["format"]) == (
        "own",
        "evals",
        None,
        "harbor",
    )
    assert "tasks/a/task.toml: This is a test for Harbor" in ran.stderr
    assert eval_sandbox.load(repository.root)["skipped"] == ran.json["skipped"]
    strict = repository.aes("run", ".", *AGENT, "--strict", "--json")
    assert (strict.code, strict.json["verdict"]) == (3, "error")
    plan = repository.aes("run", ".", "--dry-run", "--strict")
    assert (plan.code, "evals.json, `own`: This assertion" in plan.stdout) == (3, True)


def test_a_folder_in_which_all_is_skipped_is_no_success(repository):
    result = repository.aes("run", "tasks", "--dry-run", "--json")
    assert (result.code, [each["format"] for each in result.json["skipped"]]) == (2, ["harbor"])
