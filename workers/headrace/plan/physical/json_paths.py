"""Folds constant JSON paths into the shape that a document is parsed to, once.

A document that does not fit its shape, such as one with a number in quotes, makes the `Fused` operator raise. The
`json:` functions then read it by their own rules.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Final

from headrace.plan.expressions import Call, Column, Constant, Expr, Type, walk
from headrace.plan.physical.conditions import rewrite
from headrace.plan.physical.operators import Filter
from headrace.plan.physical.steps import (
    ArrayShape,
    Fused,
    JsonMember,
    Let,
    ObjectShape,
    Parse,
    Scatter,
    ScatterElements,
    Shape,
    Step,
)

Path = tuple[str, ...]

_GETTERS: Final = {"json:getString", "json:getInt", "json:getLong", "json:getDouble", "json:getBool"}
_TOKENIZERS: Final = {"json:tokenize", "json:tokenizeAsObject"}
_NAMES_ONLY: Final = re.compile(r"(\$|[\w-]+)(\.[\w-]+){0,16}")


def fold_paths(fused: Fused) -> Fused:
    """Each document is folded whole or not at all."""
    shapes = _Shapes(fused)

    def member(call: Expr) -> Expr | None:
        return shapes.member(call.arguments, call.type) if isinstance(call, Call) and call.name in _GETTERS else None

    steps: list[Step] = []
    waiting = [variable for variable in fused.inputs if variable.index in shapes.parsed]
    for step in fused.steps:
        # As late as can be, so that a filter spares the work, but not inside a scatter.
        read = {part.index for expr in step.expressions if expr for part in walk(expr) if isinstance(part, Column)}
        due = [variable for variable in waiting if isinstance(step, Scatter) or variable.index in read]
        steps += [Parse(variable, shapes.parsed[variable.index]) for variable in due]
        waiting = [variable for variable in waiting if variable not in due]
        match step:
            case Filter():
                step = Filter(rewrite(step.condition, member))
            case Let():
                waiting += [step.variable] * (step.variable.index in shapes.parsed)
                step = replace(step, value=rewrite(step.value, member))
            case Scatter() if shapes.is_folded(step):
                array = shapes.member(step.call.arguments, Type.OBJECT)
                assert array
                step = ScatterElements(step.variables[0].index, array)
            case Scatter():
                waiting += [variable for variable in step.variables if variable.index in shapes.parsed]
                arguments = tuple(rewrite(argument, member) for argument in step.call.arguments)
                step = replace(step, call=replace(step.call, arguments=arguments))
        steps.append(step)
    return replace(fused, steps=tuple(steps))


def decoded_documents(fused: Fused) -> dict[int, ObjectShape]:
    """The input fields that are read only through their shapes, so that a source may decode them to those."""
    read = {part.index for expr in fused.expressions if expr for part in walk(expr) if isinstance(part, Column)}
    parses = (step for step in fused.steps if isinstance(step, Parse) and step.variable in fused.inputs)
    shapes = {step.variable.index: step.shape for step in parses if step.variable.index not in read}
    return {index: shape for index, shape in shapes.items() if isinstance(shape, ObjectShape)}


def members_read(parts: Sequence[Expr], position: int) -> ObjectShape | None:
    """The shape of a field, if these expressions and their parts read it through constant paths alone."""
    reads = list(_scalars(parts, position))
    shape = _merged(reads) if len(reads) == _uses(parts, position) else None
    return shape if isinstance(shape, ObjectShape) else None


def _uses(parts: Sequence[Expr], variable: int) -> int:
    return sum(isinstance(part, Column) and part.index == variable for part in parts)


def _scalars(parts: Sequence[Expr], variable: int) -> Iterator[tuple[Path, Shape]]:
    for part in parts:
        found = _path(part.arguments) if isinstance(part, Call) and part.name in _GETTERS else None
        if found and found[0] == variable:
            yield found[1], part.type


def _path(arguments: tuple[Expr, ...]) -> tuple[int, Path] | None:
    """The variable and the path, if the arguments are just those."""
    match arguments:
        case (Column(index=variable), Constant(value=str(text)), *rest) if _NAMES_ONLY.fullmatch(text) and all(
            isinstance(flag, Constant) and flag.value is True for flag in rest
        ):
            return variable, tuple(name for name in text.split(".") if name != "$")
    return None


class _Shapes:
    def __init__(self, fused: Fused) -> None:
        self._parts = [part for expr in fused.expressions if expr for part in walk(expr)]
        self._tokenizers = [step for step in fused.steps if isinstance(step, Scatter) and step.call.name in _TOKENIZERS]
        # The documents that are elements of another's array, and those that are parsed on their own.
        self._elements: dict[int, ObjectShape | ArrayShape] = {}
        self.parsed: dict[int, ObjectShape | ArrayShape] = {}
        for variable in sorted({part.index for part in self._parts if isinstance(part, Column)}):
            if variable not in self._elements and (shape := self._shape(variable)):
                self.parsed[variable] = shape
                self._note_elements(variable)

    def is_folded(self, scatter: Scatter) -> bool:
        return bool(scatter.variables) and scatter.variables[0].index in self._elements

    def member(self, arguments: tuple[Expr, ...], type: Type) -> JsonMember | None:
        variable, path = _path(arguments) or (-1, ())
        shape: Shape | None = self.parsed.get(variable) or self._elements.get(variable)
        if shape is None:
            return None
        places = []
        for name in path:
            assert isinstance(shape, ObjectShape)
            places.append([own for own, _ in shape.members].index(name))
            shape = shape.members[places[-1]][1]
        return JsonMember(variable, tuple(places), type=type)

    def _note_elements(self, variable: int) -> None:
        for element, _, shape in self._arrays(variable):
            self._elements[element] = shape.element
            self._note_elements(element)

    def _shape(self, variable: int) -> ObjectShape | ArrayShape | None:
        reads: list[tuple[Path, Shape]] = [(path, shape) for _, path, shape in self._arrays(variable)]
        shape = _merged([*reads, *_scalars(self._parts, variable)])
        return None if isinstance(shape, Type) else shape

    def _arrays(self, variable: int) -> Iterator[tuple[int, Path, ArrayShape]]:
        """The arrays whose elements are read only through paths, each with its elements' variable."""
        for step in self._tokenizers:
            if (found := _path(step.call.arguments)) and found[0] == variable:
                element = step.variables[0].index
                uses = _uses(self._parts, element)
                reads = [*_scalars(self._parts, element), *((path, shape) for _, path, shape in self._arrays(element))]
                if uses == len(reads) and isinstance(shape := _merged(reads), ObjectShape):
                    yield element, found[1], ArrayShape(shape)


def _merged(reads: list[tuple[Path, Shape]]) -> Shape | None:
    """None if there are none, or if one place is read in two ways."""
    if any(not path for path, _ in reads):
        return reads[0][1] if len(set(reads)) == 1 else None
    members = []
    for name in sorted({path[0] for path, _ in reads}):
        if (shape := _merged([(path[1:], shape) for path, shape in reads if path[0] == name])) is None:
            return None
        members.append((name, shape))
    return ObjectShape(tuple(members)) if members else None
