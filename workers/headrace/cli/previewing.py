"""Runs a preview in a terminal, for `preview` and the shell."""

import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Final

from headrace.cli.inputs import Rejections
from headrace.cli.loading import warn
from headrace.cli.output.printer import Write
from headrace.cli.results import Results
from headrace.cli.terminal import unescaped
from headrace.plan.model import Stream, Topology
from headrace.rows import NEVER, Row
from headrace.runtime.preview.log import ReadOnlyKafka
from headrace.runtime.preview.session import Preview, Watcher
from headrace.runtime.settings import Settings

_FLUSH_S: Final = 0.1
_PROGRESS_S: Final = 3


def watch(
    topology: Topology,
    show: Sequence[str],
    kafka: ReadOnlyKafka,
    settings: Settings,
    results: Results,
    rejections: Rejections,
    *,
    follows: bool,
    most_rows: int | None = None,
) -> Preview | None:
    """Returns the preview if it has read the topics to their end, and None if it was stopped."""
    left = most_rows or NEVER

    def output(stream: Stream) -> Write:
        write = results.output(stream)

        def write_some(rows: Sequence[Row]) -> None:
            nonlocal left
            if rows := rows[:left]:
                left -= len(rows)
                write(rows)

        return write if results.gathers(stream) else write_some

    watcher = Watcher(output, lambda letter: rejections.report(_described(letter)), warn)
    with Preview(topology, show, kafka, settings, watcher, follows=follows) as preview, _stop_signals() as signals:
        preview.open()
        if follows:
            print(f"watching {', '.join(preview.topics) or 'the clock'}; Ctrl-C stops", file=sys.stderr, flush=True)
        flushed_s = told_s = time.monotonic()
        for _ in preview.turns():
            if signals or not left:
                preview.commit()
                break
            if (now_s := time.monotonic()) - flushed_s >= _FLUSH_S:
                flushed_s = now_s
                results.flush()
            if preview.backfill and now_s - told_s >= _PROGRESS_S and unescaped(sys.stderr).isatty():
                told_s = now_s
                print(f"backfill: {preview.backfill.sentence}", file=sys.stderr)
        if signals and not follows:
            warn("stopped before the end of the topics")
        results.finish()
    return None if signals or not left else preview


def _described(letter: dict[str, str]) -> str:
    if "offset" not in letter:
        return f"a row of `{letter['stream']}`: {letter['error']}"
    failure = f"`{letter['query']}` failed: {letter['error']}" if "query" in letter else letter["error"]
    return f"{letter['topic']} partition {letter['partition']} offset {letter['offset']}: {failure}"


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """The first one asks for a stop between two turns. A second does not wait for a function that hangs."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
