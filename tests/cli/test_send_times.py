from unittest import mock

from tests.cli.commands import headrace


def test_dates_in_the_arguments_follow_the_zone_and_the_order(tmp_path):
    (file := tmp_path / "t.sql").write_text("CREATE SOURCE S WITH (type='kafka') (at timestamp, day date);")
    row = '{"at": "2026-03-14 10:30:00", "day": "02/01/1970"}'
    flags = ["--zone", "Europe/Oslo", "--date-order", "dmy", "--brokers", "unused"]
    with mock.patch("headrace.cli.send.Topics"), mock.patch("headrace.cli.send._Outbox") as outbox:
        outcome = headrace("send", file, "S", row, *flags)
    assert outcome.status == 0, outcome.err
    assert [tuple(row) for row in outbox().send.call_args.args[0].rows] == [(1773480600_000_000, 1)]
