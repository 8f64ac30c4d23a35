"""Writes the figures into docs/performance.md and docs/sizing.md, between their markers, and draws the chart."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Final

from bench.errors import BenchError
from bench.report.chart import chart
from bench.report.sizing import SIZING_TABLES
from bench.report.tables import TABLES
from bench.results import Results

PAGE: Final = Path(__file__).parents[2] / "docs" / "performance.md"
SIZING_PAGE: Final = PAGE.with_name("sizing.md")


def with_tables(page: str, results: Results, tables: Mapping[str, Callable[[Results], str]] = TABLES) -> str:
    for name, table in tables.items():
        before, opening, rest = page.partition(f"<!-- {name} -->\n")
        _, closing, after = rest.partition(f"<!-- /{name} -->")
        if not closing:
            raise BenchError(f"the page lacks the markers <!-- {name} --> and <!-- /{name} -->")
        page = f"{before}{opening}\n{table(results)}\n\n{closing}{after}"
    return page


def write_report(results: Results) -> None:
    for page, tables in ((PAGE, TABLES), (SIZING_PAGE, SIZING_TABLES)):
        page.write_text(with_tables(page.read_text(), results, tables))
    PAGE.with_suffix(".svg").write_text(chart(results))
