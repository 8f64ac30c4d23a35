"""The loop that adds a batch of changes to the aggregates of their groups."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from headrace.codegen.module import Code
from headrace.codegen.views.context import ViewContext, names_for, tuple_of
from headrace.codegen.views.feeds import FeedWriter
from headrace.codegen.views.merging import Bitmap, write_merge
from headrace.operators.contracts import Context
from headrace.operators.views import accumulators as acc
from headrace.operators.views.changes import State
from headrace.operators.views.groups import WORD_SHIFT, Loops, Seen, Totals
from headrace.operators.views.tree import Tree
from headrace.plan.expressions import Column, Type
from headrace.plan.views.circuit import Feed, Measure
from headrace.state.packing import pack, unpack

# Shifting would make a new number each time.
_BITS = tuple(1 << place for place in range(2**WORD_SHIFT))
_RANKED = ("first", "string_agg", "array_agg")


class TotalsWriter:
    """`count`, exact sums, and extremes that only grow are written out. The others go to an accumulator."""

    def __init__(
        self,
        context: ViewContext,
        state: State,
        feed: Feed,
        measures: Sequence[Measure],
        *,
        adds_only: bool,
        is_final: bool = False,
        merges: bool = False,
    ) -> None:
        """If it `merges`, a change's row is the packed totals of a sender's step, which are added to the group's."""
        self._context, self._state, self._feed = context, state, feed
        self._adds_only, self._is_final, self._merges = adds_only, is_final, merges
        # The name of the function that gives a group's row.
        self._row = ""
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
        self._space = state.space("groups", self._blank.copy)
        self._seen = {at: self._open_seen(at, place) for place, at in enumerate(self._distinct)}

    def write(self, source: FeedWriter | None, key: str = "key") -> Totals:
        """It takes what the `source` feed is given, or with none keyed changes.

        `key` is the text of the group's key, given its entry's address in `key`.
        """
        context = self._context
        with context.function("group_row", "key, entry") as (code, self._row):
            keys = [key if len(self._feed.key) == 1 else f"*{key}"] if self._feed.key else []
            code.line(f"return {tuple_of([*keys, *map(self._value, self._measures)])}")
        with self._function() as (code, update), code.block(f"for key, {tuple_of(self._names)}, weight in changes"):
            self._write_change(code, self._names, "weight")
        fused = None
        if source and source.can_fuse:
            with self._function() as (code, name):
                source.write_fused(code, partial(self._write_fused_change, code))
            fused = context.linked(name)
        loops = Loops(source.write("keyed") if source else list, context.linked(update), fused)
        return Totals(
            self._state, self._space, self._blank, loops, context.linked(self._row), self._accumulators, self._seen
        )

    @contextmanager
    def _function(self) -> Iterator[tuple[Code, str]]:
        """What stands before and after the loop over the changes."""
        with self._context.function("aggregate", "changes") as (code, name):
            code.line("entries, olds = {}, []", *(f"values{slot} = {{}}" for slot in self._accumulators))
            yield code, name
            for slot, accumulator in self._accumulators.items():
                with code.block(f"for key, values in values{slot}.items()"):
                    apply = f"{self._context.module.bind(accumulator, 'accumulator')}.apply(key, entry[{slot}], values)"
                    code.line("entry = entries[key]", f"entry[{slot}], entry[{slot + 1}] = {apply}")
            code.line("return entries, olds")

    def _write_fused_change(self, code: Code, key: str, row: list[str], weight: str) -> None:
        names = [text if text.isidentifier() else name for name, text in zip(self._names, row, strict=True)]
        code.line(*(f"{name} = {text}" for name, text in zip(names, row, strict=True) if name != text), f"key = {key}")
        self._write_change(code, names, weight)

    def _write_change(self, code: Code, names: Sequence[str], weight: str) -> None:
        bind = self._context.module.bind
        with code.block("if (entry := entries.get(key)) is None"):
            code.line(f"entry = entries[key] = {bind(self._space.edit, 'groups')}[key]")
            # A final row is never taken back, so it is enough to know that the group is not new.
            code.line(f"olds.append({'True' if self._is_final else f'{self._row}(key, entry)'} if entry[0] else None)")
        if self._merges:
            code.line(f"other = {bind(unpack, 'unpack')}({names[0]})")
            seen = self._seen.items()
            bitmaps = [Bitmap(bind(one.space.edit, "seen"), one.sent_at, self._counted(at)) for at, one in seen]
            write_merge(code, self._slots, bitmaps)
            return
        code.line(f"entry[0] += {weight}")
        for measure, slot in self._slots.items():
            if slot and not measure.distinct:
                self._add(code, measure, names, weight)
        for at in self._seen:
            self._add_distinct(code, at, names, weight)

    def _counted(self, at: int) -> list[list[Measure]]:
        """The `DISTINCT` aggregates of one argument, for each of its filters."""
        own = [one for one in self._slots if one.distinct and one.arguments[0].index == at]
        return [[one for one in own if one.only == only] for only in self._distinct[at]]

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

    def _add(self, code: Code, measure: Measure, names: Sequence[str], weight: str) -> None:
        slot, function = self._slots[measure], measure.function
        arguments = [names[argument.index] for argument in measure.arguments]
        tests = [names[measure.only.index]] if measure.only and not measure.distinct else []
        tests += [] if function in (*_RANKED, "extension") else [f"{name} is not None" for name in arguments]
        if slot not in self._accumulators and function in ("min", "max"):
            tests.append(f"(entry[{slot}] is None or {arguments[0]} {'<' if function == 'min' else '>'} entry[{slot}])")
        with code.block(f"if {' and '.join(tests)}") if tests else nullcontext():
            if slot in self._accumulators:
                value = arguments[0] if len(arguments) == 1 and not measure.extension else tuple_of(arguments)
                if function in _RANKED:
                    packed = f"{self._context.module.bind(pack, 'pack')}({value})"
                    value = f"[{', '.join([*self._context.order(measure.order, names), packed])}]"
                code.line(f"values{slot}.setdefault(key, []).append(({value}, {weight}))")
            elif function == "count":
                code.line(f"entry[{slot}] += {weight}")
            elif function == "sum":
                term = arguments[0] if weight == "1" else f"{arguments[0]} * {weight}"
                code.line(f"entry[{slot}] += {term}", f"entry[{slot + 1}] += {weight}")
            else:
                code.line(f"entry[{slot}] = {arguments[0]}")

    def _open_seen(self, at: int, place: int) -> Seen:
        is_bitmap = self._merges or (self._adds_only and self._feed.row[at].type in (Type.INT, Type.LONG))
        space = self._state.space(f"{'bitmap' if is_bitmap else 'distinct'}{at}", ([0] * len(self._distinct[at])).copy)
        return Seen(space, is_bitmap, len(self._blank) + place if self._merges else None)

    def _add_distinct(self, code: Code, at: int, names: Sequence[str], weight: str) -> None:
        """A value counts as its first copy comes and as its last goes."""
        value, seen, address, bit = names[at], self._seen[at], f"key, {names[at]}", "1"
        read, edit = (self._context.module.bind(view, "seen") for view in (seen.space.read, seen.space.edit))
        if seen.is_bitmap:
            address, bit = "key, word", "bit"
            place = f"{value} >> {WORD_SHIFT}, {self._context.module.bind(_BITS, 'bits')}[{value} & {len(_BITS) - 1}]"
            code.line(f"word, bit = (None, 1) if {value} is None else ({place})")
        code.line(f"seen = {read if self._adds_only else edit}[(address := ({address}))]")
        for number, (only, measures) in enumerate(zip(self._distinct[at], self._counted(at), strict=True)):
            with code.block(f"if {names[only.index]}") if only else nullcontext():
                if not self._adds_only:
                    code.line(f"seen[{number}] += {weight}")
                turns = f" & {bit}" if self._adds_only else f" or seen[{number}] == {weight}"
                with code.block(f"if not seen[{number}]{turns}"):
                    if self._adds_only:
                        code.line(f"seen = {edit}[address]", f"seen[{number}] |= {bit}")
                    for measure in measures:
                        self._add(code, measure, names, "1" if self._adds_only else f"(1 if {weight} > 0 else -1)")


def _unused(*arguments: Any) -> Any:
    raise AssertionError("an aggregator has no timers and compiles nothing")
