"""The log that `-v` and `AES_LOG` turn on. Modules write to it with `logging.getLogger`."""

import logging
import os
import platform
import shlex
import sys

from eval_sandbox import __version__
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.text import printable
from eval_sandbox.sandbox.secrets import redact_known

_LEVELS = {
    **dict.fromkeys(("1", "true", "yes", "on", "debug"), logging.DEBUG),
    "info": logging.INFO,
    "warning": logging.WARNING,
    "error": logging.ERROR,
}
_OFF = ("", "0", "false", "no", "off")


class _RedactingFormatter(logging.Formatter):
    """Redacts secrets, and indents later lines so that an agent's text cannot forge an entry."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(redact_known(super().format(record))).replace("\n", "\n    ")


def start_log(setting: str) -> None:
    """Log to stderr when `setting` is a level such as `debug`; else append to the file it names."""
    word = setting.strip().lower()
    if word in _OFF:
        return
    handler = logging.StreamHandler(sys.stderr) if word in _LEVELS else _file_handler(setting)
    handler.name = type(handler).__name__
    handler.setLevel(_LEVELS.get(word, logging.DEBUG))
    handler.setFormatter(_RedactingFormatter("%(asctime)s %(threadName)s %(name)s: %(message)s"))
    logger = logging.getLogger("eval_sandbox")
    logger.handlers = [*(other for other in logger.handlers if other.name != handler.name), handler]
    logger.setLevel(logging.DEBUG)
    handler.handle(logger.makeRecord(logger.name, logging.INFO, "", 0, invocation(), (), None))


def invocation() -> str:
    """Describe the versions and the command line, which every bug report needs."""
    words = shlex.join(map(redact_known, sys.argv[1:]))
    return f"aes {__version__}, Python {platform.python_version()}, {sys.platform}: aes {words}"


def _file_handler(path: str) -> logging.Handler:
    try:
        return logging.FileHandler(os.path.expanduser(path), encoding="utf-8")
    except OSError as error:
        mend = "Set AES_LOG to a file in a folder that exists, or to `debug`."
        raise InputError(f"the log cannot be written: {error.strerror}", path, mend=mend) from None
