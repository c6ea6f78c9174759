import pytest


@pytest.fixture(scope="package", autouse=True)
def no_cluster_is_left():
    """The cluster's threads would disturb the tests that fork, or that trace memory."""
    yield
    from streamlang.backends.dask.local import stop_local_cluster

    stop_local_cluster()
