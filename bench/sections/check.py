"""How long `headrace check` takes, against starting Python with the two clients."""

import sys
from pathlib import Path
from typing import Final

from bench.process import wall_time_s
from bench.session import Session

_COMMANDS: Final = {
    "headrace": ["-m", "headrace", "check", str(Path(__file__).parents[2] / "topologies/rooms/topology.sql")],
    "imports": ["-c", "import confluent_kafka, redis"],
}


def measure(session: Session) -> None:
    session.discard("check.")
    for name, arguments in _COMMANDS.items():
        times_s = [wall_time_s([sys.executable, *arguments], session.rig.core) for _ in range(1 + session.runs)]
        # The first run fills the caches of bytecode and of the parser's tables.
        session.record(f"check.{name}.s", times_s[1:])
