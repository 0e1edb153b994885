"""How a display hears of a run's progress."""

from eval_sandbox.model.run import Run, Trial, TrialKey


class ProgressReporter:
    """Ignores everything. Its methods are called from several threads."""

    def planned(self, run: Run, total: int, finished: int) -> None:
        """The run starts or resumes, or its number of trials has changed."""

    def began(self, trial_key: TrialKey) -> None:
        """A trial starts or goes on."""

    def doing(self, trial_key: TrialKey, activity: str) -> None:
        """What a trial is busy with, in a few words."""

    def paused(self, trial_key: TrialKey) -> None:
        """A trial was put aside unfinished."""

    def finished(self, trial: Trial) -> None:
        """A trial is in the ledger."""

    def notice(self, text: str) -> None:
        """A warning, or news that concerns the whole run."""
