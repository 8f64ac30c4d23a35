"""Every fault, in a random order. SOAK_MINUTES says for how long, and SOAK_SEED repeats an order."""

import os
import random
import time
from functools import partial

import pytest

from stack.kafka import Kafka
from stack.redis import Redis
from tests.cluster import faults
from tests.cluster.proxy import LossyProxy
from tests.cluster.rig import rigged


@pytest.mark.soak
def test_nothing_is_lost_or_repeated_under_any_run_of_faults(tmp_path):
    seed = int(os.environ.get("SOAK_SEED") or random.randrange(10**6))
    print(f"SOAK_SEED={seed}")
    dice = random.Random(seed)
    with (
        Kafka() as broker,
        Redis(settings={"enable-debug-command": "local"}) as server,
        LossyProxy(server.port) as proxy,
        rigged(broker.address, proxy.url, tmp_path, seed) as rig,
    ):
        choices = {
            "kill a worker": faults.kill_a_worker,
            "freeze a worker": faults.freeze_a_worker,
            "scale down and up": faults.scale_down_and_up,
            "stop the broker": partial(faults.restart_the_broker, broker=broker, kill=False),
            "kill the broker": partial(faults.restart_the_broker, broker=broker, kill=True),
            "restart Redis": partial(faults.restart_redis, server=server),
            "flush Redis": faults.flush_redis,
            "roll Redis back": faults.roll_redis_back,
            "fill Redis": faults.fill_redis,
            "hang up on a reply": partial(faults.lose_a_reply, proxy=proxy, hang_up=True),
            "swallow a reply": partial(faults.lose_a_reply, proxy=proxy, hang_up=False),
        }
        deadline = time.monotonic() + 60 * float(os.environ.get("SOAK_MINUTES", "15"))
        while time.monotonic() < deadline:
            with rig.under_load():
                for name in dice.sample(sorted(choices), len(choices)):
                    time.sleep(dice.random())
                    print(name, flush=True)
                    choices[name](rig)
                    # A second blow, while the first is still being mended.
                    if dice.random() < 0.25:
                        rig.replace_a_worker()
                    rig.wait_until_shared(rig.workers)
                    rig.wait_for_commits(1)
