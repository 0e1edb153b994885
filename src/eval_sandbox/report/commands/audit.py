"""What `aes audit` shows."""

from collections import defaultdict

from eval_sandbox.analysis.audit.records import Audit, Audited
from eval_sandbox.model.errors import Exit
from eval_sandbox.model.text import listing, plural
from eval_sandbox.report.overview import nearby
from eval_sandbox.report.screen import Cell, Screen, Styled

_LABEL = 13
_STYLES = {
    "weak": "fail",
    "broken": "fail",
    "error": "error",
    "sound": "pass",
    "partly audited": "pass",
    "not audited": "dim",
}


def _status(scenario: Audited) -> str:
    if scenario.fails:
        broken = any(f.kind in ("solution-fails", "flaky-verifier") for f in scenario.findings)
        return "broken" if broken else "weak"
    if scenario.error:
        return "error"
    if not scenario.caught:
        return "not audited"
    return "partly audited" if scenario.not_audited else "sound"


def _name(scenario: Audited) -> str:
    return f"{scenario.skill}/{scenario.id}" if scenario.skill else scenario.id


def show_scenario(scenario: Audited, screen: Screen) -> None:
    def entry(label: str, style: str, text: str, advice: str = "") -> None:
        screen.line(Styled(label.ljust(_LABEL), style), text, indent=2, hang=_LABEL)
        if advice:
            screen.line(Styled(advice, "cyan"), indent=2 + _LABEL)

    status = _status(scenario)
    screen.line(
        Styled(status, f"bold {_STYLES[status]}"),
        Styled(f"  {_name(scenario)}  ", "bold"),
        Styled(nearby(scenario.source), "dim"),
    )
    for survivor in scenario.survivors:
        entry("survivor", "fail", f"{survivor.doer}: {survivor.message}", survivor.suggestion)
    for finding in scenario.findings:
        label, style = ("fault", "fail") if finding.fails else ("warning", "warn")
        line = f"line {finding.line}: " if finding.line else ""
        entry(label, style, line + finding.message, finding.suggestion)
    if scenario.error:
        entry("error", "error", scenario.error)
    if scenario.caught:
        entry("caught", "dim", ", ".join(scenario.caught))
    screen.line()


def show_total(audit: Audit, screen: Screen) -> None:
    has_namesakes = len({scenario.id for scenario in audit.scenarios}) < len(audit.scenarios)
    gaps: defaultdict[str, list[str]] = defaultdict(list)
    for scenario in audit.scenarios:
        for gap in scenario.not_audited:
            gaps[gap].append(_name(scenario) if has_namesakes else scenario.id)
    for gap, names in gaps.items():
        screen.line(Styled(f"not audited in {listing(names, len(names))}: ", "dim"), gap, hang=2)
    statuses = [_status(scenario) for scenario in audit.scenarios]
    parts: list[Cell] = [f"{plural(len(statuses), 'scenario')}:"]
    for status, style in _STYLES.items():
        if count := statuses.count(status):
            parts += [", " if parts[1:] else " ", Styled(f"{count:,} {status}", f"bold {style}")]
    screen.line(*parts)
    if audit.exit == Exit.PASSED and any(scenario.not_audited for scenario in audit.scenarios):
        screen.line("No survivor was found. What is not audited does not stop a run.")
