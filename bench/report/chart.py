"""The rates as a bar chart, in SVG."""

from collections.abc import Iterator
from typing import Final

from bench.report.targets import PROCESSORS
from bench.results import Results
from bench.workloads import COMPARED

_COLOURS: Final = {"headrace": "#0b62b0", "kafka-streams": "#e08a1e", "quix": "#3f9b7a", "bare": "#b4bac2"}
_WIDTH, _MARGIN, _LABELS, _LONGEST_BAR = 800, 20, 250, 490
_BAR, _BAR_GAP, _GROUP_GAP, _TOP = 13, 2, 14, 78
_TITLE: Final = "Thousands of events a second on one core, exactly once"


def chart(results: Results) -> str:
    measured = {
        workload.title: rates
        for name, workload in COMPARED.items()
        if (rates := {one: rate for one in PROCESSORS if (rate := results.of(name, one).rate)})
    }
    fastest = max((rate for rates in measured.values() for rate in rates.values()), default=1)
    shapes, y = [*_legend()], _TOP
    for title, rates in measured.items():
        shapes.append(_text(_LABELS - 12, y + len(rates) * (_BAR + _BAR_GAP) // 2 + 3, title, 'text-anchor="end"'))
        for processor, rate in rates.items():
            length = round(_LONGEST_BAR * rate / fastest)
            shapes.append(_box(_LABELS, y, length, processor))
            shapes.append(_text(_LABELS + length + 6, y + _BAR - 2, f"{rate / 1000:,.0f}", 'font-size="12"'))
            y += _BAR + _BAR_GAP
        y += _GROUP_GAP
    size = f'width="{_WIDTH}" height="{y}"'
    style = 'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {y}" role="img" {style}>'
    return "\n".join([head, f"<title>{_TITLE}</title>", f'<rect {size} fill="#fff"/>', *shapes, "</svg>", ""])


def _legend() -> Iterator[str]:
    yield _text(_MARGIN, 28, _TITLE, 'font-size="16" font-weight="bold"')
    for number, (processor, name) in enumerate(PROCESSORS.items()):
        x = _MARGIN + 135 * number
        yield _box(x, 43, _BAR, processor)
        yield _text(x + _BAR + 6, 54, name, 'text-anchor="start"')


def _box(x: int, y: int, width: int, processor: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width}" height="{_BAR}" fill="{_COLOURS[processor]}"/>'


def _text(x: int, y: int, text: str, attributes: str) -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{text}</text>'
