"""Typed expressions as Python expressions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

from headrace.codegen.module import Module
from headrace.errors import RowError
from headrace.functions import arithmetic, decimals, instants, values
from headrace.language.types import MAX_PRECISION
from headrace.operators.contracts import Compiled
from headrace.plan.distribute.traits import is_repeatable
from headrace.plan.expressions import (
    AggregateValue,
    Arithmetic,
    Call,
    Choice,
    Column,
    Comparison,
    Constant,
    Expr,
    InTable,
    IsNull,
    Logical,
    Member,
    Not,
    OutputColumn,
    StepColumn,
    TableColumn,
    Timestamp,
    Type,
    children,
    compared,
)
from headrace.plan.expressions import can_raise as can_raise
from headrace.rows import Key, Row

_OPPOSITES = {"==": "!=", "!=": "=="}
_RANGES = {
    **values.BOUNDS,
    Type.INTERVAL: values.BOUNDS[Type.LONG],
    Type.TIMESTAMP: (instants.MIN_US, instants.MAX_US),
    Type.DATE: (instants.MIN_DAY, instants.MAX_DAY),
}
_LONGEST_QUOTE = 80
# Python compares numbers up to this size with no call.
_SMALL = 2**30 - 1
# A longer chain of operators becomes a flat series of steps, because Python limits the nesting of brackets.
NESTED_OPERATIONS = 4


@dataclass(frozen=True)
class Scope:
    """The Python text for what an expression can refer to. `key` is always at hand too."""

    rows: tuple[str, ...] = ("row",)
    time: str = "row[-1]"
    steps: str = "steps"
    output: str = "out"
    tables: Mapping[str, str] = field(default_factory=dict)
    # Values that are computed already, such as the selector's aggregates.
    known: Mapping[Expr, str] = field(default_factory=dict)

    def with_table(self, table: str, row: str) -> "Scope":
        return replace(self, tables={**self.tables, table: row})


ROW = Scope()


def row_time(field_count: int) -> str:
    """Text for the time of a `row` that has just these fields. A negative index takes Python several times as long."""
    return f"row[{field_count}]"


# (table, condition, scope) -> text for at least those rows of the table that satisfy the condition
TableSearch = Callable[[str, Expr, Scope], str]


def never_null(expr: Expr) -> bool:
    while isinstance(expr, Choice) and never_null(expr.then):
        expr = expr.otherwise
    if isinstance(expr, Comparison | Logical | Not):
        return all(map(never_null, children(expr)))
    return expr.value is not None if isinstance(expr, Constant) else isinstance(expr, IsNull | InTable)


def pick(rows: Sequence[Row], position: int, index: int) -> Any:
    return rows[position][index] if -len(rows) <= position < len(rows) else None


def column(rows: Sequence[Row], index: int) -> list[Any]:
    return [row[index] for row in rows]


def exists(rows: Iterable[Row], condition: Callable[[Row], Any]) -> bool:
    return any(map(condition, rows))


class ExpressionWriter:
    """What it returns binds tightly enough to stand as an operand."""

    def __init__(
        self,
        module: Module,
        search: TableSearch | None = None,
        function_of: Callable[[Call], Callable[..., Any]] = attrgetter("function"),
    ) -> None:
        self._function_of = function_of
        self._module = module
        self._search = search

    def value(self, expr: Expr, scope: Scope = ROW) -> str:
        if scope.known and (known := scope.known.get(expr)):
            return known
        match expr:
            case Constant():
                return self._module.literal(expr.value)
            case Column():
                return f"{scope.rows[expr.side]}[{expr.index}]"
            case Timestamp():
                return scope.time if expr.side is None else f"{scope.rows[expr.side]}[-1]"
            case StepColumn(position=None):
                return f"{self._module.helper(column)}({scope.steps}[{expr.step}], {expr.index})"
            case StepColumn():
                return f"{self._module.helper(pick)}({scope.steps}[{expr.step}], {expr.position}, {expr.index})"
            case OutputColumn():
                return f"{scope.output}[{expr.index}]"
            case TableColumn():
                return f"{scope.tables[expr.table]}[{expr.index}]"
            case AggregateValue():
                return f"aggregates[{expr.index}]"
            case Arithmetic():
                return self._arithmetic(expr, scope)
            case Comparison():
                return self._comparison(expr, scope)
            case Logical():
                return self._logical(expr, scope)
            case Not():
                nulls: list[str] = []
                return _unless(nulls, f"(not {self._operand(expr.operand, scope, nulls)})")
            case Member():
                nulls = []
                return _unless(nulls, f"{self._operand(expr.operand, scope, nulls)}[{expr.index}]")
            case IsNull(operand=Constant(value=constant)):
                return str(constant is None)
            case IsNull():
                return f"({self.value(expr.operand, scope)} is None)"
            case Choice():
                return self._choice(expr, scope)
            case InTable():
                assert self._search
                row = self._module.name("found")
                condition = self.test(expr.condition, scope.with_table(expr.table, row))
                rows = self._search(expr.table, expr.condition, scope)
                return f"{self._module.helper(exists)}({rows}, lambda {row}: {condition})"
            case Call(inline=template) if template and not can_raise(*expr.arguments[1:]):
                return self._inlined(expr, scope)
            case Call():
                arguments = ["wall_clock_ms()"] * expr.reads_clock + [self.value(a, scope) for a in expr.arguments]
                return f"{self._module.bind(self._function_of(expr), 'function')}({', '.join(arguments)})"
        raise AssertionError(f"no code for {type(expr).__name__}")

    def test(self, expr: Expr, scope: Scope = ROW, holds: bool = True) -> str:
        """Text that is true if the condition is, or with `holds` false if it is false. Null is neither.

        This is cheaper than `value`, which must tell null from false.
        """
        match None if scope.known and expr in scope.known else expr:
            case Not(operand=operand):
                return self.test(operand, scope, not holds)
            case Logical(operator=operator) as logical:
                joiner = " and " if (operator == "and") == holds else " or "
                return f"({joiner.join(self.test(operand, scope, holds) for operand in _operands(logical))})"
            case IsNull(operand=operand) if not isinstance(operand, Constant):
                return f"({self.value(operand, scope)} is {'' if holds else 'not '}None)"
            case Comparison() as comparison:
                left, right = compared(comparison)
                if (comparison.operator if holds else _OPPOSITES.get(comparison.operator)) == "==":
                    if never_null(left) or never_null(right):
                        return f"({self.value(left, scope)} == {self.value(right, scope)})"
                    if all(isinstance(side, Column | TableColumn) for side in (left, right)) and self._is_plain(left):
                        return f"({self.value(left, scope)} == {self.value(right, scope)} is not None)"
                if holds:
                    nulls: list[str] = []
                    first, second = (self._operand(side, scope, nulls) for side in (left, right))
                    passes = [f"not {null}" for null in nulls]
                    return f"({' and '.join([*passes, self._compare(comparison, first, second)])})"
        return self.value(expr, scope) if holds else f"({self.value(expr, scope)} is False)"

    def name(self, exprs: Sequence[Expr], scope: Scope = ROW) -> str:
        """The values as the name of a group or bucket: a scalar for one, a tuple for several."""
        parts = []
        for expr in exprs:
            namer, text = arithmetic.namer_of(expr.type), self.value(expr, scope)
            parts.append(f"{self._module.helper(namer)}({text})" if namer else text)
        return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"

    def key(self, expr: Expr, scope: Scope = ROW) -> str:
        """The value as a `Key`."""
        text = self.value(expr, scope)
        if expr.type is Type.STRING:
            return text
        if expr.type.is_nested:
            return self.name([expr], scope)
        value = self._module.name("t")
        to_text = "str" if expr.type in values.BOUNDS else self._module.bind(values.text_writer(expr.type), "to_text")
        # Adding zero makes -0.0 read as 0.0, which it equals.
        unsigned = f"{value} + 0.0" if expr.type in values.REALS else value
        return f"(None if ({value} := {text}) is None else {to_text}({unsigned}))"

    def compiled(self, text: str) -> Compiled:
        """An expression's text as a function that an operator can call."""
        name = self._module.name("expression")
        with self._module.function(name, "key, row, steps=(), aggregates=()") as code:
            code.line(f"return {text}")
        self._module.link()
        function: Compiled = self._module.namespace[name]
        return function

    def _operand(self, expr: Expr, scope: Scope, nulls: list[str], text: str | None = None) -> str:
        """Text for a value that is not null, given that none of the tests added to `nulls` held."""
        text = text or self.value(expr, scope)
        if never_null(expr) and not can_raise(expr):
            return text
        if text.isidentifier() and not isinstance(expr, Constant) and text not in ("None", "True", "False"):
            nulls.append(f"{text} is None")
            return text
        name = self._module.name("t")
        nulls.append(f"({name} := {text}) is None")
        return name

    def _inlined(self, call: Call, scope: Scope) -> str:
        nulls: list[str] = []
        operands = [self._operand(argument, scope, nulls) for argument in call.arguments]
        operands = [text if text.isidentifier() else f"({text})" for text in operands]
        function = self._module.bind(call.function, "function") if "{call}" in call.inline else ""
        text = call.inline.format(*operands, t=self._module.name("t"), call=f"{function}({', '.join(operands)})")
        return _unless(nulls, f"({text})")

    def _comparison(self, expr: Comparison, scope: Scope) -> str:
        nulls: list[str] = []
        left, right = (self._operand(side, scope, nulls) for side in compared(expr))
        return _unless(nulls, f"({self._compare(expr, left, right)})")

    def _is_plain(self, value: Expr) -> bool:
        """Whether Python's own operators compare it rightly."""
        return True

    def _compare(self, expr: Comparison, left: str, right: str) -> str:
        """Of two operands that are not null."""
        return f"{left} {expr.operator} {right}"

    def _logical(self, expr: Logical, scope: Scope) -> str:
        """One false operand decides an `and`, and one true an `or`. Failing that, a null makes the result null."""
        decisive = expr.operator == "or"
        texts = {self._module.name("t"): self.value(operand, scope) for operand in _operands(expr)}
        decided = " or ".join(f"({name} := {text}) is {decisive}" for name, text in texts.items())
        return f"({decisive} if {decided} else {_unless([f'{name} is None' for name in texts], str(not decisive))})"

    def _choice(self, expr: Choice, scope: Scope) -> str:
        branches = []
        rest: Expr = expr
        while isinstance(rest, Choice):
            test_scope = scope
            if (tested := _call_tested(rest.condition)) and tested not in scope.known:
                # As in `CASE lower(x) WHEN ...`, whose later branches test the same value.
                name = self._module.name("t")
                test_scope = replace(scope, known={**scope.known, tested: f"({name} := {self.value(tested, scope)})"})
                scope = replace(scope, known={**scope.known, tested: name})
            branches.append(f"{self.value(rest.then, scope)} if {self.test(rest.condition, test_scope)} else ")
            rest = rest.otherwise
        return f"({''.join(branches)}{self.value(rest, scope)})"

    def _arithmetic(self, expr: Arithmetic, scope: Scope) -> str:
        chain = [expr]
        while isinstance(left := chain[-1].left, Arithmetic) and left not in scope.known:
            chain.append(left)
        chain.reverse()
        if len(chain) <= NESTED_OPERATIONS:
            return self._operations(chain, scope, None)
        result = self._module.name("t")
        starts = range(0, len(chain), NESTED_OPERATIONS)
        steps = [self._operations(chain[at : at + NESTED_OPERATIONS], scope, result if at else None) for at in starts]
        return f"({', '.join(f'({result} := {step})' for step in steps)})[-1]"

    def _operations(self, chain: Sequence[Arithmetic], scope: Scope, first: str | None) -> str:
        """Each is the left operand of the next. All tests for null come first."""
        nulls: list[str] = []
        result = self._operand(chain[0].left, scope, nulls, first)
        operands = [result]
        for link in chain:
            operands.append(self._operand(link.right, scope, nulls))
            result = self._operation(link, result, operands[-1], nulls)
        last = chain[-1]
        if last.type in values.REALS:
            # Infinity and NaN last through every later step, so one test at the end finds them.
            value = self._module.name("t")
            otherwise = self._not_finite(last, value, operands)
            result = f"({value} if ({value} := {result}) - {value} == 0.0 else {otherwise})"
        return _unless(nulls, result)

    def _not_finite(self, expr: Arithmetic, result: str, operands: list[str]) -> str:
        """Text for what becomes of a result that is NaN or infinite."""
        return self._failure(expr)

    def _operation(self, expr: Arithmetic, left: str, right: str, nulls: list[str]) -> str:
        helper, operator = self._module.helper, expr.operator
        constant = expr.right.value if isinstance(expr.right, Constant) else None
        if operator in "/%" and not constant:
            divisor = right if right.isidentifier() else self._module.name("t")
            nulls.append(f"not {right}" if divisor == right else f"not ({divisor} := {right})")
            right = divisor
        if expr.type not in values.REALS:
            if operator in "/%" and isinstance(constant, int) and constant > 0:
                value, rest = self._module.name("t"), f"{operator.replace('/', '//')} {right}"
                return f"({value} {rest} if ({value} := {left}) >= 0 else -(-{value} {rest}))"
            if operator == "%":
                return f"{helper(arithmetic.remainder_of_integers)}({left}, {right})"
            divided = f"{helper(arithmetic.divide_integers)}({left}, {right})"
            return self._in_range(divided if operator == "/" else f"({left} {operator} {right})", expr)
        if expr.type is Type.FLOAT:
            left, right = (
                text if side.type is Type.FLOAT else f"{helper(values.to_float32)}({text})"
                for side, text in ((expr.left, left), (expr.right, right))
            )
        remainder = f"{helper(arithmetic.remainder_of_reals)}({left}, {right})"
        result = remainder if operator == "%" else f"({left} {operator} {right})"
        return f"{helper(values.to_float32)}({result})" if expr.type is Type.FLOAT else result

    def _in_range(self, text: str, expr: Arithmetic) -> str:
        """The checker gives a decimal result room for every digit, unless that takes more than 38."""
        if expr.type in _RANGES:
            low, high = _RANGES[expr.type]
        elif expr.type.precision == MAX_PRECISION or (expr.type.is_decimal and isinstance(expr.left, Constant)):
            low, high = -decimals.largest(expr.type), decimals.largest(expr.type)
        else:
            return text
        value = self._module.name("t")
        fits = f"{low} <= ({value} := {text}) <= {high}"
        if expr.type is Type.INT:
            fits = f"(({value} := {text}) < {_SMALL} and {value} > -{_SMALL}) or {low} <= {value} <= {high}"
        return f"({value} if {fits} else {self._failure(expr)})"

    def _failure(self, expr: Arithmetic) -> str:
        written = " ".join(expr.span.text[expr.span.start : expr.span.end].split()) if expr.span else expr.operator
        message = f"the result of `{written[-_LONGEST_QUOTE:]}` does not fit the type {expr.type.value}"
        return f"{self._module.helper(arithmetic.does_not_fit)}({self._module.literal(message)})"


def _call_tested(condition: Expr) -> Expr | None:
    """The call that a condition compares with a constant, if it would give the same again."""
    if isinstance(condition, Comparison) and condition.operator == "==":
        left, right = compared(condition)
        if isinstance(left, Call) and is_repeatable(left) and isinstance(right, Constant) and right.value is not None:
            return left
    return None


def _unless(nulls: Sequence[str], text: str) -> str:
    return f"(None if {' or '.join(nulls)} else {text})" if nulls else text


def _operands(expr: Logical) -> list[Expr]:
    """Of a whole run of `and`, or of `or`."""
    sides = expr.left, expr.right
    runs = (
        _operands(side) if isinstance(side, Logical) and side.operator == expr.operator else [side] for side in sides
    )
    return [operand for run in runs for operand in run]


def compile_key(expr: Expr) -> Callable[[Row], Key]:
    """What a row is routed by. A row whose key can't be computed goes with the null keys, and fails in its task."""
    module = Module()
    text = ExpressionWriter(module).key(expr)
    with module.function("key_of", "row") as code:
        with code.block("try"):
            code.line(f"return {text}")
        with code.block("except Exception"):
            code.line("return None")
    module.link()
    key_of: Callable[[Row], Key] = module.namespace["key_of"]
    return key_of


def compile_filter(condition: Expr) -> Callable[[Sequence[Any]], list[int]]:
    """Gives the positions of all chunks but the single rows that are known not to meet the condition."""
    module = Module()
    test = ExpressionWriter(module).test(condition)
    with module.function("kept_of", "chunks") as code:
        code.line("kept = []")
        with code.block("for at, row in enumerate(chunks)"):
            with code.block("try"), code.block(f"if type(row) is list or {test}"):
                code.line("kept.append(at)")
            with code.block("except Exception"):
                code.line("kept.append(at)")
        code.line("return kept")
    module.link()
    kept_of: Callable[[Sequence[Any]], list[int]] = module.namespace["kept_of"]
    return kept_of


def describe(error: BaseException) -> str:
    return error.message if isinstance(error, RowError) else f"{type(error).__name__}: {error}"


def describe_with_cure(error: BaseException) -> str:
    return error.in_a_line if isinstance(error, RowError) else describe(error)
