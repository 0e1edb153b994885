import os
import shlex

import pytest
import yaml

from tests.support.lint import SKILL, findings, rules, write_skill
from tests.support.project import REPOSITORY

SOUND = {"prompt": "Tidy.", "should": [{"output.contains": {"text": "sorted"}}]}
ECHOED = {"prompt": "Tidy.", "should": [{"output.contains": {"text": "Tidy"}}]}


def test_every_skill_is_found_and_a_broken_one_hides_none(project):
    project.write(".curated/tidy/SKILL.md", SKILL)
    project.write(
        ".curated/tidy/more/logs/SKILL.md", "---\ndescription: Tidy logs: drop noise\n---\nx"
    )
    project.write("node_modules/a/SKILL.md")
    project.write("docs/skill.md", "# What a skill is")
    result = project.aes("check", "--json")
    outer, inner = result.json["skills"]
    assert (result.code, outer["path"]) == (1, str(project.root / ".curated/tidy"))
    assert inner["findings"][0] == {
        "rule": "frontmatter-invalid",
        "severity": "error",
        "metric": "skill.activation",
        "message": "Pi drops this skill: the frontmatter is not valid YAML"
        " (`: ` stands in a value without quotes).",
        "file": f"{inner['path']}/SKILL.md",
        "line": 2,
        "mend": 'Quote the value: description: "Tidy logs: drop noise"',
    }


def test_warnings_fail_only_when_strict_and_notes_never(project):
    write_skill(project)
    result = project.aes("check", "tidy", "--strict")
    assert result.code == 0
    assert result.stdout.startswith("tidy/SKILL.md:1: note: No test was found. [tests-missing]\n")
    write_skill(project, "See style.md.")
    assert [project.aes("check", "tidy", *flags).code for flags in ([], ["--strict"])] == [0, 1]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["empty"], "No skill was found in empty"),
        (["tidu"], "Did you mean `tidy`?"),
        (["tidy", "--tests", "t/*.yaml"], "No test matches"),
        (["--skill", "empty"], "no SKILL.md"),
    ],
)
def test_nothing_to_check_is_bad_input(project, args, said):
    write_skill(project)
    project.write("empty/a.txt")
    result = project.aes("check", *args)
    assert result.code == 2
    assert said in result.stderr


def test_rules_are_regraded_in_the_config(project):
    write_skill(project, "[a](gone.md)")
    project.write("aes.yaml", "rules:\n  broken-reference: off\n  tests-missing: error\n")
    (found,) = project.aes("check", "--json").json["skills"][0]["findings"]
    assert (found["rule"], found["severity"]) == ("tests-missing", "error")
    project.write("aes.yaml", "rules:\n  broken-refrence: off\n")
    result = project.aes("check")
    assert result.code == 2
    assert "aes.yaml:2" in result.stderr
    assert "Did you mean `broken-reference`?" in result.stderr


def test_annotations_keep_hostile_text_as_text(project):
    project.write("a,b\n::error::x\x1b[2J/SKILL.md", "No frontmatter.")
    lines = project.aes("check", "--format", "github").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["::error", "::notice", "Checked"]
    assert lines[0].startswith("::error file=a%2Cb%0A%3A%3Aerror%3A%3Ax\\x1b[2J/SKILL.md,line=1,")
    text = project.aes("check").stdout
    assert "\x1b" not in text
    assert "\n::error" not in text


def test_the_hook_takes_any_changed_files(project):
    (hook,) = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    entry = shlex.split(hook["entry"])[1:]
    write_skill(project, "[a](gone.md)", ["references/a.md"])
    project.write("README.md")
    project.write("compose.yaml", {"services": {}})
    assert project.aes(*entry, "README.md", "compose.yaml").code == 0
    result = project.aes(*entry, "README.md", "tidy/references/a.md", "tidy/SKILL.md")
    assert (result.code, result.stdout.count("[broken-reference]")) == (1, 1)


def test_odd_files_neither_crash_nor_hang(project):
    skill = write_skill(project)
    for name, target in (("loop", "."), ("up", ".."), ("self", "self"), ("skills", "..")):
        (skill / name).symlink_to(target)
    project.write("huge/SKILL.md", SKILL + "x" * 1_000_000)
    project.write("brackets/SKILL.md", SKILL + "[a](" * 20_000 + "\n\n" + "see a/b.md " * 20_000)
    os.mkfifo(project.write("pipe/a").with_name("SKILL.md"))
    project.write("dangling/a").with_name("SKILL.md").symlink_to("nowhere")
    errors = {
        os.path.basename(each["path"]): [
            f["rule"] for f in each["findings"] if f["severity"] == "error"
        ]
        for each in project.aes("check", "--json").json["skills"]
    }
    assert errors.pop("tidy") == []
    assert errors == {
        name: ["skill-unreadable"] for name in ("huge", "brackets", "pipe", "dangling")
    }


def test_a_name_that_is_not_utf8(project):
    try:
        project.write(os.fsdecode(b"caf\xe9/SKILL.md"), SKILL)
    except OSError:
        pytest.skip("this file system refuses such names")
    assert "caf\\udce9/SKILL.md:2: warning" in project.aes("check").stdout
    assert len(project.aes("check", "--json").json["skills"]) == 1


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads everything")
def test_what_cannot_be_read_is_reported(project):
    (write_skill(project) / "SKILL.md").chmod(0)
    (project.root / "locked").mkdir(0)
    assert rules(project.root) == ["folder-unreadable", "skill-unreadable"]
    (project.root / "locked").rmdir()


def test_tests_elsewhere_go_to_the_skill_that_they_point_at(project):
    write_skill(project)
    project.skill("greet")
    project.write("tests/a.yaml", {"skill": "../tidy", **ECHOED})
    project.write("tests/b.yaml", {"skill": "../greet", "shouldnot": [], **SOUND})
    project.write("tests/c.yaml", ECHOED)
    result = project.aes("check", "--json").json
    greet, tidy = result["skills"]
    assert greet["findings"][0]["rule"] == "test-cannot-load"
    assert (tidy["tests"], tidy["findings"][0]["rule"]) == (1, "check-true-of-prompt")
    assert [each["path"] for each in result["others"]] == [str(project.root / "tests/c.yaml")]


def test_a_test_file_brings_its_skill(project):
    write_skill(project, "[a](gone.md)")
    assert rules(project.write("a.yaml", {"skill": "tidy", **SOUND})) == ["broken-reference"]


def test_tests_and_their_skill_can_be_named(project):
    skill = write_skill(project)
    file = project.write("t/case-1.yaml", ECHOED)
    assert rules(skill, tests=project.root / "t/case-*.yaml") == ["check-true-of-prompt"]
    assert project.aes("check", file, "--skill", "tidy", "--json").json["skills"][0]["tests"] == 1


def test_a_broken_test_hides_no_other_and_other_harnesses_are_left_alone(project):
    project.write("tidy/evals/a.yaml", "prompt: [\n")
    project.write("tidy/evals/b.yaml", {"id": "same", **ECHOED})
    project.write("tidy/evals/c.yaml", {"id": "same", **SOUND})
    project.write("tidy/evals/config.yml", {"harness": "other", "runs": 3})
    found = findings(write_skill(project))
    assert [(os.path.basename(each.file), each.rule) for each in found] == [
        ("a.yaml", "test-cannot-load"),
        ("c.yaml", "test-cannot-load"),
        ("b.yaml", "check-true-of-prompt"),
    ]


def test_an_eval_set_outside_its_skill_is_matched_by_name(project):
    write_skill(project)
    project.skill("greet")
    cases = [{"id": 1, "prompt": "Tidy.", "assertions": ["It sorts."]}]
    project.write("evals/evals.json", {"skill_name": "tidy", "evals": cases})
    result = project.aes("check", "--json")
    assert (result.code, [each["tests"] for each in result.json["skills"]]) == (0, [0, 1])


def test_a_trigger_set_that_could_be_any_skills_is_no_defect(project):
    write_skill(project)
    project.skill("greet")
    project.write("evals/triggers.json", [{"query": "Tidy.", "should_trigger": True}])
    assert (rules(project.root), "test-skipped" in rules(project.root, notes=True)) == ([], True)
    alone = project.aes("check", "evals/triggers.json")
    assert (alone.code, "--skill" in alone.stderr) == (2, True)


def test_a_promptfoo_config_has_its_static_tests_graded(project):
    write_skill(project, frontmatter="---\nname: tidy\ndescription: Helps with things.\n---\n")
    project.write("t/a.yaml", ECHOED)
    metric = {"metric": "skill.activation"}
    loader = "file://./agent-skill-evals/{}.js".format
    test = {
        "vars": {"skillPath": "./tidy", "testsGlob": "./t/*.yaml"},
        "assert": [{"type": "javascript", "value": loader("assertions"), "config": metric}],
    }
    config = {"prompts": ["check"], "providers": [{"id": loader("skill-checks")}], "tests": [test]}
    project.write("promptfooconfig.yaml", config)
    (skill,) = project.aes("check", "promptfooconfig.yaml", "--json").json["skills"]
    assert {"static-test-fails", "description-vague", "check-true-of-prompt"} <= {
        each["rule"] for each in skill["findings"]
    }


def test_our_own_skills_and_examples_pass_strictly(project):
    result = project.aes("check", "--strict", "scenarios", "skills", cwd=REPOSITORY)
    assert result.code == 0, result.stdout
