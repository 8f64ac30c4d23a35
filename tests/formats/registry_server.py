"""The calls of the Schema Registry's REST API that Headrace makes, on loopback."""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class RegistryServer(ThreadingHTTPServer):
    def __init__(self, credentials=None, tls=None):
        """`tls` is an `ssl.SSLContext`."""
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.credentials = credentials
        self.schemas, self.subjects, self.requests = [], {}, 0
        # Subjects that were soft-deleted.
        self.deleted = set()
        # A status to answer everything with, or "drop" to close each connection.
        self.failure = None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, subject, schema, **more):
        entry = {"schema": schema if isinstance(schema, str) else json.dumps(schema), **more}
        if entry not in self.schemas:
            self.schemas.append(entry)
        self.subjects.setdefault(subject, []).append(schema_id := self.schemas.index(entry) + 1)
        return schema_id

    def answer(self, path, query, authorization, body):
        self.requests += 1
        if self.failure:
            return self.failure, {"error_code": self.failure, "message": "not now"}
        if self.credentials and authorization != f"Basic {base64.b64encode(self.credentials.encode()).decode()}":
            return 401, {"error_code": 401, "message": "Unauthorized"}
        # The id is a Java int, and the web framework has no route for one that is not.
        if (found := re.fullmatch(r"/schemas/ids/(\d+)", path)) and int(found[1]) < 2**31:
            if not 0 < int(found[1]) <= len(self.schemas):
                return 404, {"error_code": 40403, "message": f"Schema {found[1]} not found"}
            return 200, self.schemas[int(found[1]) - 1]
        if body and (found := re.fullmatch(r"/subjects/([^/]+)/versions", path)):
            kind = {} if body.get("schemaType", "AVRO") == "AVRO" else {"schemaType": body["schemaType"]}
            return 200, {"id": self.add(unquote(found[1]), body["schema"], **kind)}
        if found := re.fullmatch(r"/subjects/([^/]+)/versions/(\d+|latest)", path):
            subject = unquote(found[1])
            if subject not in self.subjects or (subject in self.deleted and "deleted=true" not in query.lower()):
                return 404, {"error_code": 40401, "message": f"Subject '{subject}' not found."}
            version = len(self.subjects[subject]) if found[2] == "latest" else int(found[2])
            if version > len(self.subjects[subject]):
                return 404, {"error_code": 40402, "message": f"Version {version} not found."}
            schema_id = self.subjects[subject][version - 1]
            return 200, {"subject": subject, "version": version, "id": schema_id, **self.schemas[schema_id - 1]}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        url = urlsplit(self.path)
        status, answer = self.server.answer(url.path, url.query, self.headers.get("Authorization"), body)
        if status != "drop":
            self.send_response(status)
            self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
