"""Nexmark's queries: the topologies are in topologies/nexmark, and their input and oracles here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Final

from bench.nexmark import aggregates, generator, joins, rowwise
from bench.workload import Data, Event, Result, Workload

FOLDER: Final = Path(__file__).parents[2] / "topologies" / "nexmark"


@dataclass(frozen=True)
class Query:
    number: int
    title: str
    rows: Callable[[Sequence[Event]], Iterator[Data]]
    streams: tuple[str, ...] = ("Bids",)

    @property
    def name(self) -> str:
        return f"q{self.number}"

    @property
    def sink(self) -> str:
        return self.name.upper()

    @property
    def workload(self) -> Workload:
        topology = FOLDER / f"{self.name}.sql"
        return Workload(
            self.name, self.title, topology, self.streams, generator.events, self.oracle, 0, compares_key_and_time=False
        )

    def own(self, events: Iterable[Event]) -> list[Event]:
        return [event for event in events if event[0] in self.streams]

    def oracle(self, events: Iterable[Event]) -> Iterator[Result]:
        return (("", 0, row) for row in self.rows(self.own(events)))


_SALES: Final = ("Auctions", "Bids")
_SELLERS: Final = ("People", "Auctions")

QUERIES: Final = (
    Query(0, "Pass through", rowwise.pass_through),
    Query(1, "Currency conversion", rowwise.euros),
    Query(2, "Selection", rowwise.selection),
    Query(3, "Local item suggestion", joins.local_sellers, _SELLERS),
    Query(4, "Average price for a category", partial(joins.average_prices, by="category"), _SALES),
    Query(5, "Hot items", aggregates.hot_items),
    Query(6, "Average selling price by seller", partial(joins.average_prices, by="seller", last=10), _SALES),
    Query(7, "Highest bid", aggregates.highest_bids),
    Query(8, "Monitor new users", joins.new_sellers, _SELLERS),
    Query(9, "Winning bids", joins.winning_bids, _SALES),
    Query(11, "User sessions", aggregates.sessions),
    Query(13, "Side input join", joins.labelled, ("Labels", "Bids")),
    Query(14, "Calculation", rowwise.calculation),
    Query(15, "Bidding statistics", partial(aggregates.daily_statistics, by="date")),
    Query(16, "Channel statistics", partial(aggregates.daily_statistics, by="channel date")),
    Query(17, "Auction statistics", aggregates.auction_statistics),
    Query(18, "Last bid", rowwise.last_bids),
    Query(19, "Top ten prices", aggregates.top_ten),
    Query(20, "Bids with their auction", joins.bids_with_auctions, _SALES),
    Query(21, "Channel id", rowwise.channel_ids),
    Query(22, "URL folders", rowwise.folders),
)
