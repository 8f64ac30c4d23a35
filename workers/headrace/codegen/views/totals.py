"""The loop that adds each group's changes to its aggregates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from headrace.codegen.module import Code
from headrace.codegen.views.context import ViewContext, names_for, tuple_of
from headrace.codegen.views.grouping import GroupingWriter
from headrace.codegen.views.merging import write_fold, write_merge
from headrace.operators.contracts import Context
from headrace.operators.views import accumulators as acc
from headrace.operators.views.changes import State
from headrace.operators.views.distinct import WORD_SHIFT, Seen
from headrace.operators.views.groups import Loops, Totals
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
        self._seen = {at: self._open_seen(at) for at in self._distinct}
        self._folded = [at for at, seen in self._seen.items() if seen.fold]
        # By slot: the name of what gives a group's values to its accumulator.
        self._applies: dict[int, str] = {}

    def write(self, source: GroupingWriter | None, key: str = "key") -> Totals:
        """It takes what the `source` feed is given, or with none the changes of each key.

        `key` is the text of the group's key, given its entry's address in `key`.
        """
        context = self._context
        with context.function("group_row", "key, entry") as (code, row):
            keys = [key if len(self._feed.key) == 1 else f"*{key}"] if self._feed.key else []
            code.line(f"return {tuple_of([*keys, *map(self._value, self._measures)])}")
        looks_up_values = len(self._folded) < len(self._seen)
        later = source.deferred() if source and not (looks_up_values or self._merges) else None
        with self._function(row) as (code, update):
            if source and later == {} and source.counts_once and all(map(_counts_rows, self._slots)):
                code.line(*(f"entry[{slot}] += len(changes)" for slot in dict.fromkeys([0, *self._slots.values()])))
            elif source and later is not None:
                source.write_rest(code, later, self._only_tested(), partial(self._write_change, code))
            else:
                self._write_changes(code)
        group: Any = source and (source.write("grouped") if later is None else source.write_keys(later))
        loops = Loops(group, context.linked(update))
        return Totals(self._state, self._space, self._blank, loops, context.linked(row), self._accumulators, self._seen)

    @contextmanager
    def _function(self, row: str) -> Iterator[tuple[Code, str]]:
        """What stands before and after the loop over one group's changes."""
        bind, folded = self._context.module.bind, self._folded
        with self._context.function("aggregate", "groups, stored") as (code, name):
            code.line("entries, olds = [], []", *(f"each{at} = []" for at in folded))
            with code.block("for key, changes in groups"):
                code.line("entries.append(entry := stored[key])")
                # A final row is never taken back, so it is enough to know that the group is not new.
                code.line(f"olds.append({'True' if self._is_final else f'{row}(key, entry)'} if entry[0] else None)")
                code.line(*(f"values{slot} = []" for slot in self._accumulators))
                for at in folded:
                    new = bind(partial(defaultdict, ([0] * len(self._distinct[at])).copy), "new_words")
                    code.line(f"words{at} = {'[]' if self._merges else f'{new}()'}")
                    code.line(f"each{at}.append(words{at}{'' if self._merges else '.items()'})")
                yield code, name
                for slot, apply in self._applies.items():
                    with code.block(f"if values{slot}"):
                        code.line(f"entry[{slot}], entry[{slot + 1}] = {apply}(key, entry[{slot}], values{slot})")
            code.line(f"return entries, olds, {{{', '.join(f'{at}: each{at}' for at in folded)}}}")

    def _write_changes(self, code: Code) -> None:
        with code.block(f"for {tuple_of(self._names)}, weight in changes"):
            if self._merges:
                code.line(f"other = {self._context.module.bind(unpack, 'unpack')}({self._names[0]})")
                write_merge(code, self._slots)
                code.line(*(f"words{at} += other[{place}]" for place, at in enumerate(self._folded, len(self._blank))))
            else:
                code.line("entry[0] += weight")
                self._write_change(code, self._names, "weight")

    def _write_change(self, code: Code, names: Sequence[str], weight: str) -> None:
        """Aggregates with the same filter, or the same arguments, share its test."""
        for at in self._folded:
            self._find_bit(code, at, names[at])
        plain = [measure for measure, slot in self._slots.items() if slot and not measure.distinct]
        filters = [*(one.only for one in plain), *(only for at in self._folded for only in self._distinct[at])]
        for only in dict.fromkeys(filters):
            with code.block(f"if {names[only.index]}") if only else nullcontext():
                self._add(code, [measure for measure in plain if measure.only == only], names, weight)
                for at in (at for at in self._folded if only in self._distinct[at]):
                    code.line(f"word{at}[{self._distinct[at].index(only)}] |= bit{at}")
        for at in (at for at in self._seen if at not in self._folded):
            self._add_distinct(code, at, names, weight)

    def _find_bit(self, code: Code, at: int, value: str) -> None:
        bind = self._context.module.bind
        with code.block(f"if {value} is None"):
            code.line(f"word{at}, bit{at} = {[0] * len(self._distinct[at])}, 0")
        with code.block("else"):
            code.line(f"word{at} = words{at}[{value} >> {WORD_SHIFT}]")
            code.line(f"bit{at} = {bind(_BITS, 'bits')}[{value} & {len(_BITS) - 1}]")

    def _only_tested(self) -> set[int]:
        """The positions of the columns that are nothing but filters."""
        values = (column for one in self._slots for column in (*one.arguments, *(key.column for key in one.order)))
        return {one.only.index for one in self._slots if one.only} - {column.index for column in values}

    def _counted(self, at: int) -> list[list[Measure]]:
        """The `DISTINCT` aggregates of one argument, for each of its filters."""
        own = [one for one in self._slots if one.distinct and one.arguments[0].index == at]
        return [[one for one in own if one.only == only] for only in self._distinct[at]]

    def _allot(self, measure: Measure) -> int:
        slot, function = len(self._blank), measure.function
        if function == "count":
            if self._feed.key and _counts_rows(measure):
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

    def _add(self, code: Code, measures: Sequence[Measure], names: Sequence[str], weight: str) -> None:
        by_test: dict[str, list[Measure]] = defaultdict(list)
        for measure in measures:
            present = () if measure.function in (*_RANKED, "extension") else measure.arguments
            by_test[" and ".join(f"{names[column.index]} is not None" for column in present)].append(measure)
        for test, own in by_test.items():
            with code.block(f"if {test}") if test else nullcontext():
                for measure in own:
                    self._add_present(code, measure, names, weight)

    def _add_present(self, code: Code, measure: Measure, names: Sequence[str], weight: str) -> None:
        slot, function, bind = self._slots[measure], measure.function, self._context.module.bind
        arguments = [names[argument.index] for argument in measure.arguments]
        if accumulator := self._accumulators.get(slot):
            value = arguments[0] if len(arguments) == 1 and not measure.extension else tuple_of(arguments)
            if function in _RANKED:
                packed = f"{bind(pack, 'pack')}({value})"
                value = f"[{', '.join([*self._context.order(measure.order, names), packed])}]"
            code.line(f"values{slot}.append({value if weight == '1' else f'({value}, {weight})'})")
            self._applies[slot] = bind(accumulator.add_each if weight == "1" else accumulator.apply, "accumulate")
        elif function == "count":
            code.line(f"entry[{slot}] += {weight}")
        elif function == "sum":
            term = arguments[0] if weight == "1" else f"{arguments[0]} * {weight}"
            code.line(f"entry[{slot}] += {term}", f"entry[{slot + 1}] += {weight}")
        else:
            sign = "<" if function == "min" else ">"
            with code.block(f"if entry[{slot}] is None or {arguments[0]} {sign} entry[{slot}]"):
                code.line(f"entry[{slot}] = {arguments[0]}")

    def _open_seen(self, at: int) -> Seen:
        is_bitmap = self._merges or (self._adds_only and self._feed.row[at].type in (Type.INT, Type.LONG))
        space = self._state.space(f"{'bitmap' if is_bitmap else 'distinct'}{at}", ([0] * len(self._distinct[at])).copy)
        counted = self._counted(at)
        if not is_bitmap or any(measure.function != "count" for own in counted for measure in own):
            return Seen(space, is_bitmap, None)
        with self._context.function("fold", "groups") as (code, name):
            read, edit = (self._context.module.bind(view, "seen") for view in (space.read, space.edit))
            write_fold(code, read, edit, [[self._slots[measure] for measure in own] for own in counted])
        return Seen(space, is_bitmap, self._context.linked(name))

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
                    self._add(code, measures, names, "1" if self._adds_only else f"(1 if {weight} > 0 else -1)")


def _counts_rows(measure: Measure) -> bool:
    return measure.function == "count" and not (measure.arguments or measure.only)


def _unused(*arguments: Any) -> Any:
    raise AssertionError("an aggregator has no timers and compiles nothing")
