"""Finds the commits that the Doer made, in each git repository of the workspace."""

import posixpath

from eval_sandbox.model.evidence import Commit
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.text import decode, one_line, shorten
from eval_sandbox.model.tree import FOLDER, Tree, content
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.workspace import Workspace

_MOST_COMMITS = 1000
_LONGEST_MESSAGE = 20_000
_HOLDS_TIPS = lazy_regex(r"(^|/)\.git/(.*/)?(refs/.+|packed-refs|HEAD)$")
_COMMIT_ID = lazy_regex(r"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b")
# The repository's configuration is the Doer's, so nothing in it may change what is printed.
_LOG = (
    *("--no-replace-objects", "-c", "log.showSignature=false", "log", "--encoding=UTF-8"),
    *("--ignore-missing", "--date-order", "--reverse", "-z", "--format=%H %B"),
    f"--max-count={_MOST_COMMITS}",
    *("--exclude=refs/stash", "--exclude=refs/notes/*", "--exclude=refs/remotes/*"),
    *("--exclude=refs/original/*", "--all", "--stdin"),
)


def new_commits(
    workspace: Workspace, before: Tree, after: Tree
) -> tuple[tuple[Commit, ...], str | None]:
    """Return the commits that no ref reached `before`, and any reason why there may be more."""
    old_tips = {
        tip
        for path, entry in before.items()
        if _HOLDS_TIPS.search(path) and (digest := content(entry))
        for tip in _COMMIT_ID.findall(decode(workspace.read(digest) or b""))
    }
    excluded = "".join(f"^{tip}\n" for tip in sorted(old_tips)).encode()
    commits: dict[str, Commit] = {}
    trouble = None
    for path, entry in sorted(after.items()):
        if posixpath.basename(path) != ".git" or entry != FOLDER or ignored.is_dependency(path):
            continue
        log = workspace.sandbox.run(["git", f"--git-dir={path}", *_LOG], stdin=excluded)
        records = [record.partition(" ") for record in log.text.split("\0") if record]
        if log.exit_code != 0:
            trouble = f"git cannot read {path}: {one_line(log.trouble or log.error_text)}"
        elif log.stdout_cut or len(records) == _MOST_COMMITS:
            trouble = f"{path} has too many new commits to list"
        for name, _, message in records:
            commits[name] = Commit(name, shorten(message.strip(), _LONGEST_MESSAGE))
    return tuple(commits.values()), trouble
