import os

import pytest


@pytest.fixture
def here(project, monkeypatch):
    """The throwaway project, for tests that call the engine in this process."""
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project.root)
    return project
