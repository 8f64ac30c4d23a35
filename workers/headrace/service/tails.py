"""Reads stretches of topics for the console, with clients of its own that it opens when it is first asked."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from functools import cached_property
from typing import Final

from headrace.connectors.kafka.log import Admin, LogReader, OutOfRange, Partition
from headrace.errors import Outage
from headrace.formats.records import Record
from headrace.service.turns import Turns

_PATIENCE_S: Final = 10
_READ_RECORDS: Final = 500
_READ_WAIT_MS: Final = 50


class Tails:
    """Take a turn around each use."""

    def __init__(self, open_admin: Callable[[], Admin], open_reader: Callable[[], LogReader]) -> None:
        self.turns = Turns("this worker is reading Kafka for another request: ask again")
        self._open_admin, self._open_reader = open_admin, open_reader

    @cached_property
    def admin(self) -> Admin:
        return self._open_admin()

    def extents(self, topics: Collection[str]) -> dict[Partition, range]:
        """The offsets that a reader can get now. A topic that does not exist has none."""
        found = self.admin.describe_topics(topics)
        partitions = [(name, number) for name, topic in found.items() for number in range(topic.partitions)]
        if not partitions:
            return {}
        starts, ends = self.admin.start_offsets(partitions), self.admin.stable_offsets(partitions)
        return {one: range(starts[one], ends[one]) for one in partitions}

    def read(self, stretches: Mapping[Partition, range]) -> Iterator[Record]:
        """Their committed records. Exhaust it, or close it."""
        unread = {partition: offsets for partition, offsets in stretches.items() if offsets}
        if not unread:
            return
        heard = time.monotonic()
        with closing(self._open_reader()) as reader:
            reader.assign({partition: offsets.start for partition, offsets in unread.items()})
            while unread:
                if time.monotonic() - heard > _PATIENCE_S:
                    raise Outage(f"Kafka does not give the records of {next(iter(unread))[0]}")
                try:
                    batches = reader.read(_READ_RECORDS, _READ_WAIT_MS)
                except OutOfRange as error:
                    raise Outage(error.message, "its retention has just passed: ask again") from None
                for batch in batches:
                    yield from (one for one in batch.records if one.offset() in stretches[batch.partition])
                    heard = time.monotonic()
                done = [one for one, offset in reader.positions(unread).items() if offset >= unread[one].stop]
                reader.unassign(done)
                unread = {partition: offsets for partition, offsets in unread.items() if partition not in done}
