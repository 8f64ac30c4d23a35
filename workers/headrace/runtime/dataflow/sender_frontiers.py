"""How far a shuffle's senders have come, as one receiver has heard it."""

from collections.abc import Sequence

from headrace.runtime.dataflow.order import BEFORE_ALL, Place
from headrace.runtime.dataflow.parcels import Claim, slot_bits, slots_in


class SenderFrontiers:
    """It keeps about one claim for each worker, so its cost does not grow with the slots.

    Claims overlap after slots have moved. Each stays true, and a sender has come as far as the best that covers it.
    """

    def __init__(self, senders: Sequence[int]) -> None:
        # The least frontier of all senders.
        self.watermark = BEFORE_ALL
        self._everyone = self._awaited = slot_bits(senders)
        # By its senders: a claim, and the offset of its record.
        self._claims: dict[int, tuple[Claim, int]] = {}

    def note(self, claim: Claim, offset: int) -> None:
        """Call `settle` after the last of a read."""
        known = self._claims.get(claim.senders)
        if known is None or known[0].frontier <= claim.frontier:
            self._claims[claim.senders] = claim, offset

    def settle(self) -> None:
        """Find the watermark, and forget the claims that better ones have replaced."""
        unheard, least, awaited = self._everyone, BEFORE_ALL, 0
        for claim, _ in sorted(self._claims.values(), key=lambda one: one[0].frontier, reverse=True):
            if covered := claim.senders & unheard:
                unheard ^= covered
                awaited = (claim.slowest & covered or covered) | (awaited if claim.frontier == least else 0)
                least = claim.frontier
            else:
                del self._claims[claim.senders]
        self.watermark, self._awaited = (BEFORE_ALL, unheard) if unheard else (least, awaited)

    def awaited(self) -> tuple[int, ...]:
        """The senders that the watermark waits for."""
        return slots_in(self._awaited)

    def offsets_beyond(self, place: Place) -> list[int]:
        """Of the claims that reach past this place."""
        return [offset for claim, offset in self._claims.values() if claim.frontier > place]
