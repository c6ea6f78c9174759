"""All use of NVIDIA's driver: the cards, and their code, memory and streams.

Nothing here knows of tasks. A card and its streams may be used only inside `borrowed_card`.
"""

import contextlib
import importlib
import os
import queue
import threading
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

import numpy as np

from streamlang.errors import Error
from streamlang.runtime.columns import NDArray

from .abi import ENTRY

_OLDEST = (7, 5)  # compute capability
_FREE_PART = 0.8  # of a card's free memory, that its streams may ask for between them
_STREAMS = 2
_MOST_MODULES = 256
_finding = threading.Lock()


class NoCard(Error):
    def __init__(self, reason: str) -> None:
        super().__init__(f"the cuda backend has no GPU to run on: {reason}")


class OutOfMemory(Error):
    pass


def bindings() -> Any:
    try:
        return importlib.import_module("cuda.bindings.driver")
    except ImportError:
        raise NoCard("its extra is missing; pip install 'streamlang[cuda]'") from None


def _check(name: str, status: Any) -> None:
    if status.name != "CUDA_SUCCESS":
        kind = OutOfMemory if status.name == "CUDA_ERROR_OUT_OF_MEMORY" else Error
        raise kind(f"the GPU's driver answered {name} with {status.name}")


def _call(name: str, *arguments: object) -> Any:
    """The bindings give a status and then the results."""
    status, *results = getattr(bindings(), name)(*arguments)
    _check(name, status)
    return results[0] if len(results) == 1 else results


class Stream:
    """A queue of work on a card, with one block of memory that grows as it is asked to."""

    def __init__(self, card: "Card") -> None:
        self.card = card
        self._handle = _call(
            "cuStreamCreate", int(bindings().CUstream_flags.CU_STREAM_NON_BLOCKING)
        )
        self._address = self.size = 0

    def memory(self, size: int) -> int:
        """The address of that many bytes. Freeing waits for the whole card, so it is rare."""
        if size > self.size:
            if self.size:
                self.size = 0
                _call("cuMemFree", self._address)
            size += size // 8  # so that a slightly larger batch fits too
            self._address, self.size = int(_call("cuMemAlloc", size)), size
        return self._address

    def upload(self, address: int, array: NDArray) -> None:
        """The array is not pinned, so the driver has taken a copy by the time that this returns."""
        if array.nbytes:
            packed = np.ascontiguousarray(array)
            _call("cuMemcpyHtoDAsync", address, packed.ctypes.data, packed.nbytes, self._handle)

    def download(self, address: int, count: int, dtype: np.dtype[Any]) -> NDArray:
        array = np.empty(count, dtype)
        if count:
            _call("cuMemcpyDtoHAsync", array.ctypes.data, address, array.nbytes, self._handle)
            self.wait()
        return array

    def launch(self, kernel: object, blocks: int, threads: int, shared: int, control: int) -> None:
        argument = np.array([control], np.uint64)
        pointers = np.array([argument.ctypes.data], np.uint64)
        shape = blocks, 1, 1, threads, 1, 1
        _call("cuLaunchKernel", kernel, *shape, shared, self._handle, pointers.ctypes.data, 0)

    def is_busy(self) -> bool:
        (status,) = bindings().cuStreamQuery(self._handle)
        if status.name == "CUDA_ERROR_NOT_READY":
            return True
        _check("cuStreamQuery", status)
        return False

    def wait(self) -> None:
        _call("cuStreamSynchronize", self._handle)


class Card:
    def __init__(self, number: int) -> None:
        self._device = _call("cuDeviceGet", number)
        self.name: str = _call("cuDeviceGetName", 256, self._device).split(b"\0")[0].decode()
        self.capability = tuple(self._has(f"COMPUTE_CAPABILITY_{x}") for x in ("MAJOR", "MINOR"))
        self.multiprocessors = self._has("MULTIPROCESSOR_COUNT")
        self.shared_bytes = self._has("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR")
        self.block_shared_bytes = self._has("MAX_SHARED_MEMORY_PER_BLOCK")
        self._context: object = None
        self._modules: dict[bytes, tuple[object, object]] = {}

    @cached_property
    def streams(self) -> list[Stream]:
        return [Stream(self) for _ in range(_STREAMS)]

    @cached_property
    def aside(self) -> Stream:
        """For what must not wait behind a kernel."""
        return Stream(self)

    def _has(self, name: str) -> int:
        attribute = getattr(bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(_call("cuDeviceGetAttribute", attribute, self._device))

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        """The primary context is the one that other libraries in the process use too."""
        if self._context is None:
            self._context = _call("cuDevicePrimaryCtxRetain", self._device)
        _call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            bindings().cuCtxPopCurrent()

    def room(self) -> int:
        """The bytes that one stream may have."""
        free, _ = _call("cuMemGetInfo")
        return int((free + sum(x.size for x in self.streams)) * _FREE_PART) // _STREAMS

    def kernel(self, ptx: bytes) -> object:
        if ptx not in self._modules and len(self._modules) >= _MOST_MODULES:
            _call("cuModuleUnload", self._modules.pop(next(iter(self._modules)))[0])
        if ptx not in self._modules:
            module = _call("cuModuleLoadData", ptx + b"\0")
            self._modules[ptx] = module, _call("cuModuleGetFunction", module, ENTRY.encode())
        self._modules[ptx] = self._modules.pop(ptx)  # the one unused for longest is first
        return self._modules[ptx][1]

    def resident_blocks(self, kernel: object, threads: int, shared: int) -> int:
        """How many blocks one multiprocessor can hold at once."""
        name = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
        return max(1, int(_call(name, kernel, threads, shared)))


def cards() -> list[Card]:
    with _finding:
        return _found(os.getpid())[0]


@cache
def _found(process: int) -> tuple[list[Card], queue.LifoQueue[Card]]:
    """The usable cards, and the idle ones. A forked child cannot use its parent's."""
    try:
        (status,) = bindings().cuInit(0)
    except RuntimeError:
        raise NoCard("NVIDIA's driver is not installed") from None
    if status.name != "CUDA_SUCCESS":
        raise NoCard(f"NVIDIA's driver answered {status.name}")
    every = map(Card, range(_call("cuDeviceGetCount")))
    usable = [card for card in every if card.capability >= _OLDEST]
    if not usable:
        raise NoCard("it needs compute capability {}.{} or later".format(*_OLDEST))
    idle = queue.LifoQueue[Card]()
    for card in reversed(usable):
        idle.put(card)
    return usable, idle


@contextlib.contextmanager
def borrowed_card() -> Iterator[Card]:
    """Waits for a card that no other thread is using."""
    with _finding:
        _, idle = _found(os.getpid())
    card = idle.get()
    try:
        with card.current():
            yield card
    finally:
        idle.put(card)
