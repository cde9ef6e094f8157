"""Settings that every test shares."""

import gc

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

pytest.register_assert_rewrite("promises", "subjects")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Otherwise the garbage collector walks through thousands of tests, again and again."""
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """The tests' matrices are so small that more threads only get in each other's way."""
    with threadpool_limits(1):
        yield
