"""The texts in which a pattern may find a command, with the parts that are only data left out."""

from collections.abc import Iterable, Sequence

from eval_sandbox.model.events import Spelling
from eval_sandbox.model.shell import inline_code, programs
from eval_sandbox.model.shell.command import Command
from eval_sandbox.model.shell.syntax import Span, without


def as_written(text: str, own: Sequence[Span], data: Iterable[Span]) -> list[Spelling]:
    """Spell a command within its whole line, and alone so that `^` and `$` fit it."""
    starts = without(own, data)
    first, last = min(start for start, _ in own), max(end for _, end in own)
    alone = tuple((start - first, end - first) for start, end in starts)
    return [Spelling(text, starts), Spelling(text[first:last], alone)]


def as_run(command: Command, scripts: Iterable[int]) -> list[Spelling]:
    """Spell a command as the shell ran it. `scripts` are the places of words read separately."""
    plain, data = programs.plain_words(command), {*programs.data_places(command), *scripts}
    dropped = len(command.words) - len(plain)
    found = [_joined(plain, {place - dropped for place in data})]
    if dropped > 0:
        found.append(_joined([command.program, *command.words[1:]], data))
    if (code := command.code) is not None:
        found.append(Spelling(code, without([(0, len(code))], inline_code.literal_spans(code))))
    return found


def _joined(words: Sequence[str], data: set[int]) -> Spelling:
    starts, offset = [], 0
    for place, word in enumerate(words):
        if place not in data or not place:
            starts.append((offset, offset + len(word)))
        offset += len(word) + 1
    return Spelling(" ".join(words), tuple(starts))
