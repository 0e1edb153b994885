"""Stores a run from made-up evidence, graded for real, for tests of what reads runs."""

import io
from collections import Counter

from eval_sandbox.grading.score import grade
from eval_sandbox.model import evidence as seen
from eval_sandbox.model.moves import Abilities, PlayerInfo, Reply, ToolCall, total_usage
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Options, PreparedScenario, Run, Trial, TrialKey
from eval_sandbox.model.scenario import WHOLE_TRIAL, Check, Criterion, Scenario, Step, Subject
from eval_sandbox.store.runs import RunStore, State

VERIFIER = Check("verifier.succeeds", {"run": "./verify.sh"}, line=7)
SEES_ALL = Abilities(tools=True, skills=True, usage=True)


def scenario(name, prompt="Do it.", skill="greet", checks=(VERIFIER,), **fields):
    steps = fields.pop("steps", (Step("prompt", prompt),))
    own = Subject(skill, f"/skills/{skill}")
    return Scenario(name, f"{name}.yaml", steps, subject=own, checks=checks, **fields)


class StoredRun:
    def __init__(self, out, abilities=SEES_ALL, **options):
        self.store, self.abilities, self.options = RunStore(out), abilities, options
        self.store.create()
        self.scenarios, self.played, self.numbers = {}, [], Counter()

    def play(
        self,
        scenario,
        reply="Done.",
        *,
        passes=True,
        printed="",
        agent="claude",
        arm="with",
        changes=(),
        marks=None,
        shown=(),
        reused_from=None,
        **fields,
    ):
        """One trial. `passes` and `printed` are the verifier's; `fields` are the evidence's."""
        reply = Reply(reply) if isinstance(reply, str) else reply
        ran = seen.Execution(("./verify.sh",), 0 if passes else 1, printed)
        looks = (seen.Observation(seen.observation_key(VERIFIER), ran),)
        step = scenario.steps[0]
        fields.setdefault("turns", (seen.Turn(step.id, "user", step.prompt, False, reply),))
        evidence = seen.Evidence(
            seen.Tested("5" * 64, None, "f" * 64, "bwrap", {"doer": self._player(agent)}),
            steps=(
                *(seen.StepEvidence(step.id) for step in scenario.steps),
                seen.StepEvidence(WHOLE_TRIAL, changes, looks, shown, marks),
            ),
            **fields,
        )
        case, _ = self.scenarios.setdefault(scenario.id, (len(self.scenarios), scenario))
        self.numbers[case, agent, arm] += 1
        usage = total_usage(turn.reply.usage for turn in evidence.turns)
        trial = Trial(
            f"{len(self.played)}-{arm}",
            TrialKey(case, agent, arm, self.numbers[case, agent, arm]),
            scenario.skill_name,
            scenario.id,
            grade(scenario, evidence),
            output=reply.text,
            changes=tuple(replace(change, diff="") for change in changes),
            skills_loaded=tuple(load.skill for load in reply.skills_loaded or ()),
            usage=usage,
            tokens_spent=usage.total if usage else 0,
            cost_spent=usage and usage.cost,
            seconds=reply.seconds,
            reused_from=reused_from,
        )
        self.played.append((trial, evidence))
        return self

    def save(self, **state):
        """Its standing, read back from the store."""
        agents = tuple(dict.fromkeys(agent for _, agent, _ in self.numbers))
        arms = {arm: None if arm == "without" else "a" * 64 for _, _, arm in self.numbers}
        options = Options(agents, trials=max(self.numbers.values()), **self.options)
        cases = tuple(
            PreparedScenario(one, "d", "f", arms, agents) for _, one in self.scenarios.values()
        )
        players = {agent: self._player(agent) for agent in agents}
        created = "2030-01-02T03:04:05Z"
        run = Run(self.store.new_id(), created, "1.0", options, cases, players, "bwrap")
        self.store.add_run(run)
        for trial, evidence in self.played:
            self.store.trial_folder(run.id, trial.id).mkdir()
            self.store.add_trial(run.id, trial, evidence)
        self.store.save_state(run.id, State(**state))
        self.store.seal(run.id, [{"kind": "run", "files": self.store.run_digest(run.id)}])
        return self.store.run_result(run.id)

    def _player(self, agent):
        return PlayerInfo(agent, self.abilities)


HOSTILE = (
    '</script><b id="x">x</b><!-- " \x1b[31mred\x1b]0;title\x07 \x00 \udc80 \u202e '
    "[bold]rich[/] :smile: <img src=x onerror=alert(1)> [link](//a.invalid) @octocat | ``` ]]>"
)
SHOWN = (
    '</script><b id="x">x</b><!-- " \\x1b[31mred\\x1b]0;title\\x07 \\x00 \\udc80 \\u202e '
    "[bold]rich[/] :smile: <img src=x onerror=alert(1)> [link](//a.invalid) @octocat | ``` ]]>"
)
"""`HOSTILE` as every output must show it."""


def hostile_run(out):
    """A failed trial with `HOSTILE` wherever a user, an agent or a Judge can put text."""
    criteria = (Criterion(HOSTILE),)
    task = scenario(HOSTILE, HOSTILE, skill=HOSTILE, title=HOSTILE, criteria=criteria)
    call = ToolCall(HOSTILE, args={HOSTILE: HOSTILE}, result=HOSTILE)
    run = StoredRun(out)
    for arm in ("with", "without"):
        run.play(
            task,
            Reply(HOSTILE, calls=(call,)),
            passes=False,
            printed=HOSTILE,
            agent=HOSTILE,
            arm=arm,
            changes=(seen.Change(HOSTILE, "create", f"+{HOSTILE}"),),
            marks=(seen.CriterionScore(0.25, HOSTILE, HOSTILE),),
        )
    return run.store, run.save(notes=(HOSTILE,))


class Terminal(io.StringIO):
    def isatty(self):
        return True
