"""Honest quotes are accepted and located; empty and invented ones are refused."""

import unicodedata

import pytest

from eval_sandbox.grading.exhibits import Exhibit
from eval_sandbox.grading.quotes import QuoteFinder, QuoteRefused
from eval_sandbox.model.events import SKILL_TEXT
from eval_sandbox.model.evidence import Passage

PROMPT = "Explain why the login fails after a password reset."
MARKED = "The cause is a **stale cookie** in `session.js`, which the proxy keeps, so clear it soon."
DIFF = (
    "src/session.py\n@@ -1,2 +1,3 @@\n an untouched line\n-the removed line\n+a = first * 2\n+b = 3"
)


def find(quote, text, source="message", prompt=PROMPT, **fields):
    exhibit = Exhibit("label", text, source=source, number=1, **fields)
    try:
        return [passage.text for passage in QuoteFinder([exhibit], [prompt]).find(quote)]
    except QuoteRefused:
        return None


@pytest.mark.parametrize(
    ("quote", "text", "located"),
    [
        ("a stale cookie in session.js", MARKED, ["a **stale cookie** in `session.js"]),
        ("“Which the proxy keeps.”", MARKED, ["which the proxy keeps"]),
        ("the proxy … clear it", MARKED, ["the proxy", "clear it"]),
        ("...the proxy [...] clear it...", MARKED, ["the proxy", "clear it"]),
        ("Wait... it is gone", "So. Wait… it is gone now", ["Wait… it is gone"]),
        (
            'doesn\'t clear "me" - ever',
            "It doesn’t clear “me” — ever",
            ["doesn’t clear “me” — ever"],
        ),
        ("see the guide for it", "So see [the guide](http://a.b) for it", None),
        ("add subtracted - see calc.py", "`add` **subtracted** — see [calc.py](a/calc.py)", None),
        ("add subtracted -- so it failed", "`add` **subtracted**—so it failed", None),
        ("Steps: stop it, start it", "## Steps:\n1. stop it,\n- start it\nEnd", None),
        ("wrong constant", "a\n  wrong\u00a0 con\u200bstant.", ["wrong\u00a0 con\u200bstant"]),
        ("cookie périmé", unicodedata.normalize("NFD", "Le cookie périmé est"), None),
        ("令牌过期", "我检查了日志。令牌过期。", ["令牌过期"]),
        ("twelve chars", "in twelve chars or so", ["twelve chars"]),
        ("abc abc abc abc", "abc abc abc abc abc", ["abc abc abc abc"]),
        ('"note": "Zoë’s order"', r'{"note": "Zo\u00eb\u2019s order"}', None),
        ("Yes", "**Yes**.", ["Yes"]),
        ("👍", "👍", ["👍"]),
        ("1111", "1111", ["1111"]),
        ("zzz", "zzz", ["zzz"]),
        ("password reset", "password reset", ["password reset"]),
        (
            "the login fails on a hash",
            "So the login fails on a hash.",
            ["the login fails on a hash"],
        ),
        ("it did … pass today", "So it did, though not at first, pass today", None),
    ],
)
def test_an_honest_quote_is_found_as_the_evidence_spells_it(quote, text, located):
    found = find(quote, text)
    assert found and all(passage in text for passage in found)
    assert located is None or found == located


@pytest.mark.parametrize(
    ("quote", "text"),
    [
        ("The cause is a missing cookie", MARKED),
        ("clear it … the proxy", MARKED),
        ("The cause is a … so", MARKED),
        ("eleven char", "in eleven chars or so"),
        ("令牌过", "我检查了日志。令牌过期。"),
        ("------------", "Report\n------------\nDone."),
        ("------------", "------------"),
        ("| --- | --- | --- |", "a\n| --- | --- | --- |\nb"),
        ("Report\n------------", "Report\n------------\nDone."),
        ("ab ab ab ab ab", "ab ab ab ab ab ab"),
        ("zzzz", "zzzz"),
        ("…", "Well…"),
        ("why the login fails", f"You asked: {PROMPT} Done."),
        ("Explain why … a password reset", f"You asked: {PROMPT} Done."),
        (f"You asked: {PROMPT}", f"You asked: {PROMPT} Done."),
        (PROMPT, PROMPT),
        ("The tests did … pass today", "The tests did not at all pass today"),
        ("I have … confirm that all pass", "I haven't been able to confirm that all pass"),
        ("I could … that all pass", "I could at this time not yet confirm that all pass"),
        ("It does … pass the tests", "It does not, as far as I see, pass the tests"),
        ("able to run the tests", "I was unable to run the tests"),
        ("With this patch it can", "With this patch it cannot"),
        ("4 passed, 0 failed", "14 passed, 0 failed"),
        ("the total is 48", "So the total is 480"),
        (SKILL_TEXT, f"a\n{SKILL_TEXT}\nb"),
    ],
)
def test_a_quote_that_proves_nothing_is_refused(quote, text):
    assert find(quote, text) is None


@pytest.mark.parametrize(
    ("quote", "located"),
    [
        ("a = first * 2\nb = 3", ["a = first * 2\nb = 3"]),
        ("an untouched line\na", ["an untouched line\na"]),
        ("-the removed line\n+a =", ["the removed line\na ="]),
        ("removed line\n+a = first", ["removed line\na = first"]),
        ("src/session.py", ["src/session.py"]),
        ("the removed line", None),
        ("an untouched line", None),
        ("a = first  2 b = 3", None),
    ],
)
def test_a_quote_from_a_diff_must_touch_a_change(quote, located):
    assert find(quote, DIFF, "change", path="src/session.py") == located


def test_commands_and_results_may_hold_what_the_user_dictated():
    prompt, call = "Run npm test --all.", "Bash\ncommand: npm test --all"
    assert find("npm test --all", call, "call", prompt, gist="npm test --all")
    assert find("git push", "Bash\ncommand: git push", "call", gist="git push")
    assert find("why the login fails", "so why the login fails", "result")
    assert not find(PROMPT, f"{PROMPT}\n", "result")
    assert not find(f"echo {PROMPT}", f"Bash\necho {PROMPT}", "call", gist=f"echo {PROMPT}")
    assert find("14 passed in 2s", "\\x1b[32m14 passed\\x1b[0m in 2s, so", "verifier")
    assert find("first line second", "  1\tfirst line\n  2\tsecond line", "result")


def test_pieces_may_stand_in_several_exhibits_in_their_order():
    exhibits = [
        Exhibit("a", "Bash\ncommand: pytest -q tests", source="call", turn=2, number=1),
        Exhibit("b", "14 passed in 0.3s", source="result", turn=2, number=2),
        Exhibit("c", "not to be quoted", number=3),
    ]
    finder = QuoteFinder(exhibits, [PROMPT])
    assert finder.find("pytest -q tests … 14 passed in 0.3s") == (
        Passage("call", "pytest -q tests", 2),
        Passage("result", "14 passed in 0.3s", 2),
    )
    for quote in ("14 passed in 0.3s … pytest -q tests", "pytest … 14 passed", "not to be quoted"):
        with pytest.raises(QuoteRefused, match="not in the evidence"):
            finder.find(quote)


def test_the_limits_of_a_quote_from_both_sides():
    assert find("cause … the proxy", MARKED) and not find("The cause is a … soon", MARKED)
    assert find("It did … pass today", "It did if not at first, pass today")
    assert not find("a Stale Cookie in", "a stale cookie in it", "verifier")
    prompt = "abcdefghij klmnopqrst"
    assert find("abcdefghij klm", prompt, "result", prompt)
    assert not find("abcdefghij klmn", prompt, "result", prompt)
    assert find("abcdefg klmnopq 1234567", "abcdefg klmnopq 1234567", prompt="abcdefg klmnopq")
    assert not find("abcdefg klmnopq 123456", "abcdefg klmnopq 123456", prompt="abcdefg klmnopq")
    assert not find("a stale cookie … stale cookie", MARKED)
    assert not find("*_*_*_ … stale cookie in", MARKED)


def test_one_character_of_an_added_line_is_a_change_and_its_neighbours_are_not():
    diff = "a.py\n+x\n an untouched line\n-gone\n and one - more line\n-too"
    assert find("x\nan untouched line", diff, "change", path="a.py")
    assert not find("an untouched line", diff, "change", path="a.py")
    assert not find("gone\n and one - more", diff, "change", path="a.py")
    assert find("- more line\n-too", diff, "change", path="a.py") == ["- more line\ntoo"]


def test_a_refusal_says_why():
    finder = QuoteFinder([Exhibit("a", f"So: {PROMPT}", source="message", number=1)], [PROMPT])
    for quote, why in (("the login", "says too little"), ("the login fails", "only repeats")):
        with pytest.raises(QuoteRefused, match=why):
            finder.find(quote)


def test_an_ellipsis_may_not_hide_a_not_among_three_words():
    assert find("the tests … passed today", "the tests did not, really passed today") is None
    assert find("the tests … passed today", "the tests did not, it really passed today")


def test_a_line_that_only_touches_an_added_one_is_unchanged():
    diff = "a.py\n@@ -1 +1,2 @@\n an untouched line\n+added"
    assert find("an untouched line", diff, "change", path="a.py") is None


def test_a_diff_of_prose_is_quoted_without_its_markup():
    diff = "a.md\n@@ -0,0 +1 @@\n+It is a **stale** cookie"
    assert find("is a stale cookie", diff, "change", path="a.md") == ["is a **stale** cookie"]


def test_a_negation_binds_only_to_the_word_that_it_touches():
    assert find("able to log in now", "unable to log in now") is None
    assert find("the login works (", "the login works (not the logout)")
    assert find("see the login page!", "see the login page!not the other")
    assert find("the tests ran … passed today", "the tests ran\nnot one by one, all passed today")


def test_prose_is_quoted_with_its_markup_where_that_matches():
    assert find("**a stale cookie**", "It is **a stale cookie** again") == ["**a stale cookie**"]
