"""Writes the figures into docs/performance.md, between its markers, and draws the chart beside it."""

from pathlib import Path
from typing import Final

from bench.errors import BenchError
from bench.report.chart import chart
from bench.report.tables import TABLES
from bench.results import Results

PAGE: Final = Path(__file__).parents[2] / "docs" / "performance.md"


def with_tables(page: str, results: Results) -> str:
    for name, table in TABLES.items():
        before, opening, rest = page.partition(f"<!-- {name} -->\n")
        _, closing, after = rest.partition(f"<!-- /{name} -->")
        if not closing:
            raise BenchError(f"the page lacks the markers <!-- {name} --> and <!-- /{name} -->")
        page = f"{before}{opening}\n{table(results)}\n\n{closing}{after}"
    return page


def write_report(results: Results, page: Path = PAGE) -> None:
    page.write_text(with_tables(page.read_text(), results))
    page.with_suffix(".svg").write_text(chart(results))
