"""A PostgreSQL server that trusts loopback and does not sync to disk."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from stack.programs import find
from stack.server import HOST, Server


class Postgres(Server):
    name = "postgres"
    ready_line = "database system is ready to accept connections"
    # On SIGTERM it would wait for its clients to leave.
    stop_signal = signal.SIGINT
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None

    def __init__(self, port: int | None = None) -> None:
        super().__init__(port)
        self.url = f"postgresql+psycopg://headrace@{HOST}:{self.port}/postgres"

    def prepare(self) -> list[str]:
        server, data = Path(find("postgres")).resolve(), self.folder / "data"
        if not data.exists():
            if self.user:
                shutil.chown(self.folder, self.user)
            options = ["--username=headrace", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
            command = [str(server.with_name("initdb")), *options, str(data)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=self.folder, user=self.user)
        return [str(server), "-D", str(data), "-h", HOST, "-p", str(self.port), "-k", "", "-F", "--wal_level=logical"]

    def discard(self) -> None:
        # Killing the parent alone would leave its children and their shared memory behind.
        self.stop()
        super().discard()
