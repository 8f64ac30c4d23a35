"""What the writers of one view share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import nan
from typing import Any

from headrace.codegen.expressions import ExpressionWriter, Scope
from headrace.codegen.module import Code, Module
from headrace.operators.views.changes import thaw
from headrace.operators.views.tree import NULL_FIRST, NULL_LAST, PRESENT, inverted
from headrace.plan.expressions import Column, Expr, Type
from headrace.plan.views.circuit import SortKey
from headrace.plan.views.terms import is_scalar
from headrace.state.nan import NAN

# (error, row, weight, the name of the input that the row is from or None, whether it is late)
Fail = Callable[..., None]


@dataclass(frozen=True)
class ViewContext:
    module: Module
    expressions: ExpressionWriter
    about: str
    fail: Fail

    @contextmanager
    def function(self, stem: str, parameters: str) -> Iterator[tuple[Code, str]]:
        name = self.module.name(stem)
        with self.module.function(name, parameters, self.about) as code:
            yield code, name

    def quiet(self) -> "ViewContext":
        """For code that runs ahead of a feed, which will itself report the rows that fail."""
        return replace(self, fail=lambda *failure: None)

    def linked(self, name: str) -> Any:
        self.module.link()
        return self.module.namespace[name]

    def thawed(self, name: str, type: Type) -> str:
        if type in (Type.FLOAT, Type.DOUBLE):
            return f"({name} if {name} is not {self.module.bind(NAN, 'nan')} else {self.module.literal(nan)})"
        return name if is_scalar(type) else f"{self.module.helper(thaw)}({name})"

    def scope(self, *sides: tuple[Sequence[str], Sequence[Column]]) -> Scope:
        """For each feed, the names that its row is unpacked to."""
        known: dict[Expr, str] = {
            Column(side, at, type=column.type): self.thawed(name, column.type)
            for side, (names, row) in enumerate(sides)
            for at, (name, column) in enumerate(zip(names, row, strict=True))
        }
        return Scope(known=known)

    def order(self, keys: Iterable[SortKey], names: Sequence[str]) -> list[str]:
        """The parts of a rank."""
        parts: list[str] = []
        for key in keys:
            value = name = names[key.column.index]
            if key.descending:
                is_text = key.column.type in (Type.STRING, Type.BYTES)
                value = f"{self.module.helper(inverted)}({name})" if is_text else f"-{name}"
            place = NULL_FIRST if key.nulls_first else NULL_LAST
            parts += f"{place} if {name} is None else {PRESENT}", f"0 if {name} is None else {value}"
        return parts


def names_for(stem: str, row: Sequence[object]) -> list[str]:
    return [f"{stem}{at}" for at in range(len(row))]


def tuple_of(parts: Iterable[str]) -> str:
    texts = list(parts)
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"
