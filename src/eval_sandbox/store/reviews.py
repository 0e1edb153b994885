"""Keeps reviews in the ledger: an entry for each act, of which the latest on a trial counts."""

from collections.abc import Mapping

import msgspec

from eval_sandbox.model.record import plain, replace
from eval_sandbox.model.review import PairReview, Review, Reviews
from eval_sandbox.store.ledger import REVIEW, hash_of
from eval_sandbox.store.runs import RunStore

_REVIEWED = "reviewed"
"""An empty file in the folder of a reviewed run. It spares other runs a read of the ledger."""


def reviews_of(store: RunStore, run_id: str) -> Reviews:
    """Return a run's reviews and comments as they stand, those on holdout scenarios included."""
    if not (store.folder(run_id) / _REVIEWED).exists():
        return Reviews()
    trials: dict[str, Review] = {}
    pairs: dict[frozenset[str], PairReview] = {}
    for entry in store.ledger.entries(f'"{REVIEW}"'):
        if (entry.get("kind"), entry.get("run")) != (REVIEW, run_id):
            continue
        if hash_of(entry) != entry["entry_hash"]:  # an edited line, which `aes verify` names
            continue
        try:
            added = msgspec.convert(entry.get("reviews"), Reviews)
        except msgspec.ValidationError:
            continue
        trials |= added.trials
        pairs |= {frozenset((pair.winner, pair.loser)): pair for pair in added.pairs}
    standing = {name: review for name, review in trials.items() if review != Review()}
    return Reviews(standing, tuple(pairs.values()))


def add_reviews(store: RunStore, run_id: str, reviews: Reviews, source: str | None = None) -> None:
    """Append one entry. `source` is the run on which the reviews were first given."""
    if reviews:
        entry = {"kind": REVIEW, "verdict": None, "reviews": plain(reviews), "carried_from": source}
        (store.folder(run_id) / _REVIEWED).touch()
        store.seal(run_id, [entry])


def carry_reviews(store: RunStore, source: str, target: str, new_ids: Mapping[str, str]) -> None:
    """Give a regrade the reviews of its source: the Doer's work is the same in both."""
    given = reviews_of(store, source)
    trials = {new_ids[name]: review for name, review in given.trials.items() if name in new_ids}
    pairs = tuple(
        replace(pair, winner=new_ids[pair.winner], loser=new_ids[pair.loser])
        for pair in given.pairs
        if pair.winner in new_ids and pair.loser in new_ids
    )
    add_reviews(store, target, Reviews(trials, pairs), source)
