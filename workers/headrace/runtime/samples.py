"""Sample rows as the console shows them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Final, NamedTuple

import msgspec

from headrace.codegen.sampling import SAMPLED_ROWS, Sampler
from headrace.formats.json.fast import object_writer
from headrace.plan.expressions import Field
from headrace.rows import Row

_OPEN_MS: Final = 1000
_FORGET_MS: Final = 60_000
_LONGEST_VALUE_BYTES: Final = 500
_members: Final = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Sample(NamedTuple):
    time_ms: int
    # A JSON array of the row's fields. A long one is cut short, as text.
    values: bytes


def sample_writer(fields: Sequence[Field]) -> Callable[[Row], Sample]:
    write = object_writer(fields)

    def sample(row: Row) -> Sample:
        try:
            values: Iterable[bytes] = map(bytes, _members(write(row)).values())
        except Exception:
            # An `object` field may hold anything, and a sample must never stop the worker.
            values = (msgspec.json.encode(ascii(value)) for value in row[: len(fields)])
        return Sample(row[-1], b"[%b]" % b",".join(map(_shortened, values)))

    return sample


def _shortened(value: bytes) -> bytes:
    if len(value) <= _LONGEST_VALUE_BYTES:
        return value
    return msgspec.json.encode(value[:_LONGEST_VALUE_BYTES].decode(errors="ignore").removeprefix('"') + "…")


class Samples:
    """Keeps a worker's `Sampler` open while someone looks."""

    def __init__(self) -> None:
        self.sampler = Sampler()
        self.latest: Mapping[str, tuple[Sample, ...]] = {}
        self._writers: dict[str, Callable[[Any], Sample]] = {}
        self._opened_ms = 0

    def refresh(self, now_ms: int, *, is_watched: bool) -> None:
        age_ms = abs(now_ms - self._opened_ms)
        if is_watched and age_ms >= _OPEN_MS:
            self._opened_ms = now_ms
            self._collect()
            self.sampler.open()
        elif age_ms >= _FORGET_MS:
            self.latest = {}
            self.sampler.sampled.clear()

    def _collect(self) -> None:
        latest = dict(self.latest)
        for name, (fields, rows) in self.sampler.sampled.items():
            if name not in self._writers:
                self._writers[name] = sample_writer(fields)
            latest[name] = (*latest.get(name, ()), *map(self._writers[name], rows))[-SAMPLED_ROWS:]
        self.sampler.sampled.clear()
        self.latest = latest
