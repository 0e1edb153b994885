"""Writes a version as a patch, or into the user's own files."""

import difflib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from eval_sandbox.analysis.improve.versions import Edits, SkillText
from eval_sandbox.model.tree import content
from eval_sandbox.store.files import write_whole


def diff_between(skill: SkillText, old: Edits, new: Edits) -> str:
    """Compare two versions, for a reader."""
    before, after = skill.files(old), skill.files(new)
    return "".join(
        line for path in sorted(after) for line in _diff(path, before.get(path), after[path])
    )


def patch_of(skill: SkillText, edits: Edits, directory: str) -> tuple[bytes, str]:
    """Return the patch, and the folder in which it applies: `directory`, if the skill lies there.

    It has no `diff --git` line, with which git would count paths from the repository's top.
    """
    folder, start = Path(skill.subject.path).resolve(), Path(directory).resolve()
    start = start if folder.is_relative_to(start) else folder
    lines: list[str] = []
    for path, data in sorted(skill.encoded(edits).items()):
        old, name = skill.original_bytes(path), str(folder.relative_to(start) / path)
        lines += _diff(name, None if old is None else old.decode(), data.decode())
    return "".join(lines).encode(errors="surrogateescape"), str(start)


def _diff(path: str, old: str | None, new: str) -> Iterator[str]:
    end = "\t" if " " in path else ""  # `patch` ends a name at a space, unless a tab follows it
    names = "/dev/null" if old is None else f"a/{path}{end}", f"b/{path}{end}"
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old or "", new))
    for line in difflib.unified_diff(before, after, *names):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def apply(skill: SkillText, edits: Edits) -> list[str]:
    """Write the edits, unless a file of the skill has changed since. Return any that has.

    A file that already holds its edit counts as unchanged, so that a killed `aes` can finish.
    """
    folder, new = Path(skill.subject.path), skill.encoded(edits)
    changed = []
    for path in sorted({*new, *(path for path, entry in skill.tree.items() if content(entry))}):
        file, old = folder / path, skill.original_bytes(path)
        is_inside = file.resolve() == folder.resolve() / path
        if not os.path.lexists(file):
            is_same = old is None
        else:
            is_same = file.is_file() and file.read_bytes() in (old, new.get(path))
        if not is_same or (path in new and not is_inside):
            changed.append(path)
    for path, data in () if changed else new.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{file.name}.aes")
        write_whole(draft, data)
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
    return changed
