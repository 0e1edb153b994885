"""What a run is doing: a live display on a terminal, plain lines anywhere else."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from eval_sandbox.engine.context.progress import ProgressReporter
from eval_sandbox.model.run import WITH, Run, Trial, TrialKey
from eval_sandbox.model.text import one_line, plural
from eval_sandbox.report.screen import Cell, Screen, Styled
from eval_sandbox.report.words import VERDICTS, counted, duration

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_LINES = 40
_STAGES = 10
"""Past `_LINES` trials, counts are printed this often instead of a line for each trial."""
_QUIET_SECONDS = 30
_BAR = 24


@contextmanager
def progress(stream: TextIO) -> Iterator[ProgressReporter]:
    screen = Screen(stream)
    # A live display would draw over the log.
    if screen.console is None or logging.getLogger(__name__).isEnabledFor(logging.DEBUG):
        yield _Lines(screen)
        return
    from rich.live import Live

    display = _Display(screen, screen.console)
    with Live(
        console=screen.console,
        get_renderable=display.frame,
        refresh_per_second=6,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ):
        yield display


class _Tally(ProgressReporter):
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._lock = threading.Lock()
        self._run: Run | None = None
        self._total = self._done = 0
        self._verdicts: Counter[str] = Counter()
        self._started = time.monotonic()

    def planned(self, run: Run, total: int, finished: int) -> None:
        with self._lock:
            self._run, self._total, self._done = run, total, finished

    def notice(self, text: str) -> None:
        self._screen.line(Styled("warning: ", "warn"), text, hang=9)

    def _count(self, trial: Trial) -> None:
        self._done += 1
        self._total = max(self._total, self._done)  # confirmations are not in the plan
        verdict = trial.grade.outcome.verdict
        # A failure without the skill is no bad news.
        self._verdicts[
            verdict if trial.trial_key.arm == WITH or verdict == "error" else "other"
        ] += 1

    def _so_far(self) -> list[tuple[str, str]]:
        others = self._verdicts["other"]
        return counted(self._verdicts) + ([(f"{others:,} to compare", "dim")] if others else [])

    def _name(self, trial_key: TrialKey) -> str:
        assert self._run is not None
        case = self._run.cases[trial_key.case]
        parts = [one_line(case.scenario.id, 40), one_line(trial_key.agent, 30)]
        if len(case.arms) > 1 or trial_key.arm != WITH:
            parts.append(trial_key.arm)
        if self._run.options.trials > 1 or trial_key.number > 1:
            parts.append(f"#{trial_key.number}")
        return " · ".join(parts)


class _Lines(_Tally):
    _last_line = 0.0
    """Seconds after the start."""

    def finished(self, trial: Trial) -> None:
        with self._lock:
            self._count(trial)
            place = f"[{self._done:,}/{self._total:,}] "
            elapsed = time.monotonic() - self._started
            if self._total <= _LINES:
                outcome = trial.grade.outcome
                cause = f" ({outcome.cause})" if outcome.cause else ""
                reused = ", reused" if trial.reused_from else ""
                name = self._name(trial.trial_key)
                self._screen.line(f"{place}{name}: {outcome.verdict}{cause}{reused}")
            elif (
                self._done % -(-self._total // _STAGES) == 0
                or self._done == self._total
                or elapsed - self._last_line > _QUIET_SECONDS
            ):
                self._last_line = elapsed
                self._screen.line(place + ", ".join(text for text, _ in self._so_far()))

    def notice(self, text: str) -> None:
        with self._lock:
            super().notice(text)


class _Display(_Tally):
    """The live display. Never print under our lock: Rich takes its own first, and then ours."""

    def __init__(self, screen: Screen, console: "Console") -> None:
        super().__init__(screen)
        self._console = console
        self._running: dict[TrialKey, tuple[float, str]] = {}

    def began(self, trial_key: TrialKey) -> None:
        self.doing(trial_key, "starting")

    def doing(self, trial_key: TrialKey, activity: str) -> None:
        with self._lock:
            if self._run is not None and self._run.cases[trial_key.case].scenario.holdout:
                activity = "holdout"
            since, _ = self._running.get(trial_key, (time.monotonic(), ""))
            self._running[trial_key] = since, one_line(activity)

    def paused(self, trial_key: TrialKey) -> None:
        with self._lock:
            self._running.pop(trial_key, None)

    def finished(self, trial: Trial) -> None:
        with self._lock:
            self._running.pop(trial.trial_key, None)
            self._count(trial)

    def frame(self) -> "RenderableType":
        from rich.console import Group

        now = time.monotonic()
        unicode = self._screen.unicode
        frames = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏" if unicode else "|/-\\"
        spinner = Styled(frames[int(now * 6) % len(frames)] + " ", "cyan")
        room = max(1, min(12, self._console.height - 3))
        rows: list[list[Cell]] = []
        with self._lock:
            for trial_key, (since, activity) in list(self._running.items())[:room]:
                doing = Styled(f"  {now - since:.0f} s  {activity}", "dim")
                rows.append([spinner, self._name(trial_key), doing])
            if len(self._running) > room:
                more = plural(len(self._running) - room, "more trial")
                rows.append([Styled(f"  and {more}", "dim")])
            if self._total:
                rows.append([*self._bar(*("━─" if unicode else "#-")), *self._counts(now)])
            else:
                rows.append([spinner, Styled("preparing", "dim")])
        lines = [self._screen.styled(*row) for row in rows]
        for line in lines:
            line.truncate(self._console.width, overflow="ellipsis" if unicode else "crop")
        return Group(*lines)

    def _bar(self, full: str, empty: str) -> Iterator[Cell]:
        width = min(_BAR, self._console.width // 4)
        rest = self._done - sum(self._verdicts[name] for name in VERDICTS)
        so_far = drawn = 0
        for style, count in (*((name, self._verdicts[name]) for name in VERDICTS), ("", rest)):
            so_far += count
            reach = so_far * width // self._total
            yield Styled(full * (reach - drawn), style)
            drawn = reach
        yield Styled(empty * (width - drawn), "dim")

    def _counts(self, now: float) -> Iterator[Cell]:
        yield Styled(f" {self._done:,}/{self._total:,}", "bold")
        for text, verdict in self._so_far():
            yield Styled(f"  {text}", verdict)
        yield Styled(f"  {duration(now - self._started)}", "dim")
