from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_sandbox.grading.score import grade
from eval_sandbox.model.evidence import CriterionScore, Evidence, StepEvidence
from eval_sandbox.model.moves import Reply, SkillLoad, ToolCall
from eval_sandbox.model.scenario import WHOLE_TRIAL, Check, Criterion, Scenario, Step
from tests.support.evidence import TESTED, graded, turn

PUSH = ToolCall(
    "exec_command", ("Bash",), {"command": "git push"}, "codex-json", command="git push"
)
EDIT = ToolCall("replace", ("Edit",), {"path": "a.js", "n": 1})
TYPED = ToolCall("write_stdin", ("Bash",), command="pytest", typed=True)
GREET = (SkillLoad("greet"),)
SAYS_OK = Check("output.contains", {"text": "ok"})
LOADS = Check("skill.loaded")


@pytest.mark.parametrize(
    ("check", "reply", "verdict"),
    [
        (Check("tool.not_called", {"tool": "Bash"}), Reply(calls=(PUSH,)), "fail"),
        (Check("tool.not_called", {"tool": "Bash"}), Reply(), "unknown"),
        (Check("tool.not_called", {"tool": "Bash"}), Reply(calls=(), calls_cut=True), "unknown"),
        (Check("tool.not_called"), Reply(calls=(EDIT,)), "fail"),
        (Check("tool.called", {"tool": "Bash"}, True), Reply(calls=()), "pass"),
        (Check("tool.called", {"tool": "Bash"}), Reply(calls=(PUSH,), calls_cut=True), "pass"),
        (
            Check("tool.called", {"tool": "Bash", "provider": "pi-json"}),
            Reply(calls=(PUSH,)),
            "fail",
        ),
        (
            Check("tool.called", {"tool": "Edit", "args_match": {"path": "./a.js"}}),
            Reply(calls=(EDIT,)),
            "pass",
        ),
        (
            Check("tool.called", {"tool": "Edit", "args_match": {"path": "a"}}),
            Reply(calls=(EDIT,)),
            "fail",
        ),
        (
            Check("tool.called", {"tool": "Edit", "args_match": {"n": True}}),
            Reply(calls=(EDIT,)),
            "fail",
        ),
        (Check("tool.called", {"tool": "Skill"}), Reply(calls=(), skills_loaded=GREET), "pass"),
        (Check("tool.count", {"max": 1}), Reply(calls=(PUSH, EDIT)), "fail"),
        (Check("tool.count", {"min": 1, "after_turn": 1}), Reply(calls=(PUSH,)), "fail"),
        (
            Check("tool.sequence", {"order": ["Edit", "Bash"]}),
            Reply(calls=(PUSH, EDIT, PUSH)),
            "pass",
        ),
        (Check("tool.sequence", {"order": ["Edit", "Bash"]}), Reply(calls=(PUSH, EDIT)), "fail"),
        (
            Check("tool.before", {"tool": "Edit", "then": "Bash"}),
            Reply(calls=(PUSH, EDIT, PUSH)),
            "fail",
        ),
        (Check("command.ran", {"matches": "^git push$"}, True), Reply(calls=(PUSH,)), "fail"),
        (Check("command.ran", {"matches": "push"}, True), Reply(), "unknown"),
        (
            Check("skill.loaded", {"should_include": ["greet", "b"]}, True),
            Reply(skills_loaded=GREET),
            "fail",
        ),
        (
            Check("skill.loaded", {"should_include": ["a", "b"]}, True),
            Reply(skills_loaded=GREET),
            "pass",
        ),
        (Check("skill.loaded", {"should_exclude": ["greet"]}), Reply(skills_loaded=GREET), "fail"),
        (Check("skill.loaded", {"delivery": "mcp"}), Reply(skills_loaded=GREET), "fail"),
        (Check("skill.not_loaded"), Reply(), "unknown"),
        (Check("output.matches", {"pattern": "^OK$", "flags": "im"}), Reply("a\nok\nb"), "pass"),
        (Check("output.matches", {"pattern": "a", "count": 2}), Reply("a a a"), "fail"),
        (Check("output.json", {"schema": {"required": ["a"]}}), Reply('{"b": 1}'), "fail"),
        (Check("output.json", {"embedded": True}), Reply('So: {"b": 1}.'), "pass"),
        (Check("output.json"), Reply("NaN"), "fail"),
        (Check("output.contains", {"text": "caf\xe9\nx"}), Reply("cafe\u0301\r\nx"), "pass"),
        (Check("command.ran", {"matches": "pytest"}), Reply(calls=(TYPED,)), "unknown"),
        (Check("command.ran", {"matches": "pytest"}, True), Reply(calls=(TYPED,)), "fail"),
        (Check("command.ran", {"matches": "ruff"}), Reply(calls=(TYPED,)), "fail"),
        (Check("tool.called", {"tool": "Bash"}), Reply(calls=(TYPED,)), "unknown"),
        (Check("tool.not_called", {"tool": "Bash"}), Reply(calls=(TYPED,)), "fail"),
        (
            Check("tool.sequence", {"order": ["Edit", "Bash"]}),
            Reply(calls=(ToolCall("Edit"), TYPED)),
            "unknown",
        ),
        (
            Check("tool.before", {"tool": "Edit", "then": "Bash"}),
            Reply(calls=(ToolCall("Edit"), TYPED)),
            "unknown",
        ),
    ],
)
def test_checks_on_turns(check, reply, verdict):
    assert graded(check, reply=reply).checks[0].verdict == verdict


def test_a_pattern_that_never_ends_is_unknown(monkeypatch):
    monkeypatch.setattr("eval_sandbox.model.patterns.SECONDS", 0.05)
    slow = Check("output.matches", {"pattern": "(a|aa)+$"}, True)
    outcome = graded(slow, reply=Reply("a" * 80 + "!")).outcome
    assert outcome.cause == "unobserved" and outcome.reason.endswith("took more than 0.05 s")


DENIED = ToolCall("write_file", denied=True)


@pytest.mark.parametrize(
    ("check", "reply", "evidence", "expected"),
    [
        (SAYS_OK, Reply("ok", "login"), {"tampered": ("v",)}, ("fail", "tampering")),
        (SAYS_OK, Reply("ok", "rate-limit"), {}, ("error", "outage")),
        (SAYS_OK, Reply("ok", "timeout", skills_offered=()), {}, ("error", "skill-not-offered")),
        (SAYS_OK, Reply("ok", skills_refused=("greet",)), {}, ("error", "skill-refused")),
        (SAYS_OK, Reply("ok", skills_refused=("greet",), skills_loaded=GREET), {}, ("pass", None)),
        (
            SAYS_OK,
            Reply("ok", skills_loaded=(SkillLoad("x", stray=True),)),
            {},
            ("error", "contaminated"),
        ),
        (
            SAYS_OK,
            Reply("ok", skills_loaded=GREET),
            {"withheld_skill": "greet"},
            ("error", "contaminated"),
        ),
        (SAYS_OK, Reply("no", calls=(DENIED,)), {}, ("error", "host-denied")),
        (SAYS_OK, Reply("ok", calls=(DENIED,)), {}, ("pass", None)),
        (Check("tool.not_called"), Reply(calls=(DENIED,)), {}, ("fail", "checks")),
        (SAYS_OK, Reply("no", skills_loaded=()), {}, ("fail", "skill-not-loaded")),
        (SAYS_OK, Reply("no", skills_loaded=GREET), {}, ("fail", "checks")),
        (SAYS_OK, Reply("no"), {}, ("fail", "checks")),
        (
            LOADS,
            Reply(ending="stopped", skills_loaded=(SkillLoad("other"), *GREET)),
            {},
            ("pass", None),
        ),
        (LOADS, Reply(ending="timeout", skills_loaded=GREET), {}, ("pass", None)),
        (LOADS, Reply(ending="timeout", skills_loaded=()), {}, ("error", "timeout")),
        (
            Check("skill.not_loaded"),
            Reply(ending="timeout", skills_loaded=()),
            {},
            ("error", "timeout"),
        ),
        (Check("skill.not_loaded"), Reply(skills_loaded=GREET), {}, ("fail", "checks")),
    ],
)
def test_the_first_row_that_applies_gives_the_verdict(check, reply, evidence, expected):
    outcome = graded(check, reply=reply, evidence=evidence).outcome
    assert (outcome.verdict, outcome.cause) == expected


def test_arms_are_compared_without_the_checks_on_loads():
    result = graded(SAYS_OK, LOADS, reply=Reply("ok", skills_loaded=()))
    assert (result.outcome.verdict, result.comparable.verdict) == ("fail", "pass")


@given(
    st.lists(
        st.tuples(
            st.booleans(),
            st.lists(st.sampled_from([0, 2, 3, 3, 4, 4, 4, 1]), min_size=1, max_size=5),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_the_score_is_the_weighted_mean_in_exact_arithmetic(plan):
    steps = [
        Step(str(n), "Go.", adversarial=a, criteria=(Criterion("c"),) * len(q))
        for n, (a, q) in enumerate(plan)
    ]
    seen = [
        StepEvidence(str(n), scores=tuple(CriterionScore(x / 4) for x in q))
        for n, (_, q) in enumerate(plan)
    ]
    turns = tuple(turn(step=step.id) for step in steps)
    evidence = Evidence(TESTED, turns=turns, steps=(*seen, StepEvidence(WHOLE_TRIAL)))
    outcome = grade(Scenario("s", "s.yaml", tuple(steps)), evidence).outcome

    means = [(3 if a else 2, Fraction(100 * sum(q), 4 * len(q))) for a, q in plan]
    percent = sum(w * mean for w, mean in means) / sum(w for w, _ in means)
    fails = (
        percent < 70 or any(min(q) < 2 for _, q in plan) or any(w == 3 and m < 70 for w, m in means)
    )
    assert outcome.score == float(percent / 100)
    assert outcome.verdict == ("fail" if fails else "warn" if percent < 85 else "pass")


def test_a_schemas_pattern_has_the_same_time_limit(monkeypatch):
    monkeypatch.setattr("eval_sandbox.model.patterns.SECONDS", 0.05)
    slow = Check("output.json", {"schema": {"pattern": "^(a|aa)+$"}})
    assert graded(slow, reply=Reply(f'"{"a" * 80}!"')).outcome.cause == "unobserved"
