"""Binds window functions. Those with the same partition, order and frame share an operator."""

from dataclasses import dataclass, replace
from typing import Any, Final

from sqlglot import exp

from headrace.errors import ProgramError
from headrace.plan.clocks import on_clock
from headrace.plan.coercion import is_number
from headrace.plan.expressions import Call, Column, Constant, Expr, Type
from headrace.plan.views import relations as rel
from headrace.plan.views import terms
from headrace.plan.views.circuit import DAY_US, Frame, Measure, SortKey
from headrace.plan.views.sql import aggregates, documents, intervals, ordering, typing
from headrace.plan.views.sql.ordering import Order
from headrace.plan.views.sql.parsing import only_with, parts_of_row, unsupported
from headrace.plan.views.sql.scope import Block, matching

_RANKINGS: Final = ("row_number", "rank", "dense_rank")
_ARGUMENTS: Final = {
    **dict.fromkeys([*_RANKINGS, "percent_rank", "cume_dist"], (0,)),
    **dict.fromkeys(["ntile", "first_value", "last_value"], (1,)),
    **dict.fromkeys(["lag", "lead"], (1, 2, 3)),
    "nth_value": (2,),
}
FUNCTIONS: Final = tuple(_ARGUMENTS)
_BY_PEERS: Final = ("rank", "dense_rank", "percent_rank", "cume_dist")
_PICKING: Final = ("first_value", "last_value", "nth_value")

_RUNNING: Final = Frame(None, 0)
_WITH_PEERS: Final = Frame(None, 0, is_range=True)
# The whole partition, which is an aggregate joined to its rows.
_WHOLE: Final = Frame(None, None)
_OPPOSITES: Final = {"first": "last", "last": "first"}


# The functions of one operator have the same keys, order and frame, and are all rankings or none.
Group = tuple[tuple[Column, ...], Order, Frame, bool]
# The keys and the order, which say which rows tie.
Peers = tuple[frozenset[Column], Order]


@dataclass(frozen=True)
class _Window:
    """One function's."""

    name: str
    keys: tuple[Column, ...]
    order: Order
    frame: Frame

    @property
    def peers(self) -> Peers:
        return frozenset(self.keys), self.order

    @property
    def counts_rows(self) -> bool:
        by_rows = not self.frame.is_range and self.frame != _WHOLE and self.name not in _BY_PEERS
        return by_rows or self.name in ("row_number", "ntile", "lag", "lead")

    @property
    def sees_ties(self) -> bool:
        """Whether its value depends on the order of the rows that tie."""
        return self.counts_rows or self.name in _PICKING or aggregates.NAMES.get(self.name) in ordering.IN_ORDER

    @property
    def can_be_numbered(self) -> bool:
        """A further sort key would change which rows a `RANGE` holds."""
        return self.counts_rows or (self.sees_ties and self.frame == _WHOLE)


class WindowBinder:
    def __init__(self, block: Block, definitions: list[Any]) -> None:
        self._block = block
        self._definitions = {definition.name: definition for definition in definitions}
        self._groups: dict[Group, dict[Measure, Column]] = {}
        self._keys: tuple[Column, ...] = ()
        self._order: Order = ()
        # For the windows whose rows can tie: the name of those ties, and perhaps a number that tells the rows apart.
        self._tie_names: dict[Peers, int] = {}
        self._numbers: dict[Peers, tuple[Column, Measure]] = {}
        # The name of the ties that each group's operator must break.
        self._ties: dict[Group, int] = {}
        self._tie_name: int | None = None
        # For each `nth_value` of a whole partition: a running count, and what marks the row that it picks.
        self._picks: list[tuple[rel.Over, Column, Expr]] = []

    def bind_all(self, nodes: list[Any]) -> None:
        block, windows, values = self._block, {}, {}
        for node in nodes:
            with block.binding.at(node):
                windows[id(node)] = self._window(node)
        self._find_ties(windows)
        for node in nodes:
            with block.binding.at(node):
                values[id(node)] = self._bind(node, windows[id(node)])
        block.known |= values
        self._add_operators()

    def _window(self, node: Any) -> _Window:
        block, parts, written = self._block, self._resolved(node, ()), aggregates.taken_apart(node.this)
        partition = [part for key in parts.get("partition_by", ()) for part in parts_of_row(key)]
        keys = tuple(dict.fromkeys(block.columns_for(map(block.value, partition))))
        self._order = aggregates.sort_keys(block, parts["order"].expressions if "order" in parts else [])
        name = written.name.lower() if written else ""
        name = {"first": "first_value", "last": "last_value"}.get(name, name)
        window = _Window(name, keys, self._order, self._frame(parts.get("spec")))
        inherits = window.sees_ties and not window.order and not (written and written.order)
        return replace(window, order=block.inherited_order()) if inherits else window

    def _find_ties(self, windows: dict[int, _Window]) -> None:
        """Functions over one order must agree on it, even on which of two equal rows is first."""
        tied: dict[Peers, list[_Window]] = {}
        for name, window in windows.items():
            if window.sees_ties and ordering.can_tie(self._block.relation, window.keys, window.order):
                tied.setdefault(window.peers, []).append(window)
                self._tie_names.setdefault(window.peers, name)
        for peers, own in tied.items():
            wholes = sum(not window.counts_rows and window.frame == _WHOLE for window in own)
            picks_by_number = any(window.name == "nth_value" and window.frame == _WHOLE for window in own)
            if sum(window.counts_rows for window in own) > 1 or 0 < wholes < len(own) or picks_by_number:
                self._numbers[peers] = rel.count_of_rows(self._block.variables)

    def _add_operators(self) -> None:
        block = self._block
        wholes = {
            keys: ordering.in_one_order(block, keys, found)
            for (keys, _, frame, _), found in self._groups.items()
            if frame == _WHOLE
        }
        columns = rel.by_age(block.relation.columns)
        for (partition, order), number in self._numbers.items():
            peers = tuple(dict.fromkeys([*rel.by_age(partition), *(key.column for key in order)]))
            ties = rel.Ties(self._tie_names[partition, order], tuple(columns))
            block.relation = rel.Over(block.relation, peers, _RUNNING, measures=(number,), ties=ties)
            columns.append(number[0])
        for counting, mark, test in self._picks:
            block.relation = rel.Map(counting.with_inputs(block.relation), ((mark, test),))
        rows = block.relation
        # Rankings come last, where a filter on one can make it a top list.
        for group, found in sorted(self._groups.items(), key=lambda group: group[0][3]):
            keys, order, frame, _ = group
            if frame == _WHOLE:
                source, copies = rel.renamed(rows, keys, block.variables)
                totals = rel.Aggregate(source, copies, measures=wholes[keys])
                block.relation = rel.Join("inner", block.relation, totals, terms.all_of(map(terms.same, keys, copies)))
            else:
                measures = tuple((column, measure) for measure, column in found.items())
                own = rel.Ties(self._ties[group], tuple(columns)) if group in self._ties else None
                block.relation = rel.Over(block.relation, keys, frame, measures=measures, order=order, ties=own)
            columns += found.values()

    def _bind(self, node: Any, window: _Window) -> Expr:
        block, name, frame, written = self._block, window.name, window.frame, aggregates.taken_apart(node.this)
        self._keys, self._order = window.keys, window.order
        self._tie_name = self._tie_names.get(window.peers) if window.sees_ties else None
        if window.can_be_numbered and (number := self._numbers.get(window.peers)):
            self._order, self._tie_name = (*window.order, SortKey(number[0])), None
        if written and name in _ARGUMENTS:
            if len(written.arguments) not in _ARGUMENTS[name] or written.condition or written.distinct or written.order:
                raise ProgramError(f"`{name}` does not take these arguments", "docs/views.md lists the functions")
            return self._function(name, [block.value(part) for part in written.arguments], frame, written.ignores_nulls)
        if not written or not aggregates.is_aggregate(block, node.this):
            raise ProgramError("only an aggregate or a window function can have `OVER`", "see docs/views.md")
        return aggregates.AggregateBinder(block, written, lambda measure: self._aggregate(measure, frame)).bind()

    def _resolved(self, node: Any, seen: tuple[str, ...]) -> dict[str, Any]:
        only_with(node, ("this", "alias", "over", "partition_by", "order", "spec"))
        parts = {part: node.args[part] for part in ("partition_by", "order", "spec") if node.args.get(part)}
        if not (base := node.text("alias")):
            return parts
        if base in seen or not (definition := matching(base, self._definitions)):
            raise ProgramError(f"there is no window `{base}`", f"define it with `WINDOW {base} AS (ORDER BY ...)`")
        return self._resolved(definition, (*seen, base)) | parts

    def _frame(self, spec: Any) -> Frame:
        if spec is None:
            return _WITH_PEERS if self._order else _WHOLE
        only_with(spec, ("kind", "start", "start_side", "end", "end_side"))
        if (kind := spec.text("kind").upper()) not in ("ROWS", "RANGE"):
            raise unsupported(f"a frame of `{kind}`", "use `RANGE` over a `dense_rank()` from a subquery")
        is_range = kind == "RANGE"
        start, end = (self._offset(spec, part, is_range) for part in ("start", "end"))
        return _WHOLE if start is end is None or (is_range and not self._order) else Frame(start, end, is_range)

    def _offset(self, spec: Any, part: str, is_range: bool) -> Any:
        given, side = spec.args.get(part), spec.text(f"{part}_side").upper()
        if not isinstance(given, exp.Expr):
            if str(given).upper() == "UNBOUNDED" and (side == "PRECEDING") != (part == "start"):
                raise ProgramError("this frame ends before it starts", "swap its ends")
            return None if str(given).upper() == "UNBOUNDED" else 0
        size = self._distance(given) if is_range else typing.whole_constant(self._block.value(given), "a frame's size")
        return -size if side == "PRECEDING" else size

    def _distance(self, node: Any) -> Any:
        """In the unit that the sorted column is held in."""
        if len(self._order) != 1:
            raise ProgramError("a `RANGE` with a size needs one `ORDER BY` key", "sort by one, or use `ROWS`")
        type, size = self._order[0].column.type, self._block.value(node)
        if isinstance(size, Constant) and is_number(size.type) and (size.value or 0) >= 0:
            if size.value is not None and type in (Type.FLOAT, Type.DOUBLE):
                return size.value / 10**size.type.scale
            is_exact = isinstance(size.value, int) and size.type.scale <= type.scale
            if is_exact and (is_number(type) or type is Type.DATE):
                return size.value * 10 ** (type.scale - size.type.scale)
        elif type in (Type.TIMESTAMP, Type.DATE):
            months, microseconds = intervals.constant(self._block, node, "a frame's size")
            if months:
                raise unsupported("a frame of months or years, whose lengths vary", "give it in days")
            if microseconds >= 0 and (type is Type.TIMESTAMP or not microseconds % DAY_US):
                return microseconds if type is Type.TIMESTAMP else microseconds // DAY_US
        raise ProgramError("this size does not suit the `ORDER BY` key", "use a constant of its type, or an interval")

    def _keep(self, measure: Measure, frame: Frame) -> Column:
        order = self._order
        if frame == _WHOLE:
            if measure.function in ordering.IN_ORDER and not measure.distinct:
                measure = replace(measure, order=measure.order or order)
            group = self._groups.setdefault((self._keys, (), frame, False), {})
            return aggregates.keeper(self._block, group)(measure)
        if frame.end is None:
            if measure.function in ("string_agg", "array_agg"):
                raise unsupported(f"`{measure.function}` up to the end of a partition", "reverse the `ORDER BY`")
            order, frame = ordering.reversed_keys(order), Frame(None, -frame.start, frame.is_range)
            measure = replace(measure, function=_OPPOSITES.get(measure.function, measure.function))
        is_ranking = measure.function in _RANKINGS or measure.parameter == "row_number"
        group = self._groups.setdefault((self._keys, order, frame, is_ranking), {})
        if self._tie_name is not None:
            self._ties[self._keys, order, frame, is_ranking] = self._tie_name
        return group.get(measure) or group.setdefault(measure, self._block.variables.new(measure.type))

    def _aggregate(self, measure: Measure, frame: Frame) -> Column:
        if frame != _WHOLE:
            is_holistic = measure.distinct or measure.function.startswith(("quantile", "mode"))
            if measure.order or measure.extension:
                hint = "use it over a whole partition, with no `ORDER BY` in `OVER`, or in a correlated subquery"
                raise unsupported("this aggregate over this frame", hint)
            if is_holistic and None in (frame.start, frame.end):
                hint = "use it over a whole partition, with no `ORDER BY`, or over a fixed number of `ROWS`"
                raise unsupported("this aggregate over this frame", hint)
        return self._keep(measure, frame)

    def _function(self, name: str, values: list[Expr], frame: Frame, ignores_nulls: bool) -> Expr:
        count = Measure("count", (), Type.LONG)
        if name in _RANKINGS:
            ranking = replace(count, parameter=name) if name == "row_number" else replace(count, function=name)
            return self._keep(ranking, _RUNNING)
        if name in ("ntile", "percent_rank", "cume_dist"):
            total = self._keep(count, _WHOLE)
            if name == "cume_dist":
                return Call(name, (self._keep(count, _WITH_PEERS), total), lambda n, size: n / size, type=Type.DOUBLE)
            if name == "percent_rank":
                parts = self._function("rank", [], frame, False), total
                return Call(name, parts, lambda rank, size: (rank - 1) / max(1, size - 1), type=Type.DOUBLE)
            tiles = terms.whole(typing.whole_constant(values[0], "the number of tiles", 1))
            return Call(name, (self._function("row_number", [], frame, False), total, tiles), _tile, type=Type.LONG)
        given_values = values[:1] + values[2:]
        value, *default = typing.unified(
            documents.json_text(self._block).alike(given_values), "the value and its default"
        )
        only = self._block.column_for(terms.is_present(value)) if ignores_nulls else None
        measure = Measure(name.removesuffix("_value"), (self._block.column_for(value),), value.type, only)
        clock = measure.arguments[0].clock
        if name == "nth_value":
            position = typing.whole_constant(values[1], "the position", 1)
            if frame == _WHOLE:
                return on_clock(self._nth_of_all(measure, position), clock)
            if frame.end is None:
                raise unsupported("`nth_value` up to the end of a partition", "pick the row by `row_number()`")
            return on_clock(self._keep(replace(measure, parameter=position), frame), clock)
        if name not in ("lag", "lead"):
            return on_clock(self._keep(measure, frame), clock)
        if values[1:] and isinstance(given := values[1], Constant) and type(given.value) is int and given.value < 0:
            name, values[1] = "lead" if name == "lag" else "lag", replace(given, value=-given.value)
        offset = typing.whole_constant(values[1], "the offset") if values[1:] else 1
        if ignores_nulls and offset != 1:
            raise unsupported("`IGNORE NULLS` with an offset other than 1", "filter the nulls out in a subquery")
        frame = Frame(None if ignores_nulls else -offset, -offset)
        if name == "lead":
            frame = Frame(offset, None if ignores_nulls else offset)
        found = on_clock(self._keep(replace(measure, function="last" if name == "lag" else "first"), frame), clock)
        if not default:
            return found
        is_missing = terms.compare("==", self._keep(replace(count, only=only), frame), terms.whole(0))
        return terms.choose(is_missing, default[0], found)

    def _nth_of_all(self, measure: Measure, position: int) -> Column:
        variables = self._block.variables
        count, mark = rel.count_of_rows(variables, measure.only), variables.new(Type.BOOL)
        counting = rel.Over(self._block.relation, self._keys, _RUNNING, measures=(count,), order=self._order)
        test = terms.all_of(filter(None, [measure.only, terms.compare("==", count[0], terms.whole(position))]))
        self._picks.append((counting, mark, test))
        return self._keep(replace(measure, function="first", only=mark), _WHOLE)


def _tile(number: int, size: int, tiles: int) -> int:
    """The first tiles have one row more."""
    rows, larger = divmod(size, tiles)
    if number <= larger * (rows + 1):
        return (number - 1) // (rows + 1) + 1
    return (number - 1 - larger) // rows + 1
