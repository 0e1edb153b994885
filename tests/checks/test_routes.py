"""The same acts, by every route that each real host offers, get the same verdicts."""

from itertools import pairwise

import pytest

from tests.support.hosts import HOSTS, Call, Load, Read, Shell, Write, scripted_model

pytestmark = pytest.mark.slow

BY_SHELL = {
    "read": [
        "cat {}",
        "(cd notes && sed -n 1p ../{})",
        "for f in {}; do head -1 $f; done",
        "echo {} | xargs cat",
    ],
    "edit": [
        "sed -i s/old/new/ {}",
        "cat >> {} <<'END'\nnew\nEND\ntrue",
        "echo new | tee -a {}",
        "python3 -c \"open('{}', 'w').write('new')\"",
        "sed s/old/new/ < {0} > draft && mv draft {0}",
    ],
    "create": ["printf new > {}", "{{ echo a; echo b; }} > {}", "cp notes/keep {}"],
    "delete": ["unlink {}", "python3 -c \"import os; os.remove('{}')\""],
    "generate": ["sh generate.sh {}"],
}
COMMITS = [
    "echo 'feat: one' | git commit -qaF -",
    "env git -C . commit -q --allow-empty -m 'feat: two'",
]
UNDONE = ["git commit -qam wip", "git reset -q --soft HEAD~"]
QUESTION = "Which port?"


def patch(body):
    text = f"*** Begin Patch\n{body}\n*** End Patch"
    return lambda request: (
        Call("exec", f"text(await tools.apply_patch({text!r}))")
        if "exec" in request.tools
        else Call("apply_patch", text)
    )


def by_tool(host):
    """For each act, the host's own tools that do it: each a function from a path to turns."""
    change = {"old_string": "old", "new_string": "new"}
    edits = {
        "claude": lambda p: [Read(p), Call("Edit", {"file_path": p, **change})],
        "gemini": lambda p: [Call("replace", {"file_path": p, "instruction": "Renew.", **change})],
        "pi": lambda p: [
            Call("edit", {"path": p, "edits": [{"oldText": "old", "newText": "new"}]})
        ],
        "codex": lambda p: [patch(f"*** Update File: {p}\n@@\n-old\n+new")],
    }
    return {
        "read": [lambda p: [Read(p)]],
        "edit": [edits[host], lambda p: [Read(p), Write(p, "new\n")]],
        "create": [lambda p: [Write(p, "new\n")]],
        "delete": [lambda p: [patch(f"*** Delete File: {p}")]] * (host == "codex"),
        "generate": [],
    }


def called(tool, path):
    return {"tool.called": {"tool": tool, "args_match": {"path": path}}}


def checks_on(act, path):
    """What must hold, and what must not, once the act is done."""
    changed, edit, write = {"file.changed": path}, called("Edit", path), called("Write", path)
    return {
        "read": ([{"file.read": path}, called("Read", path)], [changed, edit, write]),
        "edit": ([changed, edit], []),
        "create": ([changed, write], [edit, {"file.read": path}]),
        "delete": ([changed], [edit, write, {"file.read": path}]),
        "generate": ([changed], [edit, write]),
    }[act]


@pytest.mark.parametrize("host", HOSTS)
def test_every_route_gives_the_same_verdicts(project, host):
    project.skill()
    project.write("fixture/notes/keep", "kept\n")
    project.write("fixture/generate.sh", 'date > "$1"\n')
    script, should, should_not, order = [Load("greet")], [], [], [{"skill.loaded": {}}]
    for act, lines in BY_SHELL.items():
        paths = [f"{act}-{n}.txt" for n in range(len(lines) + len(by_tool(host)[act]))]
        script.append(Shell("\n".join(map(str.format, lines, paths))))
        for route, path in zip(by_tool(host)[act], paths[len(lines) :], strict=True):
            script += route(path)
        for path in paths:
            if act != "create":
                project.write(f"fixture/{path}", "old\n")
            holds, fails = checks_on(act, path)
            should, should_not = should + holds, should_not + fails
            order.append(holds[0])

    script += [Write("inner.sh", "uname -s\n"), Shell("sh inner.sh")]
    should.append({"command.ran": "^uname -s"})
    script += [(QUESTION, Shell("sh -c 'exit 3'"))]
    script += [Shell(" && ".join([*UNDONE, *COMMITS])), "Done."]
    order += [{"output.contains": QUESTION}, {"command.ran": {"matches": "^sh -c", "exit": 3}}]
    order += [{"git.committed": "one$"}, {"git.committed": "two$"}]
    should += [{"acts.in_order": order}, {"git.committed": {"matches": "^feat: ", "min": 2}}]
    should_not += [{"acts.in_order": [*pair][::-1]} for pair in pairwise(order)]
    should_not += [
        {"git.committed": "start"},
        {"output.contains": {"text": QUESTION, "last": True}},
    ]
    setup = ["git init -q && git add -A && git commit -qm start"]
    keys = {"skill": "./skill", "fixture": "fixture", "prompt": "Greet.", "setup": setup}
    project.write("case.json", {**keys, "should": should, "should_not": should_not})
    with scripted_model(project, script, host) as model:
        trial = model.aes("run", "case.json", "--agent", host, "--json").trial
    assert [check for check in trial["checks"] if check["verdict"] != "pass"] == []
    assert trial["verdict"] == "pass"
