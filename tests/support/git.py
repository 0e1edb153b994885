"""Git repositories for tests, made without the machine's own git settings."""

import os
import subprocess

_SETTINGS = ("user.name=t", "user.email=t@example.invalid", "protocol.file.allow=always")


def git(folder, *arguments):
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    env = {"PATH": os.defpath, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}
    command = ["git", *settings, *map(str, arguments)]
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)


def commit(folder):
    """Commit all of `folder`, which becomes a repository if it is none."""
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "work", "--allow-empty"]):
        git(folder, *arguments)
