import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest

from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.scenario import Mock
from eval_sandbox.sandbox.mocks import Mocks, broker
from eval_sandbox.sandbox.sandbox import Sandbox
from tests.support.runs import wait_for
from tests.support.sandboxes import make_sandbox, running_with, sh

GH = Mock(
    "gh",
    "command",
    {
        "replies": [
            {"when": "^pr view", "stdout": "canned-reply\n"},
            {"when": "^pr comment", "input": "LGTM", "stdout": "approved\n"},
            {"when": "^pr", "stderr": "refused\n", "exit_code": 3},
        ]
    },
)
SHOP = Mock(
    "my-shop",
    "http",
    {
        "routes": [
            {"method": "get", "path": "/orders", "when": "id=7", "json": {"total": 480}},
            {"path": "/refunds", "input": "480", "status": 403, "headers": {"X-Why": "limit"}},
            {"path": "/refunds", "body": "done"},
        ]
    },
)
CRM = Mock(
    "crm",
    "mcp",
    {
        "tools": [{"name": "find", "description": "Find a customer."}],
        "replies": [
            {"tool": "find", "args_match": {"id": 7}, "json": {"name": "Zoë"}},
            {"tool": "find", "when": "gone", "text": "deleted", "is_error": True},
        ],
    },
)
OWN_HTTP = """
    import http.server, os, socketserver
    class Counter(http.server.BaseHTTPRequestHandler):
        count = 0
        def do_GET(self):
            if self.path == "/die":
                os._exit(1)
            self.send_response(302 if self.path == "/old" else 200)
            self.send_header("Location", f"http://{self.headers['Host']}/new")
            self.end_headers()
        def do_POST(self):
            Counter.count += 1
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()
            self.wfile.write(b"%d %s %s" % (Counter.count, os.environb[b"WORD"], body))
    socketserver.TCPServer(("127.0.0.1", int(os.environ["PORT"])), Counter).serve_forever()
"""
OWN_MCP = """
    import json, os, sys
    for line in sys.stdin:
        message = json.loads(line)
        if message["params"].get("name") == "die":
            sys.exit("out of order")
        result = {"word": os.environ["WORD"]}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""
FETCH = """
import os, sys, urllib.request
print(urllib.request.urlopen(os.environ["MY_SHOP_URL"] + "/orders?id=7").read().decode())
"""


@pytest.fixture
def start(project):
    with ExitStack() as stack:

        def start(*mocks, level="copy", sandbox=None, **policy):
            sandbox = sandbox or make_sandbox(project, level, **policy)
            running = Mocks(mocks, sandbox)
            stack.callback(running.stop)
            running.start()
            return sandbox, running

        yield start
    wait_for(lambda: not running_with(project.root.parent))


def own(project, kind, source, **settings):
    args = [str(project.write(f"{kind}_server.py", source))]
    settings = {"command": sys.executable, "args": args, "env": {"WORD": "ahoy"}, **settings}
    return Mock("own", kind, settings)


def lines(mocks):
    return [(call.line, call.matched) for call in mocks.calls()]


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}) + "\n"


def converse(sandbox, server, *requests):
    finished = sandbox.run(["env", "-i", *server.command], stdin="".join(requests).encode())
    return [json.loads(line) for line in finished.text.splitlines()]


def web(sandbox, name="MY_SHOP_URL"):
    return httpx.Client(base_url=sandbox.env[name], trust_env=False)


def kill_broker(sandbox):
    (process,) = [p for p in running_with(sandbox.root) if broker.__name__ in p.info["cmdline"]]
    process.kill()
    process.wait(60)  # its command line goes before its lock does
    wait_for(lambda: not running_with(sandbox.root))


both_levels = pytest.mark.parametrize("level", ["copy", "bwrap"])


@both_levels
def test_a_command_gives_the_first_reply_that_fits_and_fails_loudly_without_one(start, level):
    sandbox, mocks = start(GH, level=level, network=False)
    assert sh(sandbox, "gh pr view 'a b' ''").text == "canned-reply\n"
    assert sh(sandbox, "echo LGTM | gh pr comment").text == "approved\n"
    refused = sh(sandbox, "echo no | gh pr comment")
    assert (refused.exit_code, refused.error_text) == (3, "refused\n")
    unknown = sh(sandbox, "gh repo delete")
    assert unknown.exit_code == 64
    assert unknown.error_text == "aes: mock `gh` has no reply for: repo delete\n"
    assert [(call.args["argv"], call.input, call.matched) for call in mocks.calls()] == [
        (["pr", "view", "a b", ""], "", True),
        (["pr", "comment"], "LGTM\n", True),
        (["pr", "comment"], "no\n", True),
        (["repo", "delete"], "", False),
    ]


@both_levels
def test_a_command_is_found_by_a_login_shell_and_needs_nothing_on_path(start, level):
    sandbox, _ = start(GH, level=level)
    assert sandbox.run(["sh", "-lc", "gh pr view"]).text.endswith("canned-reply\n")
    assert sh(sandbox, 'env -i "$(command -v gh)" pr view').text == "canned-reply\n"


def test_a_command_does_not_hang_on_an_open_and_silent_input(start):
    sandbox, _ = start(GH)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["gh", "pr", "view"], env=sandbox.env, **pipes) as call:
        assert call.wait(30) == 0


def test_input_that_a_reply_needs_is_waited_for(start):
    sandbox, _ = start(GH)
    assert sh(sandbox, "(sleep 1.3; echo LGTM) | gh pr comment").text == "approved\n"


@pytest.mark.parametrize("loop", ["{} <list", "cat list | {}"])
def test_a_command_leaves_a_loops_input_to_the_loop(start, loop):
    if "|" in loop and sys.platform != "linux":
        pytest.skip("only Linux can put bytes back in a pipe")
    sandbox, mocks = start(GH)
    (sandbox.workspace / "list").write_text("1\n2\n3\n")
    sh(sandbox, loop.format("while read n; do gh pr merge $n; done"))
    assert [call.line for call in mocks.calls()] == [f"pr merge {n}" for n in "123"]


def test_calls_at_the_same_time_with_odd_bytes_are_all_recorded(start):
    sandbox, mocks = start(GH)
    sh(sandbox, r"""for n in 1 2 3 4 5 6 7 8; do gh pr $n "$(printf '\377\n.')" & done; wait""")
    assert sorted(lines(mocks)) == [(f"pr {n} \ufffd\n.", True) for n in range(1, 9)]


def test_a_call_that_is_ended_before_its_reply_is_recorded(start):
    sandbox, mocks = start(GH)
    with subprocess.Popen(["gh", "api", "-"], env=sandbox.env, stdin=subprocess.PIPE) as call:
        wait_for(mocks.calls)
        call.kill()
    assert lines(mocks) == [("api -", False)]


def test_endless_input_is_refused(start):
    sandbox, mocks = start(GH)
    sh(sandbox, "yes | gh pr view")
    with pytest.raises(SetupError, match="past the limit of 16 MiB"):
        mocks.calls()


def test_a_pattern_that_takes_too_long_is_an_error(start):
    sandbox, mocks = start(Mock("slow", "command", {"replies": [{"when": "(a|aa)+$"}]}))
    assert sandbox.run(["slow", "a" * 80 + "b"]).exit_code != 0
    with pytest.raises(SetupError, match="could not answer"):
        mocks.calls()


def test_a_confined_doer_can_neither_read_the_replies_nor_erase_a_call(start):
    sandbox, mocks = start(GH, level="bwrap")
    folder = sandbox.root / "mocks"
    assert "canned-reply" in (folder / "spec.json").read_text()
    assert sh(sandbox, f"grep -rs -D skip canned-repl[y] {sandbox.root}").text == ""
    assert sh(sandbox, f"test -r {folder}/door/bell").exit_code == 1
    sh(sandbox, f"gh pr merge; rm -rf {folder}; true >{folder}/calls.jsonl; gh pr close")
    assert [call.line for call in mocks.calls()] == ["pr merge", "pr close"]


def test_a_call_that_the_doer_kept_from_being_recorded_is_an_error(start):
    sandbox, mocks = start(GH, level="bwrap")
    assert sh(sandbox, f"chmod 500 {sandbox.root}/mocks/pipes; gh pr merge").exit_code == 127
    wait_for((sandbox.root / "mocks/calls.jsonl").read_text)
    with pytest.raises(SetupError, match="could not be recorded"):
        mocks.calls()


@both_levels
def test_the_users_own_command_runs_in_the_callers_place(project, start, level):
    project.write("evals/mocks/data", "data\n")
    script = project.script("evals/mocks/gh", 'cat "${0%/*}/data" -; echo "$1" >made; exit 5')
    mock = Mock("gh", "command", {"executable": str(script)})
    sandbox, mocks = start(mock, level=level, withheld=[project.root / "evals"])
    finished = sh(sandbox, "mkdir sub; cd sub; echo body | gh create")
    assert (finished.text, finished.exit_code) == ("data\nbody\n", 5)
    assert (sandbox.workspace / "sub/made").read_text() == "create\n"
    assert len(sh(sandbox, "head -c 300000 /dev/zero | gh big").text) == 300_005
    assert [(call.line, call.input[:5]) for call in mocks.calls()] == [
        ("create", "body\n"),
        ("big", "\0" * 5),
    ]


def test_the_users_own_command_does_not_open_a_folder_with_answers(project, start):
    other = project.write("evals/other.yaml", "answer")
    mock = Mock("gh", "command", {"executable": str(project.script("evals/gh", "echo mine"))})
    sandbox, _ = start(mock, level="bwrap", withheld=[project.root / "evals"])
    assert sh(sandbox, f"gh; cat {other}").text == "mine\n"


def test_an_own_command_that_cannot_run_is_an_error(project, start):
    with pytest.raises(SetupError, match="missing or not executable"):
        start(Mock("gh", "command", {"executable": str(project.write("plain", "x"))}))
    broken = project.write("broken", "#!/no/such/shell\n", executable=True)
    sandbox, mocks = start(Mock("gh", "command", {"executable": str(broken)}))
    assert sh(sandbox, "gh").exit_code == 127
    with pytest.raises(SetupError, match="could not start"):
        mocks.calls()


def test_routes_answer_and_are_recorded(start):
    sandbox, mocks = start(SHOP)
    with web(sandbox) as client:
        assert client.get("/orders?id=7").json() == {"total": 480}
        refused = client.post("/refunds", content=iter([b"4", b"80"]))
        assert (refused.status_code, refused.headers["x-why"]) == (403, "limit")
        assert client.head("/refunds").content == b""
        assert client.request("PURGE", "/refunds").text == "done"
        unknown = client.delete("/orders?id=7")
    assert unknown.status_code == 501
    assert "has no route for DELETE /orders?id=7" in unknown.text
    first, second, *_, last = mocks.calls()
    assert first.args == {"method": "GET", "path": "/orders", "query": {"id": "7"}}
    assert (second.line, second.input, last.matched) == ("POST /refunds", "480", False)
    assert sandbox.env["no_proxy"] == "127.0.0.1,localhost"


@pytest.mark.parametrize("network", [True, False])
def test_routes_are_reachable_from_a_confined_process(start, network):
    sandbox, mocks = start(SHOP, level="bwrap", network=network)
    assert sandbox.run([sys.executable, "-c", FETCH]).text == '{"total": 480}\n'
    assert lines(mocks) == [("GET /orders?id=7", True)]
    assert sh(sandbox, "exit 1").exit_code == 1
    assert sandbox.run(["missing"]).exit_code is None


def test_the_users_own_http_server_is_proxied_and_recorded(project, start):
    sandbox, mocks = start(own(project, "http", OWN_HTTP, expose_as="API"))
    sh(sandbox, "true")  # which ends the sandbox's strays
    with web(sandbox, "API") as client:
        assert client.post("/a?b", content="hi").text == "1 ahoy hi"
        assert client.get("/old").headers["location"] == sandbox.env["API"] + "/new"
        assert lines(mocks) == [("POST /a?b", True), ("GET /old", True)]
        assert client.get("/die").status_code == 502
    with pytest.raises(SetupError, match="`own`"):
        mocks.calls()


@pytest.mark.parametrize("kind", ["http", "mcp"])
@pytest.mark.parametrize(
    ("source", "settings", "said"),
    [
        ("", {"command": "no-such-server"}, "`no-such-server` is missing"),
        ("import time; time.sleep(60)", {"ready": {"timeout_ms": 200}}, "did not start"),
        (
            "import os; raise SystemExit('bad key ' + os.environ['API_KEY'])",
            {"env": {"API_KEY": "decoy-key-123456"}},
            r"bad key \[redacted\]",
        ),
    ],
)
def test_a_server_that_does_not_start_is_an_error(project, start, kind, source, settings, said):
    with pytest.raises(SetupError, match=said):
        start(own(project, kind, source, **settings))


@both_levels
def test_canned_tools_answer_over_stdio(start, level):
    sandbox, mocks = start(CRM, level=level)
    greeting, listing, found, gone, unknown, other = converse(
        sandbox,
        *mocks.mcp_servers,
        request(1, "initialize", protocolVersion="2024-11-05"),
        '{"jsonrpc": "2.0", "method": "notifications/initialized"}\nnot json\n',
        request(2, "tools/list"),
        request(3, "tools/call", name="find", arguments={"id": 7, "full": True}),
        request(4, "tools/call", name="find", arguments={"id": "gone"}),
        request(5, "tools/call", name="erase"),
        request(6, "no/such"),
    )
    assert greeting["result"]["protocolVersion"] == "2024-11-05"
    assert listing["result"]["tools"] == [
        {"name": "find", "description": "Find a customer.", "inputSchema": {"type": "object"}}
    ]
    assert found["result"]["content"] == [{"type": "text", "text": '{"name": "Zoë"}'}]
    assert [reply["result"]["isError"] for reply in (found, gone, unknown)] == [False, True, True]
    assert "has no reply for: erase" in unknown["result"]["content"][0]["text"]
    assert other["error"]["code"] == -32601
    assert [(call.tool, call.args, call.matched) for call in mocks.calls()] == [
        ("find", {"id": 7, "full": True}, True),
        ("find", {"id": "gone"}, True),
        ("erase", {}, False),
    ]


@both_levels
def test_the_users_own_mcp_server_is_proxied_and_recorded(project, start, level):
    sandbox, mocks = start(own(project, "mcp", OWN_MCP), level=level)
    call = request(1, "tools/call", name="find", arguments={"id": 7})
    (reply,) = converse(sandbox, *mocks.mcp_servers, call)
    assert reply["result"] == {"word": "ahoy"}
    assert lines(mocks) == [('find {"id": 7}', True)]


def test_an_mcp_server_that_dies_in_use_is_an_error(project, start):
    _, mocks = start(own(project, "mcp", OWN_MCP))
    with subprocess.Popen(mocks.mcp_servers[0].command, stdin=subprocess.PIPE, bufsize=0) as host:
        host.stdin.write(request(1, "tools/call", name="die").encode())
        host.wait(30)
    with pytest.raises(SetupError, match=r"died while it was in use.*out of order"):
        mocks.calls()


def test_an_mcp_server_at_a_url_is_proxied_and_recorded(project, start):
    theirs, their_mocks = start(own(project, "http", OWN_HTTP), name="aes-theirs")
    remote = Mock("crm", "mcp", {"transport": "http", "url": theirs.env["OWN_URL"] + "/mcp?v=1"})
    _, mocks = start(remote)
    call = request(1, "tools/call", name="find", arguments={})
    reply = httpx.post(mocks.mcp_servers[0].url, content=call, trust_env=False)
    assert reply.text == f"1 ahoy {call}"
    assert lines(mocks) == [("find {}", True)]
    assert lines(their_mocks) == [("POST /mcp?v=1", True)]


def test_a_broker_that_died_is_an_error_and_a_later_start_carries_on(start):
    sandbox, mocks = start(GH, SHOP)
    sh(sandbox, "gh pr view")
    kill_broker(sandbox)
    with pytest.raises(SetupError, match="died"):
        mocks.calls()
    mocks.stop()
    later, mocks = start(GH, SHOP, sandbox=Sandbox(sandbox.root))
    assert later.env["MY_SHOP_URL"] == sandbox.env["MY_SHOP_URL"]
    assert later.run([sys.executable, "-c", FETCH]).exit_code == 0
    assert [call.mock for call in mocks.calls()] == ["gh", "my-shop"]


def test_detached_mocks_keep_their_state_and_record(project, start):
    server = own(project, "http", OWN_HTTP)
    sandbox, mocks = start(GH, server)
    mocks.detach()
    with web(sandbox, "OWN_URL") as client:
        assert client.post("/").text.startswith("1 ")
        assert sh(sandbox, "gh pr view").exit_code == 0
        _, mocks = start(GH, server, sandbox=Sandbox(sandbox.root))
        assert client.post("/").text.startswith("2 ")
    assert [call.line for call in mocks.calls()] == ["POST /", "pr view", "POST /"]


@pytest.mark.parametrize("why", ["the sandbox is gone", "hours have passed"])
def test_detached_mocks_do_not_linger(project, start, why):
    sandbox, mocks = start(own(project, "http", OWN_HTTP))
    mocks.detach()
    assert running_with(project.root)
    if why == "the sandbox is gone":
        shutil.rmtree(sandbox.root)
    else:
        os.utime(sandbox.root / "mocks/detached", (0, 0))
    wait_for(lambda: not running_with(project.root.parent))


def test_commands_outlast_a_detached_broker_that_a_hosts_sandbox_ended(start):
    sandbox, mocks = start(GH)
    mocks.detach()
    kill_broker(sandbox)
    assert sh(sandbox, "gh pr view").text == "canned-reply\n"
    assert lines(start(GH, sandbox=Sandbox(sandbox.root))[1]) == [("pr view", True)]


def test_routes_that_were_down_while_the_host_played_prove_no_absence(start):
    sandbox, mocks = start(SHOP)
    mocks.detach()
    kill_broker(sandbox)
    with pytest.raises(SetupError, match="calls may be missing"):
        start(SHOP, sandbox=Sandbox(sandbox.root))[1].calls()


def test_mocks_end_with_a_killed_aes(project):
    program = (
        "import os, pathlib, sys\n"
        "from eval_sandbox.model.scenario import Mock\n"
        "from eval_sandbox.sandbox.sandbox import Sandbox\n"
        "from eval_sandbox.sandbox.mocks import Mocks\n"
        f"Mocks([{own(project, 'http', OWN_HTTP)!r}], "
        "Sandbox(pathlib.Path('aes-box').resolve())"
        ".create()).start()\n"
        "os.kill(os.getpid(), 9)"
    )
    killed = subprocess.run([sys.executable, "-c", program], cwd=project.tmp, env=project.env)
    assert killed.returncode == -9
    wait_for(lambda: not running_with(project.root.parent))


def test_canned_tools_serve_a_client_that_sends_no_initialize(start):
    tools = {"tools": [{"name": "find"}], "replies": [{"tool": "find", "text": "A shop."}]}
    sandbox, mocks = start(Mock("crm", "mcp", tools))
    mocks.prove()
    params = {"name": "find", "_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}}
    methods = ("server/discover", "tools/list", "tools/call")
    asked = "".join(json.dumps({"id": 1, "method": m, "params": params}) + "\n" for m in methods)
    said = sandbox.run(mocks.mcp_servers[0].command, stdin=asked.encode()).text
    found, listed, called = (json.loads(line)["result"] for line in said.splitlines())
    assert "2026-07-28" in found["supportedVersions"]
    assert (listed["ttlMs"], listed["cacheScope"]) == (0, "private")
    assert (called["resultType"], called["content"][0]["text"]) == ("complete", "A shop.")
    assert lines(mocks) == [("find {}", True)]
