"""Declares functions and aggregators: a decorator takes the signature, and the docstring goes in the manual.

Declare a name again for another form of it. A call takes the first form that its arguments fit. `check` gets the
argument expressions, and raises `ProgramError` for what a signature can't rule out.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Generic, Literal, TypeVar

from headrace.errors import ProgramError, RowError
from headrace.functions import decimals
from headrace.functions.signature import Signature, kind_named
from headrace.functions.typed import to_object, to_python
from headrace.functions.values import printable
from headrace.plan.catalog import BoundAggregator, BoundStreamFunction, Catalog, Entry
from headrace.plan.coercion import unified, widened
from headrace.plan.expressions import NUMERIC, Call, Constant, Expr, Type

Function = Callable[..., Any]
Declared = TypeVar("Declared", bound=Function)
Bound = TypeVar("Bound")
# What a null argument does: fail the row, make the result null, or reach the function.
Nulls = Literal["fail", "null", "pass"]


@dataclass(frozen=True)
class Form(Generic[Bound]):
    signature: Signature
    doc: str
    bind: Callable[[Sequence[Expr]], Bound]


class Registry:
    """The entries of one namespace. `nulls` is the rule for functions that state none of their own.

    With `is_python` the functions are users' code, which takes a `Decimal` or a `datetime` for what a row holds.
    """

    def __init__(
        self, namespace: str = "", doc: str = "", nulls: Nulls = "pass", is_python: bool = False, title: str = ""
    ) -> None:
        # Its heading in the manual, where it has no namespace.
        self.title = title
        # For a function, its other names.
        self.aliases: dict[str, tuple[str, ...]] = {}
        self.is_python = is_python
        # For users' code, a digest of the module that holds it.
        self.module_digest = ""
        self.namespace = namespace
        self.doc = doc
        self.nulls = nulls
        self.functions: dict[str, list[Form[Expr]]] = {}
        self.stream_functions: dict[str, list[Form[BoundStreamFunction]]] = {}
        self.aggregators: dict[str, list[Form[BoundAggregator]]] = {}

    def function(
        self,
        text: str,
        doc: str = "",
        *,
        nulls: Nulls | None = None,
        clock: bool = False,
        repeatable: bool = True,
        check: Function | None = None,
        inline: str = "",
    ) -> Callable[[Declared], Declared]:
        """Declare a function of the arguments' values. With `clock`, the wall clock in ms comes before them."""
        signature = self._signature(text)

        def bind(function: Function, arguments: Sequence[Expr]) -> Expr:
            arguments = [boxed(a) if signature.parameter(at).kind == "any" else a for at, a in enumerate(arguments)]
            function, arguments = self._fed(function, signature, arguments)
            if signature.returns in ("float", "double"):
                function = _finite(function)
            return Call(
                signature.name,
                tuple(arguments),
                guarded(signature.name, function, len(arguments) + clock, nulls or self.nulls),
                reads_clock=clock,
                repeatable=repeatable and not clock,
                module_digest=self.module_digest,
                inline=inline,
                type=signature.result_type(arguments),
            )

        return _declarer(self.functions, signature, doc, bind, check)

    def binder(self, text: str, doc: str = "") -> Callable[[Declared], Declared]:
        """Declare a function that depends on its arguments' types or constants: it maps expressions to one."""
        return _declarer(self.functions, self._signature(text), doc, _apply)

    def stream_function(
        self,
        text: str,
        doc: str = "",
        *,
        takes_row: bool = False,
        has_effect: bool = False,
        check: Function | None = None,
    ) -> Callable[[Declared], Declared]:
        """Declare a function that gives a list of tuples, with the fields that follow the signature's arrow."""
        signature = self._signature(text, "#")

        def bind(function: Function, arguments: Sequence[Expr]) -> BoundStreamFunction:
            function, arguments = self._fed(function, signature, arguments)
            expand = guarded(signature.name, function, len(arguments) + takes_row, "pass")
            return BoundStreamFunction(
                signature.adds,
                expand,
                takes_row,
                has_effect=has_effect,
                arguments=tuple(arguments),
                module_digest=self.module_digest,
            )

        return _declarer(self.stream_functions, signature, doc, bind, check)

    def stream_binder(self, text: str, doc: str = "") -> Callable[[Declared], Declared]:
        """Declare a stream function whose fields depend on its arguments: it maps expressions to the bound function."""
        return _declarer(self.stream_functions, self._signature(text, "#"), doc, _apply)

    def aggregator(
        self,
        text: str,
        doc: str = "",
        *,
        grows: bool = False,
        check: Function | None = None,
        result_type: Callable[[Type], Type] | None = None,
    ) -> Callable[[Declared], Declared]:
        """Declare what makes an `Aggregator` from a `Context` and the argument expressions.

        `result_type` is for a result whose type follows from that of the first argument.
        """
        signature = self._signature(text)

        def bind(build: Function, arguments: Sequence[Expr]) -> BoundAggregator:
            returns = result_type(arguments[0].type) if result_type else signature.result_type(arguments)
            if signature.returns in ("string", "object", "list", "map") and not self.is_python:
                arguments = _as_objects(signature, arguments)
            return BoundAggregator(
                returns,
                lambda context: build(context, *arguments),
                grows,
                arguments=tuple(arguments),
                module_digest=self.module_digest,
            )

        return _declarer(self.aggregators, signature, doc, bind, check)

    def register(self, catalog: Catalog) -> None:
        for name, forms in self.functions.items():
            function = replace(entry(forms), aliases=self.aliases.get(name, ()))
            catalog.functions.update(dict.fromkeys([name, *function.aliases], function))
        catalog.stream_functions.update({name: entry(forms) for name, forms in self.stream_functions.items()})
        catalog.aggregators.update({name: entry(forms) for name, forms in self.aggregators.items()})

    def _fed(self, function: Function, signature: Signature, arguments: Sequence[Expr]) -> tuple[Function, list[Expr]]:
        if self.is_python:
            names = [signature.returns, *(argument.type.value for argument in arguments)]
            return taking_python(decimals.keeping_digits(function, names), arguments), list(arguments)
        return function, _as_objects(signature, arguments)

    def _signature(self, text: str, mark: str = "") -> Signature:
        return Signature.parse(f"{mark}{self.namespace}:{text}" if self.namespace else mark + text)


def entry(forms: Sequence[Form[Bound]]) -> Entry[Bound]:
    name = forms[0].signature.name
    texts = [form.signature.text for form in forms]

    def bind(arguments: Sequence[Expr]) -> Bound:
        misfits = []
        candidates = [form for form in forms if form.signature.takes(len(arguments))]
        for converts, form in product((False, True), candidates):
            try:
                fitted = form.signature.fit(_converted(form.signature, arguments) if converts else arguments)
            except ProgramError as misfit:
                misfits += [] if converts else [misfit]
            else:
                form.signature.check_literals(fitted)
                return form.bind(fitted)
        if len(misfits) == 1:
            raise misfits[0]
        given = ", ".join(argument.type.value for argument in arguments)
        raise ProgramError(f"`{name}` does not take ({given})", f"write {' or '.join(texts)}")

    docs = dict.fromkeys(" ".join(form.doc.split()) for form in forms if form.doc.strip())
    return Entry(name, "\n".join(texts), " ".join(docs), bind)


def _converted(signature: Signature, arguments: Sequence[Expr]) -> list[Expr]:
    """For a call that fits no form as written: the arguments in types that hold them and that the form may take."""
    kinds = [kind_named(signature.parameter(at).kind) for at in range(len(arguments))]
    results = list(arguments)
    shared = [at for at, kind in enumerate(kinds) if kind.shared]
    # In Siddhi's own functions, numbers of fixed width must match as written.
    if shared and (signature.name == "coalesce" or any(arguments[at].type not in NUMERIC for at in shared)):
        for at, value in zip(shared, unified([arguments[at] for at in shared]) or (), strict=False):
            results[at] = value
    for at, (kind, value) in enumerate(zip(kinds, results, strict=True)):
        wanted = kind.types[-1]
        if kind.accepts(value.type):
            continue
        if wanted is Type.OBJECT and value.type.is_nested:
            results[at] = as_object(value)
        elif value.type.is_decimal or wanted not in NUMERIC:
            results[at] = widened(value, wanted) or value
    return results


def _finite(function: Function) -> Function:
    def apply(*values: Any) -> Any:
        if (result := function(*values)) is None or math.isfinite(result):
            return result
        raise RowError("the result is too large for a double, or is not a number")

    return apply


def guarded(name: str, function: Function, count: int, nulls: Nulls) -> Function:
    """The function with its rule for nulls, and its name on its errors."""

    def on_null() -> None:
        if nulls == "fail":
            raise RowError(f"{name}: an argument is null", "test it with `is null`, or wrap it in default(x, ...)")

    def named(error: Exception) -> RowError:
        return RowError(f"{name}: {error}", getattr(error, "hint", None))

    checks = nulls != "pass"

    # Packing arguments into a tuple would cost as much as most functions do, so the usual counts are written out.
    def one(a: Any) -> Any:
        try:
            if a is not None or not checks:
                return function(a)
        except (RowError, ValueError, OverflowError) as error:
            raise named(error) from None
        return on_null()

    def two(a: Any, b: Any) -> Any:
        try:
            if (a is not None and b is not None) or not checks:
                return function(a, b)
        except (RowError, ValueError, OverflowError) as error:
            raise named(error) from None
        return on_null()

    def three(a: Any, b: Any, c: Any) -> Any:
        try:
            if (a is not None and b is not None and c is not None) or not checks:
                return function(a, b, c)
        except (RowError, ValueError, OverflowError) as error:
            raise named(error) from None
        return on_null()

    def many(*values: Any) -> Any:
        try:
            if not checks or None not in values:
                return function(*values)
        except (RowError, ValueError, OverflowError) as error:
            raise named(error) from None
        return on_null()

    by_count: dict[int, Function] = {1: one, 2: two, 3: three}
    return by_count.get(count, many)


def call(
    name: str, function: Function, arguments: Sequence[Expr], type: Type, nulls: Nulls = "null", inline: str = ""
) -> Call:
    """What most binders return."""
    return Call(name, tuple(arguments), guarded(name, function, len(arguments), nulls), inline=inline, type=type)


def _needs_type(type: Type) -> bool:
    """Whether a row's value of this type would be misread without the type."""
    return type.kind in ("decimal", "interval") or type.is_nested or type in (Type.TIMESTAMP, Type.DATE)


def as_object(argument: Expr) -> Expr:
    return call("object", partial(to_object, type=argument.type), [argument], Type.OBJECT)


def written_type(argument: Expr) -> Type:
    """The type that an argument had before `as_object`."""
    match argument:
        case Call(name="object", arguments=[inner], type=Type.OBJECT):
            return inner.type
    return argument.type


def _as_objects(signature: Signature, arguments: Sequence[Expr]) -> list[Expr]:
    """A function that takes any value knows only what an object can hold."""
    return [
        as_object(argument)
        if signature.parameter(at).kind in ("any", "scalar") and _needs_type(argument.type)
        else argument
        for at, argument in enumerate(arguments)
    ]


def taking_python(function: Function, arguments: Sequence[Expr]) -> Function:
    """A function of Python's values, as one of a row's."""
    types = [argument.type if _needs_type(argument.type) else Type.OBJECT for argument in arguments]
    if not any(map(_needs_type, types)):
        return function
    return lambda *values: function(*map(to_python, values, types))


def boxed(argument: Expr) -> Expr:
    """Inside an object or a text nothing marks a real as 32-bit, so a float goes there in its short form."""
    if argument.type is not Type.FLOAT:
        return argument
    if isinstance(argument, Constant):
        return Constant(printable(argument.value, Type.FLOAT), type=Type.DOUBLE)
    return Call("shorten", (argument,), lambda value: printable(value, Type.FLOAT), type=Type.DOUBLE)


def _apply(binder: Function, arguments: Sequence[Expr]) -> Any:
    return binder(*arguments)


def _declarer(
    forms: dict[str, list[Form[Bound]]],
    signature: Signature,
    doc: str,
    bind: Callable[[Function, Sequence[Expr]], Bound],
    check: Function | None = None,
) -> Callable[[Declared], Declared]:
    def declare(function: Declared) -> Declared:
        def check_and_bind(arguments: Sequence[Expr]) -> Bound:
            if check:
                check(*arguments)
            return bind(function, arguments)

        form = Form(signature, doc or function.__doc__ or "", check_and_bind)
        forms.setdefault(signature.name, []).append(form)
        return function

    return declare
