"""Binds `FROM` and its joins."""

from dataclasses import replace
from typing import Any

from sqlglot import exp

from headrace.errors import ProgramError
from headrace.plan.coercion import is_number
from headrace.plan.expressions import Comparison, Expr, Type
from headrace.plan.views import relations as rel
from headrace.plan.views import terms
from headrace.plan.views.circuit import UNIT_US
from headrace.plan.views.sql import sources, subqueries, typing
from headrace.plan.views.sql.parsing import only_with, unsupported
from headrace.plan.views.sql.scope import Block, Named
from headrace.plan.views.sql.sources import Source


def bind_from(block: Block, first: Any, joins: list[Any]) -> None:
    """A comma binds more loosely than `JOIN`, which matters where that keeps the rows of its right side."""
    commas = [at for at, join in enumerate(joins) if _is_comma(join)]
    keeps_right = [at for at, join in enumerate(joins) if join.side in ("RIGHT", "FULL")]
    if cuts := [at for at in commas if keeps_right and at < keeps_right[-1]]:
        bind_from(block, first, joins[: cuts[-1]])
        rest = Block(block.binding, block.outer)
        bind_from(rest, joins[cuts[-1]].this, joins[cuts[-1] + 1 :])
        block.relation = rel.Join("inner", block.relation, rest.relation)
        block.order += rest.order
        _add_names(block, rest.names)
        return
    with block.binding.at(first):
        if not _expands(block, first, None):
            block.relation, block.names = _source(block, first)
    before_comma = 0
    for join in [*(first.args.get("joins") or ()), *joins]:
        before_comma = len(block.names) if _is_comma(join) else before_comma
        with block.binding.at(join):
            _check_kind(join)
            if not _expands(block, join.this, join):
                _join(block, join, before_comma)


def _is_comma(join: Any) -> bool:
    return not any(map(join.args.get, ("on", "using", "kind", "side", "method")))


def _check_kind(join: Any) -> None:
    only_with(join, ("this", "on", "using", "side", "kind", "method"))
    if join.method not in ("", "NATURAL", "ASOF") or join.kind not in ("", "INNER", "OUTER", "CROSS", "SEMI", "ANTI"):
        raise unsupported(f"`{join.method or join.kind} JOIN`", "join on a key, or on `row_number()`")
    if join.this.args.get("cross_apply") is not None:
        raise unsupported("`APPLY`", "write `CROSS JOIN LATERAL (...)`, or `LEFT JOIN LATERAL (...) ON true`")
    if join.kind in ("SEMI", "ANTI") and join.side in ("RIGHT", "FULL"):
        raise unsupported(f"`{join.side} {join.kind} JOIN`", "put the side whose rows it keeps first")
    if join.kind == "OUTER" and not join.side:
        raise ProgramError("this `OUTER JOIN` does not say whose rows it keeps", "write `LEFT`, `RIGHT` or `FULL`")


def _source(block: Block, node: Any, sees_left: bool = False) -> Source:
    binding = block.binding
    with binding.at(node):
        if call := _call_in(node):
            inner = Block(binding, block if sees_left else block.outer)
            names = sources.expanded(inner, node, call, False)
            return inner.relation, names
        if isinstance(node, exp.Lateral):
            only_with(node, ("this", "alias"))
            return sources.aliased(_source(block, node.this, sees_left), node)
        if isinstance(node, exp.Table):
            only_with(node, ("this", "alias", "joins", "db"))
            if isinstance(node.this, exp.Anonymous):
                return sources.aliased(sources.windowed(block, node.this), node)
            if isinstance(node.this, exp.Identifier):
                return sources.aliased(sources.by_name(block, ".".join(part.name for part in node.parts)), node)
        elif isinstance(node, exp.Subquery) and isinstance(_innermost(node), exp.Table):
            only_with(node, ("this", "alias", "joins"))
            inner = Block(binding, block.outer)
            bind_from(inner, node.this, [])
            block.order += inner.order
            return sources.aliased((inner.relation, inner.names), node)
        elif isinstance(node, exp.Subquery | exp.Values):
            result = binding.bind_query(binding, node, block if sees_left else block.outer)
            return sources.aliased(sources.read_in(block, result), node)
        raise unsupported("this in `FROM`", "name a stream, a table or a view, or write a subquery")


def _innermost(node: Any) -> Any:
    while isinstance(node, exp.Subquery) and not (node.args.get("joins") and isinstance(node.parent, exp.Subquery)):
        node = node.this
    return exp.Table() if isinstance(node, exp.Subquery) else node


def _call_in(node: Any) -> Any:
    """The call, if this item of `FROM` is `UNNEST` or a function that gives rows."""
    call = node.this if isinstance(node, exp.Lateral | exp.Table) else node
    is_function = isinstance(call, exp.Anonymous) and call.name.lower() not in sources.WINDOWS
    return call if is_function or isinstance(call, exp.Unnest) else None


def _expands(block: Block, node: Any, join: Any) -> bool:
    """Binds a function's rows where they need no join, since each row can be expanded where it is."""
    if not (call := _call_in(node)):
        return False
    condition, side = (join.args.get("on"), join.side) if join else (None, "")
    is_plain = condition is None or condition == exp.true()
    is_inner_or_left = side in ("", "LEFT") and not (join and (join.kind in ("SEMI", "ANTI") or join.method))
    if not is_inner_or_left or (side and not is_plain) or (join and join.args.get("using")):
        return False
    _add_names(block, sources.expanded(block, node, call, bool(side)))
    if not is_plain:
        condition = typing.as_condition(block.value(condition), "`ON`")
        block.relation = rel.Filter(block.relation, condition)
    return True


def _add_names(block: Block, names: list[Named]) -> None:
    taken = {named.table.lower() for named in block.names if named.table}
    if table := next((named.table for named in names if named.table and named.table.lower() in taken), None):
        raise ProgramError(f"`{table}` is in `FROM` twice", f"give each an alias, as in `{table} AS a`")
    block.names = [*block.names, *names]


def _join(block: Block, join: Any, before_comma: int) -> None:
    """`USING` and `NATURAL` do not see the first `before_comma` names."""
    right, left_order = Block(block.binding, block.outer), block.order
    if join.this.args.get("joins"):
        bind_from(right, join.this, [])
        block.order += right.order
    else:
        right.relation, right.names = _source(block, join.this, sees_left=True)
    kind: Any = join.kind.lower() if join.kind in ("SEMI", "ANTI") else (join.side or "inner").lower()
    left = Block(block.binding, block.outer)
    left.names = block.names[before_comma:]
    left_names, shared = block.names, _shared_columns(left, right, join)
    _add_names(block, right.names)
    signs = ["=="] * len(shared)
    if shared and join.method == "ASOF":
        signs[-1] = ">="
    parts = [typing.comparison(sign, one.value, other.value) for sign, (one, other) in zip(signs, shared, strict=True)]
    on = join.args.get("on")
    is_lateral = not right.relation.free.isdisjoint(block.relation.columns)
    if (kind in ("right", "full") and is_lateral) or (
        join.method == "ASOF" and (is_lateral or kind not in ("inner", "left"))
    ):
        raise unsupported(f"a {kind} join of this kind", "swap the sides, and write a `LEFT` join")
    if on and on.find(exp.Query) and kind == "inner" and not join.method:
        block.relation = subqueries.joined(block, kind, right.relation)
        condition = typing.as_condition(block.value(on), "`ON`")
        block.relation = rel.Filter(block.relation, condition)
        return
    condition = terms.all_of(parts + ([_on(block, right, on)] if on else []))
    if join.method == "ASOF":
        block.relation = rel.Join(kind, block.relation, right.relation, _asof(block, right, condition), is_asof=True)
    elif kind == "right":
        block.relation = rel.Join("left", right.relation, block.relation, condition)
    else:
        block.relation = subqueries.joined(block, kind, right.relation, condition)
    if kind in ("semi", "anti"):
        block.names, block.order = left_names, left_order
    else:
        _merge(block, shared, kind)


def _shared_columns(left: Block, right: Block, join: Any) -> list[tuple[Named, Named]]:
    names = [column.name for column in join.args.get("using") or ()]
    if join.method == "NATURAL":
        names = [n.name for n in left.names if not n.is_hidden and not n.is_merged and right.find(None, n.name)]
        if not names:
            raise ProgramError("the sides of this `NATURAL JOIN` share no column", "write `JOIN ... ON`")
    pairs = []
    for name in names:
        if not (one := left.find(None, name)) or not (other := right.find(None, name)):
            raise (right if one else left).unknown(None, name)
        pairs.append((one, other))
    return list(dict.fromkeys(pairs))


def _merge(block: Block, shared: list[tuple[Named, Named]], kind: str) -> None:
    for one, other in shared:
        value = other.value if kind == "right" else one.value
        if kind == "full":
            value = block.column_for(terms.first_present(*typing.unified([one.value, other.value], "the two columns")))
        names = [replace(named, is_merged=True) if named in (one, other) else named for named in block.names]
        names.insert(block.names.index(one), Named(None, one.name, value))
        block.names = names


def _on(block: Block, right: Block, node: Any) -> Expr:
    """A subquery in the condition is joined to the one side that it reads."""
    left, both = block.relation, block.relation.columns | right.relation.columns
    for side in (right.relation, left):
        block.relation, known = side, dict(block.known)
        with block.binding.at(node):
            condition = typing.as_condition(block.value(node), "`ON`")
        if block.relation is side or (block.relation.free - side.free).isdisjoint(both):
            if side is not left:
                right.relation, block.relation = block.relation, left
            return condition
        block.known = known
    hint = "put the whole condition in a subquery, as in `A LEFT JOIN LATERAL (SELECT * FROM B WHERE ...) AS b ON true`"
    if node.parent.side == "FULL":
        hint += ", and add the unmatched rows of `B` with `UNION ALL` and `NOT EXISTS`"
    raise unsupported("a subquery in this `ON` that reads both sides", hint)


def _asof(left: Block, right: Block, condition: Expr) -> Expr:
    """In the form that the operator takes: the right row is the last that is not after the left one."""
    sides, parts, times = (left.relation.columns, right.relation.columns), [], []
    for part in terms.parts_of(condition):
        if terms.across(terms.equated(part), *sides):
            parts.append(part)
        elif (
            isinstance(part, Comparison)
            and part.operator != "!="
            and (pair := terms.across((part.left, part.right), *sides))
        ):
            times.append((part.operator if pair[0] == part.left else terms.MIRRORED[part.operator], *pair))
        else:
            times += [("", part, part)] * 2
    if len(times) != 1 or not (times[0][1].type in UNIT_US or is_number(times[0][1].type)):
        hint = "write `ON a.key = b.key AND a.at >= b.at`, and put other conditions in `WHERE` or a subquery"
        raise ProgramError("an `ASOF JOIN` takes equalities and one comparison of times or numbers", hint)
    sign, one, other = times[0]
    if sign.startswith("<"):
        one, other = (typing.call("negated", lambda time: -time, _raw(t.type), t) for t in (one, other))
    return terms.all_of([*parts, terms.compare(sign.replace("<", ">"), one, other)])


def _raw(type: Type) -> Type:
    return Type.LONG if type in UNIT_US else type
