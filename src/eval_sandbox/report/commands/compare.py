"""What `aes compare` shows."""

from collections import Counter

from eval_sandbox.analysis.compare import DROP, Comparison, Difference, Listed, Shift
from eval_sandbox.model.text import plural
from eval_sandbox.report.screen import Cell, Screen, Styled

_STYLES = {"regressed": "bold fail", "not-judged": "error", "improved": "pass", "steady": "dim"}


def show_comparison(comparison: Comparison, screen: Screen) -> None:
    screen.line(Styled(f"{comparison.before} → {comparison.after}", "dim"), wrap=False)
    shifts = comparison.scenarios
    several_agents = len({shift.agent for shift in shifts}) > 1
    for holdout in (False, True):
        own = [shift for shift in shifts if shift.holdout == holdout]
        own.sort(key=lambda shift: list(_STYLES).index(shift.status))
        if own:
            screen.heading("Mean scores, holdout" if holdout else "Mean scores")
            headers = ["Scenario", "Agent", "Before", "After", "Change", "Noise", "Trials"]
            screen.table(headers, [_row(shift, several_agents) for shift in own], keep=6)
    if shifts:
        _show_differences(shifts, screen)
    for title, listed in (("Added", comparison.added), ("Removed", comparison.removed)):
        if listed:
            screen.heading(title)
        for entry in listed:
            screen.line(_name(entry), Styled(f"  {entry.agent}", "dim"), indent=2)
    screen.line()
    screen.line(*_conclusion(comparison))


def _name(entry: Shift | Listed) -> str:
    return f"{entry.skill}/{entry.scenario}" if entry.skill else entry.scenario


def _row(shift: Shift, with_agent: bool) -> list[Cell]:
    noise = ""
    if shift.p is not None and shift.before != shift.after:
        noise = f"{'exceeds it' if shift.exceeds_noise else 'within it'} (p = {shift.p:.2g})"
    trials = (
        f"{graded} + {plural(errors, 'error')}" if errors else str(graded)
        for graded, errors in zip(shift.graded, shift.errors, strict=True)
    )
    return [
        _name(shift),
        shift.agent if with_agent else "",
        *("–" if score is None else f"{score:.2f}" for score in (shift.before, shift.after)),
        Styled(shift.status.replace("-", " "), _STYLES[shift.status]),
        noise,
        " → ".join(trials),
    ]


def _show_differences(shifts: tuple[Shift, ...], screen: Screen) -> None:
    names: dict[str, list[str]] = {}
    for shift in shifts:
        for difference in shift.differed:
            names.setdefault(_words(difference), []).append(_name(shift))
    screen.heading("What differed")
    for words, where in names.items():
        place = "" if len(where) == len(shifts) else f", in {', '.join(dict.fromkeys(where))}"
        screen.line(words, Styled(place, "dim"), indent=2, hang=2)
    if not names:
        screen.line("Nothing that was recorded.", indent=2)


def _words(difference: Difference) -> str:
    if difference.digests:
        return f"the {difference.what}"
    return f"{difference.what}: {difference.before or 'none'} → {difference.after or 'none'}"


def _conclusion(comparison: Comparison) -> list[Cell]:
    if not comparison.scenarios:
        return [Styled("Nothing was compared:", "bold error"), " no scenario and agent is in both."]
    counts = Counter(shift.status for shift in comparison.scenarios)
    drop = f"mean score fell by more than {float(DROP)}."
    parts: list[Cell] = []
    if comparison.regressions:
        parts += [Styled(f"{plural(counts['regressed'], 'regression')}:", "bold fail"), f" {drop}"]
        if noisy := sum(not shift.exceeds_noise for shift in comparison.regressions):
            parts.append(f" {noisy} could be noise; more --trials in both runs would tell.")
    elif not counts["not-judged"]:
        parts += [Styled("No regression:", "bold pass"), f" no {drop}"]
    if counts["not-judged"]:
        words = f"{' ' * bool(parts)}{counts['not-judged']} not judged:"
        parts += [Styled(words, "bold error"), " one of the runs has no graded trial of it."]
    return parts
