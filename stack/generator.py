"""Sends made-up room readings, logins, purchases, stock counts and a shop's changes to the shipped topologies.

It imports nothing from `stack`, since the image holds this file alone.
"""

import argparse
import json
import math
import os
import random
import signal
import time
import uuid
from collections.abc import Iterator
from typing import Any

from confluent_kafka import KafkaError, Producer

# Topic, key, value.
Event = tuple[str, str, dict[str, Any]]

_TICK_S = 0.02
# Now and then a value has the wrong type, so that the dead-letter views have something to show.
_FAULTS = {
    "Temperatures": ("celsius", "sensor fault"),
    "StockCounts": ("units", "recount"),
    "Enquiries": ("wanted", "a dozen"),
}
_FAULTY_EVERY_S = 45
_DEPOTS = ["Bergen", "Ghent", "Leeds", "Porto", "Turin"]
_PRICES = {"rope": 2.5, "lamp": 18.0, "tarp": 12.75, "peg": 0.4, "stove": 54.0, "flask": 9.9, "map": 7.25}


def room_readings(chance: random.Random) -> Iterator[Event]:
    """Each room drifts about a level of its own. One room in ten has no working humidity sensor."""
    rooms = [f"{wing}{floor}{door}" for wing in "ABCD" for floor in range(1, 6) for door in range(10)]
    usual = {room: chance.gauss(21, 1.5) for room in rooms}
    celsius = dict(usual)
    while True:
        room = chance.choice(rooms)
        celsius[room] += (usual[room] - celsius[room]) * 0.05 + chance.gauss(0, 0.1)
        if chance.random() < 0.6 or room.endswith("7"):
            yield "Temperatures", room, {"roomNo": room, "celsius": round(celsius[room], 1)}
        else:
            percent = 45 - 2.5 * (celsius[room] - 21) + chance.gauss(0, 1)
            yield "Humidities", room, {"roomNo": room, "percent": round(percent, 1)}


def logins(chance: random.Random) -> Iterator[Event]:
    """Some users log in far more than others, typos are rare, and now and then someone guesses at a password."""
    while True:
        user = f"u{int(chance.random() ** 2 * 5000)}"
        guesses = chance.randint(3, 6) if chance.random() < 0.01 else 0
        for succeeded in [False] * guesses or [chance.random() > 0.06]:
            yield "Logins", user, {"userID": user, "succeeded": succeeded}


def purchases(chance: random.Random) -> Iterator[Event]:
    while True:
        purchase = uuid.UUID(int=chance.getrandbits(128)).hex[:12]
        lines = [
            {"product": product, "count": chance.choice([1, 1, 1, 2, 2, 4, 12]), "each": each}
            for product, each in chance.sample(list(_PRICES.items()), chance.randint(1, 4))
        ]
        yield "Purchases", purchase, {"purchaseID": purchase, "cart": {"lines": lines}}


def stock(chance: random.Random) -> Iterator[Event]:
    """Depots count what they hold, and customers ask whether there is enough."""
    products = [f"{product}-{model:02}" for product in _PRICES for model in range(1, 41)]
    while True:
        product = chance.choice(products)
        if chance.random() < 0.3:
            count = {"product": product, "depot": chance.choice(_DEPOTS), "units": chance.randint(0, 120)}
            yield "StockCounts", product, count
        else:
            enquiry = uuid.UUID(int=chance.getrandbits(128)).hex[:12]
            yield "Enquiries", enquiry, {"enquiryID": enquiry, "product": product, "wanted": chance.randint(1, 300)}


def _change(table: str, op: str, row: dict[str, Any]) -> Event:
    """As Debezium writes it. The clock stands for the place in the database's log."""
    rows = {"before": row, "after": None} if op == "d" else {"before": None, "after": row}
    envelope = {**rows, "op": op, "source": {"lsn": time.time_ns()}}
    return f"shop.public.{table}", json.dumps({"id": row["id"]}), envelope


def shop(chance: random.Random) -> Iterator[Event]:
    """Orders are placed, edited, cancelled and deleted, and now and then a customer moves."""
    customers = range(1, 41)

    def customer(number: int) -> dict[str, Any]:
        return {"id": number, "name": f"customer {number}", "region": chance.choice(_DEPOTS)}

    yield from (_change("customers", "r", customer(number)) for number in customers)
    while True:
        if chance.random() < 0.02:
            yield _change("customers", "u", customer(chance.choice(customers)))
        order = {
            "id": chance.randint(1, 5000),
            "customer_id": chance.choice(customers),
            "amount": f"{chance.uniform(2, 300):.2f}",
            "status": chance.choice(["placed", "paid", "paid", "cancelled"]),
        }
        yield _change("orders", "d" if chance.random() < 0.1 else "u", order)


def events(chance: random.Random) -> Iterator[Event]:
    kinds = [room_readings(chance), logins(chance), purchases(chance), stock(chance), shop(chance)]
    while True:
        yield next(chance.choices(kinds, weights=[4, 3, 1, 2, 1])[0])


def _exit_if_failed(error: KafkaError | None, _record: object) -> None:
    if error:
        raise SystemExit(f"error: the broker did not take an event: {error.str()}")


def send(producer: Producer, rate_per_s: float) -> None:
    stream = events(random.Random())
    owed, next_faulty = 0.0, dict.fromkeys(_FAULTS, 0.0)
    while True:
        now = time.monotonic()
        # A slow swell, so that charts have a shape.
        owed += rate_per_s * _TICK_S * (1 + 0.3 * math.sin(now / 20))
        while owed >= 1:
            topic, key, value = next(stream)
            if now >= next_faulty.get(topic, math.inf):
                value.update([_FAULTS[topic]])
                next_faulty[topic] = now + _FAULTY_EVERY_S
            while len(producer) > 50_000:
                producer.poll(_TICK_S)
            producer.produce(topic, json.dumps(value), key, on_delivery=_exit_if_failed)
            owed -= 1
        producer.poll(0)
        time.sleep(max(0, now + _TICK_S - time.monotonic()))


def main() -> None:
    parser = argparse.ArgumentParser(description="Sends made-up events to the shipped topologies.")
    parser.add_argument("--brokers", default=os.environ.get("HEADRACE_BROKERS", "127.0.0.1:9092"))
    parser.add_argument("--rate", type=float, default=200, help="events a second, on average")
    arguments = parser.parse_args()
    # The login topology declares its key, so its topic must be laid out by Java's hash.
    settings = {"bootstrap.servers": arguments.brokers, "partitioner": "murmur2_random", "enable.idempotence": True}
    # With more in flight, a topic that was just made can lose its first batch (KAFKA-15591).
    producer = Producer({**settings, "max.in.flight.requests.per.connection": 1})
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        send(producer, arguments.rate)
    except KeyboardInterrupt:
        producer.flush(5)


if __name__ == "__main__":
    main()
