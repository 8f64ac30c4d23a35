"""Writes out `o.*` and `SELECT DISTINCT` in plainer syntax."""

from collections.abc import Sequence
from dataclasses import replace

from headrace.errors import ProgramError
from headrace.language import tree
from headrace.plan import model
from headrace.plan.check.scope import Scope


def without_stars(items: Sequence[tree.Selected], scope: Scope) -> list[tree.Selected]:
    return [replace(item, expression=value) for item in items for value in _values(item.expression, scope)]


def _values(star: tree.Expression, scope: Scope) -> list[tree.Expression]:
    if not isinstance(star, tree.Field) or star.name != "*" or star.span.text[star.span.end - 1] != "*":
        return [star]
    if star.owner is None:
        names = [field.name for field, _ in scope.everything()]
    elif row := scope.row(star.owner):
        names = [field.name for field in row.fields]
    elif (structs := scope.meanings(star.owner)) and structs[0].type.kind == "struct":
        names = [name for name, _ in structs[0].type.members]
    else:
        raise ProgramError(f"`{star.owner}` is no input or struct here", "write the input's name or alias", star.span)
    return [replace(star, name=name) for name in names]


def distinct_as_groups(selection: tree.Selection, scope: Scope, window: model.WindowCall | None) -> tree.Selection:
    """Each distinct row is a group. It comes out with its first event or, in a tumbling window, once a batch."""
    is_batch = window is not None and window.name in ("timeBatch", "lengthBatch") and len(window.arguments) == 1
    if selection.group_by or selection.having or (window and not is_batch):
        raise misplaced_distinct(selection)
    span, items = selection.span, without_stars(selection.select or (), scope)
    count = tree.Call(span, tree.Name(span, "count"), ())
    return replace(
        selection,
        group_by=tuple(tree.Constant(item.span, position, "int") for position, item in enumerate(items, 1)),
        having=tree.Binary(span, ">=" if is_batch else "==", count, tree.Constant(span, 1, "int")),
        is_distinct=False,
    )


def misplaced_distinct(selection: tree.Selection) -> ProgramError:
    message = "`select distinct` takes one stream, with a tumbling window or none, and no `group by`"
    return ProgramError(message, "put it in a second query, or use a view", selection.span)
