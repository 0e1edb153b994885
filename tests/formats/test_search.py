import pytest

from eval_sandbox.formats.suite import find_test_files
from tests.support.formats import GRADED, ids, load, refusal


def test_tests_are_found_wherever_people_keep_them(project):
    project.skill(".claude/skills/greet")
    project.write(".claude/skills/greet/evals/a.YML", GRADED)
    project.write("hidden/scenario.yaml", GRADED)
    project.write("deep/er/c.json", {"prompt": "Hi", "criteria": ["Polite"]})
    project.write("d.yaml", GRADED.encode("utf-16"))
    (project.root / "loop").symlink_to(".")
    (project.root / "up").symlink_to("..")
    project.write("../outside.yaml", GRADED)
    assert sorted(ids(project.root, project.root / "d.yaml")) == ["a", "c", "d", "hidden"]


def test_other_files_are_not_taken_for_tests(project):
    project.write("evals/real.yaml", f"{GRADED}fixture: ../app\nhidden: secret")
    for name in ("app", "evals/secret", ".git", "node_modules/x", ".aes/runs", ".github/workflows"):
        project.write(f"{name}/scenario.yaml", GRADED)
        project.write(f"{name}/broken.yaml", "prompt: [")
    project.write("fixtures/unused/broken.yaml", "prompt: [")
    project.write("fixtures/unused/scenario.yaml", GRADED)
    project.write("data/qa.json", [{"question": "Why?", "ground_truth": "So."}])
    project.write("azure-pipelines.yml", {"steps": [{"script": "make"}]})
    project.write(".gitlab-ci.yml", "steps: !reference [a]")
    project.write("play.yml", [{"hosts": "all", "vars": {"prompt": "x"}}])
    project.write("shell.yaml", {"prompt": "> ", "theme": "dark", "font": "mono"})
    project.write("package.json", {"name": "x", "description": "scenarios", "scripts": {}})
    project.write("aes.yaml", {"defaults": {"agent": "noop"}})
    assert find_test_files(project.root) == [project.root / "evals/real.yaml"]


def test_another_harnesss_file_is_skipped_aloud(project):
    project.write("evals/real.yaml", GRADED)
    other = project.write("evals/x.json", {"id": "a", "name": "b", "prompt": "c", "judge": []})
    settings = project.write("evals/settings.yaml", {"attempts": 3})
    suite = load(project.root)
    assert [(each.file, each.format) for each in suite.skipped] == [(str(other), "unknown")]
    assert [warning.file for warning in suite.warnings] == [str(settings)]


@pytest.mark.parametrize(
    "text",
    [
        "prompt: Hi\nshould: [",
        "promt: Hi\nshould: [{file.exists: {path: a}}]",
        "Prompt: Hi\nCriteria: [Polite]",
        "prompt: Hi\ncritera: [Polite]",
        "prompt: Hi\nchecks: [{file.exists: {path: a}}]\nname: a",
        "prompt: Hi",
        "steps: [{prompt: Hi}]",
        "scenarios: [{promt: Hi, criteria: [Polite]}]",
        "criteria: [Polite]",
        "prompt: a\nprompt: b\ncriteria: [Polite]",
        "prompt: café\ncriteria: [Polite]".encode("cp1252"),
    ],
)
def test_a_broken_scenario_is_never_skipped(project, text):
    project.write("good.yaml", GRADED)
    project.write("more/bad.yaml", text)
    assert "bad.yaml" in refusal(project.root)


def test_a_link_is_followed_far_only_to_a_skill(project):
    project.write("../elsewhere/deep/a.yaml", GRADED)
    project.write("../kept/evals/b.yaml", GRADED)
    (project.root / "disk").symlink_to("../elsewhere")
    (project.root / "greet").symlink_to(project.skill("../kept"))
    assert ids(project.root) == ["b"]


def test_a_scenario_may_lie_in_its_own_fixture(project):
    for name in "ab":
        project.write(f"{name}.yaml", f"{GRADED}fixture: .")
    assert ids(project.root) == ["a", "b"]


def test_only_a_holdout_folder_inside_the_skill_holds_out(project):
    skill = project.skill("holdout/skill")
    project.write("holdout/skill/evals/open.yaml", GRADED)
    project.write("holdout/skill/evals/Holdout/x/shut.yaml", GRADED)
    assert {s.id: s.holdout for s in load(skill).scenarios} == {"open": False, "shut": True}


def test_a_foreign_promptfoo_config_is_skipped_aloud(project):
    project.write("promptfooconfig.yaml", {"providers": ["echo"], "prompts": ["a"], "tests": []})
    assert [each.format for each in load(project.root).skipped] == ["promptfoo"]


def test_a_named_path_must_be_a_test(project):
    project.write("login.yaml", GRADED)
    assert "Did you mean `login.yaml`?" in refusal(project.root / "logn.yaml")
    assert "empty" in refusal(project.write("empty.yaml", "# soon"))
    assert "is empty" in refusal(project.write("triggers.json", []))
    assert "not a test file" in refusal(project.write("package.json", {"name": "x"}))


def test_many_files_that_are_no_tests_get_one_warning(project):
    for number in range(6):
        project.write(f"evals/app-{number}/package.json", {"name": "x"})
    (warning,) = load(project.root).warnings
    assert "6 files in no format" in warning.message


def test_a_warning_that_many_files_share_is_given_once(project):
    project.skill()
    for number in range(4):
        project.write(f"skill/evals/{number}.json", [{"prompt": "Hi", "ground_truth": "a", "x": 1}])
    (warning,) = load(project.root).warnings
    assert warning.message == "`x` is not used. The same holds in 3 more places."
