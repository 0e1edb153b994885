"""`aes check` on a whole repository: what is a skill, rivals, and accepted findings."""

import json

import pytest

from eval_sandbox.lint.check import accept, check_paths
from eval_sandbox.model.errors import InputError
from tests.support.lint import SKILL, findings, rules, write_skill


def described(project, name, description, folder="skills"):
    text = f"---\nname: {name}\ndescription: {description}\n---\nDo it.\n"
    project.write(f"{folder}/{name}/SKILL.md", text)


def skills(root):
    return {r.path[len(str(root)) + 1 :]: r for r in check_paths([root]) if r.kind == "skill"}


def test_test_data_chapters_templates_and_translations_are_no_skills(project):
    real = ["tidy", "tidy/skills/inner", "skills/test/tidy", "skills/fixtures"]
    others = ["cmd/testdata/a", "tests/skills/a", "src/__fixtures__/a", "docs/ja-JP/skills/tidy"]
    for folder in (*real, *others, "tidy/rollout"):
        project.write(f"{folder}/SKILL.md", "# No frontmatter\n")
    project.write("templates/a/SKILL.md", "---\nname: {{name}}\n---\n")
    project.write("commands/skill.md", SKILL)
    project.write("real/SKILL.md", SKILL)
    project.write("cases/one/a").with_name("skill.md").symlink_to("../../real/SKILL.md")
    assert set(skills(project.root)) == {*real, "real"}
    assert rules(project.root / "cmd/testdata/a") == ["frontmatter-missing"]


def test_exclude_hides_skills_and_plugins_unless_they_are_named(project):
    write_skill(project)
    project.write("vendor/a/SKILL.md", "No frontmatter.")
    project.write("vendor/.claude-plugin/plugin.json", "{")
    project.write("aes.yaml", {"exclude": ["vendor"]})
    assert [project.aes("check", path).code for path in (".", "vendor")] == [0, 1]


def test_many_untested_skills_get_one_finding_and_a_line_each_in_the_list(project):
    for number in range(30):
        project.skill(f"skills/s{number}", f"s{number}")
    project.write("skills/s7/evals/a.yaml", {"prompt": "Hi.", "criteria": ["It greets."]})
    notes = [each for each in findings(project.root, notes=True) if each.rule == "tests-missing"]
    assert ["29 of 30 skills" in each.message for each in notes] == [True]
    assert len(project.aes("check").stdout.splitlines()) < 20
    rows = [line.split() for line in project.aes("check", "--list").stdout.splitlines()[1:31]]
    assert [row[3] for row in rows if row[0] != "0"] == ["skills/s7"]


def test_descriptions_compete_unless_one_sends_requests_to_the_other(project):
    pdf = "Use when the user wants to extract text or tables from PDF files, or merge PDF pages."
    described(project, "pdf", pdf)
    described(project, "pdf", pdf, ".claude/skills")
    described(project, "papers", "Extracts tables and text from a PDF file. Use for PDF pages.")
    described(project, "deploy", "Use when the user wants to ship a service. Not for PDF files.")
    found = skills(project.root)
    assert {path: [r.name for r in report.rivals] for path, report in found.items()} == {
        "skills/pdf": ["papers"],
        ".claude/skills/pdf": ["papers"],
        "skills/papers": ["pdf"],
        "skills/deploy": [],
    }
    assert "descriptions-compete" in [each.rule for each in found["skills/pdf"].findings]
    described(project, "papers", "Extracts tables and text from PDF pages. To merge, use `pdf`.")
    assert not any(report.rivals for report in skills(project.root).values())


def test_only_neighbours_clash_by_name(project):
    for folder in ("a/skills/tidy", "b/skills/tidy", "b/skills/tidy-copy"):
        project.write(f"{folder}/SKILL.md", SKILL)
    clashes = [each.file for each in findings(project.root) if each.rule == "name-duplicate"]
    assert clashes == [str(project.root / "b/skills/tidy-copy/SKILL.md")]


def test_accepted_findings_stay_accepted_when_lines_move_and_new_ones_fail(project, monkeypatch):
    monkeypatch.chdir(project.root)
    write_skill(project, "Read [a](gone.md).")
    project.skill("greet", body="Read [a](lost.md).")
    assert [project.aes("check", *flags).code for flags in ([], ["--accept"], [])] == [1, 0, 0]
    write_skill(project, "First.\n\nNow read [this](gone.md).")
    assert rules(".") == []
    write_skill(project, "Read [b](other.md).")
    assert rules(".") == ["broken-reference"]
    accept(check_paths(["tidy"]), ["tidy"])
    file = project.root / "aes-accepted.json"
    assert [each["target"] for each in json.loads(file.read_text())] == ["lost.md", "other.md"]
    monkeypatch.chdir(project.root / "greet")
    assert rules(".") == []
    file.write_text("[\n<<<<<<< ours\n")
    with pytest.raises(InputError, match=r"aes-accepted\.json:2"):
        rules(".")


def test_an_accepted_fault_of_a_test_excuses_no_other_in_that_file(project, monkeypatch):
    monkeypatch.chdir(project.root)
    write_skill(project)
    project.write("tidy/evals/a.yaml", "prompt: Hi.\nshould:\n  - file.exsits: a\n")
    accept(check_paths(["."]), ["."])
    project.write("tidy/evals/a.yaml", "# Moved.\nprompt: Hi.\nshould:\n  - file.exsits: a\n")
    assert rules(".") == []
    project.write("tidy/evals/a.yaml", "prompt: Hi.\nshould:\n  - file.contians: a\n")
    assert rules(".") == ["test-cannot-load"]
