"""The parts of the benchmark, in the order in which they run."""

from collections.abc import Callable
from typing import Final

from bench.sections import throughput
from bench.session import Session

SECTIONS: Final[dict[str, Callable[[Session], None]]] = {"throughput": throughput.measure}
