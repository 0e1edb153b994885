"""What a scenario's checks, taken together, say about the kind of test that it is."""

from eval_sandbox.checks.registry import is_about_the_skill, needs
from eval_sandbox.checks.skills import wanted_skills
from eval_sandbox.model.scenario import Scenario


def should_trigger(scenario: Scenario) -> bool | None:
    """Tell whether a trigger test wants the skill to load; `None` for any other scenario.

    A trigger test is one message whose only checks ask which skills loaded.
    """
    steps = scenario.graded_steps
    checks = [check for step in steps for check in step.checks]
    if (
        sum(step.max_turns for step in scenario.steps) != 1
        or scenario.invoke
        or any(step.criteria for step in steps)
        or any(needs(check) != "skills" for check in checks)
    ):
        return None
    for check in checks:
        required, forbidden = wanted_skills(check, scenario)
        if scenario.installed_name in (*required, *forbidden):
            return scenario.installed_name in required
    return None


def is_compared(scenario: Scenario) -> bool:
    """Tell whether the arms can be compared: some check or criterion is not about the skill."""
    return (
        scenario.ungraded
        or scenario.budget is not None
        or any(
            step.criteria or not all(map(is_about_the_skill, step.checks))
            for step in scenario.graded_steps
        )
    )
