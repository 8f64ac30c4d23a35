"""Keeps the values of `${NAME}` variables out of what is shown."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from headrace.errors import HeadraceError


def concealed(text: str, variables: Mapping[str, str]) -> str:
    """`text` with each variable's value, or a comma-separated piece of it, put back as `${NAME}`."""
    names = {
        piece.strip().lower(): name
        for name, value in variables.items()
        for piece in (*value.split(","), value, repr(value)[1:-1])
        if piece.strip()
    }
    if not names:
        return text
    # A short value such as `1` is replaced only where it stands alone, or no message would be readable.
    patterns = (
        re.escape(piece) if len(piece) > 5 else rf"(?<![a-z0-9]){re.escape(piece)}(?![a-z0-9])"
        for piece in sorted(names, key=len, reverse=True)
    )
    return re.sub("|".join(patterns), lambda found: f"${{{names.get(found[0].lower(), '')}}}", text, flags=re.I)


@contextmanager
def concealing(variables: Mapping[str, str]) -> Iterator[None]:
    """Conceal the values in any error that is raised."""
    try:
        yield
    except HeadraceError as error:
        error.message = concealed(error.message, variables)
        error.hint = error.hint and concealed(error.hint, variables)
        error.args = (error.message,)
        if variables:
            raise error from None
        raise
