"""Opens a page in the user's browser."""

import subprocess
import sys

from eval_sandbox.cli.output import say

_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.stdin.read()))"


def open_in_browser(url: str) -> None:
    """Open it from another process, whose stdout is our stderr: a browser inherits both.

    The process has a session of its own, so that the Ctrl-C that ends `aes` spares the browser.
    """
    command = [sys.executable, "-I", "-c", _OPEN]
    if subprocess.run(command, input=url.encode(), stdout=2, start_new_session=True).returncode:
        say(f"No browser was found. Open {url}", err=True)
