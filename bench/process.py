"""A child process on one core, watched through /proc."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Final

from bench.errors import BenchError

PATIENCE_S: Final = 120
_TICKS_A_SECOND: Final = os.sysconf("SC_CLK_TCK")


class Pinned:
    def __init__(self, command: Sequence[str], core: int, log: Path, variables: Mapping[str, str] = {}) -> None:
        self._log = log
        with log.open("wb") as errors:
            self.child = subprocess.Popen(
                _on(core, command),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={**os.environ, **variables},
                text=True,
            )

    def cpu_s(self) -> float:
        """User and system time, over all threads."""
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / _TICKS_A_SECOND

    def peak_resident_mb(self) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.child.pid}/status").read_text())[0]) / 1024

    def failure(self, what: str) -> BenchError:
        return BenchError(f"{self._log.stem} {what}. Its log ends:\n{self._log.read_text(errors='replace')[-3000:]}")

    def require_alive(self) -> None:
        if (status := self.child.poll()) is not None:
            raise self.failure(f"ended with status {status}")

    def wait_until(
        self, condition: Callable[[], object], what: str, pause_s: float = 0.01, detail: Callable[[], str] | None = None
    ) -> None:
        """`detail` says how far things have come, if the wait is in vain."""
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            self.require_alive()
            if time.monotonic() > deadline:
                raise self.failure(f"did not {what} in {PATIENCE_S} s" + (f": {detail()}" if detail else ""))
            time.sleep(pause_s)

    def stop(self) -> None:
        self.child.terminate()
        self.child.send_signal(signal.SIGCONT)
        try:
            self.child.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            self.child.kill()
            self.child.communicate()


def wall_time_s(command: Sequence[str], core: int) -> float:
    """Runs a command to its end."""
    start_s = time.monotonic()
    ended = subprocess.run(_on(core, command), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    elapsed_s = time.monotonic() - start_s
    if ended.returncode:
        raise BenchError(f"`{' '.join(command)}` ended with status {ended.returncode}:\n{ended.stderr[-3000:]}")
    return elapsed_s


def _on(core: int, command: Sequence[str]) -> list[str]:
    return ["taskset", "--cpu-list", str(core), *command]
