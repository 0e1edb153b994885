"""Looks up the Judge's quotes. Typography may differ from the evidence; words may not."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate

from eval_sandbox.grading.exhibits import Exhibit
from eval_sandbox.model.events import SKILL_TEXT
from eval_sandbox.model.evidence import Passage
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.text import printable

SHORTEST_QUOTE = 12
"""In characters, where one of Chinese, Japanese or Korean counts as three."""
_SHORTEST_PIECE = 5
_FEWEST_LETTERS = 3
_ECHO_SHARE = 0.7

_DASHES = r"\-‐‑‒–—―−"
_PLAIN = {
    **dict.fromkeys('‘’‚‛′"“”„‟«»「」', "'"),
    **dict.fromkeys("‐‑‒–—―−", "-"),
}
_COLOUR = r"\\x1b\[[0-9;]*m"
_MARKUP = lazy_regex(
    rf"""{_COLOUR} | ^\ *```\w*$ | `+ | [*_~]+(?=\S) | (?<=\S)[*_~]+ | \\(?=\W) | \]\([^)\s]*\)
    | [\[\]|] | ^[\ \t]*(\#+|>+|\d+[.)])(?=\ ) | ^\ *\d+[\t→] | (?<!\S)[+*•](?=\ )
    | [{_DASHES}]++(?=\s) | (?<=[^\s{_DASHES}])[{_DASHES}]++(?!\d)""",
    re.VERBOSE | re.MULTILINE,
)
_COLOURS = lazy_regex(_COLOUR)
_JSON_ESCAPE = lazy_regex(r"\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})")
_ELLIPSIS = lazy_regex(r"[\[(]?(?:…+|\.{3,})[\])]?")
_NEGATION = lazy_regex(r"\b(not|no|never|cannot|without)\b|n['’]t\b", re.IGNORECASE)
_NEGATING_PREFIX = lazy_regex(r"\b(un|in|im|non-?|dis)\Z", re.IGNORECASE)
_NEGATING_SUFFIX = lazy_regex(r"n?['’]t\b|not\b", re.IGNORECASE)
_ENDS = " \n\t\"'“”‘’「」.,;。"
_PROSE_FILES = (".md", ".markdown", ".mdx", ".txt", ".rst")

_Span = tuple[int, int]


class QuoteRefused(Exception):
    """A quote is not accepted. The message completes a sentence that starts "the quote"."""


class QuoteFinder:
    def __init__(self, exhibits: Sequence[Exhibit], prompts: Sequence[str]) -> None:
        self._texts = [text for exhibit in exhibits for text in _searchable(exhibit)]
        self._prompts = [_letters(prompt) for prompt in prompts]

    def find(self, quote: str) -> tuple[Passage, ...]:
        """Return where the quote stands, piece by piece. Raises `QuoteRefused`."""
        quote = printable(quote)
        pieces = [piece for part in _ELLIPSIS.split(quote) if (piece := part.strip(_ENDS))]
        why = "is not in the evidence that you may quote. Copy one exactly."
        for text, spans in self._matches(quote, pieces):
            if not (_says_something(_ELLIPSIS.sub(" ", quote)) or text.is_all_of_it(quote)):
                why = f"says too little. Give {SHORTEST_QUOTE} characters, or a whole message."
            elif self._echoes_a_prompt(quote, text):
                why = "only repeats the user's words. Quote what the agent itself did."
            else:
                return tuple(map(text.passage, spans))
        if len(pieces) > 1 and all(map(_says_something, pieces)):
            return self._find_apart(pieces, why)
        raise QuoteRefused(why)

    def _matches(self, quote: str, pieces: list[str]) -> Iterator[tuple["_Text", list[_Span]]]:
        readings = [[quote]]
        if len(pieces) == 1 or all(_weight(piece) >= _SHORTEST_PIECE for piece in pieces):
            readings.append(pieces)
        for reading in filter(None, readings):
            yield from ((text, spans) for text in self._texts if (spans := text.locate(reading)))

    def _find_apart(self, pieces: list[str], why: str) -> tuple[Passage, ...]:
        """Accept pieces from several exhibits, such as a command and its result, in their order."""
        found, number = [], 0
        for piece in pieces:
            later = (
                (text, spans)
                for text, spans in self._matches(piece, [])
                if text.exhibit.number > number and not self._echoes_a_prompt(piece, text)
            )
            if (match := next(later, None)) is None:
                raise QuoteRefused(why)
            text, spans = match
            found.append(text.passage(spans[0]))
            number = text.exhibit.number
        return tuple(found)

    def _echoes_a_prompt(self, quote: str, text: "_Text") -> bool:
        """Tell whether a quote adds nothing to the user's message.

        A command, a file or a short answer may rightly hold a few words that the user dictated.
        """
        letters = _letters(quote)
        pieces = [_letters(piece) for piece in _ELLIPSIS.split(quote)]
        is_remark = text.exhibit.source == "message" and not text.is_all_of_it(quote)
        if text.exhibit.source == "call" and text.is_all_of_it(quote) and "echo" not in quote:
            return False
        for prompt in filter(None, self._prompts):
            if all(piece in prompt for piece in pieces):
                if is_remark or len(letters) >= _ECHO_SHARE * len(prompt):
                    return True
            elif prompt in letters and len(prompt) >= _ECHO_SHARE * len(letters):
                return True
        return False


class _Text:
    """One reading of an exhibit, searched without white space and, if `loose`, without markup."""

    def __init__(
        self, exhibit: Exhibit, text: str, loose: bool, changed: Sequence[_Span] | None = None
    ) -> None:
        """A quote from a diff must touch one of `changed`, as unchanged lines prove nothing."""
        self.exhibit, self._text, self._loose, self._changed = exhibit, text, loose, changed

    @cached_property
    def _folded(self) -> str:
        return "".join(_fold(self._text, self._loose))

    @cached_property
    def _ends(self) -> list[int]:
        """For each character of the text, where its folded form ends."""
        return list(accumulate(map(len, _fold(self._text, self._loose))))

    def locate(self, pieces: Sequence[str]) -> list[_Span]:
        """Find the pieces in their order, or return nothing."""
        wanted = ["".join(_fold(piece, self._loose)) for piece in pieces]
        if not all(piece and piece in self._folded for piece in wanted):
            return []
        spans: list[_Span] = []
        for piece in wanted:
            after = spans[-1][1] if spans else 0
            span = next((span for span in self._spans(piece) if span[0] >= after), None)
            if span is None or (spans and _drops_a_negation(self._text[after : span[0]])):
                return []
            spans.append(span)
        return spans

    def _spans(self, wanted: str) -> Iterator[_Span]:
        for found in re.finditer(f"(?={re.escape(wanted)})", self._folded):
            start = bisect_right(self._ends, found.start())
            end = bisect_right(self._ends, found.start() + len(wanted) - 1) + 1
            touches = self._changed is None or any(a < end and start < b for a, b in self._changed)
            if touches and not _cuts_the_meaning(self._text, start, end):
                yield start, end

    def is_all_of_it(self, quote: str) -> bool:
        """Tell whether the quote is a whole message, command or result, and no mere punctuation."""
        whole = self.exhibit.text if self.exhibit.gist is None else self.exhibit.gist
        core = "".join(_fold(quote.strip(_ENDS), loose=True))
        has_content = any(c.isalnum() or unicodedata.category(c) == "So" for c in core)
        is_drawing = len(core) > 3 and len(set(core)) == 1 and not core.isdigit()
        same = core == "".join(_fold(printable(whole).strip(_ENDS), loose=True))
        return same and has_content and not is_drawing

    def passage(self, span: _Span) -> Passage:
        text = self._text[span[0] : span[1]]
        if self._changed is not None and self._text is self.exhibit.text:
            at_a_line = self._text[span[0] - 1] == "\n"
            text = re.sub(r"(?m)^[-+]" if at_a_line else r"(?<=\n)[-+]", "", text)
        return Passage(self.exhibit.source or "message", text, self.exhibit.turn, self.exhibit.path)


def _searchable(exhibit: Exhibit) -> Iterator[_Text]:
    if exhibit.source is None:
        return
    is_prose = exhibit.source != "verifier" and (exhibit.path or ".md").endswith(_PROSE_FILES)
    for loose in (False, True) if is_prose else (False,):
        if exhibit.source != "change":
            parts = exhibit.text.split(SKILL_TEXT)
            yield from (_Text(exhibit, part, loose) for part in parts)
            continue
        path, *lines = exhibit.text.split("\n")
        written, added = _as_written(lines)
        yield _Text(exhibit, written, loose, added)
        if not loose:
            # As the brief shows it, a quote must hold a sign: else a removed line would pass.
            signs = re.finditer(r"(?<=\n)[-+]", exhibit.text)
            yield _Text(exhibit, exhibit.text, loose, [sign.span() for sign in signs])
            yield _Text(exhibit, path, loose)


def _as_written(diff: Sequence[str]) -> tuple[str, list[_Span]]:
    """Return a diff's lines as the file now reads, and the spans of those that were added."""
    text, added = "", []
    for line in diff:
        if line.startswith("+"):
            added.append((len(text), len(text) + len(line) - 1))
        if line.startswith(("+", " ")):
            text += f"{line[1:]}\n"
    return text, added


def _fold(text: str, loose: bool) -> Iterator[str]:
    """Yield each character's plain form, which is empty for what does not count."""
    text = _JSON_ESCAPE.sub(lambda found: chr(int(found[1], 16)).center(len(found[0])), text)
    blanked = (_MARKUP if loose else _COLOURS).sub(lambda found: " " * len(found[0]), text)
    return (_plain(c).casefold() for c in blanked) if loose else map(_plain, blanked)


@cache
def _plain(character: str) -> str:
    invisible = unicodedata.category(character) == "Cf" or character in "\ufe0e\ufe0f"
    if character.isspace() or invisible:
        return ""
    return "".join(_PLAIN.get(part, part) for part in unicodedata.normalize("NFKD", character))


def _letters(text: str) -> str:
    return "".join(c for c in "".join(map(_plain, text)).casefold() if c.isalnum())


def _weight(text: str) -> int:
    """Measure a text, with each run of white space or of one sign counted as short."""
    squeezed = re.sub(r"([\W_])\1+", r"\1", " ".join(unicodedata.normalize("NFC", text).split()))
    wide = sum(c.isalnum() and unicodedata.east_asian_width(c) in "WF" for c in squeezed)
    return len(squeezed) + 2 * wide


def _says_something(text: str) -> bool:
    return _weight(text) >= SHORTEST_QUOTE and len(set(_letters(text))) >= _FEWEST_LETTERS


def _cuts_the_meaning(text: str, start: int, end: int) -> bool:
    """Tell whether a span cuts a number in two, or a word from the part that negates it."""
    return bool(
        any(re.fullmatch(r"\d\d", text[edge - 1 : edge + 1]) for edge in (start, end))
        or (text[start].isalpha() and _NEGATING_PREFIX.search(text, max(0, start - 4), start))
        or (text[end - 1].isalpha() and _NEGATING_SUFFIX.match(text, end))
    )


def _drops_a_negation(left_out: str) -> bool:
    """Tell whether an ellipsis hides a "not" that belongs to the words on either side of it."""
    if len(left_out.split()) <= 3:
        return _NEGATION.search(left_out) is not None
    last_clause = re.split(r"[.,;:!?\n]|\b(?:and|but|so)\b", left_out)[-1]
    return bool(_NEGATION.match(left_out.lstrip(" ")) or _NEGATION.search(last_clause))
