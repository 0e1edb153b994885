import os
import pwd
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from eval_sandbox.sandbox.backends import bubblewrap, mounts
from tests.support.runs import wait_for
from tests.support.sandboxes import make_sandbox, require_bubblewrap, running_with, sh

SECRET = "decoy-7f3a"


@pytest.fixture(autouse=True)
def pretend_home(project, monkeypatch):
    require_bubblewrap()
    monkeypatch.setenv("HOME", str(project.home))


def decoy(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(SECRET)
    return path


def program(path, body, shell="/bin/sh"):
    decoy(path).write_text(f"#!{shell}\n{body}\n")
    path.chmod(0o755)
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path


def seen(sandbox, *paths, **options):
    """Those of the decoys that a confined process can read."""
    script = f'while read -r f; do grep -qs {SECRET} "$f" && echo "$f"; done; echo end'
    listing = "".join(f"{path}\n" for path in paths).encode()
    *found, end = sh(sandbox, script, stdin=listing, **options).text.splitlines()
    assert end == "end"
    return [path for path in paths if str(path) in found]


def test_only_the_sandboxes_own_folders_are_writable(project, tmp_path):
    outside = decoy(project.root / "notes.txt")
    sandbox = make_sandbox(project, readable=[tmp_path])
    sandbox.writable.append(sandbox.root / "log")
    sandbox.writable[0].mkdir()
    inside = f'echo 1 >a && echo 2 >~/b && echo 3 >"$TMPDIR/c" && echo 4 >{sandbox.root}/log/d'
    assert sh(sandbox, inside).exit_code == 0
    assert sorted(path.name for path in sandbox.root.glob("*/[abcd]")) == list("abcd")
    for attempt in (
        f"echo x >{outside}",
        f"rm {outside}",
        f"ln -s {outside} l && echo x >l",
        f"ln {outside} h",
        f"touch {project.home}/new",
        f"touch {sandbox.root}/new",
        f"touch {project.tmp}/new",
    ):
        assert sh(sandbox, attempt).exit_code not in (0, None), attempt
    sh(
        sandbox,
        f"chmod u+w {project.home} {sandbox.root}; touch {project.home}/new {sandbox.root}/new",
    )
    assert list(tmp_path.rglob("new")) == []
    assert outside.read_text() == SECRET


def test_the_rest_of_the_machine_is_read_only_and_no_capability_is_left(project):
    sandbox = make_sandbox(project)
    table = [line.split() for line in sh(sandbox, "cat /proc/self/mountinfo").text.splitlines()]
    options = {fields[4]: fields[5].split(",") for fields in table}
    assert "ro" in options["/"]
    assert sh(sandbox, "ls -A /var/tmp; test -w /var/tmp || test -w /run || echo no").text == "no\n"
    assert "CapEff:\t0000000000000000" in sh(sandbox, "cat /proc/self/status").text


def test_tmp_is_the_sandboxes_own_and_lasts_from_call_to_call(project):
    sandbox = make_sandbox(project)
    sh(sandbox, "echo kept >/tmp/aes-note")
    assert sh(sandbox, 'cat /tmp/aes-note "$TMPDIR/aes-note"').text == "kept\nkept\n"
    assert (sandbox.tmp / "aes-note").exists()


def test_links_left_in_tmp_do_not_redirect_the_next_calls_mounts(project):
    sandbox = make_sandbox(project)
    if sandbox.root.parts[1] != "tmp":
        pytest.skip("the test's folder is not under /tmp")
    (sandbox.tmp / sandbox.root.parts[2]).symlink_to(project.root)
    assert sh(sandbox, "echo fine").text == "fine\n"
    assert list(project.root.iterdir()) == []


def test_withheld_paths_are_hidden_in_a_folder_that_is_readable(project, tmp_path):
    names = ("scenario.yaml", "hidden/test.py", ".git/HEAD", "with space/a", "real/solve.sh")
    answers = [decoy(project.root / name) for name in names]
    alias = link(project.root / "alias", "real")
    withheld = [answers[0], *(path.parent for path in answers[1:4]), alias / "solve.sh"]
    plain = decoy(project.root / "README")
    sandbox = make_sandbox(project, withheld=withheld, readable=[tmp_path])
    assert seen(sandbox, *answers, alias / "solve.sh", plain) == [plain]


def test_a_withheld_folder_that_appears_later_is_hidden_then(project, tmp_path):
    sandbox = make_sandbox(project, withheld=[project.out], readable=[tmp_path])
    assert sh(sandbox, "true").exit_code == 0
    assert seen(sandbox, decoy(project.out / "evidence.jsonl")) == []


def test_homes_other_sandboxes_and_the_sandboxes_own_records_are_hidden(
    project, tmp_path, monkeypatch
):
    account = SimpleNamespace(pw_dir=str(tmp_path / "account"))
    monkeypatch.setattr(pwd, "getpwuid", lambda _: account)
    monkeypatch.setenv("KUBECONFIG", str(decoy(tmp_path / "kube.yaml")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    link(project.home / ".ssh", decoy(tmp_path / "keys/id").parent)
    sandbox = make_sandbox(project, readable=[tmp_path])
    private = [
        decoy(project.home / "diary"),
        decoy(tmp_path / "account/diary"),
        tmp_path / "kube.yaml",
        tmp_path / "keys/id",
        decoy(tmp_path / "cache/prepared/app.py"),
        decoy(sandbox.root / "state.json"),
        decoy(project.tmp / "aes-other/workspace/app.py"),
    ]
    plain = decoy(tmp_path / "plain")
    assert seen(sandbox, *private, plain) == [plain]


def test_an_agents_socket_is_out_of_reach(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "agent"))
    with socket.socket(socket.AF_UNIX) as agent, socket.socket(socket.AF_UNIX) as plain:
        agent.bind("agent")
        plain.bind("plain")
        sandbox = make_sandbox(project, readable=[tmp_path])
        script = f"cd {tmp_path}; for s in agent plain; do test -S $s && echo $s; done"
        assert sh(sandbox, script).text == "plain\n"


def test_toolchains_under_the_home_work_and_its_secrets_stay_hidden(project):
    home = project.home
    # A link into an application's folder, as installers make.
    decoy(home / ".local/share/tool/1.0/data")
    program(home / ".local/share/tool/1.0/tool", 'cat "$(dirname "$(readlink -f "$0")")/data"')
    link(home / ".local/share/tool/current", "1.0")
    link(home / ".local/bin/tool", "../share/tool/current/tool")
    # A version manager's shim.
    program(home / ".pyenv/versions/3/bin/snake", f"echo {SECRET}")
    program(home / ".pyenv/shims/snake", f"exec {home}/.pyenv/versions/3/bin/snake")
    # A package whose dependency is hoisted.
    decoy(home / "app/node_modules/dep/data")
    program(home / "app/node_modules/cli/run", f"cat {home}/app/node_modules/dep/data")
    link(home / "app/node_modules/.bin/cli", "../cli/run")
    # A prefix with a library, a script with its interpreter elsewhere, and the home itself.
    decoy(home / "sdk/lib/data")
    program(home / "sdk/bin/sdk", f"cat {home}/sdk/lib/data")
    program(home / "bin/mine", f"echo {SECRET}", shell=link(home / "envs/a/bin/sh", "/bin/sh"))
    program(home / "loose", f"echo {SECRET}")
    program(home / ".cargo/bin/crate", f"echo {SECRET}")
    folders = (".local/bin", ".pyenv/shims", "app/node_modules/.bin", "sdk/bin", "bin", "")
    secrets = [
        decoy(home / name)
        for name in (
            *(".ssh/id", ".local/share/other/login", ".cargo/credentials.toml"),
            *("app/.env", "sdk/.env", "diary", "Documents/taxes"),
        )
    ]
    certificate = decoy(home / "Documents/ca.pem")
    path = [home / folder for folder in (*folders, ".cargo/bin")]
    sandbox = make_sandbox(project, path=path, env={"SSL_CERT_FILE": str(certificate)})
    for name in ("tool", "snake", "cli", "sdk", "mine", "loose", "crate"):
        assert sandbox.run([name]).text.strip() == SECRET, name
    assert seen(sandbox, *secrets, certificate) == [certificate]


def test_a_virtual_environment_inside_a_withheld_folder_works(project):
    venv = project.root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    next(venv.glob("lib/*/site-packages")).joinpath("installed.py").write_text("print('hello')")
    sandbox = make_sandbox(project, path=[venv / "bin"], withheld=[project.root])
    assert sandbox.run(["python", "-c", "import installed, ssl"]).text == "hello\n"
    assert seen(sandbox, decoy(project.root / "solve.sh")) == []


def test_the_projects_root_on_path_exposes_no_answer(project):
    program(project.root / "helper", "echo helped")
    solution = program(project.root / "solve.sh", f"echo {SECRET}")
    hidden = decoy(project.root / "hidden/test.py")
    link(project.home / "bin/solve", solution)
    path = [project.root, project.home / "bin", hidden.parent]
    sandbox = make_sandbox(project, path=path, withheld=[solution, hidden.parent])
    assert sandbox.run(["helper"]).text == "helped\n"
    assert seen(sandbox, solution, hidden, project.home / "bin/solve") == []


@pytest.mark.parametrize("folder", ["evals", "evals/case/bin"])
def test_a_named_file_is_readable_without_its_siblings(project, folder):
    answer = decoy(project.root / folder / "solve.sh")
    config = decoy(project.root / folder / "config")
    agent = program(project.root / folder / "agent", f'cat "${{1#*=}}"; cat {answer}')
    sandbox = make_sandbox(project, withheld=[project.root / "evals"])
    finished = sandbox.run([str(agent), f"--config={config}"])
    assert (finished.text, finished.exit_code) == (SECRET, 1)
    assert seen(sandbox, config) == []


def test_a_readable_folder_opens_a_withheld_one_but_not_what_is_withheld_within(project):
    skill, answer = decoy(project.root / "skill/SKILL.md"), decoy(project.root / "skill/evals/a")
    sandbox = make_sandbox(project, withheld=[skill.parent, answer.parent])
    assert seen(sandbox, skill, answer, readable=[str(skill.parent)]) == [skill]
    assert seen(sandbox, skill, answer) == []


def test_a_writable_folder_swapped_for_a_link_opens_nothing(project):
    sandbox = make_sandbox(project)
    sandbox.writable.append(sandbox.home / "state")
    link(sandbox.home / "state", project.root)
    assert sh(sandbox, "touch ~/state/new").exit_code == 1
    assert list(project.root.iterdir()) == []


def test_a_link_that_the_doer_laid_does_not_open_its_target(project):
    answer = decoy(project.root / "solve.sh")
    sandbox = make_sandbox(project, withheld=[answer])
    sh(sandbox, f"ln -s {answer} check; ln -s {project.root} bin")
    env = {"PATH": f"{sandbox.workspace}/bin:{os.defpath}"}
    finished = sandbox.run(["cat", str(sandbox.workspace / "check")], env=env)
    assert (finished.text, finished.exit_code) == ("", 1)


@pytest.mark.parametrize("shape", ["skills/s{}/evals/case.yaml", "case{}.yaml"])
def test_thousands_of_withheld_files_take_few_mounts(project, shape):
    answers = [decoy(project.root / shape.format(number)) for number in range(3000)]
    program(project.root / "helper", "echo helped")
    sandbox = make_sandbox(project, path=[project.root], withheld=answers)
    assert sandbox.run(["helper"]).text == "helped\n"
    assert seen(sandbox, *answers[::300]) == []
    mounted = sh(sandbox, "cat /proc/self/mountinfo").text.count(str(project.root))
    assert 0 < mounted <= mounts.MOST_MASKS


def test_the_network_closes_except_for_a_doer_that_needs_its_model(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        dial = f"import socket; socket.create_connection({server.getsockname()})"
        argv = [sys.executable, "-c", dial]
        assert make_sandbox(project).run(argv).exit_code == 0
        closed = make_sandbox(project, network=False)
        assert "ConnectionRefusedError" in closed.run(argv).error_text
        assert closed.run(argv, reachable=[f"localhost:{server.getsockname()[1]}"]).exit_code == 0


def test_the_resolvers_settings_stay_readable(project):
    outside = subprocess.run(["cat", "/etc/resolv.conf"], capture_output=True).stdout
    assert sh(make_sandbox(project), "cat /etc/resolv.conf").stdout == outside


@pytest.mark.parametrize(
    "name", ["missing", "./missing", "./plain", "./no-interpreter", "./", "\0"]
)
def test_a_program_that_cannot_start_has_no_exit_code(project, name):
    sandbox = make_sandbox(project)
    decoy(sandbox.workspace / "plain")
    program(sandbox.workspace / "no-interpreter", "", shell="/no/such/shell")
    finished = sandbox.run([name])
    assert finished.exit_code is None
    assert finished.trouble.startswith(f"`{name}` could not be started: ")


def test_a_failure_of_the_sandbox_is_not_the_programs_exit(project):
    sandbox = make_sandbox(project)
    assert sh(sandbox, "echo 'bwrap: execvp x: No' >&2; exit 1").exit_code == 1
    sandbox.writable.append(sandbox.root / "missing")
    finished = sh(sandbox, "exit 1")
    assert finished.exit_code is None
    assert "the sandbox failed" in finished.trouble


def test_loader_variables_reach_the_program_but_not_bwrap(project):
    finished = sh(make_sandbox(project), "echo $LD_PRELOAD", env={"LD_PRELOAD": "/no/such.so"})
    assert finished.text == "/no/such.so\n"
    assert finished.error_text.count("/no/such.so") <= 1


def test_a_stop_gives_the_program_time_to_finish(project, monkeypatch):
    monkeypatch.setattr("eval_sandbox.sandbox.process._GRACE", 30)
    script = "trap 'echo saved; exit 3' TERM; echo ready; while :; do sleep 0.05; done"
    finished = sh(make_sandbox(project), script, on_line=lambda line: line == b"ready")
    assert (finished.stopped, finished.text, finished.exit_code) == (True, "ready\nsaved\n", 3)


@pytest.mark.parametrize(("ending", "timeout"), [("exit 0", 60), ("sleep 60", 0.5)])
def test_no_daemon_outlives_the_call(project, ending, timeout):
    daemon = f"setsid env -i sh -c 'touch up; sleep 60; : {project.tmp}/daemon' &"
    script = f"trap '' TERM; {daemon} until test -e up; do sleep 0.02; done; {ending}"
    finished = sh(make_sandbox(project), script, timeout=timeout)
    assert finished.timed_out == (timeout < 1)
    assert running_with(f"{project.tmp}/daemon") == []


def test_a_thread_that_ends_takes_no_other_threads_process_along(project):
    sandbox = make_sandbox(project)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(sh, sandbox, "until test -e go; do sleep 0.02; done")
        with ThreadPoolExecutor() as short_lived:
            short_lived.submit(sh, sandbox, "true")
        (sandbox.workspace / "go").touch()
    assert slow.result().exit_code == 0


def in_a_sandbox(project, script):
    """A Python program that runs `script` confined, for tests that start it in their own way."""
    return [
        *(sys.executable, "-c"),
        "import sys, pathlib; from eval_sandbox.sandbox.sandbox import Sandbox, Policy\n"
        "s = Sandbox(pathlib.Path(sys.argv[1]), Policy('bwrap')).create()\n"
        "done = s.run(['sh', '-c', sys.argv[2]]); print(done.trouble or done.text, end='')",
        *(str(project.tmp / "aes-box"), script),
    ]


def test_nothing_outlives_a_killed_aes(project):
    script = f"setsid sh -c 'touch up; sleep 60; : {project.tmp}/daemon' & sleep 60"
    with subprocess.Popen(in_a_sandbox(project, script), env=project.env) as aes:
        wait_for((project.tmp / "aes-box/workspace/up").exists)
        aes.kill()
    wait_for(lambda: not running_with(f"{project.tmp}/daemon"))


@pytest.mark.parametrize("flags", [["-rn"], ["--map-user=1234", "--map-group=1234"]])
def test_it_works_within_a_user_namespace(project, flags):
    if not shutil.which("unshare") or subprocess.run(["unshare", *flags, "true"]).returncode:
        pytest.skip("unshare does not work here")
    script = f"echo made >a; cat a {decoy(project.home / 'diary')}"
    argv = ["unshare", *flags, *in_a_sandbox(project, script)]
    assert subprocess.run(argv, env=project.env, capture_output=True).stdout == b"made\n"


def test_the_probe_gives_the_cause_and_the_mend(project, monkeypatch):
    probe = bubblewrap.unavailable.__wrapped__
    monkeypatch.setattr(bubblewrap, "_program", lambda: None)
    assert "Install bubblewrap" in probe()
    refusing = program(project.root / "bwrap", "echo 'No permissions' >&2; exit 1")
    monkeypatch.setattr(bubblewrap, "_program", lambda: str(refusing))
    assert "No permissions" in probe()
    assert "user namespaces" in probe()
