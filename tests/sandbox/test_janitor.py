"""Finished sandboxes are removed in the background, and all are gone when the run ends."""

import threading
import time

from eval_sandbox.sandbox.files.janitor import Janitor


def sandbox(parent, name):
    (parent / name / "locked").mkdir(parents=True)
    (parent / name / "locked/file").write_text("x")
    (parent / name / "locked").chmod(0o500)
    return str(parent / name)


def test_every_folder_is_gone_at_the_end_whichever_thread_discarded_it(tmp_path):
    janitor = Janitor()

    def discard_many(lane):
        for number in range(60):
            janitor.discard(sandbox(tmp_path, f"{lane}-{number}"), large=number % 20 == 0)

    threads = [threading.Thread(target=discard_many, args=(lane,)) for lane in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    janitor.finish()
    assert list(tmp_path.iterdir()) == []


def test_a_lone_folder_does_not_wait_for_the_end_of_the_run(tmp_path):
    janitor = Janitor()
    for name in ("first", "second"):
        janitor.discard(sandbox(tmp_path, name), large=False)
        deadline = time.monotonic() + 60
        while (tmp_path / name).exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert not (tmp_path / name).exists()
