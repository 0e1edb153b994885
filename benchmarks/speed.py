"""Measures what the harness costs, each row as a ratio within one run.

    python benchmarks/speed.py [ROW ...] [--corpus DIR] [--repeats N]

The floor is a shell loop that does the bare work, two at a time. Every figure comes from a shell
script or a scripted model: it shows the harness, not a skill's worth.
"""

import argparse
import os
import platform
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from eval_sandbox.sandbox.backends.base import Access, Command
from eval_sandbox.sandbox.backends.bubblewrap_mounts import mount_options
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.store.ledger import Ledger
from tests.support.hosts import BARE, HOSTS, Load, Shell, scripted_model
from tests.support.installers import copy_checkout
from tests.support.project import AES, REPOSITORY, Project
from tests.support.runs import FIX, VERIFY, codex_like, ledger

FLOOR = """
wrap=$2
lane() {
  i=0
  while [ $i -lt $1 ]; do
    cp -r fixture "$TMPDIR/$2"; cd "$TMPDIR/$2"
    $wrap ./verify.sh; $wrap "$OLDPWD/agent.sh"; $wrap ./verify.sh || exit 1
    cd "$OLDPWD"; rm -r "$TMPDIR/$2"; i=$((i + 1))
  done
}
lane $1 a & lane $1 b && wait $!
"""
ISOLATION = "--unshare-user --unshare-pid --unshare-ipc --ro-bind / / --dev /dev --proc /proc"


def timed(project, argv, codes=(0,)):
    """Seconds, and the peak memory in MB of the largest process."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, argv)), cwd=project.root, env=project.env, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in codes:
            output.seek(0)
            sys.exit(f"{argv} exited {child.returncode}:\n{output.read()[-2000:].decode()}")
    return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def medians(repeats, *measures):
    """In turns, so that a drift of the machine meets all alike. The first round warms caches."""
    rounds = [[measure() for measure in measures] for _ in range(repeats + 1)]
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


def ratio(work, ours, theirs, target):
    return work, ours / theirs, target, "×", f"{ours:.2f} s against {theirs:.2f} s"


def small_project(project, agent=FIX):
    project.write("fixture/app.js", 'go("/login")\n')
    project.script("fixture/verify.sh", "grep -q /dashboard app.js")
    project.script("agent.sh", agent)
    project.skill()
    broken = [{"verifier.fails": VERIFY["verifier.succeeds"]}]
    scenario = {"skill": "./skill", "fixture": "./fixture", "prompt": "Fix it."}
    project.write("s.yaml", {**scenario, "preconditions": broken, "should": [VERIFY]})


def trials(project, count, *flags, sandbox="copy", agent="cmd:./agent.sh"):
    """Each into a new `--out`, unless a flag names one."""
    out = tempfile.mkdtemp(dir=project.home)
    run = ["run", "s.yaml", "--agent", agent, "--trials", count, "--sandbox", sandbox]
    return timed(project, [*AES, *run, "-j", 2, "--out", out, *flags])


def against_floor(project, repeats, count, sandbox):
    return medians(
        repeats,
        lambda: trials(project, count, sandbox=sandbox)[0],
        lambda: timed(project, ["sh", "-c", FLOOR, "floor", count // 2])[0],
    )


def small(project, options):
    small_project(project)
    for sandbox, target in (("copy", 2), ("bwrap", 5)):
        times = against_floor(project, options.repeats, 100, sandbox)
        yield ratio(f"100 trials, two-file fixture, `{sandbox}`", *times, target)


def confinement(project):
    """Return the words that start a program under bubblewrap, with the mounts of a trial."""
    box = Sandbox(project.tmp / "box", env=project.env).create()
    folders = tuple(map(str, (box.workspace, box.home, box.tmp)))
    command = Command((str(project.root / "agent.sh"),), str(box.workspace), box.env)
    mounts = mount_options(command, Access(str(box.root), str(box.tmp), writable=folders))
    return " ".join(["bwrap", ISOLATION, *mounts])


def bounds(project, options):
    """What parts of the small trials cost alone. Each is set against the whole's target."""
    small_project(project)
    floor = ["sh", "-c", FLOOR, "floor", 50]
    wrap = confinement(project)
    plain, confined, least, one = medians(
        options.repeats,
        lambda: timed(project, floor)[0],
        lambda: timed(project, ["env", f"TMPDIR={project.tmp}/box/workspace", *floor, wrap])[0],
        lambda: timed(project, [sys.executable, Path(__file__).with_name("least_work.py"), 100])[0],
        lambda: trials(project, 1)[0],
    )
    yield ratio("100 trials' file and process work alone, in Python", least, plain, 2)
    yield ratio("starting `aes` and playing one trial", one, plain, 2)
    yield ratio("the floor with its programs under `bwrap`", confined, plain, 5)


def large(project, options):
    small_project(project)
    for number in range(10_000):
        project.write(f"fixture/data/{number // 100}/{number}.txt", os.urandom(5000).hex())
    for sandbox in ("copy", "bwrap"):
        times = against_floor(project, min(options.repeats, 3), 20, sandbox)
        yield ratio(f"20 trials, 10,000 files of 10 KB, `{sandbox}`", *times, 1.2)


def hosts(project, options):
    small_project(project)
    shutil.copytree(project.root / "fixture", project.root / "bare")
    for host in HOSTS:
        with scripted_model(project, [Shell(FIX), "Done."], host) as model:
            loop = (
                f"cd bare; for i in {'x ' * 10}; do echo Fix it. | {shlex.join(BARE[host])}; done"
            )
            run = [*AES, "run", "s.yaml", "--agent", host, "--trials", "10"]

            def seconds(argv, model=model):
                started = time.perf_counter()
                result = model.run(argv, timeout=600)
                assert result.code == 0, result.stderr
                return time.perf_counter() - started

            times = medians(
                min(options.repeats, 3),
                lambda run=run: seconds(run),
                lambda loop=loop: seconds(["sh", "-ec", loop]),
            )
        yield ratio(f"10 trials through `{host}`, scripted model", *times, 1.2)


def xray(project, options):
    """Each bare host loads the skill, as it does under the X-ray."""
    for folder in (".claude/skills", ".agents/skills"):
        project.skill(f"{folder}/greet")
    with scripted_model(project, [Load("greet"), "Done."], *HOSTS) as model:

        def seconds(argv):
            started = time.perf_counter()
            result = model.run(argv, "Greet me.")
            assert result.code == 0, result.stderr
            return time.perf_counter() - started

        commands = ([*AES, "xray", ".agents/skills/greet"], *BARE.values())
        ours, *bare = medians(options.repeats, *(partial(seconds, argv) for argv in commands))
    yield ratio("`aes xray` on one skill and four hosts", ours, max(bare), 1.5)


def check(project, options):
    search = os.pathsep.join([project.env["PATH"], os.environ["PATH"]])
    validator = shutil.which("agentskills", path=search) or shutil.which("skills-ref", path=search)
    if not validator:
        sys.exit("The `check` row needs the reference validator: pip install skills-ref")
    shutil.copytree(REPOSITORY / "scenarios/login-bug/skill", project.root / "focused-fix")
    works = [
        ("`aes check` on one skill", "focused-fix", 1.5),
        ("the same, with its scenario", REPOSITORY / "scenarios/login-bug", 1.5),
        *([("`aes check` on the corpus", options.corpus.resolve(), 12)] if options.corpus else []),
    ]
    for work, path, target in works:
        times = medians(
            options.repeats * 3,
            lambda path=path: timed(project, [*AES, "check", path], (0, 1))[0],
            lambda: timed(project, [validator, "validate", "focused-fix"])[0],
        )
        yield ratio(work, *times, target)


def many_skills(project, folder, count):
    """Write a marketplace of plugins with ten skills each, all with a reference and tests."""
    words = random.Random(count)
    topics = ["".join(words.choices("bcdfglmnprstaeiou", k=7)) for _ in range(2000)]
    plugins = sorted({f"plugins/p{number // 10}" for number in range(count)})
    entries = [{"name": plugin[8:], "source": f"./{plugin}"} for plugin in plugins]
    marketplace = {"name": "all", "owner": {"name": "us"}, "plugins": entries}
    project.write(f"{folder}/.claude-plugin/marketplace.json", marketplace)
    (project.root / folder / ".git").mkdir()
    for entry in entries:
        manifest = f"{folder}/{entry['source']}/.claude-plugin/plugin.json"
        project.write(manifest, {"name": entry["name"]})
    for number in range(count):
        skill = f"{folder}/plugins/p{number // 10}/skills/s{number}"
        description = f"Use when the user asks about {', '.join(words.sample(topics, 20))}."
        body = (
            "Read [the guide](references/guide.md).\n\n" + "Take the next step with care.\n" * 200
        )
        text = f"---\nname: s{number}\ndescription: {description}\n---\n{body}"
        project.write(f"{skill}/SKILL.md", text)
        project.write(f"{skill}/references/guide.md", "See [the skill](../SKILL.md).\n" * 5)
        cases = [{"id": n, "prompt": "Do it.", "assertions": ["It is done."]} for n in range(3)]
        project.write(f"{skill}/evals/evals.json", {"skill_name": f"s{number}", "evals": cases})


def repository(project, options):
    for count in (1, 100, 1000):
        many_skills(project, f"r{count}", count)
    for work, command in (("`aes check`", ["check"]), ("the dry run", ["run", "--dry-run"])):
        one, hundred, thousand = medians(
            min(options.repeats, 3),
            lambda: timed(project, [*AES, "check", "r1/plugins/p0/skills/s0"])[0],
            lambda command=command: timed(project, [*AES, *command, "r100"])[0],
            lambda command=command: timed(project, [*AES, *command, "r1000"])[0],
        )
        yield ratio(f"{work} on 100 skills, against one skill's check", hundred, one, 10)
        yield ratio(f"{work} on 1,000 skills, against one skill's check", thousand, one, 100)
        yield ratio(f"{work} on 1,000 skills, against 100", thousand, hundred, 11)


def scale(project, _):
    small_project(project)
    few = statistics.median(trials(project, 1000)[0] for _ in range(3))
    many, memory = trials(project, 10_000)
    yield ratio("10,000 trials against 1,000", many, few, 11)
    yield "10,000 trials, memory", memory, 300, "MB", ""


def flood(project, _):
    lines, line = "yes a line of ordinary length, more or less", "tr '\\0' x </dev/zero"
    for shape, source in (("short lines", lines), ("one line", line)):
        body = f"{FIX}; {source} | head -c 200000000; echo"
        small_project(project, body)
        for kind, agent in (
            ("text", "cmd:./agent.sh"),
            ("events", codex_like(project, f"{body}; finish 1")),
        ):
            seconds, memory = trials(project, 1, agent=agent)
            yield (
                f"200 MB of output as {shape}, read as {kind}",
                memory,
                200,
                "MB",
                f"{seconds:.1f} s",
            )


def long_ledger(project, options):
    small_project(project)
    trials(project, 1, "--out", project.out)
    entry = ledger(project)[0]
    for _ in range(100):
        Ledger(project.out / "evidence.jsonl").append([entry] * 1000)
    times = medians(
        10, lambda: trials(project, 1, "--out", project.out)[0], lambda: trials(project, 1)[0]
    )
    yield ratio("one more run on a ledger of 100,000 entries", *times, 1.1)


def first_start(project, options):
    """Time the README's example in a new clone, with empty caches and pip as the installer."""
    (project.home / "bin").mkdir()
    (project.home / "bin/python3").symlink_to(os.path.realpath(sys.executable))
    # The rest of the environment stays, since it may say where pip finds packages.
    project.env = {**os.environ, "PATH": f"{project.home}/bin:{os.defpath}"}

    def seconds():
        clone = Path(tempfile.mkdtemp(dir=project.home)) / "clone"
        copy_checkout(clone)
        project.env |= dict.fromkeys(("XDG_CACHE_HOME", "PIP_CACHE_DIR"), f"{clone}-cache")
        example = ["run", clone / "scenarios/login-bug", "--agent", "reference"]
        return timed(project, [clone / "aes", *example])[0]

    median = statistics.median(seconds() for _ in range(min(options.repeats, 3)))
    yield "The README's first run on a clean machine, with pip", median, 18, "s", ""


ROWS = {
    row.__name__: row
    for row in (
        small,
        bounds,
        large,
        hosts,
        xray,
        check,
        repository,
        scale,
        flood,
        long_ledger,
        first_start,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--corpus", type=Path, help="a folder of many skills, for `check`")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Work | Measured | Target | |\n|---|---|---|---|")
    missed = False
    for name in options.rows or ROWS:
        with tempfile.TemporaryDirectory() as base:
            for work, value, target, unit, detail in ROWS[name](Project(Path(base)), options):
                figure = f"{value:.2f}" if unit == "×" else f"{value:.0f}"
                missed |= value > target
                verdict = "" if value <= target else " **missed**"
                print(
                    f"| {work} | {figure} {unit}{verdict} | {target} {unit} | {detail} |",
                    flush=True,
                )
    return missed


if __name__ == "__main__":
    sys.exit(main())
