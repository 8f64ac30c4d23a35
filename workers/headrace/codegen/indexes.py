"""Code for the index that the plan chose for a search of a window."""

from math import inf
from typing import Any
from zlib import crc32

from headrace.codegen.context import StageContext
from headrace.codegen.expressions import Scope
from headrace.codegen.failures import ignore
from headrace.operators.contracts import Compiled, Window
from headrace.operators.structures.indexed_rows import SPAN_INDEX
from headrace.plan.expressions import Expr, can_raise
from headrace.plan.physical.access import Access, HashIndex, RangeIndex
from headrace.rows import Key


def index_definitions(context: StageContext, access: Access) -> dict[str, Compiled]:
    """For the window's `Context.indexes`."""
    if access is None:
        return {}
    write, own = context.expressions, _indexed(access)
    text = write.name(own) if isinstance(access, HashIndex) else f"({', '.join(map(write.value, own))})"
    compute = write.compiled(text)
    return {_name(access): _null_on_error(compute) if can_raise(*own) else compute}


def candidates(context: StageContext, access: Access, window: Window, key: str, scope: Scope) -> str:
    """Text for at least the window's rows that match."""
    module = context.module
    if access is None:
        return f"{module.bind(window.contents, 'contents')}({key})"
    matching = f"{module.bind(window.matching, 'matching')}({key}, {module.literal(_name(access))}"
    if isinstance(access, RangeIndex):
        return f"{matching}, {bounds_text(context, access, scope)})"
    value, found = context.expressions.name([given for _, given in access.pairs], scope), module.name("t")
    return f"(() if ({found} := {value}) is None else {matching}, {found}))"


def bounds_text(context: StageContext, index: RangeIndex, scope: Scope) -> str:
    """Text for the (least, greatest) that a range index is searched for."""
    ends = (index.least, -inf), (index.greatest, inf)
    texts = [context.expressions.value(end, scope) if end else context.module.literal(far) for end, far in ends]
    return f"({', '.join(texts)})"


def _indexed(access: HashIndex | RangeIndex) -> list[Expr]:
    return [own for own, _ in access.pairs] if isinstance(access, HashIndex) else [access.low, access.high]


def _name(access: HashIndex | RangeIndex) -> str:
    """An index whose name changes is merely built again."""
    return SPAN_INDEX * isinstance(access, RangeIndex) + format(crc32(repr(_indexed(access)).encode()), "x")


def _null_on_error(compute: Compiled) -> Compiled:
    def compute_or_null(key: Key, row: Any, steps: Any = (), aggregates: Any = (), /) -> Any:
        try:
            return compute(key, row)
        except Exception as error:
            ignore(error)
            return None

    return compute_or_null
