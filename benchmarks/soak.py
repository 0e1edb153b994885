"""Kills runs, and checks that each resumes to the result of an undisturbed run.

python benchmarks/soak.py [--runs 200] [--seed 1]
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.project import Project
from tests.support.soak import ONE_TRIAL, Soak


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as base:
        soak = Soak(Project(Path(base)), random.Random(options.seed))
        kills = sum(soak.kill_and_resume() for _ in range(options.runs))
    print(f"{options.runs} runs, killed {kills} times: all resumed to the undisturbed result.")
    for sandbox in ("copy", "auto"):
        with tempfile.TemporaryDirectory() as base:
            soak = Soak(Project(Path(base)), None, ONE_TRIAL)
            writes = soak.kill_before_write(0, sandbox)
            for number in range(1, writes + 1):
                soak.kill_before_write(number, sandbox)
        print(f"--sandbox {sandbox}, killed before each of {writes} writes in turn: the same.")


if __name__ == "__main__":
    main()
