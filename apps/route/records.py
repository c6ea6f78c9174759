"""Addresses and routes, as kernels see them and as NumPy holds them."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

Bytes = sl.Array[sl.u8]
Records: TypeAlias = NDArray[np.void]

MISS = -1
NO_ADDRESS = 0  # in place of an IP version


@sl.record
class Address:
    """The bits start at the top of `high`, so that one trie builder serves both versions."""

    high: sl.u64
    low: sl.u64
    version: sl.u8


@sl.record
class Prefix:
    high: sl.u64
    low: sl.u64
    version: sl.u8
    length: sl.u8


@sl.record
class Route:
    """A prefix, and where its next hop lies in some text."""

    high: sl.u64
    low: sl.u64
    version: sl.u8
    length: sl.u8
    hop_start: sl.i32
    hop_end: sl.i32


ADDRESS = np.dtype([("high", "u8"), ("low", "u8"), ("version", "u1")])
PREFIX = np.dtype([*ADDRESS.descr, ("length", "u1")])
ROUTE = np.dtype([*PREFIX.descr, ("hop_start", "i4"), ("hop_end", "i4")])


@cache
def on_host(program: Callable[..., Any]) -> Callable[..., Any]:
    """Reading, building and printing run natively, whichever backend does the lookups."""
    return sl.compile(program, nodes=1)
