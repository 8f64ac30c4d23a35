"""The shapes of data inside the engine."""

from typing import Any, Final

# The fields' values in order, then the event's timestamp in ms. A stored row comes back as a list.
# Values are None, bool, int, float, str, bytes, or lists and dicts of those. Nothing edits a value in place.
Row = tuple[Any, ...]

# The key that state is kept apart by: a value as text, None for null, or WHOLE where nothing is kept apart.
Key = str | int | None
WHOLE: Final = 0

CURRENT: Final = 0
EXPIRED: Final = 1
RESET: Final = 2
# For aggregates only: a row that its window pushed out as it came. It gives a result, and is counted in none.
PASSING: Final = 3

# A kind and a row. An EXPIRED row bears the time that it expired. A RESET has no row.
Event = tuple[int, Any]
RESET_EVENT: Final[Event] = (RESET, None)

NEVER: Final = 2**63 - 1

# Timers of one instant fire by rank, which is an operator's place in the whole topology. A row from a source comes
# after all of them.
AFTER_TIMERS: Final = 2**31 - 1
