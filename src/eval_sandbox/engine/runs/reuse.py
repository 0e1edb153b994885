"""`--reuse`: takes over the trials of an earlier run for which nothing has changed."""

import shutil

from eval_sandbox.engine.context.plan import Plan
from eval_sandbox.engine.inputs.trial_inputs import (
    run_settings,
    stored_inputs,
    stored_player_inputs,
)
from eval_sandbox.engine.trials.results import entry_for, tested_in
from eval_sandbox.grading.score import decide_checks, judge_can_matter, overriding_outcome
from eval_sandbox.model.evidence import Tested
from eval_sandbox.model.record import digest_of, dumps, replace
from eval_sandbox.model.run import Run, Trial, TrialKey
from eval_sandbox.store.files import write_whole
from eval_sandbox.store.runs import GRADE, RunStore


def take_over(store: RunStore, run: Run, source_id: str) -> list[Trial]:
    """Copy the trials whose inputs are the same, each at most once. Errors are not copied."""
    source, plan = store.run_result(source_id), Plan(run)
    compared = run.options.baseline or run.options.against is not None
    offered = {
        _identity(source.run, trial.trial_key, store.evidence(source_id, trial.id).tested): trial
        for trial in source.trials
        if "error" not in (trial.grade.outcome.verdict, compared and trial.grade.comparable.verdict)
        and source.run.cases[trial.trial_key.case].static is None
        and not (compared and _lacks_scores(store, source.run, trial))
    }
    taken = []
    for trial_key in plan.trial_keys():
        folder = store.trial_folder(run.id, plan.trial_id(trial_key))
        tested = tested_in(run, trial_key)
        old = offered.pop(_identity(run, trial_key, tested), None)
        # Nothing says that the host AI of today is that of the earlier run.
        known = all(player.abilities.isolated for player in tested.players.values())
        if old and known and not (folder / GRADE).exists():
            old_folder = store.trial_folder(source_id, old.id)
            shutil.copytree(old_folder, folder, ignore=lambda *_: [GRADE], dirs_exist_ok=True)
            origin = old.reused_from or source_id
            taken.append(
                replace(
                    old,
                    id=folder.name,
                    trial_key=trial_key,
                    reused_from=origin,
                    tokens_spent=0,
                    cost_spent=0,
                )
            )
            write_whole(folder / GRADE, dumps(taken[-1]).encode())
    if taken:
        store.seal(run.id, [entry_for(store, run, trial) for trial in taken])
    return taken


def _lacks_scores(store: RunStore, run: Run, trial: Trial) -> bool:
    """Tell whether a run with one arm spared the Judge a trial whose scores a comparison needs."""
    if all(criterion.judged is not None for criterion in trial.grade.criteria):
        return False
    scenario, evidence = run.cases[trial.trial_key.case].scenario, store.evidence(run.id, trial.id)
    is_judged = not overriding_outcome(scenario, evidence)
    return is_judged and judge_can_matter(decide_checks(scenario, evidence), compared=True)


def _identity(run: Run, trial_key: TrialKey, tested: Tested) -> str:
    """Hash a trial's place and inputs. `tested` has its players, who may change on a resume."""
    case = run.cases[trial_key.case]
    players = {role: (p.name, stored_player_inputs(p)) for role, p in tested.players.items()}
    inputs = [stored_inputs(case, trial_key.arm), run_settings(run), tested.sandbox, players]
    place = [case.scenario.skill_name, case.scenario.id, trial_key.arm, trial_key.number]
    return digest_of([place, inputs])
