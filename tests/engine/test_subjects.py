"""Plugins and instruction files through the commands, with a program as the Doer."""

import subprocess
from pathlib import Path

from tests.support.project import Result

AGENT = """
cat .agents/skills/*/SKILL.md .agents/skills/ship/../../references/style.md AGENTS.md 2>/dev/null
test -z "$CLAUDE_PLUGIN_ROOT" || cat "$CLAUDE_PLUGIN_ROOT/agents/critic.md" 2>/dev/null
true
"""


def says(*texts):
    return {"prompt": "Go.", "should": [{"output.contains": {"text": text}} for text in texts]}


def write_plugin(project):
    project.write("plug/.claude-plugin/plugin.json", {"name": "kit"})
    project.skill("plug/skills/ship", "ship", "SHIP")
    project.skill("plug/skills/notes", "notes", "NOTES")
    project.write("plug/references/style.md", "NEW-STYLE")
    project.write("plug/agents/critic.md", "CRITIC")


def play(project, command, *flags) -> Result:
    agent = project.script("agent.sh", AGENT)
    return project.aes(command, "s.json", "--agent", f"cmd:{agent}", "--json", *flags)


def verdicts(result):
    return {trial["arm"]: trial["verdict"] for trial in result.json["trials"]}


def commit(project):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "First"]):
        subprocess.run([*git, *words], cwd=project.root, env=project.env, check=True)


def test_a_plugin_against_its_last_commit_and_against_nothing(project):
    write_plugin(project)
    project.write("plug/references/style.md", "OLD-STYLE")
    commit(project)
    project.write("plug/references/style.md", "NEW-STYLE")
    for subject in ({"plugin": "plug"}, {"skill": "plug/skills/ship"}):
        project.write("s.json", subject | says("SHIP", "NOTES", "NEW-STYLE", "CRITIC"))
        result = play(project, "run", "--baseline", "--against", "HEAD")
        assert verdicts(result) == {"with": "pass", "without": "fail", "against": "fail"}
        outputs = {trial["arm"]: trial["output"] for trial in result.json["trials"]}
        assert "OLD-STYLE" in outputs["against"]
        assert ("NOTES" in outputs["without"]) == ("skill" in subject)
        assert not any(trial["changes"] for trial in result.json["trials"])
        assert not any("is the same as" in each for each in result.json["warnings"])
    assert project.aes("verify").code == 0


def test_instructions_against_another_file_and_section_by_section(project):
    project.write("CLAUDE.md", "# Tone\nBE-KIND\n# Filler\nNothing.\n")
    project.write("old.md", "BE-BRIEF\n")
    project.write("s.json", {"instructions": "CLAUDE.md"} | says("BE-KIND"))
    result = play(project, "run", "--baseline", "--against", "old.md")
    assert verdicts(result) == {"with": "pass", "without": "fail", "against": "fail"}
    assert {trial["skill"] for trial in result.json["trials"]} == {"CLAUDE.md"}
    (ablation,) = play(project, "ablate", "--trials", "1").json["ablations"]
    earned = {each["section"]["title"]: each["delta"] for each in ablation["sections"]}
    assert earned == {"Tone": 1, "Filler": 0}


def test_flags_name_the_subject_and_a_regrade_keeps_it(project):
    write_plugin(project)
    project.write("AGENTS.md", "RULES")
    project.write("s.json", {"skill": "plug/skills/ship"} | says("NOTES"))
    assert play(project, "run", "--standalone").trial["verdict"] == "fail"
    for flag, path, name, text in (
        ("--plugin", "plug", "kit", "NOTES"),
        ("--instructions", "AGENTS.md", "AGENTS.md", "RULES"),
    ):
        project.write("s.json", {"skill": "plug/skills/ship"} | says("never said"))
        assert play(project, "run", flag, path).trial["skill"] == name
        project.write("s.json", {"skill": "plug/skills/ship"} | says(text))
        assert project.aes("regrade", "latest", "--json").trial["verdict"] == "pass"
    assert play(project, "run", "--plugin", "plug", "--instructions", "AGENTS.md").code == 2


def test_a_program_gets_a_plugins_large_folder_only_if_something_names_it(project):
    write_plugin(project)
    project.write("plug/scripts/run.sh", "ls ../library")
    for number in range(201):
        project.write(f"plug/library/{number}")
        project.write(f"plug/website/{number}")
    project.write("s.json", {"plugin": "plug"} | says("library"))
    listed = project.aes("run", "s.json", "--agent", "cmd:ls .agents", "--json").trial["output"]
    assert listed.split() == ["agents", "library", "references", "scripts", "skills"]


def test_a_plugin_is_ablated_part_by_part(project):
    write_plugin(project)
    project.write("s.json", {"plugin": "plug"} | says("NOTES", "CRITIC"))
    (ablation,) = play(project, "ablate", "--trials", "1").json["ablations"]
    earned = {each["section"]["title"]: each["delta"] for each in ablation["sections"]}
    assert earned == {"skills/notes": 1, "skills/ship": 0, "agents/critic.md": 1}


def test_audit_finds_a_check_that_the_text_of_instructions_or_a_plugin_passes(project):
    write_plugin(project)
    project.write("AGENTS.md", "Say NOTES.")
    for subject in ({"plugin": "plug"}, {"instructions": "AGENTS.md"}):
        project.write("s.json", subject | says("NOTES"))
        assert "the skill's text" in project.aes("audit", "s.json", "--json").stdout


def test_a_skills_usual_path_works_and_a_repair_through_it_never_passes(project):
    script = "~/.claude/skills/greet/hello.sh"
    project.skill(body=f"Run {script}.")
    project.script("skill/hello.sh", "echo Ahoy")
    project.write("s.json", {"skill": "skill"} | says("Ahoy"))
    for line, outcome in ((script, "pass"), (f"echo : >> {script}; {script}", "error")):
        agent = project.script("agent.sh", line)
        trial = project.aes("run", "s.json", "--agent", f"cmd:{agent}", "--json").trial
        assert trial["verdict"] == outcome
    assert trial["cause"] == "subject-changed" and "greet/hello.sh" in trial["reason"]


def test_the_host_as_doer_is_told_of_instructions_and_of_the_plugins_folder(project):
    write_plugin(project)
    project.write("AGENTS.md", "Be kind.")
    subjects = {"a": {"instructions": "AGENTS.md"}, "b": {"skill": "plug/skills/ship"}}
    project.write("s.json", [{"id": key} | each | says("Ok") for key, each in subjects.items()])
    waiting = project.aes("run", "s.json", "--agent", "host", "--json").json
    briefs = {move["scenario"]: Path(move["brief_file"]).read_text() for move in waiting["moves"]}
    assert "/workspace/CLAUDE.md first" in briefs["a"]
    assert "${CLAUDE_PLUGIN_ROOT}, that is" in briefs["b"] and "- notes: " in briefs["b"]
    reply = project.write("reply.json", {"message": "Ok"})
    for move in waiting["moves"]:
        flags = ("--move", move["id"], "--reply", reply, "--json")
        trials = project.aes("resume", waiting["run_id"], *flags).json["trials"]
    assert [(trial["verdict"], trial["changes"]) for trial in trials] == [("pass", [])] * 2
