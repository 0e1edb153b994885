"""Looks at a workspace for a step's checks. It notes what is there and decides nothing."""

import os
from collections.abc import Sequence
from functools import cached_property

from eval_sandbox.model import patterns
from eval_sandbox.model.checks import needs
from eval_sandbox.model.evidence import Change, Observation, Shown, observation_key
from eval_sandbox.model.images import image_type
from eval_sandbox.model.paths import code_globs, covers, is_glob, normalise, within
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.text import decode, holds
from eval_sandbox.model.tree import FOLDER, Tree, content, link_target
from eval_sandbox.sandbox import ignored, verifiers
from eval_sandbox.sandbox.changes import as_text, differences
from eval_sandbox.sandbox.workspace import LARGEST_KEPT_FILE, Workspace

VERIFIER_MILLISECONDS = 60_000
MOST_SHOWN = 20
_MOST_NAMED = 20


def looks_at_files(check: Check) -> bool:
    return needs(check) in ("verifier", "files")


def observe_changes(
    check: Check, before: Tree, after: Tree, changes: Sequence[Change], ignore: Sequence[str] = ()
) -> Observation:
    """For `file.created` and `file.unchanged`, which need no workspace."""
    path = check.args["path"]
    plain = normalise(path)
    # What a check names outright counts, even where changes are otherwise ignored.
    outright = ignored.is_ignored(f"{plain}/", True) or covers(
        ignored.ignore_patterns(ignore), plain
    )
    named = [
        change
        for change in differences(before, after)
        if change.path == plain or (outright and not ignored.is_cache(change.path))
    ]
    changes = [*changes, *named]
    creations = check.name == "file.created"
    found = [
        change.path
        for change in changes
        if covers([path], change.path) and (change.op == "create" or not creations)
    ]
    if not found and after.get(plain) != before.get(plain) and not (creations and plain in before):
        found = [plain]
    existed = plain in before or any(covers([path], name) for name in before)
    return Observation(
        observation_key(check),
        selected=int(existed or plain == "."),
        found=tuple(dict.fromkeys(found))[:_MOST_NAMED],
    )


class Observer:
    """Each look sees what earlier verifiers wrote."""

    def __init__(self, workspace: Workspace, hidden: Tree, own_packages: bool = False) -> None:
        """`own_packages`: set-up may have installed Python packages in the box's home."""
        self.workspace, self.hidden = workspace, hidden
        # Otherwise all that lies there is the Doer's, and would run inside a Python verifier.
        self.env = {} if own_packages else {"PYTHONNOUSERSITE": "1"}

    @cached_property
    def _root(self) -> str:
        return os.path.realpath(self.workspace.root)

    def observe(self, check: Check) -> Observation:
        key = observation_key(check)
        if needs(check) == "verifier":
            return self._verify(key, check)
        if check.name == "file.exists":
            return Observation(key, selected=len(self._select(check.args["path"], folders=True)))
        if "glob" in check.args:
            return self._search(key, check, self._select_code(check.args["glob"]))
        return self._search(key, check, self._select(check.args["path"]))

    def show(self, written: Sequence[str]) -> tuple[Shown, ...]:
        shown = []
        paths = dict.fromkeys(path for pattern in written for path in self._select(pattern))
        for path in list(paths)[:MOST_SHOWN]:
            data = self._read(path)
            if data is not None:
                digest = self.workspace.store.put(self.workspace.sandbox.secrets.redact_bytes(data))
                shown.append(Shown(path, digest, _media_type(data), len(data)))
        return tuple(shown)

    def _verify(self, key: str, check: Check) -> Observation:
        program = check.args["run"]
        in_workspace = program in self.hidden or content(self.workspace.last_tree.get(program))
        if in_workspace and "/" not in program:
            program = f"./{program}"
        seconds = (check.args.get("timeoutMs") or VERIFIER_MILLISECONDS) / 1000
        with self.workspace.overlaid(self.hidden):
            argv = [program, *check.args.get("args", ())]
            execution, trouble = verifiers.execute(self.workspace.sandbox, argv, seconds, self.env)
            self.workspace.touched()
        return Observation(key, execution, trouble=trouble)

    def _select(self, written: str, folders: bool = False) -> list[str]:
        path = normalise(written)
        real = self._inside(path)
        if real and (os.path.isfile(real) or (folders and os.path.isdir(real))):
            return [path]
        if not is_glob(path) and not (real and os.path.isdir(real)):
            return []
        return self._matching([written], folders)

    def _select_code(self, glob: str) -> list[str]:
        return self._matching(code_globs(glob), folders=False)

    def _matching(self, globs: Sequence[str], folders: bool) -> list[str]:
        """Git's files, caches and dependencies are selected only by a glob that names them."""
        named = any(ignored.is_ignored(f"{glob}/", new=True) for glob in globs)
        return sorted(
            path
            for path, entry in self.workspace.tree.items()
            if (folders or entry != FOLDER)
            and covers(globs, path)
            and (named or not (ignored.is_ignored(path, new=True) or ".git/" in path))
            and (link_target(entry) is None or os.path.isfile(self._inside(path) or ""))
        )

    def _inside(self, path: str) -> str | None:
        """A link that leaves the workspace could lead to the answers, so it leads nowhere."""
        real = os.path.realpath(os.path.join(self._root, path))
        return real if within(real, self._root) else None

    def _read(self, path: str) -> bytes | None:
        real = self._inside(path)
        try:
            if real and os.path.isfile(real) and os.path.getsize(real) <= LARGEST_KEPT_FILE:
                with open(real, "rb") as file:
                    return file.read()
        except OSError:
            pass
        return None

    def _search(self, key: str, check: Check, paths: Sequence[str]) -> Observation:
        found, count, trouble = [], 0, None
        for path in paths:
            data = self._read(path)
            if data is None:
                trouble = f"{path} is unreadable or over {LARGEST_KEPT_FILE >> 20} MiB"
                continue
            try:
                hits = _hits(check, decode(data))
            except TimeoutError:
                trouble = f"the pattern took more than {patterns.SECONDS} s on {path}"
                break
            if hits:
                found.append(path)
                count += hits
        return Observation(key, None, len(paths), tuple(found[:_MOST_NAMED]), count, trouble)


def _hits(check: Check, text: str) -> int:
    args = check.args
    if "text" in args:
        return holds(text, args["text"])
    if "count" in args:
        return patterns.count(args["pattern"], text, args.get("flags", ""))
    return bool(text) and patterns.search(args["pattern"], text, args.get("flags", ""))


def _media_type(data: bytes) -> str:
    if image := image_type(data):
        return image
    binary = data.startswith(b"%PDF-") or as_text(data[:8192]) is None
    return "application/octet-stream" if binary else "text/plain"
