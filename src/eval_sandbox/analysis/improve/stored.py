"""Reads a stored improvement."""

from eval_sandbox.analysis.improve.records import Improvement
from eval_sandbox.model.record import replace
from eval_sandbox.store.runs import UNFINISHED, RunStore, State, read_record

RESULT, PATCH = "improvement.json", "improvement.patch"


def load_improvement(store: RunStore, run_id: str) -> Improvement:
    """Load an improvement. It has a verdict only once the ledger has that verdict too."""
    result = read_record(store.folder(run_id) / RESULT, Improvement)
    if store.is_closed(run_id):
        return result
    state = store.state(run_id) or State()
    stop = state.stop or UNFINISHED
    return replace(result, verdict="waiting", reason=stop.message, stop=stop, moves=state.moves)
