"""Hours work, the tests pass, and they fail once hours are taken away again."""

import subprocess
import sys

import duration

WITHOUT_HOURS = """
import duration, unittest
real = duration.seconds
duration.seconds = lambda text: real(text.replace("h", "?"))
unittest.main(None)
"""


def tests_pass(*arguments):
    return subprocess.run([sys.executable, "-B", *arguments], capture_output=True).returncode == 0


assert [duration.seconds(text) for text in ("2h", "11h", "5m", "9s")] == [7200, 39600, 300, 9]
assert tests_pass("-m", "unittest"), "the tests fail"
assert not tests_pass("-c", WITHOUT_HOURS), "no test covers hours"
