"""Kubernetes's own API server, etcd and controllers, on loopback. There is no scheduler and no node."""

import json
import secrets
import ssl
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stack.programs import conda_release, find
from stack.server import HOST, Server, free_port

KUBERNETES_VERSION = "1.34.3"
ETCD_VERSION = "3.4.16"


def _command(program: object, flags: dict[str, object]) -> list[str]:
    return [str(program), *(f"--{name}={value}" for name, value in flags.items())]


class Etcd(Server):
    name = "etcd"
    ready_line = "serving insecure client requests"

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def prepare(self) -> list[str]:
        peer = f"http://{HOST}:{free_port()}"
        flags: dict[str, object] = {"listen-client-urls": self.url, "advertise-client-urls": self.url}
        flags |= {"listen-peer-urls": peer, "initial-advertise-peer-urls": peer, "initial-cluster": f"default={peer}"}
        return _command(conda_release("etcd", ETCD_VERSION), flags)


class ApiServer(Server):
    """`kubeconfig` is the only way in, and leads nowhere else."""

    name = "kube-apiserver"
    # The last of its start-up work that anything here depends on.
    ready_line = "all system priority classes are created successfully"

    def __init__(self, etcd: Etcd) -> None:
        super().__init__()
        self._etcd, self._token = etcd, secrets.token_hex()
        self._url, self._certificate = f"https://{HOST}:{self.port}", self.folder / "apiserver.crt"
        self.kubeconfig = self.folder / "kubeconfig"

    def prepare(self) -> list[str]:
        key, tokens = self.folder / "accounts.key", self.folder / "tokens.csv"
        subprocess.run([find("openssl"), "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        tokens.write_text(f"{self._token},admin,admin,system:masters\n")
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "own", "cluster": {"server": self._url, "certificate-authority": "apiserver.crt"}}],
            "users": [{"name": "own", "user": {"token": self._token}}],
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
            "current-context": "own",
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))
        flags = {
            "etcd-servers": self._etcd.url,
            "bind-address": HOST,
            "advertise-address": HOST,
            "secure-port": self.port,
            # Otherwise it refuses to advertise loopback.
            "endpoint-reconciler-type": "none",
            "cert-dir": self.folder,
            "token-auth-file": tokens,
            "authorization-mode": "RBAC",
            "service-account-issuer": self._url,
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "10.96.0.0/24",
        }
        return _command(conda_release("kubernetes-server", KUBERNETES_VERSION, self.name), flags)

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Raises `HTTPError`. A PATCH is a merge patch."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self._url + path, data, headers, method=method)
        secure = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self._certificate))
        with urllib.request.build_opener(urllib.request.ProxyHandler({}), secure).open(request, timeout=60) as reply:
            return json.load(reply)


class Controllers(Server):
    """Those that turn Deployments and Jobs into pods, and delete them again."""

    name = "kube-controller-manager"
    ready_line = "Caches are synced"

    def __init__(self, api: ApiServer) -> None:
        super().__init__()
        self._api = api

    def prepare(self) -> list[str]:
        flags = {"kubeconfig": self._api.kubeconfig, "leader-elect": "false", "secure-port": 0}
        flags["controllers"] = "deployment,replicaset,job,serviceaccount,garbagecollector"
        return _command(conda_release("kubernetes-server", KUBERNETES_VERSION, self.name), flags)


@contextmanager
def control_plane() -> Iterator[ApiServer]:
    with Etcd() as etcd, ApiServer(etcd) as api, Controllers(api):
        yield api
