"""Puts a person's reviews into words, tables and JSON, for every output."""

from collections.abc import Iterable, Iterator
from typing import Any

from eval_sandbox.analysis.review.agreement import (
    Shift,
    pair_agreement,
    preferences,
    rewordings,
    shift,
)
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import plain
from eval_sandbox.model.run import RunResult, Trial
from eval_sandbox.model.text import one_line, plural
from eval_sandbox.report.notices import Notice, first_few
from eval_sandbox.report.overview import Overview
from eval_sandbox.report.screen import Cell, Styled
from eval_sandbox.report.tables import Table

_DIRECTIONS = {"better": "better", "worse": "worse", "same": "no better and no worse"}


def review_json(view: Overview) -> dict[str, Any]:
    source, agreement = _source(view), view.agreement
    regrade = source and {
        **_shift_json(shift(source, view.run_result, view.reviews)),
        "reworded": [
            {
                "skill": view.scenario(case).skill_name,
                "scenario": view.scenario(case).id,
                "criteria": [] if view.is_held_out(case) else criteria,
                **_shift_json(own),
            }
            for case, criteria, own in rewordings(source, view.run_result, view.reviews)
        ],
    }
    return {
        "reviewed": agreement.reviewed,
        "overruled": len(agreement.overruled),
        "agreement": agreement.share,
        "pairs": plain(view.reviews.pairs),
        "regrade": regrade,
    }


def review_notices(view: Overview) -> Iterator[Notice]:
    if lines := summary_lines(view):
        yield Notice("warn" if view.agreement.overruled else "dim", "Your review", lines)


def summary_lines(view: Overview) -> list[str]:
    agreement, lines = view.agreement, []
    if agreement.reviewed:
        lines.append(f"You reviewed {plural(agreement.reviewed, 'trial')}.")
    if agreement.compared:
        lines[0] += f" The verdict agrees with yours on {agreement.agreed} of {agreement.compared}."
    if agreement.overruled:
        lines.append("A review changes no verdict. Mend the test, then use `aes regrade`.")
    for arm, counts in preferences(view.run_result, view.reviews).items():
        lines.append(
            f"Of {plural(counts.total(), 'pair')}, you preferred `with` in {counts['wins']}, "
            f"`{arm}` in {counts['losses']} and neither in {counts['ties']}."
        )
    if alike := pair_agreement(view.run_result, view.reviews).values():
        lines.append(f"The Judge chose as you did in {sum(alike)} of {plural(len(alike), 'pair')}.")
    if source := _source(view):
        if (whole := shift(source, view.run_result, view.reviews)).compared:
            lines.append(f"This regrade {_shift_words(whole)}.")
        lines += first_few(
            f"The new wording in {view.name(case)} {_shift_words(own)}"
            + ("." if view.is_held_out(case) else f": “{one_line('”, “'.join(criteria), 300)}”")
            for case, criteria, own in rewordings(source, view.run_result, view.reviews)
        )
    return lines


def reviewed_trials(view: Overview) -> list[Trial]:
    """List the trials that have a review, the overruled first."""
    overruled = set(view.agreement.overruled)
    reviewed = (trial for trial in view.trials if trial.id in view.reviews.trials)
    return sorted(reviewed, key=lambda trial: trial.id not in overruled)


def review_table(view: Overview) -> Table:
    overruled = set(view.agreement.overruled)

    def cells(trial: Trial) -> list[Cell]:
        review, verdict = view.reviews.trials[trial.id], trial.grade.outcome.verdict
        return [
            trial.id,
            trial.trial_key.arm if len(view.arms) > 1 else "",
            Styled(verdict, verdict),
            Styled(review.verdict, review.verdict) if review.verdict else "",
            Styled("overruled", "bold") if trial.id in overruled else "",
            one_line(review.comment or "", 300),
        ]

    headers = ["trial", "arm", "verdict", "review", "", "comment"]
    return Table("Reviewed trials", headers, [cells(trial) for trial in reviewed_trials(view)])


def review_lines(view: Overview, trials: Iterable[Trial]) -> list[str]:
    """Give a line for each of the trials that has a review."""
    return [
        trial.id
        + (f" ({trial.trial_key.arm})" if len(view.arms) > 1 else "")
        + f": verdict {trial.grade.outcome.verdict}"
        + (f", review {review.verdict}" if review.verdict else "")
        + (f": {review.comment}" if review.comment else "")
        for trial in trials
        if (review := view.reviews.trials.get(trial.id))
    ]


def pair_lines(view: Overview) -> list[str]:
    """Give a line for each compared pair that has a comment."""
    return [
        f"{pair.winner} {'ties with' if pair.tie else 'beats'} {pair.loser}: {pair.comment}"
        for pair in view.reviews.pairs
        if pair.comment
    ]


def grounds(trial: Trial) -> list[str]:
    """Name what an overruled verdict rests on, which is what its author has to mend."""
    grade = trial.grade
    failed = [f"Check: {c.expected or c.name}" for c in grade.checks if c.verdict == "fail"]
    scored = [(c.judged.score, c.text) for c in grade.criteria if c.judged]
    if grade.outcome.verdict == "fail":
        scored = [(score, text) for score, text in scored if score < 1]
    found = [*failed, *(f"The Judge gave {score:g}: {text}" for score, text in scored)]
    unjudged = grade.outcome.reason or grade.outcome.cause or "No check failed."
    return first_few(one_line(line, 200) for line in found or [unjudged])


def _source(view: Overview) -> RunResult | None:
    """Load the run that a reviewed regrade was made from, unless it was pruned or damaged."""
    if not (view.run.regrade_of and view.agreement.reviewed):
        return None
    try:
        return view.store.run_result(view.run.regrade_of)
    except InputError:
        return None


def _shift_json(found: Shift) -> dict[str, Any]:
    return {**found._asdict(), "agrees": found.direction}


def _shift_words(found: Shift) -> str:
    return (
        f"agrees with you {_DIRECTIONS[found.direction]}: on {found.after} of "
        f"{plural(found.compared, 'trial')}, against {found.before} before"
    )
