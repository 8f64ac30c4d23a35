"""A progress bar for runs that take a while."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Final, TypeVar

from headrace.cli.terminal import escaped_output, unescaped

T = TypeVar("T")

_DELAY_S: Final = 1.0
_EVERY: Final = 500


def with_progress(events: Iterable[T], fraction: Callable[[], float | None]) -> Iterator[T]:
    """Shows nothing unless standard error is a terminal and the events have taken a second already."""
    return _with_bar(iter(events), fraction) if unescaped(sys.stderr).isatty() else iter(events)


def _with_bar(events: Iterator[T], fraction: Callable[[], float | None]) -> Iterator[T]:
    start, done = time.monotonic(), 0
    for event in events:
        if time.monotonic() - start > _DELAY_S and fraction() is not None:
            events = chain([event], events)
            break
        done += 1
        yield event
    else:
        return
    from rich.console import Console
    from rich.progress import Progress

    # Results that go to the same terminal must pass through Rich, or the bar would draw over them.
    console = Console(file=unescaped(sys.stderr), soft_wrap=True)
    with (
        Progress(console=console, transient=True, redirect_stdout=unescaped(sys.stdout).isatty()) as progress,
        escaped_output(),
    ):
        bar = progress.add_task("", total=1.0)
        for count, event in enumerate(events):
            if count % _EVERY == 0:
                progress.update(bar, completed=fraction(), description=f"{done + count:,} events")
            yield event
