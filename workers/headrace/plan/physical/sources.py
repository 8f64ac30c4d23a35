"""The rule `read-used-fields`, and the part of `fold-json-paths` that a source's decoder carries out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from headrace.plan.distribute.traits import expressions
from headrace.plan.expressions import Column, Expr, Type, walk
from headrace.plan.model import Stream
from headrace.plan.physical import operators as op
from headrace.plan.physical.json_paths import decoded_documents, members_read
from headrace.plan.physical.pipelines import Pipeline
from headrace.plan.physical.rules import FOLD_JSON_PATHS, READ_USED_FIELDS, physical_stage
from headrace.plan.physical.steps import ObjectShape
from headrace.plan.stages import Plan
from headrace.plan.views.circuit import View


@dataclass(frozen=True)
class Reading:
    """What a decoder may leave undone, by the fields' positions. It checks every field all the same."""

    # Null stands for these.
    unused: frozenset[int] = frozenset()
    # These strings may stay parsed, in this shape. One that is packed comes back as a dict, which reads the same.
    documents: Mapping[int, ObjectShape] = field(default_factory=dict)
    # These may stay parsed too, as dicts of just the members in this shape.
    members: Mapping[int, ObjectShape] = field(default_factory=dict)


def reading(plan: Plan, stream: Stream) -> Reading:
    """Rows that are stored or shuffled stay whole, since a later version of the topology may read more of them."""
    if unread := unread_by_views(plan, stream):
        return Reading(unread)
    inlets = [(stage, inlet) for stage in plan.stages for inlet in stage.inlets if inlet.stream == stream.name]
    if stream.sinks or stream.has_fault_stream or any(inlet.routing != "local" for _, inlet in inlets):
        return Reading()
    keys = [inlet.key for _, inlet in inlets if inlet.key]
    routed_by = {part.index for key in keys for part in walk(key) if isinstance(part, Column)}
    routed_by |= {i for one in stream.sources for i in (one.key, one.time, *one.deletes_by) if i is not None}
    nodes = {node.name: node for node in plan.topology.nodes}
    used: list[set[int]] = []
    parts: list[Expr] = []
    documents: dict[int, ObjectShape] = {}
    for stage, inlet in inlets:
        pipelines = physical_stage(plan, stage).pipelines
        if not nodes.keys() >= set(inlet.readers) or any(_keeps_rows(one, stream.name) for one in pipelines.values()):
            return Reading()
        for name in inlet.readers:
            parts += (own := list(expressions(nodes[name])))
            used.append({part.index for part in own if isinstance(part, Column)})
            if name in pipelines and (fused := pipelines[name].fused):
                documents |= decoded_documents(fused)
    unused = frozenset(range(len(stream.fields))).difference(routed_by, *used)
    texts = {position for position, one in enumerate(stream.fields) if one.type is Type.STRING} - routed_by
    documents = {at: shape for at, shape in documents.items() if at in texts and sum(at in one for one in used) == 1}
    off = plan.topology.rules_off
    unfolded = () if FOLD_JSON_PATHS in off else sorted(texts - documents.keys())
    members = {position: shape for position in unfolded if (shape := members_read(parts, position))}
    return Reading(frozenset() if READ_USED_FIELDS in off else unused, documents, members)


def only_views_of(plan: Plan, stream: Stream) -> list[View]:
    """The views that read a source, unless anything else takes its rows."""
    views = plan.topology.views
    inlets = (inlet for stage in plan.stages for inlet in stage.inlets if inlet.stream == stream.name)
    readers = dict.fromkeys(reader for inlet in inlets for reader in inlet.readers)
    is_for_views = stream.sources and views.keys() >= readers.keys() and not (stream.sinks or stream.has_fault_stream)
    return [views[name] for name in readers] if is_for_views else []


def is_event_time(stream: Stream, column: Column) -> bool:
    """Whether the column holds each event's own time, in the rows that the stream's sources give."""
    if column.index == len(stream.fields):
        return True
    if any(source.on_late == "run" for source in stream.sources):
        return False
    return column.type is Type.TIMESTAMP and {source.time for source in stream.sources} == {column.index}


def unread_by_views(plan: Plan, stream: Stream) -> frozenset[int]:
    """For a source that only views read. A shuffle carries null in these fields, so its name depends on them."""
    if not (views := only_views_of(plan, stream)) or READ_USED_FIELDS in plan.topology.rules_off:
        return frozenset()
    keys = (inlet.key for stage in plan.stages for inlet in stage.inlets if inlet.stream == stream.name and inlet.key)
    used = {i for one in stream.sources for i in (one.key, one.time) if i is not None}
    used |= {column.index for view in views for column in _columns_read(view, stream.name)}
    used |= {part.index for key in keys for part in walk(key) if isinstance(part, Column)}
    return frozenset(range(len(stream.fields))) - used


def _columns_read(view: View, stream: str) -> Iterator[Column]:
    yield from (check.time for check in view.late_checks.get(stream, ()))
    for feed in view.feeds_from(stream):
        roots = [*feed.expressions, *feed.key, *feed.row, *([view.time] if view.time and feed is view.output else [])]
        yield from (part for root in roots for part in walk(root) if isinstance(part, Column))


def _keeps_rows(pipeline: Pipeline, stream: str) -> bool:
    reads = any(scan.stream == stream for scan in pipeline.all(op.Scan))
    return reads and any(operator.keeps_rows for operator in pipeline)
