"""The text of the skill that is being improved, and its edited versions."""

import codecs
import contextlib
import posixpath
from collections.abc import Mapping
from functools import cached_property

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import WITH, PreparedScenario
from eval_sandbox.model.text import printable
from eval_sandbox.model.tree import FOLDER, Tree, content, file_entry, parents
from eval_sandbox.store.blobs import Blobs

Edits = Mapping[str, str]
"""A version: the text of each file that differs from the original. Lines end in `\\n`."""

TEXT_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst")
MOST_TEXT = 200_000
"""Characters of the skill that a brief shows. Files past that are not edited."""
CHARACTERS_PER_TOKEN = 4


class SkillText:
    """Reads the original from the store, so the user's own files may change meanwhile."""

    def __init__(self, case: PreparedScenario, blobs: Blobs) -> None:
        assert case.scenario.subject
        self.subject, self.blobs = case.scenario.subject, blobs
        self.tree = blobs.tree(case.arms[WITH] or "")
        self.main = min(path for path in self.tree if path.lower() == "skill.md")
        if self.main not in self.original:
            raise InputError(
                f"this is not plain UTF-8 text of at most {MOST_TEXT:,} characters",
                f"{self.subject.path}/{self.main}",
                mend="Mend what `aes check` reports, and save it as UTF-8.",
            )

    @cached_property
    def original(self) -> dict[str, str]:
        """The files that may be edited, SKILL.md first."""
        files, room = {}, MOST_TEXT
        for path in sorted(self.tree, key=lambda path: (path != self.main, path)):
            data = self.original_bytes(path) if path.lower().endswith(TEXT_SUFFIXES) else None
            with contextlib.suppress(UnicodeError):
                text = None if data is None else data.decode("utf-8-sig").replace("\r\n", "\n")
                if text is not None and len(text) <= room and "\0" not in text:
                    files[path] = text
                    room -= len(text)
        return files

    def original_bytes(self, path: str) -> bytes | None:
        digest = content(self.tree.get(path))
        return self.blobs.read(digest) if digest else None

    def files(self, edits: Edits) -> dict[str, str]:
        return {**self.original, **edits}

    def length(self, edits: Edits) -> int:
        return sum(map(len, self.files(edits).values()))

    def edited(self, edits: Edits, proposed: Mapping[str, str]) -> Edits:
        """Lay a proposal over a version. A file that comes back as it was shown is no change."""
        files = self.files(edits)
        known = {path.lower(): path for path in self.tree} | {path.lower(): path for path in files}
        for written, text in proposed.items():
            path = posixpath.normpath(written)
            path = path if path in files else known.setdefault(path.lower(), path)
            text = text.removeprefix("\ufeff").replace("\r\n", "\n")
            if path not in files or text.rstrip() != printable(files[path]).rstrip():
                files[path] = text
        return {path: text for path, text in files.items() if text != self.original.get(path)}

    def encoded(self, edits: Edits) -> dict[str, bytes]:
        """Give each edited file the line ends and the byte order mark that its original has."""
        files = {}
        for path, text in edits.items():
            old = self.original_bytes(path) or b""
            uses_crlf = 2 * old.count(b"\r\n") > old.count(b"\n")
            mark = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
            files[path] = mark + (text.replace("\n", "\r\n") if uses_crlf else text).encode()
        return files

    def entries(self, edits: Edits) -> Tree:
        """Store the edited files, and return what they change in the skill's tree."""
        entries: Tree = {}
        for path, data in self.encoded(edits).items():
            is_executable = self.tree.get(path, "").startswith("x")
            entries |= dict.fromkeys(parents(path), FOLDER)
            entries[path] = file_entry(self.blobs.put(data), is_executable)
        return entries

    def digest(self, edits: Edits) -> str:
        return self.blobs.put_tree(self.tree | self.entries(edits))

    def in_arms(self, case: PreparedScenario, arms: Mapping[str, Edits]) -> PreparedScenario:
        """Return the case with these arms. Each keeps the plugin or files around the skill."""
        packages = {}
        for arm, edits in arms.items() if WITH in case.packages else ():
            package = case.packages[WITH]
            inner, tree = package.skills[self.subject.name], self.blobs.tree(package.files)
            placed = {posixpath.normpath(f"{inner}/{p}"): e for p, e in self.entries(edits).items()}
            packages[arm] = replace(package, files=self.blobs.put_tree(tree | placed))
        digests = {arm: self.digest(edits) for arm, edits in arms.items()}
        return replace(case, arms=digests, packages=packages)
