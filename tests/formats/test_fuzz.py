"""Spoils good files at random: each must load as a storable suite, or be refused in words."""

import copy
import os
import random

import pytest
import yaml

from eval_sandbox.formats.config import load_config
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import dumps, loads
from tests.support.formats import load

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "80"))
ODD = [
    *(
        None,
        True,
        0,
        -1,
        1.5,
        10**30,
        [],
        {},
        [[]],
        [None],
        [{}],
        {"a": None},
        ["a", 1],
        {"type": []},
    ),
    *(
        "",
        " ",
        "\0",
        "a\0b",
        "'",
        "(",
        "..",
        "/",
        ".",
        "~nobody/x",
        "x" * 5000,
        "*",
        "{a,b}",
        "{{",
        "#",
    ),
    *("file://", "file://x.sh", "file://\0", "file://*", "file://t.json", "cmd:", "cmd: ", "${X}"),
]
MOCKS = """
  - {name: gh, kind: command, executable: x.sh}
  - {name: api, kind: http, routes: [{method: get, path: /a, when: a, headers: {a: b}, json: 1}]}
  - {name: own, kind: http, command: sh x.sh, args: [a], env: {A: b}, ready: {path: /}}
  - {name: crm, kind: mcp, tools: [{name: a, replies: [{text: b}]}], replies: [{tool: a, when: b}]}
  - {name: db, kind: mcp, tools_file: t.json}
"""
SEEDS = {
    "vally.yaml": r"""
tags: {skill: greet, a: [b]}
defaults: {timeout: 2m}
scoring: {threshold: 0.8}
environment: {skills: [skill], env: {A: b}, git: {url: a, ref: b}, mcpServers: {a: {command: a}}}
stimuli:
  - name: a
    turns: [Hi, "${A=b}"]
    config: {timeout: 1s}
    constraints: {expect_tools: [bash], max_duration: 1m}
    environment: {files: [{src: x.sh, dest: a}], commands: [a]}
    grading_environment: {files: [{src: skill, dest: .}]}
    rubric: [a]
    graders:
      - {type: output-contains, turn: 0, config: {substring: a}}
      - {type: file-not-matches, config: {path: a, pattern: b}}
      - {type: skill-invocation, config: {required: [greet], disallowed: [b]}}
      - type: tool-calls
        config:
          required: [{name: view, path: SKILL, min_count: 2}, {name: a, args: {b: c}}]
          disallowed: [{name: bash, command: a}]
          sequence: [view, {name: bash, command: a}]
      - {type: run-command, config: {command: a, args: [b], env: {A: b}, stdout_matches: c}}
      - {type: panel, config: {prompt: a, criteria: [{name: a}]}}""",
    "waza.yaml": """
id: a
inputs: {prompt: Hi, files: [x.sh, {path: a, content: b}], context: {fixture: skill}}
expected: {output_contains_any: [a], should_trigger: true}
graders:
  - {type: code, config: {assertions: [len(output) > 1]}}
  - {type: file, config: {content_patterns: [{path: a, must_match: [b]}]}}
  - {type: diff, config: {expected_files: [{path: a, contains: [+b]}]}}
  - {type: tool_constraint, config: {expect_tools: [a, {tool: bash, command_pattern: a}]}}
  - {type: action_sequence, config: {matching_mode: in_order_match, expected_actions: [view, edit]}}
  - {type: skill_invocation, config: {mode: in_order, required_skills: [greet, greet]}}
  - {type: json_schema, config: {schema: {type: object}}}""",
    "eval.yaml": """
skill: greet
config: {timeout_seconds: 9, required_skills: [greet]}
graders: [{type: behavior, config: {max_duration_ms: 5, required_tools: [a]}}]
tasks: [waza.yaml, {include: "waz*.yaml"}]""",
    "dotnet.yaml": """
config: {}
scenarios:
  - name: a
    prompt: Hi
    setup: {files: [{path: a, content: b}, {path: b, source: x.sh}], commands: [a]}
    assertions:
      - {type: file_not_contains, path: a, value: b}
      - {type: run_command_and_assert, command_to_run: a, command_arguments: b}
    expect_tools: [bash]
    rubric: [a]""",
    "lists.yaml": "a: b\ngreet: {should_trigger: [a, {prompt: b}], should_not_trigger: [c]}",
    "aes.yaml": """
defaults: {agent: ["cmd:sh x.sh"], judge: a, out: o, trials: 2}
players: {a: {command: [./x.sh, b], stream: pi, env: [A]}, b: {command: sh x.sh}}
prices: {a: {input: 1, output: 2}}
rules: {a: note}""",
    "a.yaml": f"""
skill: skill
fixture: skill
solution: sh x.sh
env: {{A: b}}
budget: {{max_total_tokens: 1}}
distractor_skills: []
roles: [{{name: Boss, description: a}}]
mocks: {MOCKS}
scenarios:
  - {{id: a, prompt: Hi, show: [a], known_failure: why, criteria: [{{text: a, absent: true}}]}}
  - steps:
      - {{prompt: Hi, role: Boss, facts: {{a: b}}, until: {{file.exists: a}}}}
      - {{goal: a, should_not: [{{mock.called: {{name: gh, matches: a, min: 1}}}}]}}
    should:
      - verifier.fails: {{run: sh x.sh, args: [a]}}
      - {{type: output.json, schema: {{type: object, $schema: a}}}}
      - file.changes_within: [a]""",
    "skill/evals/evals.yaml": """
skill_name: greet
defaults: {timeout_sec: 1}
cases:
  - {id: 1, prompt: Hi, files: [SKILL.md], ground_truth: a, environment: {A: b}, expected_skill: a}
  - {question: Hi, should_trigger: false, assertions: [a, {text: a, type: regex, pattern: a}]}""",
    "skill/evals/set.yaml": "[{query: a, should_trigger: true}, {query: b, should_trigger: false}]",
    "skill/evals/c/case.yaml": """
name: a
plugins: [../..]
context: {add_dirs: [], scaffold_script: ../../../x.sh}
execution: {prompt: Hi, env: {A: b}, allowed_tools: [a]}
graders:
  - {type: regex, pattern: a, match: "count:1", target: {source: file, path: a}}
  - {type: tool_used, tool: Skill, input_match: greet}
  - {type: llm, criteria: a, focus: {source: file, path: a}}
  - {type: file_exists, path: a}""",
    "pack.yaml": f"""
skill: skill
environment:
  mocks: {MOCKS}
tests:
  - prompt: Hi
    mode: routing
    expect: [{{skill.loaded: {{skills: [a]}}}}]
    budget: {{max_total_tokens: 1}}
    conversation: {{scripted_user: [a], max_turns: 2}}
    promptfoo: {{assert: [{{type: equals, value: a}}]}}
  - {{prompt: Hi, expect: [tool.not_called], conversation: {{simulated_user: {{goal: a}}}}}}""",
    "promptfooconfig.yaml": """
prompts: ["{{prompt}}", {raw: "{{a}}!", label: b}]
providers:
  - {id: "file://agent-skill-evals/agent.js", label: a, config: {command: pi, args: a, baseDir: .}}
  - {id: "file://agent-skill-evals/skill-checks.js", config: {baseDir: .}}
defaultTest: {vars: {a: [b, c]}, options: {prefix: a}, metadata: {a: b}}
tests:
  - vars: {prompt: Hi, fixture: skill, skill: a, should: [{verifier.fails: x.sh}]}
    providers: [a]
    assert:
      - {type: not-contains-all, value: [a, b]}
      - {type: assert-set, assert: [{type: is-json, value: {type: object}}]}
  - vars: {skillPath: skill, testsGlob: "*.yaml"}
    assert:
      - type: python
        value: file://agent-skill-evals/assertions.py
        config: {metric: skill.tests, agentSkillEvals: {riskyEffects: [a]}}
  - {path: "file://agent-skill-evals/test-generator.mjs", config: {path: pack.yaml}}""",
}


def slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def spoilt(document, chance):
    document = copy.deepcopy(document)
    for _ in range(chance.randint(1, 2)):
        every = list(slots(document))
        (holder, key), (other, other_key) = chance.choice(every), chance.choice(every)
        roll = chance.random()
        if roll < 0.15:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(other[other_key] if roll < 0.35 else chance.choice(ODD))
    data = bytearray(yaml.dump(document, Dumper=yaml.CSafeDumper).encode())
    if chance.random() < 0.1:
        data[chance.randrange(len(data))] = chance.randrange(256)
    return bytes(data)


@pytest.mark.parametrize("name", SEEDS)
def test_a_spoilt_file_loads_or_is_refused(project, name):
    project.skill()
    project.script("x.sh", "")
    project.write("t.json", [{"name": "a"}])
    project.write("pack.yaml", SEEDS["pack.yaml"])
    project.write("waza.yaml", SEEDS["waza.yaml"])
    project.write("eval.yaml", SEEDS["eval.yaml"])
    path = project.write(name, SEEDS[name])
    read = (lambda: load_config(project.root)) if name == "aes.yaml" else (lambda: load(path))
    read()
    document, chance, refused = yaml.safe_load(SEEDS[name]), random.Random(name), 0
    for _ in range(ROUNDS):
        project.write(name, spoilt(document, chance))
        try:
            record = read()
        except InputError as error:
            assert error.problems and all(problem.file for problem in error.problems)
            refused += 1
        else:
            assert loads(dumps(record), type(record)) == record
    assert 0 < refused < ROUNDS
