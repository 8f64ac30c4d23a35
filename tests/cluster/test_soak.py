"""Apps side by side under one fault after another, on three brokers and on one. Run it with `-s` to watch.

SOAK_FAULTS (500) says how many faults each of the two runs has, and SOAK_MINUTES ends a run sooner. SOAK_SEED repeats
each app's order of faults, and SOAK_LOGS names the folder that keeps the logs.
"""

import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, redirect_stdout
from functools import partial
from pathlib import Path

import pytest

from stack.kafka import Kafka
from stack.kafka_cluster import KafkaCluster
from stack.redis import Redis
from stack.redis_groups import RedisCluster
from tests.cluster import broker_faults, failovers, faults
from tests.cluster.proxy import LossyProxy
from tests.cluster.rig import rigged
from tests.cluster.tally import Tally, deck
from tests.harness import ROOT

_ROUND = 50
# They are spread over the run, so that a short one meets every kind too.
_MOST_BROKER_FAULTS = 30
# Each fault asks for bursts of its own too. Commits are what the soak spends its time on.
_BURST_PAUSE_S = 5
_BURST_TAKES_S = 0.4

# Each fault, and how many of it are in a deck. Starting a process is what makes one dear.
WORKER_FAULTS = {
    "kill a worker": (2, faults.kill_a_worker),
    "kill every worker": (1, faults.kill_every_worker),
    "freeze a worker past its session": (2, faults.freeze_a_worker),
    "replace a worker in good order": (1, faults.replace_a_worker),
    "fence a worker's producer": (8, faults.fence_a_producer),
}


def three_brokers(held, keep_log):
    """The address of the brokers that all apps share, and what can go wrong with them."""
    cluster = held.enter_context(KafkaCluster())
    for broker in cluster.brokers.values():
        keep_log(broker)
    return cluster.address, {
        "kill a leader": (2, partial(broker_faults.kill_a_leader, cluster)),
        "kill a group's coordinator": (1, partial(broker_faults.kill_a_coordinator, cluster)),
        "freeze a leader": (3, partial(broker_faults.freeze_a_leader, cluster)),
        "restart each broker in turn": (1, partial(broker_faults.restart_each_broker, cluster)),
        "kill every broker": (1, partial(broker_faults.kill_every_broker, cluster)),
    }


def one_broker(held, keep_log):
    broker = held.enter_context(Kafka())
    keep_log(broker)
    return broker.address, {
        "kill the only broker": (1, partial(broker_faults.kill_the_only_broker, broker)),
        "freeze the only broker": (5, partial(broker_faults.freeze_the_only_broker, broker)),
    }


def on_one_redis(held, keep_log):
    """The URL of a Redis for one app, and what can go wrong with it."""
    server = held.enter_context(Redis(settings={"enable-debug-command": "local"}))
    keep_log(server)
    proxy = held.enter_context(LossyProxy(server.port))
    return f"{proxy.url}?socket_timeout=1", {
        "restart Redis, empty": (5, partial(faults.restart_redis, server=server)),
        "freeze Redis": (4, partial(faults.freeze_redis, server=server)),
        "flush Redis": (4, faults.flush_redis),
        "flush Redis and kill a worker": (1, faults.kill_a_worker_as_redis_is_flushed),
        "evict a slot": (5, faults.evict_a_slot),
        "roll Redis back": (7, faults.roll_redis_back),
        "fill Redis": (7, faults.fill_redis),
        "hang up on Redis's reply": (7, partial(faults.lose_a_reply, proxy=proxy, hang_up=True)),
        "swallow Redis's reply": (4, partial(faults.lose_a_reply, proxy=proxy, hang_up=False)),
    }


def on_a_redis_cluster(held, keep_log):
    cluster = held.enter_context(RedisCluster())
    for node in cluster.nodes:
        keep_log(node)
    return cluster.url, {
        "kill a shard's primary": (3, partial(failovers.kill_a_primary, group=cluster)),
        "fail over to a stale replica": (3, partial(failovers.kill_a_primary, group=cluster, behind=True)),
        "hand a shard over": (6, partial(failovers.hand_over, group=cluster)),
        "move a slot to another shard": (8, partial(failovers.reshard, cluster=cluster)),
        "flush a shard": (6, partial(failovers.flush_a_shard, cluster=cluster)),
        "fill a shard": (8, partial(failovers.fill_a_shard, cluster=cluster)),
    }


def afflict_an_app(rig, cards, tally):
    while tally.wants_more():
        name, fault = next(cards)
        # The blow falls at any point of this burst's way through the stages.
        rig.payments.hurry()
        time.sleep(random.random() * _BURST_TAKES_S)
        with tally.counting(name, rig.deployment.name):
            fault(rig)
            rig.wait_for_output()


def afflict_the_brokers(rigs, cards, tally, faults_between):
    while tally.wait_for(faults_between):
        name, fault = next(cards)
        with tally.counting(name, "brokers"):
            fault(rigs)
            for rig in rigs:
                rig.wait_for_output()


def run_round(apps, broker_cards, tally, faults_between):
    rigs = [rig for rig, _ in apps]
    with ExitStack() as loads, ThreadPoolExecutor(len(apps) + 1) as threads:
        for rig in rigs:
            loads.enter_context(rig.under_load())
        lanes = [threads.submit(afflict_an_app, rig, cards, tally) for rig, cards in apps]
        lanes.append(threads.submit(afflict_the_brokers, rigs, broker_cards, tally, faults_between))
        for lane in lanes:
            lane.result()


@pytest.mark.soak
@pytest.mark.parametrize("kafka", [three_brokers, one_broker])
def test_nothing_is_lost_or_repeated_under_any_run_of_faults(kafka):
    seed = int(os.environ.get("SOAK_SEED") or random.randrange(10**6))
    wanted = int(os.environ.get("SOAK_FAULTS", "500"))
    limit_s = 60 * float(os.environ.get("SOAK_MINUTES", "inf"))
    logs = Path(os.environ.get("SOAK_LOGS") or ROOT / "target" / "soak" / time.strftime("%Y%m%d-%H%M%S"))
    logs.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        tally = held.enter_context(Tally(logs / "faults.log", limit_s))
        tally.say(f"SOAK_SEED={seed} SOAK_LOGS={logs}")
        # A deployment ends by printing its workers' logs, which are in the folder already.
        held.enter_context(redirect_stdout(None))

        def keep_log(server):
            held.callback(shutil.copy, server.log, logs / f"{server.name}-{server.port}.log")

        brokers, kafka_faults = kafka(held, keep_log)
        apps = []
        for number, storage in enumerate([on_one_redis, on_one_redis, on_a_redis_cluster], seed):
            url, own_faults = storage(held, keep_log)
            rig = held.enter_context(rigged(brokers, url, logs, number, size=2, pause_s=_BURST_PAUSE_S))
            apps.append((rig, deck(WORKER_FAULTS | own_faults, number)))
        broker_cards = deck(kafka_faults, seed)

        while (done := tally.counts.total()) < wanted and tally.has_time():
            tally.goal = min(wanted, done + _ROUND)
            run_round(apps, broker_cards, tally, wanted // _MOST_BROKER_FAULTS)
            tally.say(f"checked after {tally.counts.total()} faults: {_checked(apps)}")
        for rig, _ in apps:
            rig.finish()
        tally.say(f"no row lost or repeated: {_checked(apps)}")


def _checked(apps):
    audits = [rig.audit for rig, _ in apps]
    return ", ".join(f"{sum(one.checked[topic] for one in audits):,} {topic}" for topic in audits[0].checked)
