"""Input for shop.sql, and the check that a deployment has given the file runner's results."""

from pathlib import Path
from random import Random

from tests.cluster.reference import assert_same, from_file
from tests.deployment.tools import keep_for_ever

SHOP = Path(__file__).with_name("shop.sql")
START_MS = 1_750_000_020_000
# Each sink, and the field whose values have their rows in order.
SINKS = {
    "Recent": "customer",
    "PerItem": "item",
    "LastThree": "scope",
    "Browsed": "customer",
    "Unpaid": "id",
    "Tiered": "customer",
    "Picked": "id",
    "Reports": "item",
    "Worst": "scope",
    "Ended": "customer",
}


def shop_events(count):
    """Four a second and one burst, in order of time, over three partitions. The last one only moves the clock."""
    draw, events = Random(1).random, []

    def one_of(size):
        return int(draw() * size)

    for number in range(count):
        customer, item = f"c{one_of(12)}", f"i{one_of(5)}"
        choices = [
            *[("Orders", {"id": number, "customer": customer, "item": item, "cents": one_of(900)})] * 4,
            *[("Payments", {"id": number - one_of(20), "customer": customer})] * 2,
            *[("Visits", {"customer": customer, "page": f"p{number}"})] * 2,
            *[("Alarms", {"place": item, "level": one_of(1000)})] * 4,
            ("Profiles", {"customer": customer, "tier": f"t{number}"}),
            ("Prices", {"item": item, "shelf": f"s{number}"}),
            ("Views", {"item": item, "span": one_of(60)}),
            ("Asks", {"item": item}),
        ]
        stream, data = choices[one_of(len(choices))]
        events.append({"stream": stream, "time": START_MS + 250 * number, "data": data, "partition": one_of(3)})
        # Enough at once for windows and timer queues to spill into pages.
        for extra in range(1, 201) if number == 270 else ():
            data = {"id": -extra, "customer": f"c{extra % 2}", "item": item, "cents": extra}
            events.append({"stream": "Orders", "time": START_MS + 250 * number + extra, "data": data, "partition": 0})
    end_ms = START_MS + (count // 240 + 3) * 60_000 + 30_000
    return [*events, {"stream": "Asks", "time": end_ms, "data": {"item": "none"}, "partition": 0}]


def create_topics(deployment, events):
    keep_for_ever(deployment, *{event["stream"] for event in events}, partitions=3)
    keep_for_ever(deployment, *SINKS)


def assert_shop_results(deployment, events):
    expected = from_file(SHOP, events, deployment.folder)
    assert expected.keys() == SINKS.keys()
    for topic, field in SINKS.items():
        assert_same(deployment, topic, expected[topic], field)
