import pytest
from hypothesis import settings

from tests.support.project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    """A throwaway folder, HOME and temporary folder in which the real `aes` runs."""
    return Project(tmp_path)
