"""Stands in for the scheduler and a node: runs each pod's `headrace` command as a process, with no container."""

import threading
from base64 import b64decode
from contextlib import suppress
from urllib.error import HTTPError

from stack.server import free_port

_MOUNTS = "/etc/headrace"


def launch(deployment, spec, folder, read):
    """Starts a pod's container, with its files under `folder`. `read(kind, name)` gives a Secret's or ConfigMap's."""
    (container,) = spec["containers"]
    volumes, port = {volume["name"]: volume for volume in spec["volumes"]}, free_port()
    for mount in container["volumeMounts"]:
        volume, place = volumes[mount["name"]], folder / mount["mountPath"].lstrip("/")
        place.mkdir(parents=True)
        files = read("secrets", volume["secret"]["secretName"]) if "secret" in volume else {}
        files = read("configmaps", volume["configMap"]["name"]) if "configMap" in volume else files
        for name, text in files.items():
            (place / name).write_text(text)

    def mounted(text):
        return text.replace(_MOUNTS, f"{folder}{_MOUNTS}")

    def value_of(variable):
        if secret := variable.get("valueFrom", {}).get("secretKeyRef"):
            return read("secrets", secret["name"])[secret["key"]]
        return mounted(variable.get("value", ""))

    environment = {variable["name"]: value_of(variable) for variable in container["env"]}
    # A pod has a network of its own, and a process has not.
    environment |= {"HEADRACE_HTTP_HOST": "127.0.0.1", "HEADRACE_HTTP_PORT": str(port)}
    return deployment.launch(list(map(mounted, container["args"])), port, environment)


class Kubelet:
    """Use it in a `with` block. `processes` has every pod that it has started, by name."""

    def __init__(self, api, namespace, deployment):
        self.processes = {}
        self._api, self._path, self._deployment = api, f"/api/v1/namespaces/{namespace}", deployment
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    def running(self):
        return {name: one for name, one in self.processes.copy().items() if one.process.poll() is None}

    def _run(self):
        while not self._stopping.wait(0.3):
            for pod in self._api.call("GET", f"{self._path}/pods")["items"]:
                # A controller may have changed or deleted it meanwhile.
                with suppress(HTTPError):
                    self._tend(pod, pod["metadata"]["name"])

    def _tend(self, pod, name):
        path, worker = f"{self._path}/pods/{name}", self.processes.get(name)
        if "deletionTimestamp" in pod["metadata"]:
            if worker:
                worker.stop()
            self._api.call("DELETE", f"{path}?gracePeriodSeconds=0")
        elif "nodeName" not in pod["spec"]:
            self._api.call("POST", f"{path}/binding", {"metadata": {"name": name}, "target": {"name": "node"}})
        elif not worker:
            self.processes[name] = launch(self._deployment, pod["spec"], self._deployment.folder / name, self._read)
        else:
            phase = {None: "Running", 0: "Succeeded"}.get(worker.process.poll(), "Failed")
            ready = {"type": "Ready", "status": str(worker.get("/readyz")[0] == 200)}
            self._api.call("PATCH", f"{path}/status", {"status": {"phase": phase, "conditions": [ready]}})

    def _read(self, kind, name):
        data = self._api.call("GET", f"{self._path}/{kind}/{name}")["data"]
        return {key: b64decode(value).decode() for key, value in data.items()} if kind == "secrets" else data
