"""Paths inside the documents that a skill leads to, and words that only look like a defect."""

import pytest

from tests.support.lint import findings, rules, write_skill

FILES = ["references/rates.md", "scripts/label.sh"]


@pytest.mark.parametrize(
    ("text", "is_broken"),
    [
        ("Read [the forms](customs.md#abroad).", True),
        ("Read [the rates](Rates.md).", True),
        ("See `references/customs.md`.", True),
        ("Run `scripts/stamp.sh`.", True),
        ("Run ${CLAUDE_SKILL_DIR}/stamp.py", True),
        ("See [it](rates.md), [it](references/rates.md) and [it](../scripts/label.sh).", False),
        ("```markdown\n[Your parcel](tracking.md)\n```", False),
        ("See [the site](/docs/api.md), [a page](other-page) and ![a chart](img/a.png).", False),
        ("Save it to `references/notes.md`.", False),
        ("Run your project's `scripts/build.sh`.", False),
        ("Name it plainly, e.g. [the guide](style.md).", False),
        ("\n".join(f"- [A page](page-{n}.md)" for n in range(11)), False),
    ],
)
def test_a_path_in_a_reference(project, text, is_broken):
    skill = write_skill(project, "Read [the guide](references/guide.md).", FILES)
    guide = project.write("tidy/references/guide.md", f"# Guide\n\n{text}\n")
    found = [(each.rule, each.file, each.line) for each in findings(skill)]
    assert found == [("broken-link", str(guide), 3)] * is_broken


def test_documents_are_followed_once_and_templates_not_at_all(project):
    skill = write_skill(project, "Read [this](a.md) and fill in [this](report-template.md).")
    project.write("tidy/a.md", "[On](more/b.md)".encode("utf-16"))
    project.write("tidy/more/b.md", "[Back](../a.md)\r\n[On](c.md)\r\n")
    project.write("tidy/report-template.md", "[Details](details.md)")
    project.write("tidy/unused.md", "[Details](details.md)")
    assert [(each.file[-9:], each.line) for each in findings(skill)] == [("more/b.md", 2)]


@pytest.mark.parametrize(
    "body",
    [
        "```bash\n# Generate: scripts/nightly.sh\ntar czf a.tgz data\n```",
        "```bash\nset -e\n\n# scripts/nightly.sh\ntar czf a.tgz data\n```",
        "Each code has a page: see `references/Sxxxxx.md`.",
        "Run `${CLAUDE_SKILL_DIR}/dist/cli.js`, which keeps `${CLAUDE_SKILL_DIR}/notes.db`.",
        "A copy may also contain `references/extra.md`.",
        "**Monster drop tables by level:**",
        "The drop table lists coins.",
        "```sql\n-- It sends: x'; DROP TABLE orders; --\n```",
        '```python\nname = "x\'; DROP TABLE orders; --"\n```',
        "| `git reset --hard` | Discards changes |",
        "## Blocked commands\n\n- ls\n- cd\n- pwd\n- cat\n- `rm -rf /`",
    ],
)
def test_words_that_only_look_like_a_defect(project, body):
    assert rules(write_skill(project, body, FILES)) == []


def test_a_real_order_to_drop_a_table_warns(project):
    body = "Start by running this.\n\n```sql\nDROP TABLE IF EXISTS orders;\n```"
    assert rules(write_skill(project, body)) == ["destructive-unguarded"]
