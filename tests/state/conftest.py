from uuid import uuid4

import pytest

from headrace.connectors.redis.hashes import RedisHashes
from headrace.state.memory_hashes import MemoryHashes
from headrace.state.slot import Slot


@pytest.fixture(params=["memory", pytest.param("redis", marks=pytest.mark.services)])
def slot(request):
    """An empty slot, once in memory and once in a real Redis."""
    hashes = MemoryHashes() if request.param == "memory" else RedisHashes(request.getfixturevalue("redis_url"))
    slot = Slot(hashes, f"app-{uuid4().hex}", 0, 1)
    yield slot
    slot.drop()
    hashes.close()
