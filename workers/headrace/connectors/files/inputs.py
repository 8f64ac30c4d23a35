"""Opens the files that `--input` names."""

import heapq
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self, TextIO

from headrace.connectors.files import csv_rows, json_lines
from headrace.connectors.files.reading import Reading, lines
from headrace.errors import HeadraceError
from headrace.formats.events import Event, Shapes
from headrace.plan.model import Topology
from headrace.plan.physical.timing import timed_streams

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


class Inputs(ExitStack):
    """Each of `specs` is an event file, or `STREAM=file` for CSV or bare JSON objects. `-` is standard input."""

    def __init__(self, specs: Sequence[str], topology: Topology, reading: Reading) -> None:
        super().__init__()
        self._specs, self._shapes, self._reading = specs, Shapes(topology, reading.time_ms), reading
        self._timed = timed_streams(topology)
        self._files: list[TextIO] = []
        self._readers: list[Iterator[Event]] = []

    def __enter__(self) -> Self:
        try:
            self._readers = [self._open(spec) for spec in self._specs]
        except BaseException:
            self.close()
            raise
        return self

    def _open(self, spec: str) -> Iterator[Event]:
        stream, _, file = spec.partition("=") if "=" in spec and not os.path.isfile(spec) else ("", "", spec)
        suffix = Path(file).suffix.lower()
        if not stream and suffix in (".csv", ".tsv"):
            raise HeadraceError(f"{file} does not say which stream its rows are for", f"pass --input STREAM={file}")
        shape = self._shapes[stream] if stream else None
        is_stdin = file == "-"
        try:
            source = sys.stdin.fileno() if is_stdin else file
            text = open(source, encoding="utf-8-sig", errors="surrogateescape", closefd=not is_stdin)  # noqa: SIM115
        except OSError as error:
            raise HeadraceError(f"can't read {file}: {error.strerror}") from None
        self._files.append(self.enter_context(text))
        name = "standard input" if is_stdin else file
        if shape and suffix not in _JSON_SUFFIXES:
            return self._watched(csv_rows.read_events(lines(text, name), name, shape, self._reading), name)
        events = json_lines.read_events(lines(text, name), name, self._shapes, shape, self._reading)
        return self._watched(_timed_alike(events) if shape and shape.name in self._timed else events, name)

    def _watched(self, events: Iterator[Event], file: str) -> Iterator[Event]:
        if (first := next(events, None)) is None:
            self._reading.warn(f"{file} holds no usable event")
            return
        yield first
        yield from events

    def each_file(self) -> Sequence[Iterator[Event]]:
        return self._readers

    def events(self) -> Iterator[Event]:
        """Merged by time, while each file keeps its own order."""
        return heapq.merge(*self._readers, key=_time)

    def fraction_read(self) -> float | None:
        """None if a file is a pipe, whose size is not known."""
        if not all(file.seekable() for file in self._files):
            return None
        size = sum(os.fstat(file.fileno()).st_size for file in self._files)
        return sum(file.buffer.tell() for file in self._files) / max(size, 1)


def _timed_alike(events: Iterator[Event]) -> Iterator[Event]:
    """A row that has lost its time would count in the window of some other row."""
    untimed, has_times = None, False
    for event in events:
        if event.time_ms is not None:
            has_times = True
        elif event.rows:
            untimed = untimed or event
        if untimed and has_times:
            raise HeadraceError(
                f"{untimed.file}, line {untimed.line} has no time, and what reads `{untimed.stream}` measures time",
                "give it a time like the file's other rows, or remove it",
            )
        yield event


def _time(event: Event) -> int:
    return -1 if event.time_ms is None else event.time_ms
