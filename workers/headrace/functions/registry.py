"""Declares functions and aggregators: a decorator takes the signature, and the docstring goes in the manual.

Declare a name again for another form of it. A call takes the first form that its arguments fit. `check` gets the
argument expressions, and raises `ProgramError` for what a signature can't rule out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from headrace.errors import ProgramError, RowError
from headrace.functions.signature import Signature
from headrace.functions.values import printable
from headrace.plan.catalog import BoundAggregator, BoundStreamFunction, Catalog, Entry
from headrace.plan.expressions import Call, Constant, Expr, Type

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
    """The entries of one namespace. `nulls` is the rule for functions that state none of their own."""

    def __init__(self, namespace: str = "", doc: str = "", nulls: Nulls = "pass") -> None:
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
    ) -> Callable[[Declared], Declared]:
        """Declare a function of the arguments' values. With `clock`, the wall clock in ms comes before them."""
        signature = self._signature(text)

        def bind(function: Function, arguments: Sequence[Expr]) -> Expr:
            count = len(arguments) + clock
            return Call(
                signature.name,
                tuple(boxed(a) if signature.parameter(at).kind == "any" else a for at, a in enumerate(arguments)),
                guarded(signature.name, function, count, nulls or self.nulls),
                reads_clock=clock,
                repeatable=repeatable and not clock,
                type=signature.result_type(arguments),
            )

        return _declarer(self.functions, signature, doc, bind, check)

    def binder(self, text: str, doc: str = "") -> Callable[[Declared], Declared]:
        """Declare a function that depends on its arguments' types or constants: it maps expressions to one."""
        return _declarer(self.functions, self._signature(text), doc, _apply)

    def stream_function(
        self, text: str, doc: str = "", *, takes_row: bool = False, check: Function | None = None
    ) -> Callable[[Declared], Declared]:
        """Declare a function that gives a list of tuples, with the fields that follow the signature's arrow."""
        signature = self._signature(text, "#")

        def bind(function: Function, arguments: Sequence[Expr]) -> BoundStreamFunction:
            expand = guarded(signature.name, function, len(arguments) + takes_row, "pass")
            return BoundStreamFunction(signature.adds, expand, takes_row)

        return _declarer(self.stream_functions, signature, doc, bind, check)

    def aggregator(
        self, text: str, doc: str = "", *, grows: bool = False, check: Function | None = None
    ) -> Callable[[Declared], Declared]:
        """Declare what makes an `Aggregator` from a `Context` and the argument expressions."""
        signature = self._signature(text)

        def bind(build: Function, arguments: Sequence[Expr]) -> BoundAggregator:
            return BoundAggregator(signature.result_type(arguments), lambda context: build(context, *arguments), grows)

        return _declarer(self.aggregators, signature, doc, bind, check)

    def register(self, catalog: Catalog) -> None:
        catalog.functions.update({name: entry(forms) for name, forms in self.functions.items()})
        catalog.stream_functions.update({name: entry(forms) for name, forms in self.stream_functions.items()})
        catalog.aggregators.update({name: entry(forms) for name, forms in self.aggregators.items()})

    def _signature(self, text: str, mark: str = "") -> Signature:
        return Signature.parse(f"{mark}{self.namespace}:{text}" if self.namespace else mark + text)


def entry(forms: Sequence[Form[Bound]]) -> Entry[Bound]:
    name = forms[0].signature.name
    texts = [form.signature.text for form in forms]

    def bind(arguments: Sequence[Expr]) -> Bound:
        misfits = []
        for form in forms:
            if form.signature.takes(len(arguments)):
                try:
                    fitted = form.signature.fit(arguments)
                except ProgramError as misfit:
                    misfits.append(misfit)
                else:
                    form.signature.check_literals(fitted)
                    return form.bind(fitted)
        if len(misfits) == 1:
            raise misfits[0]
        given = ", ".join(argument.type.value for argument in arguments)
        raise ProgramError(f"`{name}` does not take ({given})", f"write {' or '.join(texts)}")

    docs = dict.fromkeys(" ".join(form.doc.split()) for form in forms if form.doc)
    return Entry(name, "\n".join(texts), " ".join(docs), bind)


def guarded(name: str, function: Function, count: int, nulls: Nulls) -> Function:
    """The function with its rule for nulls, and its name on its errors."""

    def on_null() -> None:
        if nulls == "fail":
            raise RowError(f"{name}: an argument is null", "test it with `is null`, or wrap it in default(x, ...)")

    def named(error: Exception) -> RowError:
        return RowError(f"{name}: {error}", getattr(error, "hint", None))

    checks = nulls != "pass"

    # Packing arguments into a tuple would cost as much as most functions do, so the usual count is written out.
    def one(a: Any) -> Any:
        try:
            if a is not None or not checks:
                return function(a)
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

    return one if count == 1 else many


def call(name: str, function: Function, arguments: Sequence[Expr], type: Type, nulls: Nulls = "null") -> Call:
    """What most binders return."""
    return Call(name, tuple(arguments), guarded(name, function, len(arguments), nulls), type=type)


def boxed(argument: Expr) -> Expr:
    """Inside an object or a text nothing marks a real as 32-bit, so a float goes there in its short form."""
    if argument.type is not Type.FLOAT:
        return argument
    if isinstance(argument, Constant):
        return Constant(printable(argument.value, Type.FLOAT), type=Type.DOUBLE)
    return Call("shorten", (argument,), lambda value: printable(value, Type.FLOAT), type=Type.DOUBLE)


def _apply(binder: Function, arguments: Sequence[Expr]) -> Expr:
    bound: Expr = binder(*arguments)
    return bound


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
