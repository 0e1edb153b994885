"""What counts as the same text in two plays of a trial."""

import pytest

from eval_sandbox.analysis.replay.varying import Places, Varying, with_values
from eval_sandbox.model.scenario import Scenario

VARYING = Varying(["2026-12-29", "2027-03-02"], authored={"Wait 0.5s.", "Wait 0.7s."})


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("3 passed in 0.12s", "3 passed in 11.40s"),
        ("Wall time 0.2 seconds", "Wall time 1.0 seconds"),
        ("2026-12-29T03:20:09.123Z saved", "2027-03-02T23:01:00.004Z saved"),
        ("2026-12-29T03:20:09+00:00", "2027-03-02T23:01:00+02:00"),
        ("report-20261229.md", "report-20270301.md"),
        ("Tue Dec 29 03:20:09 UTC 2026", "Tue Mar  2 13:00:00 CET 2027"),
        ("Date:   Tue Dec 29 03:20:09 2026 +0000", "Date:   Tue Mar 2 13:00:00 2027 +0100"),
        ("at 1798514583.27", "at 1804000000.1"),
        ("[main (root-commit) 1234567] Start", "[main (root-commit) abcdefa] Start"),
        ("1234567 Start", "a1b2c3d Start"),
        ("Output: 1234567 Start", "Output: a1b2c3d Start"),
        ("wrote /tmp/tmpab_c12/out.txt.", "wrote <aes:trial>/tmp/tmp9/out.txt."),
        ("http://127.0.0.1:41234/a", "http://127.0.0.1:50001/a"),
        ("Process Group PGID: 18", "Process Group PGID: 2041"),
        ('{"chunk_id":"123456","session_id":7}', '{"chunk_id":"abcdef","session_id":81234}'),
        ('"wall_time_seconds":0.25,', '"wall_time_seconds":4.2e-6,'),
        ("Chunk ID: 0a1b2c", "Chunk ID: ffaabb"),
        ("in background with ID: bxkqwzrtu.", "in background with ID: b12k4wz9t."),
        ("-rw-r--r-- 1 ann staff 10 Dec 29 03:20 a", "-rw-rw-r--  1 ci ci   10 Mar  2  2025 a"),
        ("./a.py\n./src/b.py", "./src/b.py\n./a.py"),
    ],
)
def test_times_ids_and_temporary_paths_make_no_difference(one, other):
    assert VARYING.steady(one) == VARYING.steady(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("3 passed", "2 passed"),
        ("total: 1234567", "total: 1234568"),
        ("paid: 5", "paid: 6"),
        ("due 2026-05-01", "due 2026-05-02"),
        ("timeout 5s", "timeout 50s"),
        ("version 1.2.3", "version 1.2.4"),
        ("http://localhost:8080", "http://localhost:8081"),
        ("    12\tWait 0.5s.", "    12\tWait 0.7s."),
        ("Output: Wait 0.5s.", "Output: Wait 0.7s."),
        ("first\nsecond", "second\nfirst"),
        ("-rw-r--r-- 1 a a 10 Dec 29 03:20 a", "-rw-r--r-- 1 a a 11 Dec 29 03:20 a"),
    ],
)
def test_any_other_difference_counts(one, other):
    assert VARYING.summary(one) != VARYING.summary(other)


def test_a_number_passes_for_a_commit_only_where_git_ran():
    assert Varying(["2026-12-29"], git=False).steady("1234567 rows") == "1234567 rows"


def test_paths_and_values_move_to_the_new_trial():
    scenario = Scenario("a", "/home/ann/p/evals/a.yaml", ())
    old, new = (Places(root, scenario, "/home/ann/p") for root in ("/t/aes-1", "/t/aes-2"))
    hidden = old.hide("cat /t/aes-1/workspace/a /t/aes-12 /home/ann/p/b {{project}} 8123 81234")
    assert "/home/ann" not in hidden
    played = new.restore(with_values(hidden, {"8123": "9"}))
    assert played == "cat /t/aes-2/workspace/a /t/aes-12 /home/ann/p/b {{project}} 9 81234"
