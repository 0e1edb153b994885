"""Plays one trial, from set-up to evidence.

The code reads straight through, and is run again from the top after every suspension, retry or
kill. Each piece of work goes through the journal, which hands back what is already done.
"""

import os
from functools import partial

from eval_sandbox.checks.registry import needs
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.inputs.trial_inputs import VERIFIERS
from eval_sandbox.engine.trials.blame import doer_named_them
from eval_sandbox.engine.trials.doer import Doer
from eval_sandbox.engine.trials.environment import TrialEnvironment
from eval_sandbox.engine.trials.journal import PlayedTurn, SetUp
from eval_sandbox.engine.trials.judging import judge_steps
from eval_sandbox.engine.trials.moves import MoveRunner, NoValidReply
from eval_sandbox.engine.trials.recorder import Recorder, Span
from eval_sandbox.engine.trials.showing import FileRenderer
from eval_sandbox.grading.brief import speaker_brief
from eval_sandbox.grading.checks import decide
from eval_sandbox.grading.replies import read_message
from eval_sandbox.grading.score import (
    Decided,
    decide_checks,
    finished,
    judge_can_matter,
    overriding_outcome,
    unmet_preconditions,
    view_of,
)
from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.evidence import Evidence, StepEvidence, Tested, Turn, observation_key
from eval_sandbox.model.grade import PRECONDITIONS
from eval_sandbox.model.record import digest_of, replace
from eval_sandbox.model.scenario import WHOLE_TRIAL, Step
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.observe import Comparison
from eval_sandbox.sandbox.secrets import Secrets
from eval_sandbox.sandbox.verifiers import run_lines
from eval_sandbox.sandbox.workspace import Checkpoint


class TrialRunner:
    def __init__(
        self,
        context: RunContext,
        move_runner: MoveRunner,
        environment: TrialEnvironment,
        secrets: Secrets,
        tested: Tested,
    ) -> None:
        self.move_runner, self.environment, self.tested = move_runner, environment, tested
        self.journal, self.scenario = environment.journal, environment.case.scenario
        self._run, self.options, self._secrets = context.run, context.run.options, secrets
        self.doer = Doer(context, move_runner, environment)
        self.recorder = Recorder(environment, context.run.id, secrets)
        self.set_up = SetUp(Checkpoint(), ())
        self.played: list[PlayedTurn] = []
        self.steps: list[StepEvidence] = []
        self.tampered: dict[str, None] = {}
        self.trouble: str | None = None
        self.decided: list[Decided] | None = None
        """The checks' results, if the Judge's turn needed them."""

    def play(self) -> Evidence:
        """Play the trial. Raises `Suspended`, `TryAgain` or `Interrupted` if it cannot finish."""
        if self.scenario.has_nothing_to_grade:
            return self.evidence()
        try:
            self.set_up = self._with_edited_preconditions(self.journal.set_up.once(self._set_up))
            if not unmet_preconditions(self.scenario, self.set_up.preconditions):
                self._converse()
        except SetupError as error:
            self.trouble = self._secrets.redact(str(error))
        except BaseException:
            self.environment.put_aside()
            raise
        self.environment.note_changed_originals()
        if changed := self._changed_originals():
            agent = self.move_runner.trial_key.agent
            blame = partial(doer_named_them, changed, self.scenario, self.turns, self._run, agent)
            self.journal.doer_changed_originals.once(blame)
        if self.options.keep:
            self.environment.leave()
        else:
            self.environment.remove(for_good=True)
        if any(step.criteria for step in self.scenario.graded_steps):
            self._judge()
        return self.evidence()

    def _judge(self) -> None:
        scenario, evidence, options = self.scenario, self.evidence(), self.options
        if overriding_outcome(scenario, evidence):
            return
        compared = options.baseline or options.against is not None
        self.decided = decide_checks(scenario, evidence)
        needed = options.judge_all or judge_can_matter(self.decided, compared)
        sees_images = self.tested.players["judge"].abilities.images
        renderer = FileRenderer(self.journal, self.environment.blobs, self._secrets, sees_images)
        self.steps = judge_steps(scenario, evidence, self.move_runner, renderer, needed)

    def _set_up(self) -> SetUp:
        self.move_runner.doing("setting up")
        self.environment.create()
        workspace = self.environment.workspace
        home = self._home() if self.scenario.setup else None
        if self.scenario.setup:
            workspace.touched()
            sandbox = self.environment.sandbox
            if trouble := run_lines(sandbox, self.scenario.setup, "setup", linger=True):
                raise SetupError(trouble)
        home_used = bool(self.scenario.setup) and self._home() != home
        self.environment.require_readiness()
        files, seen = replace(workspace.checkpoint(), home_used=home_used), []
        if self.scenario.preconditions:
            home = self._home()
            observer = self.recorder.observer(Comparison(workspace.tree, workspace.tree))
            observed = filter(None, map(observer.observe, self.scenario.preconditions))
            seen = list(map(self._secrets.redact_record, observed))
            # What their verifiers wrote must not change what the Doer starts with.
            if not self.environment.sandbox.has_leftovers():
                added = dict.fromkeys(self._home() - home)
                folders.write(self.environment.sandbox.home, added, lambda _: None)
            if workspace.restore(files):  # they changed a file that is not stored
                files = replace(workspace.checkpoint(), home_used=home_used)
        return SetUp(files, tuple(seen), self._verifiers_digest() if seen else None)

    def _verifiers_digest(self) -> str:
        case = self.environment.case
        return digest_of([case.hidden, case.inputs.get(VERIFIERS)])

    def _with_edited_preconditions(self, set_up: SetUp) -> SetUp:
        """Observe the preconditions that a regrade has added, or whose verifier it has changed."""
        mended = set_up.verifiers is not None and set_up.verifiers != self._verifiers_digest()
        seen = {each.key: each for each in set_up.preconditions}
        wanted = [
            check
            for check in self.scenario.preconditions
            if observation_key(check) not in seen or (mended and needs(check) == "verifier")
        ]
        if not wanted:
            return set_up
        span = Span(set_up.files, set_up.files, set_up.files)
        look = self.recorder.look("preconditions", PRECONDITIONS, wanted, span, show=False)
        seen |= {each.key: each for each in look.observations}
        return replace(set_up, preconditions=tuple(seen.values()))

    def _home(self) -> set[str]:
        return set(os.listdir(self.environment.sandbox.home)) - {".cache"}

    def _converse(self) -> None:
        for number, step in enumerate(self.scenario.steps, 1):
            start = self.files
            for taken in range(step.max_turns):
                message = self._next_message(step, taken)
                if message is None:
                    break
                self._take_turn(step, message)
                if self._broke_off() or self._reached_its_end(step, start):
                    break
            self.steps.append(self._look(f"step-{number}", step, start))
            if self._broke_off():
                break
        self.steps.append(self._look("trial", self.scenario.graded_steps[-1], self.set_up.files))

    def _next_message(self, step: Step, taken: int) -> str | None:
        """Return the next message to the Doer, or `None` when the speaker is done."""
        if taken == 0 and step.prompt is not None:
            return step.prompt
        role = step.speaker
        brief = speaker_brief(self.scenario, step, self.turns)
        key = f"{role}-{self.scenario.steps.index(step) + 1}.{taken + 1}"
        try:
            message = self.move_runner.ask(role, key, step.id, brief, read_message)
        except NoValidReply as error:
            raise SetupError(str(error)) from None
        if message is None and taken == 0:
            raise SetupError(f"the {role.title()} never spoke in step `{step.id}`")
        return message

    def _take_turn(self, step: Step, message: str) -> None:
        move = partial(self.doer.take_turn, step, message, self.turns, self.files)
        self.played.append(self.journal.turns.once(move, len(self.played) + 1))
        self.tampered.update(dict.fromkeys(self.recorder.tampered(self.set_up.files, self.files)))

    def _broke_off(self) -> bool:
        return not finished(self.scenario, self.played[-1].turn.reply)

    def _reached_its_end(self, step: Step, start: Checkpoint) -> bool:
        if step.until is None:
            return False
        until, turn = step.until, len(self.played)

        def holds() -> bool:
            seen = self.recorder.look(
                f"until-{turn}", step.id, [until], self._span(start), show=False
            )
            return decide(until, view_of(self.scenario, self.evidence(), seen)).verdict == "pass"

        return self.journal.until_held.once(holds, turn)

    def _look(self, key: str, step: Step, start: Checkpoint) -> StepEvidence:
        checks = () if self._broke_off() else step.checks
        if checks:
            self.move_runner.doing("checking")
        show = not self._broke_off() and (bool(step.criteria) or step.id == WHOLE_TRIAL)
        return self.recorder.look(key, step.id, checks, self._span(start), show)

    @property
    def turns(self) -> list[Turn]:
        return [played.turn for played in self.played]

    @property
    def files(self) -> Checkpoint:
        return self.played[-1].files if self.played else self.set_up.files

    def _span(self, start: Checkpoint) -> Span:
        return Span(self.set_up.files, start, self.files, self.played[-1].placeholders, self.turns)

    def _changed_originals(self) -> tuple[str, ...]:
        changed = (path for paths in self.journal.changed_originals.all() for path in paths)
        return tuple(dict.fromkeys(changed))

    def evidence(self) -> Evidence:
        subject, root = self.scenario.subject, self.journal.sandbox_root.get()
        changed = self._changed_originals()
        return Evidence(
            self.tested,
            skills_installed=self.doer.skills,
            withheld_skill=subject.name if subject and self.doer.lacks_subject else None,
            setup_trouble=self.trouble,
            preconditions=self.set_up.preconditions,
            turns=tuple(self.turns),
            steps=tuple(self.steps),
            tampered=tuple(self.tampered),
            subject_changed=tuple(sorted({p for one in self.played for p in one.subject_changed})),
            originals_changed=changed,
            originals_changed_by_unknown=self.journal.doer_changed_originals.get() is False,
            spends=tuple(self.journal.spends.all()),
            workspace=f"{root}/workspace" if root and self.options.keep else None,
        )
