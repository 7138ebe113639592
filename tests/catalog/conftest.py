import pytest

from reliability.catalog import savings
from tests.control.conftest import advance, agent, with_scope  # noqa: F401


@pytest.fixture(autouse=True)
def _no_counts_left_by_other_tests():
    """Their projects were rolled back, and SQLite gives the ids out again."""
    savings._waiting.clear()
