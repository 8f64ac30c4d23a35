import pytest

from tests.harness import Deployment


@pytest.fixture(scope="module")
def cluster(brokers, redis_url, tmp_path_factory):
    """One deployment for a whole file, whose tests look at different sides of a single run."""
    with Deployment(brokers, redis_url, tmp_path_factory.mktemp("cluster")) as deployment:
        yield deployment
