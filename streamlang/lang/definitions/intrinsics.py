"""The functions that only kernels can call. `library.py` gives them their meaning."""

from typing import Any, NoReturn, TypeVar, overload

from ...errors import Error
from .tensors import Array, Matrix, Tensor

T = TypeVar("T")


def _outside(name: str) -> NoReturn:
    raise Error(f"sl.{name} works only inside a function decorated with @sl.kernel")


@overload
def scratch(element: type[T], length: int, /) -> Array[T]: ...
@overload
def scratch(element: type[T], rows: int, columns: int, /) -> Matrix[T]: ...
@overload
def scratch(element: type[T], a: int, b: int, c: int, /, *more: int) -> Tensor[T]: ...
@overload
def scratch(element: type[T], shape: tuple[int], /) -> Array[T]: ...
@overload
def scratch(element: type[T], shape: tuple[int, int], /) -> Matrix[T]: ...
@overload
def scratch(element: type[T], shape: tuple[int, ...], /) -> Tensor[T]: ...
def scratch(element: Any, /, *shape: Any) -> Any:
    """A private array of zeros."""
    _outside("scratch")


@overload
def parallel(count: int, /) -> range: ...
@overload
def parallel(start: int, stop: int, /) -> range: ...
def parallel(*bounds: int) -> range:
    """As `range`, with the promise that the loop's iterations are independent."""
    _outside("parallel")


def add_sat(a: int, b: int, /) -> int:
    """`a + b`, held within the range of the type."""
    _outside("add_sat")


def sub_sat(a: int, b: int, /) -> int:
    """`a - b`, held within the range of the type."""
    _outside("sub_sat")


def popcount(a: int, /) -> int:
    """The number of one bits, in the type of `a`."""
    _outside("popcount")


def clz(a: int, /) -> int:
    """The number of leading zero bits, in the type of `a`."""
    _outside("clz")


def fma(a: float, b: float, c: float, /) -> float:
    """`a * b + c`, rounded once."""
    _outside("fma")


def bitcast(type: type[T], value: float, /) -> T:
    """The same bits in another type of the same size. Only the prelude uses it."""
    _outside("bitcast")


def polynomial(x: float, coefficients: tuple[float, ...], /) -> float:
    """The constant term comes first. Only the prelude uses it."""
    _outside("polynomial")


def copy(array: T, /) -> T:
    """What `array.copy()` calls."""
    _outside("copy")
