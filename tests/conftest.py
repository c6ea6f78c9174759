import gc
import os
import signal
import sys

import pytest

# Compiling makes small objects by the million, and looking for cycles among them at Python's usual
# pace takes an eighth of the suite's time.
gc.set_threshold(50_000, 10, 20)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="add the slow tests, and many more seeds")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only with --all, or when it is named")
    # What trials choose depends on the machine's load. The tests of tuning turn them on.
    os.environ.setdefault("STREAMLANG_TUNING", "off")
    if config.getoption("all"):
        os.environ.setdefault("STREAMLANG_PASSES", "verify")


def pytest_collection_modifyitems(config, items):
    if not (config.getoption("all") or any("::" in arg for arg in config.args)):
        slow = [item for item in items if item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests, and the processes that they start, never touch the user's own cache."""
    own = tmp_path_factory.getbasetemp()
    of_this_run = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own  # workers share one
    os.environ["STREAMLANG_CACHE_DIR"] = str(of_this_run / "cache")


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell's background job ignores it, and the tests that send it would then never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module", autouse=True)
def no_cluster_is_left():
    """The cluster's threads would disturb the tests that fork, or that trace memory."""
    yield
    if local := sys.modules.get("streamlang.backends.dask.local"):
        local.stop_local_cluster()
