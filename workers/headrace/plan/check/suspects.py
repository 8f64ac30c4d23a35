"""Refuses expressions that have a type, but can't mean what their author meant."""

from collections.abc import Iterable, Sequence

from headrace.errors import ProgramError
from headrace.language import tree
from headrace.language.build_expressions import starts_with_not
from headrace.plan import model
from headrace.plan.check.scope import Scope
from headrace.plan.expressions import Call, Comparison, Constant, Expr, TableColumn, Type, walk


def refuse_quoted_field(constant: tree.Constant, scope: Scope) -> None:
    """SQL reads `"status"` as a field, and this language as text."""
    written = constant.span.text[constant.span.start : constant.span.end]
    if written == f'"{constant.value}"' and scope.knows(name := str(constant.value)):
        message = f"{written} is text, but there is a field of that name"
        raise ProgramError(
            message, f"write `{name}` in backticks for the field, or '{name}' for the text", constant.span
        )


def refuse_fixed_comparison(comparison: Expr, scope: Scope) -> None:
    """One that has the same answer for every row, unless a variable or the idiom `1 = 1` made it so."""
    if not isinstance(comparison, Comparison):
        return
    if comparison.left != comparison.right:
        if _is_written_text(comparison.left) and _is_written_text(comparison.right):
            hint = "write a field's name with no quotes, or in backticks"
            raise ProgramError("this compares two texts, and no field", hint, comparison.span)
        return
    parts = list(walk(comparison.left))
    is_nan_test = comparison.operator == "!=" and comparison.left.type in (Type.FLOAT, Type.DOUBLE)
    if is_nan_test or any(isinstance(part, Call) and not part.repeatable for part in parts):
        return
    if any(hasattr(part, "index") for part in parts):
        owners = [row.label for row in scope.labelled if row.label]
        hint = (
            f"say whose field each side is, as in `{owners[0]}.id == id`" if owners else "compare it to another value"
        )
        raise ProgramError("this compares a value with itself", hint, comparison.span)


def _is_written_text(value: Expr) -> bool:
    if not (isinstance(value, Constant) and isinstance(value.value, str) and value.span):
        return False
    return "${" not in value.span.text[value.span.start : value.span.end]


def refuse_ignored_table(table: model.Table, written: tree.Expression, condition: Expr, label: str) -> None:
    """`DELETE T ON id == 5` tests the selected `id`, and would empty the table."""
    if any(isinstance(part, TableColumn) and part.table == table.name for part in walk(condition)):
        return
    names = {field.name for field in table.fields}
    if field := next((field for field in bare_fields(written) if field.name in names), None):
        message = f"this condition never looks at `{label}`, so it holds for all of its rows or for none"
        hint = f"write `{label}.{field.name}` for the table's field, or test the event's in a filter"
        raise ProgramError(message, hint, field.span)


def refuse_not_before_in(node: tree.InTable) -> None:
    condition = node.condition
    if isinstance(condition, tree.Unary) and starts_with_not(node.span, condition):
        hint = f"write `(condition) NOT IN {node.table.text}` for no such row, or put the `not` inside the brackets"
        raise ProgramError("this `not` applies to the condition, and not to `in`", hint, node.span)


def parts_of(node: object) -> Iterable[tree.Node]:
    """The node and everything inside it."""
    if isinstance(node, tree.Node):
        yield node
    children: Sequence[object] = node if isinstance(node, tuple) else list(vars(node).values())
    for child in children:
        if isinstance(child, tree.Node | tuple):
            yield from parts_of(child)


def bare_fields(node: tree.Expression) -> Iterable[tree.Field]:
    return (part for part in parts_of(node) if isinstance(part, tree.Field) and part.owner is None)
