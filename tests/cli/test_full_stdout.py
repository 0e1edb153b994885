"""Output that cannot be written is an error once, and no traceback at exit."""

import os

import pytest

from eval_sandbox.cli.output import outliving_its_reader


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="only Linux has /dev/full")
def test_a_full_disk_fails_one_write_and_not_the_last_flush():
    with open("/dev/full", "w") as full:
        stream = outliving_its_reader(full)
        with pytest.raises(OSError, match="No space"):
            stream.write("A line.\n")
        stream.close()
