import random

from tests.support.soak import Soak


def test_runs_that_are_killed_at_random_resume_to_the_same_result(project):
    soak = Soak(project, random.Random(1))
    assert all(soak.kill_and_resume() for _ in range(4))
