"""What every server of the stack shares: a scratch folder, a loopback port, a log and a life cycle."""

import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

HOST = "127.0.0.1"
_START_TIMEOUT_S = 120
_STOP_TIMEOUT_S = 30
_ports_given: set[int] = set()


class StartFailed(Exception):
    """A server ended or hung before it was ready."""


def port_is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def free_port() -> int:
    """A port below the ephemeral range, so that no outgoing connection takes it while its server restarts."""
    while True:
        # The system's generator, since tests seed the shared one alike in every process.
        port = random.SystemRandom().randrange(20_000, 32_000)
        if port not in _ports_given and port_is_free(port):
            _ports_given.add(port)
            return port


def send_signal(process: subprocess.Popen[bytes], number: int) -> None:
    process.send_signal(number)
    if number == signal.SIGSTOP and process.returncode is None:
        # On a busy machine, some of its threads would otherwise go on answering for a moment.
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


class Server(ABC):
    """Use it in a `with` block. Inside, `stop`, `kill` and `start` keep the port, the data and the log."""

    name: str
    # What the server logs once it takes requests.
    ready_line: str
    stop_signal = signal.SIGTERM
    user: str | None = None

    def __init__(self, port: int | None = None) -> None:
        self.port = port or free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"headrace-{self.name}-"))
        self.log = self.folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def prepare(self) -> list[str]:
        """Writes what the server needs into its folder, and returns its command."""

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        command = self.prepare()
        with self.log.open("ab") as log:
            earlier_bytes = log.tell()
            # A session of its own keeps Ctrl-C from ending a server before its clients.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                user=self.user,
                start_new_session=True,
            )
        deadline = time.monotonic() + _START_TIMEOUT_S
        while self.ready_line not in (text := self.log.read_bytes()[earlier_bytes:].decode(errors="replace")):
            if not self.running or time.monotonic() > deadline:
                self.kill()
                raise StartFailed(f"{self.name} did not start on port {self.port}. Its log ends:\n{text[-2000:]}")
            time.sleep(0.02)

    def signal(self, number: int) -> None:
        """SIGSTOP freezes the server and SIGCONT thaws it."""
        if self._process:
            send_signal(self._process, number)

    def stop(self) -> None:
        if self._process:
            self.signal(self.stop_signal)
            self.signal(signal.SIGCONT)
            try:
                self._process.wait(_STOP_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                self.kill()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def discard(self) -> None:
        """Ends the server and deletes its data."""
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.discard()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()
