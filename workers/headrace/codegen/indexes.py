"""Code for the index that the plan chose for a search."""

from collections.abc import Callable
from math import inf
from typing import Any
from zlib import crc32

from headrace.codegen import only_row
from headrace.codegen.context import StageContext
from headrace.codegen.expressions import Scope
from headrace.codegen.failures import ignore
from headrace.operators.contracts import Compiled, Window
from headrace.operators.structures.indexed_rows import SPAN_INDEX
from headrace.operators.windows.only_row import OnlyRow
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
    if isinstance(window, OnlyRow):
        return only_row.contents_text(module, window, key)
    every_row = f"{module.bind(window.contents, 'contents')}({key})"
    if access is None:
        return every_row
    matching, found = module.bind(window.matching, "matching"), module.name("t")
    index = module.literal(_name(access))

    def search(value: str) -> str:
        return f"(() if ({found} := {value}) is None else {matching}({key}, {index}, {found}))"

    return search_text(context, access, scope, search, every_row)


def search_text(
    context: StageContext, access: HashIndex | RangeIndex, scope: Scope, search: Callable[[str], str], every_row: str
) -> str:
    """`search` makes the text for the rows from that for the value that is looked for.

    If computing that value raises, every row is a candidate. Then the condition alone decides whether the row fails:
    there may be no stored row, or an earlier part of the condition may be false.
    """
    value = sought_text(context, access, scope)
    given = [given for _, given in access.pairs] if isinstance(access, HashIndex) else [access.least, access.greatest]
    if not can_raise(*given):
        return search(value)
    tried, attempted = context.module.name("t"), f"{context.module.helper(attempt)}(lambda: {value})"
    return f"({search(f'{tried}[0]')} if ({tried} := {attempted}) else {every_row})"


def attempt(compute: Callable[[], Any]) -> tuple[Any, ...]:
    """A tuple of the value, or an empty one if computing it raises."""
    try:
        return (compute(),)
    except Exception as error:
        ignore(error)
        return ()


def sought_text(context: StageContext, index: HashIndex | RangeIndex, scope: Scope) -> str:
    """Text for the name, or the (least, greatest), that an index is searched for."""
    if isinstance(index, HashIndex):
        return context.expressions.name([given for _, given in index.pairs], scope)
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
