"""Translates kernels to IR functions. Captured Python values are read at this moment."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...analysis.alias import aliases_of
from ...errors import CompileError, Position
from ...ir.layout import assume_lengths, parts_of
from ...ir.statements import Block, Call, Function, Value
from ...ir.types import Type, with_rank
from ...ir.verifier import verify
from ..definitions.annotations import DEFAULT_RANK
from ..definitions.kernel import Kernel
from ..diagnostics.overflows import report_overflows
from ..diagnostics.races import report_races
from ..values.calls import call_kernel
from ..values.terms import Context, Term, Typed
from .desugar import desugar
from .statements import Statements
from .stream_loop import with_stream_loop

MAX_CALL_DEPTH = 32


class Translator:
    """Translates each kernel once for each list of argument types."""

    def __init__(self) -> None:
        self.done: dict[tuple[Kernel, tuple[Type, ...]], Function] = {}
        self.active: list[Kernel] = []

    def __call__(self, kernel: Kernel, types: Sequence[Type], called_at: Position) -> Function:
        if kernel in self.active:
            cycle = [*self.active[self.active.index(kernel) :], kernel]
            problem = f"kernels cannot recurse: {' calls '.join(k.name for k in cycle)}"
            raise CompileError(problem, "use a loop, with sl.scratch as a stack", called_at)
        if len(self.active) == MAX_CALL_DEPTH:
            problem = f"kernel calls nest more than {MAX_CALL_DEPTH} deep"
            raise CompileError(problem, "merge some of the kernels", called_at)
        key = kernel, tuple(types)
        if key not in self.done:
            self.active.append(kernel)
            self.done[key] = kernel.generate(types) or self._translate(kernel, key[1])
            self.active.pop()
        return self.done[key]

    def _translate(self, kernel: Kernel, types: tuple[Type, ...]) -> Function:
        tree = kernel.source.tree
        cx = Context(kernel, self, kernel.source.position(tree))
        names = [param.name for param in kernel.signature.params]
        params = dict(zip(names, map(_parameter, names, types), strict=True))
        for param in params.values():
            assume_lengths(cx, param.type, param.parts)
        source = desugar(kernel.source)
        if kernel.signature.takes_stream:
            source = with_stream_loop(kernel, source, params[names[0]])
        statements = Statements(cx, params, source)
        statements.suite(source)
        results = tuple(statements.finish())
        body = Block(_parts(params.values()), tuple(cx.statements), results)
        yields = statements.yields and with_rank(statements.yields, DEFAULT_RANK)
        function = Function(
            kernel.name, body, types, statements.returns, yields, kernel.hints, cx.position
        )
        aliases = aliases_of(function)
        for root, position in aliases.written.items():
            if root in aliases.tables:
                fix = "change a copy in sl.scratch, made by .copy()"
                raise CompileError("a captured table is read-only", fix, position)
        report_races(cx, function)
        report_overflows(cx, function)
        return function


def _parameter(name: str, type: Type) -> Typed:
    return Typed(type, tuple(Value(part, name) for part in parts_of(type)))


def _parts(params: Iterable[Typed]) -> tuple[Value, ...]:
    return tuple(part for param in params for part in param.parts if isinstance(part, Value))


def translate(kernel: Kernel, types: Sequence[Type], position: Position) -> Function:
    try:
        function = Translator()(kernel, types, position)
    except RecursionError:
        problem = f"'{kernel.name}' and the kernels that it calls nest too deeply"
        raise CompileError(problem, "flatten their blocks and expressions", position) from None
    verify(function)
    return function


def adapt(
    kernel: Kernel, streamed: Sequence[Type], fixed: Mapping[str, Type], position: Position
) -> Function:
    cx = Context(kernel, translate, position._replace(kernel=kernel.name))
    free = [param.name for param in kernel.signature.params if param.name not in fixed]
    names = [*free[: len(streamed)], *fixed]
    params = list(map(_parameter, names, [*streamed, *fixed.values()]))
    keywords: dict[str, Term] = dict(zip(names, params, strict=True))
    callee, result = call_kernel(cx, kernel, (), keywords)
    body = Block(_parts(params), tuple(cx.statements), result.parts)
    function = replace(callee, body=body, params=tuple(param.type for param in params))
    for root, written_at in aliases_of(function).written.items():
        if root in body.params:
            problem = f"'{root.name}' is an input of the program, which is read-only"
            fix = "change a copy in sl.scratch, made by .copy()"
            raise CompileError(problem, fix, written_at)
    (first, *_) = body.body
    return callee if isinstance(first, Call) and first.args == body.params else function
