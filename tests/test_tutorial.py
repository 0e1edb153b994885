"""The tutorial works as pasted, with a script that follows the skill in place of a model."""

import re
import subprocess

from tests.support.project import REPOSITORY

FOLLOWS_THE_SKILL = r"""
    tag=$(grep -oh '\[FIX\]' .agents/skills/*/SKILL.md)
    echo "- $tag The login timeout is fixed." >> CHANGELOG.md
    echo Recorded.
"""


def test_the_tutorial_leads_to_a_lift(project):
    page = (REPOSITORY / "docs/tutorial.md").read_text("utf-8")
    agent = project.script("../agent.sh", FOLLOWS_THE_SKILL).resolve()
    for block in re.findall(r"(?ms)^```sh\n(.*?)^```", page):
        script = block.replace("--agent claude", f"--agent cmd:{agent}")
        script = re.sub(r"(?m)^(.*?) +# exits (\d+)$", r"s=0; \1 || s=$?; test $s = \2", script)
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=project.root,
            env=project.env | {"BROWSER": "true"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{block}\n{done.stdout}{done.stderr}"
    (lift,) = project.aes("report", "latest", "--json").json["lift"]
    assert (lift["verdict"], lift["delta"]) == ("helps", 1)
