"""Checks a statement that is run once against a topology's state."""

from dataclasses import replace
from itertools import compress

from headrace.errors import ProgramError
from headrace.language import tree
from headrace.language.build_expressions import balanced
from headrace.plan import model
from headrace.plan.catalog import Catalog
from headrace.plan.check.actions import check_action, target_fields
from headrace.plan.check.buckets import check_bucket_range
from headrace.plan.check.context import Context
from headrace.plan.check.hints import choices
from headrace.plan.check.scope import Scope, input_row
from headrace.plan.check.selectors import check_selection
from headrace.plan.check.typer import Typer
from headrace.plan.check.where import all_of, written_conjuncts


def check_on_demand(statement: tree.OnDemand, topology: model.Topology, catalog: Catalog) -> model.OnDemand:
    """In a read, `on` and the selector see the stored row as side 0."""
    context = Context(catalog)
    context.definitions = {**topology.streams, **topology.tables, **topology.windows, **topology.aggregations}
    changing = (view for view in topology.views.values() if not view.adds_only)
    context.definitions |= {view.name: model.Table(view.name, view.fields) for view in changing}
    context.views = dict(topology.views)
    context.scripts = dict(topology.functions)
    if statement.selection.rate:
        raise ProgramError("a statement that runs once has no output rate", "remove it", statement.selection.rate.span)
    if statement.stored:
        return _read(context, statement.stored, statement.selection)
    action = statement.action
    assert action
    if action.target is None or action.kind:
        hint = "write `insert into`, `update`, `update or insert into` or `delete`, and a table"
        raise ProgramError("a statement that runs once can't do this", hint, action.span)
    context.table(action.target)
    selector = check_selection(context, statement.selection, Scope(), target_fields(context, action))
    return model.OnDemand(None, selector, action=check_action(context, action, selector, Scope()), span=statement.span)


def _read(context: Context, stored: tree.Stored, selection: tree.Selection) -> model.OnDemand:
    name = stored.name.text
    readable = {key: found for key, found in context.definitions.items() if not isinstance(found, model.Stream)}
    if name in context.views and name not in readable:
        hint = f"read its topic with `headrace tail`, or keep its rows with `INSERT INTO T SELECT * FROM {name}`"
        raise ProgramError(f"the view `{name}` only adds rows, so it is a stream and keeps none", hint, stored.span)
    if name not in readable:
        message = f"`{name}` is a stream, which keeps no rows" if context.find(name) else f"`{name}` is not defined"
        raise ProgramError(
            message, choices(name, readable, "tables, views, windows and aggregations"), stored.name.span
        )
    scope = Scope.of(input_row((stored.alias or stored.name).text, name, readable[name].fields))
    conditions = [Typer(context, scope).condition(stored.on, "`on`")] if stored.on else []
    parts = written_conjuncts(selection.where) if selection.where else []
    # Here a name that is both a stored field and a selected one is the stored field, as in SQL.
    on_row = [_tests_stored_row(context, scope, part) for part in parts]
    conditions += [Typer(context, scope).condition(part, "`where`") for part in compress(parts, on_row)]
    rest = [part for part, is_done in zip(parts, on_row, strict=True) if not is_done]
    selection = replace(selection, where=balanced("and", rest) if rest else None)
    within, per = check_bucket_range(Typer(context, Scope()), [readable[name]], stored.buckets, stored.span)
    selector = check_selection(context, selection, scope, sees_input=True)
    on = all_of([*conditions, *filter(None, [selector.where])])
    return model.OnDemand(name, replace(selector, where=None), on, within, per, span=stored.span)


def _tests_stored_row(context: Context, scope: Scope, where: tree.Expression) -> bool:
    try:
        Typer(context, scope).value(where)
    except ProgramError:
        return False
    return True
