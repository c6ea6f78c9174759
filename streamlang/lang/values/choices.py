"""An expression with two arms, of which only one is run, and the type in which they meet."""

from collections.abc import Callable

from ...ir.builder import types_of
from ...ir.statements import Block, If, Operand, constant_of
from ...ir.types import BOOL, Type, tuple_of
from .coercion import coerce, meet, settle
from .operators import items_of
from .terms import Choice, Context, Literal, Term, Typed, describe, scalar_type


def choose(cx: Context, condition: Operand, *arms: Callable[[], Term]) -> Term:
    """The first arm's value if `condition`, else the second's. Only that arm is run."""
    if constant_of(condition) is not None:
        return arms[0 if constant_of(condition) else 1]()
    bodies, terms = [], []
    for arm in arms:
        with cx.region() as body:
            terms.append(arm())
        bodies.append(body)
    a, b = terms
    if isinstance(a, Literal | Choice) and isinstance(b, Literal | Choice) and not any(bodies):
        return Choice(condition, a, b)
    type = _common_type(cx, a, b)
    blocks = []
    for body, term in zip(bodies, terms, strict=True):
        with cx.region(body):
            parts = coerce(cx, term, type, "the other branch").parts
        blocks.append(Block((), tuple(body), parts))
    return Typed(type, cx.add(If, [condition], types_of(parts), blocks))


def _common_type(cx: Context, a: Term, b: Term) -> Type:
    if all(isinstance(x, Literal | Choice) or scalar_type(x) for x in (a, b)):
        if (scalar_type(a) is BOOL) != (scalar_type(b) is BOOL):
            problem = f"one branch is {describe(a)} and the other is {describe(b)}"
            cx.fail(problem, "compare the number, or cast the bool")
        return meet(cx, [a, b], bools=True)
    firsts, seconds = items_of(a), items_of(b)
    if firsts and seconds and len(firsts) == len(seconds):
        return tuple_of(*(_common_type(cx, *pair) for pair in zip(firsts, seconds, strict=True)))
    with cx.region():
        return settle(cx, b if isinstance(b, Typed) else a).type
