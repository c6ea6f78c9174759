"""Solves the static rates of a graph, and refuses one that could not run in bounded memory.

A rate is a multiple of the rate of some *base*: an input, or a node whose output depends on data.
"""

import math
from fractions import Fraction
from typing import NamedTuple

from ..errors import CompileError
from ..ir import graph
from ..ir.graph import Graph, Node

# The most times that a feedback loop is followed round, in search of a deadlock.
_ROUNDS = 2000


class Rate(NamedTuple):
    multiple: Fraction
    base: Node

    def times(self, factor: Fraction | int) -> "Rate":
        return Rate(self.multiple * factor, self.base)

    def __str__(self) -> str:
        return f"{self.multiple} per record of '{self.base!r}'"


def edge_name(source: Node, target: Node) -> str:
    return f"'{source!r}' -> '{target!r}' (line {target.position.line})"


def static_ratio(node: Node) -> Fraction | None:
    """Records out for each record of the first input, where that does not depend on data."""
    match node:
        case graph.Map(task=task):
            return None if task.function.yields or len(node.inputs) > 1 else Fraction(1)
        case graph.Window(step=step):
            return Fraction(1, step)
        case graph.Branch(weights=weights, number=number):
            return Fraction(weights[number], sum(weights))
        case graph.Join(weights=weights):
            return Fraction(sum(weights), weights[0])
        case graph.Filter() | graph.Cross() | graph.Top() | graph.Parameter() | graph.Feedback():
            return None
    return Fraction(1)


def solve_rates(program: Graph) -> dict[Node, Rate]:
    solver = _Solver(program)
    for node in program.nodes:
        if node.inputs or node.is_stream:
            solver.visit(node)
    for node in program.nodes:
        if isinstance(node, graph.Feedback):
            if node.source is None:
                problem = "this feedback stream is never closed"
                raise CompileError(problem, "call its close() with a stream", node.position)
            solver.equate(solver.rates[node.source], solver.rates[node], node.source, node)
    for loop in dict.fromkeys(program.loops.values()):
        _require_progress([node for node in program.nodes if node in loop])
    return {node: solver.resolved(rate) for node, rate in solver.rates.items()}


class _Solver:
    def __init__(self, program: Graph) -> None:
        self.program = program
        self.rates: dict[Node, Rate] = {}
        self.tied: dict[Node, Rate] = {}  # a base, in terms of another

    def resolved(self, rate: Rate) -> Rate:
        while rate.base in self.tied:
            rate = self.tied[rate.base].times(rate.multiple)
        return rate

    def equate(self, found: Rate, needed: Rate, source: Node, target: Node) -> None:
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

    def visit(self, node: Node) -> None:
        rates = [self.resolved(self.rates[source]) for source in node.inputs]
        ratio = static_ratio(node)
        if isinstance(node, graph.Join):
            # A join passes over an input that ends early, so it ties rates only round a loop.
            per_turn: dict[Node | None, Rate] = {}
            for source, rate, weight in zip(node.inputs, rates, node.weights, strict=True):
                key = None if node in self.program.loops else rate.base
                turn = per_turn.setdefault(key, rate.times(Fraction(1, weight)))
                self.equate(rate, turn.times(weight), source, node)
            ratio = ratio if len(per_turn) == 1 else None
        elif isinstance(node, graph.Zip | graph.Scatter):
            for source, rate in zip(node.inputs, rates, strict=True):
                self.equate(rate, rates[0], source, node)
        self.rates[node] = Rate(Fraction(1), node) if ratio is None else rates[0].times(ratio)


def _require_progress(loop: list[Node]) -> None:
    """Counts records round a loop, with no end of records from outside and none filtered."""
    back = next(node for node in loop if isinstance(node, graph.Feedback))
    edge = edge_name(back.source or back, back)
    if all(source in loop for node in loop for source in node.inputs):
        problem = f"the feedback loop through edge {edge} has no input, so it would never end"
        raise CompileError(problem, "zip or join it with another stream", back.position)
    counts: dict[Node, float] = dict.fromkeys(loop, 0)
    for _ in range(_ROUNDS):
        before = dict(counts)
        for node in loop:
            counts[node] = _most_records(node, counts)
        if counts[back] > 2**53:
            return
        if counts == before:
            raise CompileError(
                f"the feedback loop through edge {edge} would deadlock "
                f"with a delay of {back.delay}",
                "give it more initial records, and keep reduce, top and cross out of the loop",
                back.position,
            )


def _most_records(node: Node, counts: dict[Node, float]) -> float:
    if isinstance(node, graph.Feedback):
        return node.delay + counts.get(node.source or node, math.inf)
    ready = [counts.get(source, math.inf) for source in node.inputs]
    crossed = isinstance(node, graph.Cross | graph.Map) and len(ready) > 1
    needs_all = [*node.fixed, *node.inputs[1:] * crossed]
    if not node.is_stream or isinstance(node, graph.Top) or any(x in counts for x in needs_all):
        return 0
    if min(ready) == math.inf:
        return math.inf
    match node:
        case graph.Window(size=size, step=step):
            return max(0, (ready[0] - size) // step + 1)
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
    multiplies = crossed or (isinstance(node, graph.Map) and node.task.function.yields)
    return math.inf if multiplies and ready[0] else min(ready)
