import pytest

from eval_sandbox.analysis.sections import sections_of, without
from tests.support.hosts import Load, scripted_model, when

BODY = """\
# Greeting

## Tone
Be warm.

```sh
# not a heading
```

The word
--------
Always say Ahoy.

### Länge
> # quoted, so no heading either
"""
SKILL = f"---\nname: greet\n# a comment\ndescription: Greets.\n---\nRead on.\n{BODY}"
AHOY = {
    "prompt": "Greet me.",
    "skill": "./skill",
    "should": [{"output.contains": {"text": "Ahoy"}}],
}


def verdicts(result):
    (ablation,) = result.json["ablations"]
    return {one["section"]["title"]: one["verdict"] for one in ablation["sections"]}


@pytest.fixture
def reader(project):
    """An agent that says the word when its skill has it."""
    project.skill(body=BODY)
    project.write("a.yaml", AHOY)
    agent = project.script("agent.sh", "cat .agents/skills/greet/SKILL.md")
    return "--agent", f"cmd:{agent}", "--sandbox", "copy", "--json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_sections_follow_real_headings_and_only_one_is_cut(encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    sections = sections_of(saved(SKILL))
    assert [(section.title, section.line) for section in sections] == [
        ("(introduction)", 6),
        ("Tone", 9),
        ("The word", 16),
        ("Länge", 20),
    ]
    shorter = SKILL.replace("The word\n--------\nAlways say Ahoy.\n\n", "")
    assert without(saved(SKILL), sections[2]) == saved(shorter)


def test_it_names_the_one_section_that_matters(project, reader):
    result = project.aes("ablate", "a.yaml", *reader)
    assert result.code == 0
    assert verdicts(result) == {"Tone": "cannot-tell", "The word": "helps", "Länge": "cannot-tell"}
    assert result.json["ablations"][0]["sections"][1]["adjusted_p"] == pytest.approx(3 * 2 / 252)
    assert "Earns its place: The word\n" in result.stderr
    project.skill(body="Rewritten since.")
    assert project.aes("ablate", "--run", "latest", "--json").json == result.json


def test_a_result_that_would_do_alone_does_not_among_several(project, reader):
    result = project.aes("ablate", "a.yaml", *reader, "--trials", 4)
    assert result.json["ablations"][0]["sections"][1]["p"] < 0.05
    assert set(verdicts(result).values()) == {"cannot-tell"}
    assert "Use --trials 5 or more" in result.stderr


def test_a_dry_run_counts_the_moves_and_needs_no_player(project, reader):
    plan = project.aes("ablate", "a.yaml", "--dry-run", "--json").json
    assert (plan["max_moves"]["doer"], len(plan["skills"][0]["sections"])) == (20, 3)
    assert not project.out.exists()


def test_a_suspended_ablation_says_how_to_go_on(project, reader):
    result = project.aes("ablate", "a.yaml", "--agent", "host", "--json")
    assert (result.code, set(verdicts(result).values())) == (4, {"cannot-tell"})
    assert result.json["next"][-1] == f"aes ablate --run {result.json['run_id']}"


def test_what_cannot_be_ablated_is_refused(project, reader):
    project.aes("run", "a.yaml", *reader, "--baseline")
    assert "is not an ablation" in project.aes("ablate", "--run", "latest").stderr
    project.skill(body="# Only a title")
    result = project.aes("ablate", "a.yaml", *reader)
    assert (result.code, "no text to take out" in result.stderr) == (2, True)


@pytest.mark.slow
def test_through_a_real_host_the_skill_helps_and_one_section_is_why(project):
    project.skill(body="## Tone\nBe warm.\n\n## The word\nAlways say Ahoy.")
    project.write("a.yaml", AHOY)
    reply = when("Always say Ahoy.", "Ahoy!", "Hello.")
    script = when("Use when asked to greet.", [Load("greet"), reply], "Hello.")
    flags = "a.yaml", "--agent", "codex", "-j", 2, "--json"
    with scripted_model(project, script, "codex") as model:
        run = model.aes("run", *flags, "--baseline", "--trials", 4, timeout=600)
        ablation = model.aes("ablate", *flags, timeout=600)
    assert [(lift["verdict"], lift["delta"]) for lift in run.json["lift"]] == [("helps", 1)]
    assert verdicts(ablation) == {"Tone": "cannot-tell", "The word": "helps"}
