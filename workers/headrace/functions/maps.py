"""`map:`"""

from typing import Any

from headrace.errors import ProgramError
from headrace.functions.json_text import parse_storable, write
from headrace.functions.limits import check_scatter
from headrace.functions.objects import as_key, as_map, identity
from headrace.functions.registry import Registry
from headrace.plan.expressions import Expr

MAP = Registry(
    "map",
    "An edit gives a new map and leaves the old one as it was. Keys keep the order they were added in; a key is a "
    "string or a number, and a bool counts as its text. Anything but a map in a map's place fails the row.",
)
Map = dict[Any, Any]

MAP.function("clone(m map) -> map", "The same entries.")(as_map)
MAP.function("clear(m map) -> map", "An empty map.")(lambda m: {})
MAP.function("size(m map) -> int", "The number of entries.")(lambda m: len(as_map(m)))
MAP.function("isEmpty(m map) -> bool", "Whether it has no entry.")(lambda m: not as_map(m))
MAP.function("isMap(x any) -> bool", "Whether `x` is a map.")(lambda x: isinstance(x, dict))
MAP.function("keys(m map) -> list", "The keys.")(lambda m: list(as_map(m)))
MAP.function("values(m map) -> list", "The values.")(lambda m: list(as_map(m).values()))
MAP.function("toJSON(m map) -> string", "Compact JSON text.")(lambda m: write(as_map(m)))


def _check_pairs(*arguments: Expr) -> None:
    if len(arguments) % 2:
        raise ProgramError("the last key of `map:create` has no value", "write map:create(key, value, key, value, ...)")


@MAP.function("create([key any, value any, ...]) -> map", check=_check_pairs)
def create(*pairs: Any) -> Map:
    """A map of the pairs."""
    return dict(zip(map(as_key, pairs[::2]), pairs[1::2], strict=True))


@MAP.function("createFromJSON(s string) -> map", nulls="fail")
def from_json(text: str) -> Map:
    """Parses a JSON object."""
    return as_map(parse_storable(text))


@MAP.function("get(m map, key any [, fallback any]) -> object")
def get(entries: Any, key: Any, fallback: Any = None) -> Any:
    """The value of a key; if it is absent, `fallback` or null."""
    return as_map(entries)[as_key(key)] if contains_key(entries, key) else fallback


@MAP.function("containsKey(m map, key any) -> bool")
def contains_key(entries: Any, key: Any) -> bool:
    """Whether the key is there."""
    return (None if key is None else as_key(key)) in as_map(entries)


@MAP.function("containsValue(m map, value any) -> bool")
def contains_value(entries: Any, value: Any) -> bool:
    """Whether some key has the value."""
    return identity(value) in map(identity, as_map(entries).values())


@MAP.function("put(m map, key any, value any) -> map")
def put(entries: Any, key: Any, value: Any) -> Map:
    """Sets a key."""
    return {**as_map(entries), as_key(key): value}


@MAP.function("putIfAbsent(m map, key any, value any) -> map")
def put_if_absent(entries: Any, key: Any, value: Any) -> Any:
    """Sets a key that is absent or null."""
    return put(entries, key, value) if get(entries, key) is None else entries


@MAP.function("replace(m map, key any, value any) -> map")
def replace(entries: Any, key: Any, value: Any) -> Any:
    """Sets a key only if it is there."""
    return put(entries, key, value) if contains_key(entries, key) else entries


@MAP.function("remove(m map, key any, ...) -> map")
def remove(entries: Any, *keys: Any) -> Map:
    """Without the keys."""
    gone = {as_key(key) for key in keys if key is not None}
    return {key: value for key, value in as_map(entries).items() if key not in gone}


@MAP.function("putAll(to map, from map) -> map")
def put_all(entries: Any, others: Any) -> Map:
    """Sets every key of `from`."""
    return as_map(entries) | as_map(others)


@MAP.function("replaceAll(to map, from map) -> map")
def replace_all(entries: Any, others: Any) -> Map:
    """Sets those keys of `from` that `to` has."""
    replacements = as_map(others)
    return {key: replacements.get(key, value) for key, value in as_map(entries).items()}


@MAP.function("combineByKey(a map, b map, ...) -> map")
def combine_by_key(*maps: Any) -> Map:
    """Each key with a list of its value in each map, null where it is absent."""
    keys = dict.fromkeys(key for entries in maps for key in as_map(entries))
    return {key: [entries.get(key) for entries in maps] for key in keys}


@MAP.stream_function("tokenize(m map, ...) -> key object, value object")
def tokenize(*maps: Any) -> list[tuple[Any, Any]]:
    """An event for each key. With several maps, `value` is a list as in `map:combineByKey`."""
    entries = as_map(maps[0]) if len(maps) == 1 else combine_by_key(*maps)
    check_scatter(len(entries))
    return list(entries.items())
