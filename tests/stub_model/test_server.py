import httpx
import pytest

from eval_sandbox.stub_model.messages import Say
from eval_sandbox.stub_model.server import StubModel

BODY = {"model": "m", "messages": [{"role": "user", "content": "Hi."}]}


def test_a_fault_of_the_responder_reaches_the_owner():
    with pytest.raises(ZeroDivisionError), StubModel(lambda request: 1 / 0) as stub:
        assert httpx.post(f"{stub.url}/v1/messages", json=BODY, trust_env=False).status_code == 400


def test_it_answers_as_a_model_and_never_as_a_proxy():
    with StubModel(lambda request: [Say(f"You said {request.prompts[0]}")]) as stub:
        url = f"{stub.url}/v1/messages"
        assert "You said Hi." in httpx.post(url, json=BODY, trust_env=False).text
        assert httpx.post(url, json=BODY, proxy=stub.url).status_code == 404
        with pytest.raises(httpx.ProxyError):
            httpx.post(url.replace("http", "https"), json=BODY, proxy=stub.url)
