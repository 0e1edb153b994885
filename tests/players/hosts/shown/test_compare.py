import json

import pytest

from eval_sandbox.players.hosts.claude.wire import ClaudeWire
from eval_sandbox.players.hosts.codex.wire import CodexWire
from eval_sandbox.players.hosts.shown.compare import (
    compare_body,
    compare_description,
    entry_of,
    skill_text,
)
from eval_sandbox.players.hosts.shown.wire import Listed

RULES = [f'Rule {number}: say "{number}" aloud.' for number in range(5, 25)]
"""Each is on the line of its number."""


def skill(description="Use when asked.", body="Hi."):
    return skill_text(f"---\nname: greet\ndescription: {description}\n---\n{body}\n")


def entry(description, name="greet", file=None):
    return Listed(name, description, file, "")


@pytest.mark.parametrize(
    ("written", "listed", "state", "lost"),
    [
        ("Use for <b> & co", "Use for &lt;b&gt; & co - and when told", "whole", ""),
        ("|\n  Use for\n  - logs", "Use for - logs", "whole", ""),
        (r'"Use for caf\u00e9 #1\nlogs"', "Use for café #1 logs", "whole", ""),
        ("Use for logs: noise", "Use for logs: noise", "whole", ""),
        ("Use for issue #1 and more", "Use for issue", "cut", "#1 and more"),
        ("Use when asked to greet", "Use when asked to gr…", "cut", "eet"),
        ("用于整理会议记录", "用于整理…", "cut", "会议记录"),
        ("Use when asked", "", "dropped", "Use when asked"),
        ("Use when asked", "Use when bored of it all", "dropped", "Use when asked"),
        ("Use to greet Ada", "Use to greet Bob", "dropped", "Use to greet Ada"),
        ("Use for issue #1", "Use for issue - when told", "cut", "#1"),
        ("", "The body's first line", "dropped", ""),
    ],
)
def test_a_description(written, listed, state, lost):
    assert compare_description(skill(written), entry(listed)) == (state, lost)


@pytest.mark.parametrize(
    ("body", "sent", "state", "lost"),
    [
        (RULES, ["\r\n".join(RULES)], "whole", []),
        (RULES, ["\n".join(RULES[:9]), "\n".join(RULES[9:])], "whole", []),
        (RULES, ["\n".join(f"  {n}\t{rule}" for n, rule in enumerate(RULES))], "whole", []),
        (
            RULES,
            ["\n".join(RULES[:5]) + "\nRule 10: s…cut…" + "\n".join(RULES[15:])],
            "cut",
            [(10, 19)],
        ),
        (RULES, ["\n".join(RULES[:2] + RULES[3:18])], "cut", [(7, 7), (23, 24)]),
        (RULES, ["Unknown skill."], "not-loaded", []),
        (["A one", "```", "B two", "```", "C three", "```"], ["A one\n```"], "cut", [(7, 9)]),
        (["Again."] * 10, ["Again.\n" * 6], "cut", [(11, 14)]),
        (
            ["Run ${DIR}/a $1 !`date` now", "```!", "date", "```"],
            ["Run /x/a  May now\nMay"],
            "whole",
            [],
        ),
    ],
)
def test_a_body(body, sent, state, lost):
    assert compare_body(skill(body="\n".join(body)), sent) == (state, lost)


def test_codex_output_is_read_although_its_json_was_cut():
    output = json.dumps({"output": "\n".join(RULES)})
    cut = output[: output.index("Rule 9")] + "…truncated…" + output[output.index("Rule 21") :]
    sent = [CodexWire().unwrapped(cut)]
    assert compare_body(skill(body="\n".join(RULES)), sent) == ("cut", [(9, 20)])


def test_a_namesake_in_the_list_is_not_taken_for_the_skill():
    bundled, ours = entry("Use when asked.", file="/bundled/greet/SKILL.md"), entry("Use when")
    assert entry_of(skill(), "greet", ["/ours/greet"], [bundled]) is None
    assert entry_of(skill(), "greet", ["/ours/greet"], [entry("Other"), ours]) is ours


def test_claudes_list_has_bare_names_prefixes_and_long_entries():
    text = "The following skills are available:\n\n- a (b): x: y\nmore\n- plug:c\n\n- not: listed"
    found = [(each.name, each.description) for each in ClaudeWire().skill_list([text])]
    assert found == [("a", "x: y"), ("plug:c", "")]
