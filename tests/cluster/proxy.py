"""A TCP proxy in front of a test's own Redis, which can lose the reply to a commit."""

import select
import socket
import threading
from contextlib import suppress

from headrace.connectors.redis.scripts import APPLY
from stack.server import HOST, free_port

_OF_A_COMMIT = APPLY[-100:].encode()


class LossyProxy:
    """The server does the command and answers; the client gets a closed connection, or silence, in its place."""

    def __init__(self, server_port):
        self.lost = 0
        self._server_port, self._to_lose, self._lock = server_port, [], threading.Lock()
        self._listener = socket.create_server((HOST, free_port()))
        self.url = f"redis://{HOST}:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def lose_a_reply(self, *, hang_up):
        self._to_lose.append(hang_up)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, client):
        with suppress(OSError), client, socket.create_connection((HOST, self._server_port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            request = b""
            while True:
                sender = select.select([client, server], [], [])[0][0]
                if not (data := sender.recv(2**16)):
                    return
                if sender is client:
                    request += data
                    server.sendall(data)
                elif _OF_A_COMMIT in request and data == b":1\r\n" and (hang_up := self._take_turn()) is not None:
                    if not hang_up:
                        client.recv(1)
                    return
                else:
                    request = b""
                    client.sendall(data)

    def _take_turn(self):
        with self._lock:
            if not self._to_lose:
                return None
            self.lost += 1
            return self._to_lose.pop()
