"""Starts a trial from what another one has already done."""

import shutil

from eval_sandbox.engine.trials.environment import ROOT
from eval_sandbox.engine.trials.host_moves import ASKED
from eval_sandbox.engine.trials.moves import SPENT
from eval_sandbox.model.run import Trial
from eval_sandbox.store.journal import NAME, Journal
from eval_sandbox.store.runs import EVIDENCE, GRADE, RunStore


def seed_journal(
    store: RunStore, source_run: str, source: Trial, run_id: str, trial_id: str, keep_marks: bool
) -> None:
    """Take over the conversation and, with `keep_marks`, the Judge's valid replies."""
    old, new = store.trial_folder(source_run, source.id), store.trial_folder(run_id, trial_id)
    if (new / NAME).exists():
        return
    steps = store.evidence(source_run, source.id).steps
    marked = tuple(f"judge-{n}/" for n, step in enumerate(steps, 1) if keep_marks and step.marks)

    def carried_over(key: str) -> bool:
        if key.startswith("judge-"):
            return key.startswith(marked)
        return key != ROOT and not key.startswith((SPENT, ASKED))

    new.mkdir(parents=True, exist_ok=True)
    for file in old.iterdir():
        if file.name not in (NAME, EVIDENCE, GRADE) and not file.name.startswith("judge-"):
            shutil.copyfile(file, new / file.name)
    Journal(new).keep_only(carried_over, source=Journal(old))
