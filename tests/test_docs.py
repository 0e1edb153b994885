"""The manual is true: fresh tables, whole links, scenarios that load and commands that run."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from functools import cache
from urllib.parse import unquote

import click
import pytest
import yaml
from markdown_it import MarkdownIt

from eval_sandbox.cli.main import COMMANDS, aes
from eval_sandbox.formats.config import load_config
from eval_sandbox.formats.parsing.schema import shipped
from eval_sandbox.formats.suite import load_suite
from eval_sandbox.model.grade import Cause
from eval_sandbox.store.runs import RunStore
from tests.support.project import REPOSITORY
from tests.support.tools import require

MANUAL = sorted((REPOSITORY / "docs").glob("*.md"))
README = REPOSITORY / "README.md"
PAGES = [README, REPOSITORY / "scenarios/README.md", *MANUAL]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks(page, *languages):
    return [t.content for t in tokens(page) if t.type == "fence" and t.info in languages]


def pages(having=lambda page: True):
    chosen = [page for page in PAGES if having(page)]
    return pytest.mark.parametrize("page", chosen, ids=lambda p: str(p.relative_to(REPOSITORY)))


def links(page):
    for token in tokens(page):
        for part in (token, *(token.children or ())):
            if part.type in ("link_open", "image"):
                yield unquote(part.attrs.get("href") or part.attrs["src"])
            elif part.type in ("html_block", "html_inline"):
                yield from re.findall(r'src="([^"]+)"', part.content)


def anchors(page):
    """As GitHub makes them."""
    every = tokens(page)
    titles = (every[n + 1].content for n, t in enumerate(every) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def command_lines(text):
    lines = map(str.strip, text.replace("\\\n", " ").splitlines())
    return [line for line in lines if re.match(r"(\./)?aes ", line)]


def commands(page):
    return [line for block in blocks(page, "sh") for line in command_lines(block)]


def test_generated_blocks_are_fresh_and_each_stands_once():
    generator = runpy.run_path(str(REPOSITORY / "tools/generate_docs.py"))
    texts = {page.name: page.read_text("utf-8") for page in MANUAL}
    stale = [name for name, text in texts.items() if generator["filled"](text) != text]
    assert not stale, "Run `python tools/generate_docs.py`."
    used = re.findall(r"<!-- generated: (\S+) -->", "".join(texts.values()))
    assert sorted(used) == sorted(generator["BLOCKS"])


@pages()
def test_links_lead_somewhere(page):
    broken = []
    for link in links(page):
        if not re.match(r"\w+:", link):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(link)
    assert not broken


def test_the_readme_leads_to_every_page():
    assert {f"docs/{page.name}" for page in MANUAL} <= set(links(README))


def test_every_cause_is_explained():
    text = (REPOSITORY / "docs/roles.md").read_text("utf-8")
    assert [cause for cause in Cause.__args__ if f"`{cause}`" not in text] == []


def loadable(page):
    """The YAML blocks that are scenarios or an `aes.yaml`, with the name to save each under."""
    for block in blocks(page, "yaml"):
        keys = set(yaml.safe_load(block))
        if keys & {"prompt", "steps", "scenarios"}:
            yield "scenario.yaml", block
        elif keys & set(shipped("config")["properties"]):
            yield "aes.yaml", block


@pages(lambda page: any(loadable(page)))
def test_scenarios_and_configs_load(page, project):
    skill = project.skill()
    (project.root / "fixture").mkdir()
    for name, block in loadable(page):
        file = project.write(name, block)
        if name == "aes.yaml":
            assert load_config(project.root).source == str(file)
        else:
            suite = load_suite([file], skill=skill)
            assert suite.scenarios
            assert not suite.warnings


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(name, project, monkeypatch):
    command = aes.get_command(click.Context(aes), name)
    examples = command_lines(command.help.partition("Example:")[2])
    assert any(line.startswith(f"aes {name}") for line in examples)
    monkeypatch.chdir(project.skill("my-skill").parent)
    project.write("reply.json")
    for line in examples:
        parse(shlex.split(line, comments=True)[1:])


def parse(words):
    aes.get_command(click.Context(aes), words[0]).make_context(words[0], words[1:]).close()


# What stands in for each player that would need a model.
STAND_IN = """
    case $AES_ROLE in
    doer) echo Ahoy > hello.txt
        echo '{"type": "thread.started", "thread_id": "t"}'
        echo '{"type": "turn.started"}'
        echo '{"type": "item.completed", "item": {"type": "agent_message", "text": "Ahoy"}}'
        echo '{"type": "turn.completed", "usage": {"input_tokens": 9, "output_tokens": 1}}' ;;
    judge) sed -n '/^# Evidence/q; s/^\\([0-9]*\\)\\. .*/{"id": \\1, "score": 0}/p' |
        paste -s -d , - | sed 's/.*/{"criteria": [&]}/' ;;
    *) echo '{"message": "Go on."}' ;;
    esac
"""
NEEDS_A_MODEL = re.compile(r"(claude|codex|gemini|pi|openai|anthropic)(:.*)?")
STAND_INS = {"--agent": "stand-in"} | dict.fromkeys(("--judge", "--user"), "cmd:./stand-in.sh")


@pytest.fixture
def reader(project):
    """A project with the examples, and with each file that the manual's commands name."""
    root = project.root
    shutil.copytree(REPOSITORY / "scenarios", root / "scenarios")
    should = [{"file.contains": {"path": "hello.txt", "text": "Ahoy"}}]
    scenario = {
        "prompt": "Greet Ada.",
        "should": should,
        "should_not": [{"file.changes_outside_scope": {"scope": ["hello.txt"]}}],
    }
    for folder in ("my-skill", "skills/greet", "path/to/skill", "my-plugin/skills/greet"):
        project.skill(folder, folder.rpartition("/")[2], "# Greeting\n\nSay Ahoy.")
    for folder in ("my-skill", "skills/greet"):
        project.write(f"{folder}/evals/greet.yaml", scenario)
    for name in ("eval_set.json", "evals/triggers.json"):
        project.write(name, [{"query": "Greet Ada.", "should_trigger": True}])
    pack = {"skill": "../my-skill", "tests": [{"prompt": "Greet Ada.", "expect": should}]}
    project.write("tests/invoicing.yaml", pack)
    project.write("my-plugin/.claude-plugin/plugin.json", {"name": "my-plugin"})
    project.write("my-plugin/evals/greet/prompt.md", "Greet Ada.")
    project.write("my-plugin/evals/greet/graders/tone.md", "---\ntype: llm\n---\nIs polite\n")
    provider = {"command": str(project.script("stand-in.sh", STAND_IN)), "adapter": "codex-json"}
    config = {
        "prompts": ["{{prompt}}"],
        "providers": [{"id": "file://./agent-skill-evals/agent.js", "config": provider}],
        "tests": [{"vars": {"prompt": "Greet Ada.", "should": should}}],
    }
    project.write("promptfooconfig.yaml", config)
    project.write("reply.json", {"message": "Done."})
    doer = {"command": ["./stand-in.sh"], "stream": "codex"}
    project.write("aes.yaml", {"defaults": {"sandbox": "copy"}, "players": {"stand-in": doer}})
    project.env["BROWSER"] = "true"
    return project


def commit(project):
    git = [require("git"), "-c", "user.name=Reader", "-c", "user.email=reader@example.invalid"]
    for line in ("init -b main", "add .", "commit -m First", "branch origin/main"):
        subprocess.run(
            [*git, *line.split()],
            cwd=project.root,
            env=project.env,
            check=True,
            capture_output=True,
        )


def stored_run(project):
    """The last run's id and ledger head, after making one if there is none."""
    store = RunStore(project.out)
    if not store.ids():
        assert project.aes("run", "my-skill", "--agent", "stand-in").code == 0
    return store.ids()[-1], store.head(store.ids()[-1])


def runnable(words, project):
    """The same command, with stand-ins for models, and a stored run where it names one."""
    if words[0] in ("report", "verify", "compare") or "latest" in words:
        run_id, head = stored_run(project)
        words = [head if w == "HASH" else re.sub(r"^\d{8}-\d+$", run_id, w) for w in words]
    if "my-skill/evals/evals.json" in words:
        case = {"id": 1, "prompt": "Greet Ada.", "expectations": ["Is polite"]}
        project.write("my-skill/evals/evals.json", {"skill_name": "my-skill", "evals": [case]})
    if "--cluster" in words:
        words = [*words, "--dry-run"]
    return [
        STAND_INS.get(flag, word) if NEEDS_A_MODEL.fullmatch(word) else word
        for flag, word in zip(["", *words], words, strict=False)
    ]


@pages(lambda page: commands(page) and page.name != "tutorial.md")  # it has a test of its own
def test_commands_run(page, reader):
    """In the page's order. A line exits 0, or as its `# exits N` says; a stand-in may fail."""
    if any("main" in line for line in commands(page)):
        commit(reader)
    for line in commands(page):
        words = shlex.split(line, comments=True)[1:]
        if words[0] in ("install", "xray", "replay"):  # these are tested with the hosts
            parse(words)
            continue
        played = runnable(words, reader)
        result = reader.aes(*played)
        if stated := re.search(r"# exits (\d+)", line):
            allowed = [int(stated[1])]
        elif {*STAND_INS.values(), "promptfooconfig.yaml"} & set(played):
            allowed = [0, 1]
        else:
            allowed = [0, 1] if words[0] == "regrade" else [0]
        assert "no valid reply" not in result.stdout, result.stdout
        assert result.code in allowed, f"{line}\n{result.stdout}{result.stderr}"


@pytest.mark.parametrize("name", ["api.md", "evidence.md"])
def test_python_examples_run(name, reader):
    stored_run(reader)
    (code,) = blocks(REPOSITORY / "docs" / name, "python")
    subprocess.run([sys.executable, "-c", code], cwd=reader.root, env=reader.env, check=True)
