import pytest

from eval_sandbox.formats import registry
from eval_sandbox.formats.format import Format, has_keys
from eval_sandbox.formats.parts.steps import prompt_step
from eval_sandbox.model.scenario import Check, Scenario, Suite
from tests.support.formats import GRADED, ids, load, refusal, skips

SAYS = [{"type": "contains", "value": "a"}]


def test_a_format_is_one_record(project, monkeypatch):
    def read(documents, source):
        scenarios = []
        for riddle, mark in documents[0].entries("riddles"):
            with source.case(riddle, mark, scenarios):
                checks = (Check("output.json"),)
                scenarios.append(Scenario(riddle, mark.file, prompt_step(riddle), checks=checks))
                if "?" not in riddle:
                    source.problems.unsupported(mark, "It asks nothing.")
        return Suite(tuple(scenarios))

    toy = Format(
        "toy",
        "Toy",
        "`riddles`",
        read,
        skill="Installed",
        matches=lambda d, _: has_keys(d, "riddles"),
        keys=("riddles",),
    )
    monkeypatch.setattr(registry, "FORMATS", [toy, *registry.FORMATS])
    project.write("any/where.yaml", "riddles:\n- Why?\n- So.")
    assert (ids(project.root), skips(project.root)) == (
        ["Why?"],
        {"So.": "It asks nothing (line 3)."},
    )


OTHERS = {
    "harbor": {"t/task.toml": "", "t/instruction.md": "", "t/data/scenario.json": {"a": 1}},
    "tessl": {"t/task.md": "", "t/criteria.json": {"checklist": []}, "t/scenario.json": {"a": 1}},
    "agent-eval-harness": {
        "t/eval.yaml": {"dataset": {"path": "cases"}, "judges": []},
        "t/cases/a/input.yaml": "prompt: Hi",
    },
    "skill-up": {
        "t/eval.yaml": {
            "schema_version": "v1alpha1",
            "engine": {},
            "cases": {"files": ["evals/t/c/a.yaml"]},
        },
        "t/c/a.yaml": {"input": {"prompt": "Hi"}},
    },
    "skillgrade": {"t/eval.yaml": {"tasks": [{"instruction": "Hi", "graders": []}]}},
    "unknown": {"t/a.yaml": {"expects": [{"query": "Hi", "checks": ["Kind"]}]}},
    "evals": {"t/evals.json": '{"evals": [{"prompt": "Hi", "criteria": ["Kind"],}]}'},
    "vally": {"t/eval.yaml": "stimuli:\n- prompt: Say: hi"},
}


@pytest.mark.parametrize("name", OTHERS)
def test_another_tools_test_is_listed_once_and_stops_nothing(project, name):
    project.write("good.yaml", GRADED)
    for path, content in OTHERS[name].items():
        project.write(f"evals/{path}", content)
    suite = load(project.root)
    assert ([s.id for s in suite.scenarios], suite.warnings) == (["good"], ())
    assert [(each.format, each.case) for each in suite.skipped] == [(name, None)]
    assert refusal(suite.skipped[0].file)


@pytest.mark.parametrize(
    "content", ["prompt: Hi", {"prompt": "Hi", "should": ["Be kind"]}, "prompt: Say: hi"]
)
def test_a_doubtful_file_stops_only_a_project_that_writes_scenarios(project, content):
    project.write("evals/cases/a.yaml", content)
    assert [each.format for each in load(project.root).skipped] == ["unknown"]
    project.write("good.yaml", GRADED)
    assert "a.yaml" in refusal(project.root)


@pytest.mark.parametrize(
    "content",
    [
        "prompt: Hi\nshould: [{file.exist: a}]",
        "prompt: Hi\ncritera: [Kind]",
        "prompt: Hi\nshould: [",
    ],
)
def test_a_broken_scenario_stops_any_run(project, content):
    project.skill()
    project.write("skill/evals/evals.json", [{"prompt": "Hi", "assertions": SAYS}])
    project.write("more/a.yaml", content)
    assert "a.yaml" in refusal(project.root)


def test_a_bad_case_is_skipped_in_a_folder_and_refused_by_name(project):
    project.skill()
    cases = [
        {"id": "good", "prompt": "Hi", "assertions": SAYS},
        {"id": "moved", "prompt": "Hi", "assertions": SAYS, "files": ["gone"]},
        {"id": "own", "prompt": "Hi", "assertions": [*SAYS, {"type": "balanced"}]},
        {"id": 1.10, "prompt": ["Hi"], "assertions": SAYS},
        {"id": "steps", "prompt": "Hi", "assertions": SAYS, "required_steps": ["a"]},
    ]
    path = project.write("skill/evals/evals.json", cases)
    assert (ids(project.root), list(skips(project.root))) == (
        ["good"],
        ["moved", "own", "1.1", "steps"],
    )
    assert "`gone` does not exist" in refusal(path) and "Name its folder" in refusal(path)


def test_exclude_keeps_a_search_out_but_not_a_named_path(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write("aes.yaml", {"exclude": ["vendor", "old/*.yaml", "draft-*"]})
    for name in ("kept", "x/vendor/a", "old/b", "x/old/c", "x/draft-d", "x/vendor/draft-e"):
        project.write(f"{name}.yaml", GRADED)
    assert ids(project.root) == ["kept", "c"]
    assert ids(project.root / "x/vendor", project.root / "old/b.yaml") == ["a", "b"]
