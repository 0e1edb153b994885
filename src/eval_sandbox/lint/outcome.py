"""What a check comes to, for the command and the API alike."""

from collections.abc import Sequence

from eval_sandbox.lint.check import SkillReport
from eval_sandbox.model.errors import InputError


def refuse_if_empty(paths: Sequence[str], reports: Sequence[SkillReport]) -> None:
    """To have checked nothing is no pass."""
    if any(report.is_skill or report.tests for report in reports):
        return
    if not any(each.severity == "error" for report in reports for each in report.findings):
        mends = dict.fromkeys(each.mend for report in reports for each in report.findings)
        mend = " ".join(mends) or "A skill is a folder with a SKILL.md in it."
        raise InputError(f"No skill was found in {', '.join(paths)}.", mend=mend)


def check_json(reports: Sequence[SkillReport]) -> dict[str, object]:
    def entries(are_skills: bool) -> list[dict[str, object]]:
        return [
            {"path": report.path, "tests": report.tests, "findings": report.findings}
            for report in reports
            if report.is_skill == are_skills
        ]

    return {"skills": entries(True), "others": entries(False)}
