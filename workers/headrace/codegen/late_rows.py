"""Where a fused query begins with a filter, builds the row that it is handed only if that passes."""

import ast
import re
from collections.abc import Sequence
from typing import Final

from headrace.codegen.statements import Block, Increment, Statement, is_other_branch

_HANDED_OVER: Final = "row = out"
_IN_THE_WAY: Final = re.compile(r"\b(row|out|continue|return)\b")
_SAMPLING: Final = re.compile(r"\w+\(\(out,\)\)")


def with_late_rows(body: list[Statement]) -> list[Statement]:
    body = [Block(one.header, with_late_rows(one.body)) if isinstance(one, Block) else one for one in body]
    # No rewrite reaches into another, since they use the same variables.
    rewritten_from = len(body)
    for handed in reversed([at for at, statement in enumerate(body) if statement == _HANDED_OVER]):
        before = (at for at in reversed(range(handed)) if not (_is_beside_rows(body[at]) or _samples(body[at])))
        built = next(before, None)
        tested = next((at for at in range(handed + 1, rewritten_from) if not _is_beside_rows(body[at])), None)
        if built is None or tested is None or any(map(is_other_branch, body[tested + 1 : tested + 2])):
            continue
        if parts := _rewritten(body[built], body[tested]):
            computing, test, row = parts
            between = [
                Block(one.header, [f"out = {row}", *one.body]) if isinstance(one, Block) else one
                for one in [*body[built + 1 : handed], *body[handed + 1 : tested]]
            ]
            body[built : tested + 1] = [*computing, *between, test, f"row = {row}"]
            rewritten_from = built
    return body


def _is_beside_rows(statement: Statement) -> bool:
    if isinstance(statement, str):
        return statement.startswith("#") or not _IN_THE_WAY.search(statement)
    return isinstance(statement, Increment) and statement.amount == "1"


def _samples(statement: Statement) -> bool:
    """Whether it only shows the row to the console, if a flag is set."""
    if not (isinstance(statement, Block) and re.fullmatch(r"if \w+", statement.header)):
        return False
    return _is_beside_rows(statement.header) and all(_SAMPLING.fullmatch(str(one)) for one in statement.body)


def _rewritten(built: Statement, tested: Statement) -> tuple[list[str], Block, str] | None:
    """The statements that compute the row's values, the filter on those, and the text that builds the row of them."""
    if not (isinstance(built, str) and built.startswith("out = (")):
        return None
    if not (isinstance(tested, Block) and tested.header.startswith("if ") and tested.body == ["continue"]):
        return None
    row = ast.parse(built.removeprefix("out = "), mode="eval").body
    if not isinstance(row, ast.Tuple) or any(isinstance(item, ast.Starred) for item in row.elts):
        return None
    # A field of the row before can be read at any time. Any other value is computed where it was.
    values = [item if _field_of_row(item) is not None else ast.Name(f"held{at}") for at, item in enumerate(row.elts)]
    changed = (pair for pair in zip(values, row.elts, strict=True) if pair[0] is not pair[1])
    computing = [f"{ast.unparse(name)} = ({ast.unparse(item)})" for name, item in changed]
    fields = _Fields(values)
    test = ast.unparse(fields.visit(ast.parse(tested.header.removeprefix("if "), mode="eval")))
    return None if fields.needs_row else (computing, Block(f"if {test}", tested.body), ast.unparse(ast.Tuple(values)))


def _field_of_row(node: ast.AST) -> int | None:
    match node:
        case ast.Subscript(value=ast.Name(id="row"), slice=ast.Constant(value=int(position))):
            return position
    return None


class _Fields(ast.NodeTransformer):
    """Puts the row's values in place of its fields."""

    def __init__(self, values: Sequence[ast.expr]) -> None:
        self._values, self.needs_row = values, False

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        return self.generic_visit(node) if (position := _field_of_row(node)) is None else self._values[position]

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        # Its `row` may be another.
        self.needs_row = True
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        self.needs_row |= node.id == "row"
        return node
