"""Runs made from bare scores, for what is computed after grading."""

from eval_sandbox.model.grade import Grade, Outcome
from eval_sandbox.model.moves import PlayerInfo
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Options, PreparedScenario, Run, RunResult, Trial, TrialKey
from eval_sandbox.model.scenario import Check, Scenario, Step, Subject


def outcome(score):
    if score is None:
        return Outcome("error", "outage", None)
    if score < 0.7:
        return Outcome("fail", "criteria", score)
    return Outcome("warn", "criteria", score) if score < 0.85 else Outcome("pass", None, score)


def scored(table, agent="agent", scenarios=None, **options):
    """`table` is {scenario: {arm: scores}}, where a score of `None` is an error.

    `scenarios` gives further fields of each scenario, by its id.
    """
    cases, trials = [], []
    for index, (name, arms) in enumerate(table.items()):
        fields = {
            "subject": Subject("greet", "/greet"),
            "checks": (Check("output.contains", {"text": "Ahoy"}),),
            **(scenarios or {}).get(name, {}),
        }
        scenario = Scenario(name, f"{name}.yaml", (Step("ask", "Hello"),), **fields)
        digests = {arm: None if arm == "without" else arm for arm in arms}
        cases.append(PreparedScenario(scenario, name, "fixture", digests, (agent,)))
        trials += [
            Trial(
                f"{name}-{arm}-{number}",
                TrialKey(index, agent, arm, number),
                scenario.skill_name,
                name,
                Grade(outcome(score), outcome(score)),
            )
            for arm, scores in arms.items()
            for number, score in enumerate(scores, 1)
        ]
    options.setdefault("trials", max((trial.trial_key.number for trial in trials), default=1))
    players = {agent: PlayerInfo(agent)}
    run = Run("run", "", "0", Options((agent,), **options), tuple(cases), players, "copy")
    return RunResult(run, "", tuple(trials))


def amended(run_result, fields_of):
    """The same run, with the fields that `fields_of(trial)` gives set on each trial."""
    return replace(run_result, trials=tuple(replace(t, **fields_of(t)) for t in run_result.trials))
