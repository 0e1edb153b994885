import pytest
from markdown_it import MarkdownIt

from eval_sandbox.report.markdown import summary
from tests.support.stored import SHOWN, StoredRun, hostile_run, scenario

OUR_HTML = ("<details><summary>What happened</summary>", "</details>", "<sub>", "</sub>")


def tokens(text):
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    return [token for block in blocks for token in block.children or [block]]


def test_hostile_text_is_only_ever_code(tmp_path):
    _, run_result = hostile_run(tmp_path)
    text = summary(run_result)
    assert not set(text) & set("\x00\x1b\x07\u202e\udc80")
    found = tokens(text)
    assert {token.type for token in found if SHOWN in token.content} == {"code_inline", "fence"}
    assert {token.type for token in found if "script" in token.content} == {"code_inline", "fence"}
    assert all(token.content.strip() in OUR_HTML for token in found if "html" in token.type)


@pytest.mark.parametrize(
    "name",
    ["@octocat", "#12", "www.example.org", "http://x", "*a*", "_a_", "a|b", "`", ":+1:", "$x$"],
)
def test_a_name_that_a_forge_would_act_on_is_code(tmp_path, name):
    found = tokens(summary(StoredRun(tmp_path).play(scenario(name), passes=False).save()))
    assert [token.type for token in found if token.content == name] == ["code_inline"]
    assert not [token for token in found if token.type == "text" and name in token.content[:20]]


def test_it_gives_the_verdict_and_the_lift(tmp_path):
    run, task = StoredRun(tmp_path), scenario("hello")
    for _ in range(5):
        run.play(task).play(task, passes=False, arm="without")
    text = summary(run.save())
    assert text.startswith("## ✅ Passed: 1 of 1 scenario\n")
    assert "| greet · claude | helps | +100 |" in text
    assert "| ✅ pass | hello | 5/5 | 0/5 |" in text


def test_a_large_run_fits_in_a_comment(tmp_path):
    run = StoredRun(tmp_path)
    for number in range(150):
        task = scenario(f"{number}{'`' * 400}", holdout=number % 2 == 0)
        run.play(task, "x" * 5000, passes=False)
    run_result = run.save()
    text = summary(run_result)
    assert len(text) < 65_536
    assert run_result.ledger_head in text
