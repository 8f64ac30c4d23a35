"""A table with ten rows for each product: enquiries answered from it, and a view of its totals."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from random import Random
from typing import Final

from bench.workload import START_MS, TOPOLOGIES, Event, Result, Workload

_DEPOTS: Final = 10
_UPDATE_SHARE: Final = 0.1


def traffic(count: int, rows: int = 10_000) -> Iterator[Event]:
    """Fills the table, and then mixes enquiries with updates."""
    random = Random(3).random
    for index in range(count):
        row = index if index < rows else int(random() * rows)
        product, time_ms = f"product-{row // _DEPOTS}", START_MS + index
        if index < rows or random() < _UPDATE_SHARE:
            counted = {"product": product, "depot": f"depot-{row % _DEPOTS}", "units": int(random() * 100)}
            yield "StockCounts", time_ms, product, counted
        else:
            yield "Enquiries", time_ms, product, {"enquiryID": index, "product": product}


def availability(events: Iterable[Event]) -> Iterator[Result]:
    stock: dict[str, dict[str, int]] = defaultdict(dict)
    for stream, time_ms, _, data in events:
        depots = stock[data["product"]]
        if stream == "StockCounts":
            depots[data["depot"]] = data["units"]
        elif depots:
            answer = {"enquiryID": data["enquiryID"], "depots": len(depots), "onHand": sum(depots.values())}
            yield data["product"], time_ms, answer


RESULT_SET: Final = Workload(
    "result-set",
    "Result-set aggregate over a table",
    TOPOLOGIES / "result-set.sql",
    ("StockCounts", "Enquiries"),
    traffic,
    availability,
    1_080_000,
    55_000,
    warm_events=10_000,
)


def with_rows(rows: int, timed_events: int) -> Workload:
    return replace(
        RESULT_SET,
        name=f"table-{rows}",
        generate=partial(traffic, rows=rows),
        events=rows + timed_events,
        warm_events=rows,
    )


def recounts(count: int, rows: int) -> Iterator[Event]:
    """Fills the table, and then updates its rows at random."""
    random = Random(3).random
    for index in range(count):
        row = index if index < rows else int(random() * rows)
        counted = {"place": f"place-{row}", "product": f"product-{row // _DEPOTS}", "units": int(random() * 100)}
        yield "Stock", START_MS + index, f"place-{row}", counted


def final_totals(events: Iterable[Event]) -> Iterator[Result]:
    stock: dict[str, dict[str, int]] = defaultdict(dict)
    for _, _, _, data in events:
        stock[data["product"]][data["place"]] = data["units"]
    for product, places in stock.items():
        units = places.values()
        yield "", 0, {"product": product, "depots": len(units), "onHand": sum(units), "most": max(units)}


def view_over(rows: int) -> Workload:
    generate, topology = partial(recounts, rows=rows), TOPOLOGIES / "view.sql"
    return Workload(
        f"view-{rows}",
        "A view over a table",
        topology,
        ("Stock",),
        generate,
        final_totals,
        0,
        compares_key_and_time=False,
    )
