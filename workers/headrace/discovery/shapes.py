"""What a sample's values have in common, and the type that reads them all unchanged."""

import re
from collections import Counter
from typing import Any, Final

from headrace.discovery.numbers import Numbers
from headrace.discovery.source import is_member_name
from headrace.formats.json_text import number
from headrace.formats.records import MAX_NESTING
from headrace.functions import instants
from headrace.language.types import MAX_TYPE_DEPTH, Type

# An object whose members come and go is a map with data for keys, such as one by user.
_MOST_MEMBERS: Final = 500
_FEW_MEMBERS: Final = 30
_RARELY: Final = 0.1
_DAY: Final = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_ZONED: Final = re.compile(r".{16}.*(Z|UTC|[+-]\d\d)", re.IGNORECASE)
# Not 007 or +32, which are codes.
_PLAIN_NUMBER: Final = re.compile(r"(?!-0\Z)-?(0|[1-9][0-9]{0,80})(\.[0-9]{1,80})?([eE][+-]?[0-9]{1,3})?")
_KINDS: Final = {bool: "bool", str: "text", list: "array", dict: "object"}


def cell_value(text: str) -> Any:
    """What a CSV cell or an XML text would be in JSON."""
    if found := _PLAIN_NUMBER.fullmatch(word := text.strip()):
        return number(word) if found[2] or found[3] else int(word)
    return {"": None, "null": None, "true": True, "false": False}.get(word.lower(), word)


class Shape:
    """The values at one place in the records."""

    def __init__(self) -> None:
        self.count = 0
        # Nulls are of no kind.
        self.kinds: Counter[str] = Counter()
        self.numbers = Numbers()
        self.members: dict[str, Shape] = {}
        self.items: Shape | None = None
        # For each text: "date", "zoned" or "local" for a time, or else "".
        self.forms: set[str] = set()

    def add(self, value: Any, depth: int = 0) -> None:
        self.count += 1
        if value is None or depth > MAX_NESTING:
            return
        self.kinds[kind := _KINDS.get(type(value), "number")] += 1
        if kind == "number":
            self.numbers.add(value)
        elif kind == "text" and "" not in self.forms:
            self.forms.add(_form(value))
        elif kind == "array":
            self.items = self.items or Shape()
            for item in value:
                self.items.add(item, depth + 1)
        elif kind == "object":
            for name, member in value.items():
                (self.members.get(name) or self.members.setdefault(name, Shape())).add(member, depth + 1)

    def is_optional(self, member: str) -> bool:
        return self.members[member].count < self.kinds["object"]

    @property
    def fits_an_object(self) -> bool:
        inner = [*self.members.values(), *filter(None, [self.items])]
        return self.numbers.fit_an_object and all(shape.fits_an_object for shape in inner)

    @property
    def is_keyed_by_data(self) -> bool:
        names, seen = len(self.members), sum(member.count for member in self.members.values())
        return names > _MOST_MEMBERS or (names > _FEW_MEMBERS and seen < _RARELY * names * self.kinds["object"])

    def type(self, name: str, depth: int = 1) -> Type | None:
        """None if its numbers can only be kept as text, which JSON gives only to a whole column or a nested value."""
        kinds = set(self.kinds)
        if kinds == {"number"}:
            return self.numbers.type(name)
        if kinds == {"bool"}:
            return Type.BOOL
        if kinds == {"text"}:
            is_time = self.forms <= {"zoned", "local"}
            return Type.TIMESTAMP if is_time else Type.DATE if self.forms == {"date"} else Type.STRING
        if len(kinds) == 1 and depth < MAX_TYPE_DEPTH and (nested := self._nested_type(name, depth)):
            return nested
        if self.fits_an_object:
            return Type.OBJECT
        # A string takes a nested value as its JSON, with each number's own digits.
        return Type.STRING if kinds <= {"text", "array", "object"} else None

    def _nested_type(self, name: str, depth: int) -> Type | None:
        if self.items:
            element = self.items.type(name, depth + 1)
            return element and Type.array(element)
        if not self.members:
            return None
        if self.is_keyed_by_data or not all(map(is_member_name, self.members)):
            values = Shape()
            for member in self.members.values():
                values.absorb(member)
            element = values.type(name, depth + 1)
            return element and Type.map(element)
        members = [(own, member.type(own, depth + 1)) for own, member in self.members.items()]
        typed = [(own, type) for own, type in members if type]
        return Type.struct(typed) if len(typed) == len(members) else None

    def absorb(self, other: "Shape") -> None:
        self.count += other.count
        self.kinds += other.kinds
        self.forms |= other.forms
        self.numbers.absorb(other.numbers)
        if other.items:
            self.items = self.items or Shape()
            self.items.absorb(other.items)
        for name, member in other.members.items():
            self.members.setdefault(name, Shape()).absorb(member)

    def remark(self, name: str) -> str:
        """What its type does not tell."""
        if not self.kinds:
            return "always null"
        if len(self.kinds) > 1:
            return ", ".join(f"{kind} in {count:,}" for kind, count in self.kinds.most_common())
        if "number" in self.kinds and (unit := self.numbers.epoch_unit(name)):
            return f"epoch {unit}"
        return "has no zone, so it is read as UTC" if "local" in self.forms and "" not in self.forms else ""


def _form(text: str) -> str:
    if not _DAY.match(text):
        return ""
    try:
        instants.parse_timestamp(text)
    except (ValueError, OverflowError):
        return ""
    return "date" if _DAY.fullmatch(text) else "zoned" if _ZONED.match(text) else "local"
