import pytest

from eval_sandbox.grading.skill_reads import without_skill_reads
from eval_sandbox.model.events import SKILL_TEXT
from eval_sandbox.model.moves import ToolCall
from eval_sandbox.model.record import replace

SKILL = ".agents/skills/greet/SKILL.md"


def shell(command, result=f"{SKILL_TEXT}\nrest\n"):
    return ToolCall("Bash", args={"command": command}, command=command, result=result)


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (f"cat {SKILL} && ls && rm a", "ls && rm a"),
        (f"ls && cat {SKILL}", "ls"),
        (f"ls && cat {SKILL}; rm a", "ls ; rm a"),
        (f"ls; cat {SKILL} && rm a", "ls; rm a"),
        (f"sed -n '1,200p' /tmp/w/{SKILL}\nls", "ls"),
        (f"cat -n {SKILL} | head -n 50; ls", "ls"),
        (f'echo "$(cat <<E\na; b\nE\n)"; cat {SKILL}', 'echo "$(cat <<E\na; b\nE\n)"'),
        (f"cat '{SKILL}' a.py", "cat a.py"),
        ("cat .claude/skills/*/references/api.md; ls", "ls"),
        (f"cat {SKILL}; cat > a <<E\ncat {SKILL}\nE", f"cat > a <<E\ncat {SKILL}\nE"),
    ],
)
def test_the_read_and_the_mark_of_its_text_are_left_out(command, shown):
    assert without_skill_reads(shell(command), ["greet"]) == shell(shown, "rest\n")


@pytest.mark.parametrize(
    "command",
    [
        f"rm {SKILL}; ls",
        f"sed -i s/a/b/ {SKILL}; ls",
        f"cat {SKILL} > copy.md; ls",
        f"cat {SKILL} | sh; ls",
        f"cat {SKILL} $(rm a); ls",
        f"cat {SKILL} & rm a; ls",
        f"echo 'a; cat {SKILL}; b'",
        "python3 .agents/skills/greet/scripts/run.py; ls",
        "cat .agents/skills/other/SKILL.md; ls",
        "cat skills/greet/SKILL.md; ls",
    ],
)
def test_every_other_act_stays(command):
    assert without_skill_reads(shell(command), ["greet"]) == shell(command)


def test_a_read_that_failed_stays_since_the_rest_never_ran():
    call = shell(f"cat {SKILL} && pytest", "cat: No such file or directory")
    assert without_skill_reads(call, ["greet"]) == call


@pytest.mark.parametrize("failed", [False, True])
def test_a_read_whose_result_is_not_recorded_goes_unless_the_call_failed(failed):
    call = replace(shell(f"cat {SKILL}; ls", None), failed=failed)
    assert without_skill_reads(call, ["greet"]).command == (call.command if failed else "ls")


@pytest.mark.parametrize(
    ("part", "stays"),
    [
        (f"cat {SKILL}".ljust(2000), False),
        (f"cat {SKILL}".ljust(2001), True),
        (f"cat {SKILL} $(cat a)", True),
        (f"sudo cat {SKILL}", True),
    ],
    ids=["longest", "too long", "nested", "wrapped"],
)
def test_only_a_short_and_plain_read_is_left_out(part, stays):
    assert (SKILL in without_skill_reads(shell(f"{part}; ls"), ["greet"]).command) == stays
