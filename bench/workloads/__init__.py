"""The workloads that are timed beside the peers, by name."""

from typing import Final

from bench.workloads import logins, meters, orders, purchases, rooms, stock

# Every processor runs these, and the mean is taken over them.
CORE: Final = {
    workload.name: workload
    for workload in (
        logins.KEYED,
        logins.MAP,
        logins.UNKEYED,
        rooms.JOIN,
        stock.RESULT_SET,
        meters.TUMBLING,
        purchases.SCATTER_GATHER,
        logins.AVRO,
    )
}
COMPARED: Final = CORE | {workload.name: workload for workload in (logins.PROTOBUF, orders.DEBEZIUM)}
