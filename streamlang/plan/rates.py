"""Solves the static rates of a graph, and refuses one that could not run in bounded memory.

A rate is a multiple of the rate of some *base*: an input, or an output that depends on data.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from ..errors import CompileError, Error, InputError
from ..ir import graph
from ..ir.graph import Graph, Operator

# The most times that a feedback loop is followed round, in search of a deadlock.
_ROUNDS = 2000


class Rate(NamedTuple):
    multiple: Fraction
    base: Operator

    def times(self, factor: Fraction | int) -> "Rate":
        return Rate(self.multiple * factor, self.base)

    def __str__(self) -> str:
        return f"{self.multiple} per record of '{self.base!r}'"


def edge_name(source: Operator, target: Operator) -> str:
    return f"'{source!r}' -> '{target!r}' (line {target.position.line})"


def unequal_lengths(zip: Operator, short: str, longer: str, records: int) -> Error:
    return InputError(
        f"{zip.position.file}:{zip.position.line}: these streams differ in length: {short} "
        f"ends after {records:,} records, and {longer} goes on"
    )


def starved_loop(edge: str) -> Error:
    return Error(
        f"a feedback loop is waiting for ever on edge {edge}: "
        "fewer records come round it than it takes; give it more initial records"
    )


def overgrown_queue(edge: str, limit: int) -> Error:
    return Error(
        f"the queue on edge {edge} has grown past {limit:,} bytes, "
        "because its reader is waiting for another stream; make the branches' rates "
        "match, or raise queue_limit"
    )


def overgrown_state(op: Operator, keys: int, limit: int) -> Error:
    return Error(
        f"{op.position.file}:{op.position.line}: the state of '{op!r}' has grown past "
        f"{limit:,} bytes, with {keys:,} keys; use fewer keys, or raise queue_limit"
    )


def too_many_keys(op: Operator, most: int) -> Error:
    return Error(f"{op.position.file}:{op.position.line}: '{op!r}' may have {most:,} keys at most")


def static_ratio(op: Operator) -> Fraction | None:
    """Records out for each record of the first input, where that does not depend on data."""
    match op:
        case graph.Map(task=task):
            return None if task.function.yields or len(op.inputs) > 1 else Fraction(1)
        case graph.Framing(step=step):
            return Fraction(1, step)
        case graph.Stepping(process=process):
            return Fraction(1) if process.keeps_pace else None
        case graph.Branch(weights=weights, number=number):
            return Fraction(weights[number], sum(weights))
        case graph.Join(weights=weights):
            return Fraction(sum(weights), weights[0])
        case graph.Filter() | graph.Cross() | graph.Top() | graph.Parameter() | graph.Feedback():
            return None
    return Fraction(1)


def solve_rates(
    program: Graph, ratio_of: Callable[[Operator], Fraction | int | None] = static_ratio
) -> dict[Operator, Rate]:
    solver = _Solver(program, ratio_of)
    for op in program.operators:
        if op.inputs or op.is_stream:
            solver.visit(op)
    for op in program.operators:
        if isinstance(op, graph.Feedback):
            if op.source is None:
                problem = "this feedback stream is never closed"
                raise CompileError(problem, "call its close() with a stream", op.position)
            solver.equate(solver.rates[op.source], solver.rates[op], op.source, op)
    for loop in dict.fromkeys(program.loops.values()):
        _require_progress([op for op in program.operators if op in loop])
    return {op: solver.resolved(rate) for op, rate in solver.rates.items()}


class _Solver:
    def __init__(
        self, program: Graph, ratio_of: Callable[[Operator], Fraction | int | None]
    ) -> None:
        self.program, self.ratio_of = program, ratio_of
        self.rates: dict[Operator, Rate] = {}
        self.tied: dict[Operator, Rate] = {}  # a base, in terms of another

    def resolved(self, rate: Rate) -> Rate:
        while rate.base in self.tied:
            rate = self.tied[rate.base].times(rate.multiple)
        return rate

    def equate(self, found: Rate, needed: Rate, source: Operator, target: Operator) -> None:
        found, needed = self.resolved(found), self.resolved(needed)
        if found.base is not needed.base:
            if isinstance(needed.base, graph.Feedback):  # rates read best in terms of inputs
                found, needed = needed, found
            self.tied[found.base] = needed.times(1 / found.multiple)
        elif found != needed:
            raise CompileError(
                f"inconsistent rates: edge {edge_name(source, target)} carries {found}, "
                f"where {needed.multiple} are consumed",
                "match the window steps and the weights along the paths that meet here",
                target.position,
            )

    def visit(self, op: Operator) -> None:
        rates = [self.resolved(self.rates[source]) for source in op.inputs]
        ratio = self.ratio_of(op)
        if isinstance(op, graph.Join):
            # A join passes over an input that ends early, so it ties rates only round a loop.
            per_turn: dict[Operator | None, Rate] = {}
            for source, rate, weight in zip(op.inputs, rates, op.weights, strict=True):
                key = None if op in self.program.loops else rate.base
                turn = per_turn.setdefault(key, rate.times(Fraction(1, weight)))
                self.equate(rate, turn.times(weight), source, op)
            ratio = ratio if len(per_turn) == 1 else None
        elif isinstance(op, graph.Zip | graph.Scatter):
            for source, rate in zip(op.inputs, rates, strict=True):
                self.equate(rate, rates[0], source, op)
        self.rates[op] = Rate(Fraction(1), op) if ratio is None else rates[0].times(ratio)


def _require_progress(loop: list[Operator]) -> None:
    """Counts records round a loop, with no end of records from outside and none filtered."""
    back = next(op for op in loop if isinstance(op, graph.Feedback))
    edge = edge_name(back.source or back, back)
    if all(source in loop for op in loop for source in op.inputs):
        problem = f"the feedback loop through edge {edge} has no input, so it would never end"
        raise CompileError(problem, "zip or join it with another stream", back.position)
    counts: dict[Operator, float] = dict.fromkeys(loop, 0)
    for _ in range(_ROUNDS):
        before = dict(counts)
        for op in loop:
            counts[op] = _most_records(op, counts)
        if counts[back] > 2**53:
            return
        if counts == before:
            raise CompileError(
                f"the feedback loop through edge {edge} would deadlock "
                f"with a delay of {back.delay}",
                "give it more initial records, and keep reduce, top and cross out of the loop",
                back.position,
            )


def _most_records(op: Operator, counts: dict[Operator, float]) -> float:
    if isinstance(op, graph.Feedback):
        return op.delay + counts.get(op.source or op, math.inf)
    ready = [counts.get(source, math.inf) for source in op.inputs]
    crossed = isinstance(op, graph.Cross | graph.Map) and len(ready) > 1
    needs_all = [*op.fixed, *op.inputs[1:] * crossed]
    if not op.is_stream or isinstance(op, graph.Top) or any(x in counts for x in needs_all):
        return 0
    if min(ready) == math.inf:
        return math.inf
    match op:
        case graph.Framing(size=size, step=step):
            return max(0, (ready[0] - size) // step + 1)
        case graph.Prepend(delay=delay):
            return ready[0] + (math.inf if delay is None else delay)
        case graph.Stepping(process=process) if not process.keeps_pace:
            return math.inf if ready[0] and process.step_yields[1] else 0
        case graph.Branch(weights=weights, number=number):
            rounds, rest = divmod(ready[0], sum(weights))
            own = weights[number]
            return rounds * own + min(max(rest - sum(weights[:number]), 0), own)
        case graph.Join(weights=weights):
            turns = (
                count // w if count < math.inf else count
                for count, w in zip(ready, weights, strict=True)
            )
            rounds, short = min((turn, k) for k, turn in enumerate(turns))
            return rounds * sum(weights) + sum(weights[:short]) + ready[short] % weights[short]
    multiplies = crossed or (isinstance(op, graph.Map) and op.task.function.yields)
    return math.inf if multiplies and ready[0] else min(ready)
