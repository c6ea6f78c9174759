"""The array types that users write in annotations, and what annotations mean."""

import typing
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from ..ir import types
from ..ir.types import BOOL, NOTHING, Scalar, Struct, Type, tuple_of

T = TypeVar("T")

MAX_RANK = 8
# A `Tensor` that no argument gives a rank to, such as a field of a record, has this one.
DEFAULT_RANK = 3


class Tensor(Generic[T]):
    """An array of any number of axes. `Annotated[Tensor[T], 4]` fixes the number."""

    if TYPE_CHECKING:

        @property
        def shape(self) -> tuple[int, ...]: ...
        def __len__(self) -> int: ...
        def __iter__(self) -> Iterator[Any]: ...
        def __getitem__(self, index: Any) -> Any: ...
        def __setitem__(self, index: Any, value: T) -> None: ...


class Array(Tensor[T]):
    """An array of one axis."""

    if TYPE_CHECKING:

        def __iter__(self) -> Iterator[T]: ...
        @overload
        def __getitem__(self, index: int) -> T: ...
        @overload
        def __getitem__(self, index: slice) -> "Array[T]": ...
        def __getitem__(self, index: Any) -> Any: ...


class Matrix(Tensor[T]):
    """An array of two axes."""

    if TYPE_CHECKING:

        def __iter__(self) -> Iterator[Array[T]]: ...
        @overload
        def __getitem__(self, index: tuple[int, int]) -> T: ...
        @overload
        def __getitem__(self, index: int | tuple[int, slice]) -> Array[T]: ...
        @overload
        def __getitem__(self, index: slice | tuple[slice, slice]) -> "Matrix[T]": ...
        def __getitem__(self, index: Any) -> Any: ...


_RANKS = {Array: 1, Matrix: 2, Tensor: None}
_INSTEAD: dict[Any, str] = {
    int: "give it a width, such as sl.i32 or sl.i64",
    float: "use sl.f32 or sl.f64",
    bytes: "use sl.Array[sl.u8]",
    str: "use sl.Array[sl.u8], and pass bytes",
    list: "use sl.Array[T]",
    **{scalar.dtype.type: f"use sl.{scalar}" for scalar in types.SCALARS if scalar is not BOOL},
}


class NotAType(Exception):
    """Its arguments are the problem and the fix; the caller knows the position."""


def record_type(candidate: object) -> Struct | None:
    """The type that a `@sl.record` class stands for."""
    found = vars(candidate).get("_streamlang_type") if isinstance(candidate, type) else None
    return found if isinstance(found, Struct) else None


def type_of_annotation(annotation: Any) -> Type:
    origin, args = typing.get_origin(annotation), typing.get_args(annotation)
    if isinstance(annotation, Scalar | Struct | types.Array):
        return annotation
    if annotation is bool:
        return BOOL
    if annotation is None or annotation is type(None):
        return NOTHING
    if record := record_type(annotation):
        return record
    if origin is typing.Annotated:
        inner = type_of_annotation(args[0])
        rank = next((note for note in args[1:] if isinstance(note, int)), None)
        if rank is not None and not 1 <= rank <= MAX_RANK:
            raise NotAType(f"an array cannot have {rank} axes", f"use 1 to {MAX_RANK}")
        return types.with_rank(inner, rank) if rank else inner
    if origin in _RANKS:
        return types.Array(stored_type(args[0]), _RANKS[origin])
    if origin is tuple and args and ... not in args:
        return tuple_of(*map(_inner_type, args))
    if isinstance(annotation, type) and annotation in _RANKS:
        name = annotation.__name__
        raise NotAType(f"sl.{name} needs an element type", f"write, say, sl.{name}[sl.i32]")
    name = annotation.__name__ if isinstance(annotation, type) else annotation
    fix = _INSTEAD.get(annotation if isinstance(annotation, type) else origin)
    raise NotAType(
        f"{name} is not a streamlang type",
        fix or "use bool, a number type such as sl.i32, sl.Array[T], a tuple or a @sl.record class",
    )


def stored_type(annotation: Any) -> Type:
    """The type of an array's elements or of a record's field."""
    return types.with_rank(_inner_type(annotation), DEFAULT_RANK)


def _inner_type(annotation: Any) -> Type:
    type = type_of_annotation(annotation)
    if type == NOTHING:
        raise NotAType("None cannot be stored", "use a type such as sl.i32")
    return type
