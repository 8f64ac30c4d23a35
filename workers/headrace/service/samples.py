"""`/api/samples`: the latest rows of a node that keeps none."""

from collections.abc import Iterator, Sequence
from typing import Any, Final

from msgspec import Raw

from headrace.codegen.sampling import SAMPLED_ROWS
from headrace.connectors.kafka.log import Partition
from headrace.formats import codec
from headrace.formats.records import BadRecord, Record
from headrace.plan.model import Mapper, Source, Stream, Topology
from headrace.plan.secrets import concealed, concealing
from headrace.runtime.samples import sample_writer
from headrace.service.figures.board import Board
from headrace.service.nodes import Node
from headrace.service.tails import Tails

# Enough to hold the rows, where each has a commit marker after it.
_TAIL_OFFSETS: Final = 2 * SAMPLED_ROWS
_MOST_PARTITIONS: Final = 24

Shown = dict[str, Any]


class NodeSamples:
    """A topic is read from its end, so it shows rows even while it is silent. The workers sample all other nodes."""

    def __init__(self, topology: Topology, topic_prefix: str, tails: Tails, board: Board) -> None:
        self._topology, self._prefix, self._tails, self._board = topology, topic_prefix, tails, board
        # By stream and source: the offsets that were last read, and their rows.
        self._last_read: dict[tuple[str, int], tuple[dict[Partition, range], list[Shown]]] = {}

    def of(self, node: Node) -> dict[str, Any]:
        stream = self._topology.streams.get(node.name) if node.kind in ("source", "sink") else None
        if stream and (sources := stream.sources or _plain_sink(stream)):
            with self._tails.turns.take(), concealing(self._topology.variables):
                rows = [row for number in range(len(sources)) for row in self._from_topic(stream, sources, number)]
        else:
            sources, reports = (), self._board.look(node.makers).reports
            samples = (one for r in reports for name in node.makers for one in r.status.samples.get(name, ()))
            # Each slot sees the same rows of a replicated table's writer.
            rows = [{"time_ms": one.time_ms, "values": Raw(one.values)} for one in dict.fromkeys(samples)]
        rows.sort(key=lambda row: row["time_ms"])
        return {"from_topic": bool(sources), "rows": rows[::-1][:SAMPLED_ROWS]}

    def _from_topic(self, stream: Stream, sources: Sequence[Source], number: int) -> list[Shown]:
        source = sources[number]
        extents = self._tails.extents([self._prefix + topic for topic in source.topics])
        filled = [(partition, offsets[-_TAIL_OFFSETS:]) for partition, offsets in extents.items() if offsets]
        tails = dict(filled[:_MOST_PARTITIONS])
        read, rows = self._last_read.get((stream.name, number), (None, []))
        if read != tails:
            latest: list[Record] = []
            for record in self._tails.read(tails):
                latest = sorted([*latest, record], key=lambda one: one.timestamp()[1])[-SAMPLED_ROWS:]
            rows = list(self._decoded(stream, source, latest))
            self._last_read[stream.name, number] = tails, rows
        return rows

    def _decoded(self, stream: Stream, source: Source, records: Sequence[Record]) -> Iterator[Shown]:
        if not records:
            return
        items, _ = codec.decoder(stream, source).decode_batch(records)
        write = sample_writer(stream.fields)
        for record, item in zip(records, items, strict=True):
            if isinstance(item, BadRecord):
                yield {"time_ms": record.timestamp()[1], "error": concealed(item.message, self._topology.variables)}
            else:
                samples = map(write, [item] if isinstance(item, tuple) else (item or [])[-SAMPLED_ROWS:])
                yield from ({"time_ms": one.time_ms, "values": Raw(one.values)} for one in samples)


def _plain_sink(stream: Stream) -> tuple[Source, ...]:
    """A source that reads back what the stream's sink writes, if that is JSON objects of its fields."""
    plain = (sink for sink in stream.sinks if sink.type == "kafka" and sink.mapper == Mapper())
    return tuple(Source((sink.topic,)) for sink in plain)[:1]
