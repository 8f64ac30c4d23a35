"""Many keys at once go to the slots that Java's producer would choose for each."""

import pytest

from headrace.runtime.dataflow.hashing import SlotsByKey
from tests.simulation.memory_log import partition_of

TEXTS = [f"größe {number}" for number in range(200)]


@pytest.mark.parametrize("keys", [TEXTS, TEXTS[:5] * 40, [*TEXTS, None, 0, "cut \ud83d"], [None, "", "a"] * 40, []])
def test_keys_that_repeat_or_are_no_text_keep_their_slots(keys):
    expected = [partition_of(key.encode(errors="surrogatepass"), 7) if isinstance(key, str) else 0 for key in keys]

    assert SlotsByKey(7).of_each(keys) == expected
