"""What the emitter does for scalar loops keeps their meaning."""

import numpy as np
import pytest

import streamlang as sl


@sl.kernel
def look_up_until_large(total: sl.i32, xs: sl.Array[sl.f64], table: sl.Array[sl.i32]) -> sl.i32:
    last = 0
    for x in xs:
        last = sl.i32(x)
        if x > 100.0:
            break
        total += table[int(x)]
    return last + total


@sl.program
def looking_up(xs: sl.Stream[sl.f64], table: sl.Array[sl.i32]):
    return xs.window(40, 40).scan(look_up_until_large, 0, table=table)


@pytest.mark.parametrize("large", [2.0**32 + 5, 1e30])
def test_a_cast_saturates_where_the_index_check_after_it_is_not_reached(large):
    xs = np.ones(40)
    xs[1] = large
    assert sl.compile(looking_up, nodes=1)(xs, np.zeros(200, np.int32)).tolist() == [2**31 - 1]


@pytest.mark.parametrize("bad", [-(2.0**32) + 5, -1e30, np.nan, 99.0])
def test_one_comparison_finds_a_float_out_of_range_and_an_index_out_of_bounds(bad):
    xs, table = np.ones(40), np.zeros(50, np.int32)
    xs[7] = bad
    messages = []
    for backend in ("interp", "native"):
        with pytest.raises(sl.KernelError) as caught:
            sl.compile(looking_up, backend=backend, nodes=1)(xs, table)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
