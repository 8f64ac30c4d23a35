"""By which input columns a view may be split: those that stay in the key of each of its operators."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Final

from headrace.plan.distribute import lineage
from headrace.plan.distribute.flow import Flow, Member
from headrace.plan.distribute.rules import Unsplittable
from headrace.plan.distribute.traits import may_run_twice
from headrace.plan.expressions import Column, Expr, Type
from headrace.plan.identity import fingerprint
from headrace.plan.model import Topology
from headrace.plan.stages import Stage
from headrace.plan.views import circuit
from headrace.plan.views.circuit import Feed, View
from headrace.plan.views.outputs import database_table, joined_table
from headrace.plan.views.terms import used

_MOST_SPLITS: Final = 32
_MOST_TRIES: Final = 10_000


@dataclass(frozen=True)
class Split:
    """One way to split a view. Operators are named by their positions."""

    # For each scan: what its rows are routed by. That is a column, or a join's key that is computed from them.
    columns: Mapping[int, Expr]
    # For each operator: the columns of its output that hold the routing value.
    holders: Mapping[int, frozenset[int]]
    # For each operator with state: where that value is in its key.
    key_positions: Mapping[int, int]

    @property
    def input_keys(self) -> tuple[Expr, ...]:
        """In the order of `View.inputs`."""
        return tuple(self.columns[position] for position in sorted(self.columns))

    def held(self, feed: Feed, columns: Sequence[Column]) -> frozenset[int]:
        """The positions of those of a feed's columns that hold the routing value."""
        return frozenset(at for at, column in enumerate(columns) if column.index in self.holders[feed.source])


def check_splittable(flow: Flow, member: Member, view: View) -> None:
    """Raises if what is around the view needs it in one task."""
    tables, name = flow.topology.tables, view.name
    if database_table(name) in tables:
        raise Unsplittable(f"the view `{name}` changes its table in the database in one transaction")
    if flow.shows_steps(member):
        raise Unsplittable(f"an event query reads the view `{name}`, and must see each of its steps in order")
    if copied := next((table for table in sorted(member.searches) if tables[table].replicated), None):
        raise Unsplittable(f"the view `{name}` would count the rows of replicated table `{copied}` in every task")


def splits(view: View) -> list[Split]:
    """Best first."""
    found = islice(filter(None, islice(_extended(view, Split({}, {}, {}), 0), _MOST_TRIES)), _MOST_SPLITS)
    return sorted(found, key=_drawbacks)


def _drawbacks(split: Split) -> tuple[bool, bool]:
    return split.input_keys[0].type is Type.BOOL, not all(isinstance(key, Column) for key in split.input_keys)


def _extended(view: View, split: Split, position: int) -> Iterator[Split | None]:
    """Each way to go on from this operator, and None for each dead end."""
    if position == len(view.operators):
        for routed in _routed(view, split, [view.output], by_key=False):
            held = routed.held(view.output, view.output.row)
            # Tasks commit apart, so only one may write the changes of a row.
            identifies = held if view.key is None else held.intersection(view.key)
            yield routed if routed.columns and (view.adds_only or identifies) else None
        return
    operator = view.operators[position]
    if isinstance(operator, circuit.Scan):
        yield from _extended(view, split, position + 1)
        return
    is_keyed = not isinstance(operator, circuit.Union)
    for routed in _routed(view, split, operator.feeds, is_keyed) if operator.feeds else ():
        holders = {**routed.holders, position: _holders(operator, routed)}
        if not is_keyed:
            yield from _extended(view, replace(routed, holders=holders), position + 1)
        elif shared := frozenset.intersection(*(routed.held(feed, feed.key) for feed in operator.feeds)):
            in_key = {**routed.key_positions, position: min(shared)}
            yield from _extended(view, Split(routed.columns, holders, in_key), position + 1)
        else:
            yield None


def _routed(view: View, split: Split, feeds: Sequence[Feed], by_key: bool) -> Iterator[Split]:
    """Chooses a column for each scan that these feeds are the first to read."""
    feed = next((feed for feed in feeds if feed.source not in split.holders), None)
    if feed is None:
        yield split
        return
    scan = view.operators[feed.source]
    assert isinstance(scan, circuit.Scan)
    for column in dict.fromkeys(feed.key if by_key else feed.row):
        if lineage.can_key(column) and (value := _from_input(view, scan, feed, column, by_key and len(feeds) > 1)):
            columns = {**split.columns, feed.source: value}
            holders = {**split.holders, feed.source: frozenset([column.index])}
            yield from _routed(view, replace(split, columns=columns, holders=holders), feeds, by_key)


def _from_input(view: View, scan: circuit.Scan, feed: Feed, column: Column, is_joined_by: bool) -> Expr | None:
    """One of a feed's columns, in terms of the scan's fields. A computed group is better sent as partial totals."""
    width = len(scan.types) - scan.is_stream
    if column.index < width:
        return Column(0, column.index, type=scan.types[column.index])
    if not (is_joined_by and scan.is_stream and len(view.feeds_from(scan.name)) == 1):
        return None
    value = feed.computed(len(scan.types)).get(column.index)
    is_plain = value and may_run_twice(value)
    return value if is_plain and (read := used(value)) and all(one.index < width for one in read) else None


def _holders(operator: circuit.Operator, split: Split) -> frozenset[int]:
    first, rows = operator.feeds[0], [split.held(feed, feed.row) for feed in operator.feeds]
    match operator:
        case circuit.Union():
            return frozenset.intersection(*rows)
        case circuit.Aggregate() | circuit.Recall() | circuit.Sessions(measures=tuple()):
            return split.held(first, first.key)
        case circuit.Join():
            # A padded row has null where its missing side would have the value.
            sides = {"inner": (0, 1), "full": ()}.get(operator.kind, (0,))
            outputs = enumerate(operator.outputs)
            return frozenset(at for at, one in outputs if one.side in sides and one.index in rows[one.side])
    return rows[0]


def with_view_names(topology: Topology, stages: Sequence[Stage], state_names: Mapping[str, str]) -> dict[str, str]:
    """A view's state follows from that of its inputs, so its name changes with theirs."""
    names = dict(state_names)
    keys = {name: stage.keys.get(name) for stage in stages for name in stage.views}
    cuts: dict[str, list[object]] = {name: [stage.name] for stage in stages for name in stage.rests}
    for stage in stages:
        for part in stage.parts:
            cuts[part.view] += part.circuit.operators, part.circuit.output, part.sent, stage.keys.get(part.name)
    for name, view in topology.views.items():
        inputs = [names.get(input) for input in view.inputs]
        # Rows that are not kept can't be given to a table that is added later.
        tables = [table in topology.tables for table in (joined_table(name), database_table(name)) if view.adds_only]
        shape = [field.name for field in view.fields], view.key, view.final
        names[name] = f"{name}@{fingerprint(names[name], inputs, tables, shape, keys[name], *cuts.get(name, ()))}"
        if (table := joined_table(name)) in names:
            names[table] = f"{table}@{fingerprint(names[table], names[name])}"
    return names
