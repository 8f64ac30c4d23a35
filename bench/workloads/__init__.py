"""The workloads that every processor runs, by name."""

from typing import Final

from bench.workloads import logins, meters, purchases, rooms, stock

COMPARED: Final = {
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
