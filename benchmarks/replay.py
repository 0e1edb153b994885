"""Counts how many replays of an unchanged skill are `same`. The target is all of them.

    python benchmarks/replay.py [HOST[=REPLAYS] ...]

Each host plays one trial against a scripted model. Its saved recording is then replayed 100 times,
or as often as given, with the host's settings and keys gone. It exits 1 unless all are `same`.
"""

import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.hosts import HOSTS, scripted_model
from tests.support.project import Project
from tests.support.replays import greeting, write_skill


def replays(host, count):
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch))
        roles = write_skill(project)
        with scripted_model(project, greeting, host) as model:
            model.aes("run", "greet", "--agent", host, "--user", roles, "--judge", roles)
            first = model.aes("replay", "latest", "--save", "--json")
            if first.code:
                sys.exit(first.stderr)
            (saved,) = map(Path, first.json["saved"])
            for number in range(1, count):
                shutil.copy(saved, saved.with_stem(f"{saved.stem}-{number}"))
            shutil.rmtree(project.home)
            project.home.mkdir()
            model.env = {**project.env, "PATH": model.env["PATH"]}
            asked, started = len(model.requests), time.monotonic()
            trials = model.aes("replay", "greet", "--json", timeout=count * 120).json["trials"]
            seconds = time.monotonic() - started
            assert len(model.requests) == asked, "a replay asked the model"
            return trials, seconds, saved.stat().st_size


def main():
    all_same = True
    for word in sys.argv[1:] or HOSTS:
        host, _, count = word.partition("=")
        trials, seconds, size = replays(host, int(count or 100))
        others = Counter(trial["reason"] for trial in trials if trial["replay"] != "same")
        same = len(trials) - others.total()
        print(f"{host}: {same} of {len(trials)} same, in {seconds:.0f} s; {size:,} bytes recorded")
        for reason, times in others.most_common():
            print(f"  {times} times: {reason}")
        all_same &= not others
    sys.exit(not all_same)


if __name__ == "__main__":
    main()
