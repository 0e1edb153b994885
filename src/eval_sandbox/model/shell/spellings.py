"""The texts in which a pattern may find a command, with the parts that are only data left out."""

from collections.abc import Collection, Iterable, Sequence

from eval_sandbox.model.events import Spans, Spelling
from eval_sandbox.model.record import replace
from eval_sandbox.model.shell import inline_code, programs
from eval_sandbox.model.shell.command import Command
from eval_sandbox.model.shell.syntax import Span, without


def as_written(
    text: str, own: Sequence[Span], data: Iterable[Span], handed: Iterable[Span]
) -> list[Spelling]:
    """Spell a command within its whole line, and alone so that `^` and `$` fit it."""
    whole = Spelling(text, without(own, data), _paths(text, handed))
    first, last = min(start for start, _ in own), max(end for _, end in own)

    def shifted(spans: Spans) -> Spans:
        return tuple((start - first, end - first) for start, end in spans)

    return [whole, Spelling(text[first:last], shifted(whole.starts), shifted(whole.handed))]


def as_run(command: Command, scripts: Iterable[int]) -> list[Spelling]:
    """Spell a command as the shell ran it. `scripts` are the places of words read separately."""
    plain, data = programs.plain_words(command), {*programs.data_places(command), *scripts}
    dropped, handed = len(command.words) - len(plain), programs.handed_places(command)
    found = [_joined(plain, *({place - dropped for place in each} for each in (data, handed)))]
    if dropped > 0:
        found.append(_joined([command.program, *command.words[1:]], data, handed))
    if (code := command.code) is not None:
        found.append(Spelling(code, without([(0, len(code))], inline_code.literal_spans(code))))
    return found


def obeyed(command: Command) -> Command:
    """Let a pattern find the text that a command feeds to a program that obeys it."""
    text = f"{' '.join(command.words)}\n{command.stdin or ''}"
    return replace(command, spellings=(*command.spellings, Spelling(text, ((0, len(text)),))))


def _joined(words: Sequence[str], data: Collection[int], handed: Collection[int]) -> Spelling:
    spans, offset, text = [], 0, " ".join(words)
    for word in words:
        spans.append((offset, offset + len(word)))
        offset += len(word) + 1
    starts = tuple(each for place, each in enumerate(spans) if place not in data or not place)
    return Spelling(text, starts, _paths(text, (spans[place] for place in handed if place > 0)))


def _paths(text: str, words: Iterable[Span]) -> Spans:
    """Narrow each word to its path: what follows `--option=`, or the last part of an address."""
    found = []
    for start, end in words:
        mark = "/" if "://" in text[start:end] else "="
        found.append((max(start, text.rfind(mark, start, end) + 1), end))
    return tuple(found)
