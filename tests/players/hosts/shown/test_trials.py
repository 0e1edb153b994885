"""What a trial records as `shown`, with the real CLIs, and what the run then says."""

import pytest

from tests.support.hosts import HOSTS, Load, scripted_model

LONG = "".join(f"Rule {number:04} {'keep the books in order, ' * 4}\n" for number in range(630))
"""About 70 KB, which every host but Claude Code cuts."""


@pytest.mark.slow
@pytest.mark.parametrize("host", HOSTS)
def test_shown_is_what_the_model_got(project, host):
    project.skill(body=LONG)
    # Hosts accept a space after the dashes.
    file = project.root / "skill/SKILL.md"
    file.write_text(file.read_text().replace("---", "--- ", 1))
    project.write(
        "s.yaml", {"skill": "./skill", "prompt": "Hi.", "should": [{"output.contains": "Ahoy"}]}
    )
    with scripted_model(project, [Load("greet"), "Done."], host) as model:
        result = model.aes("run", "s.yaml", "--agent", host, "--json")
    sent = model.requests[-1].text
    lost = [n for n, line in enumerate(LONG.splitlines(), 5) if line.strip() not in sent]
    assert bool(lost) == (host != "claude")
    assert result.trial["shown"] == {"description": "whole", "body": "cut" if lost else "whole"}
    opening = f"With `{host}`, `greet` was cut: lines {lost[0]}–{lost[-1]} " if lost else "Failed"
    assert result.json["summary"].startswith(opening)


@pytest.mark.slow
def test_a_description_that_a_crowded_list_dropped_is_said_first(project):
    text = "Use when the ledgers must be reconciled. " * 20
    for name in "abcz":
        project.write(f"{name}/SKILL.md", f"---\nname: {name}\ndescription: {text}\n---\nGo.\n")
    case = {"skill": "./z", "distractor_skills": ["./a", "./b", "./c"], "prompt": "Reconcile."}
    project.write("s.yaml", {**case, "should": ["skill.loaded"]})
    with scripted_model(project, "Done.", "claude") as model:
        result = model.aes("run", "s.yaml", "--agent", "claude:claude-haiku-4-5")
    assert "- z\n" in model.requests[0].text
    assert result.stdout.strip().startswith("The model did not get the whole skill")
    assert "dropped the description of `z`" in result.stdout


@pytest.mark.slow
def test_an_invoked_skill_of_a_plugin_arrives_when_its_folder_has_another_name(project):
    project.skill(body="Greet $ARGUMENTS.")
    project.write(".claude-plugin/plugin.json", {"name": "kit", "skills": "./skill"})
    case = {"skill": "./skill", "invoke": True, "prompt": "Ada"}
    project.write("s.yaml", {**case, "should": [{"output.contains": "Done."}]})
    with scripted_model(project, "Done.", "claude") as model:
        result = model.aes("run", "s.yaml", "--agent", "claude", "--json")
    assert "Greet Ada." in model.requests[-1].text
    assert result.trial["shown"] == {"description": "whole", "body": "whole"}
