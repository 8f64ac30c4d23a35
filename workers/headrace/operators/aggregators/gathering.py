"""Aggregators that gather the values into one text, list or map.

The result is as large as the state, so the state is not paged but limited.
"""

from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from typing import Any

from headrace.canonical import canonical
from headrace.functions.instants import parse_timestamp
from headrace.functions.json_text import parse, parse_as_written, parse_storable, write, write_as_written
from headrace.functions.limits import MAX_GATHERED_VALUES, MAX_TEXT_CHARS, check_text
from headrace.functions.objects import as_key, as_list, as_map
from headrace.functions.registry import Registry, guarded, written_type
from headrace.functions.signature import choice, literal
from headrace.functions.values import printable, text_writer
from headrace.operators.aggregators.sliding import Finish, Items, SlidingList, SlidingSet, check_room
from headrace.operators.contracts import Aggregator, Context
from headrace.plan.expressions import Expr, Type
from headrace.rows import Key

GATHERING = Registry()
# So few texts may be joined before the length of the result is checked.
_FEW_TEXTS = 16
# The state holds texts, and for these types their order is not that of the values.
_RANKS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(["int", "long", "decimal"], Decimal),
    **dict.fromkeys(["float", "double"], float),
    "timestamp": parse_timestamp,
}


class _Listed(Aggregator):
    """Every item, in order of arrival, where no row leaves."""

    def __init__(self, items: Items, finish: Finish) -> None:
        self._items = items
        self._finish = finish

    def empty(self) -> Any:
        return []

    def check(self, *values: Any) -> None:
        self._items(values)

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        items = self._items(values)
        check_room(len(state) + len(items))
        state += items
        return state

    def undo(self, key: Key, state: Any, before: Any, *values: Any) -> Any:
        del state[len(state) - len(self._items(values)) :]
        return state

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return self._finish(state, values)


class _Texts(_Listed):
    """Text is its own item, which spares the usual case of gathering two calls a row."""

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        if (text := values[0]) is not None:
            if len(state) >= MAX_GATHERED_VALUES:
                check_room(len(state) + 1)
            state.append(text)
        return state


class _TextsAsTheyCame(_Texts):
    def over(self, key: Key, column: list[Any], *constants: Any) -> Any:
        separator = constants[0] if constants and constants[0] is not None else ","
        if len(column) <= _FEW_TEXTS:
            try:
                text = separator.join(column)
            except TypeError:
                return super().over(key, column, *constants)
            if len(text) + len(separator) <= MAX_TEXT_CHARS:
                return text
        if None in column or len(column) > MAX_GATHERED_VALUES:
            return super().over(key, column, *constants)
        return _joined(separator, column)


class _Distinct(_Listed):
    """Of items that have one name the latest, in the place of the first, where no row leaves."""

    def __init__(self, items: Items, finish: Finish, name: Callable[[Any], str]) -> None:
        super().__init__(items, finish)
        self._name = name
        self._replaced: dict[str, Any] = {}

    def empty(self) -> Any:
        # A name -> [how many items have it, the latest]
        return {}

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        named = [(self._name(item), item) for item in self._items(values)]
        self._replaced = {name: state.get(name) for name, _ in named}
        check_room(len(state) + sum(name not in state for name in self._replaced))
        for name, item in named:
            state[name] = [state[name][0] + 1 if name in state else 1, item]
        return state

    def undo(self, key: Key, state: Any, before: Any, *values: Any) -> Any:
        for name, replaced in self._replaced.items():
            if replaced:
                state[name] = replaced
            else:
                del state[name]
        return state

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return self._finish([item for _, item in state.values()], values)


def _all(context: Context, items: Items, finish: Finish, listed: type[_Listed] = _Listed) -> Aggregator:
    return SlidingList(items, finish) if context.removes else listed(items, finish)


def _distinct(context: Context, items: Items, finish: Finish, name: Callable[[Any], str] = repr) -> Aggregator:
    return SlidingSet(context, items, finish, name) if context.removes else _Distinct(items, finish, name)


def _gather(context: Context, distinct: Expr | None, items: Items, finish: Finish) -> Aggregator:
    return (_distinct if distinct and literal(distinct) else _all)(context, items, finish)


def _named(name: str, items: Items) -> Items:
    return guarded(name, items, 1, "pass")


def _copy(items: list[Any], values: tuple[Any, ...]) -> list[Any]:
    return items.copy()


def _elements(values: tuple[Any, ...]) -> Sequence[Any]:
    return () if values[0] is None else as_list(values[0])


def _joined(separator: str, texts: Collection[str]) -> str:
    check_text(sum(map(len, texts)) + len(separator) * len(texts))
    return separator.join(texts)


def _check_order(*arguments: Expr) -> None:
    if len(arguments) == 4:
        choice(arguments[3], ["ASC", "DESC"])


@GATHERING.aggregator(
    "str:groupConcat(s scalar [, separator string [, distinct constant bool [, order constant string]]]) -> string",
    grows=True,
    check=_check_order,
)
def group_concat(context: Context, text: Expr, *options: Expr) -> Aggregator:
    """The values joined by `separator` (a comma), as they arrived or in the order `'ASC'` or `'DESC'`."""
    as_text = text_writer(text.type)
    order = choice(options[2], ["ASC", "DESC"]) if len(options) > 2 else None
    rank = _RANKS.get(written_type(text).kind)

    def items(values: tuple[Any, ...]) -> Sequence[str]:
        return () if values[0] is None else (as_text(values[0]),)

    def finish(texts: list[str], values: tuple[Any, ...]) -> str:
        separator = values[1] if options and values[1] is not None else ","
        return _joined(separator, sorted(texts, key=rank, reverse=order == "DESC") if order else texts)

    distinct = options[1] if len(options) > 1 else None
    if text.type is Type.STRING and not (distinct and literal(distinct)):
        return _all(context, items, finish, _Texts if order else _TextsAsTheyCame)
    return _gather(context, distinct, items, finish)


def _json_options(options: Sequence[Expr]) -> tuple[bool, Expr | None]:
    """Whether there is a key to wrap the array in, and the `distinct` argument."""
    wraps = bool(options) and options[0].type is Type.STRING
    return wraps, options[-1] if len(options) > wraps else None


@GATHERING.aggregator("json:group(j json, key string [, distinct constant bool]) -> string", grows=True)
@GATHERING.aggregator("json:group(j json [, distinct constant bool]) -> string", grows=True)
def group_json(context: Context, element: Expr, *options: Expr) -> Aggregator:
    """The values, nulls too, as the text of a JSON array; with `key`, of an object that holds the array."""
    wraps, distinct = _json_options(options)

    def items(values: tuple[Any, ...]) -> tuple[str]:
        if type(text := values[0]) is not str:
            return (write(text),)
        # `parse` says what is wrong with text that is not JSON.
        parse(text)
        return (write_as_written(parse_as_written(text)),)

    def finish(texts: list[str], values: tuple[Any, ...]) -> str:
        array = f"[{_joined(',', texts)}]"
        return f"{{{write(values[1])}:{array}}}" if wraps and values[1] is not None else array

    return _gather(context, distinct, _named("json:group", items), finish)


@GATHERING.aggregator("json:groupAsObject(j json, key string [, distinct constant bool]) -> object", grows=True)
@GATHERING.aggregator("json:groupAsObject(j json [, distinct constant bool]) -> object", grows=True)
def group_objects(context: Context, element: Expr, *options: Expr) -> Aggregator:
    """As `json:group`, but the result stays an object."""
    wraps, distinct = _json_options(options)
    return _gather(
        context,
        distinct,
        _named("json:groupAsObject", lambda row: (parse_storable(row[0]) if type(row[0]) is str else row[0],)),
        lambda items, values: {values[1]: items.copy()} if wraps and values[1] is not None else items.copy(),
    )


@GATHERING.aggregator("list:collect(x any [, distinct constant bool]) -> list", grows=True)
def collect_list(context: Context, element: Expr, distinct: Expr | None = None) -> Aggregator:
    """The values, nulls too, as they arrived."""
    if distinct and literal(distinct) and written_type(element).is_nested:
        return _distinct(context, lambda values: values[:1], _copy, lambda item: repr(canonical(item)))
    return _gather(context, distinct, lambda values: (printable(values[0], element.type),), _copy)


@GATHERING.aggregator("list:merge(l list [, distinct constant bool]) -> list", grows=True)
def merge_lists(context: Context, elements: Expr, distinct: Expr | None = None) -> Aggregator:
    """The lists, one after another."""
    return _gather(context, distinct, _named("list:merge", _elements), _copy)


@GATHERING.aggregator("unionSet(set list) -> list", grows=True)
def union(context: Context, elements: Expr) -> Aggregator:
    """The union of sets that `createSet` made."""
    return _distinct(context, _named("unionSet", _elements), _copy)


def _by_key(context: Context, name: str, pairs: Items) -> Aggregator:
    return _distinct(context, _named(name, pairs), lambda items, values: dict(items), lambda pair: repr(pair[0]))


@GATHERING.aggregator("map:collect(key scalar, value any) -> map", grows=True)
def collect_map(context: Context, key: Expr, value: Expr) -> Aggregator:
    """Each key with its latest value. A null key fails the row."""
    return _by_key(
        context,
        "map:collect",
        lambda values: [[as_key(printable(values[0], key.type)), printable(values[1], value.type)]],
    )


@GATHERING.aggregator("map:merge(m map) -> map", grows=True)
def merge_maps(context: Context, entries: Expr) -> Aggregator:
    """The maps as one, where each key has its latest value."""
    return _by_key(
        context, "map:merge", lambda values: [] if values[0] is None else list(map(list, as_map(values[0]).items()))
    )
