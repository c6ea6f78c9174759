"""What an error says to write instead is written, and gives the answer that was wanted."""

import ast
import math
import re

import numpy as np
import pytest
from mapping import kernel_of, program_of

import streamlang as sl

rng = np.random.default_rng(0)


def fix_for(source):
    with pytest.raises(sl.CompileError) as caught:
        sl.compile(program_of(source), "interp")
    return str(caught.value).rpartition("fix: ")[2]


def quoted(fix):
    return re.findall("`(.*?)`", fix)


def values_of(type, shape):
    """So large, or so many, that a total in their own type goes wrong."""
    dtype = getattr(sl, type).dtype
    if dtype.kind == "f":
        return (0.1 + rng.random(shape) / 1000).astype(dtype)
    return rng.integers(np.iinfo(dtype).max // 2, np.iinfo(dtype).max, shape, dtype)


@pytest.mark.parametrize("type", ["u8", "i32", "f32"])
@pytest.mark.parametrize("name", ["sum", "mean", "min", "argmax", "all"])
def test_a_reduction_of_an_array(name, type):
    source, a = (
        f"def k(a: sl.Array[sl.{type}]) -> sl.f64:\n    return float({{}})",
        values_of(type, 10**6),
    )
    (code,) = quoted(fix := fix_for(source.format(f"np.{name}(a)")))
    assert fix == fix_for(source.format(f"a.{name}()"))
    found = sl.compile(program_of(source.format(code)))([a])[0]
    assert found == pytest.approx(float(getattr(a.astype(float), name)()), rel=1e-12)


@pytest.mark.parametrize("name", ["sum", "mean", "max", "argmin", "any"])
@pytest.mark.parametrize("call", ["a.{}(axis=0)", "np.{}(a, 1)", "np.{}(a, axis=-1)", "a.{}()"])
def test_a_reduction_of_a_matrix(name, call):
    head = "def k(a: sl.Matrix[sl.i32], i: sl.i32, j: sl.i32) -> sl.f64:\n    return float({})"
    fix, a = fix_for(head.format(call.format(name))), values_of("i32", (5, 7))
    expected = eval(call.format(name))
    if (name, expected.ndim) == ("argmin", 0):
        assert "write it as loops" in fix
        return
    assert fix.startswith(
        {(): "use", (5,): "for each row i", (7,): "for each column j"}[expected.shape]
    )
    k = kernel_of(head.format(*quoted(fix)))
    assert [k(a, at, at) for at in range(expected.size)] == pytest.approx(expected.ravel() * 1.0)


@pytest.mark.parametrize("type", ["i16", "f32"])
def test_a_dot_product(type):
    array, a = f"sl.Array[sl.{type}]", values_of(type, 10**6)
    source = f"def k(a: {array}, b: {array}) -> sl.f64:\n    return {{}}"
    exe = sl.compile(program_of(source.format(*quoted(fix_for(source.format("np.dot(a, b)"))))))
    assert exe([a], a[::-1])[0] == pytest.approx(a.astype(float) @ a[::-1].astype(float), rel=1e-12)


@pytest.mark.parametrize("call", ["a.sum(keepdims=True)", "np.sum(a, len(a))", "np.mean((1, 2))"])
def test_a_reduction_with_no_one_line_gets_none(call):
    source = f"def k(a: sl.Matrix[sl.i32]) -> sl.f64:\n    return {call}"
    assert fix_for(source).startswith("write it as loops")


def test_random_numbers_are_random_in_every_bit_and_from_seed_to_seed():
    seed, step, fraction = quoted(
        fix_for("def k(x: sl.i32) -> sl.f64:\n    return np.random.rand()")
    )
    program = program_of(f"""
        def k({seed}) -> Iterator[tuple[sl.u64, sl.f64]]:
            for _ in range(4096):
                {step}
                yield z, {fraction}
    """)
    drawn = sl.compile(program)(range(16)).reshape(16, -1)
    assert 0 <= drawn["f1"].min() < drawn["f1"].max() < 1
    assert drawn["f1"].mean() == pytest.approx(0.5, abs=0.01)
    for place in range(64):
        bits = drawn["f0"] >> np.uint64(place) & np.uint64(1)
        agreements = [bits[1:] == bits[:-1], *(bits[:, n:] == bits[:, :-n] for n in (1, 2, 4, 8))]
        assert [x.mean() for x in (bits, *agreements)] == pytest.approx([0.5] * 6, abs=0.01)


@pytest.mark.parametrize(
    ("call", "names", "expected"),
    [
        ("np.minimum(x, y)", "a, b = x, y", 3),
        ("np.maximum(x, y)", "a, b = x, y", 7),
        ("np.clip(x, 0, y)", "low, high = 0, y", 3),
        ("np.where(x > y, x, y)", "condition, a, b = x > y, x, y", 7),
        ("np.power(x, y)", "pass", 343),
        ("int.from_bytes(x)", "high, low = sl.u8(x), sl.u8(y)", 7 * 256 + 3),
        ("np.int64(x)", "pass", 7),
        ("text.count(x)", "a, value = text, x", 2),
        ("text.startswith(x)", "a = b'GET /'", 1),
        ("text.endswith(x)", "a = b'z'", 0),
        ("text[-2]", "pass", 3),
    ],
)
def test_a_function_that_kernels_lack(call, names, expected):
    head = "def k(x: sl.i32, y: sl.i32, text: sl.Array[sl.u8]) -> sl.i64:\n"
    fix = fix_for(f"{head}    return {call}")
    code = re.sub(r"^.*(use|as in|first:|start:) ", "", fix).strip("`")
    ast.parse(code)
    k = kernel_of(f"{head}    {names}\n    return sl.i64({code})")
    assert k(7, 3, bytes([7, 1, 0, 7, 9])) == expected


@pytest.mark.parametrize("name", ["arctan2", "hypot", "copysign", "fmod"])
def test_a_function_of_numpy_that_math_has(name):
    source = "def k(x: sl.f64, y: sl.f64) -> sl.f64:\n    return {}(x, y)"
    k = kernel_of(source.format(fix_for(source.format(f"np.{name}")).removeprefix("use ")))
    assert k(7.5, -2.0) == pytest.approx(getattr(np, name)(7.5, -2.0))


def test_mixing_signs_keeps_a_negative_number():
    source = "def k(x: sl.u32, y: sl.i32) -> bool:\n    return {} > y"
    cast = re.search(r"sl\.\w+\(x\)", fix_for(source.format("x")))[0]
    assert kernel_of(source.format(cast))(4_000_000_000, -1) is True


@pytest.mark.parametrize("function", [int, round])
def test_a_float_too_large_for_i32(function):
    source = "def k(x: sl.f64) -> sl.i64:\n    return {}"
    with pytest.raises(sl.KernelError) as caught:
        kernel_of(source.format(f"{function.__name__}(x)"))(1e10)
    k = kernel_of(source.format(re.search("as in (.*)", str(caught.value))[1]))
    sizes = 1e10 + 0.75, 1e10 + 0.5, 1e10 + 1.5, 2.0**52 + 1, 0.49999999999999994
    values = [sign * size for size in sizes for sign in (1, -1)]
    assert list(map(k, values)) == list(map(function, values))


def test_rounding_to_digits():
    source = "def k(x: sl.f64) -> sl.f64:\n    return {}"
    code = fix_for(source.format("round(x, 2)")).partition("as in ")[2]
    assert kernel_of(source.format(code))(math.e) == round(math.e, 2)
