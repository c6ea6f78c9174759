import os
import signal

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests, and the processes that they start, never touch the user's own cache."""
    os.environ["STREAMLANG_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell's background job ignores it, and the tests that send it would then never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
