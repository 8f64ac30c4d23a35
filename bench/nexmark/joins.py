"""Oracles for the queries that put two streams together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from bench.nexmark.generator import LABELS
from bench.nexmark.rowwise import of, pick
from bench.workload import Data, Event


def local_sellers(events: Sequence[Event]) -> Iterator[Data]:
    people = {person["id"]: person for person in of("People", events) if person["state"] in ("OR", "ID", "CA")}
    for auction in of("Auctions", events):
        if auction["category"] == 10 and auction["seller"] in people:
            yield pick(people[auction["seller"]], "name city state") | {"id": auction["id"]}


def new_sellers(events: Sequence[Event]) -> Iterator[Data]:
    selling = {(auction["seller"], auction["dateTime"] // 10_000) for auction in of("Auctions", events)}
    for person in of("People", events):
        period = person["dateTime"] // 10_000
        if (person["id"], period) in selling and period < events[-1][1] // 10_000:
            yield pick(person, "id name") | {"periodStart": period * 10_000}


def labelled(events: Sequence[Event]) -> Iterator[Data]:
    labels = {row["id"]: row["label"] for row in of("Labels", events)}
    for bid in of("Bids", events):
        yield pick(bid, "auction bidder price dateTime") | {"label": labels[bid["auction"] % LABELS]}


def bids_with_auctions(events: Sequence[Event]) -> Iterator[Data]:
    auctions = {auction["id"]: auction for auction in of("Auctions", events) if auction["category"] == 10}
    for bid in of("Bids", events):
        if auction := auctions.get(bid["auction"]):
            terms = pick(auction, "itemName description initialBid reserve expires seller category")
            yield bid | terms | {"openedAt": auction["dateTime"], "auctionExtra": auction["extra"]}


def _sales_by_second(events: Sequence[Event]) -> Iterator[list[Data]]:
    bids = defaultdict(list)
    for bid in of("Bids", events):
        bids[bid["auction"]].append(bid)
    sales = []
    for auction in of("Auctions", events):
        valid = [bid for bid in bids[auction["id"]] if auction["dateTime"] <= bid["dateTime"] <= auction["expires"]]
        if valid and (second := auction["expires"] // 1000) < events[-1][1] // 1000:
            best = max(valid, key=lambda bid: bid["price"])
            won = {"winner": best["bidder"], "best": best["price"], "bidAt": best["dateTime"]}
            sales.append((second, pick(auction, "id seller category") | won))
    sales.sort(key=lambda sale: sale[0])
    return ([sale for _, sale in together] for _, together in groupby(sales, lambda sale: sale[0]))


def winning_bids(events: Sequence[Event]) -> Iterator[Data]:
    return (sale for sales in _sales_by_second(events) for sale in sales)


def average_prices(events: Sequence[Event], by: str, last: int | None = None) -> Iterator[Data]:
    prices = defaultdict(list)
    for sales in _sales_by_second(events):
        for sale in sales:
            prices[sale[by]].append(sale["best"])
        for group in {sale[by] for sale in sales}:
            counted = prices[group][-last:] if last else prices[group]
            yield {by: group, "average": sum(counted) / len(counted)}
