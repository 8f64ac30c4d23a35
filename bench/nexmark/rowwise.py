"""Oracles for the queries that look at one bid at a time."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

from bench.workload import Data, Event


def of(stream: str, events: Sequence[Event]) -> list[Data]:
    return [data for name, _, _, data in events if name == stream]


def pick(data: Data, names: str) -> Data:
    return {name: data[name] for name in names.split()}


def moment(bid: Data) -> datetime:
    return datetime.fromtimestamp(bid["dateTime"] // 1000, UTC)


def pass_through(events: Sequence[Event]) -> Iterator[Data]:
    return (pick(bid, "auction bidder price dateTime extra") for bid in of("Bids", events))


def euros(events: Sequence[Event]) -> Iterator[Data]:
    return (pick(bid, "auction bidder dateTime extra") | {"euros": bid["price"] * 0.908} for bid in of("Bids", events))


def selection(events: Sequence[Event]) -> Iterator[Data]:
    return (pick(bid, "auction price") for bid in of("Bids", events) if bid["auction"] % 123 == 0)


def calculation(events: Sequence[Event]) -> Iterator[Data]:
    for row in euros(events):
        if 1_000_000 < row["euros"] < 50_000_000:
            hour = moment(row).hour
            light = "day" if 8 <= hour <= 18 else "night" if hour <= 6 or hour >= 20 else "twilight"
            yield row | {"light": light, "letterCs": row["extra"].count("c")}


def last_bids(events: Sequence[Event]) -> Iterator[Data]:
    """Bids come in order of time, so each is the last one so far."""
    return iter(of("Bids", events))


def channel_ids(events: Sequence[Event]) -> Iterator[Data]:
    known = {"Web": "0", "Phone": "1", "Tablet": "2", "Kiosk": "3"}
    for bid in of("Bids", events):
        if number := known.get(bid["channel"]) or parse_qs(urlsplit(bid["url"]).query).get("channel_id", [""])[0]:
            yield pick(bid, "auction bidder price channel") | {"channelID": number}


def folders(events: Sequence[Event]) -> Iterator[Data]:
    for bid in of("Bids", events):
        first, second, third = bid["url"].split("/")[3:6]
        yield pick(bid, "auction bidder price channel") | {"folder1": first, "folder2": second, "folder3": third}
