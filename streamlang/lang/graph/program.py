"""A program: a Python function that is run on symbolic streams to build its graph."""

import inspect
import typing
from collections.abc import Callable, Mapping, Sized
from functools import cached_property, partial
from numbers import Integral
from types import FrameType, FunctionType
from typing import Any, NamedTuple, NoReturn

from ...errors import CompileError
from ...ir.graph import Graph, Parameter
from ...ir.types import Type, open_ranks, with_rank
from ..definitions.annotations import DEFAULT_RANK, NotAType, type_of_annotation
from ..definitions.source import position_of_function
from .streams import Stream
from .symbols import Argument, Symbol

# Gives an integer parameter's value, or an array's length, if the graph's shape depends on it.
Sizes = Callable[[Parameter], int]
_SIZE_GUESSES = 8, 1, 2, 3, 4, 64, 1024


class Declared(NamedTuple):
    """The type of a stream's records, or of a fixed value."""

    type: Type
    is_stream: bool

    def __str__(self) -> str:
        return f"Stream[{self.type}]" if self.is_stream else str(self.type)


class Program:
    def __init__(self, function: FunctionType, frame: FrameType) -> None:
        self.function = function
        self.name = function.__name__
        self.signature = inspect.signature(function)
        self.position = position_of_function(function)
        self._annotations = {
            name: self._evaluate(annotation, frame)
            for name, annotation in function.__annotations__.items()
        }

    def __repr__(self) -> str:
        return f"<program {self.name}>"

    def __dir__(self) -> list[str]:
        """Users hold these, but the plain names are for the compiler alone."""
        return [name for name in super().__dir__() if name.startswith("_")]

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        """Inside another program, adds this one's operators to that graph."""
        if not any(isinstance(arg, Symbol) for arg in (*args, *keywords.values())):
            fix = f"compile it first: sl.compile({self.name})(...)"
            self._fail(f"program '{self.name}' cannot be called on data", fix)
        return self.function(*args, **keywords)

    def _fail(self, problem: str, fix: str) -> NoReturn:
        raise CompileError(problem, fix, self.position) from None

    def _evaluate(self, annotation: Any, frame: FrameType) -> Any:
        try:
            is_text = isinstance(annotation, str)
            return eval(annotation, frame.f_globals, frame.f_locals) if is_text else annotation
        except Exception as error:
            self._fail(str(error), "check the annotation's spelling and imports")

    def _declared(self, annotation: Any, what: str) -> Declared:
        if annotation is Stream:
            self._fail(f"{what}: sl.Stream needs a record type", "write, say, sl.Stream[sl.i32]")
        is_stream = typing.get_origin(annotation) is Stream
        try:
            inner = typing.get_args(annotation)[0] if is_stream else annotation
            return Declared(type_of_annotation(inner), is_stream)
        except NotAType as error:
            self._fail(f"{what}: {error.args[0]}", error.args[1])

    @cached_property
    def params(self) -> dict[str, Declared]:
        found = {}
        for name, param in self.signature.parameters.items():
            if param.kind in (param.VAR_POSITIONAL, param.VAR_KEYWORD):
                self._fail("a program cannot take * or ** parameters", "name each one")
            if name not in self._annotations:
                fix = f"annotate it, as in `{name}: sl.Stream[sl.i32]`"
                self._fail(f"parameter '{name}' has no type", fix)
            found[name] = self._declared(self._annotations[name], f"parameter '{name}'")
        return found

    @property
    def tensors(self) -> list[str]:
        """The parameters whose number of axes comes from their arguments."""
        return [name for name, declared in self.params.items() if open_ranks(declared.type)]

    def trace(
        self,
        ranks: Mapping[str, int],
        sizes: Sizes | None = None,
        vet: Callable[[Graph], object] = id,
    ) -> Graph:
        """Until there are arguments to give the `sizes`, any will do that `vet` does not refuse."""
        if sizes:
            return self._trace(ranks, sizes)
        errors = []
        written = (x for x in self.function.__code__.co_consts if type(x) is int and x > 0)
        for guess in dict.fromkeys([*_SIZE_GUESSES, *written]):
            asked: list[Parameter] = []
            try:
                traced = self._trace(ranks, partial(self._guessed, guess, asked))
                if asked:
                    vet(traced)
                return traced
            except Exception as error:  # a program may well refuse a size itself
                if not asked:
                    raise
                errors.append(error)
        errors[0].add_note("No guess at its sizes compiled: give them defaults that do.")
        raise errors[0]

    def _guessed(self, guess: int, asked: list[Parameter], param: Parameter) -> int:
        asked.append(param)
        default = self.signature.parameters[param.name].default
        if isinstance(default, Sized):
            return len(default)
        return int(default) if isinstance(default, Integral) else guess

    def _trace(self, ranks: Mapping[str, int], sizes: Sizes) -> Graph:
        params = tuple(
            Parameter(
                with_rank(type, ranks.get(name, DEFAULT_RANK)),
                self.position,
                name=name,
                is_stream=is_stream,
            )
            for name, (type, is_stream) in self.params.items()
        )
        symbols = {x.name: Stream(x) if x.is_stream else Argument(x, sizes) for x in params}
        bound = inspect.BoundArguments(self.signature, symbols)
        result = self.function(*bound.args, **bound.kwargs)
        gives_tuple = isinstance(result, tuple | list)
        outputs = tuple(result) if gives_tuple else (result,)
        if not outputs or not all(isinstance(output, Symbol) for output in outputs):
            problem = f"program '{self.name}' returned {type(result).__name__}"
            self._fail(problem, "return a stream, or a tuple of streams")
        self._check_result(outputs, gives_tuple)
        return Graph(self.name, params, tuple(output._operator for output in outputs), gives_tuple)

    def _check_result(self, outputs: tuple[Symbol, ...], gives_tuple: bool) -> None:
        if "return" not in self._annotations:
            return
        annotation = self._annotations["return"]
        several = gives_tuple and typing.get_origin(annotation) in (tuple, list)
        listed = typing.get_args(annotation) if several else (annotation,)
        if several and (... in listed or typing.get_origin(annotation) is list):
            listed = listed[:1] * len(outputs)
        promised = [self._declared(each, "the result") for each in listed]
        given = [Declared(x._operator.type, isinstance(x, Stream)) for x in outputs]
        if len(promised) != len(given) or any(
            a._replace(type=with_rank(a.type, getattr(b.type, "rank", 0))) != b
            for a, b in zip(promised, given, strict=True)
        ):
            said, found = (", ".join(map(str, each)) for each in (promised, given))
            problem = f"program '{self.name}' gives {found}, but is annotated {said}"
            self._fail(problem, "correct the annotation, or cast in the last kernel")
