"""Code that reads and replaces the row of a one-row window with no call."""

from headrace.codegen.module import Code, Module
from headrace.operators.windows.only_row import ROW, OnlyRow


def contents_text(module: Module, window: OnlyRow, key: str) -> str:
    row = module.name("t")
    return f"(({row},) if {has_row_text(module, window, key, row)} else ())"


def has_row_text(module: Module, window: OnlyRow, key: str, variable: str) -> str:
    """A test for whether the window holds a row, which it leaves in the variable."""
    stored = f"({variable} := {module.bind(window.space.read, 'only_rows')}[{key}][{ROW}])"
    if not window.lazy_clock:
        return stored
    contents = module.bind(window.contents, "contents")
    return f"{stored} and (now - {variable}[-1] < {window.duration_ms} or {contents}({key}))"


def write_push_one(code: Code, module: Module, window: OnlyRow) -> None:
    """Sets `leaving`. A row that is on time just takes the place of the last, whose timer comes soon enough."""
    code.line(f"only = {module.bind(window.space.edit, 'only_rows')}[key]")
    is_newest = "" if window.lazy_clock else " >= replaced[-1]"
    with code.block(f"if (replaced := only[{ROW}]) and row[-1] >= now{is_newest}"):
        code.line(f"only[{ROW}] = row", "leaving = (replaced,)")
    with code.block("else"):
        code.line(f"leaving = {module.bind(window.push_one, 'push_one')}(key, row, now)")
