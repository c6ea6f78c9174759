"""Where a kernel's source comes from, and when the names in it are read."""

import os
import pty
import re
import subprocess
import sys

import numpy as np
import pytest
from mapping import kernel_of
from sources import define

import streamlang as sl

SCRIPT = """\
import streamlang as sl
@sl.kernel
def twice(x: sl.i32) -> sl.i32:
    return 100 // x * 2

@sl.program
def doubled(xs: sl.Stream[sl.i32]) -> sl.Stream[sl.i32]:
    return xs.map(twice)

print("got", sl.compile(doubled, backend="interp")([50, 25]))
twice(0)
"""


def python(*args, **settings):
    done = subprocess.run([sys.executable, *args], capture_output=True, text=True, **settings)
    return done.stdout + done.stderr


def at_the_prompt(text, home, **settings):
    ours, theirs = pty.openpty()
    environment = os.environ | {"HOME": str(home), "TERM": "xterm", "NO_COLOR": "1", **settings}
    ends = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([sys.executable, "-q"], env=environment, **ends) as process:
        os.close(theirs)
        seen = b""
        try:
            while b">>>" not in seen:
                seen += os.read(ours, 4096)
            # Python 3.13's prompt indents by itself, unless the text comes as a paste.
            pasted = b"\x1b[?2004h" in seen and sys.version_info >= (3, 13)
            os.write(ours, (f"\x1b[200~{text}\x1b[201~" if pasted else text).encode())
            # Python 3.14 takes an Enter that comes too soon for part of the paste.
            while text.split()[-1].encode() not in seen:
                seen += os.read(ours, 4096)
            os.write(ours, b"\n\n")
            while not re.search(rb"(?s)record 0: integer.*\^\s|kept no source", seen):
                seen += os.read(ours, 4096)
        finally:
            process.kill()
            os.close(ours)
    return seen.decode()


@pytest.mark.parametrize(
    "place", ["file", "postponed annotations", "-c", "prompt", "basic prompt", "piped", "IPython"]
)
def test_a_kernel_runs_and_quotes_its_source_wherever_it_was_typed(place, tmp_path):
    if place.endswith("prompt"):
        pytest.importorskip("readline")
        settings = {"PYTHON_BASIC_REPL": "1"} if place == "basic prompt" else {}
        output = at_the_prompt(SCRIPT, tmp_path, **settings)
    elif place == "piped":
        if sys.version_info < (3, 13):
            pytest.skip("this Python keeps nothing that is piped to its prompt")
        output = python("-i", input=SCRIPT, env=os.environ | {"HOME": str(tmp_path)})
    elif place == "IPython":
        pytest.importorskip("IPython")
        cell = f"import IPython; IPython.InteractiveShell.instance().run_cell({SCRIPT!r})"
        output = python("-c", cell, env=os.environ | {"IPYTHONDIR": str(tmp_path)})
    elif place == "-c":
        output = python("-c", SCRIPT)
    else:
        future = "from __future__ import annotations; " * (place != "file")
        (tmp_path / "script.py").write_text(future + SCRIPT)
        output = python(tmp_path / "script.py")
    assert "got [4 8]" in output
    message = output.rpartition("kernel 'twice', record 0: integer division by zero")[2]
    assert message.split()[:7] == ["return", "100", "//", "x", "*", "2", "^^^^^^^^"]


@pytest.mark.skipif(sys.version_info < (3, 13), reason="its prompt keeps no source")
def test_a_kernel_typed_again_and_a_mistake_in_a_program_at_the_prompt(tmp_path):
    again = SCRIPT.replace("* 2", "* 3").replace("twice(0)", "")
    wrong = SCRIPT.replace("xs.map(twice)", "xs.map(twice, by=2)").replace("twice(0)", "")
    output = python("-i", input=SCRIPT + again + wrong, env=os.environ | {"HOME": str(tmp_path)})
    assert "got [4 8]" in output and "got [ 6 12]" in output
    assert "return xs.map(twice, by=2)" in output.rpartition("CompileError")[2]


def test_without_source_the_message_names_the_remedy_and_the_remedy_works():
    with pytest.raises(
        sl.CompileError, match=r"(?s)kept no source for 'twice'.*sl\.kernel\(\"\"\""
    ):
        exec(SCRIPT, {})
    offset = 5  # noqa: F841 (the kernel's text uses it)
    k = sl.kernel("""
        def k(x: sl.i32) -> sl.i32:
            return x + offset
    """)
    assert k(1) == 6


@pytest.mark.parametrize("future", ["", "from __future__ import annotations"])
def test_closures_see_the_types_records_and_kernels_of_their_factory(future):
    made = define(f"""
        {future}
        def make(T, step):
            @sl.record
            class Pair:
                old: T
                new: T
            @sl.kernel
            def add(x: T) -> T:
                return x + step
            @sl.kernel
            def k(x: T) -> Pair:
                y: T = add(x)
                return Pair(x, y)
            @sl.program
            def program(xs: sl.Stream[T]) -> sl.Stream[Pair]:
                return xs.map(k)
            return sl.compile(program, backend="interp")
    """)
    assert made.make(sl.u8, 10)([250]).tolist() == [(250, 4)]
    assert made.make(sl.f32, 0.5)([250]).tolist() == [(250, 250.5)]


@pytest.mark.parametrize("future", ["", "from __future__ import annotations"])
def test_annotations_and_defaults_are_read_where_the_kernel_is_defined(future):
    made = define(f"""
        {future}
        kernels = []
        for T, n in ((sl.u8, 10), (sl.i32, 20)):
            @sl.kernel
            def k(x: T, n: T = n, *, m: T = 2 * n) -> T:
                return x + n + m
            kernels.append(k)
    """)
    assert [k(250) for k in made.kernels] == [24, 310]


def test_a_list_of_integers_stays_exact_in_all_64_bits():
    k = kernel_of("T = [2**64 - 1, 5]\ndef k(i: sl.i32) -> sl.u64:\n    return T[i] ^ 1")
    assert [k(0), k(1)] == [2**64 - 2, 4]


def test_a_function_can_be_made_a_kernel_far_from_its_def():
    def make(T):
        def k(x: T) -> T:
            return x + 10

        return k

    assert sl.kernel(make(sl.u8))(250) == 4


def test_captured_values_are_read_when_the_program_is_compiled():
    table, scale = np.array([1, 2]), 1

    @sl.kernel
    def k(x: sl.i32) -> sl.i64:
        return table[x] * scale

    @sl.program
    def program(xs: sl.Stream[sl.i32]) -> sl.Stream[sl.i64]:
        return xs.map(k)

    scale = 10
    before = sl.compile(program)
    table[1], scale = 3, 100
    assert before([1]).tolist() == [20]
    assert sl.compile(program)([1]).tolist() == [300]
    assert k(1) == 300


def test_a_captured_record_and_a_captured_table_of_records():
    k = kernel_of("""
        @sl.record
        class Gain:
            scale: sl.f32
            taps: sl.Array[sl.i16]
        @sl.record
        class Point:
            x: sl.i32
            y: sl.i32
        GAIN, ORIGIN = Gain(0.5, [1, 2, 3]), Point(1, 1)
        POINTS, LISTED = np.array([(1, 2), (3, 4)], Point.dtype), [ORIGIN, Point(10, 0)]
        def apply(gain: Gain, p: Point) -> sl.f32:
            return gain.scale * gain.taps[p.x - 1] + p.y
        def k(n: sl.i32) -> sl.f32:
            return apply(GAIN, POINTS[n]) + ORIGIN.y * LISTED[n].x
    """)
    assert [k(0), k(1)] == [3.5, 15.5]


def test_a_kernel_is_read_whole_however_it_is_laid_out():
    found = define('''
        @sl.kernel
        def one(x: sl.i32) -> sl.i32: return x
        @sl.kernel(
            inline=True,
        )
        def two(
            x: sl.i32,
        ) -> sl.i32:
            x += (1
        )
        # a comment at the margin

            return x
            """never reached,
        and at the margin"""
    ''')
    assert (found.one(1), found.two(1)) == (1, 2)
