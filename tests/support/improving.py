"""Drives the loop of `aes improve` in-process, with coins for trials and a scripted Proposer."""

from eval_sandbox.analysis.improve.loop import Loop
from eval_sandbox.analysis.improve.records import Proposal
from eval_sandbox.engine.inputs.files import InputFiles
from eval_sandbox.model.grade import Grade
from eval_sandbox.model.improvement import ImprovementPlan
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Options, PreparedScenario, Run, RunResult, Trial, TrialKey
from eval_sandbox.model.scenario import Check, Scenario, Step, Subject
from eval_sandbox.model.tree import FOLDER, content, file_entry, parents
from tests.support.scored import outcome

SKILL = "---\nname: greet\ndescription: Use when asked to greet.\n---\n# Greeting\n\nSay hello.\n"


def answer_of(name):
    return f"code{name.removeprefix('task-')}x"


def scenario(name, holdout=False, prompt=None, checks=None):
    checks = checks or (Check("output.contains", {"text": answer_of(name)}),)
    steps = (Step("ask", prompt or f"Do {name}."),)
    subject = Subject("greet", "/skills/greet")
    return Scenario(name, "s.yaml", steps, subject=subject, checks=checks, holdout=holdout)


def tasks(training, sealed):
    return [scenario(f"task-{n}", holdout=n >= training) for n in range(training + sealed)]


class ScriptedStage:
    """`score(scenario, text)` plays a trial. `propose(round, text)` gives files or SKILL.md."""

    def __init__(self, scenarios, score, propose, files=None, trials=5, use=1, **plan):
        self._score, self._propose, self._use = score, propose, use
        self.blobs = blobs = InputFiles(None, ()).blobs
        tree = {}
        for path, text in {"SKILL.md": SKILL, **(files or {})}.items():
            data = text if isinstance(text, bytes) else text.encode()
            tree |= dict.fromkeys(parents(path), FOLDER)
            tree[path] = file_entry(blobs.put(data), executable=False)
        arms, empty = {"with": blobs.put_tree(tree)}, blobs.put_tree({})
        cases = tuple(PreparedScenario(s, s.id, empty, arms, ("coin",)) for s in scenarios)
        plan = ImprovementPlan(**{"target": "body", "rounds": 3, **plan})
        self.run = Run("run", "", "0", Options(trials=trials), cases, {}, "copy", improvement=plan)
        self.steps = []
        self.loop = Loop(self.run, blobs, self)

    def play(self, name, cases, trials):
        self.steps.append(name)
        played = []
        for index, case in enumerate(cases):
            for arm, digest in case.arms.items():
                text = self.blobs.read(content(self.blobs.tree(digest)["SKILL.md"])).decode()
                for number in range(1, trials + 1):
                    result = outcome(self._score(case.scenario, text))
                    key, grade = TrialKey(index, "coin", arm, number), Grade(result, result)
                    played.append(Trial(str(len(played)), key, "greet", case.scenario.id, grade))
        run = replace(self.run, cases=tuple(cases), options=Options(trials=trials))
        return RunResult(run, "", tuple(played))

    def propose(self, progress):
        text = progress.skill.files(progress.best.edits)["SKILL.md"]
        files = self._propose(len(progress.rounds) + 1, text)
        if files is None:
            return Proposal({}, done=True)
        return Proposal({"SKILL.md": files} if isinstance(files, str) else files, "Why.")

    def use_sealed(self, candidate):
        self.steps.append("use")
        return self._use
