"""Shows what `aes check` found: as text, as a table of skills, or as GitHub's annotations."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from eval_sandbox.lint.check import Report
from eval_sandbox.lint.rules import RULES, SEVERITIES, Finding
from eval_sandbox.model.record import replace
from eval_sandbox.model.text import plural, printable
from eval_sandbox.report.screen import Screen, Styled

_STYLES = {"error": "bold fail", "warning": "warn", "note": "dim"}
_MOST_NOTES = 3
"""How many notes of one rule are shown one by one, when several skills are checked."""


def summary(reports: Sequence[Report]) -> str:
    kinds = Counter(report.kind for report in reports)
    counts = Counter(each.severity for report in reports for each in report.findings)
    plugins = f"{plural(kinds['plugin'], 'plugin')}, " if kinds["plugin"] else ""
    tests = plural(sum(report.tests for report in reports), "test")
    found = ", ".join(plural(counts[severity], severity) for severity in SEVERITIES)
    accepted = sum(len(report.accepted) for report in reports)
    also = f" {plural(accepted, 'accepted finding')} not counted." if accepted else ""
    return f"Checked {plugins}{plural(kinds['skill'], 'skill')} and {tests}: {found}.{also}"


def show_findings(reports: Sequence[Report], screen: Screen, *, everything: bool) -> None:
    frequent = {} if everything else _frequent_notes(reports)
    for report in reports:
        shown = [(each, "") for each in report.findings if each.rule not in frequent]
        shown += [(each, "accepted ") for each in report.accepted if everything]
        for each, label in shown:
            screen.line(
                Styled(f"{_flat(_near(each.file))}:{each.line}: ", "bold"),
                Styled(f"{label}{each.severity}: ", _STYLES[each.severity]),
                _flat(each.message),
                Styled(f" [{each.rule}]", "dim"),
                wrap=False,
            )
            screen.line(Styled(_flat(each.mend), "dim"), indent=2, wrap=False)
        if shown:
            screen.line()
    for rule, count in frequent.items():
        counted = Styled(f"{count:,} notes: ", "dim")
        screen.line(counted, RULES[rule].summary, Styled(f" [{rule}]", "dim"), wrap=False)
    if frequent:
        screen.line(Styled("`--all` shows each of them.", "dim"), indent=2)
        screen.line()


def show_skills(reports: Sequence[Report], screen: Screen) -> None:
    """Print a line for each skill. No cell is wrapped or cut, so that the lines can be searched."""
    rows = [("Tests", "Errors", "Warnings", "Skill", "Competes with")]
    for report in (report for report in reports if report.kind == "skill"):
        counts = Counter(each.severity for each in (*report.findings, *report.accepted))
        rivals = ", ".join(f"{rival.name} ({rival.similarity:.2f})" for rival in report.rivals)
        tests = f"{report.tests}+{report.skipped}" if report.skipped else str(report.tests)
        numbers = (tests, str(counts["error"]), str(counts["warning"]))
        rows.append((*numbers, _flat(_near(report.path)), _flat(rivals)))
    width = max(len(row[3]) for row in rows)
    for tests, errors, warnings, path, rivals in rows:
        line = f"{tests:>5}  {errors:>6}  {warnings:>8}  {path:<{width}}  {rivals}"
        screen.line(line.rstrip(), wrap=False)
    if any("+" in row[0] for row in rows):
        screen.line(Styled("After `+`: tests that `aes run` skips.", "dim"))
    screen.line()


def annotations(reports: Sequence[Report], *, everything: bool) -> Iterator[str]:
    """Yield workflow commands. New findings come first: GitHub shows only a few of each level.

    An accepted finding is shown one level lower, so it stays visible but looks like no failure.
    """
    frequent = {} if everything else _frequent_notes(reports)
    seen = set()
    for each in (each for report in reports for each in report.findings):
        if each.rule not in frequent:
            yield _annotation(each)
        elif each.rule not in seen:
            seen.add(each.rule)
            more = f"{each.message} There are {frequent[each.rule]:,} notes like this."
            yield _annotation(replace(each, message=more))
    for each in (each for report in reports for each in report.accepted):
        lower = SEVERITIES[SEVERITIES.index(each.severity) + 1]
        message = f"Accepted {each.severity}: {each.message}"
        yield _annotation(replace(each, severity=lower, message=message))


def _frequent_notes(reports: Sequence[Report]) -> dict[str, int]:
    if len(reports) <= _MOST_NOTES:
        return {}
    counts = Counter(f.rule for report in reports for f in report.findings if f.severity == "note")
    return {rule: count for rule, count in counts.most_common() if count > _MOST_NOTES}


def _near(path: str) -> str:
    return path.removeprefix(os.path.join(os.getcwd(), ""))


def _flat(text: str) -> str:
    """Escape line breaks, so that no file name or quoted text can pass for a finding of its own."""
    return text.replace("\n", "\\n")


def _annotation(found: Finding) -> str:
    def escaped(text: str, more: str = "") -> str:
        return printable(text.translate({ord(c): f"%{ord(c):02X}" for c in f"%\r\n{more}"}))

    # GitHub wants paths from the repository's root, wherever the step runs.
    root = os.path.join(os.environ.get("GITHUB_WORKSPACE") or os.getcwd(), "")
    file = escaped(found.file.removeprefix(root), ":,")
    level = "notice" if found.severity == "note" else found.severity
    text = escaped(f"{found.message}\n{found.mend}")
    return f"::{level} file={file},line={found.line},title={found.rule}::{text}"
