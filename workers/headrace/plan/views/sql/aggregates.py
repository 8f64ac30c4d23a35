"""Binds aggregates, as the few measures that operators keep and an expression over those."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Final

from sqlglot import exp

from headrace.errors import ProgramError, RowError
from headrace.plan import coercion
from headrace.plan.check.context import entry_named
from headrace.plan.check.hints import a
from headrace.plan.clocks import on_clock
from headrace.plan.expressions import Arithmetic, Call, Column, Constant, Expr, Type
from headrace.plan.views import terms
from headrace.plan.views.circuit import Measure, SortKey
from headrace.plan.views.lineage import is_untyped_null
from headrace.plan.views.sql import typing
from headrace.plan.views.sql.ordering import ANY_VALUE
from headrace.plan.views.sql.parsing import only_with, parts_of_row, unsupported
from headrace.plan.views.sql.scope import Block

_REGRESSIONS: Final = ("regr_slope", "regr_intercept", "regr_r2", "regr_count")
_SPELLINGS: Final = {
    "avg": "mean",
    "min": "any_value arbitrary",
    "bool_and": "every",
    "count_if": "countif",
    "stddev_samp": "stddev",
    "var_samp": "variance",
    "quantile_cont": "percentile_cont",
    "quantile_disc": "percentile_disc quantile",
    "arg_min": "min_by argmin",
    "arg_max": "max_by argmax",
    "string_agg": "listagg group_concat",
    "array_agg": "list",
    **dict.fromkeys(["count", "sum", "max", "bool_or", "distinctcount", "median", "mode", "first", "last"], ""),
    **dict.fromkeys(["stddev_pop", "var_pop", "covar_samp", "covar_pop", "corr", *_REGRESSIONS], ""),
}
NAMES: Final = {other: name for name, others in _SPELLINGS.items() for other in (name, *others.split())}
_INSTEAD: Final = {
    "approx_count_distinct": "count(DISTINCT x)",
    **dict.fromkeys(["approx_quantile", "math:percentile"], "quantile_cont(x, 0.9)"),
    **dict.fromkeys(["firstval", "minforever"], "arg_min(x, at)` or `min(x)"),
    **dict.fromkeys(["lastval", "maxforever"], "arg_max(x, at)` or `max(x)"),
    **dict.fromkeys(["str:groupconcat", "json:group"], "string_agg(x, ',' ORDER BY at)"),
    **dict.fromkeys(["list:collect", "list:merge", "unionset", "json:groupasobject"], "array_agg(x ORDER BY at)"),
    **dict.fromkeys(["map:collect", "map:merge"], "array_agg(x ORDER BY at)"),
    **dict.fromkeys(["and", "or"], "bool_and(x)` or `bool_or(x)"),
    "sum_distinct": "sum(DISTINCT x)",
    "avg_distinct": "avg(DISTINCT x)",
    "product": "exp(sum(ln(x)))",
    **dict.fromkeys(["bit_or", "bit_and"], "max(x & 1) + max(x & 2)` or `min(x & 1) + min(x & 2)"),
    **dict.fromkeys(["json_agg", "jsonb_agg", "json_group_array"], "array_agg(x ORDER BY at)"),
    "frequency": "count(*) OVER (PARTITION BY x)",
}
_PAIRED: Final = ("covar_samp", "covar_pop", "corr", "arg_min", "arg_max", *_REGRESSIONS)
WRAPPERS: Final = (exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
# Neither a sum of these nor a sum of their squares can overflow.
_LARGEST_REAL: Final = 1e140


@dataclass
class Written:
    """A call with its modifiers."""

    name: str
    arguments: list[Any]
    order: list[Any] = field(default_factory=list)
    within_group: bool = False
    distinct: bool = False
    condition: Any = None
    ignores_nulls: bool = False


def taken_apart(node: Any) -> Written | None:
    wrappers = []
    while isinstance(node, WRAPPERS):
        wrappers.append(node)
        node = node.this
    if not isinstance(node, exp.Anonymous):
        return None
    written, pending = Written(node.name, []), [*wrappers, *node.expressions]
    while pending:
        part = pending.pop(0)
        is_wrapper = any(part is wrapper for wrapper in wrappers)
        if isinstance(part, exp.Filter) and is_wrapper:
            written.condition = part.expression.this
        elif isinstance(part, exp.WithinGroup) and is_wrapper:
            written.order, written.within_group = part.expression.expressions, True
        elif isinstance(part, exp.IgnoreNulls | exp.RespectNulls):
            written.ignores_nulls = isinstance(part, exp.IgnoreNulls)
            pending[:0] = [] if is_wrapper else [part.this]
        elif isinstance(part, exp.Order):
            written.order = part.expressions
            pending[:0] = filter(None, [part.this])
        elif isinstance(part, exp.Distinct):
            written.distinct = True
            pending[:0] = part.expressions
        else:
            written.arguments.append(part)
    return written


def is_aggregate(block: Block, node: Any) -> bool:
    context, written = block.binding.context, taken_apart(node)
    if not written or written.name in context.scripts:
        return False
    name = written.name.lower()
    return name in NAMES or name in _INSTEAD or bool(entry_named(name, context.catalog.aggregators))


def sort_keys(block: Block, nodes: list[Any], bind: Callable[[Any], Expr] | None = None) -> tuple[SortKey, ...]:
    keys = []
    for node in nodes:
        with block.binding.at(node):
            only_with(node, ("this", "desc", "nulls_first"))
            descending, is_row = bool(node.args.get("desc")), len(parts := parts_of_row(node.this)) > 1
            # A row is never null, and a null in it is above every value.
            nulls_first = descending if is_row else bool(node.args.get("nulls_first"))
            for value in map(bind if bind and not is_row else block.value, parts):
                if not (isinstance(value, Column) and is_untyped_null(block.relation, value)):
                    typing.sortable(value, "`ORDER BY`")
                keys.append(SortKey(block.column_for(value), descending, nulls_first))
    return tuple(keys)


class AggregateBinder:
    """One call. `keep` is given each measure that it needs, and answers with the measure's column."""

    def __init__(self, block: Block, written: Written, keep: Callable[[Measure], Column]) -> None:
        self._block, self._written, self._keep = block, written, keep
        self._only: Expr | None = None
        if written.condition:
            self._only = typing.as_condition(block.value(written.condition), "`FILTER`")

    def bind(self) -> Expr:
        written, block = self._written, self._block
        name = NAMES.get(written.name.lower())
        if instead := _INSTEAD.get(written.name.lower()):
            raise unsupported(f"the aggregate `{written.name}`", f"write `{instead}`")
        if name == "count" and all(isinstance(node, exp.Star) for node in written.arguments):
            for star in written.arguments:
                only_with(star, ())
            return self._measure("count", Type.LONG)
        if name == "count" and len(written.arguments) == 1 and _is_whole_row(written.arguments[0]):
            return self._count_of(written.arguments[0].table)
        if name == "count" and len(written.arguments) == 1 and isinstance(row := written.arguments[0], exp.Tuple):
            parts = tuple(map(block.value, row.expressions))
            return self._measure("count", Type.LONG, Call("row", parts, lambda *row: list(row), type=Type.OBJECT))
        if name in ("arg_min", "arg_max") and len(written.arguments) == 2 and parts_of_row(written.arguments[1])[1:]:
            return self._by_row(name, block.value(written.arguments[0]), parts_of_row(written.arguments[1]))
        values = [block.value(node) for node in written.arguments]
        if name is None:
            return self._extension(values)
        if written.within_group and name in ("quantile_cont", "quantile_disc", "mode"):
            if written.order[1:]:
                raise ProgramError(f"`{written.name}` takes one value in `WITHIN GROUP`", "order it by one")
            values.insert(0, block.value(written.order[0].this))
        counts = (1, 2) if name == "string_agg" else (1 + (name in _PAIRED or name.startswith("quantile")),)
        if len(values) not in counts:
            wanted = "one argument" if counts[-1] == 1 else "two arguments"
            raise ProgramError(f"`{written.name}` takes {wanted}", "docs/views.md lists the aggregates")
        return self._builtin(name, *values)

    def _by_row(self, name: str, value: Expr, parts: list[Any]) -> Expr:
        """A row is never null, and a null in it is above every value."""
        block, from_top = self._block, name == "arg_max"
        self._only = terms.all_of(filter(None, [self._only, terms.is_present(value)]))
        columns = block.columns_for([typing.sortable(block.value(part), f"`{name}`") for part in parts])
        keys = (SortKey(column, from_top, from_top) for column in columns)
        return self._measure("first", value.type, value, order=(*keys, *self._order()))

    def _order(self) -> tuple[SortKey, ...]:
        return sort_keys(self._block, self._written.order)

    def _is_ascending(self, value: Expr) -> bool:
        first = self._written.order[0]
        return not first.args.get("desc") and self._block.value(first.this) == value

    def _count_of(self, table: str) -> Expr:
        """`count(table.*)` leaves out the rows that an outer join made up, where even a key or a time is null."""
        block = self._block
        own = {named.value for named in block.names if (named.table or "").lower() == table.lower()}
        if not own:
            raise block.unknown(table, "*")
        for scan in block.binding.scans:
            present = scan.unique[0][0] if scan.kind == "table" and scan.unique else scan.fields[-1]
            is_sure = scan.kind == "stream" or (scan.kind == "table" and bool(scan.unique))
            if present in own and is_sure and not self._written.distinct:
                return self._measure("count", Type.LONG, present)
        raise unsupported(f"this count of `{table}.*`", "count a column of it that is never null")

    def _builtin(self, name: str, value: Expr, other: Expr | None = None) -> Expr:
        match name:
            case "min" if self._written.order and self._written.name.lower() != "min":
                self._written.ignores_nulls |= self._written.name.lower() == "any_value"
                return self._in_order("first", value, None)
            case "count" | "distinctcount":
                self._written.distinct |= name == "distinctcount"
                return self._measure("count", Type.LONG, value)
            case "count_if":
                self._only = terms.all_of(filter(None, [self._only, typing.as_condition(value, "`count_if`")]))
                return self._measure("count", Type.LONG)
            case "sum":
                total = self._sum(value)
                # Adding nothing checks the range, which the exact total may leave and enter again.
                zero = Constant(0, type=total.type)
                return total if total.type is Type.DOUBLE else Arithmetic("+", total, zero, type=total.type)
            case "avg":
                unit = terms.whole(10**value.type.scale)
                parts = self._sum(value), self._measure("count", Type.LONG, self._number(value)), unit
                if value.type is Type.INTERVAL:
                    return Call(
                        "avg", parts[:2], lambda total, n: round(Fraction(total, n)) if n else None, type=value.type
                    )
                return Call("avg", parts, _average, type=Type.DOUBLE)
            case "min" if self._written.name.lower() != "min" and not terms.is_scalar(value.type):
                self._only = terms.all_of(filter(None, [self._only, terms.is_present(value)]))
                return self._measure("first", value.type, value)
            case "min" if self._written.name.lower() != "min":
                return self._measure(name, value.type, typing.sortable(value, "`any_value`"), parameter=ANY_VALUE)
            case "min" | "max":
                return self._measure(name, value.type, typing.sortable(value, f"`{name}`"))
            case "bool_and" | "bool_or":
                condition = typing.as_condition(value, f"`{name}`")
                return self._measure("min" if name == "bool_and" else "max", Type.BOOL, condition)
            case "mode" if self._written.order and not self._is_ascending(value):
                raise unsupported("this order in `mode`, which takes the least of a tie", "leave the order out")
            case "mode":
                return self._measure(name, value.type, typing.sortable(value, "`mode`"))
            case "median" | "quantile_cont" | "quantile_disc":
                return self._quantile(name, value, other)
            case "arg_min" | "arg_max" if other:
                self._only = terms.all_of(filter(None, [self._only, terms.is_present(value), terms.is_present(other)]))
                key = SortKey(self._block.column_for(typing.sortable(other, f"`{name}`")), name == "arg_max")
                return self._measure("first", value.type, value, order=(key, *self._order()))
            case "first" | "last" | "string_agg" | "array_agg":
                return self._in_order(name, value, other)
            case _ if other and name in _REGRESSIONS:
                return self._regression(name, self._number(value), self._number(other))
        return self._measure(name, Type.DOUBLE, *(self._number(part) for part in (value, other) if part))

    def _regression(self, name: str, y: Expr, x: Expr) -> Expr:
        """Over the rows that have both."""
        if self._written.distinct:
            raise unsupported(f"`DISTINCT` in `{name}`", "take `SELECT DISTINCT` in a subquery first")
        both = terms.all_of([terms.is_present(y), terms.is_present(x)])
        self._only = terms.choose(self._only, both, terms.FALSE) if self._only else both
        if name == "regr_count":
            return self._measure("count", Type.LONG)
        spread, shared = self._measure("var_pop", Type.DOUBLE, x), self._measure("covar_pop", Type.DOUBLE, y, x)
        if name == "regr_r2":
            return typing.call(name, _r_squared, Type.DOUBLE, shared, spread, self._measure("var_pop", Type.DOUBLE, y))
        slope = typing.arithmetic("/", shared, spread)
        if name == "regr_slope":
            return slope
        return typing.arithmetic("-", self._builtin("avg", y), typing.arithmetic("*", slope, self._builtin("avg", x)))

    def _measure(self, function: str, type: Type, *values: Expr, **details: Any) -> Column:
        block, only = self._block, self._only
        # What is filtered out is not computed, since it may fail.
        guarded = (
            terms.choose(only, v, terms.null(v.type)) if only and not isinstance(v, Column) else v for v in values
        )
        distinct = self._written.distinct and function not in ("min", "max", "first", "last")
        if distinct and len(values) != 1:
            raise unsupported(f"`DISTINCT` in `{self._written.name}`", "take `SELECT DISTINCT` in a subquery first")
        arguments = tuple(block.columns_for(guarded))
        flag = block.column_for(only) if only else None
        column = self._keep(Measure(function, arguments, type, flag, distinct, **details))
        return on_clock(column, arguments[0].clock) if arguments else column

    def _number(self, value: Expr) -> Expr:
        value = coercion.adopted(value, Type.INT)
        adds_intervals = value.type is Type.INTERVAL and NAMES[self._written.name.lower()] in ("sum", "avg")
        if not coercion.is_number(value.type) and not adds_intervals:
            hint = "count with `count(*) FILTER (WHERE ...)`" if value.type is Type.BOOL else "`CAST` it to a number"
            raise ProgramError(f"`{self._written.name}` needs a number, but this is {a(value.type)}", hint)
        if value.type is not Type.DOUBLE:
            return value
        inline = f"{{0}} if -{_LARGEST_REAL} < {{0}} < {_LARGEST_REAL} else {{call}}"
        return Call("summable", (value,), _summable, inline=inline, type=Type.DOUBLE)

    def _sum(self, value: Expr) -> Column:
        if value.type is Type.BOOL and self._written.name.lower() == "sum":
            value = typing.call("counted", int, Type.INT, value)
        value = self._number(value)
        exact = Type.decimal(38, value.type.scale) if value.type.is_decimal else Type.LONG
        exact = value.type if value.type is Type.INTERVAL else exact
        return self._measure("sum", Type.DOUBLE if value.type in (Type.FLOAT, Type.DOUBLE) else exact, value)

    def _quantile(self, name: str, value: Expr, given: Expr | None) -> Expr:
        if isinstance(given, Call) and given.name == "list_value" and given.arguments:
            each = [self._quantile(name, value, one) for one in given.arguments]
            listed = self._block.binding.context.catalog.functions["list_value"].bind(each)
            return terms.choose(terms.is_absent(each[0]), terms.null(listed.type), listed)
        fraction = Fraction(1, 2)
        if given:
            if not isinstance(given, Constant) or given.value is None or not coercion.is_number(given.type):
                raise ProgramError("the fraction must be a constant number", "write it as 0.95, or as `[0.5, 0.95]`")
            if not 0 <= (fraction := Fraction(str(given.value)) / 10**given.type.scale) <= 1:
                raise ProgramError("the fraction must be from 0 to 1", "write 0.95 for the 95th percentile")
        from_top = name != "median" and any(key.args.get("desc") for key in self._written.order[:1])
        type, parameter = typing.sortable(value, f"`{name}`").type, (str(fraction), from_top)
        if name == "quantile_disc" or (name == "median" and type in (Type.STRING, Type.BOOL)):
            return self._measure("quantile_disc", type, value, parameter=parameter)
        if type is Type.INTERVAL:
            return self._measure("quantile_cont", type, value, parameter=parameter)
        if type in (Type.TIMESTAMP, Type.DATE):
            return self._measure("quantile_cont", Type.TIMESTAMP, terms.as_timestamp(value), parameter=parameter)
        return self._measure("quantile_cont", Type.DOUBLE, self._number(value), parameter=parameter)

    def _in_order(self, name: str, value: Expr, separator: Expr | None) -> Expr:
        written = self._written
        if written.ignores_nulls or name == "string_agg":
            self._only = terms.all_of(filter(None, [self._only, terms.is_present(value)]))
        order = self._order()
        if name in ("first", "last"):
            if not (order or self._block.order):
                hint = f"write `{name}(x ORDER BY at)`, or `any_value(x)`"
                raise ProgramError(f"`{name}` needs an order, since a view's rows have none", hint)
            return self._measure(name, value.type, value, order=order)
        if written.distinct and [self._block.value(node.this) for node in written.order] not in ([], [value]):
            raise ProgramError("with `DISTINCT`, the order must be by the value itself", "write `ORDER BY` that")
        if name == "array_agg":
            return self._measure(name, Type.array(value.type), value, order=order)
        if separator and not (isinstance(separator, Constant) and isinstance(separator.value, str)):
            raise ProgramError("the separator must be constant text", "write it as ', '")
        if value.type is not Type.STRING:
            to_text = self._block.binding.context.catalog.functions["cast_as"]
            value = to_text.bind([value, Constant("string", type=Type.STRING)])
        text = separator.value if isinstance(separator, Constant) else ","
        return self._measure(name, Type.STRING, value, order=order, parameter=text)

    def _extension(self, values: list[Expr]) -> Expr:
        entry = entry_named(self._written.name, self._block.binding.context.catalog.aggregators)
        assert entry
        if self._written.order:
            raise unsupported(f"`ORDER BY` in `{entry.name}`", "make its result the same in any order")
        bound = entry.bind(values)
        arguments = values if bound.arguments is None else bound.arguments
        return self._measure("extension", bound.returns, *arguments, parameter=entry.name, extension=bound)


def _is_whole_row(node: Any) -> bool:
    return isinstance(node, exp.Column) and isinstance(node.this, exp.Star)


def keeper(block: Block, measures: dict[Measure, Column]) -> Callable[[Measure], Column]:
    def keep(measure: Measure) -> Column:
        return measures.get(measure) or measures.setdefault(measure, block.variables.new(measure.type))

    return keep


def _average(total: Any, count: int | None, unit: int) -> float | None:
    average: float | None = total / (count * unit) if count else None
    return average


def _r_squared(covariance: float, x_variance: float, y_variance: float) -> float | None:
    if not x_variance:
        return None
    return covariance / x_variance * (covariance / y_variance) if y_variance else 1.0


def _summable(value: float | None) -> float | None:
    if value is not None and _LARGEST_REAL <= abs(value) < math.inf:
        raise RowError(f"{value} is too large to aggregate", f"filter out what is beyond {_LARGEST_REAL}")
    return value
