"""Cases in an author's own words load by general rules, and never in part."""

import pytest

from eval_sandbox.checks.scenarios import should_trigger
from tests.support.formats import (
    beside_two_skills,
    load,
    only,
    passes,
    refusal,
    skips,
    spelt,
    warned,
)

KIND = "Greets the user kindly"
CASE = {"prompt": "Hi", "assertions": [KIND]}


@pytest.fixture
def cases(project):
    return beside_two_skills(project, "skills/bill/evals/cases.json")


def criteria(scenario):
    return [each.text for step in scenario.graded_steps for each in step.criteria]


@pytest.mark.parametrize("key", ["userPrompt", "test_query", "user", "message", "User-Request"])
def test_the_prompt_is_known_by_its_words(cases, key):
    assert only(cases([{key: "Hi", "assertions": [KIND]}])).steps[0].prompt == "Hi"


@pytest.mark.parametrize(
    ("key", "verb"),
    [
        *((key, "meets") for key in ("expect", "passIf", "required_actions", "key_points")),
        *(
            (key, "meets")
            for key in ("expected_failure", "must_not_miss", "verification", "humanReview")
        ),
        *((key, "avoids") for key in ("fail_if", "red_flags", "mustNever", "forbidden_actions")),
    ],
)
def test_a_demand_in_words_is_judged_the_right_way_round(cases, key, verb):
    scenario = only(cases({"cases": [{"prompt": "Hi", key: [KIND, "Signs off at last"]}]}))
    start = f"The result {verb} this, which the test calls `{key}`: "
    assert criteria(scenario) == [start + KIND, start + "Signs off at last"]


@pytest.mark.parametrize(
    "demand", [{"expected_lane": "fast"}, {"verify": "python3 check.py out"}, {"grader": "a.py"}]
)
def test_a_label_or_a_program_is_not_left_to_the_judge(cases, demand):
    root = cases({"evals": [{"id": "odd", "prompt": "Hi", **demand}, CASE]})
    assert "author's own kind of check" in skips(root)["odd"]


@pytest.mark.parametrize(
    "demand", [{"expected_keywords": ["tax"]}, {"expect": {"contains": ["tax"]}}]
)
def test_words_to_look_for_are_judged(cases, demand):
    (criterion,) = criteria(only(cases([{"prompt": "Hi", **demand}])))
    assert "tax" in criterion


def test_a_patterns_flag_and_a_question_are_read(cases):
    assertions = [{"type": "regex", "value": "a+", "flags": "i"}, {"question": "Is it kind?"}]
    scenario = only(cases([CASE | {"assertions": assertions}]))
    assert passes(scenario, "A") and not passes(scenario, "b")
    assert criteria(scenario) == ["Is it kind?"]


def test_bare_prompts_are_listed_with_the_reason(cases):
    assert "no key that `aes` can grade" in skips(cases([{"user_request": "Hi"}]))[None]


def test_a_label_beside_a_trigger_query_is_named(cases):
    query = {"query": "Hi", "should_trigger": True, "expected_lane": "fast"}
    assert "`expected_lane` is not graded" in warned(load(cases([query])))


def test_what_a_file_demands_holds_for_each_case(cases):
    more = {"criteria": ["Is never rude"], "global_must_not": ["Makes up a price"]}
    assert len(criteria(only(cases({**more, "cases": [CASE | {"expected": ["Waves"]}]})))) == 4


def test_a_trigger_query_keeps_its_other_demands(cases):
    query = {"query": "Hi", "should_trigger": False, "must": [KIND]}
    scenario = only(cases([query]))
    assert (spelt(scenario.checks), len(scenario.criteria)) == ([("skill.not_loaded", {})], 1)


@pytest.mark.parametrize(
    "keys",
    [
        {"type": "should_not_trigger"},
        {"prompt_type": "anti_trigger"},
        {"should_not_trigger": True},
        {"expected_skill": False},
        {"expectedActivation": False},
        {"expect": {"trigger": False}},
        {"expected_skills": []},
        {"skill": "none"},
    ],
)
def test_a_negative_case_is_known_in_any_words(cases, keys):
    scenario = only(cases([CASE | keys]))
    assert (scenario.invoke, spelt(scenario.checks)) == (False, [("skill.not_loaded", {})])


def test_negative_means_no_trigger_only_in_a_trigger_set(cases):
    assert only(cases([CASE | {"type": "negative"}])).invoke
    queries = [{"prompt": "Hi", "type": each} for each in ("positive", "negative")]
    scenarios = load(cases(queries, "skills/mail/evals/triggers.json") / "skills/mail").scenarios
    assert list(map(should_trigger, scenarios)) == [True, False]


@pytest.mark.parametrize(
    ("keys", "messages"),
    [
        ({"prompt": "Hi", "context": "At sea"}, ["Hi\n\nContext:\nAt sea"]),
        ({"task": "Trim it", "input": "A  b"}, ["Trim it\n\nInput:\nA  b"]),
        ({"input": {"user_prompt": "Hi", "now": "noon"}}, ["Hi\n\nNow:\nnoon"]),
        ({"prompt": "Hi", "followup": "More"}, ["Hi", "More"]),
        ({"prompt": "Hi", "turns": ["Hi", "More"]}, ["Hi", "More"]),
        ({"messages": [{"role": "user", "content": "Hi"}, {"user": "More"}]}, ["Hi", "More"]),
        ({"prompt_file": "asks/a.md"}, ["From a file"]),
    ],
)
def test_all_that_the_user_gives_reaches_the_doer(project, cases, keys, messages):
    project.write("skills/bill/evals/asks/a.md", "From a file\n")
    suite = load(cases([{**keys, "assertions": [KIND]}]))
    assert ([step.prompt for step in suite.scenarios[0].steps], suite.warnings) == (messages, ())


def test_an_agents_earlier_turns_are_quoted(cases):
    said = [("user", "Hi"), ("assistant", "Ahoy"), ("user", "Why?")]
    turns = [{"role": role, "content": text} for role, text in said]
    (step,) = only(cases([{"messages": turns, "assertions": [KIND]}])).steps
    assert step.prompt.startswith("Why?") and "Ahoy" in step.prompt


def test_steps_that_share_a_machine_are_not_taken_for_cases(cases):
    steps = [{"query": text, "checks": [KIND]} for text in ("Start it", "Stop it")]
    assert list(skips(cases({"skills": ["bill"], "expects": steps}))) == [None]


def test_a_turn_keeps_its_own_assertions(cases):
    steps = only(cases({"evals": [{"turns": [CASE, {"prompt": "More"}]}]})).steps
    assert [len(step.criteria) for step in steps] == [1, 0]


@pytest.mark.parametrize(
    ("keys", "places"),
    [
        ({"input_files": ["a.csv"]}, ["a.csv"]),
        ({"files": ["old/evals/fixtures/a.csv"]}, ["old/evals/fixtures/a.csv"]),
        ({"files": ["a.csv"], "attachments": "shop/b.py"}, ["a.csv", "shop/b.py"]),
        ({"repo": "shop", "overlay": "paint"}, [".", "."]),
        ({"repo": "a small shop"}, []),
        ({"expected_files": ["a.csv"], "golden_fixture": "shop"}, []),
    ],
)
def test_inputs_are_known_by_their_words(project, cases, keys, places):
    for path in ("a.csv", "shop/b.py", "paint/c.css"):
        project.write(f"skills/bill/evals/fixtures/{path}")
    assert [placed.at for placed in only(cases([CASE | keys])).files] == places


@pytest.mark.parametrize(
    "keys", [{"attachments": ["x/skills/mail/SKILL.md"]}, {"rubric_file": "a.md"}]
)
def test_a_case_never_runs_without_an_input(cases, keys):
    assert "does not exist" in skips(cases([CASE | keys]))["1"]


@pytest.mark.parametrize(
    "keys",
    [
        {"explicit_skill": "mail"},
        {"expected_skills": ["mail"]},
        {"expect": {"skill": "mail"}},
        {"prompt": "Look in /bill/a, then use $mail."},
    ],
)
def test_a_central_case_points_at_its_skill(cases, keys):
    assert only(cases([CASE | keys], "evals/cases.json")).skill_name == "mail"


def test_a_case_may_ask_for_loads_and_a_result(cases):
    case = CASE | {"expected_skills": ["mail"], "forbidden_skills": ["bill"]}
    scenario = only(cases([case], "evals/cases.json"))
    loads = (["mail"], [], ["mail", "bill"])
    assert [passes(scenario, loads=each) for each in loads] == [True, False, False]
    assert not scenario.invoke and criteria(scenario) == [KIND]


def test_a_case_that_names_no_skill_runs_with_them_all(cases):
    suite = load(cases([CASE], "evals/cases.json"))
    assert suite.scenarios[0].subject.skills == ("bill", "mail")
    assert "all the skills" in warned(suite)


@pytest.mark.parametrize(
    "keys",
    [{"want": ["mail"], "unexpectedSkills": ["bill"]}, {"target": "mail", "excluded": "bill"}],
)
def test_a_routing_answer_is_known_by_its_words(cases, keys):
    scenario = only(cases([{"prompt": "Hi", "type": "negative", **keys}], "evals/routing/a.json"))
    assert passes(scenario, loads=["mail"]) and not passes(scenario, loads=["mail", "bill"])


@pytest.mark.parametrize(
    ("path", "count"),
    [
        ("skills/bill/test-prompts.json", 1),
        ("skills/bill/tests/a.jsonl", 1),
        ("smoke-evals/bill.json", 1),
        ("skills/bill/references/faq.json", 0),
        ("tests/other.json", 0),
    ],
)
def test_where_cases_may_lie(cases, path, count):
    line = '{"prompt": "Hi", "expected": "Greets the user kindly"}'
    assert len(load(cases(line if path[-1] == "l" else f"[{line}]", path)).scenarios) == count


def test_criteria_among_an_authors_own_keys_are_no_broken_scenario(cases):
    case = {"prompt": "Hi", "criteria": [KIND], "risk": "low"}
    assert len(load(cases([case, case])).scenarios) == 2
    assert "`risk`" in refusal(cases([case]) / "skills/bill/evals/cases.json")
    ours = case | {"should": ["skill.loaded"]}
    assert "`risk`" in refusal(cases([ours, ours]) / "skills/bill/evals/cases.json")


@pytest.mark.parametrize("key", ["judge_context", "ground_truth_context", "referenceContext"])
def test_what_is_for_the_grader_stays_out_of_the_prompt(cases, key):
    suite = load(cases([CASE | {key: "It is 42"}]))
    assert suite.scenarios[0].steps[0].prompt == "Hi" and f"`{key}` is not used" in warned(suite)


@pytest.mark.parametrize(
    ("keys", "misplaced"),
    [
        ({"input": {"query": "Hi", "expected_output": "It is 42"}}, "expected_output"),
        ({"input": {"query": "Hi", "files": ["a.csv"]}}, "files"),
        ({"turns": [CASE, {"role": "assistant", "content": "Ahoy"}, "More"]}, "assertions"),
        ({"turns": [{"prompt": "Hi", "should_trigger": False}, "More"]}, "should_trigger"),
        ({"turns": ["Hi", {"prompt": "More", "attachments": ["a.csv"]}]}, "attachments"),
    ],
)
def test_nothing_inside_a_prompt_or_a_turn_is_dropped_or_given_away(cases, keys, misplaced):
    root = cases({"evals": [{**keys, "assertions": [KIND]}]})
    assert f"`{misplaced}` is not supported inside" in skips(root)["1"]


def test_a_files_and_a_groups_demands_hold_for_their_cases(project, cases):
    project.write("skills/bill/evals/fixtures/shop/b.py")
    group = {"name": "g", "must_not_include": ["TODO"], "fixture": "shop", "cases": [CASE]}
    typed = [{"type": "contains", "value": "Ada"}]
    groups = [group, {"name": "h", "cases": [CASE]}]
    suite = load(cases({"assertions": typed, "rubric": "Out of five", "groups": groups}))
    found = [(len(criteria(s)), len(s.files), passes(s, "Bob")) for s in suite.scenarios]
    assert found == [(2, 1, False), (1, 0, False)]
    assert "`rubric` is not used" in warned(suite)


@pytest.mark.parametrize("key", ["distractor_skill", "competing_skills", "related_skills"])
def test_a_rival_is_not_taken_for_the_skill_under_test(cases, key):
    assert only(cases([CASE | {key: "mail"}], "evals/cases.json")).subject.kind == "plugin"


def test_a_skill_is_not_named_in_a_case_that_forbids_skills(cases):
    assert not only(cases([CASE | {"forbidden_skills": ["bill"]}])).invoke


def test_a_query_that_also_states_a_result_must_still_load_the_skill(cases):
    scenario = only(cases([{"query": "Hi", "should_trigger": True, "must_say": KIND}]))
    assert (scenario.invoke, spelt(scenario.checks)) == (False, [("skill.loaded", {})])
    assert len(scenario.criteria) == 1


def test_a_sentence_under_a_key_with_no_is_not_turned_round(cases):
    (criterion,) = criteria(only(cases([{"prompt": "Hi", "no_regressions": "Old tests pass"}])))
    assert criterion.startswith("The result meets this")


def test_a_comment_is_neither_a_slip_nor_a_demand(cases):
    notes = {"_ground_truth": "It must be right.", "// expect": "The words of a note."}
    suite = load(cases({**notes, "evals": [CASE | notes]}))
    assert (list(map(criteria, suite.scenarios)), warned(suite)) == ([[KIND]], "")


def test_a_switch_on_how_a_case_is_run_is_no_demand(cases):
    query = {"prompt": "Hi", "should_activate": True}
    labelled = [query | {"spot_check": True}, query | {"requires_network": False}]
    root = cases({"cases": [*labelled, query | {"id": "odd", "expect_refusal": True}]})
    assert (len(load(root).scenarios), list(skips(root))) == (2, ["odd"])


@pytest.mark.parametrize(
    "lists",
    [
        {"trigger": {"positive": [{"prompt": "Pay"}], "negative": [{"prompt": "Sing"}]}},
        {"routing": {"should_trigger": ["Pay"], "near_miss": ["Sing"]}},
        {"activation": {"positive_examples": ["Pay"], "near_misses": ["Sing"]}},
    ],
)
def test_queries_under_a_heading_load_beside_the_cases(cases, lists):
    suite = load(cases({**lists, "evals": [CASE], "odd": 1}))
    found = [(s.steps[0].prompt, should_trigger(s), s.skill_name) for s in suite.scenarios]
    assert found == [("Hi", None, "bill"), ("Pay", True, "bill"), ("Sing", False, "bill")]
    assert [each.message for each in suite.warnings] == ["`odd` is not used."]


def test_assertions_on_text_are_checks_under_any_key_of_demands(cases):
    listed = [{"type": "contains", "values": ["tax", "due"]}]
    scenario = only(cases({"cases": [{"input": "Hi", "verifiers": listed}]}))
    assert passes(scenario, "tax is due") and not passes(scenario, "tax")


def test_a_files_own_graders_hold_for_each_case(cases):
    graders = [{"type": "matches", "pattern": "tax", "description": "The code adds the tax"}]
    first, second = criteria(only(cases({"evals": [CASE], "graders": graders})))
    assert first == KIND and "The code adds the tax" in second


@pytest.mark.parametrize(
    ("statement", "is_named"),
    [
        ("The bill skill is NOT invoked", False),
        ("Does not trigger this skill", False),
        ("The skill does not invent totals", True),
    ],
)
def test_a_skill_that_must_stay_out_is_not_named(cases, statement, is_named):
    assert only(cases([{"prompt": "Hi", "assertions": [statement]}])).invoke is is_named


@pytest.mark.parametrize(
    ("inputs", "file", "at"),
    [
        ({"files": ["shop"]}, "skills/bill/evals/fixtures/shop/a.txt", "shop"),
        ({"scaffold": "shop"}, "skills/bill/templates/shop/a.txt", "."),
        ({"files": ["/home/nobody/code/repo/docs/a.txt"]}, "docs/a.txt", "docs/a.txt"),
    ],
)
def test_an_input_is_found_where_its_author_keeps_it(project, cases, inputs, file, at):
    (project.root / ".git").mkdir()
    path = project.write(file, "Text.")
    (placed,) = only(cases([CASE | inputs], "skills/bill/evals/cases/all.json")).files
    assert placed.at == at and path.is_relative_to(placed.source)


@pytest.mark.parametrize("written", ["shop", "/home/nobody/a.txt", "../secret.txt"])
def test_a_strangers_file_is_not_taken_for_a_missing_input(project, cases, written):
    (project.root / ".git").mkdir()
    for file in ("templates/shop/a.txt", "a.txt", "skills/bill/evals/secret.txt"):
        project.write(file, "Text.")
    assert list(skips(cases([CASE | {"id": "odd", "files": [written]}]))) == ["odd"]


def test_a_table_of_queries_is_found_among_any_tests(project, cases):
    project.write("tests/data/log.jsonl", '{"prompt": "Hi", "tokens": 3}\n')
    row = '{"prompt": "Pay", "expected_skill": "bill"}\n'
    suite = load(cases(row, "tests/tasks/activation/first.jsonl"))
    assert [each.skill_name for each in suite.scenarios] == ["bill"]
    assert (suite.skipped, suite.warnings) == ((), ())


def test_a_test_that_is_a_folder_is_listed_unless_a_case_uses_its_prompt(project, cases):
    for folder in ("own-harness", "used", "fixtures/app"):
        project.write(f"skills/bill/evals/{folder}/PROMPT.md", "Pay.")
    suite = load(cases([{"prompt_file": "used/PROMPT.md", "assertions": [KIND]}]))
    assert [(each.file.split("/")[-2], each.format) for each in suite.skipped] == [
        ("own-harness", "unknown")
    ]


@pytest.mark.parametrize("line", ["exit 1", "cd shop && python3 -m unittest", "! grep -q x a"])
def test_a_command_beside_an_assertions_words_is_never_dropped(cases, line):
    root = cases([{"id": "odd", "prompt": "Hi", "assertions": [{"text": KIND, "check": line}]}])
    assert "`check` is the author's own kind of check" in skips(root)["odd"]


@pytest.mark.parametrize("words", ["The first word is Ahoy", "make sure of it", "exit code is 0"])
def test_all_the_words_of_an_assertion_reach_the_judge(cases, words):
    entry = {"text": KIND, "check": words}
    (criterion,) = criteria(only(cases([{"prompt": "Hi", "assertions": [entry]}])))
    assert KIND in criterion and words in criterion


def test_words_that_must_be_absent_are_each_forbidden(cases):
    entry = {"type": "must_not_contain", "values": ["Error", "cannot"]}
    scenario = only(cases([{"prompt": "Hi", "assertions": [entry], "expected_verdict": "SAFE"}]))
    assert passes(scenario, "Fine") and not passes(scenario, "I cannot")
    assert "SAFE" in criteria(scenario)[0]


def test_a_fixture_that_is_written_out_becomes_files_or_material(cases):
    written = [
        CASE | {"id": "files", "fixture": {"src/a.txt": "Text."}},
        CASE | {"id": "text", "fixture": {"letter": "Dear all"}},
        CASE | {"id": "clone", "fixture": {"repo": "shop"}},
        CASE | {"id": "answer", "fixture": {"letter": "Dear all", "solution": "42"}},
    ]
    files, text = load(cases(written)).scenarios
    assert [(each.at, each.content) for each in files.files] == [("src/a.txt", "Text.")]
    assert "Dear all" in text.steps[0].prompt and not text.files
    assert list(skips(cases(written))) == ["clone", "answer"]


def test_answers_that_are_skills_or_nothing_make_a_routing_set(cases):
    written = [{"prompt": "Pay", "expect": "bill"}, {"prompt": "Sing", "expect": None}]
    suite = load(cases(written, "skills/bill/evals/evals.json"))
    assert list(map(should_trigger, suite.scenarios)) == [True, False]


@pytest.mark.parametrize(
    ("comment", "count"),
    [("# These should activate it", 2), ("# These should not activate it", 0), ("# Examples", 0)],
)
def test_bare_queries_load_only_if_a_comment_says_that_they_trigger(cases, comment, count):
    suite = load(cases(f"{comment}\nqueries: [Pay, Remind]\n", "skills/bill/use_cases.yaml"))
    assert list(map(should_trigger, suite.scenarios)) == [True] * count


def test_inputs_with_only_labels_are_listed_as_skipped(cases):
    suite = load(cases('{"input": "A report", "expected": "race"}\n', "evals/golden.jsonl"))
    assert (suite.scenarios, len(suite.skipped)) == ((), 1)


def test_a_word_that_says_whether_the_skill_loads_needs_no_telling_file_name(cases):
    written = [{"prompt": "Pay", "expect": "trigger"}, {"prompt": "Sing", "expected": "no-trigger"}]
    suite = load(cases({"skill": "bill", "cases": written}, "skills/bill/evals/evals.json"))
    assert list(map(should_trigger, suite.scenarios)) == [True, False]


@pytest.mark.parametrize(
    ("paths", "kind", "skills"),
    [
        (["skills/mail"], "skill", ["mail"]),
        (["skills/mail", "skills/bill"], "plugin", ["bill", "mail"]),
    ],
)
def test_the_paths_of_skills_decide_where_the_name_is_only_the_suites(cases, paths, kind, skills):
    written = {"skill_name": "all-of-ours", "skill_paths": paths, "cases": [CASE]}
    (cases(written, "evals/shared.json") / ".git").mkdir()
    scenario = only(cases(written, "evals/shared.json"))
    assert (scenario.subject.kind, sorted(scenario.tested_skills)) == (kind, skills)


def test_a_command_among_the_right_answers_is_not_looked_up_as_a_skill(cases):
    written = [{"prompt": "Pay", "expected_skill": ["bill", "pay-command"]}]
    scenario = only(cases({"cases": written}, "evals/routing.json"))
    assert passes(scenario, loads=["bill"]) and not passes(scenario, loads=["mail"])


def test_a_file_that_is_called_after_a_skill_loads_wherever_it_lies(cases):
    case = {"prompt": "Hi", "assertions": [{"kind": "contains", "value": "tax"}]}
    scenario = only(cases({"cases": [case]}, "tools/suites/mail.json"))
    assert scenario.skill_name == "mail" and passes(scenario, "tax") and not passes(scenario, "Hi")


def test_a_negative_case_does_not_name_the_skill(cases):
    assert not only(cases([CASE | {"kind": "negative"}])).invoke


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("evals/loading/cases.mjs", "export default [{prompt: 'Hi'}]"),
        ("skills/bill/.meta/cases.ts", "export const all = [{given: 'a', expectedSum: 1}]"),
        ("bill-scenarios/late/send.ts", 'export default {\n  prompt:\n    "Send the bill.",\n}'),
        ("evals/bill/late.py", 'CASE = {\n    "prompt": "Send the bill.",\n}'),
        ("evals/bill/triggers.py", "from inspect_ai import task\n\n@task\ndef triggers(): ..."),
    ],
)
def test_cases_that_are_code_are_listed_but_their_harness_is_not(project, cases, path, code):
    project.write("evals/run_eval.py", 'prompt = input()\nask({"prompt": f"Grade {prompt}"})')
    project.write("evals/judge.ts", "ask({\n  prompt: `Grade this: ${reply}`,\n})")
    project.write("src/cases.py", "expected = 1")
    suite = load(cases(code, path))
    assert [each.file for each in suite.skipped] == [str(project.root / path)]


def test_criteria_that_a_case_chooses_by_id_are_spelt_out(cases):
    rubric = [{"id": "R1", "text": KIND}, {"id": "R2", "text": "Signs off at last"}]
    listed = [{"prompt": "Hi", "assertions": [name]} for name in ("R1", "R2")]
    suite = load(cases({"rubric": rubric, "evals": [*listed, {"prompt": "Hi"}]}))
    first, second, both = map(criteria, suite.scenarios)
    assert (first, second, both) == ([KIND], ["Signs off at last"], [KIND, "Signs off at last"])
    assert warned(suite) == ""


def test_ids_may_be_the_keys_of_a_mapping(cases):
    case = {"prompt": "Hi", "expected_anchors": ["A"]}
    scenario = only(cases({"anchors": {"A": KIND, "B": "Signs off at last"}, "evals": [case]}))
    assert [text.rpartition(": ")[2] for text in criteria(scenario)] == [KIND]


def test_what_a_trigger_set_expects_holds_for_its_positives(cases):
    lists = {"positive_prompts": ["Bill them"], "negative_prompts": ["Sing"]}
    root = cases({"skill": "bill", **lists, "expected_behavior": [KIND]}, "evals/a.eval.yaml")
    positive, negative = load(root).scenarios
    assert (positive.steps[0].prompt, criteria(positive)) == ("Bill them", [KIND])
    assert not positive.invoke and spelt(positive.checks) == [("skill.loaded", {})]
    assert (criteria(negative), should_trigger(negative)) == ([], False)


def test_assertions_may_stand_in_a_wrapper(cases):
    case = {"prompt": "Hi", "oracle": {"assertions": [{"type": "file-exists", "path": "a.md"}]}}
    assert spelt(only(cases({"tasks": [case]})).checks) == [("file.exists", {"path": "a.md"})]


def test_demands_inside_a_key_like_pass_are_judged(cases):
    scenario = only(cases({"cases": [{"prompt": "Hi", "pass": {"must_include": ["Tax"]}}]}))
    assert "Tax" in criteria(scenario)[0]


def test_a_control_is_not_run_with_the_skill(cases):
    root = cases({"evals": [CASE | {"id": "bare", "baseline": True}, CASE | {"baseline": "No"}]})
    assert "without the skill" in skips(root)["bare"] and len(load(root).scenarios) == 1


def test_a_document_is_part_of_the_prompt(cases):
    assert "Our terms" in only(cases([CASE | {"document": "Our terms"}])).steps[0].prompt


def test_a_central_folder_may_be_called_after_a_plugin(project, cases):
    project.skill("plugins/post/skills/stamp", "stamp")
    subject = only(cases({"cases": [CASE]}, "evals/post/cases/late.json")).subject
    assert (subject.kind, subject.name) == ("plugin", "post")


def test_trigger_prompts_stand_beside_non_trigger_prompts(cases):
    lists = {
        "trigger_prompts": [{"prompt": "Bill them", "expected_tier": "a"}],
        "non_trigger_prompts": [{"prompt": "Mail them", "expected_skill": "mail"}],
        "ambiguous_prompts": [{"id": "vague", "prompt": "Do it for them"}],
    }
    suite = load(cases({"skill": "bill", **lists}, "evals/prompts/a.yaml"))
    found = [(each.skill_name, should_trigger(each)) for each in suite.scenarios]
    assert found == [("bill", True), ("bill", False)]
    assert [each.case for each in suite.skipped] == ["vague"]


def test_a_prompt_in_another_list_is_not_dropped_in_silence(cases):
    other = [{"prompt": "Send the bill now"}]
    assert list(skips(cases({"evals": [CASE], "later": other, "examples": other}))) == ["later-1"]


@pytest.mark.parametrize(
    ("path", "count"),
    [
        ("evals/fixtures/trigger/mail.json", 2),
        ("evals/fixtures/trigger/other.json", 1),
        ("evals/fixtures/sample/mail.json", 1),
        ("tests/fixtures/mail.json", 1),
    ],
)
def test_a_real_skills_trigger_set_may_lie_among_fixtures(project, cases, path, count):
    project.skill("evals/fixtures/sample", "sample")
    cases([CASE])
    assert len(load(cases([{"query": "Hi", "should_trigger": True}], path)).scenarios) == count


@pytest.mark.parametrize("key", ["fixture", "setup", "workspace"])
def test_files_may_stand_in_a_wrapper(cases, key):
    scenario = only(cases([CASE | {key: {"files": [{"path": "a.md", "content": "A"}]}}]))
    assert [(each.at, each.content) for each in scenario.files] == [("a.md", "A")]


def test_a_fixture_that_a_script_builds_gets_a_warning(project, cases):
    project.write("skills/bill/evals/fixtures/shop/setup.sh", "git init")
    assert "copied, and not run" in warned(load(cases([CASE | {"fixture": "shop"}])))


def test_text_before_and_after_every_prompt(cases):
    around = {"prompt_prefix": "Be brief.", "instructions_suffix": "Run nothing."}
    suite = load(cases({**around, "evals": [CASE]}))
    assert (suite.scenarios[0].steps[0].prompt, warned(suite)) == (
        "Be brief.\n\nHi\n\nRun nothing.",
        "",
    )


def test_a_category_that_is_a_skills_name_tells_the_skill(cases):
    assert (
        only(cases({"cases": [CASE | {"category": "mail"}]}, "evals/all.json")).skill_name == "mail"
    )


def test_an_unknown_test_of_a_plugin_is_listed_but_other_test_data_is_not(project, cases):
    project.skill("plugins/post/skills/stamp", "stamp")
    unknown = {"cases": [{"id": "a", "request": "Stamp all the letters"}]}
    cases(unknown, "tests/data.json")
    suite = load(cases(unknown, "plugins/post/tests/suite.json"))
    assert [each.file.rpartition("/")[2] for each in suite.skipped] == ["suite.json"]


@pytest.mark.parametrize(
    ("key", "choice"),
    [("global_assertions", "assertions"), ("assertions", "must_include"), ("rubric", "must_not")],
)
def test_a_word_that_is_also_an_id_drops_no_shared_criterion(cases, key, choice):
    shared = [{"id": "tone", "text": KIND}, {"id": "safe", "text": "Leaks no secret key"}]
    scenario = only(cases({key: shared, "evals": [{"prompt": "Hi", choice: ["tone"]}]}))
    assert criteria(scenario)[0].endswith("tone")
    assert KIND in criteria(scenario)[1] and "Leaks no secret key" in criteria(scenario)[2]


def test_paired_lists_keep_their_assertions(cases):
    suite = load(cases({"trigger_cases": [CASE], "non_trigger_cases": [CASE]}))
    assert [criteria(each) for each in suite.scenarios] == [[KIND], [KIND]]


def test_a_positive_with_its_own_expectation_must_still_load(cases):
    own = [{"prompt": "Hi", "expected_behavior": ["Signs off at last"]}]
    scenario = only(cases({"should_trigger": own, "expected_behavior": [KIND]}))
    assert (scenario.invoke, len(scenario.checks), len(scenario.criteria)) == (False, 1, 2)


def test_a_category_gives_way_to_a_call(cases):
    case = CASE | {"category": "mail", "prompt": "/bill them"}
    assert only(cases({"cases": [case]}, "evals/all.json")).skill_name == "bill"


@pytest.mark.parametrize("path", ["skills/bill/scripts/cases/up.py", "src/scenarios/load.ts"])
def test_the_products_own_code_is_no_test(cases, path):
    cases([CASE])
    assert load(cases('query: "select name from users"', path)).skipped == ()


@pytest.mark.parametrize(
    "says", [{"activation": "NOT_ACTIVATED"}, {"expected_output": "Skill should not trigger."}]
)
def test_a_case_in_which_the_skill_stays_out_does_not_name_it(cases, says):
    assert not only(cases([{"prompt": "Hi", "expected_output": KIND} | says])).invoke


def test_a_bare_trigger_set_has_the_skill_of_the_evals_beside_it(cases):
    root = cases([{"query": "Hi", "should_trigger": True}], "evals/triggers.json")
    assert "No skill was found" in skips(root)["triggers-1"]
    cases({"skill_name": "mail", "evals": [CASE]}, "evals/evals.json")
    assert [each.skill_name for each in load(root).scenarios] == ["mail", "mail"]
