"""One invocation: what was asked for, where it runs, and where its figures go."""

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bench.errors import BenchError
from bench.peers.launch import KafkaStreams
from bench.processor import Headrace
from bench.results import Results, Run, Series
from bench.rig import Rig


@dataclass(frozen=True)
class Session:
    rig: Rig
    results: Results
    results_file: Path
    runs: int
    # Empty means all.
    workloads: Collection[str]
    processors: Collection[str]
    events: int | None
    # Multiplies the default sizes and durations.
    scale: float
    python_flags: Sequence[str]
    kafka_streams: KafkaStreams = field(default_factory=KafkaStreams)
    faults: list[str] = field(default_factory=list)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A measurement that fails gives no figure and fails the command, but the others still run."""
        try:
            yield
        except BenchError as error:
            self.faults.append(str(error))
            print(f"error: {error}", file=sys.stderr, flush=True)

    def wants(self, workload: str) -> bool:
        return not self.workloads or workload in self.workloads

    def runs_processor(self, name: str) -> bool:
        return not self.processors or name in self.processors

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def size(self, default_events: int) -> int:
        return self.events or self.scaled(default_events)

    def headrace(self, *flags: str) -> Headrace:
        return Headrace(flags, self.python_flags)

    def start_series(self, workload: str, processor: str, events: int) -> None:
        self.results.series.setdefault(workload, {})[processor] = Series(events)

    def discard(self, prefix: str) -> None:
        """Old figures must not stand in for a measurement that then fails."""
        figures = self.results.figures
        self.results.figures = {name: values for name, values in figures.items() if not name.startswith(prefix)}
        self.results.save(self.results_file)

    def record_run(self, workload: str, processor: str, run: Run) -> None:
        self.results.of(workload, processor).runs.append(run)
        self._saved(f"{workload:16} {processor:14} {run}")

    def record(self, figure: str, values: Sequence[float]) -> None:
        self.results.figures[figure] = [round(value, 4) for value in values]
        self._saved(f"{figure:31} {', '.join(f'{value:,.3f}' for value in values)}")

    def _saved(self, line: str) -> None:
        self.results.save(self.results_file)
        print(line, flush=True)
