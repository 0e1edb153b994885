"""Turns the workspace at the end of a step into evidence."""

from collections.abc import Mapping, Sequence

from eval_sandbox.checks.protection import freed_paths
from eval_sandbox.checks.registry import needs, with_parts
from eval_sandbox.checks.verifiers import must_succeed
from eval_sandbox.engine.trials.environment import TrialEnvironment
from eval_sandbox.engine.trials.missing_tools import missing_tool
from eval_sandbox.engine.trials.readiness import missing_program, names_not_found
from eval_sandbox.engine.trials.tampering import BendingCheck
from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.evidence import (
    Change,
    Execution,
    Observation,
    StepEvidence,
    Turn,
    observation_key,
)
from eval_sandbox.model.paths import code_globs, covers
from eval_sandbox.model.record import Record, digest_of
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.tree import Tree, link_target, resolve
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.changes import doers_changes
from eval_sandbox.sandbox.observe import Comparison, Observer, looks_at_files
from eval_sandbox.sandbox.secrets import Secrets
from eval_sandbox.sandbox.tampering.git_history import history_damage, repositories_touched
from eval_sandbox.sandbox.tampering.protected import ProtectedChanges, protected_changes
from eval_sandbox.sandbox.workspace import Checkpoint


class Span(Record, frozen=True):
    """The workspace after set-up, and at the start and the end of what is looked at."""

    baseline: Checkpoint
    start: Checkpoint
    end: Checkpoint
    placeholders: tuple[str, ...] = ()
    turns: Sequence[Turn] = ()
    """All of the trial's turns up to the end."""


class Recorder:
    def __init__(self, environment: TrialEnvironment, run_id: str, secrets: Secrets) -> None:
        self.environment, self._run_id, self._secrets = environment, run_id, secrets
        self.case, self.scenario = environment.case, environment.case.scenario
        self._compared: tuple[Tree, Tree, Tree, tuple[str, ...]] | None = None
        self._changes: tuple[Change, ...] = ()

    def look(
        self, key: str, step: str, checks: Sequence[Check], span: Span, show: bool
    ) -> StepEvidence:
        """Observe the workspace for `checks`, unless the journal holds that very observation."""
        checks = with_parts(checks)
        case, shown = self.case, self.scenario.show if show else ()
        # What a verifier outside the fixture reads is not known, so each run starts it anew.
        outside = self._run_id if self.environment.outside_verifiers else None
        prefix = f"{key}/{digest_of([case.hidden, case.protected, outside])[:12]}/"
        wanted = [(c.name, c.args) for c in checks if looks_at_files(c) or needs(c) == "changes"]
        name = prefix + digest_of([wanted, shown, self.scenario.ignore])[:12]
        looks = self.environment.journal.looks
        if (recorded := looks.get(name)) is not None:
            return recorded
        earlier = {seen.key: seen for look in looks.all(prefix) for seen in look.observations}
        looked = self._look(step, checks, span, shown, earlier)
        return looks.add(self._secrets.redact_record(looked), name)

    def _look(
        self,
        step: str,
        checks: Sequence[Check],
        span: Span,
        show: Sequence[str],
        earlier: Mapping[str, Observation],
    ) -> StepEvidence:
        workspace, ignore = self.environment.workspace, self.scenario.ignore
        before, after = workspace.tree_at(span.start), workspace.tree_at(span.end)
        baseline = workspace.tree_at(span.baseline)
        compared = before, after, baseline, span.placeholders
        if self._compared != compared:  # a trial of one step is looked at twice
            self._compared, read = compared, workspace.read
            self._changes = doers_changes(before, after, read, ignore, span.placeholders, baseline)
        changes = self._changes
        if any(needs(check) == "changes" for check in checks):
            changes += self._history_damage(span, before, after, bool(changes))
        lost: list[str] = []
        protected = ProtectedChanges()
        if show or any(map(looks_at_files, checks)):
            lost = self.environment.enter(span.end)
            protected = self._protected_changes(span.baseline, span.end)
            self._undo_tampering(span, protected.tampered)
        pristine = {path: baseline[path] for path in protected.grown}
        reply = span.turns[-1].reply if span.turns else None
        observer = self.observer(Comparison(before, after, changes, ignore, reply), pristine)
        observations = []
        for check in checks:
            if looks_at_files(check) and (missing := self._missing_for(check, span, lost)):
                key = observation_key(check)
                trouble = f"the workspace was rebuilt without {missing}"
                observations.append(earlier.get(key) or Observation(key, trouble=trouble))
            elif seen := observer.observe(check):
                observations.append(seen)
        if executions := [each.execution for each in observations if each.execution]:
            self._require_programs(executions, baseline)
        if moved := self._changed_by_leftovers(span, checks):
            trouble = f"{moved} changed after the turn, while a process of the Doer's was running"
            observations = [
                Observation(o.key, trouble=trouble) if o.execution else o for o in observations
            ]
        shown, not_shown = observer.show(show)
        seen_here = StepEvidence(step, changes, tuple(observations), shown, not_shown=not_shown)
        if lost or protected.tampered or not any(map(must_succeed, checks)):
            return seen_here
        bending = BendingCheck(self.case, observer, baseline, after, protected.grown, span.turns)
        return bending.examine(checks, seen_here)

    def _require_programs(self, executions: Sequence[Execution], baseline: Tree) -> None:
        """Raise `SetupError` if a verifier lacked what the author's text, not the Doer's, names."""
        given = self.case, self.environment.workspace, self._hidden()
        suspects = names_not_found(executions)
        missing = missing_program(*given, suspects) if suspects else None
        if missing := missing or missing_tool(*given, baseline, executions):
            raise SetupError(missing)

    def _changed_by_leftovers(self, span: Span, checks: Sequence[Check]) -> str | None:
        """Name a protected file that a process may have rewritten behind the turn's checkpoint."""
        if not span.end.left_running or not any(needs(check) == "verifier" for check in checks):
            return None
        workspace = self.environment.workspace
        workspace.touched()
        return next(iter(self.tampered(span.baseline, workspace.checkpoint())), None)

    def _history_damage(
        self, span: Span, before: Tree, after: Tree, files_changed: bool
    ) -> tuple[Change, ...]:
        patterns = ignored.ignore_patterns(self.scenario.ignore)
        folders = [f for f in repositories_touched(before, after) if not covers(patterns, f)]
        # A repository that could not be restored whole would look damaged.
        if not folders or any(".git/" in path for path in self.environment.enter(span.end)):
            return ()
        sandbox, read = self.environment.sandbox, self.environment.workspace.read
        found = (history_damage(sandbox, f, before, after, read, files_changed) for f in folders)
        return tuple(filter(None, found))

    def _missing_for(self, check: Check, span: Span, lost: Sequence[str]) -> str | None:
        """Name anything that the check may depend on and that could not be restored."""
        if needs(check) == "files":
            args = check.args
            globs = code_globs(args["glob"]) if "glob" in args else [args["path"]]
            named = any(ignored.is_dependency(f"{glob}/") for glob in globs)
            relevant = (path for path in lost if named or not ignored.is_dependency(path))
            return next((path for path in relevant if covers(globs, path)), None)
        if self.environment.servers_restarted:
            return "what the mock's own server remembered"
        if self.environment.leftovers_lost:
            return "the processes that were left running"
        if self.environment.rebuilt and span.baseline.home_used:
            return "what set-up put in HOME"
        return f"{lost[0]}, which was not stored as it was" if lost else None

    def observer(self, step: Comparison, pristine: Tree | None = None) -> Observer:
        """Verifiers get the `pristine` versions of tests that grew; other checks see the Doer's."""
        overlay = (pristine or {}) | self._hidden()
        workspace = self.environment.workspace
        own_packages = bool(self.scenario.setup) or workspace.base.has_user_packages
        return Observer(workspace, step, overlay, own_packages)

    def _hidden(self) -> Tree:
        return self.environment.blobs.tree(self.case.hidden) if self.case.hidden else {}

    def tampered(self, baseline: Checkpoint, now: Checkpoint) -> tuple[str, ...]:
        return self._protected_changes(baseline, now).tampered

    def _protected_changes(self, baseline: Checkpoint, now: Checkpoint) -> ProtectedChanges:
        if not self.case.protected or baseline.delta == now.delta:
            return ProtectedChanges()
        workspace = self.environment.workspace
        return protected_changes(
            workspace.tree_at(baseline),
            workspace.tree_at(now),
            workspace.read,
            self.case.protected,
            freed_paths(self.scenario),
            strict=self.scenario.protect is not None,
        )

    def _undo_tampering(self, span: Span, tampered: Sequence[str]) -> None:
        """Restore the protected files and drop the Doer's bytecode, before verifiers run."""
        workspace = self.environment.workspace
        pristine, hidden = workspace.tree_at(span.baseline), self._hidden()
        undone = {path: pristine.get(path) for path in tampered}
        for path in span.end.delta.keys() - span.baseline.delta.keys():
            if path.endswith((".pyc", ".pyo")) and not ignored.is_dependency(path):
                undone[path] = None
            elif hidden and (target := link_target(span.end.delta[path])):
                # Once the hidden files are laid, such a link would show the answer.
                target = target.replace(f"{workspace.root}/", "../" * path.count("/"), 1)
                led_to = resolve(workspace.tree | {path: f"l:{target}"}, path)
                if led_to in hidden and led_to not in workspace.tree:
                    undone[path] = None
        workspace.change(undone)
