"""Samples of the stored formats. Every later release must read them: add samples, and never change one."""

import pytest

from headrace.state.cache import Cache
from headrace.state.errors import CorruptState
from headrace.state.memory import MemoryStore
from headrace.state.memory_hashes import MemoryHashes
from headrace.state.records import Changes, Writer
from headrace.state.slot import Slot

LONG_ADDRESS = "a" * 1100
LONG_DIGEST = "a4bf48047ae021237d1f942186e2b5b237513f75719cbf89ec4f7ccb070ea15c"

# An address and its entry in the space `q/a`, and the key and value that Redis and the changelog hold.
SAMPLES = [
    ("k", [1, 0.5, "é", None, True, b"\0"], "92a3712f61a16b", "019601cb3fe0000000000000a2c3a9c0c3c40100"),
    (("k", 2), [{("a", 1): [2]}], "92a3712f6192a16b02", "01918192a161019102"),
    (None, [2**64, "\ud800"], "92a3712f61c0", "0192c70901010000000000000000c70302eda080"),
    (0, [{2**64: 1}], "92a3712f6100", "0191c70f039192c7090101000000000000000001"),
    (LONG_ADDRESS, [1], "92a3712f61c72010" + LONG_DIGEST, "0292da044c" + "61" * 1100 + "9101"),
]
IN_PARTS = {
    b"\x92\xa3q/a\xa1k": b"\x03\x02",
    b"part:0:\x92\xa3q/a\xa1k": b"\x01\x91\xa5he",
    b"part:1:\x92\xa3q/a\xa1k": b"llo",
    b"large": b"\x01\x81\xc4\x07\x92\xa3q/a\xa1k\x02",
}


def store_of(records):
    slot = Slot(MemoryHashes(), "app", 0, 1)
    slot.apply(None, b"1", Changes.of(records.items()))
    return Cache(0).open(slot, b"1")


@pytest.mark.parametrize(("address", "entry", "key", "value"), SAMPLES, ids=range(len(SAMPLES)))
def test_a_saved_entry_is_read_and_written_alike(address, entry, key, value):
    record = bytes.fromhex(key), bytes.fromhex(value)
    space = store_of(dict([record])).space("q/a", list)
    assert space.addresses() == [address]
    assert space.read[address] == entry
    writer = Writer({})
    writer.put("q/a", {address: entry})
    assert list(writer.take().records()) == [record]


def test_a_saved_entry_in_parts_is_read_and_deleted_whole():
    store = store_of(IN_PARTS)
    space = store.space("q/a", list)
    assert space.read["k"] == ["hello"]
    space.delete("k")
    assert dict(store.collect().records()) == dict.fromkeys(IN_PARTS)


@pytest.mark.parametrize(
    ("value", "cause"),
    [(b"\x09\x90", "unknown version 0x09"), (b"\x01\x93\x01", "corrupt"), (b"\x03\x02", "a part is missing")],
)
def test_an_entry_that_cannot_be_read_stops_with_the_cause(value, cause):
    with pytest.raises(CorruptState, match=cause):
        store_of({b"\x92\xa3q/a\xa1k": value}).space("q/a", list).read["k"]


def test_a_reloaded_memory_store_holds_what_redis_would():
    store = MemoryStore()
    space = store.space("q/a", list)
    space.edit["k", 1].append(("row", 2**70))
    space.edit["left empty"].clear()
    assert store.reloaded().reloaded().contents() == {"q/a": {("k", 1): [["row", 2**70]]}}
