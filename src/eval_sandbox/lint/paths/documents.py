"""Checks the paths in the other Markdown files that an agent reads: references, agents, commands.

These often quote a website or a project, whose paths mean nothing here. So only links, and paths
that the agent is plainly sent to, are reported, and as warnings.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from eval_sandbox.lint.disk import Disk
from eval_sandbox.lint.paths import cues
from eval_sandbox.lint.paths.mentions import Mention, candidates, has_extension, mentions
from eval_sandbox.lint.paths.references import References
from eval_sandbox.lint.paths.targets import (
    CONVENTIONAL,
    MADE_UP,
    MOST_PATHS,
    READING,
    SHIPPED,
    Target,
    target_of,
)
from eval_sandbox.lint.rules import Finding, finding
from eval_sandbox.lint.skill_file import MOST_BYTES, SkillFile
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.paths import read_start
from eval_sandbox.model.text import decode

_MOST_DOCUMENTS = 300
_MOST_PER_DOCUMENT = 5
_MOST_ABSENT = 10
"""A document with more dead links than this, and mostly dead ones, is a copy of a web page."""
_SAMPLE = lazy_regex(r"template|example|sample|skeleton|boilerplate|^assets/", re.IGNORECASE)
_WORTH_READING = lazy_regex(r"\][(:]|href=|src=|/[\w.-]+\.(?:md|py|sh|[cm]?js|ts|rb|ps1)\b")


def document_findings(references: References) -> Iterator[Finding]:
    """Check the documents that SKILL.md leads to, directly or through one another."""
    skill, disk = references.skill, references.disk
    folders = [name for name in READING if name in disk.names(skill.folder)]
    waiting = [
        f"{name}/{file}" for name in folders for file in disk.names(f"{skill.folder}/{name}")
    ]
    waiting = sorted({*waiting, *references.named_files})
    seen = {os.path.basename(skill.path)}
    for path in waiting:  # which grows meanwhile
        is_document = path.lower().endswith(".md") and not path.startswith(("../", "/"))
        if is_document and path not in seen and len(seen) <= _MOST_DOCUMENTS:
            seen.add(path)
            if not _SAMPLE.search(path):
                document = _Document(path, references)
                yield from document.findings()
                waiting += document.reached


def plugin_path_findings(file: str, text: str, root: str, disk: Disk) -> Iterator[Finding]:
    """Check the paths under the plugin's root that an agent or a command names."""

    def is_missing(mention: Mention) -> bool:
        target = target_of(mention, ())
        if target is None or target.base != "plugin" or not target.path.endswith(SHIPPED):
            return False
        return not disk.has(root, target.path) and not MADE_UP.search(target.path)

    if text.count("[") <= MOST_PATHS and any(map(is_missing, candidates(text))):
        missing = filter(is_missing, mentions(text.split("\n"), 0))
        meant = (m for m in missing if not _is_shown_only(m) and not cues.is_under_examples(m))
        yield from _reported(file, {mention.path: mention for mention in reversed(list(meant))})


def _is_shown_only(mention: Mention) -> bool:
    """Say whether the words around a path make it an example, an output or optional."""
    tests = (cues.is_sample_document, cues.is_example, cues.is_written, cues.is_optional)
    return any(test(mention) for test in tests) or (
        mention.kind != "link" and cues.is_denied(mention)
    )


def _reported(file: str, missing: dict[str, Mention]) -> Iterator[Finding]:
    for mention in sorted(missing.values(), key=lambda each: each.line)[:_MOST_PER_DOCUMENT]:
        mend = "Add the file, or correct or remove the reference. Letter case counts."
        if len(missing) > _MOST_PER_DOCUMENT:
            mend += f" This file has {len(missing):,} such paths."
        message = f"`{mention.path}` is not there."
        yield finding("broken-link", file, mention.line, message, mend, mention.path)


class _Document:
    """One bundled document. Its paths may start at its own folder, or at the skill's."""

    def __init__(self, path: str, references: References) -> None:
        self.references, self.disk = references, references.disk
        self.skill: SkillFile = references.skill
        self.file, self.folder = os.path.join(self.skill.folder, path), posixpath.dirname(path)
        self.reached: list[str] = []
        """The files that it names and that are there, relative to the skill."""

    def findings(self) -> Iterator[Finding]:
        text = decode(read_start(self.file, MOST_BYTES))
        lines = re.split(r"\r\n?|\n", text)
        relevant = "\n".join(filter(_WORTH_READING.search, lines))
        quick = {(m.path, m.kind): m for m in islice(candidates(relevant), MOST_PATHS)}
        # Running the Markdown parser is most of the cost, and seldom needed.
        if not list(filter(self._absent, quick.values())) or text.count("[") > MOST_PATHS:
            return
        present = len(set(self.reached))
        missing: dict[str, Mention] = {}
        for mention in mentions(lines, 0):
            if (target := self._absent(mention)) and self._is_meant(mention, target):
                missing.setdefault(target.path, mention)
        if len(missing) <= max(_MOST_ABSENT, present):
            yield from _reported(self.file, missing)

    def _absent(self, mention: Mention) -> Target | None:
        """Return the target if it is not there, and its form says that it should be."""
        target = target_of(mention, self.references.own_names)
        if target is None or target.base == "skills" or not has_extension(target.path):
            return None
        beside = posixpath.normpath(posixpath.join(self.folder, target.path))
        if target.base == "unsaid" and self.disk.has(self.skill.folder, beside):
            self.reached.append(beside)
            return None
        if self.references.is_there(target):
            self.reached.append(posixpath.normpath(target.path))
            return None
        path = posixpath.normpath(target.path)
        top = path.partition("/")[0]
        in_own_folder = top in CONVENTIONAL and top in self.disk.names(self.skill.folder)
        if mention.kind == "link":
            return target if path.endswith(SHIPPED) or in_own_folder else None
        is_ours = in_own_folder or target.base != "unsaid"
        return target if is_ours and path.endswith(SHIPPED) else None

    def _is_meant(self, mention: Mention, target: Target) -> bool:
        """Say whether the words around a missing path mean a file that should be bundled."""
        references = self.references
        if MADE_UP.search(target.path) or _is_shown_only(mention):
            return False
        if references.is_about_skills and (
            mention.kind != "link" or cues.is_under_examples(mention)
        ):
            return False
        if mention.kind == "link":
            ancestors = self.disk.ancestors(self.skill.folder)
            return not any(self.disk.has(base, target.path) for base in ancestors)
        if target.base != "unsaid":
            return True
        if cues.is_theirs(mention) or references.is_nearby(mention, target):
            return False
        if cues.names_another_skill(mention) or cues.is_under_examples(mention):
            return False
        if posixpath.normpath(target.path).startswith(READING):
            return cues.is_pointed_to(mention)
        is_sent = mention.kind == "text" and cues.is_sent_to(mention)
        return is_sent and not references.has_a_project
