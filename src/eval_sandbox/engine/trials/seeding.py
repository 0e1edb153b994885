"""Starts a trial from what another one has already done."""

import shutil

from eval_sandbox.engine.trials.journal import JUDGE_MOVE, TrialJournal
from eval_sandbox.model.run import Trial
from eval_sandbox.store.journal import NAME
from eval_sandbox.store.runs import EVIDENCE, GRADE, RunStore


def seed_journal(
    store: RunStore, source_run: str, source: Trial, run_id: str, trial_id: str, keep_scores: bool
) -> None:
    """Copy a trial's conversation and, with `keep_scores`, the Judge's valid replies."""
    old, new = store.trial_folder(source_run, source.id), store.trial_folder(run_id, trial_id)
    if (new / NAME).exists():
        return
    steps = store.evidence(source_run, source.id).steps
    judged = [number for number, step in enumerate(steps, 1) if keep_scores and step.scores]
    new.mkdir(parents=True, exist_ok=True)
    for file in old.iterdir():
        if file.name not in (NAME, EVIDENCE, GRADE) and not file.name.startswith(JUDGE_MOVE):
            shutil.copyfile(file, new / file.name)
    TrialJournal(new).copy_conversation(TrialJournal(old), judged)
