"""What becomes of a trial's box when the trial breaks off, and when it is taken up again."""

from eval_sandbox.engine.trials import host_moves
from eval_sandbox.engine.trials.doer import BEGAN, turn_key
from eval_sandbox.engine.trials.environment import ROOT, TrialEnvironment
from eval_sandbox.engine.trials.moves import MoveRunner
from eval_sandbox.store.journal import Journal

SET_UP = "set-up"

_FIRST_TURN = turn_key(1)


def put_aside(environment: TrialEnvironment) -> None:
    waiting = host_moves.pending(environment.journal)
    if waiting and waiting.role == "doer":
        environment.leave(for_host=True)
        return
    try:
        environment.note_changed_originals()
    finally:
        if _start_is_broken(environment.journal):
            environment.remove()
        environment.leave(for_host=waiting is not None)


def forget_broken_start(move_runner: MoveRunner) -> None:
    session, journal = move_runner.session, move_runner.journal
    if ROOT in journal and _start_is_broken(journal):
        TrialEnvironment(
            session, session.run.cases[move_runner.trial_key.case], journal, confined=True
        ).remove()
        journal.keep_only(lambda key: key not in (ROOT, SET_UP, BEGAN + _FIRST_TURN))


def _start_is_broken(journal: Journal) -> bool:
    """Whether set-up or the first turn broke off, leaving a box in no known state."""
    return SET_UP not in journal or (BEGAN + _FIRST_TURN in journal and _FIRST_TURN not in journal)
