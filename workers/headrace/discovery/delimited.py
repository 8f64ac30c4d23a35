"""Columns for CSV and for plain text."""

from collections import Counter
from collections.abc import Sequence
from typing import Final

from headrace.discovery.detection import csv_layout, csv_lines, texts_in
from headrace.discovery.documents import shape_of
from headrace.discovery.shapes import Shape, cell_value
from headrace.discovery.source import Column, Inferred, is_writable
from headrace.formats.csv.cells import from_inert
from headrace.language.types import Type

_OF_CELLS: Final = ("long", "double", "decimal", "bool", "timestamp", "date")


def cell_type(name: str, shape: Shape) -> Type:
    """Any cell is text, so that is the type of a mix."""
    type = shape.type(name) if len(shape.kinds) == 1 else None
    return type if type and type.kind in _OF_CELLS else Type.STRING


def infer_text() -> Inferred:
    notes = ["each record is one text. To take fields out of it, give `map.regex.A` a group for each"]
    return Inferred("text", [Column("line", Type.STRING, "A[1]")], {"regex.A": "(?s)(.*)"}, notes)


def infer_csv(values: Sequence[bytes]) -> Inferred:
    texts = texts_in(values)
    layout = csv_layout(texts)
    assert layout
    (delimiter, width), inferred = layout, Inferred("csv")
    if delimiter != ",":
        inferred.options["delimiter"] = delimiter.replace("\t", "\\t")
    records = [lines for text in texts if (lines := csv_lines(text, delimiter)) and {*map(len, lines)} == {width}]
    if header := _header(records):
        if sum(lines[0] == header and len(lines) > 1 for lines in records) * 2 > len(records):
            inferred.options["header.present"] = "true"
        else:
            inferred.notes.append("the names come from a header that is a record of its own, and so a dead letter")
    rows = [cells for lines in records for cells in lines if cells != header]
    if any(from_inert(cell) != cell for cells in rows for cell in cells):
        inferred.options["escape.formulas"] = "false"
    for at in range(width):
        name = header[at].strip() if header and is_writable(header[at].strip()) else f"column{at + 1}"
        shape = shape_of(cell_value(cells[at]) for cells in rows)
        remark = shape.remark(name) if len(shape.kinds) == 1 else ""
        own = inferred.unused_name(name)
        is_renamed = header and "header.present" in inferred.options and own != header[at].strip()
        inferred.columns.append(Column(own, cell_type(name, shape), str(at) if is_renamed else None, remark))
    return inferred


def _header(records: list[list[list[str]]]) -> list[str] | None:
    """A line of distinct words that starts most records, or that stands above a column with no other word."""
    if not records:
        return None
    [(usual, count)] = Counter(tuple(lines[0]) for lines in records).most_common(1)
    starts_most = (
        count * 2 > len(records) and count > 1 and all(len(one) > 1 for one in records if tuple(one[0]) == usual)
    )
    line = list(usual) if starts_most else records[0][0]
    if len(set(line)) < len(line) or any(type(cell_value(cell)) is not str for cell in line):
        return None
    below = [cells for lines in records for cells in lines if cells != line]
    types = (cell_type("", shape_of(map(cell_value, column))) for column in zip(*below, strict=True))
    is_text = [cell_type("", shape_of([cell])) is Type.STRING for cell in line]
    return line if starts_most or (all(is_text) and any(type is not Type.STRING for type in types)) else None
