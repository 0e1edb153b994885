"""A person's reviews: how they are read, kept and counted."""

import io
import json

import pytest

from eval_sandbox.analysis.review.agreement import agreement
from eval_sandbox.analysis.review.submit import submit_file, submit_json
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.evidence import CriterionScore
from eval_sandbox.model.moves import Reply
from eval_sandbox.model.review import PairReview, Review
from eval_sandbox.model.scenario import Criterion
from eval_sandbox.report.data import run_json
from eval_sandbox.report.junit import write_junit
from eval_sandbox.report.markdown import summary
from eval_sandbox.report.terminal import print_run
from eval_sandbox.store.reviews import reviews_of
from eval_sandbox.store.verify import verify
from tests.support.stored import HOSTILE, StoredRun, scenario


@pytest.fixture
def run(tmp_path):
    """Trials 0 to 4: pass, fail in the other arm, warn, error, and a holdout that passed."""
    stored, task = StoredRun(tmp_path / "out"), scenario("a")
    stored.play(task).play(task, passes=False, arm="without")
    stored.play(scenario("b", criteria=(Criterion("Kind"),)), marks=(CriterionScore(0.75),))
    stored.play(task, Reply(ending="login")).play(scenario("c", holdout=True))
    stored.result = stored.save()
    stored.submit = lambda **given: submit_json(stored.store, stored.result, json.dumps(given))
    stored.reviews = lambda: reviews_of(stored.store, stored.result.run.id)
    return stored


def test_an_act_changes_only_what_it_names_and_the_latest_counts(run):
    steps = [
        ({"verdict": "fail"}, Review("fail")),
        ({"comment": "Too long"}, Review("fail", "Too long")),
        ({"verdict": "PASS"}, Review("pass", "Too long")),
        ({"verdict": None}, Review(None, "Too long")),
        ({"comment": " "}, None),
    ]
    for change, expected in steps:
        run.submit(trials=[{"id": "0-with", **change}])
        assert run.reviews().trials.get("0-with") == expected
    run.submit(pairs=[{"winner": "0-with", "loser": "1-without"}])
    for _ in range(2):
        run.submit(pairs=[{"winner": "1-without", "loser": "0-with", "comment": "Shorter"}])
    assert run.reviews().pairs == (PairReview("1-without", "0-with", comment="Shorter"),)
    assert len(list(run.store.ledger.entries('"review"'))) == 7


def test_an_error_or_a_mere_comment_neither_agrees_nor_is_overruled(run):
    verdicts = {"0-with": "fail", "1-without": "fail", "2-with": "pass", "3-with": "pass"}
    trials = [{"id": name, "verdict": verdict} for name, verdict in verdicts.items()]
    run.submit(trials=[*trials, {"id": "4-with", "comment": "Hm"}])
    found = agreement(run.result, run.reviews())
    assert (found.reviewed, found.overruled, found.share) == (5, ("0-with",), 2 / 3)


GOOD = '{"id": "2-with", "verdict": "fail"},\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("[]", ":1: The review must be a mapping"),
        ('{"trials": [\n', "not valid JSON"),
        ('{"trails": []}', "Did you mean `trials`?"),
        (f'{{"trials": [{GOOD}{{"id": "0-wit", "verdict": "pass"}}]}}', "no trial `0-wit`"),
        (f'{{"trials": [{GOOD}{{"id": "0-with", "verdict": "ok"}}]}}', ":2: `verdict` cannot be"),
        (f'{{"trials": [{GOOD}{{"id": "0-with"}}]}}', ":2: Nothing is said"),
        (f'{{"trials": [{GOOD}{GOOD[:-2]}]}}', ":2: `2-with` is listed twice"),
        ('{"trials": [{"id": "0-with", "comment": "%s"}]}' % ("x" * 10_001), "limit of 10,000"),
        ('{"pairs": [{"winner": "0-with", "loser": "0-with"}]}', "cannot be compared"),
        ('{"pairs": [{"winner": "0-with", "loser": "2-with"}]}', "cannot be compared"),
        ('{"pairs": [{"winner": "0-with"}]}', "`loser` is missing"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_named_and_none_of_it_is_saved(run, tmp_path, text, message):
    (file := tmp_path / "review.json").write_text(text)
    with pytest.raises(InputError) as refusal:
        submit_file(run.store, run.result, file)
    assert str(refusal.value).startswith(str(file)) and message in str(refusal.value)
    assert not run.reviews()


def test_verify_finds_a_review_that_was_edited_or_dropped(run):
    pinned, ledger = run.result.ledger_head, run.store.ledger.path
    before = ledger.read_text()
    run.submit(trials=[{"id": "0-with", "verdict": "fail", "comment": "Rude"}])
    reviewed = ledger.read_text()

    def ledger_problems():
        return [p.message for p in verify(run.store, pinned).problems if p.file == str(ledger)]

    assert ledger_problems() == []
    ledger.write_text(reviewed.replace("Rude", "Fine"))
    assert "edited" in ledger_problems()[0] and not run.reviews()
    ledger.write_text(before)
    assert "lines were dropped" in ledger_problems()[0]


def test_every_output_has_the_review_beside_the_verdict_and_keeps_holdouts(run, tmp_path):
    run.submit(
        trials=[
            {"id": "0-with", "verdict": "fail", "comment": HOSTILE.replace("\udc80", "")},
            {"id": "1-without", "comment": "In the other arm"},
            {"id": "4-with", "verdict": "fail", "comment": "The secret prompt"},
        ],
        pairs=[{"winner": "0-with", "loser": "1-without"}],
    )
    data, screen = run_json(run.result), io.StringIO()
    print_run(run.result, run.store, screen)
    write_junit(run.result, tmp_path / "junit.xml")
    assert [(t["verdict"], t["review"] and t["review"]["verdict"]) for t in data["trials"]] == [
        ("pass", "fail"),
        ("fail", None),
        ("warn", None),
        ("error", None),
        ("pass", "fail"),
    ]
    for text in (screen.getvalue(), summary(run.result), (tmp_path / "junit.xml").read_text()):
        assert "1 overruled" in text and "In the other arm" in text and "[bold]rich[/]" in text
        assert "secret prompt" not in text + json.dumps(data) and "\x1b" not in text
    assert "you preferred `with` in 1, `without` in 0" in screen.getvalue()
    assert "secret prompt" in summary(run.result, show_holdout=True)


JUDGE = """
if grep -q 'Says Ahoy'; then echo '{"criteria": [{"id": 1, "score": 0}]}'
else echo '{"criteria": [{"id": 1, "score": 1, "quote": "Hello there, Ada"}]}'; fi
"""


def test_a_regrade_keeps_the_reviews_and_says_whether_new_wording_agrees_better(project):
    def write(criterion):
        task = {"id": "greet", "prompt": "Greet her.", "criteria": [criterion]}
        return project.write("greet.yaml", task)

    doer, judge = project.script("d.sh", "echo Hello there, Ada"), project.script("j.sh", JUDGE)
    players = "--agent", f"cmd:{doer}", "--judge", f"cmd:{judge}", "--sandbox", "copy"
    first = project.aes("run", write("Greets"), *players, "--json")
    review = {"verdict": "fail", "comment": "No Ahoy"}
    text = json.dumps({"trials": [{"id": first.trial["id"], **review}]}, indent=1)
    project.write("review.json", text.replace("\n", "\r\n").encode("utf-16"))
    saved = project.aes("review", "latest", "--from", "review.json", "--json")
    assert saved.code == 0
    assert [saved.json[key] for key in ("reviewed", "overruled", "agreement")] == [1, 1, 0]

    write("Says Ahoy")
    again = project.aes("regrade", "latest", "--json")
    assert (again.trial["verdict"], again.trial["review"]) == ("fail", review)
    (reworded,) = again.json["review"]["regrade"]["reworded"]
    assert (reworded["criteria"], reworded["agrees"]) == (["Says Ahoy"], "better")
    assert "agrees with you better: on 1 of 1 trial, against 0 before" in again.stderr

    assert project.aes("prune", first.json["run_id"]).code == 0
    assert project.aes("verify", "--head", first.json["ledger_head"]).code == 0
    assert project.aes("report", "latest", "--json").trial["review"] == review
