"""Plan 7 as a recurrence over (max, +), for the schedules that `sl.table` derives.

A row is a residue and a column a node. Each row's B state needs the whole row before, which is the
feedback that rolling and tiled wavefronts carry as an unknown. The arithmetic is that of
`trace.py`, in cells so wide that no score has to be lowered.
"""

import math
from functools import cache
from typing import Any

import streamlang as sl

from .records import DD, DM, ENTRY, EXIT, II, IM, MD, MI, MM, NEVER, Model, Target, Traced
from .trace import flanks_for, follow, loop_score

# Rolling holds coefficients for every pair of nodes or of residues, whichever are fewer.
MOST_ROLLED = 1800


@sl.record
class Node:
    """The best ways on to the next match, to this node's insert and to the next delete; and E."""

    onward: sl.i64
    inserting: sl.i64
    delete: sl.i64
    end: sl.i64


@sl.record
class Row:
    """The states outside the nodes."""

    n: sl.i64
    j: sl.i64
    c: sl.i64
    e: sl.i64
    b: sl.i64


@sl.kernel
def start(model: Model, target: Target) -> tuple[sl.i32, sl.i32, Row]:
    f = flanks_for(model, target)
    first = Row(0, NEVER, NEVER, NEVER, max(f.nb, NEVER + f.jb, NEVER))
    return len(target.letters), len(model.steps), first


@sl.kernel
def viterbi(
    above: Node,
    left: Node,
    diagonal: Node,
    row: Row,
    i: sl.i32,
    k: sl.i32,
    model: Model,
    target: Target,
) -> Node:
    step, letter = model.steps[k], target.letters[i]
    match = max(row.b + step[ENTRY], diagonal.onward, NEVER) + model.match[k, letter]
    insert = max(above.inserting, NEVER) + model.insert[k, letter]
    delete = max(left.delete, NEVER)
    return Node(
        max(match + step[MM], insert + step[IM], delete + step[DM]),
        max(match + step[MI], insert + step[II]),
        max(match + step[MD], delete + step[DD]),
        max(left.end, match + step[EXIT]),
    )


@sl.kernel
def finish(row: Row, last: Node, i: sl.i32, model: Model, target: Target) -> Row:
    f, looped, e = flanks_for(model, target), loop_score(model, target, i), max(last.end, NEVER)
    n = max(row.n + f.nn + looped, NEVER)
    j, c = max(row.j + f.jj + looped, e + f.ej, NEVER), max(row.c + f.cc + looped, e + f.ec, NEVER)
    return Row(n, j, c, e, max(n + f.nb, j + f.jb, NEVER))


@cache
def solver(method: str) -> Any:
    return sl.table(start, viterbi, finish, sl.Semiring("max", "+"), method=method, every_row=True)


@sl.kernel
def trace_rows(model: Model, target: Target, rows: sl.Array[Row], height: sl.i32) -> Traced:
    """The score is the last row's. Only a pair that is wanted is filled again, for its moves."""
    score = rows[len(rows) - 1].c + flanks_for(model, target).ct
    null = target.null if model.is_hmmer3 else 0.0
    bits = score / model.per_bit - null if score > NEVER // 2 else -math.inf
    if bits < model.least_bits or bits == -math.inf:
        return Traced(bits, sl.scratch(sl.i32, 0))
    ends = sl.scratch(sl.i64, len(rows))
    for i in range(len(rows)):
        ends[i] = rows[i].e
    return Traced(bits, follow(model, target, height, ends).domains)
