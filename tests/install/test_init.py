import json
import re
import shlex

import jsonschema
import pytest
import yaml

from eval_sandbox.formats.suite import load_suite
from tests.support.hosts import Load, scripted_model, when

STARTER = "greet/evals/starter.yaml"


@pytest.fixture
def skill(project):
    return project.skill("greet")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def first_scenario(project):
    return load_suite([project.root / STARTER]).scenarios[0]


def test_the_starter_loads_and_passes_check(project, skill):
    result = project.aes("init", "greet")
    assert result.code == 0
    assert "aes run greet/evals/starter.yaml --agent claude\n" in result.stdout
    planned = project.aes("run", ".", "--dry-run", "--json")
    ids = [scenario["id"] for scenario in planned.json["scenarios"]]
    assert ids == ["does-the-job", "stays-out-of-the-way"]
    assert "Skipped" not in planned.stderr
    assert project.aes("check", "greet", "--strict").code == 0


@pytest.mark.slow
def test_the_printed_command_gives_a_first_verdict_that_can_fail(project, skill):
    script = when("leap year", "366.", [Load("greet"), "Ahoy."])
    with scripted_model(project, script, "claude") as model:
        _, *run = shlex.split(re.search("aes run .*", model.aes("init").stdout)[0])
        assert model.aes(*run, "--json").json["verdict"] == "pass"
        model.script = ["I know no such skill."]
        causes = [trial["cause"] for trial in model.aes(*run, "--json").json["trials"]]
    assert set(causes) == {"skill-not-loaded", None}


def test_nothing_is_spent_unless_the_user_names_a_player(project, skill):
    assert project.aes("init", "greet", "--json").json["agents"] == []
    assert project.aes("run", "greet").code == 2
    (project.root / "aes.yaml").unlink()
    named = project.aes("init", "greet", "--agent", "codex", "--agent", "cmd:say 'a: b'", "--json")
    assert named.json["agents"] == ["codex", "cmd:say 'a: b'"]


def test_the_commented_examples_load_too(project, skill):
    project.aes("init", "greet")
    project.write("greet/evals/fixture/notes.txt")
    project.script("greet/evals/verify.sh", "exit 0")
    starter = project.root / STARTER
    starter.write_text(re.sub(r"# (?= *- |fixture:|criteria:)", "", starter.read_text()))
    scenario = first_scenario(project)
    assert (len(scenario.checks), len(scenario.criteria)) == (4, 1)


@pytest.mark.parametrize("folder", ["greet", ".", "../elsewhere/greet"])
def test_editors_find_the_schemas_by_a_relative_path(project, folder):
    skill = project.skill(folder)
    assert project.aes("init", folder).code == 0
    for file in (skill / "evals/starter.yaml", project.root / "aes.yaml"):
        text = file.read_text()
        link = re.match(r"# yaml-language-server: \$schema=([./]*aes-schemas/\S+)", text)[1]
        jsonschema.validate(yaml.safe_load(text), json.loads((file.parent / link).read_text()))


def test_nothing_of_the_users_is_overwritten(project, skill):
    project.write(STARTER, "mine")
    project.write("AES.yml", {"defaults": {"trials": 3}})
    before = contents(project.root)
    result = project.aes("init", "--json", cwd=skill)
    assert (result.json["created"], len(result.json["kept"])) == ([], 2)
    assert contents(project.root) == before


def test_a_dangling_link_is_not_written_through(project, skill):
    (skill / "evals").mkdir()
    (project.root / STARTER).symlink_to(project.root / "target")
    assert project.aes("init").code == 0
    assert not (project.root / "target").exists()


@pytest.mark.parametrize("prompt", ['a: "b" #c {d} \\n', "two\nlines", "ü 😀 \u2028 x", "true"])
def test_the_prompt_stays_text(project, skill, prompt):
    project.aes("init", "--prompt", prompt)
    assert first_scenario(project).steps[0].prompt == prompt


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_prompt_is_a_request_that_the_description_quotes(project, encoding):
    description = 'Greets. Use for "hi" or "please greet my café".'
    text = f"---\nname: greet\ndescription: {description}\ndisable-model-invocation: true\n---\n"
    project.write("greet/SKILL.md", text.replace("\n", "\r\n").encode(encoding))
    project.aes("init", "greet/SKILL.md")
    scenario = first_scenario(project)
    assert (scenario.steps[0].prompt, scenario.invoke) == ("please greet my café", True)


def test_a_broken_skill_still_gets_a_starter(project):
    project.write("greet/SKILL.md", "---\nname: [\n---\n")
    assert project.aes("init").code == 0
    assert first_scenario(project).steps[0].prompt


@pytest.mark.parametrize(
    ("files", "arguments", "said"),
    [
        ([], [], "No skill was found"),
        ([], ["nowhere"], "does not exist"),
        (["a/SKILL.md", "skills/b/SKILL.md"], ["--prompt", "Hi."], "2 skills here: a, skills/b"),
        (["a/SKILL.md", "a/evals"], ["a"], "not a folder"),
        (["a/SKILL.md"], ["--prompt", " "], "empty"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(project, files, arguments, said):
    for file in files:
        project.write(file)
    result = project.aes("init", *arguments)
    assert result.code == 2
    assert said in result.stderr
    assert len(contents(project.root)) == len(files)


def test_promptfoo_alone_writes_only_the_loaders(project):
    assert project.aes("init", "--promptfoo", "--json").json["promptfoo"]
    assert [path.name for path in project.root.iterdir()] == ["agent-skill-evals"]


def test_a_repository_starts_green_and_is_told_what_was_accepted(project):
    project.skill("plugins/a/skills/greet", "greet", "Read [this](gone.md).")
    project.skill("plugins/b/skills/wave", "wave")
    said = project.aes("init").stdout
    assert "greet/SKILL.md:5: `gone.md` is not there." in said and "accepted, not mended" in said
    assert not list(project.root.glob("plugins/**/evals"))
    assert project.aes("check").code == 0
    project.skill("plugins/b/skills/wave", "wave", "Read [this](gone.md).")
    assert project.aes("init", "--json").json["created"] == []
    assert project.aes("check").code == 1
