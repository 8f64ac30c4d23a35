"""SQL's aggregates, with `DISTINCT`, `FILTER` and `ORDER BY`, in terms of the catalog's aggregators."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any, Final

from headrace.canonical import canonical
from headrace.errors import ProgramError
from headrace.plan import model
from headrace.plan.catalog import Catalog
from headrace.plan.check.operators import is_ordered, subscript
from headrace.plan.expressions import Call, Choice, Constant, Expr, Type

SYNONYMS: Final = {
    "mean": "avg",
    "first": "firstval",
    "any_value": "firstval",
    "last": "lastval",
    "every": "bool_and",
    "countif": "count_if",
    "approx_count_distinct": "distinctCount",
    "listagg": "string_agg",
    "list": "array_agg",
    "group_concat": "string_agg",
    "quantile": "quantile_disc",
    "max_by": "arg_max",
    "min_by": "arg_min",
    "stddev": "stddev_samp",
    "variance": "var_samp",
    "approx_quantile": "quantile_disc",
}
# A filter makes the first argument null, so it suits only those that skip nulls.
_SKIP_NULLS: Final = (
    *("count", "sum", "avg", "min", "max", "stdDev", "distinctCount", "firstval", "lastval", "and", "or"),
    *("minForever", "maxForever", "math:percentile", "str:groupConcat", "sum_distinct", "avg_distinct"),
    *("stddev_samp", "stddev_pop", "var_samp", "var_pop", "quantile_cont", "quantile_disc"),
)
_DEVIATIONS: Final = ("stddev_samp", "stddev_pop", "var_samp", "var_pop")
_DISTINCT: Final = {"count": "distinctCount", "sum": "sum_distinct", "avg": "avg_distinct"}
_IGNORE_REPEATS: Final = ("min", "max", "and", "or", "distinctCount")
_TRUE: Final = Constant(True, type=Type.BOOL)


@dataclass(frozen=True)
class Deviation(model.AggregateCall):
    """All of these keep the state of `stdDev`, and so are stored under its name."""

    formula: str


@dataclass(frozen=True)
class Request:
    """An aggregate as it was written. `add` collects a call of an aggregator, and gives what stands for its value."""

    name: str
    arguments: Sequence[Expr]
    is_distinct: bool
    filter: Expr | None
    # Each key, and whether it descends.
    order_by: Sequence[tuple[Expr, bool]]
    catalog: Catalog
    add: Callable[[model.AggregateCall], Expr]

    def value(self) -> Expr:
        if self.name in ("sum", "avg") and [value.type for value in self.arguments] == [Type.INTERVAL]:
            return _of_intervals(self)
        if rewrite := _REWRITES.get(self.name):
            return rewrite(self)
        if self.order_by and self.name in ("firstval", "lastval"):
            return subscript(_array_agg(self), Constant(1 if self.name == "firstval" else -1, type=Type.INT))
        if self.name in ("min", "max", "sum") and [value.type for value in self.arguments] == [Type.BOOL]:
            return _of_bools(self)
        if self.name == "count" and self.is_distinct and [value.type.is_nested for value in self.arguments] == [True]:
            return replace(self, arguments=[Call("key", tuple(self.arguments), _key, type=Type.STRING)]).value()
        if self.order_by:
            raise ProgramError(f"`{self.name}` takes no `order by`", "remove it, or use `arg_min(x, key)`")
        if self.is_distinct and self.name not in (*_DISTINCT, *_IGNORE_REPEATS):
            raise ProgramError(f"`{self.name}` takes no `distinct`", "leave repeats out with a `unique:` window")
        if self.filter and self.name not in _SKIP_NULLS:
            raise ProgramError(f"`{self.name}` takes no `filter`", "leave the rows out with `where`")
        return self.plain(_DISTINCT.get(self.name, self.name) if self.is_distinct else self.name, *self.arguments)

    def plain(self, name: str, *arguments: Expr) -> Expr:
        if self.filter:
            arguments = (self.filtered(arguments[0] if arguments else _TRUE), *arguments[1:])
        bound = self.catalog.aggregators[name].bind(arguments)
        taken = as_taken(arguments, bound.arguments)
        return self.add(
            Deviation("stdDev", taken, bound, name) if name in _DEVIATIONS else model.AggregateCall(name, taken, bound)
        )

    def filtered(self, value: Expr) -> Expr:
        return Choice(self.filter, value, Constant(None, type=value.type), type=value.type) if self.filter else value

    def take(self, usage: str, *counts: int, is_ordered: bool = False) -> Sequence[Expr]:
        if len(self.arguments) not in counts or (self.order_by and not is_ordered):
            raise ProgramError(f"`{self.name}` does not take these arguments", f"write `{self.name}{usage}`")
        return self.arguments


def as_taken(written: Sequence[Expr], converted: Sequence[Expr] | None) -> tuple[Expr, ...]:
    """A call's arguments. A `null` stays as it was written, since its type is part of the name of stored state."""
    pairs = zip(written, converted or written, strict=True)
    return tuple(old if isinstance(old, Constant) and old.value is None else new for old, new in pairs)


def row_key(values: Sequence[Expr]) -> Expr:
    """Stands for `(a, b)` in a distinct count. As in SQL, a row of nulls is not null."""
    return Call("row key", tuple(values), lambda *held: _key(held), type=Type.STRING)


def _key(value: Any) -> str | None:
    """One text for all values that are equal, whatever the order of a map's keys or the sign of a zero."""
    if isinstance(value, list | tuple):
        return f"[{','.join([_key(item) or '' for item in value])};{len(value)}]"
    if isinstance(value, dict):
        return f"{{{','.join(sorted([f'{name!r}:{_key(item)}' for name, item in value.items()]))}}}"
    return None if value is None else repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _count_if(request: Request) -> Expr:
    (condition,) = request.take("(condition)", 1)
    if condition.type is not Type.BOOL or request.is_distinct:
        raise ProgramError("`count_if` takes a condition", "write `count_if(amount > 0)`")
    return request.plain("count", Choice(condition, _TRUE, Constant(None, type=Type.BOOL), type=Type.BOOL))


def _truth(name: str, request: Request) -> Expr:
    return request.plain(name, *request.take("(condition)", 1))


def _of_bools(request: Request) -> Expr:
    if request.name != "sum":
        return _truth("and" if request.name == "min" else "or", request)
    number = request.catalog.functions["cast_as"].bind([*request.arguments, Constant("int", type=Type.STRING)])
    return replace(request, arguments=[number]).value()


def _of_intervals(request: Request) -> Expr:
    microseconds = Call("microseconds", tuple(request.arguments), lambda us: us, type=Type.LONG)
    total = replace(request, arguments=[microseconds]).value()
    return Call("interval", (total,), lambda us: None if us is None else round(us), type=Type.INTERVAL)


def _mode(request: Request) -> Expr:
    """Of values that are as frequent as each other, the first in the order given, or else to come."""
    value = request.order_by[0][0] if request.order_by and not request.arguments else request.take("(x)", 1)[0]
    if not is_ordered(value.type) and value.type is not Type.BOOL:
        raise ProgramError("`mode` takes a plain value", "select a part of it")

    def most_frequent(items: list[Any] | None) -> Any:
        counts = Counter(item for item in items or () if item is not None)
        return max(counts, key=counts.__getitem__, default=None)

    return Call("mode", (_array(request, value),), most_frequent, type=value.type)


def _median(request: Request) -> Expr:
    arguments = [*request.take("(x)", 1), Constant(0.5, type=Type.DOUBLE)]
    return replace(request, name="quantile_cont", arguments=arguments).value()


def _percentile(name: str, request: Request) -> Expr:
    if len(request.order_by) != 1 or len(request.arguments) != 1 or request.order_by[0][1]:
        hint = f"write `{request.name}(0.95) WITHIN GROUP (ORDER BY x)`, in ascending order"
        raise ProgramError(f"`{request.name}` takes a fraction, and one value to order by", hint)
    return replace(request, name=name, arguments=[request.order_by[0][0], *request.arguments], order_by=()).value()


def _packed(name: str, values: Sequence[Expr], pack: Callable[..., Any]) -> Expr:
    return Call(name, tuple(values), pack, type=Type.OBJECT)


def _by_extreme(name: str, request: Request) -> Expr:
    """The extreme of pairs, which are ordered by their key first."""
    value, key = request.take("(x, key)", 2)
    if not is_ordered(key.type) or value.type.is_nested or value.type is Type.OBJECT:
        raise ProgramError(f"`{request.name}` takes a plain value and a key that has an order", "select a part of it")
    pair = _packed("pair", [key, value], lambda *both: None if None in both else list(both))
    bound = replace(request.catalog.aggregators[name].bind([key]), returns=Type.OBJECT)
    best = request.add(model.AggregateCall(name, (request.filtered(pair),), bound))
    return Call("second", (best,), lambda held: held and held[1], type=value.type)


def _array(request: Request, value: Expr) -> Expr:
    """Collects each value with its keys, and puts them in order when the result is asked for."""
    keys, descents = [key for key, _ in request.order_by], [descends for _, descends in request.order_by]
    if not all(is_ordered(key.type) or key.type is Type.BOOL for key in keys):
        raise ProgramError("this `order by` names a value that has no order", "order by a part of it")
    if request.is_distinct and any(key != value for key in keys):
        raise ProgramError("with `distinct`, `order by` must name the value itself", "remove one of the two")

    def finish(items: list[Any] | None) -> list[Any] | None:
        kept = [item for item in items or () if item]
        for place, descends in reversed(list(enumerate(descents, 1))):
            present = sorted(
                (item for item in kept if item[place] is not None), key=itemgetter(place), reverse=descends
            )
            kept = present + [item for item in kept if item[place] is None]
        return [item[0] for item in kept] or None

    if request.is_distinct and (value.type.is_nested or value.type in (Type.FLOAT, Type.DOUBLE)):
        item = request.filtered(_packed("distinct item", [value, *keys], lambda *parts: canonical(parts)))
    else:
        item = request.filtered(_packed("item", [value, *keys], lambda *parts: list(parts)))
    items = replace(request, filter=None).plain("list:collect", item, Constant(request.is_distinct, type=Type.BOOL))
    return Call(f"in order {descents}", (items,), finish, type=Type.array(value.type))


def _array_agg(request: Request) -> Expr:
    return _array(request, *request.take("(x [ORDER BY key])", 1, is_ordered=True))


def _string_agg(request: Request) -> Expr:
    value, *separator = request.take("(s, separator [ORDER BY key])", 1, 2, is_ordered=True)
    functions = request.catalog.functions
    texts = _array(request, value)
    joined = functions["array_to_string"].bind([texts, *(separator or [Constant(",", type=Type.STRING)])])
    has_any = Call("has a value", (texts,), lambda items: any(item is not None for item in items or ()), type=Type.BOOL)
    return Choice(has_any, joined, Constant(None, type=Type.STRING), type=Type.STRING)


_REWRITES: Final[dict[str, Callable[[Request], Expr]]] = {
    "count_if": _count_if,
    "bool_and": partial(_truth, "and"),
    "bool_or": partial(_truth, "or"),
    "median": _median,
    "mode": _mode,
    "percentile_cont": partial(_percentile, "quantile_cont"),
    "percentile_disc": partial(_percentile, "quantile_disc"),
    "arg_max": partial(_by_extreme, "max"),
    "arg_min": partial(_by_extreme, "min"),
    "array_agg": _array_agg,
    "string_agg": _string_agg,
}


def aggregate_named(written: str, catalog: Catalog) -> str | None:
    """The exact name wins, so `stdDev` is Siddhi's, and `stddev` is SQL's."""
    if written in catalog.aggregators:
        return written
    name = SYNONYMS.get(written.lower(), written).lower()
    return next((known for known in (*catalog.aggregators, *_REWRITES) if known.lower() == name), None)
