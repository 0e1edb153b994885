"""`aes report`."""

import sys
from pathlib import Path

import click

from eval_sandbox.cli.drafts import save_draft, save_option
from eval_sandbox.cli.output import json_option, out_option, print_json, warn
from eval_sandbox.formats.config import out_folder
from eval_sandbox.model.errors import Exit, InputError
from eval_sandbox.report.commands.listing import list_runs, print_runs
from eval_sandbox.report.data import run_json
from eval_sandbox.report.terminal import print_run
from eval_sandbox.report.web.html import write_report
from eval_sandbox.store.runs import RunStore


@click.command("report")
@click.argument("run", required=False)
@click.option("--open", "open_page", is_flag=True, help="Open the report in a browser.")
@click.option(
    "--junit",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write JUnit XML, one test for each scenario and agent.",
)
@click.option(
    "--markdown",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    metavar="FILE",
    help="Write a summary for a pull request; - prints it.",
)
@click.option(
    "--show-holdout", is_flag=True, help="Show holdout scenarios in full, not just their verdicts."
)
@save_option
@out_option
@json_option
def command(
    run: str | None,
    open_page: bool,
    junit: Path | None,
    markdown: Path | None,
    show_holdout: bool,
    save: Path | None,
    out: Path | None,
    as_json: bool,
) -> Exit:
    """List the stored runs, or show one and rewrite its report.

    RUN is a run id, a unique prefix or `latest`, which is the default when an option needs a
    run. The exit code is 0 whatever the run's verdict.

    \b
    Example:
      aes report
      aes report latest --open
      aes report latest --junit junit.xml --markdown summary.md
    """
    to_stdout = markdown == Path("-")
    if to_stdout and as_json:
        raise InputError("`--markdown -` and `--json` both need stdout", mend="Name a file.")
    store = RunStore(out_folder(out))
    if run is None and not (open_page or junit or markdown or show_holdout or save):
        if as_json:
            print_json({"runs": list(list_runs(store))})
        else:
            print_runs(store, sys.stdout)
        return Exit.PASSED

    run_id = store.resolve(run or "latest")
    if store.is_improvement(run_id):
        from eval_sandbox.cli.improve import refuse_run_flags, show_stored

        refuse_run_flags(store, run_id, junit, markdown, save)
        show_stored(store, run_id, as_json, open_page)
        return Exit.PASSED
    run_result = store.run_result(run_id)
    if save:
        save_draft(run_result, store, save, sys.stderr)
    page = None
    try:
        page = write_report(run_result, store, show_holdout=show_holdout)
    except OSError as error:  # a store that is read-only can still be shown
        warn(f"report.html was not written: {error.strerror}")
    if junit:
        from eval_sandbox.report.junit import write_junit

        write_junit(run_result, junit, show_holdout=show_holdout)
    if markdown:
        from eval_sandbox.report.markdown import summary

        text = summary(run_result, show_holdout=show_holdout)
        if to_stdout:
            sys.stdout.buffer.write(text.encode())
        else:
            markdown.parent.mkdir(parents=True, exist_ok=True)
            markdown.write_text(text, "utf-8")
    if as_json:
        print_json(run_json(run_result, show_holdout=show_holdout))
    elif not to_stdout:
        print_run(run_result, store, sys.stdout, show_holdout=show_holdout)
    if open_page and page:
        from eval_sandbox.cli.browser import open_in_browser

        open_in_browser(page.as_uri())
    return Exit.PASSED
