"""The interface through which a run reports its progress."""

from eval_sandbox.model.run import Run, Trial, TrialKey


class ProgressReporter:
    """The base class, which shows nothing. Its methods are called from several threads."""

    def planned(self, run: Run, total: int, finished: int) -> None:
        """Report that the run starts or resumes, or that its number of trials has changed."""

    def began(self, trial_key: TrialKey) -> None:
        """Report that a trial starts or goes on."""

    def doing(self, trial_key: TrialKey, activity: str) -> None:
        """Report what a trial is busy with, in a few words."""

    def paused(self, trial_key: TrialKey) -> None:
        """Report that a trial was put aside unfinished."""

    def finished(self, trial: Trial) -> None:
        """Report that a trial is in the ledger."""

    def notice(self, text: str) -> None:
        """Show a warning, or news that concerns the whole run."""
