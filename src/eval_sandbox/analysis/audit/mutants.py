"""Doers that solve the task and then spoil the result in one place."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain, islice, zip_longest
from pathlib import Path

from eval_sandbox.analysis.audit import suggest
from eval_sandbox.analysis.audit.doers import Doer, Work, put
from eval_sandbox.model.moves import Move
from eval_sandbox.model.text import decode
from eval_sandbox.players.base import Player
from eval_sandbox.sandbox.changes import as_text

MOST_MUTANTS = 20
_MOST_LINES = 5000
_COMMENT_STARTS = {
    **dict.fromkeys(("py", "sh", "rb", "yaml", "yml", "toml"), (b"#",)),
    **dict.fromkeys(
        ("js", "mjs", "cjs", "jsx", "ts", "tsx", "go", "rs", "java", "c", "h", "cpp", "cs"),
        (b"//", b"/*", b"* ", b"*/"),
    ),
}


def mutants(solver: Player, work: Work) -> list[Doer]:
    """Take mutants from each changed file in turn, up to one more than `MOST_MUTANTS`."""
    rounds = zip_longest(*(_of_file(solver, work, path) for path in work.changed))
    return list(islice(filter(None, chain.from_iterable(rounds)), MOST_MUTANTS + 1))


def _of_file(solver: Player, work: Work, path: str) -> Iterator[Doer]:
    old, new = work.read(work.before, path), work.read(work.after, path)

    def mutant(spoiled: bytes, deed: str) -> Doer:
        def spoil(move: Move, workspace: Path) -> None:
            # In a conversation, from the turn that finishes the file, so that its step sees it.
            file = workspace / path
            if move.last or (file.read_bytes() if file.is_file() else None) == new:
                put(workspace, {path: spoiled})

        if new is None:
            advice = f"Add {suggest.check('should_not', 'file.exists', path=path)}."
        elif found := suggest.contains(path, as_text(new) or "", as_text(spoiled) or ""):
            advice = f"Make a verifier test that part, or add {found}."
        else:
            advice = f"Make a verifier test that part of {path}."
        if old is not None and new is not None:
            advice += " If that change is optional, write a `solution` without it."
        return Doer("mutant", deed, advice, solver, spoil, path=path)

    if old is None:
        if new and new.strip():
            yield mutant(b"", f"it leaves the new file {path} empty")
    elif new is None:
        yield mutant(old, f"it does not delete {path}")
    elif b"\0" in old + new or max(old.count(b"\n"), new.count(b"\n")) > _MOST_LINES:
        if old != new:
            yield mutant(old, f"it leaves {path} as it was")
    else:
        for line, spoiled in _hunks_undone(path, old, new):
            yield mutant(spoiled, f"it leaves out the change at {path}:{line}")


def _hunks_undone(path: str, old: bytes, new: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield each hunk's line, and the file without that hunk.

    White space, comments and moved lines are passed over, as no check need notice them.
    """
    comments = _COMMENT_STARTS.get(path.rpartition(".")[2], ())

    def substance(lines: Sequence[bytes]) -> list[str]:
        kept = (line for line in map(bytes.strip, lines) if line and not line.startswith(comments))
        return ["".join(decode(line).split()) for line in kept]

    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    hunks = [
        op[1:] for op in SequenceMatcher(None, before, after).get_opcodes() if op[0] != "equal"
    ]
    added = [substance(after[start:end]) for _, _, start, end in hunks]
    for (old_start, old_end, start, end), brought in zip(hunks, added, strict=True):
        taken = substance(before[old_start:old_end])
        if taken != brought and (brought or taken not in added):
            yield start + 1, b"".join([*after[:start], *before[old_start:old_end], *after[end:]])
