"""Notices a client that has lost its brokers for good, so that a new one can take its place.

While the controller has fenced every broker, as after a long pause, they answer with metadata that lists none.
librdkafka then forgets them all, and at times never goes back to the bootstrap addresses. It raises no error for that.
See https://github.com/confluentinc/librdkafka/issues/5301.
"""

import time
from typing import Any, Final

from confluent_kafka import KafkaException

CHECK_EVERY_S: Final = 5
_PATIENCE_S: Final = 1.5


def answers(client: Any, topic: str) -> bool:
    """Whether some broker answers this client, even if only to say that there is no such topic."""
    try:
        client.list_topics(topic, _PATIENCE_S)
    except KafkaException:
        return False
    return True


class Contact:
    """Of one client."""

    def __init__(self) -> None:
        self.note_answer()

    def note_answer(self) -> None:
        self._check_at_s, self._has_missed = time.monotonic() + CHECK_EVERY_S, False

    def is_lost(self, client: Any, topic: str) -> bool:
        """Call it often: it asks a broker only now and then. One miss may be due to a single broker that is slow."""
        if time.monotonic() < self._check_at_s:
            return False
        had_missed, has_missed = self._has_missed, not answers(client, topic)
        self.note_answer()
        self._has_missed = has_missed and not had_missed
        return has_missed and had_missed
