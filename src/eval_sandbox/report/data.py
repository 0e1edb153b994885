"""A run as the one object that `--json` prints."""

from typing import Any

from eval_sandbox.analysis.records import Lift
from eval_sandbox.model.record import plain
from eval_sandbox.model.run import RunResult, Trial
from eval_sandbox.report.losses import losses
from eval_sandbox.report.notices import next_steps, not_shown, unjudged_pairs
from eval_sandbox.report.overview import Overview, overview
from eval_sandbox.report.reviews import review_json


def run_json(run_result: RunResult, *, show_holdout: bool = False) -> dict[str, Any]:
    view = overview(run_result, show_holdout)
    lost = losses(view)
    return {
        "run_id": view.run.id,
        "verdict": view.gate.verdict,
        "summary": f"{lost[0].text} {view.headline}"
        if lost and lost[0].mattered
        else view.headline,
        "ledger_head": run_result.ledger_head,
        "report": str(view.report),
        "sandbox": view.sandbox,
        "stop": plain(run_result.stop),
        "unplayed": run_result.unplayed,
        "moves": [plain(move) for move in run_result.moves],
        "next": [command for notice in next_steps(view) for command in notice.commands],
        "warnings": [
            *(loss.text for loss in lost),
            *view.run.warnings,
            *run_result.notes,
            *not_shown(view),
            *unjudged_pairs(view),
        ],
        "skipped": plain(view.run.skipped),
        "spent": {"tokens": view.tokens, "cost": view.cost},
        "scenarios": [
            {
                "skill": (scenario := view.scenario(row.case)).skill_name,
                "scenario": scenario.id,
                "agent": row.agent,
                "verdict": "fail" if (status := view.status(row)) == "known" else status,
                "passed": row.passed,
                "graded": row.graded,
                "errors": row.errors,
                "flaky": row.flaky,
                "known_failure": scenario.known_failure,
                "holdout": scenario.holdout,
            }
            for row in view.rows
        ],
        "flaky": list(dict.fromkeys(view.name(row.case) for row in view.rows if row.flaky)),
        "rates": [plain(total) for total in view.summary.totals],
        "triggers": [plain(triggers) for triggers in view.summary.triggers],
        "taken_queries": [plain(taken) for taken in view.summary.taken_queries],
        "lift": [_lift(view, lift) for lift in view.summary.lifts],
        "review": review_json(view),
        "pairs": [
            {
                "with": pair.ours,
                "other": pair.theirs,
                "result": pair.result,
                "reasons": pair.reasons,
            }
            for pair in view.pairs
        ],
        "trials": [_trial(view, trial) for trial in view.trials],
    }


def _lift(view: Overview, lift: Lift) -> dict[str, Any]:
    fields: dict[str, Any] = plain(lift)
    fields["against"] = fields.pop("arm")
    fields["items"] = [item for item in fields["items"] if not view.is_held_out(item["case"])]
    return fields


def _trial(view: Overview, trial: Trial) -> dict[str, Any]:
    outcome, usage = trial.grade.outcome, trial.usage
    return {
        "id": trial.id,
        "skill": trial.skill,
        "scenario": trial.scenario,
        "agent": trial.trial_key.agent,
        "arm": trial.trial_key.arm,
        "number": trial.trial_key.number,
        "holdout": view.scenario(trial.trial_key.case).holdout,
        "verdict": outcome.verdict,
        "review": plain(view.reviews.trials.get(trial.id)),
        "cause": outcome.cause,
        "reason": outcome.reason,
        "score": outcome.score,
        "output": trial.output,
        "checks": [plain(check) for check in trial.grade.checks],
        "criteria": [
            {
                "step": criterion.step,
                "text": criterion.text,
                "score": (judged := criterion.judged) and judged.score,
                "quote": judged and judged.quote,
                "reason": judged and judged.reason,
                "unverified": bool(judged and judged.score > 0 and not judged.quote),
            }
            for criterion in trial.grade.criteria
        ],
        "changes": [{"path": change.path, "op": change.op} for change in trial.changes],
        "outputs": view.outputs(trial),
        "not_shown": [{"path": file.path, "reason": file.reason} for file in trial.not_shown],
        "skills_loaded": list(trial.skills_loaded),
        "shown": trial.shown and {"description": trial.shown.description, "body": trial.shown.body},
        "usage": usage
        and {
            "input": usage.input,
            "cached": usage.cached,
            "output": usage.output,
            "total": usage.total,
        },
        "cost": trial.cost_spent,
        "model": trial.model,
        "seconds": round(trial.seconds, 3),
        "reused_from": trial.reused_from,
    }
