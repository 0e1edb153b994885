"""Tells references to bundled files from examples, outputs and the user's own files.

A missing path is an error only when its form says that it is bundled (a link, the skill's own
folder, a conventional subfolder) and nothing around it says otherwise. Where the signs disagree,
it is a warning.
"""

import os
import posixpath
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from itertools import islice

from eval_sandbox.lint.disk import Disk, files_under
from eval_sandbox.lint.paths import cues
from eval_sandbox.lint.paths.mentions import Mention, candidates, has_extension, mentions
from eval_sandbox.lint.paths.targets import (
    BUILT,
    CONVENTIONAL,
    MADE_UP,
    MOST_PATHS,
    READING,
    SHIPPED,
    STATE,
    Target,
    anchored,
    target_of,
)
from eval_sandbox.lint.rules import Finding, finding
from eval_sandbox.lint.skill_file import SkillFile
from eval_sandbox.model.errors import did_you_mean
from eval_sandbox.model.text import listing

_OF_PROJECTS = frozenset(
    {"src", "lib", "app", "apps", "pkg", "cmd", "internal", "packages", "tools", "bin", "public"}
    | {"test", "tests", "evals", "doc", "docs", "config", "configs", "data", "output", ".github"}
)
_EVERY_PROJECT = frozenset(
    {"readme", "changelog", "contributing", "license", "security", "claude", "agents", "gemini"}
    | {"skill", "todo", "plan", "memory", "architecture", "design", "spec"}
)


class Doubt(IntEnum):
    NO_REFERENCE = 0
    DOUBTFUL = 1
    BROKEN = 2


def reference_findings(references: "References") -> Iterator[Finding]:
    skill = references.skill
    found = list(islice(candidates(skill.body), MOST_PATHS + 1))
    if max(len(found), skill.body.count("[")) > MOST_PATHS:
        message = f"References were not checked: the body has over {MOST_PATHS:,} paths or `[`."
        yield finding("skill-unreadable", skill.path, 1, message, "Move data to files of its own.")
        return
    # Importing and running the parser is most of the cost of a check, and seldom needed.
    if list(filter(references.may_matter, found)):
        yield from references.findings()
    spellings: dict[str, str] = {}
    for path in filter(references.is_empty, dict.fromkeys(m.path for m in found)):
        spellings.setdefault(posixpath.normpath(anchored(path, references.own_names).path), path)
    if empty := list(spellings.values()):
        line = next((n for n, text in enumerate(skill.lines, 1) if empty[0] in text), 1)
        named = listing([f"`{path}`" for path in empty])
        message = f"{named} {'are' if empty[1:] else 'is'} empty."
        mend = "Add the content, or remove the reference."
        yield finding("reference-empty", skill.path, line, message, mend)


class References:
    """Judges the paths in one skill's SKILL.md."""

    def __init__(self, skill: SkillFile, disk: Disk) -> None:
        self.skill, self.disk, self.folder = skill, disk, skill.folder
        self.own_names = {os.path.basename(self.folder), skill.text_of("name")} - {""}
        self.named_files: set[str] = set()
        """The paths that are there. `may_matter` collects them."""
        self.used_folders: set[str] = set()
        """The skill's subfolders that some reference reaches."""
        self.unreached_folders: set[str] = set()
        """The top folders of the paths that are not there."""

    def may_matter(self, mention: Mention) -> bool:
        """Say whether the path could give a finding, whatever the words around it."""
        target = target_of(mention, self.own_names)
        if target is None:
            return False
        top, _, rest = posixpath.normpath(target.path).partition("/")
        if self.is_there(target):
            self.named_files.add(posixpath.normpath(target.path))
            return top == ".."
        if mention.kind == "link" or target.base != "unsaid" or self._other_spelling(target):
            return True
        if rest:
            return top in (*CONVENTIONAL, "..") or top in self.disk.names(self.folder)
        return top.lower().endswith(".md") and cues.mentions_seeing(mention.before)

    def is_empty(self, written: str) -> bool:
        path = anchored(written, self.own_names).path
        if not path.endswith(SHIPPED) or path.endswith("__init__.py") or path.startswith("/"):
            return False
        file = os.path.join(self.folder, path)
        return os.path.isfile(file) and not os.path.getsize(file)

    def is_there(self, target: Target) -> bool:
        return any(self.disk.has(base, target.path) for base in self._bases(target))

    def findings(self) -> Iterator[Finding]:
        missing: dict[str, list[tuple[Mention, Target]]] = {}
        outside: dict[str, Mention] = {}
        for mention in mentions(self.skill.lines, self.skill.body_start):
            target = target_of(mention, self.own_names)
            if target is None:
                continue
            path = posixpath.normpath(target.path)
            if not self.is_there(target):
                missing.setdefault(path, []).append((mention, target))
                if "/" in path and target.base == "unsaid":
                    self.unreached_folders.add(path.partition("/")[0])
            elif path.startswith("../") and has_extension(path):
                outside.setdefault(path, mention)
            else:
                self.used_folders.add(path.partition("/")[0])
        for group in missing.values():
            yield from self._judge(group)
        for mention in outside.values():
            message = f"`{mention.path}` lies outside the skill's folder."
            mend = "Move it inside if the skill may be installed alone."
            yield finding("reference-outside-skill", self.skill.path, mention.line, message, mend)

    def _bases(self, target: Target) -> list[str]:
        if target.base == "plugin":  # without a manifest, any folder above may be the plugin
            return [self.folder, *self.disk.ancestors(self.folder)]
        return [os.path.dirname(self.folder) if target.base == "skills" else self.folder]

    @cached_property
    def _files(self) -> list[str]:
        return files_under(self.folder)

    @cached_property
    def is_about_skills(self) -> bool:
        return cues.is_about_skills(
            f"{self.skill.text_of('name')}. {self.skill.text_of('description')}"
        )

    @cached_property
    def has_a_project(self) -> bool:
        foreign = self.unreached_folders & _OF_PROJECTS - {"data", "output", *self.used_folders}
        return bool(foreign) or cues.works_elsewhere(self.skill.body)

    def _judge(self, group: list[tuple[Mention, Target]]) -> Iterator[Finding]:
        """Report a missing path once at most, at the mention that most surely means a file."""
        weighed = [(self._doubt(*pair), pair) for pair in group[:20]]
        doubt, (mention, target) = max(weighed, key=lambda entry: entry[0])
        if doubt is Doubt.NO_REFERENCE:
            return
        spelt = self._other_spelling(target)
        if not spelt and any(cues.is_written(m) or cues.is_optional(m) for m, _ in group[:20]):
            if mention.kind != "link" and not cues.says_see(mention):
                return
            doubt = Doubt.DOUBTFUL
        mend = self._mend(target.path)
        if spelt:
            message = (
                f"`{mention.path}` differs in letter case from the file; Linux will not find it."
            )
            mend = f"Write `{spelt}`."
        elif doubt is Doubt.BROKEN:
            message = f"`{mention.path}` is not there."
        else:
            message = f"`{mention.path}` reads like a bundled file, but is not in the skill."
            mend += " If it is an example or the user's file, say so in that sentence."
        rule = "broken-reference" if doubt is Doubt.BROKEN else "doubtful-reference"
        yield finding(rule, self.skill.path, mention.line, message, mend, target.path)

    def _other_spelling(self, target: Target) -> str | None:
        spellings = (self.disk.spelling(base, target.path) for base in self._bases(target))
        return next(filter(None, spellings), None)

    def _mend(self, path: str) -> str:
        for other in (path.removeprefix("../"), f"../{path}"):
            if self.disk.has(self.folder, other):
                return f"Did you mean `{other}`?"
        folder, name = posixpath.split(posixpath.normpath(path))
        if moved := [
            file for file in self._files if posixpath.basename(file) == name != "SKILL.md"
        ]:
            return f"Did you mean `{moved[0]}`?"
        beside = [file for file in self._files if posixpath.dirname(file) == folder][:200]
        hint = did_you_mean(name, map(posixpath.basename, beside))
        return f"Add the file, or correct or remove the reference.{f' {hint}' if hint else ''}"

    def _doubt(self, mention: Mention, target: Target) -> Doubt:
        if mention.kind == "link":
            return self._doubt_link(mention, target)
        by_form = self._by_form(mention, target)
        if by_form is Doubt.NO_REFERENCE or cues.is_sample_document(mention):
            return Doubt.NO_REFERENCE
        if MADE_UP.search(target.path) or cues.is_example(mention) or cues.is_denied(mention):
            return Doubt.NO_REFERENCE
        if self._other_spelling(target):
            return Doubt.BROKEN
        if target.base == "unsaid" and (cues.is_theirs(mention) or self.is_nearby(mention, target)):
            return Doubt.NO_REFERENCE
        if self.is_about_skills:
            sent = cues.says_see(mention) or cues.is_command(mention)
            if not sent or cues.is_under_examples(mention):
                return Doubt.DOUBTFUL if sent or cues.is_listed(mention) else Doubt.NO_REFERENCE
        if target.base == "unsaid" and (
            cues.names_another_skill(mention) or self._in_skill_named(self.skill.body, target)
        ):
            return Doubt.DOUBTFUL
        return by_form

    def _doubt_link(self, mention: Mention, target: Target) -> Doubt:
        path = posixpath.normpath(target.path)
        top = path.partition("/")[0]
        if self._other_spelling(target):
            return Doubt.BROKEN
        bundled = top in (*CONVENTIONAL, "..") or top in self.disk.names(self.folder)
        if MADE_UP.search(path) or not (bundled or has_extension(path) or target.path[-1] == "/"):
            return Doubt.NO_REFERENCE  # `[text](url)`, or code such as `Map[T](x)`
        if any(self.disk.has(base, path) for base in self.disk.ancestors(self.folder)):
            return Doubt.BROKEN if top == ".." else Doubt.DOUBTFUL
        if not bundled and (top[:1] == "." or not has_extension(path) or cues.is_example(mention)):
            return Doubt.DOUBTFUL
        shown = self.is_about_skills and (
            cues.is_example(mention) or cues.is_under_examples(mention)
        )
        return Doubt.DOUBTFUL if shown else Doubt.BROKEN

    def _by_form(self, mention: Mention, target: Target) -> Doubt:
        """Rate how surely the path itself, and the way it is used, mean a bundled file."""
        path = posixpath.normpath(target.path)
        top, _, rest = path.partition("/")
        shipped = path.endswith(SHIPPED)
        if path.endswith(STATE) or not BUILT.isdisjoint(path.split("/")[:-1]):
            return Doubt.NO_REFERENCE
        if target.base == "skills":
            sibling = os.path.isdir(os.path.join(os.path.dirname(self.folder), top))
            return Doubt.DOUBTFUL if sibling and shipped else Doubt.NO_REFERENCE
        if target.base != "unsaid":
            return Doubt.BROKEN if shipped or top in CONVENTIONAL else Doubt.DOUBTFUL
        if not rest:
            return self._by_form_of_name(mention, target)
        own = top in self.disk.names(self.folder)
        if not (own or top in (*CONVENTIONAL, "..")):
            return Doubt.BROKEN if self._other_spelling(target) else Doubt.NO_REFERENCE
        if not cues.is_in_prose_or_shell(mention):
            return Doubt.NO_REFERENCE
        if top == "..":
            if path.endswith("/SKILL.md") or not set(path.split("/")).isdisjoint(READING):
                return Doubt.BROKEN
            return Doubt.DOUBTFUL if shipped and cues.is_sent_to(mention) else Doubt.NO_REFERENCE
        if cues.is_ours(mention) and (shipped or top in CONVENTIONAL):
            return Doubt.BROKEN
        if top in READING:
            return Doubt.BROKEN if shipped or cues.is_pointed_to(mention) else Doubt.DOUBTFUL
        return (
            self._in_own_folder(mention, top, shipped)
            if own
            else self._in_absent_folder(mention, top)
        )

    def _in_own_folder(self, mention: Mention, top: str, shipped: bool) -> Doubt:
        pointed, used = cues.is_pointed_to(mention), top in self.used_folders
        if top in CONVENTIONAL:
            return Doubt.BROKEN if pointed or shipped else Doubt.DOUBTFUL
        if top in _OF_PROJECTS:  # the user may well have a folder of the same name
            if not (used and pointed):
                return Doubt.NO_REFERENCE
            return Doubt.BROKEN if shipped and not self.has_a_project else Doubt.DOUBTFUL
        if cues.is_command(mention) or (mention.path.endswith(".md") and (used or pointed)):
            return Doubt.BROKEN
        return Doubt.DOUBTFUL if used and pointed else Doubt.NO_REFERENCE

    def _in_absent_folder(self, mention: Mention, top: str) -> Doubt:
        """Rate `scripts/x.py` in a skill with no scripts/: it may be in the user's project."""
        if not cues.is_pointed_to(mention):
            return Doubt.NO_REFERENCE
        if top not in ("scripts", "examples") and (
            cues.says_see(mention) or cues.is_listed(mention)
        ):
            return Doubt.BROKEN
        return Doubt.DOUBTFUL if self.has_a_project else Doubt.BROKEN

    def _by_form_of_name(self, mention: Mention, target: Target) -> Doubt:
        """Rate a bare name, which is most often the user's file, or none at all: `console.log`."""
        stem, extension = posixpath.splitext(posixpath.basename(target.path).lower())
        if stem in _EVERY_PROJECT or extension not in SHIPPED:
            return Doubt.NO_REFERENCE
        if self._other_spelling(target):
            return Doubt.BROKEN if cues.is_pointed_to(mention) else Doubt.NO_REFERENCE
        if extension == ".md" and mention.kind == "text" and cues.says_see(mention):
            return Doubt.BROKEN if target.path.startswith("./") else Doubt.DOUBTFUL
        return Doubt.NO_REFERENCE

    def is_nearby(self, mention: Mention, target: Target) -> bool:
        """Say whether the path works from a subfolder, the repository, or a skill named nearby."""
        path = posixpath.normpath(target.path)
        if path.startswith("../"):
            return mention.kind == "block" and self.disk.has(self.folder, path[3:])
        if any(file.endswith(f"/{path}") for file in self._files):
            return True
        if any(self.disk.has(base, path) for base in self.disk.ancestors(self.folder)):
            return True
        return self._in_skill_named(f"{mention.lead} {mention.before} {mention.after}", target)

    def _in_skill_named(self, text: str, target: Target) -> bool:
        siblings = os.path.dirname(self.folder)
        named = (name for name in self.disk.names(siblings) if name in text)
        return any(self.disk.has(siblings, f"{name}/{target.path}") for name in named)
