"""Where a view's rows go besides its stream, and which of them are kept."""

from dataclasses import replace
from typing import Final

from headrace.plan.expressions import Field, Type
from headrace.plan.model import Sink, Stream, Topology
from headrace.plan.views.circuit import Aggregate, Top, View

# In the key of a row that can repeat: which of the equal rows it is, from 1.
COPY: Final = Field("_copy", Type.LONG)


def joined_table(view: str) -> str:
    """The name of the table that holds the rows for event queries, if any joins to the view."""
    return f"{view}.rows"


def database_table(view: str) -> str:
    """The name of the external table of a view with `type='sql'`."""
    return f"{view}.database"


def is_compacted(view: View, sink: Sink) -> bool:
    """Whether records are keyed by the columns that identify a row. If not, the sink is that of any stream."""
    if sink.type != "kafka":
        return False
    return not view.adds_only or (view.key is not None and not arranging_options(sink))


def arranging_options(sink: Sink) -> list[str]:
    """Those by which a sink chooses its records' keys, partitions or tombstones."""
    own = [name for name in ("key", "partition.no", "tombstone") if name in sink.options]
    return own + [name for name in sink.mapper.options if name.startswith("key.")]


def written_streams(topology: Topology) -> list[Stream]:
    """With the fields that their records hold. Only a log shows the weights of a view's changes."""
    return [
        replace(stream, fields=topology.views[name].fields)
        if name in topology.views and any(sink.type == "kafka" for sink in stream.sinks)
        else stream
        for name, stream in topology.streams.items()
    ]


def last_key(view: View) -> list[int]:
    """The positions of the fields that hold the key of its last groups or top list. Empty if it leaves any out."""
    last = view.operators[view.output.source]
    if not isinstance(last, Aggregate | Top):
        return []
    feed = last.feeds[0]
    given = feed.key if isinstance(last, Aggregate) else feed.row
    fields = {given[column.index]: at for at, column in enumerate(view.output.row) if column.index < len(given)}
    return [fields[column] for column in feed.key] if fields.keys() >= set(feed.key) else []


def keeps_all_rows(view: View) -> bool:
    """Whether a worker could give all its rows again."""
    return not view.adds_only and view.retention_ms is None
