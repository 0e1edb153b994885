"""JUnit XML: one test case for each scenario and agent, so that CI agrees with the exit code."""

from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from eval_sandbox.grading.gate import Row
from eval_sandbox.model.run import RunResult, Trial
from eval_sandbox.model.text import one_line, printable
from eval_sandbox.report import failures
from eval_sandbox.report.overview import Overview, overview
from eval_sandbox.report.reviews import review_lines, reviewed_trials

_MOST_FAILURES = 10


def write_junit(run_result: RunResult, path: Path, *, show_holdout: bool = False) -> None:
    view = overview(run_result, show_holdout)
    root = Element("testsuites", name="aes")
    suites: dict[str, Element] = {}
    cells: dict[tuple[int, str], list[Trial]] = {}
    for trial in reviewed_trials(view):
        cells.setdefault((trial.trial_key.case, trial.trial_key.agent), []).append(trial)
    for row in view.rows:
        scenario = view.scenario(row.case)
        name = (scenario.skill_name or "scenarios") + (" (holdout)" if scenario.holdout else "")
        if name not in suites:
            suites[name] = _child(root, "testsuite", name=name, timestamp=view.run.created[:19])
            properties = SubElement(suites[name], "properties")
            for key, value in (("run_id", view.run.id), ("ledger_head", run_result.ledger_head)):
                _child(properties, "property", name=key, value=value or "")
        _case(suites[name], view, row, cells.get((row.case, row.agent), []))
    if view.gate.exit and not _tally(root) & Counter(("failure", "error")):
        # The run stopped early, or went wrong in another arm: CI must not show all green.
        suite = _child(root, "testsuite", name="aes")
        case = _child(suite, "testcase", name="run", classname="aes", time="0")
        _child(case, "error", "\n".join(view.counts), message=view.headline)
    for element in (*root, root):
        tally = _tally(element)
        seconds = sum(float(case.attrib["time"]) for case in element.iter("testcase"))
        element.attrib |= {
            "tests": str(tally["testcase"]),
            "failures": str(tally["failure"]),
            "errors": str(tally["error"]),
            "time": f"{seconds:.3f}",
        }
        if element is not root:
            element.set("skipped", str(tally["skipped"]))
    indent(root)
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _tally(element: Element) -> Counter[str]:
    return Counter(child.tag for child in element.iter())


def _child(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    child = SubElement(parent, tag, {key: printable(value) for key, value in attributes.items()})
    child.text = printable(text) or None
    return child


def _case(suite: Element, view: Overview, row: Row, reviewed: list[Trial]) -> None:
    scenario, trials = view.scenario(row.case), view.cells[row.case, row.agent]
    case = _child(
        suite,
        "testcase",
        name=f"{scenario.id} [{row.agent}]",
        classname=suite.attrib["name"],
        time=f"{sum(trial.seconds for trial in trials):.3f}",
    )
    groups = failures.failures(view, trials)
    body = "\n\n".join(
        f"{failures.title(view, group)}\n"
        + failures.as_text(failures.findings(view, view.store, group[0]))
        for group in groups[:_MOST_FAILURES]
    )
    body = "\n".join([body, *review_lines(view, reviewed)]).strip("\n")
    parts = [f"{row.passed} of {row.graded} graded trials passed"]
    parts += [f"{row.errors} not judged"] if row.errors else []
    message = ", ".join([*parts, *(label.text for label in view.labels(row))])
    if view.status(row) in ("fail", "error"):
        outcomes = [group[0].grade.outcome for group in groups]
        worst = next((one for one in outcomes if one.verdict == row.verdict), None)
        message += f": {one_line(worst.reason, 200)}" if worst and worst.reason else ""
        tag = "failure" if row.verdict == "fail" else "error"
        _child(case, tag, body, message=message, type=(worst and worst.cause) or row.verdict)
    elif view.status(row) == "ungraded":
        _child(case, "skipped", body, message="ungraded")
    elif view.status(row) in ("known", "waiting"):
        _child(case, "skipped", body, message=message if trials else "not played")
    else:
        _child(case, "system-out", f"{message}\n{body}".strip())
