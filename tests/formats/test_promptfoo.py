import pytest

from eval_sandbox.checks.scenarios import should_trigger
from eval_sandbox.formats.readers.promptfoo.plugin import provider_of, scenario_of, static_test_of
from eval_sandbox.model import patterns
from eval_sandbox.model.evidence import REDACTED
from eval_sandbox.model.scenario import Budget, Criterion, PlayerSpec
from tests.support.formats import ids, load, only, passes, refusal, skips, spelt, warned
from tests.support.lint import rules

AGENT = "file://./agent-skill-evals/agent.js"
CODEX = {"command": "codex", "args": ["exec", "--json", "-"]}
SHOULD = [{"file.exists": {"path": "a"}}]
TEST = {"vars": {"prompt": "Hi", "should": SHOULD}}


def metric(name, **settings):
    config = {"metric": name, "agentSkillEvals": settings}
    return {
        "type": "javascript",
        "value": "file://agent-skill-evals/assertions.js",
        "config": config,
    }


@pytest.fixture
def config(project):
    def write(tests=(TEST,), provider=CODEX, name="promptfooconfig.yaml", **more):
        providers = [{"id": AGENT, "label": "local", "config": provider}]
        defaults = {"options": {"runSerially": True}, "assert": [metric("skill.test")]}
        top = {"prompts": ["{{prompt}}"], "providers": providers, "defaultTest": defaults}
        return project.write(name, {**top, "tests": list(tests), **more})

    return write


def test_a_config_is_read_once_from_any_folder(project, config):
    fixture = project.write("samples/app/scenario.yaml", "prompt: decoy").parent
    listed = {"vars": {**TEST["vars"], "fixture": "./samples/app", "skill": "greet"}}
    cases = project.write("cases/a/b/case-1.yaml", [listed, {**listed, "description": "named"}])
    config(["file://cases/**/case-*.yaml", TEST], {**CODEX, "timeoutMs": 5000})
    suite = load(project.root, cases)
    assert [s.id for s in suite.scenarios] == ["case-1-1", "named", "test-2"]
    first = suite.scenarios[0]
    assert (first.fixture, first.subject, first.skill_name) == (str(fixture), None, "greet")
    assert (first.agents, first.timeout, suite.warnings) == (("local",), 5, ())
    settings = {"promptfoo": True, "adapter": "codex-json", "timeoutMs": 5000}
    assert suite.players == {
        "local": PlayerSpec(("codex", "exec", "--json", "-"), "codex", (), settings)
    }
    assert {s.fixture for s in load(cases).scenarios} == {str(fixture)}


def test_two_configs_share_a_list(project, config):
    project.write("list.yaml", [TEST])
    config(["file://list.yaml"], name="a.yaml")
    config(["file://list.yaml"], {"command": "claude"}, name="b.yaml")
    suite = load(project.root)
    assert [s.agents for s in suite.scenarios] == [("local", "local-2")]
    assert [spec.stream for spec in suite.players.values()] == ["codex", "claude"]


def test_a_providers_command_is_expanded_and_anchored(project, config, monkeypatch):
    monkeypatch.setenv("GIVEN", "yes")
    script, data = project.script("base/bin/run", ""), project.write("base/data/a.txt")
    arguments = ["${GIVEN:-no}", "${NOT_GIVEN:-no}", "data/a.txt", "openai/gpt-5", 3]
    provider = {
        "adapter": "pi-json",
        "command": "bin/run",
        "args": arguments,
        "baseDir": "base",
        "env": ["KEY"],
    }
    spec = load(config(provider=provider)).players["local"]
    assert spec.command == (str(script), "yes", "no", str(data), "openai/gpt-5", "3")
    assert (spec.stream, spec.env) == ("pi", ("KEY",))


def test_loaders_are_known_by_what_they_import(project, config):
    project.write("mine.py", "from eval_sandbox.promptfoo.agent import call_api")
    providers = [{"id": "file://mine.py:call_api", "config": {"preset": "claude-code"}}, "echo"]
    suite = load(config(providers=providers))
    assert suite.scenarios[0].agents == ("claude", "promptfoo:echo")
    assert "`echo` is not one that `aes` can run" in warned(suite)


def test_defaults_variables_and_prompts_multiply(project, config):
    project.write("task.txt", "Greet {{ who | upper }}\n")
    defaults = {"vars": {"who": "nobody", "should": SHOULD}, "assert": [metric("skill.test")]}
    test = {
        "vars": {
            "task": "file://task.txt",
            "who": ["ann", "bob"],
            "should": [{"output.contains": "{{who}}"}],
        }
    }
    scenarios = load(
        config([test], defaultTest=defaults, prompts=["{{task}}", "{{task}}!"])
    ).scenarios
    assert [s.steps[0].prompt for s in scenarios] == [
        "Greet ANN",
        "Greet ANN!",
        "Greet BOB",
        "Greet BOB!",
    ]
    assert len({s.id for s in scenarios}) == 4
    assert spelt(scenarios[0].checks) == [("output.contains", {"text": "{{who}}"})]


@pytest.mark.parametrize(
    ("kind", "value", "holds", "fails"),
    [
        ("contains", "{{prompt}}.", "Oh Hi.", "hi."),
        ("contains", 42, "42", "4"),
        ("icontains", "a.$", "A.$!", "ab"),
        ("equals", "a b", "a b\n", "a b c"),
        ("starts-with", "(a", "(ab", "b(a"),
        ("regex", r"^\d+$", "12", "1a"),
        ("contains-any", ["a", "b|"], "b|", "b"),
        ("icontains-any", "a, b", "B", "c"),
        ("contains-all", ["a", "b"], "b\na", "a"),
        ("contains-all", '"1,000",in stock', "1,000 in stock", "1 000 in stock"),
        ("contains-any", '"1,000,000" ,, a million,', "a million", "2,000"),
        ("contains-all", r'"a ""b"", \"c\"", 5" nail', 'a "b", "c" 5" nail', 'a "b" 5" nail'),
        ("icontains-all", ["a", "b"], "BA", "B"),
    ],
)
@pytest.mark.parametrize("prefix", ["", "not-"])
def test_plain_assertions_keep_their_meaning(config, prefix, kind, value, holds, fails):
    def holds_for(check, reply):
        if check.name == "output.contains":
            return (check.args["text"] in reply) != check.negated
        return (
            patterns.search(check.args["pattern"], reply, check.args.get("flags", ""))
            != check.negated
        )

    test = {"vars": {"prompt": "Hi"}, "assert": [{"type": prefix + kind, "value": value}]}
    checks = only(config([test])).checks
    verdicts = [all(holds_for(check, reply) for check in checks) for reply in (holds, fails)]
    assert verdicts == [not prefix, bool(prefix)]


def test_rubrics_json_and_budgets(config):
    inner = {"type": "assert-set", "assert": [{"type": "llm-rubric", "value": "Polite"}]}
    assertions = [
        inner,
        {"$ref": "#/assertionTemplates/json"},
        metric("skill.budget", maxTotalTokens=9),
    ]
    test = {"vars": {"prompt": "Hi"}, "assert": assertions}
    scenario = only(config([test], assertionTemplates={"json": {"type": "contains-json"}}))
    assert scenario.criteria == (Criterion("Polite", binary=True),)
    assert spelt(scenario.checks) == [("output.json", {"embedded": True})]
    assert scenario.budget == Budget(max_total_tokens=9)


def test_a_static_config(project, config):
    skill = project.skill()
    test = {
        "vars": {"skillPath": "./skill", "testsGlob": "t/*.yaml"},
        "assert": [metric("skill.context", maxSkillLines=9)],
    }
    providers = ["file://agent-skill-evals/skill_checks.py"]
    suite = load(config([test], providers=providers, defaultTest={}))
    (static,) = suite.static_tests
    assert (static.skill_path, static.tests_glob) == (str(skill), str(project.root / "t/*.yaml"))
    assert (static.metrics, suite.scenarios) == ({"skill.context": {"maxSkillLines": 9}}, ())
    assert (
        static_test_of(test["vars"], test["assert"], None, project.root).metrics == static.metrics
    )


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        (
            {**TEST, "assert": [{"type": "similar", "value": "a"}]},
            "type `similar` are not supported",
        ),
        ({**TEST, "assert": [{"type": "javascript", "value": "true"}]}, "type `javascript`"),
        ({**TEST, "assert": [{"type": "contains", "value": "a", "transform": "x"}]}, "`transform`"),
        ({**TEST, "assert": [{"type": "contains"}]}, "needs text"),
        ({**TEST, "assert": [metric("skill.tset")]}, "Did you mean `skill.test`?"),
        ({**TEST, "assert": [metric("skill.budget")]}, "sets no limit"),
        ({**TEST, "assert": [metric("skill.budget", maxTotalToken=1)]}, "mean `maxTotalTokens`?"),
        ({**TEST, "threshold": 0.5}, "`threshold` is not supported"),
        ({**TEST, "providers": ["other"]}, "selects no agent"),
        ({"vars": {**TEST["vars"], "shouldnot": SHOULD}}, "Did you mean `should_not`?"),
        ({"vars": {"prompt": "Hi", "preconditions": SHOULD}}, "nothing to grade"),
        ({"vars": {"should": SHOULD}}, "prompt is empty"),
        ({"vars": {"should": SHOULD, "prompt": "{{ ''.__class__.mro() }}"}}, "cannot be rendered"),
        ({"vars": {"should": SHOULD, "prompt": "{{ 'a' * 10 ** 10 }}"}}, "cannot be rendered"),
        ({"vars": {**TEST["vars"], **{key: ["a"] * 9 for key in "abcdefghi"}}}, "limit"),
        ("file://gone/*.yaml", "does not exist"),
        ("file://make.js", "only Promptfoo can run"),
    ],
)
def test_what_cannot_be_honoured_is_refused(config, test, cause):
    assert cause in refusal(config([test]))


def test_the_plugin_reads_a_test_as_the_command_does(project, config):
    project.write("app/a")
    variables = {**TEST["vars"], "fixture": "app", "__evalId": "x"}
    provider = provider_of({**CODEX, "basePath": "."}, project.root, "local")
    promptfoos = {"type": "similar", "value": "a"}
    ours = scenario_of("Hi", variables, [metric("skill.test"), promptfoos], provider, project.root)
    suite = load(config([{"vars": variables}]))
    (theirs,) = suite.scenarios
    assert provider.spec == suite.players["local"]
    assert (ours.steps, ours.fixture, spelt(ours.checks)) == (
        theirs.steps,
        theirs.fixture,
        spelt(theirs.checks),
    )


PACK = """
    skill: ../skill
    environment:
      mocks: [{name: gh, kind: command, executable: ./gh.sh}]
    tests:
      - description: scripted
        prompt: Hi
        conversation: {scripted_user: [Again]}
        expect: [{output.contains: {text: Ahoy}}]
        budget: {max_total_tokens: 9000}
        promptfoo: {assert: [{type: llm-rubric, value: Polite}]}
      - prompt: Hi
        conversation: {simulated_user: {goal: Push, persona: adversarial}}
        expect: [{turn.count: {max: 3}}]
        environment:
          mocks: [{name: crm, kind: mcp, transport: stdio, command: sh, args: [./gh.sh]}]
      - prompt: Greet me
        mode: routing
        expect: [{skill.loaded: {skills: [skill]}}]
    """


def test_a_test_pack(project):
    project.skill()
    script = project.script("tests/gh.sh", "")
    scripted, simulated, routing = load(project.write("tests/pack.yaml", PACK)).scenarios
    assert [step.prompt for step in scripted.steps] == ["Hi", "Again"]
    assert spelt(scripted.checks) == [("output.contains", {"text": "Ahoy", "turn": -1})]
    assert (scripted.invoke, scripted.budget, len(scripted.criteria)) == (True, Budget(9000), 1)
    (step,) = simulated.steps
    assert (step.prompt, step.goal, step.adversarial, step.max_turns) == ("Hi", "Push", True, 5)
    assert simulated.mocks[0].settings == {"executable": str(script)}
    assert simulated.mocks[1].settings["args"] == [str(script)]
    assert should_trigger(routing) is True
    assert [skill.name for skill in routing.distractor_skills] == ["agent-skill-evals-neutral"]


def test_a_test_pack_through_its_generator(project, config):
    project.skill()
    project.script("tests/gh.sh", "")
    project.write("tests/pack.yaml", PACK)
    entry = {
        "path": "file://./agent-skill-evals/test-generator.mjs",
        "config": {"path": "tests/pack.yaml"},
    }
    path = config([entry], {"preset": "codex"})
    assert ids(project.root) == ["scripted", "pack-2", "pack-3"]
    assert {scenario.agents for scenario in load(path).scenarios} == {("codex",)}


@pytest.fixture
def foreign(project):
    project.skill("skills/brew", "brew")
    project.skill("skills/pour", "pour")

    def write(tests, at="evals/brew/promptfoo.yaml", **keys):
        project.write(at, {"providers": ["openai:a"], "prompts": ["{{q}}"], "tests": tests, **keys})
        return project.root

    return write


ASKS = {"vars": {"q": "Hi"}, "assert": [{"type": "contains", "value": "a"}]}


def test_a_skill_is_installed_unless_the_prompt_holds_it(foreign):
    scenario = only(foreign([ASKS], defaultTest={"options": {"timeout": 9000, "cache": False}}))
    assert (scenario.subject.name, scenario.agents, scenario.timeout) == ("brew", (), 9)
    guide = {"vars": {"guide": "file://../../skills/pour/SKILL.md"}}
    scenario = only(foreign([ASKS], defaultTest=guide, prompts=["{{guide}} {{q}}"]))
    assert (scenario.subject, scenario.skill_name) == (None, "pour")


def test_tests_in_a_table(project, foreign):
    table = 'q,__expected1,__expected2,__description\n"Hi, you","contains-any: a, b",,any\n'
    table += "Hi,note: x,,same\n"
    project.write("evals/brew/t.csv", f"{table}Hi,is-json,javascript: 1,code\n")
    root = foreign("file://t.csv")
    either, same = load(root).scenarios
    assert (either.id, either.steps[0].prompt, list(skips(root))) == ("any", "Hi, you", ["code"])
    assert [passes(either, "b"), passes(same, "note: x"), passes(same, "x")] == [True, True, False]


def test_one_test_or_prompt_that_is_code_costs_only_itself(project, foreign):
    project.write(
        "evals/brew/chat.json",
        [{"role": "system", "content": "S"}, {"role": "user", "content": "{{q}}"}],
    )
    prompts = [{"id": "file://chat.json", "label": "chat"}, {"id": "file://p.js:f", "label": "js"}]
    script = {**ASKS, "prompts": ["chat"], "assert": [{"type": "javascript", "value": "true"}]}
    tests = [{**ASKS, "prompts": ["chat"]}, {**ASKS, "prompts": ["js"]}, script, "file://t.py"]
    root = foreign(tests, prompts=prompts, anchors={"a": 1})
    assert only(root).steps[0].prompt == "S\n\nHi"
    assert list(skips(root)) == ["test-2", "test-3", "file://t.py"]


def test_scenarios_multiply_their_tests(foreign):
    group = {
        "config": [{"vars": {"q": "A"}}, {"vars": {"q": "B"}}],
        "tests": [{"assert": ASKS["assert"]}],
    }
    assert [s.steps[0].prompt for s in load(foreign([], scenarios=[group])).scenarios] == ["A", "B"]


def test_each_test_may_tell_its_own_skill(project, foreign):
    project.write("evals/tests/pour/quality.yaml", [ASKS])
    by_path = {**ASKS, "vars": {"q": "Hi", "guide": "brew/SKILL.md"}, "ignored": 1}
    tests = [{**ASKS, "metadata": {"skill": "pour"}}, by_path, "file://tests/*/*.yaml"]
    scenarios = load(foreign(tests, at="evals/promptfooconfig.yaml")).scenarios
    assert [scenario.subject.name for scenario in scenarios] == ["pour", "brew", "pour"]


def test_tests_for_the_authors_own_provider_get_a_warning(foreign):
    for provider, is_own in {"file://r.py:f": True, "exec:./r": True, "openai:a": False}.items():
        suite = load(foreign([ASKS], providers=[provider]))
        assert suite.scenarios and ("may fail whatever the agent does" in warned(suite)) == is_own


@pytest.mark.parametrize(
    ("code", "good", "bad"),
    [
        ("output.includes('a.b')", "x a.b", "axb"),
        ("output.toLowerCase().includes('hot') && output.length < 5", "HOT!", "HOT!!"),
        ("return /t[e/]a/i.test(output) &&\n!/^Sure/.test(output);", "A TEA", "Sure, tea"),
        ("output.includes('a') || output.includes('b') && output.length >= 2", "a", "b"),
        ("output.trim().length > 3", " a  b ", " a b  \n"),
        ("output.trim().length <= 1", "\n a ", "ab"),
        ("!(output.includes('a') || /b$/.test(output))", "bc", "cb"),
    ],
)
def test_javascript_that_only_searches_the_reply(foreign, code, good, bad):
    scenario = only(foreign([{**ASKS, "assert": [{"type": "javascript", "value": code}]}]))
    assert passes(scenario, good) and not passes(scenario, bad)


@pytest.mark.parametrize(
    "code",
    [
        "output.includes('a') ? 1 : 0",
        "!output.length > 3",
        "output.toLowerCase().includes('A')",
        "/(a)\\1/.test(output)",
        "return\n/a/.test(output)",
        "(" * 500,
    ],
)
def test_other_javascript_is_skipped(foreign, code):
    root = foreign([{**ASKS, "assert": [{"type": "javascript", "value": code}]}])
    assert "`javascript` are not supported" in skips(root)["test-1"]


@pytest.mark.parametrize(
    ("table", "column"),
    [("Hi,contains: a\nYo,contains: b\n", "q"), ("q,wanted\nHi,a\n", "__expected")],
)
def test_a_bad_table_is_mended_in_its_own_terms(project, foreign, table, column):
    project.write("evals/brew/t.csv", table)
    assert f"must head a column `{column}`" in skips(foreign("file://t.csv"))["t-1"]


def test_our_budget_key_is_not_suggested_for_another_tools_file(project, foreign):
    project.write("evals/brew/t.yaml", [ASKS])
    root = foreign(["file://t.yaml", ASKS])
    assert "negative-test-missing" in rules(root, notes=True)
    assert "budget-missing" not in rules(root, notes=True)


def test_javascript_on_what_is_absent_does_not_pass_a_redacted_reply(foreign):
    code = "output.length > 1 && !output.includes('sk-')"
    scenario = only(foreign([{**ASKS, "assert": [{"type": "javascript", "value": code}]}]))
    assert passes(scenario, "No key") and not passes(scenario, REDACTED)


def test_latency_is_a_limit_on_the_turn(foreign):
    timed = [{"type": "latency", "threshold": 1500}, {"type": "not-latency", "threshold": 20}]
    assert spelt(only(foreign([{**ASKS, "assert": timed}])).checks) == [
        ("turn.within", {"seconds": 1.5}),
        ("not turn.within", {"seconds": 0.02}),
    ]
    assert "`threshold`" in skips(foreign([{**ASKS, "assert": [{"type": "latency"}]}]))["test-1"]


def plain_config(project, test, path="evals/promptfooconfig.yaml", provider="openai:a"):
    for name in ("bill", "mail", "sing"):
        project.skill(f"skills/{name}", name)
    test = {"assert": [{"type": "contains", "value": "a"}], **test}
    project.write(path, {"providers": [provider], "prompts": ["Hi"], "tests": [test]})
    return project.root


def test_skills_that_are_asserted_are_installed(project):
    used = [
        {"type": "skill-used", "value": ["bill", "mail"]},
        {"type": "not-skill-used", "value": "sing"},
    ]
    scenario = only(plain_config(project, {"assert": used}))
    installed = (scenario.subject, *scenario.supporting_skills, *scenario.distractor_skills)
    assert [each.name for each in installed] == ["bill", "mail", "sing"]
    assert passes(scenario, loads=["bill", "mail"])
    assert not passes(scenario, loads=["bill"])
    assert not passes(scenario, loads=["bill", "mail", "sing"])


def test_a_provider_may_name_the_skill(project):
    provider = {"id": "python:run.py", "config": {"skill_name": "mail"}}
    assert only(plain_config(project, {}, provider=provider)).subject.name == "mail"


def test_a_config_that_names_no_skill_tests_its_plugin(project):
    project.write(".claude-plugin/plugin.json", {"name": "office"})
    subject = only(plain_config(project, {})).subject
    assert (subject.kind, subject.name) == ("plugin", "office")


def test_a_fixture_may_be_a_name_and_expect_may_be_a_variable(project):
    project.write("evals/fixtures/shop/a.txt", "a")
    rubric = [{"type": "llm-rubric", "value": "Says {{expect}}"}]
    test = {"vars": {"fixture": "shop", "expect": "hello"}, "assert": rubric}
    scenario = only(plain_config(project, test))
    assert scenario.fixture == str(project.root / "evals/fixtures/shop")
    assert scenario.criteria[0].text == "Says hello"
