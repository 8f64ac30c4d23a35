"""`{{field}}` templates, for payloads, keys and headers."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from headrace.formats.options import Options
from headrace.formats.printing import text_writer
from headrace.plan.expressions import Field

PLACEHOLDER = re.compile(r"\{\{\{\s*([^{}]+?)\s*\}\}\}|\{\{\s*([^{}]+?)\s*\}\}")

# Given a field, the literal text before its place and whether it has three braces: how to write its value there.
Filler = Callable[[Field, str, bool], Callable[[Any], str]]


def as_text(field: Field, before: str, raw: bool) -> Callable[[Any], str]:
    return text_writer(field.type)


def compile_template(
    template: str, options: Options, used_in: str, filler: Filler = as_text
) -> Callable[[Sequence[Any]], str]:
    pieces: list[tuple[str, int, Callable[[Any], str]]] = []
    before, end = "", 0
    for found in PLACEHOLDER.finditer(template):
        literal, end = template[end : found.start()], found.end()
        before += literal
        position = options.position(found[1] or found[2], used_in)
        pieces.append((literal, position, filler(options.fields[position], before, found[1] is not None)))
    tail = template[end:]
    return lambda row: "".join([literal + write(row[position]) for literal, position, write in pieces]) + tail


def one_template(options: Options) -> str | None:
    payload = options.mapper.payload
    if payload is not None and not isinstance(payload, str):
        raise options.error(f"the {options.mapper.type} mapper takes one payload template, not named pairs")
    return payload
