"""Gives an expression its type, and resolves the names in it."""

from __future__ import annotations

import struct
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from headrace.errors import ProgramError, did_you_mean
from headrace.language import tree
from headrace.language.build_calls import AS_JSON, JSON_READERS, ROW
from headrace.language.build_expressions import starts_with_not
from headrace.language.window_spellings import window_hint
from headrace.plan import expressions as typed
from headrace.plan import model
from headrace.plan.catalog import Entry
from headrace.plan.check import operators, suspects, unsupported
from headrace.plan.check.context import Context, entry_named
from headrace.plan.check.hints import a, located
from headrace.plan.check.json_text import JsonText
from headrace.plan.check.object_texts import AS_TEXT, own_type, refuse_comparing_texts
from headrace.plan.check.scope import Scope
from headrace.plan.check.sql_aggregates import Request, aggregate_named, row_key
from headrace.plan.clocks import clock_of, on_clock
from headrace.plan.coercion import adopted, unified
from headrace.plan.expressions import Constant, Expr, Type

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_TIMES = ("timestamp", "date", "interval")
# SQL calls these with no brackets.
_CLOCKS = ("current_timestamp", "current_date")


@dataclass
class Aggregates:
    """Collects the aggregator calls of a selector or an expression window. Their arguments see `scope`."""

    scope: Scope
    calls: dict[model.AggregateCall, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Typer:
    context: Context
    scope: Scope
    # None where aggregators are not allowed.
    aggregates: Aggregates | None = None

    @property
    def json(self) -> JsonText:
        return JsonText(self.context.catalog)

    def value(self, node: tree.Expression) -> Expr:
        match node:
            case tree.Constant():
                suspects.refuse_quoted_field(node, self.scope)
                return self._constant(node)
            case tree.Field(name=name, owner=None) if name.lower() in _CLOCKS and not self.scope.has(name):
                return self._call(tree.Call(node.span, tree.Name(node.span, name), ()))
            case tree.Field():
                return self.scope.field(node)
            case tree.Access(part=tree.Name() as member):
                return operators.member(self.value(node.value), member.text, node.span)
            case tree.Access(part=index):
                assert not isinstance(index, tree.Name)
                return operators.subscript(self.value(node.value), self._argument(index), node.span)
            case tree.Call() if node.name.text == ROW:
                return row_key(self.arguments(node))
            case tree.Call() if node.name.text == AS_JSON:
                return self.json.as_json(self.value(node.arguments[0]))
            case tree.Call() if node.name.text in JSON_READERS:
                with located(node.span, "put JSON text or an object before the arrow"):
                    part = self.json.read_directly(JSON_READERS[node.name.text], *self.arguments(node))
                return replace(part, span=node.span)
            case tree.Call():
                return self._call(node)
            case tree.Binary(operator="and" | "or" as logical):
                left, right = self._operand(node.left, logical), self._operand(node.right, logical)
                return typed.Logical(logical, left, right, type=Type.BOOL, span=node.span)
            case tree.Binary():
                return self._binary(node)
            case tree.Unary():
                return self._unary(node)
            case tree.Like():
                with located(node.span):
                    return self.context.catalog.functions["like"].bind(
                        [self.value(node.text), self.value(node.pattern)]
                    )
            case tree.Choice():
                return self._choice(node)
            case tree.InTable():
                view, label = self.context.views.get(node.table.text), node.table.text
                table = self.context.rows_of(view) if view else self.context.table(node.table)
                inner = replace(self, scope=self.scope.with_table(table, label))
                if isinstance(node.condition, tree.Field) and inner.value(node.condition).type != Type.BOOL:
                    hint = f"write a comparison, as in `({label}.key == {node.condition.name}) in {label}`"
                    raise ProgramError("`in` takes a condition on the table's row", hint, node.condition.span)
                suspects.refuse_not_before_in(node)
                condition = inner.condition(node.condition, "`in`")
                suspects.refuse_ignored_table(table, node.condition, condition, label)
                return typed.InTable(table.name, condition, type=Type.BOOL, span=node.span)
            case tree.PickedEvent():
                if item := self.scope.nested(node):
                    return item
                hint = f"add a field, as in `{node.owner}[0].price`; to look inside a list, use `list:get`"
                raise ProgramError("expected a value here, not an event", hint, node.span)

    def condition(self, node: tree.Expression, place: str) -> Expr:
        value = adopted(self.value(node), Type.BOOL)
        if value.type != Type.BOOL:
            raise ProgramError(f"{place} needs a bool, but this is {a(value.type)}", "compare it to a value", node.span)
        return value

    def arguments(self, call: tree.Call) -> tuple[Expr, ...]:
        if call.on_all:
            return tuple(value for _, value in self.scope.everything())
        # Beside a field, text in double quotes is a path, a key or a label. Alone, it is more likely meant as a field.
        alone = all(isinstance(argument, tree.Constant) for argument in call.arguments)
        return tuple(map(self.value if alone else self._argument, call.arguments))

    def _argument(self, node: tree.Expression) -> Expr:
        return self._constant(node) if isinstance(node, tree.Constant) else self.value(node)

    def _constant(self, node: tree.Constant) -> Expr:
        if node.type == "null":
            if self.scope.has("null"):
                return self.scope.field(tree.Field(node.span, "null"))
            return Constant(None, type=Type.OBJECT, span=node.span)
        if node.type == "long" and node.value == 2**63:
            raise ProgramError("this number is too large for a long", "write it as a double, with `.0`", node.span)
        value = struct.unpack("f", struct.pack("f", node.value))[0] if node.type == "float" else node.value
        return Constant(value, type=Type(node.type), span=node.span)

    def _operand(self, node: tree.Expression, operator: str) -> Expr:
        return self.condition(node, f"`{operator}`")

    def _binary(self, node: tree.Binary) -> Expr:
        operator: Any = node.operator
        first, second = node.left, node.right
        # Between two bools, Siddhi's reading of `not a = b` gives what SQL's does, and names stored state.
        if isinstance(first, tree.Unary) and starts_with_not(node.span, first) and self.value(second).type != Type.BOOL:
            inner = replace(node, left=first.operand, span=replace(node.span, start=first.operand.span.start))
            return typed.Not(self._binary(inner), type=Type.BOOL, span=node.span)
        if isinstance(second, tree.Call) and (operator, second.name.text.lower()) in (("==", "any"), ("!=", "all")):
            found = self._call(tree.Call(node.span, tree.Name(node.span, "list_contains"), (*second.arguments, first)))
            if isinstance(found, typed.Call):
                found = replace(found, name="= any", function=_equals_any)
            return found if operator == "==" else typed.Not(found, type=Type.BOOL, span=node.span)
        left, right = self.value(first), self.value(second)
        if operator not in _COMPARISONS:
            if left.type.kind in _TIMES or right.type.kind in _TIMES:
                with located(node.span):
                    return replace(self.context.catalog.time_arithmetic(operator, left, right), span=node.span)
            return operators.arithmetic(operator, left, right, node.span)
        comparison = operators.comparison(operator, left, right, node.span)
        suspects.refuse_fixed_comparison(comparison, self.scope)
        return comparison

    def _unary(self, node: tree.Unary) -> Expr:
        if node.operator == "is null":
            operand = self.scope.event_time(node.operand) or self.value(node.operand)
            return typed.IsNull(operand, type=Type.BOOL, span=node.span)
        operand = adopted(self.value(node.operand), Type.BOOL if node.operator == "not" else Type.INT)
        if node.operator == "not":
            if operand.type != Type.BOOL:
                hint = "compare it to a value, as in `not a > 1`"
                raise ProgramError(f"`not` needs a bool, but this is {a(operand.type)}", hint, node.operand.span)
            return typed.Not(operand, type=Type.BOOL, span=node.span)
        if operand.type.kind == "interval":
            return self.context.catalog.time_arithmetic("*", operand, Constant(-1, type=Type.INT))
        return operators.negative(operand, node.span)

    def _choice(self, node: tree.Choice) -> Expr:
        condition = self.condition(node.condition, "`when`")
        then, otherwise = self.json.alike([self.value(node.then), self.value(node.otherwise)])
        if both := unified([then, otherwise]):
            return typed.Choice(condition, both[0], both[1], type=both[0].type, span=node.span)
        message = f"this branch gives {a(then.type)}, but the next gives {a(otherwise.type)}"
        raise ProgramError(message, "give them one type with `convert(x, 'string')`", node.then.span)

    def _call(self, node: tree.Call) -> Expr:
        name, catalog = node.name.text, self.context.catalog
        function = self.context.scripts.get(name) or catalog.functions.get(name)
        if name.lower() == "eventtimestamp" and name not in self.context.scripts:
            return self._event_timestamp(node)
        if function is None and name not in catalog.aggregators:
            function = entry_named(name, self.context.scripts) or entry_named(name, catalog.functions)
        if function:
            if node.is_distinct or node.filter or node.order_by:
                message = f"`{name}` is no aggregate, so it takes no `distinct`, `filter` or `order by`"
                raise ProgramError(message, "remove it", node.span)
            arguments = self.arguments(node)
            with located(node.span, f"write `{function.usage}`"):
                return replace(self._bound(function, arguments), span=node.span)
        if aggregator := aggregate_named(name, catalog):
            return self._aggregate(node, aggregator)
        raise unknown_call(self.context, node.name, "function")

    def _bound(self, function: Entry[Expr], arguments: tuple[Expr, ...]) -> Expr:
        match function.name.lower(), arguments:
            case (("cast_as" | "try_cast"), (value, Constant(value=str(name)) as type)):
                # The function itself says what is wrong with a type's name.
                with suppress(ValueError):
                    arguments = (self.json.for_cast(value, Type(name)), type)
            case (("coalesce" | "ifnull" | "nvl"), _):
                arguments = tuple(self.json.alike(arguments))
            case (("if" | "ifthenelse"), (condition, *branches)):
                arguments = (condition, *self.json.alike(branches))
        refuse_comparing_texts(function.name, arguments, list(map(self._gathered_type, arguments)))
        return self.json.bound(function, arguments)

    def _gathered_type(self, value: Expr) -> Type:
        if isinstance(value, typed.AggregateValue) and self.aggregates:
            call = list(self.aggregates.calls)[value.index]
            if call.name == "list:collect" and (item := own_type(call.arguments[0])).kind in AS_TEXT:
                return Type.array(item)
        return value.type

    def _event_timestamp(self, node: tree.Call) -> Expr:
        if not node.arguments:
            return typed.Timestamp(type=Type.LONG, span=node.span)
        time = self.scope.event_time(node.arguments[0])
        if time is None or len(node.arguments) > 1:
            hint = "write `eventTimestamp()`, or name a step of a pattern or a side of a join"
            raise ProgramError("`eventTimestamp` takes one event, or nothing", hint, node.span)
        return time

    def _aggregate(self, node: tree.Call, name: str) -> Expr:
        if self.aggregates is None:
            hint = "aggregators go in `select` and `having`, and do not nest; use a second query for the next step"
            raise ProgramError(f"the aggregator `{name}` can't be used here", hint, node.span)
        calls, inner, catalog = self.aggregates.calls, Typer(self.context, self.aggregates.scope), self.context.catalog

        def add(call: model.AggregateCall) -> Expr:
            index = calls.setdefault(replace(call, span=node.span), len(calls))
            return typed.AggregateValue(index, type=call.bound.returns, span=node.span)

        arguments = () if node.on_all and name == "count" else inner.arguments(node)
        condition = inner.condition(node.filter, "`filter`") if node.filter else None
        order_by: list[tuple[Expr, bool]] = []
        for ordering in node.order_by:
            key = inner.value(ordering.field)
            if ordering.nulls_first and name != "mode":
                order_by.append((typed.IsNull(key, type=Type.BOOL), True))
            order_by.append((key, ordering.descending))
        entry = catalog.aggregators.get(name)
        with located(node.span, f"write `{entry.usage}`" if entry else "see docs/functions.md"):
            value = Request(name, arguments, node.is_distinct, condition, order_by, catalog, add).value()
        return on_clock(value, clock_of(arguments[0])) if arguments else value


def _equals_any(items: list[Any] | None, value: Any) -> bool | None:
    """As a run of `=` joined by `OR`, so a null item leaves the answer unknown unless another matches."""
    if not items:
        return None if items is None else False
    if value is not None and value in items:
        return True
    return None if value is None or None in items else False


def unknown_call(context: Context, name: tree.Name, wanted: str) -> ProgramError:
    """`wanted` is "function", "stream function" or "window"."""
    catalog, text = context.catalog, name.text
    kinds: dict[str, tuple[dict[str, Entry[Any]], str]] = {
        "function": (catalog.functions | catalog.aggregators | context.scripts, f"`select {text}(...) as x`"),
        "stream function": (catalog.stream_functions | catalog.buffers, f"`from S#{text}(...)`"),
        "window": (catalog.windows, f"`from S window {text}(...)`"),
    }
    if hint := window_hint(text):
        return ProgramError(f"an event query has no {wanted} `{text}`", hint, name.span)
    # A bare `length` is more likely SQL's function than the window.
    namesakes = [known for known in kinds[wanted][0] if known.lower().endswith(f":{text.lower()}")]
    for kind, (entries, usage) in kinds.items():
        if entry_named(text, entries) and not namesakes:
            return ProgramError(f"`{text}` is a {kind}, not a {wanted}", f"write {usage}", name.span)
    close = did_you_mean(text, kinds[wanted][0])
    if not (close and text.lower().startswith("geo:dist")):
        unsupported.refuse_function(text, name.span)
    if meant := next(iter(namesakes), None):
        close = f"did you mean `{meant}`?"
    fallback = (
        "see the list in docs/windows.md" if wanted == "window" else "if it is your own, pass its module to `--import`"
    )
    return ProgramError(f"there is no {wanted} `{text}`", close or fallback, name.span)
