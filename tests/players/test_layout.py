"""Where a trial's skills and instructions go."""

import pytest

from eval_sandbox.model.tree import content, file_entry
from eval_sandbox.players.base import Places
from eval_sandbox.players.builtin import Noop
from eval_sandbox.players.layout import Contents, lay_out
from tests.support.streams import new_sandbox


def tree(texts):
    """Each text stands for its own digest, so `str.encode` reads it."""
    return {path: file_entry(text, executable=False) for path, text in texts.items()}


@pytest.mark.parametrize(
    ("path", "links"),
    [
        ("~/.claude/skills/stamp", {"home/.claude/skills/stamp"}),
        ("~/.claude/skills/base", {"home/.claude/skills/base"}),
        ('"$CODEX_HOME"/skills/stamp', {"home/.codex/skills/stamp"}),
        ("${CODEX_HOME:-$HOME/.codex}/skills/stamp", {"home/.codex/skills/stamp"}),
        ("$ELSEWHERE/skills/stamp", set()),
        ("~/.claude/skills/absent", set()),
    ],
)
def test_a_path_in_the_users_home_leads_to_the_skill_that_it_names(tmp_path, path, links):
    skills = {"base": tree({"SKILL.md": "Text."}), "stamp": tree({"SKILL.md": f"Run {path}/a.sh"})}
    layout = lay_out(Contents(skills), Noop(), new_sandbox(tmp_path), {}, str.encode)
    assert {piece for piece in layout.pieces if piece.startswith("home/")} == links


def test_a_player_that_reads_no_files_gets_the_text_of_the_imports(tmp_path):
    class Chat(Noop):
        def places(self):
            return Places((), ("home/prompt.md",), chooses_skills=False)

    files = tree({"CLAUDE.md": "See @a.md.", "a.md": "Use tabs."})
    contents = Contents(instructions="CLAUDE.md", instruction_files=files)
    layout = lay_out(contents, Chat(), new_sandbox(tmp_path), {}, str.encode)
    (entry,) = layout.pieces["home/prompt.md"].values()
    assert layout.generated[content(entry)] == b"See @a.md.\n\nContents of a.md:\n\nUse tabs."
