"""What `aes ablate` shows."""

from collections.abc import Mapping, Sequence

from eval_sandbox.analysis.ablate import Ablation, SectionEffect, Target
from eval_sandbox.model.text import one_line, plural
from eval_sandbox.report.screen import Cell, Screen, Styled
from eval_sandbox.report.words import percent, points


def show_plan(
    targets: Sequence[Target], trials: int, moves: Mapping[str, int], screen: Screen
) -> None:
    for target in targets:
        screen.heading(f"{target.skill.key}: {plural(target.scenarios, 'scenario')}")
        rows = [[one_line(s.title, 60), str(s.line), f"~{s.tokens:,}"] for s in target.sections]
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
        screen.table(headers, [_row(effect) for effect in ablation.sections], keep=4)
        screen.line(
            Styled(
                "Earns: points of pass rate lost without it, with a 95% interval. Size: its "
                "tokens, estimated. p is corrected for the number of sections.",
                "dim",
            )
        )
        _conclude(ablation.sections, screen)


def _row(effect: SectionEffect) -> list[Cell]:
    low, high = map(points, effect.interval)
    return [
        one_line(effect.section.title, 40),
        Styled(effect.verdict.replace("-", " "), effect.verdict),
        "–" if effect.delta is None else f"{points(effect.delta)} ({low} to {high})",
        f"~{effect.section.tokens:,}",
        "" if effect.score_delta is None else f"{effect.score_delta:+.2f}",
        "< 0.001" if effect.adjusted_p < 0.001 else f"{effect.adjusted_p:.3f}",
        Styled(str(effect.errors), "error") if effect.errors else "",
        "" if effect.tokens_delta is None else f"{effect.tokens_delta:+,.0f} tokens",
        str(effect.section.line),
    ]


def _conclude(effects: Sequence[SectionEffect], screen: Screen) -> None:
    screen.line()
    for verdict, lead in (("helps", "Earns its place:"), ("hurts", "Does harm:")):
        if titles := [one_line(e.section.title) for e in effects if e.verdict == verdict]:
            screen.line(Styled(lead, f"bold {verdict}"), f" {', '.join(titles)}")
    undecided = [effect for effect in effects if effect.verdict == "cannot-tell"]
    if len(undecided) == len(effects):
        closest = min(undecided, key=lambda effect: effect.p)
        screen.line(Styled("No section was shown to matter.", "bold warn"), f" {closest.reason}")
    if undecided:
        tokens = sum(effect.section.tokens for effect in undecided)
        screen.line(
            f"Undecided: {plural(len(undecided), 'section')}, about {plural(tokens, 'token')}. "
            "These scenarios may not need them, or two may stand in for each other."
        )
