"""A stream kernel that is declared a recurrence becomes a scan, and so has its parallel schedules.

What it yields is then a map over each record and the state before it.
"""

from collections.abc import Sequence

from ...errors import CompileError
from ...ir import graph
from ...ir.builder import Builder, i32
from ...ir.compose import Fill, make_task, put
from ...ir.graph import Operator
from ...ir.layout import allocate
from ...ir.statements import Block, Operand, Operands, Statement, Yield
from ...ir.types import I64, Array, Type, tuple_of
from ...ir.walk import Rewriter
from ...passes.processes.splitting import split
from ...passes.scalar.dead_code import remove_dead_code
from ..recurrences.declarations import StreamRecurrence
from ..recurrences.streams import scheduled
from .stepping import taking


def as_scan(op: graph.Apply, declared: StreamRecurrence) -> Operator:
    process, (source,), position = op.process, op.inputs, op.position
    _require_plain(op)
    varying, types = process.changing, [x.type for x in op.fixed]
    state, yields = tuple_of(*(process.registers[k] for k in varying)), process.whole.yields

    def whole_state(b: Builder, now: Operands, fixed: Sequence[Operands]) -> list[Operand]:
        known = dict(zip(varying, now, strict=False))
        return [known.get(k, x) for k, x in enumerate(_run(b, process.start.body, *fixed))]

    def first(b: Builder, *fixed: Operands) -> Operands:
        return [x for k, x in enumerate(whole_state(b, (), fixed)) if k in varying]

    def step(b: Builder, now: Operands, record: Operands, *fixed: Operands) -> Operands:
        after = _run(b, process.step.body, whole_state(b, now, fixed), record, *fixed)
        return [after[k] for k in varying]

    def result(b: Builder, last: Operands, *fixed: Operands) -> Operands:
        return _run(b, process.flush.body, whole_state(b, last, fixed), *fixed)

    def line(b: Builder, value: Operands) -> Operands:
        put(b, made := allocate(b, state, [i32(1)]), i32(0), value)
        return made.parts

    def give(b: Builder, pair: Operands, *fixed: Operands) -> None:
        now, record = pair[: len(varying)], pair[len(varying) :]
        _run(b, process.step.body, whole_state(b, now, fixed), record, *fixed, yields=True)

    start, names = _computed(op, op.fixed, state, first), (op.name, process.whole.position)
    function = remove_dead_code(
        make_task(*names, [state, source.type], types, state, step).function
    )
    scan = graph.Scan(state, position, (source,), (start, *op.fixed), name=op.name, step=function)
    scan = scheduled(scan.but(is_stream=bool(yields)), declared)
    if not yields:
        return _computed(op, (scan, *op.fixed), op.type, result)
    waiting = _computed(op, (start,), Array(state, 1), line)
    before = graph.Delay(state, position, (scan,), (waiting,), delay=1)
    pairs = graph.Zip(tuple_of(state, source.type), position, (before, source))
    task = make_task(*names, [pairs.type], types, yields, give, yields=True)
    return graph.Map(yields, position, (pairs,), op.fixed, name=op.name, task=task)


def _require_plain(op: graph.Apply) -> None:
    process = op.process
    lacks = {
        "keeps arrays from one record to the next": process.blocks,
        "can stop before its stream ends": process.has_ended is not None,
        "has a flush, and yields": process.whole.yields and process.flush.body.body,
        "keeps nothing from one record to the next": not process.changing,
    }
    for problem in (text for text, holds in lacks.items() if holds):
        fix = "keep numbers in variables, and yield only in the loop; or write a step for scan"
        problem = f"'{op.name}' cannot be a recurrence, as it {problem}"
        raise CompileError(problem, fix, process.whole.position)


class _Silencer(Rewriter):
    def visit(self, statement: Statement) -> None:
        if not isinstance(statement, Yield):
            self.copy(statement)


def _run(b: Builder, block: Block, *args: Operands, yields: bool = False) -> Operands:
    writer = Rewriter() if yields else _Silencer()
    writer.statements = b.statements
    return writer.splice(block, *(part for arg in args for part in arg))


def _computed(op: graph.Apply, fixed: Sequence[Operator], type: Type, fill: Fill) -> Operator:
    """A fixed value that follows from others: the result of a stream kernel that reads nothing."""
    (source,), names = op.inputs, (op.name, op.position)
    stream, types = Array(source.type, 1), [x.type for x in fixed]
    task = make_task(*names, [stream], types, type, lambda b, _, *given: fill(b, *given))
    none = graph.Constant(I64, op.position, name="n", value=0)
    idle = graph.Take(
        source.type, op.position, (source,), (none,), process=taking(source.type, I64)
    )
    made = op.but(type=type, inputs=(idle,), fixed=tuple(fixed), process=split(task.function))
    return made.but(is_stream=False)
