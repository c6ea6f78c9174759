"""The `@sl.record` decorator."""

import dataclasses
import inspect
import sys
from typing import TypeVar, dataclass_transform

from ...errors import CompileError
from ...ir.types import Struct, dtype_of
from .annotations import NotAType, stored_type
from .source import position_of_frame

T = TypeVar("T")


# To a type checker a record is not frozen, as one in scratch can be changed in place.
@dataclass_transform()
def record(cls: type[T]) -> type[T]:
    """Makes a class of annotated fields a record type. Outside kernels it is a dataclass."""
    frame = sys._getframe(1)
    fields = {}
    for name, annotation in inspect.get_annotations(cls).items():
        try:
            if isinstance(annotation, str):
                annotation = eval(annotation, frame.f_globals, frame.f_locals)
            fields[name] = stored_type(annotation)
        except (NameError, NotAType) as error:
            problem, fix = error.args if isinstance(error, NotAType) else (error, "define it first")
            problem = f"field '{name}' of {cls.__name__}: {problem}"
            raise CompileError(problem, fix, position_of_frame(frame)) from None
    if not fields:
        problem = f"record {cls.__name__} has no fields"
        raise CompileError(problem, "annotate some, as in `x: sl.i32`", position_of_frame(frame))
    struct = Struct(cls.__name__, tuple(fields), tuple(fields.values()), cls)
    try:
        made = dataclasses.dataclass(frozen=True)(cls)
    except (TypeError, ValueError) as error:
        fix = "put the fields with defaults last, and make each default a number, bytes or a tuple"
        raise CompileError(f"{cls.__name__}: {error}", fix, position_of_frame(frame)) from None
    made._streamlang_type = struct  # type: ignore[attr-defined]
    if "dtype" not in fields:
        made.dtype = dtype_of(struct)  # type: ignore[attr-defined]
    return made
