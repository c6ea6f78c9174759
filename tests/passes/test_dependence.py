"""The dependence tests on subscripts, against enumeration."""

from itertools import product

from streamlang.analysis.affine import Affine
from streamlang.analysis.dependence import Subscript
from streamlang.ir.statements import Value
from streamlang.ir.types import I32


def test_constant_gaps():
    for stride, gap, first, second in product(range(-3, 4), range(-7, 8), (1, 4), (1, 2)):
        early = Subscript(Affine.of(0), stride, first)
        later = Subscript(Affine.of(gap), stride, second)
        starts = {k: gap + k * stride for k in range(-20, 20)}
        meetings = [k for k, start in starts.items() if -second < start < first]
        assert early.may_overlap(later) == (0 in meetings)
        assert early.distance_to(later) == min((k for k in meetings if k > 0), default=None)
        assert early.lag(later) == next((k for k in starts if stride and not starts[k]), None)


def test_what_is_unknown_is_taken_at_its_worst():
    early, later = Subscript(Affine.of(9), 1), Subscript(Affine.of(Value(I32)), 1)
    assert (early.lag(later), early.may_overlap(later), later.distance_to(early)) == (None, True, 1)
    assert Subscript(Affine.of(0), None).distance_to(early) == 1
