"""The statements that add the totals of a sender's step, in `other`, to those of their group, in `entry`."""

from collections.abc import Mapping, Sequence

from headrace.codegen.module import Code
from headrace.codegen.views.context import names_for, tuple_of
from headrace.plan.views.circuit import Measure


def write_merge(code: Code, slots: Mapping[Measure, int], bitmaps: Mapping[str, Sequence[Sequence[Measure]]]) -> None:
    """`bitmaps` has the name of each `DISTINCT` argument's entries, and for each of its filters the counts.

    The words of those bitmaps follow the slots in `other`.
    """
    code.line("entry[0] += other[0]")
    for measure, slot in slots.items():
        if slot and not measure.distinct:
            _merge_slot(code, measure.function, slot)
    for place, (edit, counts) in enumerate(bitmaps.items(), -len(bitmaps)):
        names = names_for("sent", counts)
        with code.block(f"for word, {tuple_of(names)} in other[{place}]"):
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
