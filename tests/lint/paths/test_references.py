import pytest

from tests.support.lint import findings, rules, write_skill

FILES = ("ref.md", "my f.md", "scripts/run.py", "references/guide.md", "rules/a.md", "café.md")
FENCE = "```"


def fenced(language, text):
    return f"{FENCE}{language}\n{text}\n{FENCE}"


@pytest.mark.parametrize(
    "body",
    [
        "Read `package.json`, then call `console.log` and `os.path`.",
        "[a](ref.md#top) [b](my%20f.md) [c](mailto:a@example.com) [d](<my f.md>) [e](#top)",
        "[a](ref.md?raw=1) [b](references/) [c](scripts/run.py:12) [d](cafe\u0301.md)",
        "[a](https://example.com/skills/tidy/x.md) [b](www.example.com/a.html) [c](/docs/a.md)",
        "See https://example.com/skills/tidy/references/gone.md for more.",
        "Copy [references/old.md](references/guide.md).",
        "Write links as `[text](references/gone.md)`.",
        "Call NewSubject[T](size), or [text](url).",
        "See `references/*-python.md`, `references/module-N.md` and `references/<topic>.md`.",
        "Run `scripts/{a,b}.py` or see references/$LANGUAGE.md.",
        "Save the result to `references/result.md`, then read `references/result.md`.",
        "Copy the template to `scripts/deploy.sh`.",
        "Create these files:\n\n- `scripts/build.sh`\n- `references/notes.md`",
        "Never run risky scripts (e.g., `./scripts/deploy.sh`).",
        "Open `scripts/deploy.sh` in the user's repository.",
        "Run the project's `scripts/lint.sh`.",
        "Read `references/local.md` if it exists.",
        "Edit `src/app/main.py` and `docs/index.md`.",
        "State is in `${CLAUDE_PLUGIN_DATA}/config.json` and `~/.tidy/references/a.md`.",
        "<!-- See [old](references/gone.md) -->",
        "**See references/guide.md**. Then `scripts\\run.py`.",
        "详见 references/guide.md，然后继续。",
        fenced("markdown", "See [the guide](references/gone.md) and run scripts/gone.py"),
        fenced("markdown", f"{fenced('bash', 'ls')}\nSee [more](more.md)."),
        fenced("bash", "python " + "--flag " * 50 + "x assets/*.png -o scripts/made.py"),
        fenced("yaml", "steps:\n  - run: ./scripts/ci.sh"),
        fenced("bash", "python scripts/run.py --output assets/chart.png > references/out.md"),
        fenced("bash", "cd ~/work/app\n./scripts/build.sh"),
        fenced("bash", "# scripts/backup.sh\ntar cf a.tar ."),
        fenced("bash", 'python "${CLAUDE_SKILL_DIR}/scripts/run.py" <skill-dir>/ref.md'),
        fenced("bash", "python ~/.claude/skills/tidy/scripts/run.py {baseDir}/ref.md"),
    ],
)
def test_what_is_there_or_is_no_reference_gives_no_finding(project, body):
    assert findings(write_skill(project, body, FILES)) == []


@pytest.mark.parametrize(
    ("body", "path", "line"),
    [
        ('Intro\nand [the guide](gone.md "A title").', "gone.md", 6),
        ("![chart](assets/chart.png)", "assets/chart.png", 5),
        ("See [the guide][g].\n\n[g]: references/gone.md", "references/gone.md", 5),
        ('<img src="assets/logo.png">', "assets/logo.png", 5),
        ("[a](gone%20too.md#top)", "gone%20too.md#top", 5),
        ("[sibling](../other/SKILL.md)", "../other/SKILL.md", 5),
        (fenced("bash", "ls\npython scripts/gone.py --fast"), "scripts/gone.py", 7),
        (fenced("", "./scripts/gone.sh"), "./scripts/gone.sh", 6),
        (fenced("sh", "uv run --with rich \\\n  scripts/gone.py"), "scripts/gone.py", 7),
        (fenced("python", "# See references/gone.md"), "references/gone.md", 6),
        (fenced("bash", "node $SKILL_DIR/gone.js"), "$SKILL_DIR/gone.js", 6),
        ("Run `.github/skills/tidy/gone.sh`.", ".github/skills/tidy/gone.sh", 5),
        ("Run `${CLAUDE_PLUGIN_ROOT}/bin/a.sh`.", "${CLAUDE_PLUGIN_ROOT}/bin/a.sh", 5),
        ("For details, see references/gone.md.", "references/gone.md", 5),
        ("To create a report, run `scripts/gone.py`.", "scripts/gone.py", 5),
        ("If it fails, run `python scripts/gone.py`.", "scripts/gone.py", 5),
        ("**Reference:** See `assets/gone.json`", "assets/gone.json", 5),
        ("## Resources\n\n- `templates/gone.txt`: a start", "templates/gone.txt", 7),
        ("| Topic | File |\n|-|-|\n| Output | `references/gone.md` |", "references/gone.md", 7),
        ("Follow `rules/a.md` and `rules/gone.md`.", "rules/gone.md", 5),
        ("<important>\nRead references/gone.md\n</important>", "references/gone.md", 6),
        ("| Your project's caches | `references/gone.md` |\n|-|-|", "references/gone.md", 5),
        ("Follow the writing guide in `references/gone.md`.", "references/gone.md", 5),
        ("详见references/gone.md。", "references/gone.md", 5),
    ],
)
def test_a_missing_bundled_file_is_an_error_on_its_line(project, body, path, line):
    (found,) = findings(write_skill(project, body, FILES))
    assert (found.rule, found.severity, found.line) == ("broken-reference", "error", line)
    assert f"`{path}`" in found.message


def test_a_script_is_missing_even_when_the_skill_has_no_such_folder(project):
    skill = write_skill(project, fenced("bash", "python scripts/gone.py"))
    assert rules(skill) == ["broken-reference"]


@pytest.mark.parametrize(
    "body",
    [
        "Work from the repository root.\n\n" + fenced("bash", "./scripts/build.sh"),
        "See conventions.md for the style.",
        "[Runbook](wiki/deployment/)",
        "Run `scripts/detect.py` of the `find-resources` skill.",
        "Read `${CLAUDE_SKILL_DIR}/config.json`.",
    ],
)
def test_a_doubtful_path_is_only_a_warning(project, body):
    assert rules(write_skill(project, body)) == ["doubtful-reference"]


@pytest.mark.parametrize(
    ("body", "right"),
    [
        ("[a](References/Guide.md)", "references/guide.md"),
        ("See `references/GUIDE.md`.", "references/guide.md"),
        ("For more, read REF.md.", "ref.md"),
    ],
)
def test_wrong_letter_case_is_an_error_with_the_right_spelling(project, body, right):
    (found,) = findings(write_skill(project, body, FILES))
    assert (found.rule, found.mend) == ("broken-reference", f"Write `{right}`.")


def test_files_of_the_repository_the_plugin_and_a_named_sibling_are_found(project):
    project.write("scripts/release.sh")
    project.write("other/references/models.md")
    body = """
        Run `scripts/release.sh` and `${CLAUDE_PLUGIN_ROOT}/scripts/release.sh`.

        In other, see `references/models.md`, or [this](../other/references/models.md).
    """
    skill = write_skill(project, body)
    assert rules(skill) == []
    assert "reference-outside-skill" in rules(skill, notes=True)


def test_one_level_too_many_is_mended(project):
    project.write("other/guide.md")
    (found,) = findings(write_skill(project, "[a](../../other/guide.md)"))
    assert found.mend == "Did you mean `../other/guide.md`?"


def test_a_skill_about_skills_keeps_its_examples_and_its_real_breaks_apart(project):
    frontmatter = "---\nname: tidy\ndescription: Use when creating a new skill.\n---\n"
    body = """
        Long schemas belong in `references/schema.md`, and code in `scripts/rotate.py`.

        See references/workflows.md for patterns.
    """
    (found,) = findings(write_skill(project, body, frontmatter=frontmatter))
    assert (found.rule, found.line) == ("broken-reference", 7)


def test_a_dangling_link_is_not_a_file(project):
    skill = write_skill(project, "[a](a.md)")
    (skill / "a.md").symlink_to("a.md")
    assert rules(skill) == ["broken-reference"]


def test_an_empty_document_or_script_gets_a_note(project):
    body = "Intro.\n\nSee [the guide](guide.md) and full.md. Run `scripts/run.py` on `data.csv`."
    body += " Then run `./scripts/run.py` again."
    project.write("tidy/full.md", "Text.")
    folder = write_skill(project, body, ("guide.md", "scripts/run.py", "data.csv", "unnamed.md"))
    (found,) = [each for each in findings(folder, notes=True) if each.rule == "reference-empty"]
    assert (found.line, found.message) == (7, "`guide.md`, `scripts/run.py` are empty.")
