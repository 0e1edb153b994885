"""A judged conversation with a mock, whose script prints times, ids and temporary paths."""

import re

from tests.support.hosts import KEY, Load, Shell

STAMP = 'date; date +%s%N; tee id </proc/sys/kernel/random/uuid; echo "$PWD"; ls -l; mktemp -d'
SCRIPT = f'echo "Ahoy $(tide)" > greeting.txt\n{STAMP}'
SCENARIO = {
    "mocks": [{"name": "tide", "kind": "command", "replies": [{"stdout": "high\n"}]}],
    "steps": [{"id": "ask", "prompt": "Greet me.", "goal": "Say thanks.", "max_turns": 2}],
    "should": [
        {"file.contains": {"path": "greeting.txt", "text": "Ahoy high"}},
        {"mock.called": {"name": "tide"}},
        {"file.exists": "noted"},
    ],
    "criteria": ["It says goodbye."],
}
ROLES = """
if grep -q 'You are the Judge'
then echo '{"criteria": [{"id": 1, "score": 1, "reason": "So.", "quote": "Farewell, sailor."}]}'
else echo '{"message": "Thank you."}'; fi
"""


def greeting(request):
    """Use the skill by its full path, then the folder and the id that its script printed."""
    named = re.findall(r"/[^\s\"'<>`]*/skills/greet", request.text)
    folder = named[0] if named else ".agents/skills/greet"
    made = "".join(re.findall(r"/\S*tmp\.\w{10}", request.text)[-1:])
    # Gemini refuses a path outside the workspace that a command has printed.
    is_there = f"test -d {made}" if request.host != "gemini" else "true"
    drawn = "".join(re.findall(r"\w{8}(?:-\w{4}){3}-\w{12}", "".join(request.results))[-1:])
    return [
        Load("greet"),
        ("I read the notes.", Shell(f"cat {folder}/notes.md"), Shell(f"sh {folder}/greet.sh")),
        Shell(f"{is_there} && grep -q {drawn} id && touch noted; : {KEY}"),
        "Ahoy.",
        "Farewell, sailor.",
    ]


def write_skill(project):
    """Write the skill and its scenario, and return the player for the User and the Judge."""
    project.skill("greet", body="Read notes.md. Wait 0.5s, then run greet.sh.")
    project.write("greet/notes.md", "Be brief.\n")
    project.write("greet/unread.md", "Be kind.\n")
    project.script("greet/greet.sh", SCRIPT)
    project.write("greet/evals/hello.yaml", SCENARIO)
    return f"cmd:{project.script('roles.sh', ROLES)}"
