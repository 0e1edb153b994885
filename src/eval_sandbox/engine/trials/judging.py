"""Has the Judge score the criteria of a trial's steps."""

from functools import partial

from eval_sandbox.engine.trials.journal import judge_key
from eval_sandbox.engine.trials.moves import MoveRunner, NoValidReply
from eval_sandbox.engine.trials.showing import FileRenderer
from eval_sandbox.grading.brief import judge_brief
from eval_sandbox.grading.format_1 import is_format_1
from eval_sandbox.grading.replies import Request, read_scores
from eval_sandbox.grading.score import view_of
from eval_sandbox.model.evidence import Evidence, StepEvidence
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

    def judged(number: int, seen: StepEvidence) -> StepEvidence:
        criteria, key = scenario.graded_steps[number - 1].criteria, judge_key(number)
        if not criteria:
            return seen
        images = [file for file in seen.shown if file.is_image]
        if images and not evidence.tested.players["judge"].abilities.images:
            return replace(seen, judge_trouble=f"the Judge cannot see the image {images[0].path}")
        if not all(map(is_format_1, evidence.turns)):  # whose briefs must stay as they were
            shown, missed = renderer.render(seen.shown, only_recorded=not needed)
            seen = replace(seen, shown=shown, not_shown=(*seen.not_shown, *missed))
            images = [image for file in shown for image in file.images]
        texts = renderer.texts(seen.shown)
        write_brief = partial(judge_brief, view_of(scenario, evidence, seen), criteria, texts)
        brief = write_brief()
        while needed or move_runner.has_reply(key, brief.text):
            read = partial(read_scores, brief=brief)
            try:
                answer = move_runner.ask("judge", key, seen.id, brief.text, read, images)
            except NoValidReply as error:
                return replace(seen, judge_trouble=str(error))
            if not isinstance(answer, Request):
                return replace(seen, scores=answer)
            # The second brief offers nothing more to ask for, so the loop ends with it.
            key, brief = f"{key}-more", write_brief(answer.records)
        return seen

    return [judged(number, seen) for number, seen in enumerate(evidence.steps, 1)]
