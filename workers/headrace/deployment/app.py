"""A deployed app, as the admin commands see it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from dataclasses import replace as replace_field
from typing import Final

from msgspec.structs import replace

from headrace.connectors.kafka.admin_log import AdminLog
from headrace.deployment.description import Description, read_description, write_description
from headrace.errors import HeadraceError, Outage
from headrace.runtime.checkpoint.recovery import Changelog, recover_now
from headrace.runtime.names import Names
from headrace.runtime.settings import Services, Settings
from headrace.state.slot import Slot

# A killed worker's last transaction stays open for its time-out, and the broker looks for such every 10 s.
_SETTLE_MS: Final = 30_000
# No more than any topic takes.
BATCH_BYTES: Final = 500_000


@dataclass(frozen=True)
class App:
    settings: Settings
    services: Services
    # The same as `services.log`.
    log: AdminLog

    @property
    def names(self) -> Names:
        return Names(self.settings.name, self.settings.topic_prefix)

    def slots(self, slot_count: int) -> list[Slot]:
        return [Slot(self.services.hashes, self.settings.name, number, slot_count) for number in range(slot_count)]

    def description(self) -> Description:
        if stored := read_description(self.log, self.names):
            return stored
        raise HeadraceError(
            f"`{self.settings.name}` has never run here: {self.names.plans} holds no plan",
            hint="check --name, --topic-prefix and --brokers",
        )

    def revise(self, stored: Description, wanted: Description) -> Description:
        """Make `wanted` the next revision after `stored`, unless another program has written one."""
        wanted = replace(wanted, revision=stored.revision + 1)
        write_description(self.log, self.names, wanted)
        if read_description(self.log, self.names) != wanted:
            raise HeadraceError(f"another program has changed `{self.settings.name}` meanwhile", hint="try again")
        return wanted

    def check_stopped(self) -> None:
        if count := self.log.group_size():
            raise HeadraceError(
                f"`{self.settings.name}` is running: its group has {count} worker{'s' * (count > 1)}",
                hint="stop every worker first. One that was killed counts until its --session-timeout has passed",
            )

    def lock(self, stored: Description, command: str) -> Description:
        """Keep workers out until a revision without `unfinished` is written. Only the same command may take over."""
        if stored.unfinished not in ("", command):
            stored.check_finished(self.settings.name)
        self.check_stopped()
        locked = self.revise(stored, replace(stored, unfinished=command, unfinished_by=self.settings.worker_id))
        # A worker that joins from now on sees the lock before it touches a slot. One may have joined just before.
        with self.unlocking_on_refusal(locked, stored):
            self.check_stopped()
        return locked

    @contextmanager
    def unlocking_on_refusal(self, locked: Description, before: Description) -> Iterator[None]:
        """For steps that leave the app as a worker could run it."""
        try:
            yield
        except HeadraceError as error:
            if not isinstance(error, Outage):
                self.revise(locked, before)
            raise

    def changelog(self, stored: Description) -> Changelog | None:
        """None if the first worker died before it had made the topic. From now on, commits go to this changelog."""
        topic = replace_field(self.names, generation=stored.generation).changelog
        self.log.watch(topic)
        found = self.log.describe_topics([topic]).get(topic)
        return Changelog(topic, found.incarnation) if found else None

    def recover(self, changelog: Changelog, slot: Slot) -> bytes | None:
        """Bring the slot's hash up to its last commit, and return that checkpoint."""
        clock_ms = self.services.clock_ms
        deadline_ms = clock_ms() + _SETTLE_MS
        while True:
            try:
                return recover_now(self.log, changelog, slot, clock_ms())
            except Outage:
                if clock_ms() > deadline_ms:
                    raise
                self.services.sleep_ms(250)
