import pytest

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.moves import ToolCall
from eval_sandbox.model.shell.words import unwrap
from eval_sandbox.players.hosts.skill_loads.skill_evidence import SkillEvidence
from tests.support.streams import SKILL_TEXT, codex_command, codex_turn, install, new_sandbox, read

FOLDER = ".agents/skills/greet"
FILE = f"{FOLDER}/SKILL.md"
TEXT = SKILL_TEXT.format("greet")


@pytest.fixture
def sandbox(tmp_path):
    return new_sandbox(tmp_path)


def run(sandbox, *items, **move):
    return read("codex", sandbox, codex_turn(*items), skills=(install(sandbox, "greet"),), **move)


def loads(reply):
    return [(load.skill, load.stray) for load in reply.skills_loaded]


@pytest.mark.parametrize(
    ("command", "output", "exit_code", "loaded", "stays_a_call"),
    [
        (f"cat {FILE}", TEXT, 0, True, False),
        (f"sed -n '1,200p' ./{FILE}", TEXT, 0, True, False),
        (f"wc -l {FILE} && nl -ba '{FILE}' | head -n 50", TEXT, 0, True, False),
        (f"cd {FOLDER} && cat SKILL.md 2>/dev/null", TEXT, 0, True, False),
        ("cat .agents/skills/*/SKILL.md", TEXT, 0, True, False),
        ("cat SKILL.md", TEXT, 0, True, False),
        (f"cat /elsewhere/{FILE}", TEXT, 0, True, False),
        (f"ls {FOLDER}", "SKILL.md", 0, False, False),
        (f"cat {FILE} && git push", TEXT, 1, True, True),
        (f"cat {FILE} & git push", TEXT, 0, True, True),
        (f"cat {FILE} .env", TEXT, 0, True, True),
        (f'cat {FILE} "$(git push)"', TEXT, 0, True, True),
        (f"cat {FILE} | sh", "", 0, True, True),
        (f"""python3 -c "print(open('{FILE}').read())" """, TEXT, 0, True, True),
        (f"python3 {FOLDER}/scripts/run.py", "ok", 0, False, True),
        (f"cat {FILE} > copy.md", "", 0, False, True),
        (f"sed -i s/a/b/ {FILE}", "", 0, False, True),
        (f"find {FOLDER} -delete", "", 0, False, True),
        (f"echo {FILE}", FILE, 0, False, True),
        (f"false && cat {FILE}", "", 1, False, True),
        (f"true || cat {FILE}", "", 0, False, True),
        (f"cat {FOLDER}/gone.md; true", "cat: No such file or directory", 0, False, True),
        (f"cat {FOLDER}/gone.md 2>/dev/null; true", "", 0, False, True),
        ("cat docs/greet/SKILL.md", "a draft", 0, False, True),
    ],
)
def test_what_counts_as_a_load(sandbox, command, output, exit_code, loaded, stays_a_call):
    reply = run(sandbox, codex_command(command, output, exit_code))
    assert loads(reply) == ([("greet", False)] if loaded else [])
    assert len(reply.calls) == stays_a_call
    assert all("Answer with Ahoy" not in call.result for call in reply.calls)


def test_a_skill_from_outside_is_stray_even_with_our_name(sandbox, tmp_path):
    old = tmp_path / "home" / FILE
    old.parent.mkdir(parents=True)
    old.write_text("OLD")
    assert loads(run(sandbox, codex_command(f"cat {old}", "OLD"))) == [("greet", True)]


def test_a_skill_that_the_doer_drafts_in_its_own_tmp_is_no_load(sandbox):
    draft = sandbox.tmp / "skills/new/SKILL.md"
    draft.parent.mkdir(parents=True)
    draft.write_text("A draft.")
    assert loads(run(sandbox, codex_command("cat /tmp/skills/new/SKILL.md", "A draft."))) == []


def test_a_fixtures_own_skill_is_not_stray_unless_it_stands_in_for_ours(sandbox):
    for name in ("notes", "greet"):
        install(sandbox, name, ".codex/skills")
    reads = (codex_command(f"cat .codex/skills/{name}/SKILL.md") for name in ("notes", "greet"))
    assert loads(run(sandbox, *reads)) == [("notes", False), ("greet", True)]


def test_only_the_awaited_load_stops_a_trigger_test(sandbox):
    other = install(sandbox, "notes")
    skills = (install(sandbox, "greet"), other)
    before = [codex_command("ls"), codex_command("cat .agents/skills/notes/SKILL.md")]
    for items, ending in (
        (before, "timeout"),
        ([*before, codex_command(f"cat {FILE}")], "stopped"),
    ):
        unfinished = codex_turn(*items).splitlines(keepends=True)[:-1]
        reply = read(
            "codex", sandbox, *unfinished, timed_out=True, skills=skills, stop_on_load="greet"
        )
        assert reply.ending == ending


def test_a_named_skill_is_unknown_without_codexs_rollout(sandbox):
    assert run(sandbox, text="$greet Say hello.").skills_loaded is None


def test_loads_over_mcp(sandbox):
    def call(tool, status="completed", **arguments):
        item = {"server": "hub", "tool": tool, "arguments": arguments, "status": status}
        return {"type": "mcp_tool_call", **item}

    reply = run(
        sandbox,
        call("read_mcp_resource", uri="skill://brand-deck/SKILL.md"),
        call("load_bug_fix_skill"),
        call("load_broken_skill", status="failed"),
    )
    assert [(load.skill, load.delivery, load.server) for load in reply.skills_loaded] == [
        ("brand-deck", "mcp", "hub"),
        ("bug-fix", "mcp", "hub"),
    ]


def test_skill_evidence_settings():
    resource = {"uriArgPaths": ["at.uri"], "uriPatterns": ["^docs/(?<skill>[a-z]+)$"]}
    evidence = SkillEvidence({"mcpResource": resource, "nativeArgs": {"whenArgs": ["--only"]}})
    assert evidence.skill_of(ToolCall("get", args={"at": {"uri": "DOCS/deck"}})) == "deck"
    declared = evidence.declared(["--only", "--skill", "/a/deck/SKILL.md"], "codex-json", {})
    assert [(load.skill, load.source) for load in declared] == [("deck", "--skill")]
    assert not list(evidence.declared(["--skill", "/a/deck"], "codex-json", {}))
    with pytest.raises(InputError, match="skillEvidence"):
        SkillEvidence({"mcpTool": {"toolPatterns": ["("]}})


@pytest.mark.parametrize(
    ("wrapped", "command"),
    [
        ("/bin/zsh -lc ls", "ls"),
        (r'''/bin/bash -c "echo 'a' \"b\" "'$HOME'""''', "echo 'a' \"b\" $HOME"),
        ("bash -c 'ls' && git push", "bash -c 'ls' && git push"),
    ],
)
def test_the_hosts_shell_wrapper_is_removed(wrapped, command):
    assert unwrap(wrapped) == command
