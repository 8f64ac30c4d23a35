"""Tells a partition that has lost records from one whose end only lags."""

import time
from collections.abc import Mapping
from typing import Final

from headrace.connectors.kafka.log import Admin, Partition

_PAUSE_S: Final = 0.5
_MOST_PAUSES: Final = 60


def ends_reaching(admin: Admin, expected: Mapping[Partition, int]) -> dict[Partition, int]:
    """`end_offsets`, for partitions that are known to have come so far. One that is short is given 30 s.

    A leader that has been replaced tells its old high watermark, until it learns of that.
    """
    ends = admin.end_offsets(expected.keys())
    for _ in range(_MOST_PAUSES):
        short = {topic for (topic, number), end in ends.items() if end < expected[topic, number]}
        if not short or all(one.replicas == 1 for one in admin.describe_topics(short).values()):
            break
        time.sleep(_PAUSE_S)
        ends = admin.end_offsets(expected.keys())
    return ends
