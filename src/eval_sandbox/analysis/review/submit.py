"""Reads what a person submits, from a file or from the page, and enters it in the ledger."""

from pathlib import Path
from typing import Any

from eval_sandbox.formats.parsing.documents import parse_json, read_document
from eval_sandbox.formats.parsing.problems import Problems
from eval_sandbox.formats.parsing.schema import BOOLEAN, WORDS, mapping_of, read_mapping
from eval_sandbox.formats.parsing.tree import Map, Position
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import replace
from eval_sandbox.model.review import PairReview, Review, Reviews
from eval_sandbox.model.run import RunResult, Trial
from eval_sandbox.model.text import one_line
from eval_sandbox.store.reviews import add_reviews, reviews_of
from eval_sandbox.store.runs import RunStore

LONGEST_COMMENT = 10_000

_COMMENT = {"type": ["string", "null"]}
_VERDICT = {"type": ["string", "null"], "enum": ["pass", "fail", None]}
_TRIAL = mapping_of({"id": WORDS, "verdict": _VERDICT, "comment": _COMMENT}, "id")
_PAIR = mapping_of(
    {"winner": WORDS, "loser": WORDS, "tie": BOOLEAN, "comment": _COMMENT}, "winner", "loser"
)
_SUBMISSION = mapping_of(
    {"trials": {"type": "array", "items": _TRIAL}, "pairs": {"type": "array", "items": _PAIR}}
)
_SHAPE = 'Write {"trials": [{"id": "…", "verdict": "pass", "comment": "…"}]}.'


def submit_file(store: RunStore, run_result: RunResult, path: Path) -> None:
    _submit(store, run_result, read_document(path), str(path))


def submit_json(store: RunStore, run_result: RunResult, text: str) -> None:
    _submit(store, run_result, next(iter(parse_json(text, "the request")), None), "the request")


def _submit(store: RunStore, run_result: RunResult, document: Any, file: str) -> None:
    """Save all of a submission, or raise `InputError` and save none of it."""
    if document is None:
        raise InputError("The file is empty.", file, mend=_SHAPE)
    problems = Problems()
    given = read_mapping(document, _SUBMISSION, Position(file, 1), "the review", problems)
    problems.refuse_if_any()
    reader = _SubmissionReader(run_result, problems)
    before = reviews_of(store, run_result.run.id)
    trials = reader.trials(given.get("trials", []), before)
    pairs = [pair for each in given.get("pairs", []) if (pair := reader.pair(each))]
    problems.refuse_if_any()
    changed = {
        name: new for name, new in trials.items() if new != before.trials.get(name, Review())
    }
    latest = {frozenset((pair.winner, pair.loser)): pair for pair in pairs}.values()
    new_pairs = tuple(pair for pair in latest if pair not in before.pairs)
    add_reviews(store, run_result.run.id, Reviews(changed, new_pairs))


class _SubmissionReader:
    def __init__(self, run_result: RunResult, problems: Problems) -> None:
        self._run_id, self._problems = run_result.run.id, problems
        self._trials = {trial.id: trial for trial in run_result.trials}

    def trials(self, items: list[Map], before: Reviews) -> dict[str, Review]:
        """Lay each item over the trial's earlier review: a key that is left out stays as it was."""
        reviews: dict[str, Review] = {}
        for item in items:
            if (trial := self._trial(item, "id")) is None:
                continue
            if trial.id in reviews:
                self._problems.add(item.position, f"`{trial.id}` is listed twice.", "Keep one.")
            if len(item) == 1:
                message = f"Nothing is said about `{trial.id}`."
                self._problems.add(item.position, message, "Add `verdict` or `comment`.")
            review = before.trials.get(trial.id, Review())
            if "verdict" in item:
                review = replace(review, verdict=item["verdict"])
            if "comment" in item:
                review = replace(review, comment=self._comment(item))
            reviews[trial.id] = review
        return reviews

    def pair(self, item: Map) -> PairReview | None:
        winner, loser = self._trial(item, "winner"), self._trial(item, "loser")
        if winner is None or loser is None:
            return None
        if winner is loser or winner.trial_key.case != loser.trial_key.case:
            message = f"`{winner.id}` and `{loser.id}` cannot be compared."
            self._problems.add(item.position, message, "Name two different trials of one scenario.")
        return PairReview(winner.id, loser.id, item.get("tie", False), self._comment(item))

    def _trial(self, item: Map, key: str) -> Trial | None:
        if (name := item[key]) not in self._trials:
            first = "".join(f", such as `{each}`" for each in list(self._trials)[:1])
            mend = f"`aes report {self._run_id} --json` lists the ids{first}."
            message = f"Run {self._run_id} has no trial `{one_line(name)}`."
            self._problems.add(item.at(key), message, mend)
        return self._trials.get(name)

    def _comment(self, item: Map) -> str | None:
        comment: str = item.get("comment") or ""
        if len(comment) > LONGEST_COMMENT:
            message = f"The comment is over the limit of {LONGEST_COMMENT:,} characters."
            self._problems.add(item.at("comment"), message, "Shorten it.")
        return comment if comment.strip() else None
