"""Oracles for the queries that count or rank bids."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from bench.nexmark.rowwise import moment, of, pick
from bench.workload import Data, Event


def hot_items(events: Sequence[Event]) -> Iterator[Data]:
    periods: dict[int, Counter[int]] = defaultdict(Counter)
    for bid in of("Bids", events):
        for hop in range(1, 6):
            periods[(bid["dateTime"] // 2000 + hop) * 2000][bid["auction"]] += 1
    for end_ms, counts in periods.items():
        if end_ms <= events[-1][1]:
            auction = max(sorted(counts), key=counts.__getitem__)
            yield {"auction": auction, "bids": counts[auction], "periodEnd": end_ms}


def highest_bids(events: Sequence[Event]) -> Iterator[Data]:
    for period, bids in groupby(of("Bids", events), lambda bid: bid["dateTime"] // 10_000):
        if period < events[-1][1] // 10_000:
            yield pick(max(bids, key=lambda bid: bid["price"]), "auction bidder price dateTime extra")


def sessions(events: Sequence[Event]) -> Iterator[Data]:
    every: list[Data] = []
    newest: dict[int, Data] = {}
    for bid in of("Bids", events):
        session = newest.get(bid["bidder"])
        if not session or session["endedAt"] <= bid["dateTime"]:
            session = newest[bid["bidder"]] = {"bidder": bid["bidder"], "bids": 0, "startedAt": bid["dateTime"]}
            every.append(session)
        session.update(bids=session["bids"] + 1, endedAt=bid["dateTime"] + 10_000)
    return (session for session in every if session["endedAt"] <= events[-1][1])


def _ranked(events: Sequence[Event]) -> Iterator[tuple[Data, str]]:
    for bid in of("Bids", events):
        rank = 1 + (bid["price"] >= 10_000) + (bid["price"] >= 1_000_000)
        yield bid | {"date": moment(bid).date().isoformat()}, str(rank)


def _counters(*kinds: str) -> Data:
    return {kind + rank: 0 for kind in kinds for rank in ("", "1", "2", "3")}


def daily_statistics(events: Sequence[Event], by: str) -> Iterator[Data]:
    groups: dict[object, Data] = defaultdict(lambda: _counters("bids", "bidders", "auctions"))
    seen = set()
    for bid, rank in _ranked(events):
        names = pick(bid, by)
        counts = groups[group := tuple(names.values())]
        for suffix in ("", rank):
            counts["bids" + suffix] += 1
            for field in ("bidder", "auction"):
                if (sighting := (group, suffix, field, bid[field])) not in seen:
                    seen.add(sighting)
                    counts[f"{field}s{suffix}"] += 1
        yield names | counts | ({"lastMinute": f"{moment(bid):%H:%M}"} if "channel" in names else {})


def auction_statistics(events: Sequence[Event]) -> Iterator[Data]:
    groups: dict[tuple[int, str], Data] = {}
    for bid, rank in _ranked(events):
        price = bid["price"]
        first = _counters("bids") | {"lowest": price, "highest": price, "total": 0}
        row = groups.setdefault((bid["auction"], bid["date"]), first)
        row["bids"] += 1
        row["bids" + rank] += 1
        row.update(lowest=min(row["lowest"], price), highest=max(row["highest"], price), total=row["total"] + price)
        yield pick(bid, "auction date") | row | {"average": row["total"] / row["bids"]}


def top_ten(events: Sequence[Event]) -> Iterator[Data]:
    best: dict[int, list[int]] = defaultdict(list)
    for bid in of("Bids", events):
        prices = best[bid["auction"]]
        if (place := 1 + sum(price >= bid["price"] for price in prices)) <= 10:
            prices.insert(place - 1, bid["price"])
            del prices[10:]
            yield pick(bid, "auction bidder price dateTime") | {"place": place}
