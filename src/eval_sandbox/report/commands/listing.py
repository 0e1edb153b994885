"""The stored runs, newest first."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

from eval_sandbox.analysis.improve.stored import load_improvement
from eval_sandbox.grading.gate import gate
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.text import one_line, plural
from eval_sandbox.report.commands.improvement import TONES
from eval_sandbox.report.screen import Cell, Screen, Styled
from eval_sandbox.store.runs import RunStore

_MOST_RUNS = 20


def list_runs(store: RunStore) -> Iterator[dict[str, Any]]:
    """Yield a row for each run. One that cannot be read does not hide the others."""
    for run_id in reversed(store.whole_ids()):
        try:
            if store.is_improvement(run_id):
                yield _improvement(store, run_id)
                continue
            run_result = store.run_result(run_id)
        except (InputError, OSError) as error:
            yield {"run_id": run_id, "verdict": None, "trouble": str(error)}
            continue
        cases = run_result.run.cases
        yield {
            "run_id": run_id,
            "verdict": gate(run_result).verdict,
            "created": run_result.run.created,
            "skills": sorted({name for case in cases if (name := case.scenario.skill_name)}),
            "agents": list(dict.fromkeys(agent for case in cases for agent in case.agents)),
            "scenarios": len(cases),
            "trials": len(run_result.trials),
            "unplayed": run_result.unplayed,
            "regrade_of": run_result.run.regrade_of,
        }


def _improvement(store: RunStore, run_id: str) -> dict[str, Any]:
    run, result = store.run(run_id), load_improvement(store, run_id)
    return {
        "run_id": run_id,
        "verdict": result.verdict,
        "created": run.created,
        "skills": [result.skill],
        "agents": list(run.options.agents),
        "scenarios": len(run.cases),
        "trials": result.doer_trials,
        "unplayed": 0,
        "regrade_of": None,
    }


def print_runs(store: RunStore, stream: TextIO) -> None:
    screen = Screen(stream)
    runs = list(islice(list_runs(store), _MOST_RUNS))
    if not runs:
        screen.line("No runs yet. `aes run PATH --agent PLAYER` makes one.")
        return
    headers = ["run", "verdict", "skills", "trials", "agents", "scenarios", "notes"]
    screen.table(headers, [_cells(run) for run in runs], keep=3)
    if older := len(store.whole_ids()) - len(runs):
        screen.line(Styled(f"and {plural(older, 'older run')}; --json lists them all", "dim"))


def _cells(run: dict[str, Any]) -> list[Cell]:
    if run["verdict"] is None:
        return [run["run_id"], Styled("unreadable", "error"), *[""] * 4, one_line(run["trouble"])]
    planned = f" of {run['trials'] + run['unplayed']:,}" if run["unplayed"] else ""
    return [
        run["run_id"],
        Styled(run["verdict"], f"bold {TONES.get(run['verdict'], run['verdict'])}"),
        one_line(", ".join(run["skills"]), 40),
        f"{run['trials']:,}{planned}",
        one_line(", ".join(run["agents"]), 40),
        f"{run['scenarios']:,}",
        f"regrade of {run['regrade_of']}" if run["regrade_of"] else "",
    ]
