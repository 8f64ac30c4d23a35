"""Finds hot keys from a few keys of each batch, so that it costs nothing for each event."""

from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Final

from headrace.rows import WHOLE, Key
from headrace.runtime.status import HotKey

HOT_SHARE: Final = 1 / 3
_KEPT_SAMPLES: Final = 512
# Of each batch, while there are few samples and once there are enough.
_FIRST_SAMPLES, _LATER_SAMPLES = 64, 4
_FEWEST_ROWS: Final = 500
_COUNT_EVERY_MS: Final = 2000
_FORGET_AFTER_MS: Final = 60_000
_KEY_CHARACTERS: Final = 100


@dataclass
class _Recent:
    keys: deque[Key] = field(default_factory=lambda: deque(maxlen=_KEPT_SAMPLES))
    rows: int = 0
    # As of the last count that found new rows.
    counted_rows: int = 0
    counted_ms: int = 0
    hot: HotKey | None = None


class HotKeys:
    def __init__(self) -> None:
        self._recent: dict[tuple[str, int], _Recent] = {}
        # Samples at even steps would take keys that come in turn for one key.
        self._random = Random(0)
        self._counted_ms = 0

    def note(self, stage: str, slot: int, keys: Sequence[Key]) -> None:
        """The keys of a batch that a stage is about to run."""
        recent = self._recent.get((stage, slot)) or self._recent.setdefault((stage, slot), _Recent())
        count = _FIRST_SAMPLES if len(recent.keys) < _KEPT_SAMPLES else _LATER_SAMPLES
        recent.keys += keys if len(keys) <= count else self._random.choices(keys, k=count)
        recent.rows += len(keys)

    def find(self, slots: Collection[int], now_ms: int) -> tuple[HotKey, ...]:
        """The hottest key of each stage in each of these slots, if it is hot."""
        if abs(now_ms - self._counted_ms) >= _COUNT_EVERY_MS:
            self._counted_ms = now_ms
            for (stage, slot), recent in list(self._recent.items()):
                if recent.rows > recent.counted_rows:
                    recent.counted_rows, recent.counted_ms = recent.rows, now_ms
                    recent.hot = _hottest(stage, slot, recent.keys) if recent.rows >= _FEWEST_ROWS else None
                if slot not in slots or now_ms - recent.counted_ms > _FORGET_AFTER_MS:
                    del self._recent[stage, slot]
        return tuple(recent.hot for recent in self._recent.values() if recent.hot)


def _hottest(stage: str, slot: int, keys: Collection[Key]) -> HotKey | None:
    counts = Counter(keys)
    # The rows that every slot gets have no key.
    del counts[WHOLE]
    for key, count in counts.most_common(1):
        if count >= HOT_SHARE * len(keys):
            text = "null" if key is None else str(key)[:_KEY_CHARACTERS].encode(errors="replace").decode()
            return HotKey(stage, slot, text, count / len(keys))
    return None
