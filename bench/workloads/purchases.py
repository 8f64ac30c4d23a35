"""Nested purchases, taken apart, priced line by line and put together again."""

from collections.abc import Iterable, Iterator
from random import Random
from typing import Final

from bench.workload import START_MS, TOPOLOGIES, Event, Result, Workload


def purchases(count: int) -> Iterator[Event]:
    """Each has from one to five lines."""
    random = Random(5).random
    for index in range(count):
        lines = [
            {"product": f"product-{int(random() * 100)}", "units": 1 + int(random() * 15), "cents": int(random() * 999)}
            for _ in range(1 + int(random() * 5))
        ]
        name = f"purchase-{index}"
        yield "Purchases", START_MS + index, name, {"purchaseID": name, "cart": {"lines": lines}}


def invoices(events: Iterable[Event]) -> Iterator[Result]:
    for _, time_ms, _, purchase in events:
        name, lines = purchase["purchaseID"], purchase["cart"]["lines"]
        total = sum(line["units"] * line["cents"] * (3 if line["units"] >= 10 else 4) // 4 for line in lines)
        products = ",".join(line["product"] for line in lines)
        yield name, time_ms, {"purchaseID": name, "products": products, "total": total}


SCATTER_GATHER: Final = Workload(
    "scatter-gather",
    "JSON scatter-gather",
    TOPOLOGIES / "scatter-gather.sql",
    ("Purchases",),
    purchases,
    invoices,
    1_200_000,
    100_000,
)
