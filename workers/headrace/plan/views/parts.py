"""Cuts a view at some of its feeds: what leads up to each is a part that runs in an earlier stage."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from headrace.plan.expressions import Column, Field, Type
from headrace.plan.views.circuit import Aggregate, Feed, Measure, Operator, Scan, View

# A feed, as the position of its operator and its own position there. The view's output comes after the last operator.
Edge = tuple[int, int]


@dataclass(frozen=True)
class Received(Scan):
    """The changes that a part sends. Nested values are packed, as between any two operators."""

    # The input whose rows the part only passes on, if it does.
    origin: str = ""


@dataclass(frozen=True)
class MergedAggregate(Aggregate):
    """Its feed gives the totals of each sender's step, and not the rows."""


@dataclass(frozen=True)
class Part:
    """Its changes go through a shuffle to the rest of its view."""

    view: str
    number: int
    # Its output is the feed that was cut.
    circuit: View
    # The columns of that feed that are sent.
    sent: tuple[Column, ...]
    # The aggregate that the feed leads to, if only each step's totals are sent: a group's key, and its packed entry.
    totals: Aggregate | None
    # The stream that carries the changes, and the column of a change that they are routed by.
    stream: str = ""
    route: Column | None = None

    @property
    def name(self) -> str:
        return self.circuit.name

    @property
    def prefix(self) -> str:
        """Of its spaces' names, after the view's state name."""
        return f"part{self.number}/"

    @property
    def types(self) -> tuple[Type, ...]:
        """Of a change's row."""
        return tuple(column.type for column in self.sent) + (Type.BYTES,) * bool(self.totals)

    @property
    def as_view(self) -> View:
        """For the choice of a key. Any task may change any of its rows, since the receiver adds the weights up."""
        feed, source = self.circuit.output, self.circuit.operators[self.circuit.output.source]
        row = tuple(Column(0, at, type=type) for at, type in enumerate(source.types))
        fields = tuple(Field(f"column{at}", type) for at, type in enumerate(source.types))
        return replace(self.circuit, fields=fields, output=replace(feed, key=(), row=row, adds_only=True))

    @property
    def is_raw(self) -> bool:
        """Whether it sends the rows of one input on, and does none of the work."""
        return not self.totals and all(isinstance(operator, Scan) for operator in self.circuit.operators)


def receives(rest: View) -> bool:
    return any(isinstance(operator, Received) for operator in rest.operators)


def output_edge(view: View) -> Edge:
    return len(view.operators), 0


def feed_at(view: View, edge: Edge) -> Feed:
    return view.output if edge == output_edge(view) else view.operators[edge[0]].feeds[edge[1]]


def part_at(view: View, edge: Edge, number: int) -> Part:
    feed, is_output = feed_at(view, edge), edge == output_edge(view)
    reader = None if is_output else view.operators[edge[0]]
    totals = reader if isinstance(reader, Aggregate) and _adds_up(reader) else None
    times = (view.time,) if is_output and view.time else ()
    sent = feed.key if totals else tuple(dict.fromkeys([*feed.key, *feed.row, *times]))
    positions = _renumbering(_reached(view, feed.source, ()))
    operators = tuple(_rewired(view.operators[old], positions) for old in positions)
    output = replace(feed, source=positions[feed.source])
    circuit = View(f"{view.name}.part{number}", (), operators, output, None, None, span=view.span)
    return Part(view.name, number, circuit, sent, totals)


def rest_of(view: View, parts: Mapping[Edge, Part]) -> View:
    """The view with what it receives from each part in the place of that part."""
    first = [
        Received((), part.types, part.name, False, part.circuit.inputs[0] if part.is_raw else "")
        for part in parts.values()
    ]
    received = {edge: _from_part(feed_at(view, edge), part, at) for at, (edge, part) in enumerate(parts.items())}
    last = output_edge(view)
    positions = _renumbering(() if last in parts else _reached(view, view.output.source, parts), len(first))

    def feed(edge: Edge) -> Feed:
        return received.get(edge) or replace(own := feed_at(view, edge), source=positions[own.source])

    def operator(position: int) -> Operator:
        old = view.operators[position]
        new = replace(old, feeds=tuple(feed((position, side)) for side in range(len(old.feeds))))
        return MergedAggregate(**vars(new)) if (part := parts.get((position, 0))) and part.totals else new

    time = _sent_as(parts[last], view.time) if view.time and last in parts else view.time
    return replace(view, operators=(*first, *map(operator, positions)), output=feed(last), time=time)


def _adds_up(aggregate: Aggregate) -> bool:
    """Whether the totals of two sets of rows give those of both."""
    adds_only = aggregate.feeds[0].adds_only

    def adds_up(measure: Measure) -> bool:
        if measure.distinct:
            # Their bitmaps are sent.
            return adds_only and measure.function == "count" and measure.arguments[0].type in (Type.INT, Type.LONG)
        is_exact = (measure.function, measure.type) != ("sum", Type.DOUBLE)
        return is_exact and measure.function in ("count", "sum", *("min", "max") * adds_only)

    return all(map(adds_up, aggregate.measures))


def _from_part(feed: Feed, part: Part, source: int) -> Feed:
    if part.totals:
        *key, entry = (Column(0, at, type=type) for at, type in enumerate(part.types))
        return Feed(source, (), tuple(key), (entry,), feed.adds_only)
    key, row = ([_sent_as(part, column) for column in columns] for columns in (feed.key, feed.row))
    return Feed(source, (), tuple(key), tuple(row), feed.adds_only)


def _sent_as(part: Part, column: Column) -> Column:
    return replace(column, index=part.sent.index(column))


def _reached(view: View, last: int, cuts: Collection[Edge]) -> Iterator[int]:
    """This operator, and those that lead to it with no cut between."""
    wanted = {last}
    for position in range(last, -1, -1):
        if position in wanted:
            yield position
            feeds = enumerate(view.operators[position].feeds)
            wanted.update(feed.source for side, feed in feeds if (position, side) not in cuts)


def _renumbering(positions: Iterator[int] | tuple[()], start: int = 0) -> dict[int, int]:
    return {old: new for new, old in enumerate(sorted(positions), start)}


def _rewired(operator: Operator, positions: Mapping[int, int]) -> Operator:
    return replace(operator, feeds=tuple(replace(feed, source=positions[feed.source]) for feed in operator.feeds))
