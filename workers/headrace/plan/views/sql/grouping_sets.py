"""Binds `ROLLUP`, `CUBE` and `GROUPING SETS`, as a union of one aggregate for each set."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations, product
from typing import Any, Final

from sqlglot import exp

from headrace.errors import ProgramError
from headrace.plan.expressions import Column, Constant, Expr, Type
from headrace.plan.views import relations as rel
from headrace.plan.views import terms
from headrace.plan.views.sql.parsing import unsupported
from headrace.plan.views.sql.scope import Block

_MOST_SETS: Final = 64

Keys = tuple[Expr, ...]


def sets_of(parts: Sequence[Any], bind: Callable[[Any], Expr]) -> list[Keys]:
    """The sets of keys that the parts of a `GROUP BY` stand for. Plain parts give one."""
    sets: list[Keys] = [()]
    for part in parts:
        own = _sets_of_part(part, bind)
        _check_count(len(sets) * len(own))
        sets = [first + second for first, second in product(sets, own)]
    return sets


def _sets_of_part(part: Any, bind: Callable[[Any], Expr]) -> list[Keys]:
    if isinstance(part, exp.GroupingSets):
        return [keys for inner in part.expressions for keys in _sets_of_part(inner, bind)]
    if not isinstance(part, exp.Rollup | exp.Cube):
        return [tuple(map(bind, part.expressions if isinstance(part, exp.Tuple) else [part]))]
    if not part.expressions:
        raise unsupported(f"`WITH {part.key.upper()}`", f"write `GROUP BY {part.key.upper()} (a, b)`")
    items = [_sets_of_part(item, bind)[0] for item in part.expressions]
    sizes = range(len(items), -1, -1)
    if isinstance(part, exp.Rollup):
        return [sum(items[:size], ()) for size in sizes]
    _check_count(2 ** len(items))
    return [sum(chosen, ()) for size in sizes for chosen in combinations(items, size)]


def _check_count(count: int) -> None:
    if count > _MOST_SETS:
        raise ProgramError(f"this `GROUP BY` has more than {_MOST_SETS} sets", "list those you need in `GROUPING SETS`")


def is_grouping(node: Any) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() in ("grouping", "grouping_id")


def absences(block: Block, call: Any, sets: Sequence[Keys]) -> list[Expr]:
    """What `GROUPING(a, b)` gives in each set: a bit for each argument, which is 1 where that is no key."""
    values = list(map(block.value, call.expressions))
    if not values or not all(any(value in keys for keys in sets) for value in values):
        raise ProgramError("the arguments of `GROUPING` must be in `GROUP BY`", "write them as they are written there")
    bits = ("".join("0" if value in keys else "1" for value in values) for keys in sets)
    return [Constant(int(own, 2), type=Type.LONG) for own in bits]


def united(
    block: Block, sets: Sequence[Keys], keys: Mapping[Expr, Column], measures: rel.Measures, marks: Sequence[list[Expr]]
) -> tuple[rel.Union, list[Column]]:
    """The union, and its columns for the `keys` and then for the `marks`, which have a value for each set."""
    variables, branches = block.variables, []
    for number, own in enumerate(sets):
        # A variable names one value, so each aggregate has its own.
        present = list(dict.fromkeys(keys[value] for value in own))
        rows, copies = rel.renamed(block.relation, present, variables)
        totals = tuple((variables.new(column.type), measure) for column, measure in measures)
        by_key: dict[Column, Expr] = dict(zip(present, copies, strict=True))
        values = [by_key.get(key, terms.null(key.type)) for key in keys.values()] + [mark[number] for mark in marks]
        values += (column for column, _ in totals)
        branches.append(rel.with_columns(rel.Aggregate(rows, copies, measures=totals), values, variables))
    columns = [variables.new(key.type) for key in keys.values()] + [variables.new(Type.LONG) for _ in marks]
    outputs = (*columns, *(column for column, _ in measures))
    return rel.Union(tuple(one for one, _ in branches), tuple(tuple(own) for _, own in branches), outputs), columns
