"""What a schema says of the properties that a record leaves out."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from referencing.exceptions import Unresolvable

# A schema, and what resolves its references.
Part = tuple[Any, Any]


class Place:
    """The schemas that hold for one place in a document. Inner places may be endless, so they are found on demand."""

    def __init__(self, parts: Sequence[Part], known: "dict[tuple[int, ...], Place]") -> None:
        self._parts, self._known = parts, known
        self._default = [schema["default"] for schema, _ in parts if "default" in schema][:1]

    @classmethod
    def of(cls, parts: Iterable[Part], known: "dict[tuple[int, ...], Place]") -> "Place":
        found: dict[int, Part] = {}
        for schema, resolver in parts:
            _gather(schema, resolver, found)
        return known.setdefault(tuple(found), cls(list(found.values()), known))

    @cached_property
    def properties(self) -> dict[str, "Place"]:
        parts: dict[str, list[Part]] = {}
        for schema, resolver in self._parts:
            if type(stated := schema.get("properties")) is dict:
                for name, own in stated.items():
                    parts.setdefault(name, []).append((own, resolver))
        return {name: Place.of(own, self._known) for name, own in parts.items()}

    @cached_property
    def _items(self) -> "Place":
        # With `prefixItems`, `items` holds only for the later ones.
        return self._under("items", unless="prefixItems")

    @cached_property
    def _others(self) -> "Place":
        return self._under("additionalProperties", unless="patternProperties")

    def _under(self, keyword: str, unless: str) -> "Place":
        return Place.of(
            [(own.get(keyword), resolver) for own, resolver in self._parts if unless not in own], self._known
        )

    def has(self, enclosing: Sequence[str | int], names: Sequence[str | int]) -> bool:
        """Whether the names lead to a property, from the events at `enclosing`."""
        place: Place | None = self
        for step in enclosing:
            place = place and (place._items if isinstance(step, int) else place.properties.get(step))
        if place and not place.properties:
            place = place._items
        for name in names:
            place = place.properties.get(name) if place and isinstance(name, str) else None
        return place is not None

    def filled(self, value: Any, unwraps: bool, defaulted: tuple["Place", ...] = ()) -> Any:
        """A copy with the defaults. `defaulted` ends the filling of a default that holds its own schema."""
        if not self._parts:
            return value
        if type(value) is list:
            return [self._items.filled(item, unwraps, defaulted) for item in value]
        if type(value) is not dict:
            return value
        if unwraps and self.is_wrapped(value):
            return {"event": self.filled(value["event"], unwraps, defaulted)}
        places = self.properties
        found = {name: places.get(name, self._others).filled(held, unwraps, defaulted) for name, held in value.items()}
        for name, place in places.items():
            if place._default and name not in value and place not in defaulted:
                found[name] = place.filled(place._default[0], unwraps, (*defaulted, place))
        return found

    def is_wrapped(self, value: Any) -> bool:
        """Whether it is `{"event": {...}}`, and the schema describes what is inside."""
        is_wrapper = type(value) is dict and len(value) == 1 and type(value.get("event")) is dict
        return is_wrapper and bool(self.properties) and "event" not in self.properties


def is_null(schema: Any) -> bool:
    """Confluent's serializer for Java gives such a branch a title."""
    return type(schema) is dict and schema.get("type") in ("null", ["null"])


def _gather(schema: Any, resolver: Any, found: dict[int, Part]) -> None:
    """Through references, `allOf`, and a choice between null and one other type. The nearest comes first."""
    if type(schema) is not dict or id(schema) in found:
        return
    found[id(schema)] = schema, resolver
    if type(schema.get("$ref")) is str:
        # The check reports one that leads nowhere, for a record that has the property.
        with suppress(Unresolvable, ValueError):
            referred = resolver.lookup(schema["$ref"])
            _gather(referred.contents, referred.resolver, found)
    for keyword in ("allOf", "oneOf", "anyOf"):
        if type(listed := schema.get(keyword)) is list:
            others = [one for one in listed if not is_null(one)]
            for one in others if keyword == "allOf" or len(others) == 1 else ():
                _gather(one, resolver, found)
