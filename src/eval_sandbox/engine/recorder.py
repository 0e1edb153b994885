"""The Observer of record: turns the workspace at the end of a step into evidence."""

from collections.abc import Sequence

from eval_sandbox.engine.site import Site
from eval_sandbox.model.checks import needs
from eval_sandbox.model.evidence import Change, Observation, StepEvidence
from eval_sandbox.model.paths import code_globs, covers
from eval_sandbox.model.protection import freed_paths
from eval_sandbox.model.record import Record, digest_of, replace
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.tree import difference
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.changes import differences, doers_changes
from eval_sandbox.sandbox.observe import Observer, looks_at_files, observe_changes
from eval_sandbox.sandbox.workspace import Checkpoint

LOOKED = "looked/"


class Span(Record, frozen=True):
    """The workspace after set-up, and at the start and the end of what is looked at."""

    baseline: Checkpoint
    start: Checkpoint
    end: Checkpoint
    placeholders: tuple[str, ...] = ()


class Recorder:
    def __init__(self, site: Site) -> None:
        self.site, self.case, self.scenario = site, site.case, site.case.scenario

    def look(
        self, key: str, step: str, checks: Sequence[Check], span: Span, show: bool
    ) -> StepEvidence:
        """Looks again only when what is asked has changed, as in a regrade."""
        case, shown = self.case, self.scenario.show if show else ()
        wanted = [(c.name, c.args) for c in checks if needs(c) in ("verifier", "files", "changes")]
        asked = [wanted, shown, case.hidden, case.programs, case.protected, self.scenario.ignore]
        return self.site.journal.once(
            f"{LOOKED}{key}/{digest_of(asked)[:12]}",
            StepEvidence,
            lambda: self.site.session.secrets.redact_record(self._look(step, checks, span, shown)),
        )

    def _look(
        self, step: str, checks: Sequence[Check], span: Span, show: Sequence[str]
    ) -> StepEvidence:
        workspace = self.site.workspace
        before, after = workspace.tree_at(span.start), workspace.tree_at(span.end)
        changes = doers_changes(
            before, after, workspace.read, self.scenario.ignore, span.placeholders
        )
        lost: list[str] = []
        if show or any(map(looks_at_files, checks)):
            lost = self.site.enter(span.end)
            self._undo_tampering(span)
        observer, observations = self.observer(), []
        for check in checks:
            if looks_at_files(check):
                observations.append(_doubted(check, observer.observe(check), lost))
            elif needs(check) == "changes" and "path" in check.args:
                observations.append(observe_changes(check, before, after, changes))
        return StepEvidence(step, changes, tuple(observations), observer.show(show))

    def observer(self) -> Observer:
        hidden = self.site.session.store.blobs.tree(self.case.hidden) if self.case.hidden else {}
        return Observer(self.site.workspace, hidden, own_packages=bool(self.scenario.setup))

    def tampered(self, baseline: Checkpoint, now: Checkpoint) -> list[str]:
        if not self.case.protected or baseline.delta == now.delta:
            return []
        workspace = self.site.workspace
        changes = differences(workspace.tree_at(baseline), workspace.tree_at(now))
        return [change.path for change in changes if self._is_tampering(change)]

    def _is_tampering(self, change: Change) -> bool:
        # By default only what was there is protected; a list of the user's bars new files too.
        if change.op == "create" and self.scenario.protect is None:
            return False
        return (
            covers(self.case.protected, change.path)
            and not ignored.is_cache(change.path)
            and change.path not in freed_paths(self.scenario)
        )

    def _undo_tampering(self, span: Span) -> None:
        """Verifiers run as they were given, and load no bytecode that the Doer left."""
        workspace = self.site.workspace
        pristine = workspace.tree_at(span.baseline)
        undone = {path: pristine.get(path) for path in self.tampered(span.baseline, span.end)}
        for path in difference(pristine, workspace.tree):
            if path.endswith((".pyc", ".pyo")) and not ignored.is_dependency(path):
                undone[path] = None
        workspace.change(undone)


def _doubted(check: Check, seen: Observation, lost: Sequence[str]) -> Observation:
    """A workspace that was rebuilt without some files cannot show what depends on them."""
    if not lost:
        return seen
    trouble = f"{lost[0]} and the like were not stored, so the workspace cannot be rebuilt whole"
    if seen.execution:
        return seen if seen.execution.exit_code == 0 else Observation(seen.key, trouble=trouble)
    globs = code_globs(check.args["glob"]) if "glob" in check.args else [check.args["path"]]
    if any(covers(globs, path) for path in lost):
        return replace(seen, trouble=trouble)
    return seen
