"""The statements that add the totals of one step to those of their group, in `entry`."""

from collections.abc import Mapping, Sequence

from headrace.codegen.module import Code
from headrace.codegen.views.context import names_for, tuple_of
from headrace.plan.views.circuit import Measure


def write_merge(code: Code, slots: Mapping[Measure, int]) -> None:
    """For a sender's totals, in `other`."""
    code.line("entry[0] += other[0]")
    for measure, slot in slots.items():
        if slot and not measure.distinct:
            _merge_slot(code, measure.function, slot)


def write_fold(code: Code, read: str, edit: str, counts: Sequence[Sequence[int]]) -> None:
    """The body of `Seen.fold`. `counts` has the slots that count each filter's values."""
    names = names_for("sent", counts)
    with code.block("for key, entry, words in groups"), code.block(f"for word, {tuple_of(names)} in words"):
        code.line(f"seen = {read}[(address := (key, word))]")
        news = [f"({bits} and {bits} & ~seen[{number}])" for number, bits in enumerate(names)]
        # Null's word counts nothing.
        with code.block(f"if word is not None and ({' or '.join(news)})"):
            code.line(f"seen = {edit}[address]")
            for number, (new, slots) in enumerate(zip(news, counts, strict=True)):
                with code.block(f"if new := {new}"):
                    code.line(f"seen[{number}] |= new", *(f"entry[{slot}] += new.bit_count()" for slot in slots))


def _merge_slot(code: Code, function: str, slot: int) -> None:
    own, other = f"entry[{slot}]", f"other[{slot}]"
    if function in ("min", "max"):
        sign = "<" if function == "min" else ">"
        with code.block(f"if {other} is not None and ({own} is None or {other} {sign} {own})"):
            code.line(f"{own} = {other}")
    else:
        code.line(f"{own} += {other}", *[f"entry[{slot + 1}] += other[{slot + 1}]"] * (function == "sum"))
