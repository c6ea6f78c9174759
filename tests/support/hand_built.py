"""IR written by hand, for cases that the front end never makes or that an earlier pass removes."""

from streamlang.ir.builder import Builder
from streamlang.ir.statements import Function, Value
from streamlang.ir.verifier import verify
from streamlang.ir.walk import walk


def function_of(fill, *types, is_lane_ir=False):
    """The function whose body is `fill(builder, *parameters)`. Its buffers never overlap."""
    b = Builder()
    body = b.block([Value(type) for type in types], lambda *params: fill(b, *params))
    function = Function("k", body, params_overlap=False)
    verify(function, is_lane_ir)
    return function


def statements_of(function, kind):
    return [x for x in walk(function.body.body) if isinstance(x, kind)]
