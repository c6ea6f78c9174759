"""The array types that users write in annotations."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar, overload

T = TypeVar("T", covariant=True)

if TYPE_CHECKING:
    # Outside a kernel, bytes, lists and NumPy arrays stand for these types, so each is a protocol
    # that asks only for what those have. Type checkers do not demand the members of a base that
    # is no protocol, and such a base holds the rest of what a kernel may do.

    class _InKernels(Generic[T]):
        @property
        def shape(self) -> tuple[int, ...]: ...
        def __getitem__(self, index: Any, /) -> Any: ...
        def __setitem__(self, index: Any, value: T, /) -> None: ...  # type: ignore[misc]
        def __eq__(self, other: object, /) -> bool: ...
        def copy(self) -> Self: ...

    class _ArrayInKernels(_InKernels[T]):
        @property
        def shape(self) -> tuple[int]: ...
        def __setitem__(self, index: int | slice, value: T, /) -> None: ...  # type: ignore[misc]

    class _MatrixInKernels(_InKernels[T]):
        @property
        def shape(self) -> tuple[int, int]: ...
        @overload
        def __getitem__(self, index: int | tuple[int, slice], /) -> "Array[T]": ...
        @overload
        def __getitem__(self, index: tuple[int, int], /) -> T: ...
        @overload
        def __getitem__(self, index: slice | tuple[slice, slice], /) -> "Matrix[T]": ...
        def __getitem__(self, index: Any, /) -> Any: ...

    class Tensor(_InKernels[T], Protocol[T]):  # type: ignore[misc]
        def __len__(self) -> int: ...
        def __iter__(self) -> Iterator[Any]: ...

    class Array(_ArrayInKernels[T], Protocol[T]):  # type: ignore[misc]
        def __len__(self) -> int: ...
        def __iter__(self) -> Iterator[T | Any]: ...  # NumPy's integers are not `int`s
        @overload
        def __getitem__(self, index: int, /) -> T: ...
        @overload
        def __getitem__(self, index: slice, /) -> "Array[T]": ...
        def __getitem__(self, index: Any, /) -> Any: ...

    class Matrix(_MatrixInKernels[T], Protocol[T]):  # type: ignore[misc]
        def __len__(self) -> int: ...
        def __iter__(self) -> Iterator[Array[T]]: ...

else:

    class Tensor(Generic[T]):
        """An array of any number of axes. `Annotated[Tensor[T], 4]` fixes the number."""

    class Array(Tensor[T]):
        """An array of one axis."""

    class Matrix(Tensor[T]):
        """An array of two axes."""
