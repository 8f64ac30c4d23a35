"""Flink SQL on a Nexmark view: the same query in Flink's dialect, run to the end of its input."""

import re
import time
from string import Template
from typing import Final

from bench.nexmark.views import View
from bench.peers.install import HERE, flink_class_path
from bench.peers.jvm import WarmJvm
from bench.processor import Job
from bench.rig import Rig

_SOURCES: Final = Template((HERE / "flink" / "sources.sql").read_text())
_HEAP_GB: Final = 6
_DIALECT: Final = (
    # Flink's windows always give their rows once.
    (r"\nEMIT FINAL", ""),
    (r"SESSION\((\w+), (\w+), (.*), (\w+)\)", r"SESSION(TABLE \1 PARTITION BY \4, DESCRIPTOR(\2), \3)"),
    (r"(TUMBLE|HOP)\((\w+), (\w+),", r"\1(TABLE \2, DESCRIPTOR(\3),"),
    # Its JSON format reads no timestamp from a number.
    (r"a\.expires\b", "TO_TIMESTAMP_LTZ(a.expires, 3)"),
    (r"\bdateTime\b", "`dateTime`"),
)


def in_flink_dialect(select: str) -> str:
    for pattern, replacement in _DIALECT:
        select = re.sub(pattern, replacement, select)
    return re.sub(r"split_part\((.*?), (\d+)\)", lambda call: f"split_index({call[1]}, {int(call[2]) - 1})", select)


class Flink(WarmJvm):
    name = "flink"

    def run(self, rig: Rig, job: Job, view: View) -> float:
        """Returns the seconds from handing the query over until its last results are committed."""
        connector = (
            f"'connector' = 'kafka', 'properties.bootstrap.servers' = '{rig.brokers}', 'format' = 'json', "
            f"'properties.group.id' = '{job.name}', 'properties.max.poll.records' = '5000', "
            "'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'"
        )
        script = rig.folder / "flink.sql"
        sources = _SOURCES.substitute(prefix=job.dataset.prefix, connector=connector)
        script.write_text(f"{sources};\n{in_flink_dialect(view.select)}")
        with self.awake(rig, flink_class_path, "FlinkHost", _HEAP_GB, {}):
            start_s = time.monotonic()
            self.tell(job.name, rig.brokers, job.output, script, view.key, rig.folder / "checkpoints")
            self.await_reply()
            return time.monotonic() - start_s
