"""While every broker is fenced, their metadata lists none. No real one stays in that state, so this mimics it."""

import socketserver
import struct
import threading
from contextlib import closing, suppress

import pytest

from headrace.connectors.kafka import admin
from headrace.connectors.kafka.config import Connection
from headrace.errors import Outage
from stack.server import HOST

METADATA, API_VERSIONS = 3, 18
UNKNOWN_TOPIC, UNSUPPORTED_VERSION = 3, 35


def text(value):
    return struct.pack(">h", len(value)) + value


class FencedBroker(socketserver.StreamRequestHandler):
    """It speaks version 1 of Metadata, and lists itself only in its first answer."""

    def handle(self):
        while header := self.rfile.read(4):
            request = self.rfile.read(int.from_bytes(header))
            kind, version, number, name_length = struct.unpack_from(">hhih", request)
            if kind == API_VERSIONS:
                answer = struct.pack(">hi6h", version and UNSUPPORTED_VERSION, 2, API_VERSIONS, 0, 0, METADATA, 0, 1)
            else:
                answer = self.metadata(request[10 + name_length :])
            self.wfile.write(struct.pack(">ii", 4 + len(answer), number) + answer)

    def metadata(self, asked):
        itself = struct.pack(">ii", 1, 1) + text(HOST.encode()) + struct.pack(">ih", self.server.server_address[1], -1)
        brokers = bytes(4) if self.server.answers else itself
        self.server.answers += 1
        # At most one topic is asked for.
        topics = struct.pack(">ih", 1, UNKNOWN_TOPIC) + asked[4:] + bytes(5) if asked[4:] else bytes(4)
        return brokers + struct.pack(">i", 1) + topics


@pytest.fixture
def server():
    with socketserver.ThreadingTCPServer((HOST, 0), FencedBroker) as server:
        server.answers, server.daemon_threads = 0, True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_check_at_a_start_does_not_abort_the_process(server, monkeypatch):
    monkeypatch.setattr(admin, "REQUEST_TIMEOUT_S", 1)
    with closing(admin.KafkaAdmin(Connection(f"{HOST}:{server.server_address[1]}"), "app")) as client, suppress(Outage):
        client.check()

    assert server.answers > 1
