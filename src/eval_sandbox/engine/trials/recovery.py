"""What becomes of a trial's box when the trial breaks off, and when it is taken up again."""

from eval_sandbox.engine.trials import host_moves
from eval_sandbox.engine.trials.doer import BEGAN, turn_key
from eval_sandbox.engine.trials.environment import ROOT, Site
from eval_sandbox.engine.trials.moves import Mover
from eval_sandbox.store.journal import Journal

SET_UP = "set-up"

_FIRST_TURN = turn_key(1)


def put_aside(site: Site) -> None:
    waiting = host_moves.pending(site.journal)
    if waiting and waiting.role == "doer":
        site.leave(for_host=True)
        return
    try:
        site.note_changed_originals()
    finally:
        if _start_is_broken(site.journal):
            site.remove()
        site.leave(for_host=waiting is not None)


def forget_broken_start(mover: Mover) -> None:
    session, journal = mover.session, mover.journal
    if ROOT in journal and _start_is_broken(journal):
        Site(session, session.run.cases[mover.slot.case], journal, confined=True).remove()
        journal.keep_only(lambda key: key not in (ROOT, SET_UP, BEGAN + _FIRST_TURN))


def _start_is_broken(journal: Journal) -> bool:
    """Whether set-up or the first turn broke off, leaving a box in no known state."""
    return SET_UP not in journal or (BEGAN + _FIRST_TURN in journal and _FIRST_TURN not in journal)
