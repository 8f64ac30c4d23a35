"""Describes a consumer group without the risk of an abort.

librdkafka frees a request for a group's coordinator when it times out, and uses it again if the coordinator is found
after that. So the request gets the longest time that it allows, and the waiting is done here.
"""

from concurrent.futures import Future, wait
from typing import Any, Final

from confluent_kafka import KafkaError, KafkaException

_LONGEST_TIMEOUT_S: Final = 3600


def describe_group(admin: Any, group: str, timeout_s: float, *, with_rights: bool = False) -> Future[Any]:
    """Returns a future that is done, if only with the client's error for a time-out."""
    options = {"include_authorized_operations": with_rights, "request_timeout": _LONGEST_TIMEOUT_S}
    answer: Future[Any] = admin.describe_consumer_groups([group], **options)[group]
    if wait([answer], timeout_s).not_done:
        answer = Future()
        answer.set_exception(KafkaException(KafkaError(KafkaError._TIMED_OUT)))
    return answer
