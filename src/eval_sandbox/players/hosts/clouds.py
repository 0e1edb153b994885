"""Passes on the credentials of a cloud through which a host reaches its model."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.host import Launch, variables
from eval_sandbox.players.hosts.login import add_secrets
from eval_sandbox.players.hosts.streams.loose import parse, tables

_AWS_FILES = (
    *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
)
_AZURE_FILES = ("AZURE_FEDERATED_TOKEN_FILE", "AZURE_CLIENT_CERTIFICATE_PATH")
_AZURE_LOGIN = (
    *("azureProfile.json", "msal_token_cache.json", "service_principal_entries.json"),
    *("config", "clouds.config"),
)
_SETTING = lazy_regex(r"""\b(\w+)[^\S\n]*=[^\S\n]*["']?([^\s"']+)""")
_KEY_LINE = lazy_regex(r"^[\w.+/=-]{16,}(?=\r?$)", re.MULTILINE)


def reach_aws(launch: Launch, source: Mapping[str, object] = os.environ) -> None:
    launch.env |= variables(source, r"AWS_\w+")
    sandbox, folder = launch.sandbox, Path.home() / ".aws"
    if folder.is_dir() and launch.env.get("HOME") != str(Path.home()):
        link = files.own_folder(sandbox, sandbox.home) / ".aws"
        if not os.path.lexists(link):
            link.symlink_to(folder)
        launch.readable.append(str(folder))
        for name in ("credentials", "config"):
            _redact_file(launch, folder / name)
    _pass_files(launch, *_AWS_FILES, "AWS_CA_BUNDLE")


def reach_google_cloud(launch: Launch, source: Mapping[str, object] = os.environ) -> None:
    wanted = r"GOOGLE_(CLOUD_\w+|APPLICATION_CREDENTIALS)|GCLOUD_PROJECT|CLOUD_ML_REGION"
    launch.env |= variables(source, wanted)
    gcloud = files.users_folder("CLOUDSDK_CONFIG", "~/.config/gcloud")
    if (default := gcloud / "application_default_credentials.json").is_file():
        launch.env.setdefault("GOOGLE_APPLICATION_CREDENTIALS", str(default))
    _pass_files(launch, "GOOGLE_APPLICATION_CREDENTIALS")


def reach_azure(launch: Launch, source: Mapping[str, object] = os.environ) -> None:
    launch.env |= variables(source, r"AZURE_\w+|IDENTITY_(ENDPOINT|HEADER)|MSI_(ENDPOINT|SECRET)")
    _pass_files(launch, *_AZURE_FILES)
    # `az` writes to its folder on every call, so the trial gets a copy of the login.
    folder = Path(launch.env.get("AZURE_CONFIG_DIR") or "~/.azure").expanduser()
    launch.env["AZURE_CONFIG_DIR"] = str(copy := launch.sandbox.home / ".azure")
    for path in filter(Path.is_file, (folder / name for name in _AZURE_LOGIN)):
        files.put(launch.sandbox, copy / path.name, path.read_bytes())
        _redact_file(launch, path)


def _pass_files(launch: Launch, *names: str) -> None:
    """Make the files that these variables name readable in the trial, and redact their secrets."""
    for name in names:
        path = Path(launch.env.get(name, "")).expanduser().absolute()
        if path.is_file():
            launch.env[name] = str(path)
            launch.readable.append(str(path))
            if name != "AWS_CA_BUNDLE":
                _redact_file(launch, path)


def _redact_file(launch: Launch, path: Path) -> None:
    """Redact the secrets of a JSON file, an INI file with several profiles, a token or a key."""
    secrets, text = launch.sandbox.secrets, files.users_text(path)
    if wrapped := parse(f'{{"content": {text}}}'):  # the file may hold a list
        for part in tables(wrapped["content"]) or [wrapped]:
            add_secrets(secrets, part)
        return
    for name, value in _SETTING.findall(text):
        secrets.add_variables({name: value})
    for line in _KEY_LINE.findall(text):
        if "=" not in line.rstrip("="):
            secrets.add(line)
