"""What a topology's use of time means for the rows that enter it."""

from collections.abc import Iterable, Iterator

from headrace.plan.distribute.traits import all_windows, emits_old_times, inputs, is_passive, queries, waits, windows
from headrace.plan.model import Aggregation, Input, Pattern, Query, Topology


def split_streams(topology: Topology) -> set[str]:
    """The streams whose records' rows run apart, each at its own time. A window over chunks needs them together."""
    readers = list(_readers(topology))
    # A pattern refuses a row that is older than one which it has seen.
    has_pattern = any(isinstance(reader, Query) and isinstance(reader.input, Pattern) for reader in readers)
    if not (has_pattern or any(_measures_time(topology, reader) for reader in readers) or _gated(topology)):
        return set()
    sources = [source for reader in readers for source in inputs(reader)]
    chunked = {one.name for one in sources if any(window.bound.reads_chunks for window in all_windows(topology, one))}
    return topology.streams.keys() - _with_feeders(topology, chunked)


def has_whole_records(topology: Topology) -> bool:
    """Whether some record's rows stay together though `time=` may give them different times."""
    split = split_streams(topology)
    streams = (stream for name, stream in topology.streams.items() if name not in split)
    return any(source.time is not None for stream in streams for source in stream.sources)


def timed_streams(topology: Topology) -> set[str]:
    """The streams whose rows reach something that measures time, other than through a table."""
    readers = list(_readers(topology))
    timed = _read_by(topology, (reader for reader in readers if _measures_time(topology, reader)))
    timed = _with_feeders(topology, timed | _gated(topology))
    views, tables = topology.views, topology.tables
    while more := {one for name in timed & views.keys() for one in views[name].inputs if one not in tables} - timed:
        timed = _with_feeders(topology, timed | more)
    return timed


def held_streams(topology: Topology) -> set[str]:
    """The streams and named windows that get results which were held back: behind the clock, and yet not late."""
    every = [query for node in topology.nodes for query in queries(node)]
    final = {name for name, view in topology.views.items() if view.final}
    held = final
    while True:
        holding = [q for q in every if emits_old_times(topology, q) or any(one.name in held for one in inputs(q))]
        found = {query.action.target or "" for query in holding} | {f"!{i.name}" for q in holding for i in inputs(q)}
        found |= {name for name, view in topology.views.items() if not held.isdisjoint(view.inputs)}
        found = found - topology.tables.keys() | final
        if found == held:
            return held
        held = found


def reorders(source: Input) -> bool:
    """Whether a buffer holds its rows back before they reach its window."""
    return any(call.is_buffer and call.bound.splits == "never" for call in windows(source))


def _with_feeders(topology: Topology, streams: set[str]) -> set[str]:
    """These, and the streams whose rows reach them other than through a table."""
    every = [query for node in topology.nodes for query in queries(node)]
    while more := _read_by(topology, (query for query in every if query.action.target in streams)) - streams:
        streams = streams | more
    return streams


def _gated(topology: Topology) -> set[str]:
    return {stream for view in topology.views.values() for stream in view.late_checks}


def _readers(topology: Topology) -> Iterator[Query | Aggregation]:
    yield from topology.aggregations.values()
    yield from (query for node in topology.nodes for query in queries(node))


def _read_by(topology: Topology, readers: Iterable[Query | Aggregation]) -> set[str]:
    return {one.name for reader in readers for one in inputs(reader) if not is_passive(topology, one.name)}


def _measures_time(topology: Topology, reader: Query | Aggregation) -> bool:
    if any(window.bound.timed for source in inputs(reader) for window in all_windows(topology, source)):
        return True
    if isinstance(reader, Aggregation):
        return reader.time is None
    if isinstance(pattern := reader.input, Pattern) and (pattern.within_ms is not None or waits(pattern.root)):
        return True
    return bool(reader.rate and reader.rate.every_ms)
