"""Nexmark's queries as views. Their topologies are in topologies/nexmark/views."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Final

from bench.nexmark import FOLDER, QUERIES, Query
from bench.workload import Data, Workload

# The columns that identify a row, for the views whose rows change.
_KEYS: Final = {
    "q4": "category",
    "q6": "id",
    "q9": "id",
    "q15": "bidDay",
    "q16": "channel bidDay",
    "q17": "auction bidDay",
    "q18": "auction bidder",
    "q19": "auction place",
}


@dataclass(frozen=True)
class View:
    query: Query
    key: str

    @property
    def name(self) -> str:
        return f"view-{self.query.name}"

    @property
    def workload(self) -> Workload:
        return replace(self.query.workload, name=self.name, topology=FOLDER / "views" / f"{self.query.name}.sql")

    @property
    def select(self) -> str:
        return self.workload.topology.read_text().partition(f"CREATE VIEW {self.query.sink} AS\n")[2].rstrip(";\n")


VIEWS: Final = tuple(View(query, _KEYS.get(query.name, "")) for query in QUERIES)
# Flink refuses q6, since its `OVER` takes no input whose rows change.
COMPARED_VIEWS: Final = tuple(view for view in VIEWS if view.query.name != "q6")


@cache
def is_time(column: str) -> bool:
    return column.endswith(("At", "Time"))


def comparable(row: Data) -> Data:
    """The row with times as epoch milliseconds and reals cut to 13 digits, since processors print both differently."""
    times = {name: _epoch_ms(row[name]) for name in filter(is_time, row)}
    return row | times | {name: float(f"{value:.13g}") for name, value in row.items() if type(value) is float}


def _epoch_ms(text: str) -> int:
    return round(datetime.fromisoformat(text.removesuffix("Z") + "Z").timestamp() * 1000)
