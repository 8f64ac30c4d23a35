"""Tables and numbers, as the pages show them."""

from collections.abc import Iterable, Sequence


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(cells) + " |" for cells in (head, ["---"] * len(head), *rows))


def number(value: float | None, decimals: int = 0, unit: str = "") -> str:
    return "" if value is None else f"{value:,.{decimals}f}{unit}"
