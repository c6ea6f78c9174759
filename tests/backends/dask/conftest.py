import pytest
from waiting import PATIENCE


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """On a busy machine, a scheduler that is there may be slow to answer."""
    from streamlang.backends.dask import connections

    monkeypatch.setattr(connections, "CONNECT_SECONDS", PATIENCE)
    yield
    for client in connections._own_clients.values():  # or it would try as long to reconnect
        client.close()
