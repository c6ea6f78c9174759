"""`--emit schedule`: the bundles of each block, and what limits each loop."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from streamlang.ir import statements as ir

from ..codegen import operations as code
from ..codegen.operations import Operation, PipelinedLoop, Straight
from ..codegen.placement import Placement
from ..profile.counting import Counts
from ..profile.execution import Counted
from .call_cost import placement_by_name
from .timer import Timer


def format_schedule(
    code: Counted, placement: Placement, timer: Timer, counts: Counts | None
) -> str:
    basis = "for the latest call" if counts else "for small data, as no call has been made"
    lines = [
        f"# {code.task.function.name}: {code.lowered.lanes} lanes, "
        f"{timer.code_size:,} bundles of {timer.core.code_store:,}, placed {basis}"
    ]
    lines += [f"#   {x}: {memory}" for x, memory in placement_by_name(code, placement).items()]
    blocks = (x for items in timer.items.values() for x in items if isinstance(x, Straight))
    if routines := sorted({name for block in blocks for name in block.routines}):
        lines.append(f"#   software routines: {', '.join(routines)}")
    for function, body in timer.program.items():
        lines += [f"kernel {function.name}:", *_indented(_body(body, counts))]
    return "\n".join(lines) + "\n"


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _body(body: code.Body, counts: Counts | None) -> Iterator[str]:
    for item in body:
        match item:
            case Straight():
                yield from _block(item, counts)
            case code.Fork(arms=(then, otherwise)):
                yield f"if, line {item.statement.position.line}:"
                yield from _indented(_body(then, counts))
                yield from ["else:"] * bool(otherwise)
                yield from _indented(_body(otherwise, counts))
            case code.Repeat():
                yield f"loop, line {item.statement.position.line}, not pipelined as it holds jumps:"
                yield from _indented(_body(item.body, counts))
            case code.Leave():
                yield "leave the loop if the branch is taken"
            case code.Invoke():
                yield f"call {item.statement.callee.name}"


def _block(block: Straight, counts: Counts | None) -> Iterator[str]:
    plan, ran = block.schedule, f", run {counts.times(block.site):,} times" if counts else ""
    if not plan.length:
        return
    if isinstance(block, PipelinedLoop):
        kind = "loop" if isinstance(block.site, ir.For) else "filling scratch"
        yield (
            f"{kind}, line {block.line}: initiation interval {plan.interval}, limited by "
            f"{plan.limit} (units need {plan.unit_bound}, recurrences {plan.recurrence_bound}); "
            f"stages {plan.stages}, registers {plan.registers}{ran}"
        )
    else:
        yield f"block{f', line {block.line}' * bool(block.line)}: cycles {plan.length}{ran}"
    bundles: dict[int, Counter[str]] = defaultdict(Counter)
    for operation, time in zip(block.operations, plan.times, strict=True):
        if not operation.usage.is_free:
            stage, cycle = divmod(time, plan.interval)
            bundles[cycle][_name(operation) + f"@{stage}" * (plan.stages > 1)] += 1
    for cycle in sorted(bundles):
        names = (f"{count} {name}" if count > 1 else name for name, count in bundles[cycle].items())
        yield f"  {cycle:>4}  {' | '.join(names)}"


def _name(operation: Operation) -> str:
    usage, name = operation.usage, operation.result.name
    return f"call {usage.name}" if usage.is_routine else usage.name + f"({name})" * bool(name)
