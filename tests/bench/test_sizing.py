from bench.report import SIZING_PAGE, with_tables
from bench.report.sizing import SIZING_TABLES, Case, Costs, reckon
from bench.results import RESULTS, Results


def test_a_deployment_is_reckoned_as_by_hand():
    steps = reckon(
        Case("", 100_000_000, "", ""), Costs(worker_us_per_event=16, redis_us_per_change=2.2, bytes_per_user=200)
    )
    # Redis needs 5 primaries for its CPU and 3 for its memory, and 5 does not divide 36.
    assert list(steps.values()) == ["16.0", "32", "14.6 GB", "36", "144", "1,000,000", "2.2", "20.00 GB", "6"]


def test_the_page_is_that_of_the_results_file():
    page = SIZING_PAGE.read_text()
    assert with_tables(page, Results.load(RESULTS), SIZING_TABLES) == page, "run `python -m bench report`"
    assert with_tables(page, Results(), SIZING_TABLES) != page
