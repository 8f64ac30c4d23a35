"""The figures, and the JSON file that keeps them."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Final, Self

import msgspec

from bench.errors import BenchError

RESULTS: Final = Path(__file__).with_name("results.json")
_VERSION: Final = 1


class Run(msgspec.Struct):
    # Both are None when the input was too short for two commits in steady state.
    events_per_s: int | None
    cpu_us_per_event: float | None
    timed_s: float
    peak_resident_mb: float

    def __str__(self) -> str:
        if self.events_per_s is None:
            return "too short to time; outputs agree"
        speed = f"{self.events_per_s:,} events/s, {self.cpu_us_per_event:.2f} us of CPU each"
        return f"{speed}, over {self.timed_s:.1f} s, peak {self.peak_resident_mb:.0f} MB; outputs agree"


class Series(msgspec.Struct):
    """The runs of one processor on one input."""

    events: int
    runs: list[Run] = []

    @property
    def rate(self) -> float | None:
        return _median([run.events_per_s for run in self.runs])

    @property
    def cpu_us(self) -> float | None:
        return _median([run.cpu_us_per_event for run in self.runs])


class Results(msgspec.Struct):
    version: int = _VERSION
    # The hardware and the versions.
    setting: dict[str, str] = {}
    # By workload, then by processor.
    series: dict[str, dict[str, Series]] = {}
    # Whatever is not a rate on Kafka, with a value for each run.
    figures: dict[str, list[float]] = {}

    @classmethod
    def load(cls, path: Path) -> Self:
        results = msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else cls()
        if results.version != _VERSION:
            raise BenchError(f"{path} has version {results.version} and not {_VERSION}: delete it")
        return results

    def save(self, path: Path) -> None:
        path.write_bytes(msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n")

    def of(self, workload: str, processor: str = "headrace") -> Series:
        return self.series.get(workload, {}).get(processor, Series(0))

    def figure(self, name: str) -> float | None:
        return _median(self.figures.get(name, []))


def _median(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None
