"""Keeps in the ledger which scenarios were sealed, and how often they were used.

The entries hold digests of the scenarios' content, and `aes prune` deletes no entry. So neither
a new name, a new order nor a prune makes a used scenario fresh again.
"""

from collections.abc import Collection, Iterator

from eval_sandbox.model.scenario import Subject
from eval_sandbox.store.ledger import SEALED_USE, SPLIT, Entry
from eval_sandbox.store.runs import RunStore


class History:
    """The ledger's entries about one skill, which is known by its name or by its folder."""

    def __init__(self, store: RunStore, skill: Subject) -> None:
        self._store = store
        self._skill = {"skill": skill.key, "folder": skill.path}

    def sides(self) -> tuple[set[str], set[str]]:
        """Return the fingerprints that were trained on, and those that were sealed."""
        training: set[str] = set()
        sealed: set[str] = set()
        for entry in self._entries(SPLIT):
            # A digest that stood on both sides counts for neither.
            one, other = set(entry.get("training", ())), set(entry.get("sealed", ()))
            training |= one - other
            sealed |= other - one
        return training, sealed

    def add_split(self, run_id: str, training: Collection[str], sealed: Collection[str]) -> None:
        self._add(run_id, SPLIT, {"training": sorted(training), "sealed": sorted(sealed)})

    def next_use(self, sealed: Collection[str]) -> int:
        return len(self._uses(sealed)) + 1

    def use(self, run_id: str, candidate: str, sealed: Collection[str]) -> int:
        """Record that a candidate meets the sealed scenarios, once, and return which use that is.

        Counting follows writing, so two improvements at the same time get different numbers.
        """
        if (run_id, candidate) not in self._uses(sealed):
            self._add(run_id, SEALED_USE, {"candidate": candidate, "sealed": sorted(sealed)})
        return self._uses(sealed).index((run_id, candidate)) + 1

    def _uses(self, sealed: Collection[str]) -> list[tuple[object, object]]:
        """List the confirmations that had any of these scenarios."""
        return [
            (entry.get("run"), entry.get("candidate"))
            for entry in self._entries(SEALED_USE)
            if not set(sealed).isdisjoint(entry.get("sealed", ()))
        ]

    def _entries(self, kind: str) -> Iterator[Entry]:
        for entry in self._store.ledger.entries(f'"{kind}"'):
            if entry.get("kind") == kind and any(entry.get(k) == v for k, v in self._skill.items()):
                yield entry

    def _add(self, run_id: str, kind: str, fields: Entry) -> None:
        self._store.seal(run_id, [{"kind": kind, "verdict": None, **self._skill, **fields}])
