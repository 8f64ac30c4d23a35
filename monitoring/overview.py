"""The first dashboard: is it healthy, is it keeping up, what is slow."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from monitoring.panels import board, chart, figure, increase, quantiles, rate, series, total, with_rows


def build() -> Dashboard:
    healthy = [
        figure("Workers up", "Endpoints that Prometheus could scrape.", f"sum({series('up')})"),
        figure(
            "Not ready",
            "Processes that are out of the group, restoring, paused or stalled.",
            f"sum({series('headrace_processes_unready')})",
            alarm="red",
        ),
        figure(
            "Slots with no owner",
            "A slot with no owner holds up every stage that it sends to.",
            f"sum(1 - max by (topology, slot) ({series('headrace_slot_owned')}))",
            alarm="red",
        ),
        figure("Lag", "Records that wait in source and shuffle topics.", f"sum({series('headrace_lag_records')})"),
        figure(
            "Dead letters",
            "In the dashboard's time range. They are kept in the topic NAME.dead-letters.",
            f"sum(increase({series('headrace_dead_letters_total')}[$__range]))",
            alarm="orange",
        ),
        figure(
            "Late events",
            "In the dashboard's time range. While there are any, results can depend on timing.",
            f"sum(increase({series('headrace_late_events_total')}[$__range]))",
            alarm="orange",
        ),
    ]
    keeping_up = [
        chart(
            "Events in",
            "Committed events a second, by source stream.",
            "cps",
            {"{{topology}} {{stream}}": rate("headrace_events_in_total", "topology, stream")},
        ),
        chart(
            "Events out",
            "Committed rows a second, by sink stream.",
            "cps",
            {"{{topology}} {{stream}}": rate("headrace_events_out_total", "topology, stream")},
        ),
        chart(
            "Lag by topic",
            "A line that keeps rising means too few processes, or a hot key.",
            "short",
            {"{{topic}}": total("headrace_input_lag_records", "topology, topic")},
        ),
        chart(
            "Event-time delay",
            "How far the slowest slot's clock is behind the wall clock. It includes `lateness`.",
            "s",
            {"{{topology}}": f"max by (topology) ({series('headrace_event_time_delay_seconds')})"},
        ),
        chart(
            "Who holds time",
            "Partitions that rows or clocks wait for, by topic. Look here when the delay climbs.",
            "short",
            {"{{topic}}": total("headrace_inputs_holding_time", "topology, topic")},
        ),
        chart(
            "End-to-end latency",
            "From the event time of a commit's oldest result to the end of that commit.",
            "s",
            quantiles("headrace_end_to_end_latency_seconds"),
        ),
    ]
    slow = [
        chart(
            "CPU by process",
            "A process near 100% has used up its core: add processes or workers.",
            "percentunit",
            {"{{topology}} {{instance}} {{process}}": rate("process_cpu_seconds_total", "topology, instance, process")},
        ),
        chart(
            "Commit latency",
            "The time that a commit takes. When it is high and CPU is not, look at the brokers.",
            "s",
            quantiles("headrace_commit_latency_seconds"),
        ),
        chart("Redis latency", "The time of a call to Redis.", "s", quantiles("headrace_redis_latency_seconds")),
        chart(
            "Rows into each query",
            "Where the work is.",
            "cps",
            {"{{topology}} {{query}}": rate("headrace_query_rows_in_total", "topology, query")},
        ),
        chart(
            "Rows out of each query",
            "Far more out than in means a join or a pattern that multiplies rows.",
            "cps",
            {"{{topology}} {{query}}": rate("headrace_query_rows_out_total", "topology, query")},
        ),
        chart(
            "Lag by slot",
            "One slot far above the rest has a hot key, or runs a single-task stage.",
            "short",
            {"{{topology}} slot {{slot}}": total("headrace_input_lag_records", "topology, slot")},
        ),
    ]
    bad_records = [
        chart(
            "Dead letters by cause",
            "The console shows the latest ones, each with its error.",
            "short",
            {"{{topology}} {{cause}}": increase("headrace_dead_letter_causes_total", "topology, cause")},
        ).span(12),
        chart(
            "Late events",
            "Events behind the clock. Raise the source's `lateness` to have them sorted in.",
            "short",
            {"{{topology}}": increase("headrace_late_events_total")},
        ).span(12),
    ]
    return with_rows(
        board("headrace-overview", "Headrace overview", "Is it healthy, is it keeping up, and what is slow?"),
        {
            "Is it healthy?": healthy,
            "Is it keeping up?": keeping_up,
            "What is slow?": slow,
            "Bad and late records": bad_records,
        },
    )
