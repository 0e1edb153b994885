"""Turns a check's reports into its result, for the command and the API alike."""

from collections.abc import Iterable, Sequence

from eval_sandbox.lint.check import Report
from eval_sandbox.lint.rules import Finding
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import plain


def refuse_if_empty(paths: Sequence[str], reports: Sequence[Report]) -> None:
    """Raise `InputError` when nothing was checked, so that a wrong path cannot pass."""
    if any(report.kind != "other" or report.tests or report.accepted for report in reports):
        return
    if not any(each.severity == "error" for report in reports for each in report.findings):
        mends = dict.fromkeys(each.mend for report in reports for each in report.findings)
        mend = " ".join(mends) or "A skill is a folder with a SKILL.md in it."
        raise InputError(f"No skill was found in {', '.join(paths)}.", mend=mend)


def check_json(reports: Sequence[Report]) -> dict[str, object]:
    return {
        f"{kind}s": [_entry(report) for report in reports if report.kind == kind]
        for kind in ("skill", "plugin", "other")
    }


def _entry(report: Report) -> dict[str, object]:
    entry = {"path": report.path, "tests": report.tests, "findings": _public(report.findings)}
    if report.kind == "skill":
        entry |= {"name": report.name, "competes_with": report.rivals}
    return entry | {"skipped": report.skipped, "accepted": len(report.accepted)}


def _public(findings: Iterable[Finding]) -> list[dict[str, object]]:
    return [{k: v for k, v in plain(each).items() if k != "target"} for each in findings]
