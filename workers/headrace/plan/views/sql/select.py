"""Binds one `SELECT`, clause by clause in the order that SQL evaluates them."""

from collections.abc import Callable, Iterator
from typing import Any, Final

from sqlglot import exp

from headrace.errors import ProgramError
from headrace.plan.coercion import is_null
from headrace.plan.expressions import Column, Expr, Member, Type
from headrace.plan.views import relations as rel
from headrace.plan.views import terms
from headrace.plan.views.circuit import Measure, SortKey
from headrace.plan.views.sql import aggregates, grouping_sets, joins, ordering, sources, typing
from headrace.plan.views.sql.parsing import only_with, unsupported
from headrace.plan.views.sql.scope import Block, Named, Result, check_held, is_held, matching
from headrace.plan.views.sql.windows import WindowBinder
from headrace.rows import NEVER

MODIFIERS: Final = ("with_", "order", "limit", "offset")
_CLAUSES: Final = (*MODIFIERS, "expressions", "from_", "joins", "where", "group", "having", "qualify", "windows")

# A name, and a node to bind or a value that `*` stands for.
Item = tuple[str, Any]


def bind_select(block: Block, node: Any) -> Result:
    only_with(node, (*_CLAUSES, "distinct"))
    if source := node.args.get("from_"):
        joins.bind_from(block, source.this, node.args.get("joins") or [])
    items = [item for part in node.expressions for item in _items(block, part)]
    if not items:
        raise ProgramError("this `SELECT` has no column", "name some, or write `*`")
    block.aliases = {part.alias: part.this for part in node.expressions if isinstance(part, exp.Alias)}
    _filter(block, node, "where")
    later = [*node.expressions, *filter(None, map(node.args.get, ("having", "qualify", "order", "distinct")))]
    _group(block, node, items, [*later, *(node.args.get("windows") or ())])
    _filter(block, node, "having")
    WindowBinder(block, node.args.get("windows") or []).bind_all(_windows_in(later))
    _filter(block, node, "qualify")
    _unnest(block, node.expressions)
    values = [_value(block, item, node) for _, item in items]
    names, columns = tuple(name for name, _ in items), tuple(block.columns_for(values))

    def sorted_by(key: Any) -> Expr:
        value = selected(key, names, columns) or block.value(key)
        return dict(zip(values, columns, strict=True)).get(value, value)

    order = order_of(block, node, columns, sorted_by)
    if distinct := node.args.get("distinct"):
        if on := distinct.args.get("on"):
            keys = block.columns_for(map(sorted_by, on.expressions if isinstance(on, exp.Tuple) else [on.unnest()]))
            own = tuple(dict.fromkeys(keys))
            with block.binding.at(distinct):
                picks_by = order if any(key.column not in own for key in order) else order + block.inherited_order()
            ties = ordering.ties_in(block.relation, own, picks_by, id(distinct))
            block.relation = rel.Top(block.relation, own, "row_number", 0, 1, order=picks_by, ties=ties)
        elif any(key.column not in columns for key in order):
            raise ProgramError("with `DISTINCT`, `ORDER BY` can use only what is selected", "select it too")
        else:
            block.relation = grouped_by(block, columns, ())
            block.order = block.order if is_held(block.order, block.relation) else ()
    return limited(block, node, Result(block.relation, names, columns, order or block.order))


def _items(block: Block, node: Any) -> list[Item]:
    star = node.this if isinstance(node, exp.Column) else node
    with block.binding.at(node):
        if not isinstance(star, exp.Star):
            return [(_name(block, node), node)]
        only_with(star, ("except_", "replace"))
        names = [named for named in block.names if not named.is_hidden and (node is not star or not named.is_merged)]
        if node is not star:
            table = matching(node.table, {named.table: named.table for named in names if named.table})
            names = [named for named in names if table and named.table == table] or _members(block, node.table)
        replaced = {part.alias.lower(): part.this for part in star.args.get("replace") or ()}
        for part in [*(star.args.get("except_") or ()), *(star.args.get("replace") or ())]:
            if part.alias_or_name.lower() not in (named.name.lower() for named in names):
                raise block.unknown(None, part.alias_or_name)
        for part in star.args.get("except_") or ():
            table = part.table.lower()
            names = [n for n in names if n.name.lower() != part.name.lower() or table not in ("", str(n.table).lower())]
    return [(named.name, replaced.get(named.name.lower(), named.value)) for named in names]


def _members(block: Block, name: str) -> list[Named]:
    if not (named := block.find(None, name)) or not named.value.type.members:
        raise block.unknown(name, "*")
    parts = enumerate(named.value.type.members)
    return [Named(None, member, Member(named.value, at, type=type)) for at, (member, type) in parts]


def _name(block: Block, node: Any) -> str:
    """Empty where it has none of its own."""
    while isinstance(node, exp.Paren | exp.Cast | exp.Window | exp.Filter | exp.WithinGroup | exp.IgnoreNulls):
        node = node.this
    if isinstance(node, exp.Column) and (named := block.find(node.table or None, node.name)):
        return named.name
    if isinstance(node, exp.Anonymous):
        return str(node.name).rpartition(":")[2].lower()
    return str(node.output_name) if isinstance(node, exp.Alias | exp.Column | exp.Dot) else ""


def _value(block: Block, item: Any, node: Any) -> Expr:
    return block.grouped(item, node) if isinstance(item, Expr) else block.value(item)


def _filter(block: Block, node: Any, clause: str) -> None:
    if written := node.args.get(clause):
        with block.binding.at(written):
            condition = typing.as_condition(block.value(written.this), f"`{clause.upper()}`")
        block.relation = rel.filtered(block.relation, condition)


def _own(nodes: list[Any], is_wanted: Callable[[Any], bool]) -> Iterator[Any]:
    """The outermost wanted nodes that are not inside a subquery."""
    for node in nodes:
        if is_wanted(node):
            yield node
        elif not isinstance(node, exp.Query):
            yield from _own(list(node.iter_expressions()), is_wanted)


def _windows_in(nodes: list[Any]) -> list[Any]:
    return list(_own(nodes, lambda part: isinstance(part, exp.Window)))


def _aggregates_in(block: Block, nodes: list[Any]) -> list[Any]:
    def is_wanted(node: Any) -> bool:
        called = node
        while isinstance(called.parent, aggregates.WRAPPERS) and called.arg_key == "this":
            called = called.parent
        is_windowed = isinstance(called.parent, exp.Window) and called.arg_key == "this"
        return not is_windowed and aggregates.is_aggregate(block, node)

    return list(_own(nodes, is_wanted))


def _group(block: Block, node: Any, items: list[Item], later: list[Any]) -> None:
    group, calls = node.args.get("group"), _aggregates_in(block, later)
    if not (group or calls or node.args.get("having")):
        return
    sets = _key_sets(block, group, items, node) if group else [()]
    if group and group.args.get("all") and not group.expressions and not (calls or sets[0]):
        return
    if len(sets) == 1:
        sets = [(*sets[0], *_dependents(block, sets[0], items, later))]
    values = list(dict.fromkeys(value for own in sets for value in own))
    keys, marks = block.columns_for(values), {}
    for call in _own(later, grouping_sets.is_grouping):
        with block.binding.at(call):
            marks[id(call)] = grouping_sets.absences(block, call, sets)
    measures: dict[Measure, Column] = {}
    results = {}
    for call in calls:
        written = aggregates.taken_apart(call)
        assert written
        with block.binding.at(call):
            results[id(call)] = aggregates.AggregateBinder(block, written, aggregates.keeper(block, measures)).bind()
            _check_not_outer(block, written)
    totals = ordering.in_one_order(block, tuple(keys) if len(sets) == 1 else (), measures)
    rows = block.relation.columns
    if len(sets) == 1:
        block.relation = grouped_by(block, tuple(keys), totals)
        results |= {id_: mark[0] for id_, mark in marks.items()}
    else:
        by_value = dict(zip(values, keys, strict=True))
        block.relation, columns = grouping_sets.united(block, sets, by_value, totals, list(marks.values()))
        keys = columns[: len(keys)]
        results |= zip(marks, columns[len(keys) :], strict=True)
    block.group_keys = dict(zip(values, keys, strict=True))
    block.ungrouped = rows - set(keys)
    in_groups = len(sets) == 1 and is_held(block.order, block.relation)
    block.order = block.order if in_groups else ()
    # A subquery in a key keeps its columns, so that the key is found where it is written again.
    in_keys = terms.used(*values)
    block.known = {id_: value for id_, value in block.known.items() if terms.used(value) <= in_keys} | results


def _check_not_outer(block: Block, written: aggregates.Written) -> None:
    """By the standard, such an aggregate belongs to the enclosing query."""
    if block.outer:
        columns = [part for node in written.arguments for part in _own([node], lambda n: isinstance(n, exp.Column))]
        if columns and terms.used(*map(block.raw_value, columns)).isdisjoint(block.relation.columns):
            raise unsupported("an aggregate of only the enclosing query's columns", "compute it in that query")


def _key_sets(block: Block, group: Any, items: list[Item], node: Any) -> list[grouping_sets.Keys]:
    def bind(key: Any) -> Expr:
        with block.binding.at(key):
            bare = key.unnest()
            return _value(block, items[_position(bare, len(items))][1] if bare.is_int else key, node)

    with block.binding.at(group):
        only_with(group, ("expressions", "all"))
        if group.expressions or not group.args.get("all"):
            sets = grouping_sets.sets_of(group.expressions, bind)
            is_distinct = group.args.get("all") is False
            return list({frozenset(own): own for own in sets}.values()) if is_distinct else sets
    plain = [item for _, item in items if isinstance(item, Expr) or not _comes_after_grouping(block, item, set())]
    return [tuple(filter(None, (_key_for_all(block, item, node) for item in plain)))]


def _comes_after_grouping(block: Block, item: Any, seen: set[int]) -> bool:
    """Whether it has an aggregate or a window function, itself or by an alias."""
    if _aggregates_in(block, [item]) or _windows_in([item]):
        return True
    seen.add(id(item))
    columns = _own([item], lambda part: isinstance(part, exp.Column))
    aliased = (matching(c.name, block.aliases) for c in columns if not c.table and not block.find(None, c.name))
    return any(_comes_after_grouping(block, other, seen) for other in aliased if other and id(other) not in seen)


def _key_for_all(block: Block, item: Any, node: Any) -> Expr | None:
    """`GROUP BY ALL` leaves out what is the same for every row: a constant, or a subquery that does not read them."""
    rows, known = block.relation, dict(block.known)
    value = _value(block, item, node)
    read, step = terms.used(value), block.relation
    while step is not rows:
        read, step = read | step.reads, step.inputs[0]
    # A column of untyped nulls is bound as a constant.
    columns = () if isinstance(item, Expr) else _own([item], lambda part: isinstance(part, exp.Column))
    if read & rows.columns or isinstance(item, Expr) or any(block.find(c.table or None, c.name) for c in columns):
        return value
    block.relation, block.known = rows, known
    return None


def _dependents(block: Block, keys: grouping_sets.Keys, items: list[Item], later: list[Any]) -> list[Expr]:
    """The columns that are read outside aggregates, of the tables whose primary key is among the keys."""
    fixed = {
        field
        for scan in block.binding.scans
        if scan.kind == "table" and scan.unique and set(scan.unique[0]) <= set(keys)
        for field in scan.fields
    }
    calls = set(map(id, _aggregates_in(block, later)))
    parts = (part for node in later for part in node.walk(bfs=False, prune=lambda part: id(part) in calls))
    read: list[Expr] = []
    for part in parts if fixed else ():
        if isinstance(part, exp.Column):
            # In a subquery the name may be its own, which at worst adds a key that changes no group.
            named = (n for n in block.names if part.table.lower() in ("", str(n.table).lower()))
            read += [n.value for n in named if n.name.lower() == part.name.lower()]
    read += [item for _, item in items if isinstance(item, Expr)]
    return [value for value in read if value in fixed]


def grouped_by(block: Block, keys: tuple[Column, ...], measures: rel.Measures) -> rel.Aggregate:
    """A window's start brings its end along, since that says when the group is complete."""
    ends = block.binding.window_ends
    twins = tuple((key, ends[key]) for key in dict.fromkeys(keys) if ends.get(key) in block.relation.columns)
    all_keys = tuple(dict.fromkeys([*keys, *(end for _, end in twins)]))
    return rel.Aggregate(block.relation, all_keys, twins, measures=measures)


def _unnest(block: Block, nodes: list[Any]) -> None:
    def is_unnest(node: Any) -> bool:
        return isinstance(node, exp.Unnest) or (isinstance(node, exp.Anonymous) and node.name.lower() == "unnest")

    for number, call in enumerate(_own(nodes, is_unnest)):
        with block.binding.at(call):
            if number or len(call.expressions) != 1:
                raise unsupported("several arrays in `UNNEST` in a select list", "put each `UNNEST` in `FROM`")
            block.known[id(call)] = sources.unnested(block, block.value(call.expressions[0]))[0]


def _position(node: Any, count: int) -> int:
    if not 1 <= (position := int(node.to_py())) <= count:
        raise ProgramError(f"there is no column {position}", f"the select list has {count}, counted from 1")
    return position - 1


def selected(node: Any, names: tuple[str, ...], columns: tuple[Column, ...]) -> Column | None:
    """The output column that a position or a bare name stands for."""
    if (node := node.unnest()).is_int:
        return columns[_position(node, len(columns))]
    if isinstance(node, exp.Column) and not node.table:
        found = [column for name, column in zip(names, columns, strict=True) if name.lower() == node.name.lower()]
        return found[0] if len(set(found)) == 1 else None
    return None


def order_of(block: Block, node: Any, columns: tuple[Column, ...], bind: Callable[[Any], Expr]) -> tuple[SortKey, ...]:
    keys = node.args["order"].expressions if node.args.get("order") else []
    if len(keys) == 1 and isinstance(keys[0].this, exp.Var) and keys[0].this.name.upper() == "ALL":
        sortable = [column for column in columns if typing.sortable(column, "`ORDER BY`")]
        return tuple(
            SortKey(c, bool(keys[0].args.get("desc")), bool(keys[0].args.get("nulls_first"))) for c in sortable
        )
    return aggregates.sort_keys(block, keys, bind)


def limited(block: Block, node: Any, result: Result) -> Result:
    limit, offset = node.args.get("limit"), node.args.get("offset")
    with block.binding.at(limit or offset or node):
        if any(clause and clause.expressions for clause in (limit, offset)):
            raise unsupported("`LIMIT ... BY`", "write `QUALIFY row_number() OVER (PARTITION BY k ORDER BY x) <= n`")
        options = limit and limit.args.get("limit_options")
        if options and options.args.get("percent"):
            raise unsupported("a limit in percent", "filter on `percent_rank()` with `QUALIFY`")
        has_ties = bool(options and options.args.get("with_ties"))
        skipped = typing.whole_constant(block.value(offset.expression), "`OFFSET`") if offset else 0
        count = NEVER - skipped
        if isinstance(limit, exp.Fetch):
            count = typing.whole_constant(block.value(n), "`FETCH`") if (n := limit.args.get("count")) else 1
        elif limit and limit.expression.name.upper() != "ALL" and not is_null(given := block.value(limit.expression)):
            count = typing.whole_constant(given, "`LIMIT`")
        if count not in (0, NEVER):
            check_held(result.order, result.relation)
        if has_ties and skipped:
            raise unsupported("`WITH TIES` after an `OFFSET`", "filter on `rank()` with `QUALIFY`")
    relation = result.relation
    if not count:
        relation = rel.Filter(relation, terms.null(Type.BOOL))
    elif count != NEVER:
        ranking: Any = "rank" if has_ties else "row_number"
        ties = None if has_ties else ordering.ties_in(relation, (), result.order, id(limit or offset))
        relation = rel.Top(relation, (), ranking, skipped, skipped + count, order=result.order, ties=ties)
    return Result(relation, result.names, result.columns, result.order)
