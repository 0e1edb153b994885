"""Every rule, and the findings that rules yield."""

from collections.abc import Iterable, Iterator
from typing import Literal

from eval_sandbox.formats.parsing.tree import Position
from eval_sandbox.model.config import Config
from eval_sandbox.model.errors import InputError, Problem, did_you_mean
from eval_sandbox.model.paths import read_start
from eval_sandbox.model.record import Record, replace

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")

ACTIVATION = "skill.activation"
CONTEXT = "skill.context"
INSTRUCTIONS = "skill.instructions"
TESTS = "skill.tests"
VERIFIERS = "skill.verifiers"
BUDGETS = "skill.budgets"
METRICS = (ACTIVATION, CONTEXT, INSTRUCTIONS, TESTS, VERIFIERS, BUDGETS)
ALL_METRICS = "skill.checks"
PLUGIN = "plugin"
GROUPS = (*METRICS, PLUGIN)
"""How the rules are grouped. Promptfoo can assert only `METRICS`."""


class Rule(Record, frozen=True):
    id: str
    metric: str
    severity: Severity
    summary: str


class Finding(Record, frozen=True):
    rule: str
    severity: Severity
    metric: str
    message: str
    file: str
    line: int
    """1 when the fault is of the whole file."""
    mend: str
    target: str = ""
    """Tells apart a rule's findings in one file, such as by the missing path, for `--accept`."""


class Settings(Record, frozen=True):
    """What a Promptfoo assertion can tune."""

    max_skill_lines: int | None = None
    """Of the whole file. `None` leaves the specification's limit on the body."""
    destructive_effects: tuple[str, ...] = ("file.changes_outside_scope", "tool.called")
    risky_effects: tuple[str, ...] | None = None
    """The checks that call for a negative test; `None` for any."""


_RULES_BY_GROUP: dict[str, tuple[tuple[str, Severity, str], ...]] = {
    ACTIVATION: (
        ("skill-unreadable", "error", "SKILL.md cannot be read, or is over 1 MB or 10,000 paths."),
        ("frontmatter-missing", "error", "The file does not start with a `---` block."),
        ("frontmatter-invalid", "error", "The frontmatter is not a YAML mapping."),
        ("frontmatter-duplicate-key", "error", "A frontmatter key appears twice."),
        ("name-missing", "error", "There is no `name`."),
        ("description-missing", "error", "There is no `description`, or it is not text."),
        ("description-too-long", "error", "The description is over 1,024 characters."),
        ("folder-unreadable", "warning", "A folder cannot be searched for skills."),
        ("file-encoding", "warning", "The file is not plain UTF-8, so some host drops it."),
        ("file-name", "warning", "The file is not spelt `SKILL.md`, so hosts do not find it."),
        ("file-symlink", "warning", "SKILL.md is a symbolic link, which Codex does not follow."),
        ("name-format", "warning", "The name is not 1 to 64 lower-case letters, digits, hyphens."),
        (
            "name-differs-from-folder",
            "warning",
            "The name differs from the folder's, unless the folder is called `skill`.",
        ),
        ("name-duplicate", "warning", "Two skills in one folder have the same name."),
        ("name-reserved", "warning", "A host has its own skill of this name, and drops yours."),
        ("description-cut", "warning", "A host shows only the start of the description."),
        ("description-vague", "warning", "The description is short and generic."),
        (
            "description-no-trigger",
            "warning",
            "An English description does not say when to use the skill.",
        ),
        ("non-spec-keys", "warning", "The frontmatter has keys that the specification lacks."),
        (
            "description-no-boundary",
            "note",
            "An English description does not say when not to use the skill.",
        ),
        ("descriptions-compete", "note", "Another skill's description is much like this one."),
        ("field-format", "note", "An optional key's value is not of the specified form."),
        ("model-invocation", "note", "Only some hosts obey `disable-model-invocation` or `paths`."),
    ),
    CONTEXT: (
        ("broken-reference", "error", "A bundled file is not there, or differs in letter case."),
        ("doubtful-reference", "warning", "A path is not there, and may mean a bundled file."),
        ("broken-link", "warning", "A bundled document points at a file that is not there."),
        ("body-over-500-lines", "warning", "The body is over 500 lines, or `maxSkillLines`."),
        ("reference-empty", "note", "A bundled document or script that the body names is empty."),
        ("reference-outside-skill", "note", "A file lies outside the folder that is installed."),
        ("claude-only-variable", "note", "The body uses a variable that only Claude Code fills."),
    ),
    INSTRUCTIONS: (
        ("body-empty", "warning", "Nothing follows the frontmatter."),
        (
            "destructive-unguarded",
            "warning",
            "The body orders a destructive act, with no safeguard.",
        ),
        ("safeguard-missing", "note", "Tests watch for side effects; the body has no safeguard."),
        ("nothing-forbidden", "note", "Tests watch for side effects, but none forbids anything."),
        ("tool-not-headless", "note", "The skill names a tool that headless hosts lack."),
    ),
    TESTS: (
        ("test-cannot-load", "error", "A test has a mistake, so `aes run` refuses or skips it."),
        ("static-test-fails", "error", "A Promptfoo test asserts a metric that the skill fails."),
        ("test-warning", "warning", "A test file loads, with a warning."),
        ("check-true-of-fixture", "warning", "A check holds before the Doer has done anything."),
        ("check-true-of-prompt", "warning", "A check holds of a reply that repeats the prompt."),
        (
            "check-cannot-pass",
            "warning",
            "A check wants a file kept or read, but the file is not there.",
        ),
        ("check-number-unbounded", "warning", "Text to find would also match a longer number."),
        (
            "check-names-a-tool",
            "note",
            "A check names a tool, where a check on the act itself would do.",
        ),
        ("test-skipped", "note", "Another tool's test uses something that `aes` cannot honour."),
        ("tests-missing", "note", "No test was found for the skill."),
        ("negative-test-missing", "note", "No test expects the skill to refuse or stay unused."),
    ),
    VERIFIERS: (
        ("verifier-missing", "error", "A verifier's program or script is not there."),
        ("verifier-not-executable", "error", "A verifier's program has no execute bit."),
        ("verifier-bad-shebang", "error", "A verifier's `#!` line cannot start a program."),
        (
            "verifier-not-found",
            "warning",
            "A program is not on this PATH, or may come from set-up.",
        ),
        ("verifier-unprotected", "warning", "The Doer may alter all that a verifier reads."),
    ),
    BUDGETS: (
        (
            "budget-never-binds",
            "warning",
            "A token limit can never be reached, because another limit is reached first.",
        ),
        ("budget-missing", "note", "A test has no token budget."),
    ),
    PLUGIN: (
        ("plugin-file-invalid", "error", "A manifest, hooks file or MCP file is no JSON object."),
        ("manifest-invalid", "error", "A manifest lacks a key, or has a value of the wrong type."),
        (
            "marketplace-invalid",
            "error",
            "A marketplace is malformed, lacks a plugin's name or source, or lists a name twice.",
        ),
        ("plugin-path-invalid", "error", "A manifest's path has a form that the host refuses."),
        ("plugin-file-missing", "error", "A file that a plugin names or starts is not there."),
        ("plugin-program-not-executable", "error", "A hook's or server's program cannot start."),
        ("hook-invalid", "error", "A hook is malformed, so it never runs."),
        (
            "mcp-server-invalid",
            "error",
            "An MCP server is malformed or has no command or address, so it is dropped.",
        ),
        ("agent-invalid", "error", "An agent's frontmatter cannot be parsed."),
        ("command-invalid", "error", "A command's frontmatter or TOML cannot be parsed."),
        ("hook-event-unknown", "warning", "A hook waits for an event that the host lacks."),
        ("plugin-file-empty", "warning", "A manifest, hooks file or MCP file is still empty."),
        ("plugin-file-unbuilt", "warning", "A program is not there, and a build may make it."),
        (
            "plugin-path-relative",
            "warning",
            "A hook or server names its script without the plugin's root.",
        ),
        ("plugin-part-misplaced", "warning", "A folder of parts lies inside .claude-plugin/."),
        ("agent-undescribed", "warning", "An agent has no description."),
    ),
}

RULES: dict[str, Rule] = {
    rule: Rule(rule, metric, severity, summary)
    for metric, rows in _RULES_BY_GROUP.items()
    for rule, severity, summary in rows
}


def finding(
    rule: str, file: str, line: int | None, message: str, mend: str, target: str = ""
) -> Finding:
    severity, metric = RULES[rule].severity, RULES[rule].metric
    return Finding(rule, severity, metric, message, file, line or 1, mend, target)


def finding_at(rule: str, at: Position, message: str, mend: str, target: str = "") -> Finding:
    return finding(rule, at.file, at.line, message, mend, target)


def restated(
    rule: str, problems: Iterable[Problem], file: str, mend: str = "Correct the file."
) -> Iterator[Finding]:
    """Turn a reader's problems into findings. `file` and `mend` fill in what a problem lacks."""
    for each in dict.fromkeys(problems):
        yield finding(rule, each.file or file, each.line, each.message, each.mend or mend)


def _check_rule_ids(config: Config) -> None:
    for rule in sorted(config.rules.keys() - RULES.keys()):
        lines = read_start(config.source or "", 1_000_000).splitlines()
        line = next((n for n, text in enumerate(lines, 1) if rule.encode() in text), None)
        mend = did_you_mean(rule, RULES) or "Each finding of `aes check` ends in its rule's id."
        raise InputError(f"Unknown rule `{rule}`.", config.source, line, mend)


def as_configured(findings: Iterable[Finding], config: Config) -> list[Finding]:
    """Apply the severities of `aes.yaml`, drop repeats, and put the gravest findings first."""
    _check_rule_ids(config)
    kept = [
        replace(each, severity=config.rules.get(each.rule, each.severity))
        for each in dict.fromkeys(findings)
        if config.rules.get(each.rule) != "off"
    ]
    return sorted(kept, key=lambda each: (SEVERITIES.index(each.severity), each.file, each.line))
