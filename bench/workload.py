"""What a processor is timed on: a topology, a seeded input, and the rows that must come out."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

import msgspec

TOPOLOGIES: Final = Path(__file__).with_name("topologies")
PARTITIONS: Final = 6
# Generated events start at 2024-01-01, a millisecond apart.
START_MS: Final = 1_704_067_200_000

Data = dict[str, Any]
# Stream, time, record key and value. A whole number in the key's place is the partition of a record with no key.
Event = tuple[str, int, str | int, Data]
# Record key, time and value.
Result = tuple[str, int, Data]


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    topology: Path
    streams: tuple[str, ...]
    # Takes the number of events. A smaller number gives a prefix of the same input.
    generate: Callable[[int], Iterator[Event]]
    oracle: Callable[[Iterable[Event]], Iterator[Result]]
    events: int
    # The prefix for a processor that would take minutes over all of it. 0 leaves that processor out.
    short_events: int = 0
    # Events that build the state up, and are not timed.
    warm_events: int = 0
    encode: Callable[[Data], bytes] = msgspec.json.encode
    variables: Mapping[str, str] = field(default_factory=dict)
    # Input offsets say nothing of the work behind a repartition topic, so there progress is read from the outputs.
    repartitions: bool = False
    # False where processors differ, by design, in the key or the timestamp that they give a result.
    compares_key_and_time: bool = True
