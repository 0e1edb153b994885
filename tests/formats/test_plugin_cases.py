import pytest

from eval_sandbox.model.scenario import Criterion
from tests.support.formats import load, only, refusal, spelt, warned


@pytest.fixture
def case(project):
    project.write(".claude-plugin/plugin.json", {"name": "kit"})
    project.skill("skills/apart", "apart")
    project.skill("skills/greet")

    def write(*graders, **more):
        top = {"schema_version": "1.1", "execution": {"prompt": "Hi"}, "graders": list(graders)}
        return project.write("evals/hello/case.yaml", {**top, **more})

    return write


def test_a_case_in_markdown(project, case):
    project.write("evals/md/prompt.md", "---\nruns: 3\nallowed_tools: [Read, WebFetch]\n---\nHi\n")
    project.write(
        "evals/md/graders/tone.md",
        "---\ntype: llm\nfocus: {source: file, path: a.md}\n---\nPolite\n",
    )
    project.write(
        "evals/md/graders/used.md",
        r"""
        ---
        type: tool_used
        tool: Skill
        input_match: '"skill"\s*:\s*"(?:[\w-]+:)?greet"'
        ---
        """,
    )
    suite = load(project.root)
    (scenario,) = suite.scenarios
    assert (scenario.id, scenario.steps[0].prompt, scenario.tools) == ("md", "Hi", ("WebFetch",))
    assert [s.name for s in (scenario.subject, *scenario.supporting_skills)] == ["greet", "apart"]
    assert spelt(scenario.checks) == [("skill.loaded", {"skills": ["greet"]})]
    assert scenario.criteria == (Criterion("Of the file `a.md`: Polite", binary=True),)
    assert scenario.show == ("a.md",)
    assert "`runs` is not used" in warned(suite)


def test_each_grader_becomes_its_check(case):
    path = case(
        {"type": "regex", "pattern": "a", "flags": "i", "match": "count:2"},
        {
            "type": "regex",
            "pattern": "a",
            "match": "not_contains",
            "target": {"source": "file", "path": "f"},
        },
        {"type": "tool_used", "tool": "mcp__crm__find", "input_match": "x"},
        {"type": "tool_used", "tool": "Skill", "min": 0, "max": 0},
        {"type": "tool_order", "before": "Read", "after": {"tool": "Edit", "input_match": "x"}},
        {"type": "file_exists", "path": "*.md", "exists": False},
    )
    assert spelt(only(path).checks) == [
        ("output.matches", {"pattern": "a", "flags": "i", "count": 2, "last": True}),
        ("not code.pattern_exists", {"pattern": "a", "glob": "./f"}),
        ("tool.count", {"server": "crm", "tool": "find", "matches": "x", "min": 1}),
        ("skill.not_loaded", {"skills": ["apart", "greet"]}),
        ("tool.before", {"tool": "Read", "then": "Edit", "then_matches": "x"}),
        ("not file.created", {"path": "*.md"}),
    ]


def test_the_scaffold_script_sets_the_workspace_up(project, case):
    project.write("evals/hello/scaffold.sh", "echo 'it is here' > made.txt")
    grader = {"type": "regex", "pattern": "it is here"}
    path = case(grader, context={"scaffold_script": "scaffold.sh"})
    assert project.aes("run", path, "--agent", "cmd:cat made.txt", "--json").outcome == (
        "pass",
        None,
    )


@pytest.mark.parametrize(
    ("graders", "more", "cause"),
    [
        ([{"type": "baseline", "baseline_file": "a"}], {}, "type `baseline` are not supported"),
        ([{"type": "regex", "pattern": "a", "target": "trace"}], {}, "`trace` is not supported"),
        ([{"type": "tool_used", "tool": "Skill", "min": 2}], {}, "count of `Skill` calls"),
        ([{"type": "llm", "criteria": "a"}], {"context": {"history_file": "h"}}, "`history_file`"),
        ([], {}, "nothing to grade"),
    ],
)
def test_what_cannot_be_honoured_is_refused(case, graders, more, cause):
    assert cause in refusal(case(*graders, **more))


def test_a_call_in_the_prompt_names_the_skill_and_the_case_file_is_not_passed_over(project, case):
    project.write("evals/md/case.yaml", {"name": "called"})
    project.write("evals/md/prompt.md", "/kit:greet the user\n")
    project.write("evals/md/graders/tone.md", "---\ntype: llm\n---\nPolite\n")
    suite = load(project.root)
    assert ([(s.id, s.skill_name) for s in suite.scenarios], suite.warnings) == (
        [("called", "greet")],
        (),
    )


@pytest.mark.parametrize(
    ("folder", "prompt", "criterion", "skill"),
    [
        ("greet--twice", "Hi", "Polite", "greet"),
        ("greet/twice", "Hi", "Polite", "greet"),
        ("twice", "Use kit:greet now", "Polite", "greet"),
        ("twice", "Hi", "It follows greet/SKILL.md", "greet"),
        ("twice", "Hi", "It must not use the `greet` skill", "apart"),
        ("apart-x", "Use kit:greet now", "Polite", "greet"),
        ("twice", "Please greet them", "Polite", "apart"),
    ],
)
def test_a_folder_or_a_marked_name_tells_the_skill(project, case, folder, prompt, criterion, skill):
    project.write(f"evals/{folder}/prompt.md", prompt)
    project.write(f"evals/{folder}/graders/a.md", f"---\ntype: llm\n---\n{criterion}\n")
    suite = load(project.root)
    assert suite.scenarios[0].skill_name == skill
    assert ("several skills" in warned(suite)) == (skill == "apart")


def test_the_plugin_may_lie_beside_its_evals(project):
    project.write("kit/plugin/.claude-plugin/plugin.json", {"name": "kit"})
    project.skill("kit/plugin/skills/greet")
    project.write("kit/evals/hello/prompt.md", "Hi")
    project.write("kit/evals/hello/graders/a.md", "---\ntype: llm\n---\nPolite\n")
    assert only(project.root).skill_name == "greet"
