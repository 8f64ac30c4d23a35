"""Source topics that lose records, gain partitions or are not keyed as declared."""

from confluent_kafka import Producer

from headrace.runtime.dataflow.hashing import slot_of
from tests.cluster.programs import COPY, COUNT, COUNT_BY_DECLARED_KEY
from tests.harness import eventually


def test_records_deleted_before_they_were_read_stop_the_worker_until_told_to_skip_them(deployment):
    file = deployment.topology(COPY)
    worker = deployment.start_worker(file, "--partitions", 1)
    deployment.send("Notes", {"text": "read"})
    deployment.records("Copies", 1, linger_s=0)
    assert worker.stop() == 0
    for text in ["lost"] * 7 + ["left"]:
        deployment.send("Notes", {"text": text})
    deployment.delete_before("Notes", 8)

    complaint = deployment.start_worker(file).complaint()
    assert f"7 records of {deployment.prefix}Notes partition 0 were deleted before they were read" in complaint
    assert "--skip-missing-input" in complaint
    assert len(deployment.all_records("Copies")) == 1

    worker = deployment.start_worker(file, "--skip-missing-input")
    assert deployment.rows("Copies", 2) == [{"text": "read"}, {"text": "left"}]
    assert "7 records" in worker.log


def test_records_deleted_under_a_running_worker_stop_it_too(deployment):
    worker = deployment.start_worker(deployment.topology(COPY), "--partitions", 1)
    deployment.send("Notes", {"text": "read"})
    deployment.records("Copies", 1, linger_s=0)
    # A committed reader can't pass an open transaction, and a frozen one fetches nothing once that has ended.
    with deployment.transaction():
        for _ in range(5):
            deployment.send("Notes", {"text": "lost"})
        worker.freeze()
        # By now the fetch that was in flight has been answered.
        assert len(deployment.records("Notes", 1, linger_s=1)) == 1
    deployment.delete_before("Notes", 4)
    worker.thaw()

    assert "3 records" in worker.complaint()


def test_partitions_added_to_a_source_are_read_from_their_start(deployment):
    worker = deployment.start_worker(deployment.topology(COUNT), "--partitions", 2)
    deployment.send("Visits", {"who": "ada"})
    deployment.records("Counts", 1, linger_s=0)
    before = len(deployment.partitions("Visits"))
    deployment.add_partitions("Visits", before + 2)
    for partition in (before, before + 1):
        deployment.send("Visits", {"who": "ada"}, partition=partition)

    assert [row["n"] for row in deployment.rows("Counts", 3)] == [1, 2, 3]
    assert worker.metric("headrace_dead_letters_total") == 0


def test_partitions_that_break_a_declared_key_are_refused_with_the_cure(deployment):
    worker = deployment.start_worker(deployment.topology(COUNT_BY_DECLARED_KEY), "--partitions", 2).wait_ready()
    deployment.add_partitions("Visits", 3)

    complaint = worker.complaint()
    assert "the 3 partitions" in complaint and "not a multiple of the 2 slots" in complaint
    assert "remove `key=`" in complaint


def test_a_declared_key_in_the_wrong_partition_stops_the_worker_with_the_cure(deployment):
    deployment.create_topic("Visits", 2)
    worker = deployment.start_worker(deployment.topology(COUNT_BY_DECLARED_KEY), "--partitions", 2)
    deployment.send("Visits", {"who": "ada"}, partition=slot_of("ada", 2))
    deployment.records("Counts", 1, linger_s=0)
    deployment.send("Visits", {"who": "ada"}, key="ada", partition=1 - slot_of("ada", 2))

    complaint = worker.complaint()
    assert "holds the key 'ada' at offset 0" in complaint and "partitioner=murmur2_random" in complaint
    assert len(deployment.all_records("Counts")) == 1


def test_lag_counts_what_waits_and_reads_zero_behind_markers_and_aborted_batches(deployment):
    deployment.create_topic("Visits")
    worker = deployment.start_worker(deployment.topology(COUNT), "--partitions", 2).wait_ready()
    for abort in (False, True):
        with deployment.transaction(abort=abort):
            for _ in range(4):
                deployment.send("Visits", {"who": "ada"})
            eventually(lambda: worker.metric("headrace_lag_records") == 4)
        eventually(lambda: worker.metric("headrace_lag_records") == 0)
        assert [row["n"] for row in deployment.rows("Counts", 4)] == [1, 2, 3, 4]
    assert deployment.ends("Visits") == {0: 10}


def test_a_source_that_is_made_anew_under_a_running_worker_is_never_read_from_the_old_offset(deployment):
    file, topic = deployment.topology(COPY), deployment.prefix + "Notes"
    for text in ("1", "2"):
        deployment.send("Notes", {"text": text})
    worker = deployment.start_worker(file, "--partitions", 1)
    deployment.records("Copies", 2, linger_s=0)
    # Frozen, it can't notice the moment at which the topic is missing or short.
    worker.freeze()
    deployment.admin.delete_topics([topic])[topic].result(60)
    eventually(lambda: topic not in deployment.admin.list_topics(timeout=30).topics)
    deployment.create_topic("Notes")
    deployment.producer = Producer(deployment.client)
    for text in ("11", "12", "13"):
        deployment.send("Notes", {"text": text})
    worker.thaw()

    assert "was deleted" in worker.complaint()
    deployment.start_worker(file, "--skip-missing-input")
    assert [row["text"] for row in deployment.rows("Copies", 5)] == ["1", "2", "11", "12", "13"]


def test_records_with_a_null_key_give_one_total_for_each_key(deployment):
    deployment.create_topic("Visits", 2)
    for partition in (0, 1):
        deployment.send("Visits", {"who": "ada"}, partition=partition)
        deployment.send("Visits", {"who": None}, partition=partition)
        deployment.send("Visits", {"who": None}, partition=partition, key="someone")
    deployment.start_worker(deployment.topology(COUNT_BY_DECLARED_KEY), "--partitions", 2)

    rows = deployment.rows("Counts", 6)
    assert [[row["n"] for row in rows if row["who"] == who] for who in ("ada", None)] == [[1, 2], [1, 2, 3, 4]]
