"""The hardware and the versions behind a set of figures."""

import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

from redis import Redis

from bench.peers.install import FLINK_VERSION, QUIX_VERSION, STREAMS_VERSION
from bench.rig import Rig
from stack.programs import find


def describe(rig: Rig) -> dict[str, str]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    java = subprocess.run([find("java"), "--version"], capture_output=True, text=True, check=True).stdout.split()[1]
    with Redis.from_url(rig.redis_url) as redis:
        redis_version = redis.info("server")["redis_version"]
    return {
        "Hardware": f"{models[0]}, {os.cpu_count()} cores, {memory_gb:.0f} GB",
        "Python": platform.python_version(),
        "confluent-kafka": version("confluent-kafka"),
        "Quix Streams": QUIX_VERSION,
        "Kafka Streams": STREAMS_VERSION,
        "Flink": FLINK_VERSION,
        "Java": java,
        "Redis": redis_version,
    }
