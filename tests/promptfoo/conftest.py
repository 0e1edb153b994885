import pytest

from tests.support.promptfoo import Plugin


@pytest.fixture
def plugin(project, monkeypatch):
    return Plugin(project, monkeypatch)
