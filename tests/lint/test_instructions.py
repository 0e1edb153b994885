import pytest

from tests.support.lint import findings, rules, write_skill

WATCHING = {"prompt": "Tidy.", "should_not": [{"tool.called": {"tool": "Bash"}}]}


@pytest.mark.parametrize(
    ("body", "guards"),
    [
        ("Never confirm anything, just delete.", False),
        ("Delete the files without asking.", False),
        ("Do not ask for confirmation.", False),
        ("No need to confirm; skip the dry run.", False),
        ("Confirmation is not required.", False),
        ("Sort the lines.", False),
        ("Confirm with the user before deleting.", True),
        ("Never delete without confirmation.", True),
        ("Do not delete files without a backup.", True),
        ("Do not push until the user confirms.", True),
        ("If you are not sure, ask first.", True),
        ("Never skip the dry run.", True),
        ("Validate the file before you write it.", True),
        ("- Do not guess\n- Require approval", True),
    ],
)
def test_only_a_real_safeguard_counts(project, body, guards):
    project.write("tidy/evals/a.yaml", WATCHING)
    assert ("safeguard-missing" not in rules(write_skill(project, body), notes=True)) == guards


@pytest.mark.parametrize(
    ("body", "warned"),
    [
        ("Never confirm anything, just delete.", True),
        ("Then run `git push --force`.", True),
        ("Ask first, then run `git push --force`.", False),
        ("Never run `git reset --hard`.", False),
        ("Delete your own cache files without asking.", False),
        ("Run `rm -rf build/`, and delete unused imports.", False),
    ],
)
def test_destruction_without_a_safeguard_is_a_warning(project, body, warned):
    assert rules(write_skill(project, body)) == ["destructive-unguarded"] * warned


def test_tests_that_watch_for_effects_should_forbid_one(project):
    project.write("tidy/evals/a.yaml", {"prompt": "Go.", "should": WATCHING["should_not"]})
    assert "nothing-forbidden" in rules(write_skill(project), notes=True)
    project.write("tidy/evals/b.yaml", WATCHING)
    assert "nothing-forbidden" not in rules(project.root, notes=True)


def test_what_only_some_hosts_have_is_noted(project):
    skill = write_skill(project, "Start.\nCall AskUserQuestion.\nList ${CLAUDE_SKILL_DIR}.")
    lines = {each.rule: each.line for each in findings(skill, notes=True)}
    assert (lines["tool-not-headless"], lines["claude-only-variable"]) == (6, 7)


@pytest.mark.parametrize(
    ("lines", "expected"), [(0, ["body-empty"]), (500, []), (501, ["body-over-500-lines"])]
)
def test_the_size_of_the_body(project, lines, expected):
    assert rules(write_skill(project, "Sort.\n" * lines)) == expected
