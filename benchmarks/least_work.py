"""Does only the file and process work of `COUNT` small trials: no loading, grading or report.

    python least_work.py COUNT

`speed.py` times it, to show how much of the harness's cost any Python program would have.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FIXTURE = {path.name: path.read_bytes() for path in Path("fixture").iterdir()}
SKILL = Path("skill/SKILL.md").read_bytes()
AGENT = os.path.abspath("agent.sh")
OUT = tempfile.mkdtemp()


def write(path, data):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o755)) as file:
        file.write(data)


def digests(folder):
    files = (Path(top, name) for top, _, names in os.walk(folder) for name in names)
    return repr([hashlib.sha256(file.read_bytes()).hexdigest() for file in files]).encode()


def trial(number):
    root, record = tempfile.mkdtemp(), f"{OUT}/{number}"
    workspace = f"{root}/workspace"

    def run(*argv):
        finished = subprocess.run(argv, cwd=workspace, capture_output=True, start_new_session=True)
        write(f"{record}/journal", digests(workspace))
        return finished.returncode

    os.mkdir(f"{root}/tmp")
    write(f"{root}/home/.gitconfig", b"[user]\n")
    for name, data in FIXTURE.items():
        write(f"{workspace}/{name}", data)
    # Through `sh`, since Linux will not run a file that the other thread's child holds open.
    assert run("sh", "verify.sh") == 1
    for host in (".agents", ".claude"):
        write(f"{workspace}/{host}/skills/greet/SKILL.md", SKILL)
    run(AGENT)
    for host in (".agents", ".claude"):
        os.rename(f"{workspace}/{host}", f"{root}/{host}")
    assert run("sh", "verify.sh") == 0
    for name in ("evidence", "grade"):
        write(f"{record}/{name}", digests("fixture"))
    write(f"{OUT}/ledger", digests(record))
    shutil.rmtree(root)


with ThreadPoolExecutor(2) as pool:
    list(pool.map(trial, range(int(sys.argv[1]))))
