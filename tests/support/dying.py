"""`python dying.py N ARGS…` is `aes ARGS…`, killed just before its Nth lasting write."""

import itertools
import os
import signal
import sys
import tempfile

from eval_sandbox.cli.main import main


def die_before(function, count, fatal):
    def counted(*args, **keys):
        print("<write>", file=sys.stderr)
        if next(count) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*args, **keys)

    return counted


if __name__ == "__main__":
    count, fatal = itertools.count(1), int(sys.argv.pop(1))
    tempfile.gettempdir()  # its first call writes a probe, which is none of ours
    # All stored files are written through these; a rename also ends each whole-file write.
    deletions = ("unlink", "rmdir") if sys.argv[1] == "prune" else ()
    for name in ("write", "replace", "rename", "fsync", *deletions):
        setattr(os, name, die_before(getattr(os, name), count, fatal))
    main()
