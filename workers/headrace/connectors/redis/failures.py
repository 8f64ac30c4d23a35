"""Turns redis-py's errors into ours: an outage that will pass, or a refusal that a person must mend."""

import re
from typing import Final

from redis import exceptions
from redis.sentinel import MasterNotFoundError

from headrace.errors import Interruption, Outage
from headrace.state.errors import RedisFull

# The second is not a subclass of the first.
CLIENT_ERRORS: Final = (exceptions.RedisError, exceptions.RedisClusterException)

# Replies of a server that is busy or failing over, and may well take the command later.
_PASSING: Final = re.compile(r"\b(BUSY|MISCONF|NOREPLICAS|MASTERDOWN|READONLY|LOADING)\b")


class RedisRefusal(Interruption):
    """Redis answers, but its settings or ours must change before it is of use."""


def is_passing(error: Exception) -> bool:
    return isinstance(error, exceptions.ReadOnlyError | exceptions.MasterDownError) or bool(_PASSING.search(str(error)))


def explained(error: Exception, address: str) -> Interruption:
    server = f"Redis at {address}"
    if isinstance(error, exceptions.RedisClusterException) and isinstance(error.__cause__, exceptions.RedisError):
        error = error.__cause__
    # An unknown command is answered with its arguments, which may be a password or users' data.
    cause = str(error).partition(", with args")[0].partition("\n")[0]
    if isinstance(error, exceptions.AuthenticationError):
        return RedisRefusal(
            f"{server} did not accept the user name and password",
            hint="give them in the URL: redis://:PASSWORD@HOST:PORT or redis://USER:PASSWORD@HOST:PORT. "
            "For Sentinels with a password of their own, add ?sentinel_password=PASSWORD",
        )
    if isinstance(error, exceptions.OutOfMemoryError) or "OOM command" in cause:
        return RedisFull(f"{server} is full", hint="raise its maxmemory, or bound state with @purge or a time-to-live")
    if isinstance(error, MasterNotFoundError):
        # The library's message describes its clients, with their settings.
        return Outage(f"can't reach {server}: no Sentinel that answers knows of a primary that is up")
    if isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError):
        return Outage(f"can't reach {server}: {cause}")
    if is_passing(error):
        return Outage(f"{server} takes no writes for now: {cause}")
    if isinstance(error, exceptions.ClusterDownError | exceptions.SlotNotCoveredError):
        return Outage(
            f"the cluster of {server} is down: a hash slot has no primary",
            hint="a failover ends that in seconds. If it lasts, see `redis-cli --cluster check`",
        )
    if isinstance(error, exceptions.ClusterError):
        return Outage(
            f"{server} is moving a slot's keys to another shard",
            hint="if a resharding was interrupted, end it with `redis-cli --cluster fix`",
        )
    if "Cluster mode is not enabled" in cause:
        # That is redis-py's word for any refusal of CLUSTER SLOTS, and the node has said that it is in a cluster.
        return RedisRefusal(f"{server} refused CLUSTER SLOTS", hint="allow the user +cluster|slots")
    if isinstance(error, exceptions.RedisClusterException):
        return Outage(f"can't reach the cluster of {server}: {cause}")
    return RedisRefusal(f"{server} refused a command: {cause}")
