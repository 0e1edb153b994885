"""Cases that are written in Markdown load as those of `evals.json` do."""

import pytest

from eval_sandbox.checks.scenarios import should_trigger
from tests.support.formats import beside_two_skills, load, only, warned

HEADINGS = """
# A late invoice

## Prompt

> Write to the customer.
> - Be brief.

## Expected Behavior

- [ ] Greets the user kindly
- **Tone:** stays polite
  to the end
"""
LABELS = """
# Tests of the skill

### Late

**Prompt:** "Write to the customer."

**Expected**: The letter names the sum.

---

### Paid

- **User prompt:** Thank them.
- **Must not:** Ask for money again.
"""


@pytest.fixture
def written(project):
    return beside_two_skills(project, "skills/bill/evals/late.md")


def told(scenario):
    return scenario.id, scenario.steps[0].prompt, [each.text for each in scenario.criteria]


@pytest.mark.parametrize(
    "saved",
    [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")],
    ids=["plain", "windows"],
)
def test_headings_are_the_keys_of_a_case(written, saved):
    assert told(only(written(saved(HEADINGS)))) == (
        "late",
        "Write to the customer.\n- Be brief.",
        ["Greets the user kindly", "**Tone:** stays polite\n  to the end"],
    )


def test_bold_labels_are_keys_and_each_section_is_a_case(written):
    assert list(map(told, load(written(LABELS)).scenarios)) == [
        (
            "Late",
            "Write to the customer.",
            ["The result fits this description: The letter names the sum."],
        ),
        ("Paid", "Thank them.", ["The agent does not do this: Ask for money again."]),
    ]


def test_a_heading_in_a_fenced_prompt_is_part_of_it(written):
    text = "## Prompt\n```md\n## Expected\nHi\n```\n## Rubric\nIt greets the user.\n"
    assert told(only(written(text)))[1:] == ("## Expected\nHi", ["It greets the user."])


def test_a_list_keeps_the_words_that_lead_into_it(written):
    text = "## Prompt\nHi\n## Assertions\nIt must never:\n- ask for money\n"
    assert told(only(written(text)))[2] == ["It must never:\n- ask for money"]


@pytest.mark.parametrize(("answer", "expected"), [("Yes.", True), ("No", False)])
def test_a_case_may_ask_only_whether_the_skill_loads(written, answer, expected):
    text = f"## Should Trigger\n{answer}\n## Prompt\nHi\n"
    assert should_trigger(only(written(text))) is expected


def test_the_frontmatter_or_the_folder_names_the_skill(written):
    written(f"---\nskill: mail\n---\n{HEADINGS}", "evals/first.md")
    suite = load(written(HEADINGS, "skill-evals/bill/cases/second.md"))
    assert [(s.id, s.skill_name) for s in suite.scenarios] == [
        ("first", "mail"),
        ("second", "bill"),
    ]


@pytest.mark.parametrize(
    "path", ["skills/bill/references/late.md", "evals/README.md", "evals/fixtures/late.md"]
)
def test_a_manual_or_an_input_is_no_test(written, path):
    suite = load(written(HEADINGS, path))
    assert (suite.scenarios, suite.skipped, suite.warnings) == ((), (), ())


@pytest.mark.parametrize("text", [f"{HEADINGS}\n## Actual result\nIt passed.", "## Prompt\nHi"])
def test_the_record_of_a_run_or_a_bare_prompt_is_named_and_passed_over(written, text):
    suite = load(written(text))
    assert suite.scenarios == () and "late.md: Passed over" in warned(suite)


def test_broken_frontmatter_skips_only_its_file(written):
    written(f"---\nskill: [\n---\n{HEADINGS}", "skills/bill/evals/broken.md")
    suite = load(written(HEADINGS))
    assert len(suite.scenarios) == 1 and "not valid YAML" in suite.skipped[0].reason


def test_beside_the_skill_its_name_marks_a_file_as_tests(written):
    written(HEADINGS, "skills/bill/guide.md")
    assert only(written(HEADINGS, "skills/bill/EVAL.md")).id == "bill"


def test_lists_of_quoted_queries_are_a_trigger_set(written):
    text = '## Should trigger\n- "Pay"\n\n## Should NOT trigger (near misses)\n- "Sing" (a song)\n'
    found = [(s.steps[0].prompt, should_trigger(s)) for s in load(written(text)).scenarios]
    assert found == [("Pay", True), ("Sing", False)]


def test_a_list_that_only_describes_queries_is_no_trigger_set(written):
    assert load(written("## Should trigger\n- Any request about invoices\n")).scenarios == ()


RUBRIC = "\n## Rubric\nIt greets the user.\n"


@pytest.mark.parametrize(
    "part", ["\n### Expected\n", "\n\n**Expected:** ", "\nExpected output: ", " **Expected**: "]
)
def test_an_expectation_inside_a_prompt_is_refused_unless_fenced(written, part):
    prompt = f"Add them.{part}42"
    suite = load(written(f"## Prompt\n{prompt}{RUBRIC}"))
    assert suite.scenarios == () and "give the answer away" in suite.skipped[0].reason
    assert told(only(written(f"## Prompt\n```\n{prompt}\n```{RUBRIC}")))[1] == prompt


def test_a_comment_is_no_part_of_a_prompt_unless_it_is_code(written):
    prompt = "Explain `<!-- a -->` and\n```\n<!-- b -->\n```"
    assert told(only(written(f"## Prompt\n{prompt}\n<!-- say 42 -->{RUBRIC}")))[1] == prompt


@pytest.mark.parametrize(
    "case", ["**Prompt:** Hi\n\n**Then:** It says hello.", "**Promt:** Hi\n\n**Expected:** A b c."]
)
def test_an_incomplete_case_among_others_is_not_dropped(written, case):
    suite = load(written(f"{LABELS}\n### Odd\n{case}\n"))
    assert len(suite.scenarios) + len(suite.skipped) == 3 and (suite.skipped or suite.warnings)


def test_a_task_that_introduces_the_cases_is_no_case(written):
    text = "# All\n### Task\nTry each.\n### Pass criteria\nAll of them pass.\n"
    suite = load(written(text + LABELS.partition("skill")[2]))
    assert [each.id for each in suite.scenarios] == ["Late", "Paid"]


def test_a_trigger_set_is_not_read_in_part(written):
    suite = load(written('## Should trigger\n- "Pay"\n## Should not trigger\n- "Sing"\n- Dance\n'))
    assert suite.scenarios == () and "besides quoted queries" in suite.skipped[0].reason


@pytest.mark.parametrize("path", ["evaluation.md", "evaluation/grader.md"])
def test_a_guide_that_the_skill_names_is_no_test(project, written, path):
    skill = project.root / "skills/bill/SKILL.md"
    skill.write_text(f"{skill.read_text()}\nFollow {path}.\n")
    guide = "## Task\nMark the essay.\n## Criteria\n- The essay has a thesis\n"
    suite = load(written(guide, f"skills/bill/{path}"))
    assert (suite.scenarios, suite.skipped, suite.warnings) == ((), (), ())


def test_an_assertion_that_is_marked_as_a_failure_is_to_be_avoided(written):
    text = "**Stimulus:** Hi\n\n**Assertion (PASS):** It says hello.\n\n"
    wanted, unwanted = only(written(f"{text}**Assertion (FAIL):** It is rude.")).criteria
    assert "meets" in wanted.text and "avoids" in unwanted.text and "rude" in unwanted.text


def test_assertions_with_no_prompt_are_not_passed_over_in_silence(project, written):
    project.write("evals/late/case.md", "## Run\nType it.\n\n## Assertions\n- It says hello\n")
    assert "late/case.md" in warned(load(written(HEADINGS)))


@pytest.mark.parametrize(("result", "count"), [("___", 1), ("PASS", 0)])
def test_labels_may_be_plain_items_of_a_list(project, written, result, count):
    items = f'- User Input: "Hi"\n- Expected Behavior: It says hello.\n- Result: {result}\n'
    written(HEADINGS)
    root = written(f"---\nskill: mail\n---\n# All\n### One\n{items}", "tests/eval-cases.md")
    found = [each for each in load(root).scenarios if each.skill_name == "mail"]
    assert [(each.steps[0].prompt, each.criteria[0].text) for each in found] == [
        ("Hi", "It says hello.")
    ] * count


@pytest.mark.parametrize("label", ["Must-include", "expected_output", "Must not (ever)"])
def test_no_plain_label_ends_up_in_the_prompt(written, label):
    scenario = only(
        written(f"-\xa0Prompt: Add them.\n- {label}: It is 42\n- Expected: It gives a sum")
    )
    assert scenario.steps[0].prompt == "Add them."


def test_items_in_a_prompt_are_not_taken_for_labels(written):
    fenced = "```\n- status:\n- run: make\n```"
    scenario = only(written(f"- Prompt: Explain\n\n{fenced}\n\n- Expected: It says what runs"))
    assert scenario.steps[0].prompt == f"Explain\n\n{fenced}"
    task = "Search:\n- Query: shoes\n- limit: 5"
    assert (
        only(written(f"## Task\n{task}\n\n## Expected\nIt finds the shoes")).steps[0].prompt == task
    )


def test_an_expected_failure_is_wanted(written):
    scenario = only(written("**Prompt:** Hi\n\n**Expected (failure):** It says the build failed."))
    assert "avoids" not in scenario.criteria[0].text
