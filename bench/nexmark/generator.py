"""An auction site's events, in Nexmark's proportions: of fifty, one person, three auctions and the rest bids."""

from collections.abc import Iterator
from random import Random
from string import ascii_lowercase
from typing import Final

from bench.workload import START_MS, Data, Event

STREAMS: Final = ("People", "Auctions", "Bids", "Labels")
LABELS: Final = 10_000
BID_SHARE: Final = 46 / 50
# Shortly before midnight, so that even a small input has two dates.
_FIRST_MS: Final = START_MS - 15_000
# Past the end of every auction, session and period.
CLOSING_AFTER_MS: Final = 60_000
# Enough for each kind to reach every partition.
_CLOSING_ROUNDS: Final = 100
_STATES: Final = ("OR", "ID", "CA", "WA", "AZ", "WY")
_CHANNELS: Final = ("Web", "Phone", "Tablet", "Kiosk")


class _Site:
    def __init__(self) -> None:
        self.random = Random(6)
        self.people = self.auctions = 0
        self._letters = "".join(self.random.choices(ascii_lowercase, k=5000))

    def text(self, length: int) -> str:
        start = self.random.randrange(len(self._letters) - length)
        return self._letters[start : start + length]

    def price(self) -> int:
        return round(100 * 10 ** (6 * self.random.random()))

    def recent(self, count: int, active: int, hot_every: int) -> int:
        """An id: half the time the hot one, and otherwise an active one, or one that is just about to exist."""
        if self.random.random() < 0.5:
            return (count - 1) // hot_every * hot_every
        return self.random.randrange(max(0, count - active), count + 2)

    def person(self, time_ms: int) -> Event:
        number, self.people = self.people, self.people + 1
        names = {"name": self.text(12), "email": f"{self.text(8)}@example.com", "card": f"{number:016}"}
        place = {"city": self.text(8), "state": self.random.choice(_STATES)}
        return "People", time_ms, str(number), {"id": number, **names, **place, **self._common(time_ms, 100)}

    def auction(self, time_ms: int) -> Event:
        number, self.auctions, price = self.auctions, self.auctions + 1, self.price()
        item = {"itemName": self.text(20), "description": self.text(100), "category": self.random.randrange(10, 15)}
        terms = {"initialBid": price, "reserve": price + self.price(), "seller": self.recent(self.people, 1000, 20)}
        times = {"expires": time_ms + self.random.randrange(500, 5000), **self._common(time_ms, 200)}
        return "Auctions", time_ms, str(number), {"id": number, **item, **terms, **times}

    def bid(self, time_ms: int) -> Event:
        auction, partner = self.recent(max(self.auctions, 1), 100, 20), self.random.randrange(200)
        channel = _CHANNELS[partner % 4] if partner < 100 else f"partner-{partner}"
        url = f"https://example.com/{self.text(4)}/{self.text(4)}/{self.text(4)}/item?view=1"
        url += f"&channel_id={partner}" if partner >= 110 else ""
        offer = {"auction": auction, "bidder": self.recent(self.people, 1000, 20), "price": self.price()}
        return "Bids", time_ms, str(auction), {**offer, "channel": channel, "url": url, **self._common(time_ms, 30)}

    def _common(self, time_ms: int, padding: int) -> Data:
        return {"dateTime": time_ms, "extra": self.text(padding)}


def events(count: int, gap_ms: int = 1, *, with_bids: bool = True) -> Iterator[Event]:
    """First the labels that the bids can need, and last late events for every partition, to close what is open."""
    site = _Site()
    for number in range(min(LABELS, count // 16 + _CLOSING_ROUNDS + 10)):
        yield "Labels", _FIRST_MS - LABELS + number, str(number), {"id": number, "label": site.text(10)}
    for index in range(count):
        if with_bids or index % 50 <= 3:
            make = site.person if index % 50 == 0 else site.auction if index % 50 <= 3 else site.bid
            yield make(_FIRST_MS + index * gap_ms)
    closing_ms = end_ms(count, gap_ms) + CLOSING_AFTER_MS
    for offset, make in enumerate((site.person, site.auction, site.bid) * _CLOSING_ROUNDS):
        yield make(closing_ms + offset)


def end_ms(count: int, gap_ms: int = 1) -> int:
    """When the ordinary events end."""
    return _FIRST_MS + count * gap_ms
