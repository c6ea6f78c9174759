"""The functions that only kernels can call. `library.py` gives them their meaning."""

from typing import Any, NoReturn, TypeVar, overload

from ..errors import Error
from .annotations import Array, Matrix, Tensor

T = TypeVar("T")


def _outside(name: str) -> NoReturn:
    raise Error(f"sl.{name} works only inside a function decorated with @sl.kernel")


@overload
def scratch(element: type[T], length: int, /) -> Array[T]: ...
@overload
def scratch(element: type[T], rows: int, columns: int, /) -> Matrix[T]: ...
@overload
def scratch(element: type[T], a: int, b: int, c: int, /, *more: int) -> Tensor[T]: ...
def scratch(element: Any, /, *shape: int) -> Any:
    """A private array of zeros."""
    _outside("scratch")


def parallel(count: int, /) -> range:
    """As `range(count)`, with the promise that the loop's iterations are independent."""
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
