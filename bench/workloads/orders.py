"""A table of orders kept from Debezium's change records, and enquiries that are answered from it."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from random import Random
from typing import Final

from bench.workload import START_MS, TOPOLOGIES, Data, Event, Result, Workload

_ORDERS: Final = 10_000
_ENQUIRY_SHARE: Final = 0.1
_DELETE_SHARE: Final = 0.05
_STATUSES: Final = ("new", "paid", "packed", "sent")


def _envelope(operation: str, before: Data | None, after: Data | None, index: int) -> Data:
    """As the PostgreSQL connector writes it without Connect's wrapper."""
    time_ms, lsn = START_MS + index, 30_000_000 + 200 * index
    times = {"ts_ms": time_ms, "ts_us": time_ms * 1000, "ts_ns": time_ms * 1_000_000}
    origin = {"version": "3.7.1.Final", "connector": "postgresql", "name": "shop", "db": "shop", "schema": "public"}
    place = {"table": "orders", "snapshot": "false", "sequence": f'["{lsn - 50}","{lsn}"]', "txId": index, "lsn": lsn}
    source = {**origin, **place, **times, "xmin": None}
    return {"before": before, "after": after, "source": source, "transaction": None, "op": operation, **times}


def traffic(count: int) -> Iterator[Event]:
    """Inserts every order, and then mixes updates, deletes and inserts with enquiries."""
    random = Random(5).random
    rows: dict[int, Data] = {}
    for index in range(count):
        number, time_ms = index if index < _ORDERS else int(random() * _ORDERS), START_MS + index
        key = f'{{"id":{number}}}'
        if index >= _ORDERS and random() < _ENQUIRY_SHARE:
            yield "Enquiries", time_ms, key, {"enquiryID": index, "id": number}
        elif number in rows and random() < _DELETE_SHARE:
            yield "Orders", time_ms, key, _envelope("d", rows.pop(number), None, index)
        else:
            operation = "u" if number in rows else "c"
            rows[number] = {
                "id": number,
                "customer_id": number % 1000,
                "amount": b64encode(int(random() * 1_000_000).to_bytes(3, signed=True)).decode(),
                "status": _STATUSES[int(random() * len(_STATUSES))],
                "created_at": f"{datetime.fromtimestamp(START_MS // 1000 - number, UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
            }
            yield "Orders", time_ms, key, _envelope(operation, None, rows[number], index)


def answers(events: Iterable[Event]) -> Iterator[Result]:
    orders: dict[str | int, Data | None] = {}
    for stream, time_ms, key, data in events:
        if stream == "Orders":
            orders[key] = data["after"]
        elif order := orders.get(key):
            amount = int.from_bytes(b64decode(order["amount"]), signed=True) / 100
            yield "", time_ms, {"enquiryID": data["enquiryID"], "status": order["status"], "amount": amount}


DEBEZIUM: Final = Workload(
    "debezium",
    "Table from Debezium",
    TOPOLOGIES / "debezium.sql",
    ("Orders", "Enquiries"),
    traffic,
    answers,
    # Enquiries are sparse, so the look-ahead at their end spans about 100,000 events, which must be a small share.
    900_000,
    warm_events=_ORDERS,
    repartitions=True,
    compares_key_and_time=False,
)
