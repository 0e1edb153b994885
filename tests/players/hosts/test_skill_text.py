import pytest

from eval_sandbox.players.hosts.skill_loads.skill_text import SkillText

SKILL = ".agents/skills/plan/SKILL.md"
RULE = "Never leave a placeholder in a plan."
HEADING = "## 1. Requirements and constraints"


@pytest.mark.parametrize(
    ("command", "output", "shown"),
    [
        (f"head -1 {SKILL}; ls", f"{RULE}\nplan.md", "…\nplan.md"),
        (f"head -1 {SKILL} | cut -c1-32; ls", f"{RULE[:32]}\nplan.md", "…\nplan.md"),
        (f"grep -n Never {SKILL} plan.md", f"{SKILL}:1:{RULE}", "…"),
        (f"head -1 {SKILL}; cat *.md", f"{RULE}\n{HEADING}\n\nMine", f"…\n{HEADING}\n\nMine"),
        (f"head -1 {SKILL}; ./t.sh", f"{RULE}\nran\n\nok\n", "…\nran\n\nok\n"),
        ("cat .agents/skills/plan/*/*.md; ls", "Template one\nTemplate two\nx", "…\nx"),
        ("python3 .agents/skills/plan/make.py", f"{HEADING}\nok", f"{HEADING}\nok"),
        (f"head -1 {SKILL}; make", f"{RULE}\nx\n}}\n}}\nok", "…\nx\n}\n}\nok"),
        ("cat plan.md", HEADING, HEADING),
    ],
)
def test_only_what_came_from_the_skill_is_left_out(project, command, output, shown):
    folder = project.write(SKILL, f"{RULE}\n{HEADING}\nok\n}}\n").parent
    project.write(folder / "references/forms.md", "Template one\nTemplate two\n")
    project.write("plan.md", f"{HEADING}\n\nMine\n")
    lines = SkillText([str(folder)], project.root).removed_from(output, command).split("\n")
    assert "\n".join("…" if "not for the Judge" in line else line for line in lines) == shown
