"""Removes from a trial's text what would tell a Judge or a person its arm.

Nothing marks a removal, since a mark that only one arm has would tell as much as the name did.
"""

import re
from collections.abc import Sequence

from eval_sandbox.model.hosts import HOST_FOLDERS, INSTRUCTION_FILES
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.scenario import Scenario

_PATH_PART = r"[^\s\"'`()<>\[\],;]"
_SANDBOX = lazy_regex(
    rf"(?<![\w./-])(?:/{_PATH_PART}{{0,300}})?/aes-[\w-]+/(?:workspace|(home|tmp))\b/?"
)
_CREDIT = (
    r"(?:(?:I(?:['’](?:ll|m|ve)| will| am| have)?|let me) )?"
    r"(?:us(?:e|es|ed|ing)|follow(?:ed|ing)?|load(?:ed|ing)?|invok(?:e|ed|ing)|read(?:ing)?"
    r"|appl(?:y|ied|ying)|launching|(?:as )?per|via|from|with|by|in|at|according to|thanks to)"
)
_KIND = r"(?:skill|plugin|extension)s?"


class Blinding:
    """Strips the subject's name and files from the trials of one scenario."""

    def __init__(self, scenario: Scenario, sides: Sequence[str] = ()) -> None:
        """`sides` holds all that each of the compared trials said and did.

        A name such as `commit` is kept as a plain word where the task or every side uses it.
        """
        task = " ".join(f"{step.prompt or ''} {step.goal or ''}" for step in scenario.steps)
        subject = scenario.subject
        names = {*scenario.tested_skills, *([subject.name, subject.key] if subject else ())}
        names = {name for name in names if name not in INSTRUCTION_FILES}

        def is_plain_word(name: str) -> bool:
            word = re.compile(rf"(?<![\w/$-]){re.escape(name)}\b(?![/-]|\W{{1,3}}{_KIND})", re.I)
            everywhere = len(sides) > 1 and all(map(word.search, sides))
            return name.isalpha() and bool(everywhere or word.search(task))

        files = ["SKILL.md", *(f"{folder}/" for folder in HOST_FOLDERS), "PLUGIN_ROOT"]
        files += [f"/{name}/{part}" for name in names for part in ("scripts", "references")]
        files += [f"skills/{name}" for name in names]
        if subject:
            files += [subject.path, *(INSTRUCTION_FILES if subject.kind == "instructions" else ())]
        self._file = re.compile(_any_of([file for file in files if file not in task]))
        spelt = _any_of([spelling for n in names for spelling in (n, re.sub("[-_]", " ", n))])
        telling = _any_of([name for name in names if not is_plain_word(name)])
        kind = r"(?!)" if re.search(r"(?i)\bskills\b", task) else r"skill\b(?!s)"
        trace = (
            rf"(?<!{_PATH_PART}){_PATH_PART}{{0,300}}?(?-i:{self._file.pattern}){_PATH_PART}*"
            rf"|(?<![^\W_])(?:(?:{spelt})\W{{1,3}}{_KIND}\b|{_KIND}\W{{1,3}}(?:{spelt})(?![^\W_])"
            rf"|[/$]?(?:{telling})(?![^\W_])|{kind})"
        )
        self._trace = re.compile(
            rf"(?:\b{_CREDIT}:? )?(?:\b(?:the|my|your|a|an|this|no) )?[`*\"']{{0,2}}(?:{trace})"
            r"(?:['’]s\b)?[`*\"']{0,2}(?::| (?:to|and)\b)? ?",
            re.IGNORECASE,
        )
        self._hint = re.compile(rf"{self._file.pattern}|{spelt}|skill", re.IGNORECASE)

    def names_a_file(self, text: str) -> bool:
        """Tell whether a tool call touches the subject's own files. Leave such a call out whole."""
        return self._file.search(text) is not None

    def text(self, text: str) -> str:
        """Return a message, a path or a file's text without the traces."""
        lines = []
        for line in text.split("\n"):
            clean = self._trace.sub("", line) if self._hint.search(line) else line
            if clean != line:
                clean = re.sub(
                    r" ?\([ ,.]*\)|(?<=[.!?]) +[.,]|(?<! ) +(?=[.,])|^[.,:] *", "", clean
                )
                if not any(map(str.isalnum, clean)):
                    continue
            lines.append(_SANDBOX.sub(_without_sandbox, clean))
        return "\n".join(lines)


def _without_sandbox(found: re.Match[str]) -> str:
    """Each trial has a sandbox of its own, whose name could be looked up."""
    return f"/{found[1]}/" if found[1] else "./"


def _any_of(words: Sequence[str]) -> str:
    longest_first = sorted(set(words), key=lambda word: (-len(word), word))
    return "|".join(map(re.escape, longest_first)) or "(?!)"
