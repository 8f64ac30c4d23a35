"""The workloads in Quix Streams. It runs in a virtual environment of its own, and imports nothing of the benchmark."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

from quixstreams import Application, State
from quixstreams.dataframe import StreamingDataFrame
from quixstreams.dataframe.windows import Count, Max, Sum
from quixstreams.models.serializers.avro import AvroDeserializer

Data = dict[str, Any]
Read = Callable[..., StreamingDataFrame]


def map_logins(read: Read) -> StreamingDataFrame:
    return read("Logins").apply(
        lambda login: {"userID": login["userID"], "outcome": "accepted" if login["succeeded"] else "refused"}
    )


def alerts(logins: StreamingDataFrame) -> StreamingDataFrame:
    def is_third_failure(login: Data, state: State) -> bool:
        failures = 0 if login["succeeded"] else state.get("failures", 0) + 1
        state.set("failures", failures)
        return failures >= 3

    failing = logins.filter(is_third_failure, stateful=True)
    return failing.apply(lambda login: {"userID": login["userID"], "failures": 3})


def rooms(read: Read) -> StreamingDataFrame:
    # `join_asof` is triggered by one side only, and `join_interval` keeps every reading.
    def pair(reading: Data, _key: bytes, time_ms: int, _headers: Any, state: State) -> Data | None:
        own, other = ("celsius", "percent") if "celsius" in reading else ("percent", "celsius")
        state.set(own, [time_ms, reading[own]])
        newest = state.get(other)
        return {**reading, other: newest[1]} if newest and time_ms - newest[0] < 120_000 else None

    return read("Temperatures").concat(read("Humidities")).apply(pair, stateful=True, metadata=True).filter(bool)


def result_set(read: Read) -> StreamingDataFrame:
    def answer(event: Data, state: State) -> Data | None:
        depots = state.get("depots", {})
        if "depot" in event:
            depots[event["depot"]] = event["units"]
            state.set("depots", depots)
        elif depots:
            return {"enquiryID": event["enquiryID"], "depots": len(depots), "onHand": sum(depots.values())}
        return None

    return read("StockCounts").concat(read("Enquiries")).apply(answer, stateful=True).filter(bool)


def tumbling(read: Read) -> StreamingDataFrame:
    def flatten(window: Data, key: bytes, _time_ms: int, _headers: Any) -> Data:
        return {"meter": key.decode(), "readings": window["readings"], "total": window["total"], "peak": window["peak"]}

    windows = read("Readings").tumbling_window(10_000).agg(readings=Count(), total=Sum("watts"), peak=Max("watts"))
    return windows.final(closing_strategy="partition").apply(flatten, metadata=True)


def scatter_gather(read: Read) -> StreamingDataFrame:
    def invoice(purchase: Data) -> Data:
        lines = purchase["cart"]["lines"]
        return {
            "purchaseID": purchase["purchaseID"],
            "products": ",".join(line["product"] for line in lines),
            "total": sum(line["units"] * line["cents"] * (3 if line["units"] >= 10 else 4) // 4 for line in lines),
        }

    return read("Purchases").apply(invoice)


PIPELINES: dict[str, Callable[[Read], StreamingDataFrame]] = {
    "logins": lambda read: alerts(read("Logins")),
    "map": map_logins,
    "unkeyed": lambda read: alerts(read("Logins").group_by("userID", key_serializer="str", key_deserializer="str")),
    "rooms": rooms,
    "result-set": result_set,
    "tumbling": tumbling,
    "scatter-gather": scatter_gather,
    "avro": lambda read: alerts(read("Logins", AvroDeserializer(json.loads(os.environ["SCHEMA"])))),
}


def main(workload: str, name: str, brokers: str, prefix: str, output: str, commit_ms: str, folder: str) -> None:
    app = Application(
        broker_address=brokers,
        consumer_group=name,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=int(commit_ms) / 1000,
        state_dir=folder,
    )

    def read(stream: str, deserializer: Any = "json") -> StreamingDataFrame:
        return app.dataframe(app.topic(prefix + stream, value_deserializer=deserializer))

    keys = "str" if workload == "unkeyed" else "bytes"
    PIPELINES[workload](read).to_topic(app.topic(output, key_serializer=keys))
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
