"""The statements that add the totals of a sender's step, in `other`, to those of their group, in `entry`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from headrace.codegen.module import Code
from headrace.codegen.views.context import names_for, tuple_of
from headrace.plan.views.circuit import Measure


class Bitmap(NamedTuple):
    """Of one `DISTINCT` argument."""

    # The name of its entries, and the position of its words in `other`.
    edit: str
    sent_at: int | None
    # For each of its filters.
    counts: Sequence[Sequence[Measure]]


def write_merge(code: Code, slots: Mapping[Measure, int], bitmaps: Sequence[Bitmap]) -> None:
    code.line("entry[0] += other[0]")
    for measure, slot in slots.items():
        if slot and not measure.distinct:
            _merge_slot(code, measure.function, slot)
    for edit, sent_at, counts in bitmaps:
        names = names_for("sent", counts)
        with code.block(f"for word, {tuple_of(names)} in other[{sent_at}]"):
            code.line(f"seen = {edit}[key, word]")
            for number, (bits, measures) in enumerate(zip(names, counts, strict=True)):
                with code.block(f"if word is not None and (new := {bits} & ~seen[{number}])"):
                    code.line(
                        f"seen[{number}] |= new", *(f"entry[{slots[one]}] += new.bit_count()" for one in measures)
                    )


def _merge_slot(code: Code, function: str, slot: int) -> None:
    own, other = f"entry[{slot}]", f"other[{slot}]"
    if function in ("min", "max"):
        sign = "<" if function == "min" else ">"
        with code.block(f"if {other} is not None and ({own} is None or {other} {sign} {own})"):
            code.line(f"{own} = {other}")
    else:
        code.line(f"{own} += {other}", *[f"entry[{slot + 1}] += other[{slot + 1}]"] * (function == "sum"))
