import pytest

from eval_sandbox.formats.config import load_config
from eval_sandbox.model.config import Price
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.scenario import PlayerSpec


def test_the_nearest_config_is_read_with_paths_relative_to_it(project):
    script = project.write("agent.py")
    project.write(
        "aes.yaml",
        """
        defaults: {agent: mine, judge: "cmd:python3 agent.py", out: runs, keep: yes, max-cost: 2.5}
        players:
          mine: {command: [./agent.sh, agent.py, openai/gpt-5, 1.10, .], stream: pi, env: KEY}
          line: {command: "python3 agent.py 'a b'"}
        prices: {gpt-5: {input: 1.25, output: 10}}
        rules: {one: off, two: error}
        """,
    )
    config = load_config(project.write("deep/er/file").parent)
    assert config.defaults == {
        "agent": ["mine"],
        "judge": f"cmd:python3 {script}",
        "out": str(project.root / "runs"),
        "keep": True,
        "max_cost": 2.5,
    }
    command = (str(project.root / "agent.sh"), str(script), "openai/gpt-5", "1.10", ".")
    assert config.players["mine"] == PlayerSpec(command, "pi", ("KEY",))
    assert config.players["line"].command == ("python3", str(script), "a b")
    assert config.prices == {"gpt-5": Price(1.25, 10)}
    assert config.rules == {"one": "off", "two": "error"}


def test_a_config_of_comments_is_empty(project):
    project.write("aes.yaml", "# defaults:\nplayers:\n")
    assert load_config(project.root).players == {}


def test_every_problem_is_named_with_its_line(project):
    project.write(
        "aes.yaml",
        """
        defaults:
          trails: 3
          jobs: 0
          sandbox: bwarp
        players:
          a: {stream: codex}
          b: {command: x, env: [KEY=value]}
        """,
    )
    with pytest.raises(InputError) as caught:
        load_config(project.root)
    assert [(problem.line, problem.mend) for problem in caught.value.problems] == [
        (2, "Did you mean `trials`?"),
        (3, None),
        (4, "Did you mean `bwrap`?"),
        (6, "Add `command`."),
        (7, "Give a variable's name alone, such as MY_KEY."),
    ]
