"""Certificates, and an OAuth server on loopback that signs its own tokens."""

import json
import subprocess
import threading
import time
from base64 import b64decode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from stack.programs import find
from stack.server import HOST

AUDIENCE = "kafka"
# Short, so that a test outlasts a token.
TOKEN_LIFE_S = 8


def openssl(*arguments, given=None):
    return subprocess.run([find("openssl"), *arguments], input=given, check=True, capture_output=True).stdout


def make_certificate(folder, name):
    """Self-signed, so it is its own authority. Returns it and its key."""
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    subject = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{HOST}"]
    openssl(
        "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", *subject, "-keyout", key, "-out", certificate
    )
    return certificate, key


class TokenServer(ThreadingHTTPServer):
    """Gives tokens for the grant `client_credentials`. `clients` maps ids to secrets, and `issued` lists the tokens."""

    def __init__(self, key, clients):
        super().__init__((HOST, 0), _Handler)
        self.key, self.clients, self.issued = key, clients, []
        self.token_url, self.keys_url = (f"http://{HOST}:{self.server_port}/{path}" for path in ("token", "keys"))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def public_keys(self):
        modulus = openssl("rsa", "-in", self.key, "-noout", "-modulus").decode().strip().removeprefix("Modulus=")
        return {"keys": [{"kty": "RSA", "kid": "1", "n": _encoded(bytes.fromhex(modulus)), "e": "AQAB"}]}

    def token_for(self, client):
        now_s = int(time.time())
        claims = {"sub": client, "aud": AUDIENCE, "iat": now_s, "exp": now_s + TOKEN_LIFE_S}
        signed = ".".join(_encoded(json.dumps(part).encode()) for part in ({"alg": "RS256", "kid": "1"}, claims))
        self.issued.append(
            token := f"{signed}.{_encoded(openssl('dgst', '-sha256', '-sign', self.key, given=signed.encode()))}"
        )
        return token


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(200, self.server.public_keys())

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        client, _, secret = b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode().partition(":")
        if self.server.clients.get(client) == secret:
            self._answer(200, {"access_token": self.server.token_for(client), "token_type": "Bearer"})
        else:
            self._answer(401, {"error": "invalid_client"})

    def log_message(self, *_):
        pass

    def _answer(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _encoded(data):
    return urlsafe_b64encode(data).decode().rstrip("=")
