"""Sends dead letters back to the topics that they came from, each record at most once."""

from collections.abc import Iterable, Iterator
from enum import Enum
from itertools import islice
from typing import Final

from headrace.connectors.kafka.log import BY_KEY
from headrace.connectors.kafka.topics import Sender, Topics, stored_record
from headrace.deployment.topic_settings import enforce_settings
from headrace.formats import codec
from headrace.formats.records import REPLAYED_HEADER
from headrace.plan.model import Source, Topology
from headrace.runtime.checkpoint.stored import Format
from headrace.runtime.letter import Letter, Origin
from headrace.runtime.names import Names
from headrace.runtime.settings import wall_clock_ms

_RECEIPT: Final = Format("receipt for dead letters", 1, list[Origin])
_LETTERS_A_TRANSACTION: Final = 500


class Held(Enum):
    """Why a letter is not sent."""

    SENT = "already sent again"
    NO_RECORD = "the letter does not hold the original record"
    NOT_READ = "this topology does not read the topic that it came from"
    STILL_FAILS = "this topology would refuse it again"
    USED = "other queries or streams may have used it, and would count it twice; --force sends it"
    TABLE = "it could overwrite a newer row of a table; --force sends it"


class Receipts:
    """The records that were sent again. Each receipt is written in the transaction of the records that it names."""

    def __init__(self, topics: Topics, names: Names) -> None:
        self._topics, self._app, self._spec = topics, names.app, names.receipts_spec()
        self.topic = self._spec.name

    def read(self) -> set[Origin]:
        if not self._topics.admin.describe_topics([self.topic]):
            return set()
        receipts = (_RECEIPT.decode(one.value(), f"in {self.topic}") for one in self._topics.read([self.topic]))
        return {origin for receipt in receipts for origin in receipt}

    def sender(self) -> Sender:
        """Call it before `read`. It fences any other run, so that no receipt can be written after they were read."""
        self._topics.admin.create_topics([self._spec])
        enforce_settings(self._topics.admin, [self._spec])
        return Sender(self._topics.connection, transactional_id=f"{self._app}-resend")

    def resend(self, sender: Sender, letters: Iterator[tuple[Origin, Letter]], judge: "Judge") -> None:
        """A worker stops at a key in the wrong partition of a keyed topic, which may have grown since."""
        keyed, of_changes = judge.keyed_topics, judge.topics_of_changes
        while batch := list(islice(letters, _LETTERS_A_TRANSACTION)):
            with sender.transaction():
                for origin, letter in batch:
                    partition = BY_KEY if origin.topic in keyed and letter.key is not None else origin.partition
                    placing = {"partition": partition, "timestamp": max(origin.timestamp_ms, 0)}
                    headers = (
                        [*letter.headers, (REPLAYED_HEADER, b"")] if origin.topic in of_changes else letter.headers
                    )
                    sender.send(origin.topic, key=letter.key, value=letter.value, headers=headers, **placing)
                sender.send(self.topic, value=_RECEIPT.encode([origin for origin, _ in batch]))


class Judge:
    """Tells which letters are safe to send again, by trying them on the topology as it is now."""

    def __init__(self, topology: Topology, names: Names, sent: Iterable[Origin], *, force: bool) -> None:
        self._sent, self._force = set(sent), force
        self._readers: dict[str, list[tuple[str, Source, codec.Decoder]]] = {}
        for stream in topology.streams.values():
            for source in stream.sources:
                reader = stream.name, source, codec.decoder(stream, source)
                for topic in source.topics:
                    self._readers.setdefault(names.topic(topic), []).append(reader)

    @property
    def keyed_topics(self) -> set[str]:
        return {topic for topic, readers in self._readers.items() if any(s.key is not None for _, s, _ in readers)}

    @property
    def topics_of_changes(self) -> set[str]:
        """Their streams leave out a change that comes again, unless it is marked."""
        readers = self._readers.items()
        return {topic for topic, own in readers if any(source.mapper.type == "debezium" for _, source, _ in own)}

    def admit(self, letter: Letter) -> Origin | Held:
        """A record that is admitted counts as sent, since one record may have several letters."""
        if (origin := letter.origin) is None:
            return Held.NO_RECORD
        if origin in self._sent:
            return Held.SENT
        if origin.topic not in self._readers:
            return Held.NOT_READ
        if held := self._try(letter, origin):
            return held
        self._sent.add(origin)
        return origin

    def _try(self, letter: Letter, origin: Origin) -> Held | None:
        place = origin.topic, origin.partition
        record = stored_record(place, origin.offset, origin.timestamp_ms, letter.key, letter.value, letter.headers)
        takers = []
        for stream, source, decoder in self._readers[origin.topic]:
            try:
                rows = decoder.decode(record)
            except codec.BadRecord:
                continue
            is_late = letter.cause == "late" and source.on_late == "dead-letter"
            if rows and not is_late and not (letter.cause == "future" and rows[-1][-1] > wall_clock_ms()):
                takers.append((stream, source))
        if not takers:
            return Held.STILL_FAILS
        if self._force:
            return None
        if letter.notes.get("failed-in") != "source" or [name for name, _ in takers] != [letter.notes.get("stream")]:
            return Held.USED
        return Held.TABLE if takers[0][1].deletes_by else None
