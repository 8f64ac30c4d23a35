"""When a view's state can go, and when its rows are final.

A column's *lag* promises that no change to come has a value more than that far behind the clock. It begins at the
check that turns late events away, and each operator passes on what it can still promise.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from headrace.plan.expressions import Column, Expr, Type
from headrace.plan.views import relations as rel
from headrace.plan.views.circuit import DAY_US, UNIT_US, Grid, Horizon, LateCheck
from headrace.plan.views.terms import first_present, time_source

Lags = dict[Column, int]


@dataclass(frozen=True)
class JoinTiming:
    horizons: tuple[Horizon | None, Horizon | None]
    lags: Lags


def longest_us(grid: Grid) -> int:
    """A day can be longer than 24 hours where the clocks change."""
    days = {"day": grid.size + 1, "month": 31 * grid.size + 1}.get(grid.unit)
    return days * DAY_US if days else grid.size


class Timing:
    def __init__(self, root: rel.Relation, is_final: bool, retention_ms: int | None) -> None:
        self.is_final = is_final
        # By stream, over its fields.
        self.late_checks: dict[str, tuple[LateCheck, ...]] = {}
        # The streams with no `time=`, and the position of the field that this view takes for their time.
        self.assumed_times: dict[str, int] = {}
        self._lags: dict[rel.Relation, Lags] = {}
        self._given: dict[Column, int] = {}
        # The lag of the one or the other of two columns, on the two sides of a full join.
        self._either: dict[Expr, int] = {}
        nodes = list(rel.descendants(root))
        windows = [node for node in nodes if isinstance(node, rel.Windows)]
        self._ends = {node.end for node in nodes if isinstance(node, rel.Windows | rel.Sessions)}
        # (a, b, d): in any row, b is at least a + d.
        self._related = [link for node in windows for link in _links(node)]
        if is_final or retention_ms is not None:
            scans = [node for node in nodes if isinstance(node, rel.Scan) and node.kind == "stream"]
            for name in dict.fromkeys(scan.name for scan in scans):
                self._gate([scan for scan in scans if scan.name == name], nodes, (retention_ms or 0) * 1000)

    def _gate(self, scans: list[rel.Scan], nodes: list[rel.Relation], lag_us: int) -> None:
        first = scans[0]
        timed = _times_used(nodes)
        used = (scan.fields.index(time) for scan in scans for time in timed if time in scan.fields[:-1])
        position = first.fields.index(first.time) if first.time else next(used, None)
        declared = position
        if position is None or (first.time and first.time.type not in (Type.TIMESTAMP, Type.DATE)):
            position = len(first.fields) - 1
        elif not first.time:
            self.assumed_times[first.name] = position
        time = Column(0, position, type=first.fields[position].type)
        # A scan that stands on both sides of a join can have windows of its own on each.
        windows = [node for node in nodes if isinstance(node, rel.Windows)]
        by_scan = {scan: [node for node in windows if _unfiltered(node.input) is scan] for scan in scans}
        if self.is_final and all({w.time for w in own} == {scan.fields[position]} for scan, own in by_scan.items()):
            # An event is of use for as long as its windows are open.
            windows = [node for own in by_scan.values() for node in own]
            self.late_checks[first.name] = tuple(dict.fromkeys(LateCheck(time, 0, node.grid) for node in windows))
            self._given |= {node.end: -1 for node in windows}
        else:
            self.late_checks[first.name] = (LateCheck(time, lag_us),)
            self._given |= {scan.fields[position]: lag_us for scan in scans}
        if first.time and first.time.type is Type.LONG and declared is not None:
            # A join can be bounded by the long itself. Its own check makes sure that it is in milliseconds.
            compared = {side for node in nodes if isinstance(node, rel.Join) for side in node.reads}
            if given := {scan.fields[declared]: lag_us for scan in scans if scan.fields[declared] in compared}:
                self.late_checks[first.name] += (LateCheck(Column(0, declared, type=Type.LONG), lag_us),)
                self._given |= given

    def lags(self, node: rel.Relation) -> Lags:
        if node not in self._lags:
            lags = self._own_lags(node)
            for _ in range(2):
                for one, other, least in self._related:
                    if one in lags and other in node.columns:
                        lags[other] = min(lags[one] - least, lags.get(other, lags[one] - least))
            self._lags[node] = lags
        return self._lags[node]

    def horizon(self, node: rel.Keyed) -> Horizon | None:
        lags = self.lags(node.input)
        if isinstance(node, rel.Sessions):
            return Horizon(node.end, lags[node.time] - 1) if node.time in lags else None
        return self.earliest({key: lags[key] for key in node.keys if key in lags})

    def earliest(self, lags: Lags, in_key: bool = True) -> Horizon | None:
        column = min(lags, key=lambda column: (column not in self._ends, lags[column], column.index), default=None)
        return Horizon(column, lags[column], in_key) if column else None

    def adds_only(self, node: rel.Relation) -> bool:
        match node:
            case rel.Scan():
                return node.adds_only
            case rel.Aggregate() | rel.Sessions() if self.is_final and self.horizon(node):
                return True
            case rel.Aggregate():
                return bool(node.keys) and not node.measures and self.adds_only(node.input)
            case rel.Keyed():
                return False
            case rel.Join() if node.kind not in ("inner", "semi") or node.is_asof:
                return False
        return all(map(self.adds_only, node.inputs))

    def runs_in_order(self, node: rel.Relation, time: Column) -> bool:
        """Whether the column is the event time of a stream that is read directly."""
        while isinstance(node, rel.Filter | rel.Map):
            values = dict(node.values) if isinstance(node, rel.Map) else {}
            time, node = (time_source(values.get(time, time)) or (time,))[0], node.input
        return (
            isinstance(node, rel.Scan)
            and node.kind == "stream"
            and bool(node.time)
            and time in (node.time, node.fields[-1])
        )

    def of_join(self, join: rel.Join) -> JoinTiming:
        horizons: list[Horizon | None] = []
        lags: list[Lags] = [{}, {}]
        for side in range(2):
            own, other = self.lags(join.inputs[side]), self.lags(join.inputs[1 - side])
            keyed = _reach(own, other, ((pair[side], pair[1 - side], 0) for pair in join.keys))
            bounded = _reach(own, other, _upper_bounds(join, side))
            if join.is_asof and side:
                # Its newest old row stays, so it goes by the same cut as the left side.
                cut = horizons[0]
                horizons.append(cut and Horizon(join.bounds[0].right, cut.lag_us, False) if own else None)
                continue
            horizon = self.earliest(bounded, False) if join.is_asof else self.earliest(keyed)
            horizon = horizon or self.earliest(bounded, False)
            if not horizon and self._reads_as_it_stands(join, side):
                time = join.bounds[0].left if join.is_asof else None
                horizon = self.earliest({c: lag for c, lag in own.items() if time in (c, None)}, False)
                bounded = {horizon.column: horizon.lag_us} if horizon else {}
            horizons.append(horizon)
            lags[side] = bounded if join.is_asof else bounded | keyed
        left, right = lags
        if join.kind == "full":
            self._either |= {first_present(a, b): max(left[a], right[b]) for a in left for b in right}
        kept = {"inner": left | right, "full": {}}.get(join.kind, left)
        return JoinTiming((horizons[0], horizons[1]), kept)

    def _reads_as_it_stands(self, join: rel.Join, side: int) -> bool:
        """Under `EMIT FINAL`, a change to a table reaches only the rows of a stream that are not yet final."""
        scans = (node for node in rel.descendants(join.inputs[1 - side]) if isinstance(node, rel.Scan))
        is_kept = join.kind == "inner" or (join.kind != "full" and not side)
        # A view that is scanned here has windows of its own, and rows still to come. The others were taken in.
        return self.is_final and is_kept and all(scan.kind == "table" for scan in scans)

    def _own_lags(self, node: rel.Relation) -> Lags:
        match node:
            case rel.Scan():
                return {**node.lags_us, **{c: self._given[c] for c in node.fields if c in self._given}}
            case rel.Join():
                return dict(self.of_join(node).lags)
            case rel.Union():
                found = [list(map(self.lags(b).get, own)) for b, own in zip(node.branches, node.sources, strict=True)]
                columns = zip(node.outputs, zip(*found, strict=True), strict=True)
                return {column: max(each) for column, each in columns if None not in each}
            case rel.Keyed():
                horizon = self.horizon(node)
                return {horizon.column: horizon.lag_us} if horizon else {}
            case rel.Unary():
                lags = dict(self.lags(node.input))
                for column, value in node.values if isinstance(node, rel.Map) else ():
                    if (source := time_source(value)) and source[0] in lags:
                        lags[column] = lags[source[0]] - source[1]
                    elif value in self._either:
                        lags[column] = self._either[value]
                return lags | {column: self._given[column] for column in node.added if column in self._given}
        return {}


def _links(windows: rel.Windows) -> list[tuple[Column, Column, int]]:
    time, start, end, longest = windows.time, windows.start, windows.end, longest_us(windows.grid)
    shortest = longest if windows.grid.unit == "microsecond" else 1
    # No zone is a day ahead of UTC.
    local = [(edge, own, -DAY_US) for edge, own in zip((start, end), windows.local_edges, strict=False)]
    return [(time, end, 1), (end, start, -longest), (start, end, shortest), (start, time, 0), *local]


def _unfiltered(node: rel.Relation) -> rel.Relation:
    return _unfiltered(node.input) if isinstance(node, rel.Filter) else node


def _times_used(nodes: Iterable[rel.Relation]) -> list[Column]:
    times: list[Column] = []
    sources: dict[Column, Column] = {}
    for node in nodes:
        if isinstance(node, rel.Windows | rel.Sessions):
            times.insert(0, node.time)
        elif isinstance(node, rel.Join):
            times += [side for b in node.bounds for side in (b.left, b.right) if side.type is Type.TIMESTAMP]
        elif isinstance(node, rel.Map):
            sources |= {column: source[0] for column, value in node.values if (source := time_source(value))}
    return [sources.get(time, time) for time in times]


def _upper_bounds(join: rel.Join, side: int) -> Iterable[tuple[Column, Column, int]]:
    """(own, other, d): the other side's column is at most this side's plus d."""
    for bound in join.bounds:
        if bound.is_upper != bool(side):
            yield (bound.right, bound.left, -bound.offset) if side else (bound.left, bound.right, bound.offset)


def _reach(own: Lags, other: Lags, bounds: Iterable[tuple[Column, Column, int]]) -> Lags:
    """How far behind the clock a row of this side can be, and still be changed or matched."""
    reach: Lags = {}
    for column, theirs, offset in bounds:
        if column in own and theirs in other and column.type is theirs.type:
            lag = max(own[column], other[theirs] + offset * UNIT_US[column.type])
            reach[column] = min(lag, reach.get(column, lag))
    return reach
