"""Finds the cluster that a user names. Executables share one connection to each."""

import atexit
import json
import os
import threading
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import distributed

from streamlang.errors import InputError

from .cluster import Cluster

CONNECT_SECONDS = 5.0

_lock = threading.Lock()
_own_clients: dict[tuple[int, str], Any] = {}  # by process, as a fork leaves their threads behind
_clusters = WeakValueDictionary[str, Cluster]()


def existing_cluster(scheduler: Any) -> Cluster | None:
    """`scheduler` is a client, an address or a scheduler file; or None, for the current client."""
    with _lock:
        client = _current_client() if scheduler is None else _client_for(scheduler)
        if client is None:
            return None
        if client.asynchronous:
            raise InputError("an asynchronous Dask client cannot be used: give its address instead")
        if client.status != "running":
            raise InputError("the Dask client is not connected to a scheduler")
        return _clusters.setdefault(client.id, Cluster(client))


def _current_client() -> Any:
    try:
        return distributed.Client.current()
    except ValueError:
        return None


def _client_for(scheduler: Any) -> Any:
    if isinstance(scheduler, distributed.Client):
        return scheduler
    if not isinstance(scheduler, str | os.PathLike):
        raise InputError(f"a scheduler is an address, a file or a Dask Client, not {scheduler!r}")
    address = _address(os.fspath(scheduler))
    key = os.getpid(), address
    if key not in _own_clients or _own_clients[key].status != "running":
        _own_clients[key] = _connect(address)
        atexit.register(_close, key)
    return _own_clients[key]


def _address(text: str) -> str:
    if text.endswith(".json") or os.path.isfile(text):
        try:
            return str(json.loads(Path(text).read_bytes())["address"])
        except OSError as error:
            raise InputError(f"{text}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{text}: this is not a Dask scheduler file") from None
    host, _, port = text.rpartition("://")[2].rpartition(":")
    if not text.startswith("inproc://") and not (host and port.isdecimal() and int(port) < 1 << 16):
        raise InputError(f"'{text}' is not a scheduler's address, such as tcp://10.0.0.5:8786")
    return text


def _connect(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        problem = f"no Dask scheduler answers at {address} within {CONNECT_SECONDS:g} seconds"
        raise InputError(f"{problem}: check the address, and that it is running") from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot connect to {address}: {error}") from None


def _close(key: tuple[int, str]) -> None:
    if key[0] == os.getpid():
        _own_clients[key].close()
