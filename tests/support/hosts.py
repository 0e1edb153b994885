"""Runs real host CLIs against a scripted model, in a network namespace with only loopback.

    from tests.support.hosts import HOSTS, Load, Shell, Write, scripted_model, when

    @pytest.mark.slow
    @pytest.mark.parametrize("host", HOSTS)
    def test_it(project, host):
        script = [Load("greet"), Write("a.txt", "Ahoy\\n"), Shell("cat a.txt"), "Done."]
        with scripted_model(project, script, host) as model:
            result = model.aes("run", "scenario.yaml", "--agent", host, "--json")
            model.run([*BARE[host]], stdin="Greet me.")    # or any command, such as promptfoo
        assert result.trial["usage"] == model.usage
        assert "Ahoy" in model.requests[-1].text

`scripted_model` requires the named hosts, puts them on PATH, and sets them up in the project's
HOME as a user with a dummy key would. Commands get `model.env` and nothing else.

A turn is `Load`, `Read`, `Write`, `Shell`, `Mcp`, `Call` (a host's own tool), `Say` or a string,
`Fail` (an HTTP error), or a tuple of acts for one answer. A script is a list of turns: a request
whose history holds N answers gets turn N, so retries, resumed sessions and parallel trials work.
In place of a turn or a script may stand a function of the `Request` that returns either:

    when("SKILL TEXT", [Write("a.txt", "good"), "Done."], "I cannot.")
    lambda request: Shell("ls") if not request.results else f"I saw {request.results[-1]}"

Functions run in the test's process, so they may also keep state, or wait on `model.closing`.
`model.script` may be replaced between commands.
"""

import contextlib
import json
import os
import ssl
import subprocess
import threading

from eval_sandbox.stub_model import apis
from eval_sandbox.stub_model.messages import Call, Fail, Request, Say
from eval_sandbox.stub_model.server import Handler, StubModel
from tests.support.namespace import Namespace
from tests.support.project import AES, CRASH, Result
from tests.support.scripted_turns import Load, Mcp, Read, Shell, Write, choose, host_of, when
from tests.support.tools import require

__all__ = ["Call", "Fail", "Load", "Mcp", "Read", "Request", "Say", "Shell", "Write", "when"]

KEY = "dummy-key-0123456789"
BARE = {
    "claude": (
        *("claude", "-p", "--output-format", "stream-json", "--verbose"),
        *("--permission-mode", "acceptEdits", "--allowedTools", "Bash,Skill"),
    ),
    "codex": ("codex", "exec", "--json", "--skip-git-repo-check", "-s", "danger-full-access", "-"),
    "gemini": ("gemini", "-o", "stream-json", "--approval-mode", "yolo", "--skip-trust"),
    "pi": ("pi", "--mode", "json", "--approve"),
}
"""Each host as a user would run it unattended, with the prompt on stdin."""
HOSTS = tuple(BARE)


@contextlib.contextmanager
def scripted_model(project, script, *hosts):
    programs = [require(program) for program in (*hosts, *(["node"] if hosts else []))]
    with contextlib.closing(Namespace()) as namespace:
        model = ScriptedModel(project, script, namespace)
        first, *rest = project.env["PATH"].split(os.pathsep)
        folders = [first, *map(os.path.dirname, programs), *rest]
        model.env["PATH"] = os.pathsep.join(dict.fromkeys(folders))
        for host in hosts:
            model.set_up(host)
        with model:
            try:
                yield model
            finally:
                model.closing.set()


class ScriptedModel(StubModel):
    def __init__(self, project, script, namespace):
        super().__init__(self._follow_script, namespace.listener, _Handler)
        self.project, self.script, self.enter = project, script, namespace.enter
        self.env = dict(project.env)
        self.requests = []
        """Every `Request` for an answer, in order."""
        self.answered = []
        self.routes = {}
        """More paths: each a function from the body's bytes to a status and a JSON value."""
        self.tls = None
        self.closing = threading.Event()

    def _follow_script(self, request):
        request.host = host_of(request)
        self.requests.append(request)
        answer = choose(self.script, request)
        if not isinstance(answer, Fail):
            self.answered.append(request)
        return answer

    @property
    def usage(self):
        """The tokens that the server has reported, in the shape of `aes run --json`."""
        tokens = {"input": apis.INPUT, "cached": apis.CACHED, "output": apis.OUTPUT}
        tokens["total"] = apis.INPUT + apis.OUTPUT
        return {name: count * len(self.answered) for name, count in tokens.items()}

    def start(self, argv, env=None, **popen):
        """Start a command in the namespace. The process is the command itself, for signals."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [*self.enter, *map(str, argv)],
            **{"cwd": self.project.root, "text": True, **pipes, **popen},
            env={**self.env, **(env or {})},
        )

    def run(self, argv, stdin="", env=None, timeout=180, **popen):
        with self.start(argv, env, **popen) as child:
            try:
                stdout, stderr = child.communicate(stdin, timeout=timeout)
            finally:
                child.kill()
        return Result(child.returncode, stdout, stderr)

    def aes(self, *args, **options):
        result = self.run([*AES, *args], **options)
        assert not CRASH.search(result.stderr), result.stderr
        return result

    def write_home(self, name, content):
        return self.project.write(self.project.home / name, content)

    def stand_in_for(self, *names):
        """Also answer for these HTTPS sites, as a proxy whose certificate the commands trust."""
        key, certificate = self.project.tmp / "site.key", self.project.root.parent / "site.pem"
        sites = ",".join(f"DNS:{name}" for name in names)
        make = [require("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=scripted", "-days", "1"]
        make += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-keyout", key]
        make += ["-out", certificate, "-addext", f"subjectAltName={sites}"]
        subprocess.run(make, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.env |= {"HTTPS_PROXY": self.url, "NO_PROXY": "127.0.0.1"}
        self.env["NODE_EXTRA_CA_CERTS"] = str(certificate)

    def set_up(self, host):
        if host == "claude":
            self.env["ANTHROPIC_BASE_URL"] = self.url
            self.env["ANTHROPIC_API_KEY"] = KEY
            self.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        elif host == "codex":
            self.env["SCRIPTED_KEY"] = KEY
            self.write_home(".codex/config.toml", _CODEX_CONFIG.format(url=self.url))
        elif host == "gemini":
            self.env["GOOGLE_GEMINI_BASE_URL"] = self.url
            self.env["GEMINI_API_KEY"] = KEY
            self.env["GEMINI_CLI_NO_RELAUNCH"] = "1"
            settings = {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "model": {"name": "gemini-2.5-pro"},
                "privacy": {"usageStatisticsEnabled": False},
                "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            }
            self.write_home(".gemini/settings.json", settings)
        elif host == "pi":
            self.env["PI_OFFLINE"] = "1"
            provider = {"baseUrl": f"{self.url}/v1", "api": "openai-responses", "apiKey": KEY}
            provider["models"] = [{"id": "scripted", "input": ["text", "image"]}]
            self.write_home(".pi/agent/models.json", {"providers": {"mock": provider}})
            settings = {"defaultProvider": "mock", "defaultModel": "scripted"}
            self.write_home(".pi/agent/settings.json", settings)


_CODEX_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
allow_login_shell = false
analytics.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
"""


class _Handler(Handler):
    def do_CONNECT(self):
        self.send_response(200 if self.server.tls else 502)
        self.end_headers()
        if self.server.tls:
            with (
                contextlib.suppress(OSError),
                self.server.tls.wrap_socket(self.connection.dup(), server_side=True) as inner,
            ):
                _Handler(inner, self.client_address, self.server)

    def route(self, path, data):
        if path in self.server.routes:
            status, value = self.server.routes[path](data)
            self.send(status, json.dumps(value))
        else:
            super().route(path, data)
