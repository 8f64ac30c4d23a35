"""Tells the likely format of records from their bytes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Final, Literal

from headrace.formats.csv.cells import lines_of
from headrace.formats.json.mapper import document
from headrace.formats.records import BadRecord, is_framed, text_of

# `registry` is Avro or Protobuf in Confluent's wire format: only the registry knows which.
Kind = Literal["json", "json-schema", "debezium", "registry", "xml", "csv", "text", "binary"]

_CONTROL: Final = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f]")
_XML: Final = re.compile(r"\s*<[?!A-Za-z_].*>\s*", re.DOTALL)
_DELIMITERS: Final = ("\t", ";", "|", ",")
# Of a CSV topic's lines, the share that must have the usual number of cells.
_MOST_LINES: Final = 0.6


def likely_kind(values: Iterable[bytes | None]) -> Kind | None:
    """That of most records, where any with a structure outweighs some more that have none. None if all are empty."""
    filled = [value for value in values if value]
    counts = Counter(map(_kind, filled))
    weights = {kind: count * (1 if kind in ("text", "binary") else 3) for kind, count in counts.items()}
    kind = max(weights, key=weights.__getitem__, default=None)
    return "csv" if kind == "text" and csv_layout(texts_in(filled)) else kind


def _kind(value: bytes) -> Kind:
    with suppress(BadRecord):
        if isinstance(found := document(value), dict | list):
            return "debezium" if is_change(payload_of(found)) else "json-schema" if is_framed(value) else "json"
    if is_framed(value):
        return "registry"
    if not (texts := texts_in([value])):
        return "binary"
    return "xml" if _XML.fullmatch(texts[0]) else "text"


def texts_in(values: Iterable[bytes]) -> list[str]:
    texts = []
    for value in values:
        with suppress(BadRecord):
            if not _CONTROL.search(text := text_of(value)):
                texts.append(text)
    return texts


def has_connect_wrapper(found: Any) -> bool:
    return type(found) is dict and found.keys() == {"schema", "payload"} and isinstance(found["schema"], dict | None)


def payload_of(found: Any) -> Any:
    return found["payload"] if has_connect_wrapper(found) else found


def is_change(found: Any) -> bool:
    """Whether it is Debezium's envelope."""
    if type(found) is not dict or found.get("op") not in ("c", "u", "d", "r", "t", "m"):
        return False
    if found["op"] in "tm":
        return type(found.get("source")) is dict
    return type(found.get("before" if found["op"] == "d" else "after")) is dict


def csv_layout(texts: Sequence[str]) -> tuple[str, int] | None:
    """The delimiter and the number of columns, if most lines agree on them."""
    layouts = []
    for delimiter in _DELIMITERS:
        widths = Counter(len(cells) for text in texts for cells in csv_lines(text, delimiter) or [[]])
        # Prose has commas too, with a space after each.
        is_prose = delimiter == "," and all(text.count(", ") == text.count(",") for text in texts)
        for width, count in widths.most_common(1):
            if width > 1 and count >= _MOST_LINES * widths.total() and not (is_prose and width == 2):
                layouts.append((count, delimiter, width))
    # Among equals the comma comes last, since it may be a decimal mark between semicolons.
    return max(layouts, key=lambda layout: layout[0])[1:] if layouts else None


def csv_lines(text: str, delimiter: str) -> list[list[str]]:
    try:
        return lines_of(text, delimiter)
    except BadRecord:
        return []
