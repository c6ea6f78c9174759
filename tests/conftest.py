import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests, and the processes that they start, never touch the user's own cache."""
    os.environ["STREAMLANG_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
