import pytest

from eval_sandbox.model.scenario import Placed
from tests.support.formats import load, only, passes, shell, skips, spelt, warned


@pytest.fixture
def dotnet(project):
    for plugin in ("web", "data"):
        project.skill(f"plugins/{plugin}/skills/greet")
    project.skill("plugins/web/skills/web", "web")

    def write(at="web/greet", **keys):
        scenario = {"name": "one", "prompt": "Hi", "rubric": ["Kind"], **keys}
        project.write(f"tests/{at}/eval.yaml", {"scenarios": [scenario]})
        return project.root

    return write


def test_the_folder_tells_the_skill_and_its_plugin(project, dotnet):
    assert only(dotnet("data/greet")).subject.path == str(
        project.root / "plugins/data/skills/greet"
    )
    assert "No skill was found" in skips(dotnet("web/agent.helper"))["one"]


def test_assertions_on_the_reply_ignore_case_and_those_on_files_do_not(dotnet):
    assertions = [
        {"type": "output_matches", "pattern": "A+"},
        {"type": "output_not_contains", "value": "B"},
    ]
    scenario = only(dotnet(assertions=assertions, expect_tools=["bash"], expect_activation=False))
    verdicts = [passes(scenario, text, [shell("true")]) for text in ("a", "ab")]
    assert (verdicts, passes(scenario, "a")) == ([True, False], False)
    assert (scenario.kind, scenario.timeout, len(scenario.criteria)) == ("negative", 120, 1)
    scenario = only(
        dotnet(assertions=[{"type": "file_not_contains", "path": "*.cs", "value": "a."}])
    )
    assert spelt(scenario.checks) == [
        ("file.exists", {"path": "*.cs"}),
        ("code.no_pattern", {"glob": "./*.cs", "pattern": r"a\.", "allow_empty": True}),
    ]


def test_files_come_from_the_skills_folder_or_from_beside_the_test(project, dotnet):
    data = project.write("tests/web/greet/a.txt")
    project.write("tests/web/greet/eval.other.yaml", {"answers": 1})
    sourced = {"path": "b.txt", "source": "../../../../tests/web/greet/a.txt"}
    scenario = only(dotnet(setup={"copy_test_files": True, "files": [sourced]}))
    assert scenario.files == (Placed(str(data), "a.txt"), Placed(str(data), "b.txt"))


def test_a_limit_on_the_models_turns_skips_the_case(dotnet):
    assert "`max_turns` is not supported" in skips(dotnet(max_turns=5))["one"]


def test_an_agents_tests_are_for_its_plugin_and_not_for_a_skill_that_it_uses(project):
    project.skill("plugins/desk/skills/file", "file")
    project.skill("plugins/desk/skills/sort", "sort")
    project.write("plugins/desk/agents/clerk.agent.md", "---\nname: clerk\ndescription: d\n---\n")
    case = {"name": "one", "prompt": "Hi", "rubric": ["Kind"]}
    uses = {"environment": {"skills": ["../../../plugins/desk/skills/file"]}}
    for content in ({"scenarios": [case]}, {"stimuli": [case | uses]}):
        project.write("tests/desk/agent.clerk/eval.yaml", content)
        suite = load(project.root)
        assert [(s.subject.kind, s.subject.name) for s in suite.scenarios] == [("plugin", "desk")]
        assert "not started as the agent `clerk`" in warned(suite)
    project.write("tests/desk/agent.absent/eval.yaml", {"scenarios": [case]})
    assert len(load(project.root).skipped) == 1
