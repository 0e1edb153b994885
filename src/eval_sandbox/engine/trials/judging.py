"""Has the Judge score the criteria of a trial's steps, in one move where it can."""

from functools import partial

from eval_sandbox.engine.trials.journal import judge_key
from eval_sandbox.engine.trials.moves import MoveRunner, NoValidReply
from eval_sandbox.engine.trials.showing import MOST_PICTURES, FileRenderer
from eval_sandbox.grading.brief import judge_brief
from eval_sandbox.grading.exhibits import StepToJudge
from eval_sandbox.grading.format_1 import is_format_1
from eval_sandbox.grading.replies import Request, read_scores
from eval_sandbox.grading.score import view_of
from eval_sandbox.model.evidence import CriterionScore, Evidence, StepEvidence
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario


def judge_steps(
    scenario: Scenario,
    evidence: Evidence,
    move_runner: MoveRunner,
    renderer: FileRenderer,
    needed: bool,
) -> list[StepEvidence]:
    """Return the steps with their scores.

    Where the Judge is not `needed`, only replies that are already paid for are used.
    """
    is_old = all(map(is_format_1, evidence.turns))
    sees_images = evidence.tested.players["judge"].abilities.images
    steps, to_judge = {seen.id: seen for seen in evidence.steps}, []
    for step, seen in zip(scenario.graded_steps, evidence.steps, strict=False):
        if not step.criteria:
            continue
        images = [file for file in seen.shown if file.is_image]
        if images and not sees_images:
            trouble = f"the Judge cannot see the image {images[0].path}"
            steps[seen.id] = replace(seen, judge_trouble=trouble)
            continue
        if not is_old:
            shown, missed = renderer.render(seen.shown, only_recorded=not needed)
            steps[seen.id] = replace(seen, shown=shown, not_shown=(*seen.not_shown, *missed))
        view = view_of(scenario, evidence, steps[seen.id])
        to_judge.append(StepToJudge(view, step.criteria, renderer.texts(view.step.shown)))
    # A stored reply of format 1 answers a brief on one step.
    together = not is_old and len(to_judge) > 1 and _fit_one_brief(to_judge)
    while to_judge:
        group = to_judge if together else to_judge[:1]
        key = judge_key(list(steps).index(group[0].id) + 1)
        try:
            scores = _ask(move_runner, key, group, needed)
        except NoValidReply as error:
            scores = {}
            steps |= {step.id: replace(steps[step.id], judge_trouble=str(error)) for step in group}
        steps |= {id: replace(steps[id], scores=each) for id, each in scores.items()}
        to_judge = to_judge[len(scores or group) :]
    return list(steps.values())


def _fit_one_brief(steps: list[StepToJudge]) -> bool:
    brief = judge_brief(steps)
    return not brief.overflows and len(brief.images) <= MOST_PICTURES


def _ask(
    move_runner: MoveRunner, key: str, steps: list[StepToJudge], needed: bool
) -> dict[str, tuple[CriterionScore, ...]]:
    """Return the scores by their step's id. Raises `NoValidReply`."""
    brief = judge_brief(steps)
    while needed or move_runner.has_reply(key, brief.text):
        read = partial(read_scores, brief=brief)
        answer = move_runner.ask("judge", key, steps[0].id, brief.text, read, brief.images)
        if not isinstance(answer, Request):
            return answer
        # The second brief offers nothing more to ask for, so the loop ends with it.
        key, brief = f"{key}-more", judge_brief(steps, answer.records)
    return {}
