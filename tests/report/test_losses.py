import pytest

from eval_sandbox.model.moves import Reply, SkillShown
from eval_sandbox.model.record import replace
from eval_sandbox.model.shown import shown_in_trial
from eval_sandbox.report.data import run_json
from tests.support.stored import StoredRun, scenario

WHOLE, UNUSED = SkillShown("whole", "whole"), SkillShown("whole", "not-loaded")
CUT, DROPPED = SkillShown("whole", "cut", ((9, 20),)), SkillShown("dropped", "not-loaded")


@pytest.mark.parametrize(
    ("shown", "passes", "said"),
    [
        (CUT, False, "first"),
        (CUT, True, "as a warning"),
        (DROPPED, False, "first"),
        (DROPPED, True, "not"),
        (SkillShown("dropped", "whole"), False, "not"),
        (UNUSED, False, "not"),
        (None, False, "not"),
    ],
)
def test_a_loss_comes_first_only_when_it_may_explain_the_result(tmp_path, shown, passes, said):
    result = StoredRun(tmp_path).play(scenario("a"), passes=passes).save()
    data = run_json(replace(result, trials=(replace(result.trials[0], shown=shown),)))
    assert data["summary"].startswith("With `claude`") == (said == "first")
    assert len(data["warnings"]) == (said != "not")


@pytest.mark.parametrize(
    ("turns", "shown"),
    [
        ([{"a": UNUSED}, {"a": CUT}, {"a": WHOLE}], WHOLE),
        ([{"a": WHOLE, "b": CUT}], CUT),
        ([{"a": WHOLE, "b": DROPPED}], SkillShown("dropped", "whole")),
        ([{"distractor": CUT}], None),
    ],
)
def test_a_trial_takes_each_skills_best_turn_and_the_worst_skill(turns, shown):
    assert shown_in_trial([Reply(skills_shown=turn) for turn in turns], ["a", "b"]) == shown
