"""A closed network, tried on loopback servers of the test's own, in a namespace of its own."""

import json
import sys

import pytest

from eval_sandbox.model.network import address_of, is_allowed
from tests.support.hosts import HOSTS, Shell, scripted_model
from tests.support.runs import stored_bytes, write_scenario
from tests.support.sandboxes import require_bubblewrap

GET = """
import sys, urllib.request
for url in sys.argv[1:]:
    try:
        print(urllib.request.urlopen(url, b"{}").read().decode())
    except OSError as error:
        print("refused" if "403" in str(error) else error)
"""


@pytest.mark.parametrize(
    ("host", "port", "name", "allowed"),
    [
        ("a.test", 443, "a.test", True),
        ("A.Test.", 80, "a.TEST", True),
        ("a.test", 80, "a.test:443", False),
        ("b.a.test", 443, "a.test", False),
        ("b.a.test", 443, "*.a.test", True),
        ("ba.test", 443, "*.a.test", False),
        ("a.test.other.test", 443, "a.test", False),
        ("127.0.0.1", 81, "localhost:81", True),
        ("::1", 81, address_of("http://[::1]:81/v1"), True),
        ("a.test", 443, address_of("https://key@a.test/v1"), True),
    ],
)
def test_what_a_name_lets_through(host, port, name, allowed):
    assert is_allowed(host, port, [name]) == allowed


def refused_in(project):
    (evidence,) = project.out.rglob("evidence.json")
    turns = json.loads(evidence.read_bytes())["turns"]
    return {each["host"] for turn in turns for each in turn.get("refused", ())}


def test_listed_names_are_tunnelled_through_the_users_proxy_and_others_recorded(project):
    require_bubblewrap()
    project.write("fixture/get.py", GET)
    with scripted_model(project, "unused") as server:
        server.routes["/page"] = lambda _: (200, "a page")
        server.stand_in_for("docs.test", "other.test")
        urls = ["https://docs.test/page", "https://other.test/page", "http://plain.test/page"]
        write_scenario(
            project, network=["docs.test", "localhost"], should=[{"output.contains": "a page"}]
        )
        agent = f"cmd:{sys.executable} get.py {' '.join(urls)} {server.url}/page"
        trust = {"SSL_CERT_FILE": server.env["NODE_EXTRA_CA_CERTS"]}
        result = server.aes("run", "s.yaml", "--agent", agent, "--json", env=trust)
    assert result.trial["output"].splitlines() == ['"a page"', "refused", "refused", '"a page"']
    assert refused_in(project) == {"other.test", "plain.test"}


@pytest.mark.slow
@pytest.mark.parametrize("host", HOSTS)
def test_a_real_host_reaches_its_model_and_nothing_else(project, host):
    require_bubblewrap()
    project.write("fixture/get.py", GET)
    write_scenario(project, network=False, should=[{"output.contains": "Done"}])
    script = [Shell(f"{sys.executable} get.py https://other.test/page"), "Done."]
    with scripted_model(project, script, host) as model:
        model.stand_in_for("other.test", "api.anthropic.com")
        if host == "claude":  # as most users have it: over TLS, at the vendor's address
            del model.env["ANTHROPIC_BASE_URL"]
        result = model.aes("run", "s.yaml", "--agent", host, "--json")
    assert result.outcome == ("pass", None), result.stdout
    assert "refused" in model.requests[-1].results[0]
    assert "other.test" in refused_in(project)
    assert b'"left_running":true' not in stored_bytes(project)


@pytest.mark.parametrize(("agent", "sandbox"), [("cmd:true", "copy"), ("host", "auto")])
def test_a_network_that_cannot_be_closed_is_named_first(project, agent, sandbox):
    write_scenario(project, network=False)
    result = project.aes("run", "s.yaml", "--agent", agent, "--sandbox", sandbox, "--json")
    assert "network stays open" in " ".join(result.stderr.split())


@pytest.mark.parametrize("name", ["https://a.test/path", "a.test:99999", "a b", "*"])
def test_a_name_that_is_no_address_is_refused(project, name):
    write_scenario(project, network=[name])
    result = project.aes("run", "s.yaml", "--dry-run")
    assert (result.code, "s.yaml:" in result.stderr) == (2, True)
