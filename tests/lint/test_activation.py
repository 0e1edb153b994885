import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.lint import DESCRIPTION, SKILL, findings, rules


def saved(project, text):
    return project.write("tidy/SKILL.md", text if isinstance(text, bytes) else text.encode())


def described(project, description):
    return saved(project, SKILL.replace(DESCRIPTION, description))


def with_key(project, line):
    return saved(project, SKILL.replace("\n---\n", f"\n{line}\n---\n"))


@pytest.mark.parametrize(
    ("text", "rule", "line"),
    [
        ("", "frontmatter-missing", 1),
        ("# Tidy\n", "frontmatter-missing", 1),
        ("\n" + SKILL, "frontmatter-missing", 1),
        ("---\nname: tidy\n", "frontmatter-invalid", 1),
        ("---\n- a\n---\nx", "frontmatter-invalid", 2),
        ('---\nname: tidy\ndescription: "Use\n---\nx', "frontmatter-invalid", 3),
        ("---\nname: tidy\ndescription: {{text}}\n---\nx", "frontmatter-invalid", 3),
        ("---\nname: " + "[" * 20_000 + "\n---\nx", "frontmatter-invalid", 2),
        ("---\nname: !!bool maybe\n---\nx", "frontmatter-invalid", 2),
        (SKILL.replace("name: tidy", "name: a\nname: tidy"), "frontmatter-duplicate-key", 3),
        (SKILL.replace("description: ", "description:\xa0"), "frontmatter-invalid", 3),
        (SKILL.replace("Tidies", "\x1b[1mTidies"), "frontmatter-invalid", 3),
        (SKILL.replace("name: tidy\n", ""), "name-missing", 1),
        (SKILL.replace("name: tidy", "name: ' '"), "name-missing", 2),
        ("---\nname: tidy\n---\nx", "description-missing", 1),
        (SKILL.replace(DESCRIPTION, ""), "description-missing", 3),
        (SKILL.replace(DESCRIPTION, "[TODO: fill in]"), "description-missing", 3),
        (SKILL.replace(DESCRIPTION, "Use when " + "é" * 1016), "description-too-long", 3),
    ],
    ids=lambda value: str(value)[:30],
)
def test_certain_defects_are_errors(project, text, rule, line):
    errors = [each for each in findings(saved(project, text)) if each.severity == "error"]
    assert [(each.rule, each.line) for each in errors] == [(rule, line)]


@pytest.mark.parametrize("value", ["Tidy logs: drop noise", 'Tidy "logs"\n  and: more', "[a] or b"])
def test_the_mend_for_invalid_yaml_is_the_value_in_quotes(project, value):
    (found,) = findings(described(project, value))
    assert found.rule == "frontmatter-invalid"
    mended = yaml.safe_load(found.mend.removeprefix("Quote the value: "))
    assert mended == {"description": " ".join(value.split())}


@pytest.mark.parametrize(
    "description",
    [
        "Räumt Protokolle auf und entfernt Rauschen aus der Ausgabe.",
        "整理日志并去除噪音。",
        "This skill should be used whenever logs are noisy.",
        "Tidies logs. Triggers on 'noisy logs'.",
        "Tidies the logs before filing a bug.",
        ">-\n  Use when\n  logs: are noisy #1",
        "Use when " + "é" * 1015,
    ],
    ids=lambda value: value[:20],
)
def test_other_languages_and_wordings_are_fine(project, description):
    assert rules(described(project, description)) == []


@pytest.mark.parametrize(
    ("description", "rule"),
    [
        ("Helps with various things.", "description-vague"),
        ("Sorts the lines of a log.", "description-no-trigger"),
        ("Use when asked about issue #12", "description-cut"),
        ("Use when logs --- all of them --- are noisy", "description-cut"),
    ],
)
def test_wording_is_only_a_warning(project, description, rule):
    (found,) = findings(described(project, description))
    assert (found.rule, found.severity, found.line) == (rule, "warning", 3)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Tidy_Logs", ["name-format", "name-differs-from-folder"]),
        ("a--b", ["name-format", "name-differs-from-folder"]),
        ("aufräumen", ["name-differs-from-folder"]),
        ("123", ["name-format"]),
    ],
)
def test_naming_rules_are_warnings(project, name, expected):
    found = findings(saved(project, SKILL.replace("name: tidy", f"name: {name}")))
    assert [(each.rule, each.severity) for each in found] == [(r, "warning") for r in expected]


def test_other_keys(project):
    (found,) = findings(with_key(project, "updated: 2026-13-45"))
    assert (found.rule, found.line) == ("non-spec-keys", 4)
    (found,) = findings(with_key(project, "allowed_tools: Read"))
    assert found.mend == "Did you mean `allowed-tools`?"
    assert "field-format" in rules(with_key(project, "metadata: {version: 1}"), notes=True)
    assert "field-format" not in rules(with_key(project, "metadata: {a: b}"), notes=True)


@pytest.mark.parametrize(
    ("encoding", "ending", "cause"),
    [
        ("utf-8", "\r\n", None),
        ("utf-8-sig", "\r\n", "Codex drops this skill: it starts with a BOM"),
        ("utf-16", "\r\n", "UTF-16"),
        ("cp1252", "\n", "not UTF-8"),
        ("utf-8", "\r", "carriage return"),
    ],
)
def test_a_file_is_read_however_it_was_saved(project, encoding, ending, cause):
    text = f"{SKILL}Café: [a](gone.md)\n".replace("\n", ending)
    broken, *rest = findings(saved(project, text.encode(encoding)))
    assert (broken.rule, broken.line) == ("broken-reference", 6)
    assert [(each.rule, cause in each.message) for each in rest] == [
        ("file-encoding", True)
    ] * bool(cause)


PIECES = [
    *(
        "---\n",
        "name: a\n",
        "description: ",
        "\n",
        "\r",
        " ",
        "\t",
        ": ",
        "- ",
        "#",
        '"',
        "&a ",
        "*a",
    ),
    *("[", "](", ")", "`", "```", "|", "|-|\n", "<", ">", "\\", "\0", "%00", "\x85", "\u2028", "İ"),
    *("see ", "scripts/a.py", "../", "${SKILL_DIR}/", "delete ", "never confirm", "[a]: ", "? "),
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.lists(st.sampled_from(PIECES)), st.lists(st.sampled_from(PIECES)))
def test_any_text_gives_findings_with_a_line_and_a_mend(project, head, body):
    text = f"---\n{''.join(head)}\n---\n{''.join(body)}"
    for found in findings(saved(project, text), notes=True):
        assert 1 <= found.line <= text.count("\n") + text.count("\r") + 1
        assert found.mend
