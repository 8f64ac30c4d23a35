"""Keeps a slot's time behind the records with a null key that other slots may still send it.

Any unread record may be one, so a slot runs no further than its peers have read. Their reports say how far that is,
and where the detour ended once all that they had found was committed to it.
"""

from collections import deque

from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.order import BEFORE_ALL, Place
from headrace.runtime.dataflow.peers import Peers


class DetourWait:
    def __init__(self, slot: int, detour: Input, peers: Peers) -> None:
        self._slot, self._detour, self._peers = slot, detour, peers
        # Nothing at or before this place is still to come through the detour.
        self._delivered = BEFORE_ALL
        # The same for later places, each once the detour is read to its offset. The offsets rise.
        self._coming: deque[tuple[int, Place]] = deque()

    def limit(self, read: Place, silence: Place) -> Place:
        """The slot's watermark, given where its own sources stand and where silence has moved time."""
        peers = self._peers.summary
        if peers.routed_through is None:
            return min(max(read, silence), self._delivered)
        self._expect(self._peers.detour_ends[self._slot], peers.routed_through)
        while self._coming and self._coming[0][0] <= self._detour.position:
            self._delivered = max(self._delivered, self._coming.popleft()[1])
        if self._coming or peers.is_detouring:
            return min(max(read, silence), self._delivered)
        # Silence has shown that no source has anything unread.
        return max(min(read, self._delivered), silence)

    def _expect(self, end: int, place: Place) -> None:
        if self._coming and self._coming[-1][0] >= end:
            end, before = self._coming.pop()
            place = max(place, before)
        self._coming.append((end, place))
