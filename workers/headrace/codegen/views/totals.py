"""The loop that adds a batch of changes to the aggregates of their groups."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from headrace.codegen.module import Code
from headrace.codegen.views.context import ViewContext, names_for, tuple_of
from headrace.operators.contracts import Context
from headrace.operators.views import accumulators as acc
from headrace.operators.views.changes import State
from headrace.operators.views.groups import WORD_SHIFT, Seen, Totals
from headrace.operators.views.tree import Tree
from headrace.plan.expressions import Column, Type
from headrace.plan.views.circuit import Feed, Measure
from headrace.state.packing import pack, unpack

_RANKED = ("first", "string_agg", "array_agg")


class TotalsWriter:
    """`count`, exact sums, and extremes that only grow are written out. The others go to an accumulator."""

    def __init__(self, context: ViewContext, state: State, feed: Feed, measures: Sequence[Measure], adds_only: bool):
        self._context, self._state, self._feed = context, state, feed
        self._adds_only = adds_only
        self._names = names_for("a", feed.row)
        self._blank: list[Any] = [0]
        self._accumulators: dict[int, acc.Accumulator] = {}
        self._slots = {measure: self._allot(measure) for measure in measures}
        self._measures = measures
        # For each argument of `DISTINCT` aggregates, the filters that it is counted under.
        self._distinct: dict[int, list[Column | None]] = {}
        for measure in self._slots:
            if measure.distinct and measure.only not in (
                own := self._distinct.setdefault(measure.arguments[0].index, [])
            ):
                own.append(measure.only)

    def write(self, key: str = "key", *, merges: bool = False, is_final: bool = False) -> Totals:
        """`key` is the text of the group's key, given its entry's address in `key`.

        If it `merges`, a change's row is one packed entry, which is added to the group's. If it `is_final`, no old row
        is taken back, so True stands for it.
        """
        context, module, blank = self._context, self._context.module, self._blank
        space = self._state.space("groups", blank.copy)
        seen = {at: self._seen(at) for at in self._distinct}
        with context.function("group_row", "key, entry") as (code, row):
            keys = [key if len(self._feed.key) == 1 else f"*{key}"] if self._feed.key else []
            code.line(f"return {tuple_of([*keys, *map(self._value, self._measures)])}")
        with context.function("aggregate", "changes") as (code, update):
            code.line("entries, olds = {}, []", *(f"values{slot} = {{}}" for slot in self._accumulators))
            with code.block(f"for key, {tuple_of(self._names)}, weight in changes"):
                with code.block("if (entry := entries.get(key)) is None"):
                    code.line(f"entry = entries[key] = {module.bind(space.edit, 'groups')}[key]")
                    code.line(f"olds.append({'True' if is_final else f'{row}(key, entry)'} if entry[0] else None)")
                if merges:
                    code.line(f"other = {module.bind(unpack, 'unpack')}({self._names[0]})")
                code.line(f"entry[0] += {'other[0]' if merges else 'weight'}")
                for measure, slot in self._slots.items():
                    if slot and merges:
                        _merge(code, measure.function, slot)
                    elif slot and not measure.distinct:
                        self._add(code, measure, "weight")
                for at, own in seen.items():
                    self._add_distinct(code, at, own)
            for slot, accumulator in self._accumulators.items():
                with code.block(f"for key, values in values{slot}.items()"):
                    apply = f"{module.bind(accumulator, 'accumulator')}.apply(key, entry[{slot}], values)"
                    code.line("entry = entries[key]", f"entry[{slot}], entry[{slot + 1}] = {apply}")
            code.line("return entries, olds")
        return Totals(self._state, space, blank, context.linked(update), context.linked(row), self._accumulators, seen)

    def _allot(self, measure: Measure) -> int:
        slot, function = len(self._blank), measure.function
        if function == "count":
            if self._feed.key and not (measure.arguments or measure.only):
                return 0
            self._blank += [0]
        elif function == "sum" and measure.type is not Type.DOUBLE:
            self._blank += 0, 0
        elif function in ("min", "max") and self._adds_only:
            self._blank += [None]
        else:
            self._blank += None, None
            self._accumulators[slot] = self._accumulator(measure, slot)
        return slot

    def _accumulator(self, measure: Measure, slot: int) -> acc.Accumulator:
        match measure.function:
            case "sum":
                return acc.RealSum()
            case "first" if self._adds_only:
                return acc.FirstAdded()
            case "min" | "max" | "first" | "string_agg" | "array_agg":
                return acc.InOrder(Tree(self._state.pages()), measure)
            case "quantile_cont" | "quantile_disc":
                return acc.Quantile(Tree(self._state.pages()), measure)
            case "mode":
                return acc.Mode(Tree(self._state.pages()))
        if not measure.extension:
            return acc.Statistic(measure)
        space = self._state.part(f"extension{slot}").space
        context = Context(space, _unused, _unused, _unused, removes=not self._adds_only)
        return acc.Extension(measure.extension.build(context), measure, self._context.fail)

    def _value(self, measure: Measure) -> str:
        slot = self._slots[measure]
        if slot in self._accumulators:
            return f"entry[{slot + 1}]"
        return f"entry[{slot}] if entry[{slot + 1}] else None" if measure.function == "sum" else f"entry[{slot}]"

    def _add(self, code: Code, measure: Measure, weight: str) -> None:
        slot, function = self._slots[measure], measure.function
        arguments = [self._names[argument.index] for argument in measure.arguments]
        tests = [self._names[measure.only.index]] if measure.only and not measure.distinct else []
        tests += [] if function in (*_RANKED, "extension") else [f"{name} is not None" for name in arguments]
        if slot not in self._accumulators and function in ("min", "max"):
            tests.append(f"(entry[{slot}] is None or {arguments[0]} {'<' if function == 'min' else '>'} entry[{slot}])")
        with code.block(f"if {' and '.join(tests)}") if tests else nullcontext():
            if slot in self._accumulators:
                value = arguments[0] if len(arguments) == 1 and not measure.extension else tuple_of(arguments)
                if function in _RANKED:
                    packed = f"{self._context.module.bind(pack, 'pack')}({value})"
                    value = f"[{', '.join([*self._context.order(measure.order, self._names), packed])}]"
                code.line(f"values{slot}.setdefault(key, []).append(({value}, {weight}))")
            elif function == "count":
                code.line(f"entry[{slot}] += {weight}")
            elif function == "sum":
                code.line(f"entry[{slot}] += {arguments[0]} * {weight}", f"entry[{slot + 1}] += {weight}")
            else:
                code.line(f"entry[{slot}] = {arguments[0]}")

    def _seen(self, at: int) -> Seen:
        is_bitmap = self._adds_only and self._feed.row[at].type in (Type.INT, Type.LONG)
        name = f"{'bitmap' if is_bitmap else 'distinct'}{at}"
        return Seen(self._state.space(name, ([0] * len(self._distinct[at])).copy), is_bitmap)

    def _add_distinct(self, code: Code, at: int, seen: Seen) -> None:
        """A value counts as its first copy comes and as its last goes."""
        value, bind = self._names[at], self._context.module.bind
        read, edit, address, bit = bind(seen.space.read, "seen"), bind(seen.space.edit, "seen"), f"key, {value}", "1"
        if seen.is_bitmap:
            address, bit = "key, word", "bit"
            place = f"{value} >> {WORD_SHIFT}, 1 << ({value} & {2**WORD_SHIFT - 1})"
            code.line(f"word, bit = (None, 1) if {value} is None else ({place})")
        # A bitmap that is looked at has mostly changed since the last commit anyway.
        is_read = self._adds_only and not seen.is_bitmap
        code.line(f"seen = {read if is_read else edit}[{address}]")
        for number, only in enumerate(self._distinct[at]):
            with code.block(f"if {self._names[only.index]}") if only else nullcontext():
                if not self._adds_only:
                    code.line(f"seen[{number}] += weight")
                turns = f"not seen[{number}]" + (f" & {bit}" if self._adds_only else f" or seen[{number}] == weight")
                with code.block(f"if {turns}"):
                    if self._adds_only:
                        code.line(*[f"seen = {edit}[{address}]"] * is_read, f"seen[{number}] |= {bit}")
                    for measure in self._slots:
                        if measure.distinct and (measure.arguments[0].index, measure.only) == (at, only):
                            self._add(code, measure, "1" if self._adds_only else "(1 if weight > 0 else -1)")


def _merge(code: Code, function: str, slot: int) -> None:
    own, other = f"entry[{slot}]", f"other[{slot}]"
    if function in ("min", "max"):
        with code.block(
            f"if {other} is not None and ({own} is None or {other} {'<' if function == 'min' else '>'} {own})"
        ):
            code.line(f"{own} = {other}")
    else:
        code.line(f"{own} += {other}", *[f"entry[{slot + 1}] += other[{slot + 1}]"] * (function == "sum"))


def _unused(*arguments: Any) -> Any:
    raise AssertionError("an aggregator has no timers and compiles nothing")
