"""Looks at a workspace for a step's checks. It notes what is there and decides nothing."""

import os
from collections.abc import Sequence
from functools import cached_property

from eval_sandbox.checks.registry import CHECKS, needs
from eval_sandbox.checks.verifiers import stdin_of, time_limit
from eval_sandbox.model.evidence import Change, Commit, Execution, NotShown, Observation, Shown
from eval_sandbox.model.images import image_type
from eval_sandbox.model.moves import Reply
from eval_sandbox.model.paths import code_globs, covers, is_glob, normalise, within
from eval_sandbox.model.record import Record
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.text import listing
from eval_sandbox.model.tree import FOLDER, Tree, content, link_target
from eval_sandbox.sandbox import ignored, verifiers
from eval_sandbox.sandbox.byproducts import Byproducts
from eval_sandbox.sandbox.changes import as_text, differences
from eval_sandbox.sandbox.commits import new_commits
from eval_sandbox.sandbox.workspace import LARGEST_KEPT_FILE, Workspace

MOST_SHOWN = 20


def looks_at_files(check: Check) -> bool:
    """Tell whether a check needs the workspace on disk, and not only its recorded states."""
    return CHECKS[check.name].observe is not None and needs(check) != "changes"


class Comparison(Record, frozen=True):
    """The workspace at the start and at the end of a step, and the Doer's changes between."""

    before: Tree
    after: Tree
    changes: Sequence[Change] = ()
    ignore: Sequence[str] = ()
    reply: Reply | None = None
    """What the Doer answered in its last turn."""


class Observer:
    """Gives checks the workspace, as `checks.definition.Files`. Each sees what verifiers wrote."""

    def __init__(
        self, workspace: Workspace, step: Comparison, hidden: Tree, own_packages: bool = False
    ) -> None:
        """`own_packages`: set-up may have installed Python packages in the sandbox's home."""
        self.workspace, self.step, self.hidden = workspace, step, hidden
        # Otherwise all that lies there is the Doer's, and would steer a Python or npm verifier.
        unsteered = {"PYTHONNOUSERSITE": "1", "npm_config_userconfig": os.devnull}
        self.env = {} if own_packages else unsteered

    @cached_property
    def _root(self) -> str:
        return os.path.realpath(self.workspace.root)

    def observe(self, check: Check) -> Observation | None:
        """Return what the check notes of the workspace, or `None` if it needs nothing of it."""
        observe = CHECKS[check.name].observe
        return observe(check, self) if observe else None

    def existed(self, path: str) -> bool:
        before, plain = self.step.before, normalise(path)
        return plain == "." or plain in before or any(covers([path], name) for name in before)

    def changes(self, path: str) -> list[Change]:
        before, after, plain = self.step.before, self.step.after, normalise(path)
        # What a check names outright counts, even where changes are otherwise ignored.
        outright = ignored.is_ignored(f"{plain}/", True) or covers(
            ignored.ignore_patterns(self.step.ignore), plain
        )
        outright = outright or Byproducts(before, after, self.workspace.read).is_gitignored(plain)
        named = [
            change
            for change in differences(before, after)
            if change.path == plain or (outright and not ignored.is_cache(change.path))
        ]
        found = [c for c in (*self.step.changes, *named) if covers([path], c.path)]
        if not found and after.get(plain) != before.get(plain):  # an empty folder
            return [Change(plain, "delete" if plain in before else "create")]
        return found

    def commits(self) -> tuple[tuple[Commit, ...], str | None]:
        return new_commits(self.workspace, self.step.before, self.step.after)

    def show(self, written: Sequence[str]) -> tuple[tuple[Shown, ...], tuple[NotShown, ...]]:
        """Store the files that `show` selects, and name those that are missing or left out."""
        selected = {pattern: self.select(pattern) for pattern in written}
        shown = []
        missed = [
            NotShown(name, "there is no such file") for name in selected if not selected[name]
        ]
        paths = list(dict.fromkeys(path for found in selected.values() for path in found))
        if paths[MOST_SHOWN:]:
            reason = f"only {MOST_SHOWN} files are shown"
            missed.append(NotShown(listing(paths[MOST_SHOWN:]), reason, ours=True))
        for path in paths[:MOST_SHOWN]:
            data = self.read(path)
            if data is None:
                reason = f"it cannot be read, or is over {LARGEST_KEPT_FILE >> 20} MiB"
                missed.append(NotShown(path, reason, ours=True))
            else:
                digest = self.workspace.store.put(self.workspace.sandbox.secrets.redact_bytes(data))
                shown.append(Shown(path, digest, media_type(data), len(data)))
        return tuple(shown), tuple(missed)

    def run(self, argv: Sequence[str], check: Check) -> tuple[Execution, str | None]:
        program, *arguments = argv
        in_workspace = program in self.hidden or content(self.workspace.last_tree.get(program))
        if in_workspace and "/" not in program:
            program = f"./{program}"
        with self.workspace.overlaid(self.hidden):
            ran = self.execute([program, *arguments], check)
            self.workspace.touched()
        return ran

    def execute(self, argv: Sequence[str], check: Check) -> tuple[Execution, str | None]:
        """Run a check's verifier on the workspace as it stands."""
        return verifiers.execute(
            self.workspace.sandbox,
            argv,
            time_limit(check),
            self.env,
            stdin=stdin_of(check, self.step.reply or Reply()),
            reads=check.args.get("reads"),
        )

    def select(self, path: str, folders: bool = False) -> list[str]:
        plain = normalise(path)
        real = self._inside(plain)
        if real and (os.path.isfile(real) or (folders and os.path.isdir(real))):
            return [plain]
        if not is_glob(plain) and not (real and os.path.isdir(real)):
            return []
        return self._matching([path], folders)

    def select_code(self, glob: str) -> list[str]:
        return self._matching(code_globs(glob), folders=False)

    def _matching(self, globs: Sequence[str], folders: bool) -> list[str]:
        """Return the paths that the globs cover.

        Git's files, caches and dependencies count only for a glob that names them. Dependencies
        also count for one that names a folder in which it finds nothing else.
        """
        covered = sorted(
            path
            for path, entry in self.workspace.tree.items()
            if (folders or entry != FOLDER)
            and covers(globs, path)
            and (link_target(entry) is None or os.path.isfile(self._inside(path) or ""))
        )
        if any(ignored.is_ignored(f"{glob}/", new=True) for glob in globs):
            return covered
        kept = [p for p in covered if not (ignored.is_ignored(p, new=False) or ".git/" in p)]
        own = [path for path in kept if not ignored.is_dependency(path)]
        names_a_folder = not any(is_glob(normalise(glob).split("/")[0]) for glob in globs)
        return kept if names_a_folder and not own else own

    def _inside(self, path: str) -> str | None:
        """Resolve a path, or return `None` if it leaves the workspace: answers may lie outside."""
        real = os.path.realpath(os.path.join(self._root, path))
        return real if within(real, self._root) else None

    def read(self, path: str) -> bytes | None:
        real = self._inside(path)
        try:
            if real and os.path.isfile(real) and os.path.getsize(real) <= LARGEST_KEPT_FILE:
                with open(real, "rb") as file:
                    return file.read()
        except OSError:
            pass
        return None


def media_type(data: bytes) -> str:
    if image := image_type(data):
        return image
    binary = data.startswith(b"%PDF-") or as_text(data[:8192]) is None
    return "application/octet-stream" if binary else "text/plain"
