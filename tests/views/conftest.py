import pytest

from headrace.operators.structures import sorted as trees
from headrace.operators.views import changes, joins, runs, sides
from tests.views.changes import create_tables
from tests.views.rig import oracle


@pytest.fixture(scope="module")
def database():
    with oracle() as connection:
        # For so few rows, optimizing takes longer than it saves.
        connection.execute("PRAGMA disable_optimizer")
        create_tables(connection)
        yield connection


@pytest.fixture
def small_pages(monkeypatch):
    """So that a few rows make deep trees."""
    monkeypatch.setattr(trees, "PAGE_ITEMS", 4)
    monkeypatch.setattr(sides, "PAGE_ITEMS", 4)
    monkeypatch.setattr(runs, "_RUN_ROWS", 3)
    monkeypatch.setattr(sides, "_INLINE_ROWS", 2)


@pytest.fixture
def small_parts(monkeypatch, small_pages):
    """So that a few rows make a step run in parts."""
    monkeypatch.setattr(changes, "PART_ROWS", 2)
    monkeypatch.setattr(joins, "_PROBED_TOGETHER", 2)
