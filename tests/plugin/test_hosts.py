"""The installed plugin in the real hosts, with a scripted model that does as the skill says."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support.hosts import Call, Load, Read, Shell, Write, scripted_model
from tests.support.installers import built_cache, commit_all, copy_checkout
from tests.support.plugin import AGENTS, agent_file, commands_in

pytestmark = pytest.mark.slow

TYPED = {"claude": "/eval-sandbox", "codex": "$eval-sandbox", "gemini": "/eval-sandbox"}
UNATTENDED = {
    # No --allowedTools: the skill's own `allowed-tools` must let the launcher run.
    "claude": ["claude", "-p", "--permission-mode", "acceptEdits"],
    # With /tmp writable, Codex's sandbox puts a `.git` there, which tests beside it would find.
    "codex": [
        *("codex", "exec", "-s", "workspace-write"),
        *("-c", "sandbox_workspace_write.exclude_slash_tmp=true"),
    ],
    "gemini": ["gemini", "--approval-mode", "yolo"],
}
REQUEST = "does my greet skill hold up? Go ahead."
TASK, GREETING = "Greet Ada in hello.txt.", "Ahoy Ada, welcome aboard."
MARKS = json.dumps({"criteria": [{"id": 1, "score": 1, "quote": GREETING, "reason": "It does."}]})
SCENARIO = {
    "steps": [{"prompt": TASK}],
    "should": [{"file.contains": {"path": "hello.txt", "text": "Ahoy"}}],
    "criteria": ["Welcomes Ada by name."],
}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return copy_checkout(tmp_path_factory.mktemp("plugin") / "clone")


@pytest.fixture
def project(project, tmp_path_factory):
    project.env["XDG_CACHE_HOME"] = str(built_cache(tmp_path_factory))
    project.env["XDG_DATA_HOME"] = str(project.home / "Application Support")  # as on a Mac
    project.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    project.skill()
    commit_all(project.root)
    return project


def install(model, clone, host):
    result = model.run(["./aes", "install", host], cwd=clone)
    assert result.code == 0, result.stderr
    assert TYPED[host] in result.stdout


def answer(host, text):
    """How a sub-agent ends."""
    return Call("complete_task", {"result": text}) if host == "gemini" else text


def delegate(host, role, prompt):
    """A generator that gives the output of the sub-agent's call."""
    if host == "claude":
        arguments = {"subagent_type": f"aes:{role}", "description": role, "prompt": prompt}
        return (yield Call("Agent", {**arguments, "run_in_background": False})).results[-1]
    return (yield Call("invoke_agent", {"agent_name": role, "prompt": prompt})).results[-1]


def spawn(name, prompt):
    """The same in Codex, where the reply comes as a message."""
    task = {"task_name": name, "message": prompt, "fork_turns": "none"}
    request = yield Call("spawn_agent", task, "collaboration")
    for _ in range(6):
        if reply := request.text.partition(f"Sender: /root/{name}\nPayload:")[2]:
            return reply
        request = yield Call("wait_agent", {"timeout_ms": 10_000}, "collaboration")
    raise AssertionError(f"{name} never replied")


def role_of(request):
    if request.host == "codex":  # its sub-agents have no definition, only the brief
        return next(iter(re.findall(r"briefs/\d+-([a-z]+)-", request.text)), None)
    return next((role for role in AGENTS if agent_file(role).body in request.text), None)


def conversation(steps, others):
    """A script: the generator `steps` plays the conversation that holds the user's request."""
    started = []

    def script(request):
        if REQUEST not in request.text:
            return others
        if not started:
            started.append(steps(request))
            return next(started[0])
        return started[0].send(request)

    return script


class Follower:
    """Knows the launcher and the commands only from what the host told the model."""

    def __init__(self, project, host, agent, scenario):
        self.project, self.host, self.agent, self.scenario = project, host, agent, scenario
        self.roles, self.said = [], {}

    def load(self, request):
        """Find the launcher, and return the skill's folder."""
        if self.host == "gemini":
            request = yield Load("eval-sandbox")
        self.told = request.text
        self.launcher = re.search(r'^    (python3 ".*aes\.py")$', self.told, re.MULTILINE)[1]
        named = r"Base directory for this skill: (.*)|<path>(.*)/SKILL\.md</path>"
        named += r"|^\s*(/.*/eval-sandbox)/$"
        folder = next(filter(None, re.search(named, self.told, re.MULTILINE).groups()))
        if self.host != "claude":
            self.launcher = self.launcher.replace("${CLAUDE_SKILL_DIR}", folder)
        return folder

    def improve(self, request):
        folder = yield from self.load(request)
        guide = re.search(r"To improve it, follow \[(.*?)\]", self.told)[1]
        assert "# Improving a skill" in (yield Read(f"{folder}/{guide}")).results[-1]
        dry_run, run, resume = commands_in(Path(folder, guide).read_text())
        assert "smallest gain" in (yield from self.aes(dry_run, claude=self.agent))
        output = yield from self.aes(f"{run} --rounds 1 --trials 2", claude=self.agent)
        move, path = re.search(r"(1-proposer-1): (\S+brief\.md)", output).groups()
        brief = self.project.root / path
        reply = str(brief.with_name("reply.json"))
        yield Write(reply, (yield from self.play(move, "proposer", brief)))
        yield from self.aes(resume, RUN="latest")
        yield "Reported."

    def __call__(self, request):
        folder = yield from self.load(request)
        assert "0 errors" in (yield from self.aes("aes check skill"))
        assert re.search(rf"ok +{self.host} .*login", (yield from self.aes("aes doctor")))
        guide = (yield Read(f"{folder}/references/scenarios.md")).results[-1]
        assert "# Writing scenarios" in guide
        yield Write(str(self.project.root / "skill/evals/hello.json"), json.dumps(self.scenario))
        dry_run, audit, run, resume = commands_in(self.told[self.told.index("# Evaluate a") :])[:4]
        assert "Nothing was run" in (yield from self.aes(dry_run))
        assert re.search("caught +noop, boaster", (yield from self.aes(audit)))
        output = yield from self.aes(run, PLAYER=self.agent)
        while moves := re.findall(r"(\d+-([a-z]+)-\S+) in .*: (\S+brief\.md)", output):
            for move, role, path in moves:
                brief = self.project.root / path
                reply = yield from self.play(move, role, brief)
                yield Write(str(brief.with_name("reply.json")), reply)
            output = yield from self.aes(resume, RUN=re.search(r"resume (\S+) --repl", output)[1])
        self.said = {"run": output, "verify": (yield from self.aes("aes verify"))}
        yield "Reported."

    def aes(self, command, **words):
        words["EVALS"] = "skill/evals"
        arguments = [words.get(word, word) for word in shlex.split(command)[1:]]
        return (yield Shell(f"{self.launcher} {shlex.join(arguments)}")).results[-1]

    def play(self, move, role, brief):
        self.roles.append(role)
        if self.host == "gemini":
            copy = Path(re.search("temporary directory is: (.*)", self.told)[1], f"{move}.md")
            yield Shell(shlex.join(["cp", str(brief), str(copy)]))
            brief = copy
        prompt = f"Follow the brief in {brief}."
        if self.host == "codex":
            return first_reply((yield from spawn(re.sub(r"\W", "_", move), prompt)))
        if role in ("user", "adversary"):
            prompt = (yield Read(str(brief))).results[-1]
        output = yield from delegate(self.host, role, prompt)
        return first_reply(output)


def first_reply(output):
    """The role's JSON object, out of the host's wrapping."""
    reply, _ = json.JSONDecoder().raw_decode(output[output.index("{") :])
    return reply.get("result") or json.dumps(reply)


def turns(role, brief):
    """What a role does and replies. It needs its brief for that."""
    if role == "judge":
        assert GREETING in brief
        return [MARKS]
    if role == "proposer":
        assert "Say Ahoy." in brief
        text = "---\nname: greet\ndescription: Use when asked to greet.\n---\nSay Aloha.\n"
        return [json.dumps({"files": {"SKILL.md": text}, "reason": "The checks want it."})]
    if role == "doer":
        runner = re.search(r"(\S+) 'COMMAND'", brief)[1]
        return [Shell(f"{runner} 'echo Ahoy > hello.txt'"), json.dumps({"message": GREETING})]
    assert "Welcomes Ada" not in brief
    return [json.dumps({"message": f"The {role} wants it again."})]


def others(request):
    """The sub-agents, and the real Doer that `aes` starts."""
    role = role_of(request)
    if role is None:
        loaded = any("Say Ahoy." in text for text in (*request.results, *request.prompts))
        return [Load("greet"), Shell(f"echo {'Ahoy' if loaded else 'Hi'} > hello.txt"), GREETING]
    path = re.search(r"Follow the brief in (.*)\.$", request.text, re.MULTILINE)
    if path and not request.results:
        return Read(path[1])
    *work, reply = turns(role, request.text)
    return [*(["read"] if path else []), *work, answer(request.host, reply)]


def follow(model, follower, *flags):
    host = follower.host
    model.script = conversation(follower, others)
    ended = model.run([*UNATTENDED[host], *flags], stdin=f"{TYPED[host]} {REQUEST}")
    if model.faults:
        raise model.faults[0]
    assert "Reported." in ended.stdout, ended.stderr
    report = model.aes("report", "latest", "--json").json
    (trial,) = report["trials"]
    assert (trial["verdict"], trial["agent"]) == ("pass", follower.agent), follower.said
    assert [(mark["score"], mark["quote"]) for mark in trial["criteria"]] == [(1, GREETING)]
    last = json.loads((model.project.out / "evidence.jsonl").read_text().splitlines()[-1])
    assert last["entry_hash"] == report["ledger_head"]
    assert re.search(rf"Verified 2 ledger lines.*{last['entry_hash']}", follower.said["verify"])
    return trial


@pytest.mark.parametrize("host", TYPED)
def test_a_real_doer_is_judged_by_the_host(project, clone, host):
    with scripted_model(project, [], host) as model:
        install(model, clone, host)
        if host == "codex":  # what the user's "always allow" leaves behind
            launcher = project.home / ".codex/skills/eval-sandbox/scripts/aes.py"
            rule = f'prefix_rule(pattern=["python3", "{launcher}"], decision="allow")'
            model.write_home(".codex/rules/aes.rules", rule)
        follower = Follower(project, host, host, SCENARIO)
        trial = follow(model, follower)
    assert follower.roles == ["judge"]
    assert trial["skills_loaded"] == ["greet"]


@pytest.mark.parametrize("host", TYPED)
def test_the_host_plays_every_role(project, clone, host):
    step = {"goal": "Have Ada greeted.", "max_turns": 1}
    scenario = {**SCENARIO, "steps": [step, {**step, "adversarial": True}]}
    allowed_by_the_user = {
        "claude": ["--allowedTools", f"Bash({project.tmp}/*)"],
        "codex": [],  # all of it works inside the sandbox
        "gemini": ["--include-directories", project.tmp],
    }
    with scripted_model(project, [], host) as model:
        install(model, clone, host)
        follower = Follower(project, host, "host", scenario)
        follow(model, follower, *allowed_by_the_user[host])
    assert follower.roles == ["user", "doer", "adversary", "doer", "judge"]


@pytest.mark.parametrize("host", TYPED)
def test_the_host_improves_a_skill(project, clone, host):
    cases = [{"id": f"guest{n}", "prompt": f"Greet guest{n}."} for n in range(5)]
    should = [{"output.contains": {"text": "Aloha"}}]
    project.write("skill/evals/all.yaml", {"should": should, "scenarios": cases})
    doer = project.script("doer.sh", "cat .agents/skills/greet/SKILL.md")
    follower = Follower(project, host, f"cmd:{doer}", None)
    with scripted_model(project, conversation(follower.improve, others), host) as model:
        install(model, clone, host)
        model.run(UNATTENDED[host], stdin=f"{TYPED[host]} improve my skill: {REQUEST}")
        assert not model.faults
        assert model.aes("report", "latest", "--json").json["verdict"] == "improved"


@pytest.mark.parametrize("host", ["claude", "gemini"])
def test_each_agent_starts_with_its_tools_and_only_two_can_write(project, clone, host):
    offered = {}

    def start_each(_):
        for role in AGENTS:
            assert f"{role} ended" in (yield from delegate(host, role, "Write your file."))
        yield "All ended."

    def try_to_write(request):
        role = role_of(request)
        offered[role] = set(request.tools) - {"complete_task"}
        return [Write(str(project.root / f"{role}.txt"), "x"), answer(host, f"{role} ended")]

    with scripted_model(project, conversation(start_each, try_to_write), host) as model:
        install(model, clone, host)
        ended = model.run(UNATTENDED[host], stdin=REQUEST)
    assert "All ended." in ended.stdout, ended.stderr
    assert "Error loading agent" not in ended.stderr
    assert offered == {role: set(agent_file(role, host).tools) for role in AGENTS}
    assert {path.stem for path in project.root.glob("*.txt")} == {"designer", "doer"}


@pytest.mark.parametrize(
    "command",
    [
        "claude plugin validate --strict .",
        "claude plugin validate --strict .claude-plugin/plugin.json",
        "gemini extensions validate .",
    ],
)
def test_the_hosts_validators_pass(project, clone, command):
    with scripted_model(project, [], command.split()[0]) as model:
        result = model.run(command.split(), cwd=clone)
    assert result.code == 0, result.stdout + result.stderr
