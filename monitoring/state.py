"""The second dashboard: state, the cache in front of it, and recovery."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from monitoring.panels import board, chart, increase, rate, series, total, with_rows


def build() -> Dashboard:
    hits, misses = rate("headrace_cache_hits_total"), rate("headrace_cache_misses_total")
    state = [
        chart(
            "State in Redis",
            "If it never levels off, `headrace explain` names the state that grows without bound.",
            "bytes",
            {"{{topology}}": total("headrace_state_bytes")},
        ),
        chart(
            "Entries by slot",
            "Slots should be about even, but for one that runs a single-task stage.",
            "short",
            {"{{topology}} slot {{slot}}": total("headrace_state_entries", "topology, slot")},
        ),
        chart(
            "Held rows",
            "Rows that are read and wait for their turn in event time.",
            "short",
            {"{{topology}}": total("headrace_held_rows")},
        ),
    ]
    cache = [
        chart(
            "Cache hit ratio",
            "It dips when slots move. If it stays low with a full cache, raise `--cache-mb`.",
            "percentunit",
            {"{{topology}}": f"{hits} / ({hits} + {misses})"},
        ),
        chart(
            "Cache size",
            "It levels off at `--cache-mb` for each process.",
            "bytes",
            {"{{topology}} {{instance}}": total("headrace_cache_bytes", "topology, instance")},
        ),
        chart(
            "Memory",
            "Resident memory of each worker's processes.",
            "bytes",
            {"{{topology}} {{instance}}": total("process_resident_memory_bytes", "topology, instance")},
        ),
    ]
    recovery = [
        chart(
            "Slots by worker",
            "A worker with none is a spare.",
            "short",
            {"{{topology}} {{instance}}": total("headrace_slot_owned", "topology, instance")},
        ),
        chart(
            "Processes by phase",
            "`paused` means waiting out an outage of Kafka, Redis or another service.",
            "short",
            {"{{phase}}": total("headrace_processes", "phase")},
        ),
        chart(
            "Restore progress",
            "The slot that is furthest behind. 100% when all are running.",
            "percentunit",
            {"{{topology}}": f"min by (topology) ({series('headrace_restore_progress_ratio')})"},
        ),
        chart(
            "Rebalances",
            "Times that a worker gained or lost slots.",
            "short",
            {"{{topology}}": increase("headrace_rebalances_total")},
        ),
        chart(
            "Recoveries and rebuilds",
            "A recovery does uncommitted work again. A rebuild refills Redis from the changelog.",
            "short",
            {
                "{{topology}} recoveries": increase("headrace_recoveries_total"),
                "{{topology}} rebuilds": increase("headrace_rebuilds_total"),
            },
        ),
        chart("Commits", "Kafka transactions a second.", "cps", {"{{topology}}": rate("headrace_commits_total")}),
    ]
    return with_rows(
        board("headrace-state", "Headrace state and recovery", "How large state is, and how slots move and restore."),
        {"State": state, "Cache": cache, "Ownership and recovery": recovery},
    )
