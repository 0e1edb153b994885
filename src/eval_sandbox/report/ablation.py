"""What `aes ablate` shows."""

from collections.abc import Mapping, Sequence

from eval_sandbox.analysis.ablate import Ablation, Cut, Earning
from eval_sandbox.model.text import one_line, plural
from eval_sandbox.report.screen import Cell, Screen, Styled
from eval_sandbox.report.words import percent, points


def show_plan(cuts: Sequence[Cut], trials: int, moves: Mapping[str, int], screen: Screen) -> None:
    for cut in cuts:
        screen.heading(f"{cut.skill.key}: {plural(cut.scenarios, 'scenario')}")
        rows = [[one_line(s.title, 60), str(s.line), f"~{s.tokens:,}"] for s in cut.sections]
        screen.table(["section", "line", "tokens"], rows)
    needed = ", ".join(f"{role.title()} {count:,}" for role, count in moves.items() if count)
    screen.line()
    screen.line(
        f"{plural(trials, 'trial')} of each scenario with the whole skill, and without each "
        f"section. Moves at most: {needed}. Nothing was run."
    )


def show_ablations(ablations: Sequence[Ablation], screen: Screen) -> None:
    for ablation in ablations:
        screen.heading(f"{ablation.skill} · {one_line(ablation.agent, 40)}")
        if ablation.pass_rate is not None:
            screen.line(f"The whole skill passes {percent(ablation.pass_rate)} of its trials.")
        headers = ["section", "verdict", "earns", "size", "score", "p", "errors", "used", "line"]
        screen.table(headers, [_row(earning) for earning in ablation.sections], keep=4)
        screen.line(
            Styled(
                "Earns: points of pass rate lost without it, with a 95% interval. Size: its "
                "tokens, estimated. p is corrected for the number of sections.",
                "dim",
            )
        )
        _conclude(ablation.sections, screen)


def _row(earning: Earning) -> list[Cell]:
    low, high = map(points, earning.interval)
    return [
        one_line(earning.section.title, 40),
        Styled(earning.verdict.replace("-", " "), earning.verdict),
        "–" if earning.delta is None else f"{points(earning.delta)} ({low} to {high})",
        f"~{earning.section.tokens:,}",
        "" if earning.score_delta is None else f"{earning.score_delta:+.2f}",
        "< 0.001" if earning.adjusted_p < 0.001 else f"{earning.adjusted_p:.3f}",
        Styled(str(earning.errors), "error") if earning.errors else "",
        "" if earning.tokens_delta is None else f"{earning.tokens_delta:+,.0f} tokens",
        str(earning.section.line),
    ]


def _conclude(earnings: Sequence[Earning], screen: Screen) -> None:
    screen.line()
    for verdict, lead in (("helps", "Earns its place:"), ("hurts", "Does harm:")):
        if titles := [one_line(e.section.title) for e in earnings if e.verdict == verdict]:
            screen.line(Styled(lead, f"bold {verdict}"), f" {', '.join(titles)}")
    undecided = [earning for earning in earnings if earning.verdict == "cannot-tell"]
    if len(undecided) == len(earnings):
        closest = min(undecided, key=lambda earning: earning.p)
        screen.line(Styled("No section was shown to matter.", "bold warn"), f" {closest.reason}")
    if undecided:
        tokens = sum(earning.section.tokens for earning in undecided)
        screen.line(
            f"Undecided: {plural(len(undecided), 'section')}, about {plural(tokens, 'token')}. "
            "These scenarios may not need them, or two may stand in for each other."
        )
