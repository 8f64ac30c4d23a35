"""Prints rows as JSON lines, as a table or as CSV."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from headrace.cli.output.printer import JsonPrinter, Printer, Shown
from headrace.cli.terminal import unescaped

__all__ = ["Format", "FormatOption", "Printer", "Shown", "chosen_format", "printer_for"]


class Format(StrEnum):
    json = "json"
    table = "table"
    csv = "csv"


FormatOption = Annotated[
    Format | None, typer.Option("--format", help="By default a table on a terminal, and otherwise JSON lines.")
]


def chosen_format(format: Format | None) -> Format:
    return format or (Format.table if unescaped(sys.stdout).isatty() else Format.json)


def printer_for(format: Format | None) -> Printer:
    if format is Format.csv:
        from headrace.cli.output.csv import CsvPrinter

        return CsvPrinter()
    if chosen_format(format) is Format.table:
        from headrace.cli.output.table import TablePrinter

        return TablePrinter()
    return JsonPrinter()
