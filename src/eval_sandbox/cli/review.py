"""`aes review`."""

import contextlib
import signal
import sys
import threading
from pathlib import Path

import click

from eval_sandbox.analysis.review.submit import submit_file
from eval_sandbox.cli.browser import open_in_browser
from eval_sandbox.cli.output import json_option, out_option, print_json, say
from eval_sandbox.formats.config import out_folder
from eval_sandbox.model.errors import Exit, InputError
from eval_sandbox.report.overview import overview
from eval_sandbox.report.reviews import review_json
from eval_sandbox.report.terminal import print_reviews
from eval_sandbox.report.web.html import write_report
from eval_sandbox.store.runs import RunStore
from eval_sandbox.store.verify import require_intact


@click.command("review")
@click.argument("run", default="latest")
@click.option(
    "--from",
    "file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Save the reviews in this JSON file, and serve no page.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="[default: a free one]"
)
@click.option("--no-open", is_flag=True, help="Print the page's address, and open no browser.")
@click.option("--show-holdout", is_flag=True, help="Show holdout scenarios in full.")
@out_option
@json_option
def command(
    run: str,
    file: Path | None,
    port: int,
    no_open: bool,
    show_holdout: bool,
    out: Path | None,
    as_json: bool,
) -> Exit:
    """Comment on a run's trials, overrule them, and compare pairs blind.

    It serves the report on this machine until Ctrl-C, and saves each act in the ledger at once.
    A review stands beside a trial's verdict, and never changes it. RUN is `latest` by default.

    \b
    Example:
      aes review latest
      aes review latest --from review.json
    """
    store = RunStore(out_folder(out))
    run_id = store.resolve(run)
    require_intact(store, run_id, inputs=False)
    if file:
        submit_file(store, store.run_result(run_id), file)
    else:
        _serve(store, run_id, port, show_holdout, opens=not no_open, as_json=as_json)
    run_result = store.run_result(run_id)
    write_report(run_result, store, show_holdout=show_holdout)
    view = overview(run_result, show_holdout)
    if as_json:
        print_json({"run_id": run_id, **review_json(view), "ledger_head": run_result.ledger_head})
    print_reviews(view, sys.stderr if as_json else sys.stdout)
    return Exit.PASSED


def _serve(
    store: RunStore, run_id: str, port: int, show_holdout: bool, *, opens: bool, as_json: bool
) -> None:
    from eval_sandbox.report.web.server import ReviewServer

    try:
        server = ReviewServer(store, run_id, port, show_holdout=show_holdout)
    except OSError as error:
        mend = "Choose another with --port, or leave that out."
        raise InputError(f"port {port} cannot be used: {error.strerror}", mend=mend) from None
    with server, contextlib.suppress(KeyboardInterrupt):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        say(f"Review run {run_id} at\n  {server.url}", err=as_json)
        say("Each act is saved at once. Press Ctrl-C when you are done.", err=as_json)
        if opens:  # in a thread, since a text browser returns only when it is closed
            threading.Thread(target=open_in_browser, args=[server.url], daemon=True).start()
        server.serve_forever()
