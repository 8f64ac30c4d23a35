"""Prometheus with the configuration and alert rules that Compose gives it, scraping workers on loopback."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from stack.programs import find
from stack.server import HOST, Server

_CONFIG = Path(__file__).parent.parent / "monitoring/prometheus/prometheus.yml"


class Prometheus(Server):
    """`targets` maps a topology's name to the HOST:PORT of each of its workers."""

    name = "prometheus"
    ready_line = "Server is ready to receive web requests"

    def __init__(self, port: int | None = None, *, targets: Mapping[str, Sequence[str]]) -> None:
        super().__init__(port)
        self.url = f"http://{HOST}:{self.port}"
        self._targets = targets

    def prepare(self) -> list[str]:
        config = yaml.safe_load(_CONFIG.read_text())
        config["rule_files"] = [str(_CONFIG.parent / name) for name in config["rule_files"]]
        (job,) = config["scrape_configs"]
        # What Docker's DNS would answer, so that the same relabelling runs.
        (discovery,) = job.pop("dns_sd_configs")
        job["static_configs"] = [
            {"targets": self._targets.get(name, []), "labels": {"__meta_dns_name": name}} for name in discovery["names"]
        ]
        path = self.folder / "prometheus.yml"
        path.write_text(json.dumps(config))
        listen = f"--web.listen-address={HOST}:{self.port}"
        return [find("prometheus"), f"--config.file={path}", "--storage.tsdb.path=data", listen]
