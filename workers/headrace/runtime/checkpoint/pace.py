"""How much work goes into one commit under a backlog."""

from typing import Final

# Well within a transaction's time-out.
_SLOW_MS: Final = 2500
_QUICK_MS: Final = 1000
_LEAST_SHARE: Final = 1 / 256
# An entry is written once for each commit that it changes in, so with many keys, fewer commits are much less work.
_MANY_ENTRIES: Final = 10_000
_MOST_STRETCH: Final = 4


class CommitPace:
    """Commits shrink while Kafka is slow to take them, as under a quota, and grow while each writes many entries."""

    def __init__(self) -> None:
        self._share = self._stretch = 1.0
        self._duration_ms = 0

    def period_ms(self, usual_ms: int) -> int:
        return int(usual_ms * (self._share if self._share < 1 else self._stretch))

    def quick_period_ms(self, least_ms: int) -> int:
        """With no backlog. The broker goes on to write a marker in each partition, and shows no row before that.

        A commit that began sooner would wait for the markers too, and miss the rows that come back from a shuffle.
        """
        return max(least_ms, self._duration_ms // 2)

    def note(self, duration_ms: int, entries: int) -> None:
        """After each commit, and after one that failed."""
        self._duration_ms = duration_ms
        if duration_ms > _SLOW_MS:
            self._share = max(self._share / 8, _LEAST_SHARE)
        elif duration_ms < _QUICK_MS:
            self._share = min(self._share * 1.5, 1)
        self._stretch = min(max(entries / _MANY_ENTRIES, 1), _MOST_STRETCH) if duration_ms < _QUICK_MS else 1
