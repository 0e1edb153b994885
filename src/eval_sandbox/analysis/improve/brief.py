"""Writes the Proposer's brief from the training trials, and reads its reply."""

from collections.abc import Iterator, Sequence

from eval_sandbox.analysis.improve.loop import Progress, outcome_of
from eval_sandbox.analysis.improve.records import Proposal
from eval_sandbox.analysis.improve.sealing import prompt_mark, prompts_of
from eval_sandbox.analysis.tally import grouped
from eval_sandbox.checks.scenarios import should_trigger
from eval_sandbox.formats.skills import split_frontmatter
from eval_sandbox.grading.exhibits import StepToJudge, exhibits_of
from eval_sandbox.grading.fence import Piece, fence, fence_rule, fence_tag
from eval_sandbox.grading.replies import BadReply, parse_reply
from eval_sandbox.grading.score import view_of
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.evidence import Evidence, StepEvidence
from eval_sandbox.model.run import WITH, PreparedScenario, Run, Trial
from eval_sandbox.model.scenario import WHOLE_TRIAL, Scenario
from eval_sandbox.model.text import decode, line_ranges, listing, one_line, printable, shorten
from eval_sandbox.model.tree import FOLDER, Tree, content, subtree
from eval_sandbox.store.blobs import Blobs
from eval_sandbox.store.ledger import REVIEW
from eval_sandbox.store.reviews import reviews_of
from eval_sandbox.store.runs import RunStore

_MOST_FAILURES = 12
_MOST_COMMENTS = 50
_LONGEST_EVENT = 1_500
_TASKS = {
    "body": "Edit its body and its reference files, so that an agent that follows it does such "
    "tasks better. Leave the frontmatter exactly as it is.",
    "description": "Edit the `description` in its frontmatter, so that an agent loads it for the "
    "requests that it is meant for, and for no others. Change nothing else.",
}


def read_proposal(text: str) -> Proposal:
    reply = parse_reply(text, "proposer")
    if "files" not in reply and not reply.get("done"):
        raise BadReply('The reply has no "files".')
    reason = one_line(reply.get("reason") or "", 1_000)
    return Proposal(reply.get("files", {}), reason, bool(reply.get("done")))


def proposer_brief(progress: Progress, store: RunStore, comments: Sequence[Piece]) -> str:
    skill, best = progress.skill, progress.best
    files = skill.files(best.edits)
    tag = fence_tag([*files, *files.values()])
    shown = "\n".join(f'<{tag} file="{path}">\n{text}</{tag}>' for path, text in files.items())
    others = [path for path, entry in skill.tree.items() if entry != FOLDER and path not in files]
    if others:
        shown += f"\n\nIt also has these, which you may not edit: {listing(others, 50)}"
    sections = [
        f"You are the Proposer in a test of an agent skill. {_TASKS[progress.target]}",
        f"# The skill\n\nThis is its best version so far. {fence_rule(tag)}\n\n{shown}",
    ]
    records = {
        "How it did": list(_results(progress, store)),
        "The other skills that the agent could choose": list(_neighbours(progress)),
        "What reviewers said": list(comments),
        "Edits that were tried": [
            Piece(
                f"round {number}, {'kept' if each.kept else 'dropped'}",
                f"Reason: {each.reason}\nOutcome: {each.outcome}\n{shorten(each.diff, 6_000)}",
            )
            for number, each in enumerate(progress.rounds, 1)
        ],
    }
    for title, pieces in records.items():
        if pieces:
            fenced, tag, _ = fence(pieces)
            sections.append(f"# {title}\n\n{fence_rule(tag)}\n\n{fenced}")
    sections.append(
        f"""# Your reply

Find the cause that failures share, and mend it with one small, general edit. It will be judged \
on other scenarios, which you do not see. Of two versions that score the same the shorter wins, so \
if nothing fails, take out what is not needed. Work from this brief alone.

An edit is dropped untried if it repeats a scenario's id, its own expected values or a passage of \
it; changes a script, a test or a file outside the skill; breaks the skill's format or links; or \
takes the files above from {skill.length(best.edits):,} to more than {progress.longest:,} \
characters in all.

Reply with one JSON object and nothing else. Give each file that you change or add, whole:
{{"files": {{"{skill.main}": "the whole new text"}}, "reason": "what you changed, and why"}}
If you have nothing more to try: {{"done": true}}"""
    )
    return printable("\n\n".join(sections)) + "\n"


def _results(progress: Progress, store: RunStore) -> Iterator[Piece]:
    """Yield each scenario's scores, then the worst trial of those that did worst."""
    best, cases = progress.best, progress.best.results[0].run.cases
    played = [(result.run.id, trial) for result in best.results for trial in result.trials]
    lines, failures = [], []
    for index, own in sorted(grouped(played, lambda pair: pair[1].trial_key.case).items()):
        scenario = cases[index].scenario
        scores = [outcome_of(trial, progress.target).score for _, trial in own]
        listed = ", ".join("not judged" if s is None else f"{s:.2g}" for s in scores)
        wanted = {True: " (should load)", False: " (should not load)", None: ""}
        prompt = one_line(prompts_of(scenario), 200)
        lines.append(f"{scenario.id}{wanted[should_trigger(scenario)]}: {listed}: {prompt}")
        judged = [(score, place) for place, score in enumerate(scores) if score is not None]
        if judged and min(judged)[0] < 1:
            failures.append((sum(s for s, _ in judged) / len(judged), index, own[min(judged)[1]]))
    yield Piece("each scenario, with its trials' scores from 0 to 1", "\n".join(lines))
    for _, index, (run_id, trial) in sorted(failures, key=lambda each: each[:2])[:_MOST_FAILURES]:
        scenario = cases[index].scenario
        reason = outcome_of(trial, progress.target).reason
        faults = [f"Scenario: {scenario.id}", f"Why: {reason}", *_faults(trial)]
        yield Piece("a trial that fell short", "\n".join(faults))
        yield Piece("what happened in it", _timeline(scenario, store.evidence(run_id, trial.id)))


def _faults(trial: Trial) -> Iterator[str]:
    for check in trial.grade.checks:
        if check.verdict == "fail":
            yield f"Failed check: {check.expected}: {check.reason}"
    for criterion in trial.grade.criteria:
        if (judged := criterion.judged) and judged.score < 1:
            yield f"Scored {judged.score:.2g}: {criterion.text}: {judged.reason}"
    if trial.skills_loaded:
        yield f"Skills loaded: {', '.join(trial.skills_loaded)}"
    if shown := trial.shown:
        lost = f" (lost: {line_ranges(shown.lost_lines)})" if shown.lost_lines else ""
        yield f"The model was shown: description {shown.description}, body {shown.body}{lost}"


def _timeline(scenario: Scenario, evidence: Evidence) -> str:
    view = view_of(scenario, evidence, evidence.step(WHOLE_TRIAL) or StepEvidence(WHOLE_TRIAL))
    exhibits = exhibits_of([StepToJudge(view, (), {})]) if evidence.turns else []
    return "\n".join(f"[{e.label}] {shorten(e.text, _LONGEST_EVENT).strip()}" for e in exhibits)


def _neighbours(progress: Progress) -> Iterator[Piece]:
    if progress.target != "description":
        return
    blobs, trees = progress.skill.blobs, dict[str, Tree]()
    for case in progress.best.results[0].run.cases:
        trees |= {name: blobs.tree(digest) for name, digest in case.other_skills.items()}
        if package := case.packages.get(WITH):
            whole = blobs.tree(package.files)
            trees |= {name: subtree(whole, folder) for name, folder in package.skills.items()}
    trees.pop(progress.skill.subject.name, None)
    for tree in trees.values():
        main = next((content(entry) for p, entry in tree.items() if p.lower() == "skill.md"), None)
        yield Piece("its frontmatter", _frontmatter(main, blobs))


def _frontmatter(digest: str | None, blobs: Blobs) -> str:
    text = decode(blobs.read(digest)).replace("\r\n", "\n") if digest else ""
    return shorten(split_frontmatter(text).frontmatter or "", _LONGEST_EVENT)


def reviewers_comments(run: Run, store: RunStore) -> list[Piece]:
    """Collect what people said of this skill's trials on the training scenarios, newest first."""
    training = [case for case in run.cases if not case.scenario.holdout]
    sealed = {prompt_mark(case.scenario) for case in run.cases if case.scenario.holdout}
    by_prompt = {prompt_mark(case.scenario): case.scenario.id for case in training}
    by_digest = {(case.digest, case.fixture): case.scenario.id for case in training}

    def id_in_training(case: PreparedScenario) -> str | None:
        if case.scenario.skill_name != training[0].scenario.skill_name:
            return None
        mark = prompt_mark(case.scenario)
        return by_digest.get((case.digest, case.fixture)) if mark in sealed else by_prompt.get(mark)

    entries = store.ledger.entries(f'"{REVIEW}"')
    reviewed = {entry.get("run") for entry in entries if entry.get("kind") == REVIEW}
    said: list[str] = []
    for run_id in (each for each in reversed(store.ids()) if each in reviewed):
        try:
            cases, trials = store.run(run_id).cases, store.trials(run_id)
        except InputError:  # a damaged run, which `aes verify` names
            continue
        names = {trial.id: id_in_training(cases[trial.trial_key.case]) for trial in trials}
        reviews = reviews_of(store, run_id)
        said += [
            f"On a trial of {name} (their verdict: {review.verdict or 'none'}): {review.comment}"
            for trial, review in reviews.trials.items()
            if review.comment and (name := names.get(trial))
        ]
        said += [
            f"On comparing two trials of {name}: {pair.comment}"
            for pair in reviews.pairs
            if pair.comment and names.get(pair.loser) and (name := names.get(pair.winner))
        ]
    return [Piece("a comment", text) for text in dict.fromkeys(said)][:_MOST_COMMENTS]
