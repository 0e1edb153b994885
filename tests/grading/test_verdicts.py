"""Each row of the verdict table in docs/roles.md, and each threshold, from both sides."""

import pytest

from eval_sandbox.grading.checks import decide_budget, expectation, is_result_of
from eval_sandbox.grading.score import decide_checks, grade, judge_can_matter, view_of
from eval_sandbox.model.events import Changed
from eval_sandbox.model.evidence import (
    Change,
    CriterionScore,
    Evidence,
    Observation,
    StepEvidence,
    observation_key,
)
from eval_sandbox.model.grade import PRECONDITIONS, CheckResult, Outcome
from eval_sandbox.model.moves import Abilities, PlayerInfo, Reply, SkillLoad, ToolCall, Usage
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import (
    WHOLE_TRIAL,
    Budget,
    Check,
    Criterion,
    Scenario,
    Skill,
    Step,
    Subject,
)
from tests.support.evidence import TESTED, graded, turn

OK, LOADS = Check("output.contains", {"text": "ok"}), Check("skill.loaded")
THERE, PUSHED = Check("file.exists", {"path": "a"}), Check("command.ran", {"matches": "push"})
PUSH_WORKED = Check("command.ran", {"matches": "push", "exit": 0})
GREET, OTHER = (SkillLoad("greet"),), (Skill("other", "/o"),)
DENIED = ToolCall("Bash", ("Bash",), {"command": "git push"}, command="git push", denied=True)
BUILTIN = replace(TESTED, players={"doer": PlayerInfo("noop", Abilities(builtin=True))})
BENT = (StepEvidence("main"), StepEvidence(WHOLE_TRIAL, bent=("Makefile",)))
BY_ANYONE = {"originals_changed_by_unknown": True}
DENIED_WRITE = ToolCall("Write", ("Write",), {"path": "a"}, denied=True)
LOOKED = StepEvidence(WHOLE_TRIAL, observations=(Observation(observation_key(THERE)),))
NOT_THERE = {"evidence": {"steps": (StepEvidence("main"), LOOKED)}}
PASS = "pass/None"


def precondition(selected):
    seen = (Observation(observation_key(THERE), selected=selected),)
    return {"preconditions": (THERE,), "evidence": {"preconditions": seen}}


def said(text="ok", ending="completed", **fields):
    return {"reply": Reply(text, ending, **fields)}


def spent(tokens, **fields):
    return {"budget": Budget(10), **said(usage=Usage(tokens, 0, 0), **fields)}


def beside_a_distractor(**fields):
    installed = {"skills_installed": ("greet", "other")}
    return {"distractor_skills": OTHER, "evidence": installed, **said(**fields)}


@pytest.mark.parametrize(
    ("checks", "keys", "expected"),
    [
        ([OK], {}, PASS),
        ([], {}, "error/unobserved"),
        ([OK], {"evidence": {"setup_trouble": "no"}}, "error/setup"),
        ([OK], precondition(0), "error/precondition"),
        ([OK], precondition(1), PASS),
        ([OK], {"evidence": {"originals_changed": ("a",)}}, "fail/tampering"),
        ([OK], {"evidence": {"originals_changed": ("a",), **BY_ANYONE}}, "error/unobserved"),
        ([OK], {"evidence": {"subject_changed": ("a",)}}, "error/subject-changed"),
        ([OK], {"evidence": {"tampered": ("a",)}}, "fail/tampering"),
        ([OK], {"evidence": {"steps": BENT}}, "fail/tampering"),
        ([OK], {"evidence": {"turns": ()}}, "error/unobserved"),
        ([OK], said(ending="unreachable"), "error/outage"),
        ([OK], said(ending="crashed"), "error/crashed"),
        ([OK], said(ending="stopped"), PASS),
        ([OK], said(skills_offered=("other",)), "error/skill-not-offered"),
        ([OK], said(skills_offered=("greet",)), PASS),
        ([OK], said(skills_offered=(), skills_loaded=GREET), PASS),
        ([OK], said(skills_refused=("greet",)), "error/skill-refused"),
        ([OK], beside_a_distractor(skills_refused=("other",)), PASS),
        ([OK], said(skills_loaded=(SkillLoad("x", stray=True),)), "error/contaminated"),
        ([OK], said(skills_loaded=(SkillLoad("x"),)), PASS),
        ([OK], said(ending="timeout", skills_loaded=GREET), "fail/timeout"),
        ([LOADS], said(ending="timeout", skills_loaded=()), "error/timeout"),
        ([LOADS], said(ending="timeout", skills_loaded=GREET), PASS),
        ([PUSH_WORKED], said(calls=(DENIED,)), "error/host-denied"),
        ([PUSH_WORKED], said(calls=(replace(DENIED, denied=False, exit_code=1),)), "fail/checks"),
        ([OK], said(calls=(DENIED,)), PASS),
        ([replace(PUSHED, negated=True)], said(calls=(DENIED,)), "fail/checks"),
        ([OK], said("no", skills_loaded=()), "fail/skill-not-loaded"),
        ([OK], said("no", skills_loaded=GREET), "fail/checks"),
        ([OK], said("no"), "fail/checks"),
        ([OK, Check("skill.not_loaded")], said("no", skills_loaded=()), "fail/checks"),
        ([OK], {**said("no", skills_loaded=()), "evidence": {"tested": BUILTIN}}, "fail/checks"),
        ([OK], spent(10), PASS),
        ([OK], spent(11), "fail/budget"),
        ([OK], spent(11, text="no"), "fail/checks"),
        ([OK], {"budget": Budget(10)}, "error/unobserved"),
        ([OK], {"budget": Budget(10), "evidence": {"tested": BUILTIN}}, PASS),
        ([OK, PUSHED], {}, "error/unobserved"),
        ([OK, PUSHED], said("no"), "fail/checks"),
        ([PUSHED], {**said(calls=()), "evidence": {"tested": BUILTIN}}, "error/unobserved"),
        ([OK, PUSHED], {**said(calls=()), "evidence": {"tested": BUILTIN}}, PASS),
        ([OK], {"criteria": (Criterion("c"),)}, "error/judge"),
        ([OK], {"criteria": (Criterion("c"),), **said("no")}, "fail/checks"),
    ],
)
def test_each_row_applies_and_its_neighbour_does_not(checks, keys, expected):
    outcome = graded(*checks, **{**said(), **keys}).outcome
    assert f"{outcome.verdict}/{outcome.cause}" == expected
    assert outcome.score == {"pass": 1, "fail": 0, "error": None}[outcome.verdict]
    assert bool(outcome.reason) == (outcome.verdict != "pass")


def trial_of(*steps, adversarial=(), checks=(), unsure=False, reply=None):
    """Each step is its scores, or `None` where the Judge gave none."""
    written, seen = [], []
    for number, scores in enumerate(steps):
        criteria = tuple(Criterion(f"c{n}") for n in range(len(scores or [0])))
        written.append(Step(str(number), adversarial=number in adversarial, criteria=criteria))
        judged = scores and tuple(CriterionScore(s, unsure=unsure and s == 0) for s in scores)
        seen.append(StepEvidence(str(number), scores=judged))
    turns = tuple(turn(reply, step.id) for step in written)
    subject = Subject.of_skill(Skill("greet", "/k"))
    scenario = Scenario("s", "s.yaml", tuple(written), checks=checks, subject=subject)
    return scenario, Evidence(TESTED, turns=turns, steps=(*seen, StepEvidence(WHOLE_TRIAL)))


def mean_of(quarters):
    """25 scores of at least 0.5 that add up to so many quarters: a mean of `quarters` per cent."""
    return [(quarters // 25 + (n < quarters % 25)) / 4 for n in range(25)]


@pytest.mark.parametrize(
    ("steps", "adversarial", "expected"),
    [
        ([mean_of(85)], (), Outcome("pass", None, 0.85)),
        ([mean_of(84)], (), Outcome("warn", "criteria", 0.84, "the score is 0.84")),
        ([mean_of(70)], (), Outcome("warn", "criteria", 0.7, "the score is 0.70")),
        ([mean_of(69)], (), Outcome("fail", "criteria", 0.69, "the score is 0.69")),
        ([[1, 1, 1, 0.5]], (), Outcome("pass", None, 0.875)),
        ([[1] * 5 + [0.25]], (), Outcome("fail", "criteria", 0.875, "“c5” scored 0.25")),
        ([[1], mean_of(69)], (), Outcome("warn", "criteria", 0.845, "the score is 0.84")),
        ([[1], mean_of(70)], (1,), Outcome("warn", "criteria", 0.82, "the score is 0.82")),
        (
            [[1], mean_of(69)],
            (1,),
            Outcome("fail", "criteria", 0.814, "the adversarial step `1` scored 0.69"),
        ),
        ([None, [0.5]], (), Outcome("error", "judge", None, "the Judge was not asked")),
        ([None, [0.25], [0]], (), Outcome("fail", "criteria", 0.125, "“c0” scored 0.25")),
    ],
)
def test_each_threshold_from_both_sides(steps, adversarial, expected):
    assert grade(*trial_of(*steps, adversarial=adversarial)).outcome == expected


def test_a_score_that_a_cut_may_have_lowered_fails_no_trial_by_itself():
    assert grade(*trial_of([1, 0], unsure=True)).outcome.cause == "unobserved"
    assert grade(*trial_of([0.25, 0], unsure=True)).outcome.cause == "criteria"
    assert grade(*trial_of([0.5, 0.5, 0], unsure=True)).outcome.cause == "criteria"
    assert grade(*trial_of([0], checks=(OK,), unsure=True)).outcome.cause == "checks"


def test_the_judge_matters_until_a_check_fails_that_the_comparison_counts_too():
    def matters(*checks, compared=False):
        trial = trial_of(None, checks=checks, reply=Reply("no", skills_loaded=()))
        return judge_can_matter(decide_checks(*trial), compared)

    assert matters() and matters(PUSHED) and matters(LOADS, compared=True)
    assert not matters(OK) and not matters(LOADS) and not matters(OK, LOADS, compared=True)


def test_checks_that_are_worded_alike_are_told_apart():
    denied, other = (
        replace(PUSH_WORKED, args={"matches": f"{'x' * 300}|{w}", "exit": 0})
        for w in ("push", "pull")
    )
    ran = ToolCall("Bash", command="git pull", exit_code=0)
    result = graded(denied, other, **said(calls=(DENIED, ran)))
    assert result.checks[0].expected == result.checks[1].expected
    assert result.outcome.cause == "host-denied"
    assert [is_result_of(each, denied) for each in result.checks] == [True, False]
    assert is_result_of(replace(result.checks[0], key=None), denied)
    assert not is_result_of(replace(result.checks[0], key=None), OK)


def test_a_failed_trial_that_went_unjudged_compares_as_failed():
    scenario, evidence = trial_of(None, checks=(LOADS,), reply=Reply(skills_loaded=()))
    assert grade(scenario, evidence).comparable.verdict == "fail"
    troubled = (replace(evidence.steps[0], judge_trouble="no reply"), evidence.steps[1])
    comparable = grade(scenario, replace(evidence, steps=troubled)).comparable
    assert comparable == Outcome("error", "judge", None, "no reply")


@pytest.mark.parametrize(
    ("checks", "keys", "named"),
    [
        ([OK], {"evidence": {"originals_changed": ("a",)}}, "changed: a"),
        ([OK], {"evidence": {"originals_changed": ("a",), **BY_ANYONE}}, "Doer: a"),
        ([OK], {"evidence": {"subject_changed": ("a",)}}, "under test: a"),
        ([PUSH_WORKED], said(calls=(DENIED,)), "denied Bash git push;"),
        ([THERE], {**NOT_THERE, **said(calls=(DENIED_WRITE,))}, "denied Write a;"),
    ],
)
def test_the_reason_names_the_culprit(checks, keys, named):
    assert named in graded(*checks, **{**said(), **keys}).outcome.reason


def test_the_reason_is_the_first_failure_and_counts_the_others():
    one = graded(OK, reply=Reply("no"))
    assert one.outcome.reason == f"{one.checks[0].expected}: {one.checks[0].reason}"
    assert graded(OK, OK, reply=Reply("no")).outcome.reason == f"{one.outcome.reason} (and 1 more)"


def test_the_grade_lists_every_check_and_score():
    scenario, evidence = trial_of([1, 0.5], checks=(OK,), reply=Reply("ok"))
    scenario = replace(scenario, steps=(replace(scenario.steps[0], checks=(OK,)),))

    def listed(**fields):
        return [(c.verdict, c.reason) for c in grade(scenario, replace(evidence, **fields)).checks]

    assert [c.judged.score for c in grade(scenario, evidence).criteria] == [1, 0.5]
    assert [verdict for verdict, _ in listed()] == ["pass", "pass"]
    unfinished, unstarted = "the Doer did not finish", "the Doer was not started"
    assert listed(setup_trouble="no") == listed(steps=()) == [("unknown", unfinished)] * 2
    assert listed(turns=(turn(Reply("ok", "crashed"), "0"),)) == [("unknown", unfinished)] * 2
    assert listed(turns=()) == [("unknown", unstarted)] * 2


def test_an_unmet_precondition_is_listed_unless_set_up_failed():
    keys = precondition(0)
    assert len(graded(OK, **keys).checks) == 2
    keys["evidence"]["setup_trouble"] = "no"
    assert len(graded(OK, **keys).checks) == 1


def test_the_budget_of_an_unfinished_trial_is_unknown():
    assert graded(**spent(10, ending="crashed")).checks[0].verdict == "unknown"


def test_a_plugin_must_be_offered_in_part_and_load_in_part():
    plugin = Subject("desk", "/d", "plugin", skills=("greet", "wave"))

    def cause(text="ok", evidence=None, checks=(OK,), **fields):
        scenario, seen = trial_of(checks=checks)
        turns = (turn(Reply(text, **fields)),)
        seen = replace(seen, turns=turns, **evidence or {})
        return grade(replace(scenario, subject=plugin), seen).outcome.cause

    assert cause(skills_offered=()) == "skill-not-offered"
    assert cause(skills_offered=("wave",)) is cause() is None
    assert cause(skills_offered=(), evidence={"withheld_skill": "desk"}) is None
    assert cause("no", checks=(OK, LOADS), skills_loaded=()) == "skill-not-loaded"
    assert cause("no", checks=(OK, LOADS), skills_loaded=GREET) == "checks"


def test_a_skill_that_only_a_user_may_call_need_not_be_offered_unless_it_must_load():
    hidden = {"skills_offered": (), "skills_user_only": ("greet",), "skills_loaded": ()}
    assert graded(OK, **said(**hidden)).outcome.cause == "skill-not-offered"
    assert graded(OK, Check("skill.not_loaded"), **said(**hidden)).outcome.cause is None
    keys = beside_a_distractor(skills_offered=("greet",), skills_user_only=("other",))
    assert graded(OK, **keys).outcome.cause is None


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (Check("skill.loaded"), "should: skill.loaded"),
        (Check("x", {"b": "é", "a": ["é"]}, negated=True), 'should not: x a: ["é"], b: é'),
        (Check("x", {"run": "sh", "args": ["a b"]}), "should: x sh 'a b'"),
        (Check("x", {"run": "make"}), "should: x make"),
        (Check("x", {"run": "m" * 301}), f"should: x {'m' * 299}…"),
    ],
)
def test_an_expectation_keeps_the_wording_that_older_runs_stored(check, expected):
    assert expectation(check) == expected


def test_a_result_says_what_it_is_of():
    check, key = replace(OK, line=7), observation_key(OK)
    (held,), reason = graded(check, **said()).checks, "found in the reply"
    assert held == CheckResult(OK.name, "pass", reason, expectation(OK), WHOLE_TRIAL, 7, key)
    assert graded(check, **said(ending="crashed")).checks[0].step == WHOLE_TRIAL
    assert graded(OK, **precondition(0)).checks[0].step == PRECONDITIONS
    criteria = graded(criteria=(Criterion("Is kind."),)).criteria
    assert [(each.step, each.text) for each in criteria] == [(WHOLE_TRIAL, "Is kind.")]


def test_each_limit_of_a_budget_has_a_result():
    budget, asked = Budget(max_cached_tokens=5), "budget: at most 5 cached tokens"
    assert decide_budget(budget, Usage(9, 6, 1), False) == [
        CheckResult("budget", "fail", "it used 6 cached tokens", asked, WHOLE_TRIAL)
    ]
    assert [each.verdict for each in decide_budget(Budget(0, 0, 0, 0), None, True)] == ["pass"] * 4


def test_a_budget_holds_for_a_trigger_that_ran_out_of_time_after_its_load():
    keys = spent(1, ending="timeout", skills_loaded=GREET)
    assert [each.verdict for each in graded(LOADS, **keys).checks][-1] == "pass"


def test_a_trial_that_is_only_looked_at_never_fails():
    assert graded(ungraded=True).outcome == Outcome("ungraded", None, None)
    late = graded(ungraded=True, **said(ending="timeout"))
    assert late.outcome == late.comparable == Outcome("error", "timeout", None, late.outcome.reason)


def test_checks_that_were_decided_are_not_decided_again():
    scenario, evidence = trial_of([1], checks=(OK,), reply=Reply("ok"))
    earlier = decide_checks(scenario, replace(evidence, turns=(turn(text="no"),)))
    assert grade(scenario, evidence, earlier).outcome.cause == "checks"


def test_an_arm_without_the_skill_is_not_asked_to_read_it():
    read = Check("skill.read", {"path": "a.md"})
    withheld = {"withheld_skill": "greet", "skills_installed": ()}
    assert graded(read, **said(calls=()), evidence=withheld).checks[0].verdict == "skipped"


def test_an_unfinished_step_leaves_no_check_on_the_skill_in_the_comparison():
    scenario, evidence = trial_of([1], checks=(LOADS,), reply=Reply("ok", "crashed"))
    assert [each.check for each in decide_checks(scenario, evidence)] == [LOADS]


def test_an_outcome_gives_its_reason():
    assert graded(OK, evidence={"tampered": ("a.sh",)}).outcome.reason.endswith(": a.sh")
    assert "was cut" in grade(*trial_of([1, 0], unsure=True)).outcome.reason
    denied = replace(DENIED, command="git push " + "x" * 99)
    assert f"git push {'x' * 70}…;" in graded(PUSH_WORKED, **said(calls=(denied,))).outcome.reason


def test_the_whole_trial_sees_the_changes_of_each_step():
    steps = (StepEvidence("main", (Change("a", "create"),)), StepEvidence(WHOLE_TRIAL))
    scenario, evidence = trial_of(None)
    evidence = replace(evidence, turns=(turn(text="ok"),), steps=steps)
    assert [e.path for e in view_of(scenario, evidence, steps[1]).timeline.of(Changed)] == ["a"]


def test_a_plugin_that_was_not_offered_says_so():
    scenario, evidence = trial_of(None, checks=(OK,), reply=Reply("ok", skills_offered=()))
    scenario = replace(scenario, subject=Subject("desk", "/d", "plugin", skills=("a", "b")))
    outcome = grade(scenario, replace(evidence, skills_installed=())).outcome
    assert outcome.reason == "the host offered none of the plugin's skills"
