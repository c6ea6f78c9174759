"""`streamlang run file.py:program`, and what all commands share."""

import gzip
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command_line import streamlang

from streamlang.cli import progress

PROGRAMS = """\
import streamlang as sl
print("this goes to standard error")
@sl.record
class Point:
    x: sl.i32
    y: sl.f32
@sl.kernel
def divide(x: sl.i32, n: sl.i32) -> sl.i32:
    return n // x
@sl.program
def quotients(xs: sl.Stream[sl.i32], n: sl.i32 = 12) -> sl.Stream[sl.i32]:
    return xs.map(divide, n=n)
def echo(T):
    @sl.kernel
    def same(x: T) -> T:
        return x
    @sl.program
    def program(xs: sl.Stream[T]) -> sl.Stream[T]:
        return xs.map(same)
    return program
points, rows, texts, floats = map(echo, (Point, sl.Array[sl.i32], sl.Array[sl.u8], sl.f64))
@sl.kernel
def pick(i: sl.i32, table: sl.Matrix[sl.i32], word: sl.Array[sl.u8]) -> sl.i32:
    return table[i, 1] + len(word)
@sl.program
def both(xs: sl.Stream[sl.i32], table: sl.Matrix[sl.i32], word: sl.Array[sl.u8]):
    return xs.map(pick, table=table, word=word), xs.map(divide, n=1 << 4)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.py").write_text(PROGRAMS)
    np.save("xs.npy", np.array([1, 2, 3]))


def run(arguments, text=None, **settings):
    if text is not None:
        Path("in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return streamlang(f"run p.py:{arguments}", **settings)


@pytest.mark.parametrize(
    ("arguments", "text", "output"),
    [
        ("quotients xs.npy", None, "value\n12\n6\n4\n"),
        ("quotients 1,2 -0x10 --backend interp", None, "value\n-16\n-8\n"),
        ("quotients []", None, "value\n"),
        ("quotients in.csv", "x\n1\n\n# note\n2.0\n", "value\n12\n6\n"),
        ("quotients in.csv", gzip.compress(b"1,2\r\n", mtime=0), "value\n12\n6\n"),
        ("quotients in.csv", "1\r2\r".encode("utf-16"), "value\n12\n6\n"),
        ("points in.csv", '\ufeffY;note;"x"\n0.1;"a;b";2\n', "x\ty\n2\t0.1\n"),
        ("points in.csv --format csv", "1\t2\n", "x,y\n1,2.0\n"),
        ("points '[(1, 2)]' --format json", None, '[\n{"x": 1, "y": 2.0}\n]\n'),
        ("floats in.csv --format json", "nan\n", '[\n{"value": "nan"}\n]\n'),
        ("rows in.csv", "1,2,,\n3\n", "value\n[1, 2]\n[3]\n"),
        ("quotients in.csv", "1.000000e+00\n\N{MINUS SIGN}2\n", "value\n12\n-6\n"),
        ("texts in.csv", '#; A\n"B"\n', "value\n[35, 59, 32, 65]\n[66]\n"),
        ("texts in.csv", "1,2\n", "value\n[1, 2]\n"),
        ("texts in.csv", "AC\nG\n", "value\n[65, 67]\n[71]\n"),
        ("""texts '["AC", ""]'""", None, "value\n[65, 67]\n[]\n"),
        ("both 1 in.csv GATTACA", "a,b\n1,2\n3,4\n", "value\n11\n\nvalue\n16\n"),
    ],
)
def test_inputs_and_outputs(arguments, text, output):
    assert run(arguments, text)[:2] == (0, output)


def test_standard_input_and_numpy_output():
    assert run("quotients - --format npy -o out.npy", stdin=Path("xs.npy").read_bytes()).out == ""
    assert np.load("out.npy").tolist() == [12, 6, 4]
    run("both 1 [[1,2],[3,4]] A --format npy -o out.npz")
    with np.load("out.npz") as archive:
        assert [array.tolist() for array in archive.values()] == [[5], [16]]


@pytest.mark.parametrize(
    ("arguments", "text", "problem"),
    [
        ("quotient 1", None, "did you mean 'quotients'?"),
        ("quotients", None, "takes XS [N]"),
        ("quotients 1 2 3", None, "takes XS [N], but was given 3"),
        ("quotients nothing.npy", None, "nothing.npy: No such file"),
        ("quotients . ", None, ".: Is a directory"),
        ("quotients 1 two", None, "argument 'n': 'two' is neither a file nor i32"),
        ("quotients [1.5]", None, "record 0: expected a value of i32, not float"),
        ("quotients 1,0", None, "p.py:9: kernel 'divide', record 1: integer division by zero"),
        ("quotients 1 --backend nativ", None, "did you mean 'native'?"),
        ("quotients in.csv", "1\n2\nthree\n", "in.csv:3: 'three' is not a value of i32"),
        ("quotients in.csv", "#DIV/0!\n2\n", "in.csv:1: '#DIV/0!' is not a value of i32"),
        ("quotients in.csv", '1\n""\n2\n', "in.csv:2: '' is not a value of i32"),
        ("quotients in.csv", "9.000\n", "in.csv:1: '9.000' is not a value of i32"),
        ("quotients in.csv", "1\nnan\n", "in.csv:2: 'nan' is not a value of i32"),
        ("quotients in.csv", "1e999999999\n", "is not a value of i32"),
        ("quotients in.csv", "1\n2,3\n", "in.csv:2: this row has 2 values, not 1"),
        ("quotients in.csv", b"\x93NUMPY\1\0", "this .npy file cannot be read"),
        ("quotients in.csv", gzip.compress(b"1\n" * 99, mtime=0)[:-9], "the file is cut short"),
        ("quotients in.csv", b"1\n\0\1", "in.csv:2: this is not a text file"),
        ("points in.csv", "x,z\n1,2\n", "in.csv:1: the header needs exactly one column 'y'"),
        ("points in.csv", "x,y\n1\n", "in.csv:2: this row has 1 values, not 2"),
        ("both 1 in.csv A", "1,2\n3\n", "in.csv:2: this row has 1 values, not 2"),
        ("rows [[1]] --format npy", None, "cannot hold ragged records"),
        ("quotients xs.npy -o xs.npy", None, "also an input"),
        ("quotients 1 -o nowhere/out", None, "nowhere/out: cannot write"),
    ],
)
def test_bad_input_gets_one_message(arguments, text, problem):
    assert problem in run(arguments, text).complaint


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("x = (", "p.py:1: '(' was never closed"),
        ("raise SystemExit(3)", "p.py:1: SystemExit: 3"),
        ("\nimport nothing", "p.py:2: ModuleNotFoundError"),
        (PROGRAMS.replace("n // x", "n / x"), "p.py:9: the result is i32, but this is f64"),
    ],
)
def test_a_broken_file_gets_one_message(source, problem):
    Path("p.py").write_text(source)
    assert problem in run("quotients 1").complaint


def test_a_program_with_only_defaults_needs_no_input():
    Path("p.py").write_text(
        PROGRAMS.replace("sl.Stream[sl.i32], n:", "sl.Stream[sl.i32] = (4,), n:")
    )
    assert run("quotients").rows == [["3"]]


def test_a_failed_run_leaves_the_old_output_and_no_draft():
    Path("out").mkdir()
    assert run("quotients 1 -o out/result").status == 0
    assert run("quotients 0 -o out/result").status == 2
    assert {x.name: x.read_text() for x in Path("out").iterdir()} == {"result": "value\n12\n"}


def test_the_report():
    run("quotients 1 --report report.json")
    report = json.loads(Path("report.json").read_text())
    assert report["backend"] == "native" and report["seconds"] > 0


def test_a_closed_pipe_ends_the_run_quietly():
    np.save("xs.npy", np.ones(300_000, np.int32))
    command = [sys.executable, "-m", "streamlang", "run", "p.py:quotients", "xs.npy"]
    with subprocess.Popen(command, stdout=-1, stderr=-1) as process:
        assert process.stdout.readline() == b"value\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"this goes to standard error\n", 141)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("ir", "floordiv"),
        ("notes", "division check on n // x"),
        ("llvm", " x i32>"),
        ("asm", "run:"),
    ],
)
def test_compile_emits(kind, text):
    assert text in streamlang(f"compile p.py:quotients --emit {kind}").out


def test_the_interpreter_has_no_assembly():
    assert "cannot emit" in streamlang("compile align --backend interp --emit asm").complaint


def test_list():
    assert {"align", "interp", "native", "hybrid,"} <= set(streamlang("list").out.split())


def test_bench_writes_its_rows_as_json(monkeypatch):
    from streamlang.bench import startup

    monkeypatch.setattr(startup, "_ROUNDS", 1)
    lines = streamlang("bench startup --json out.json").out.splitlines()
    rows = json.loads(Path("out.json").read_text())["rows"]
    assert len(lines) == len(rows) == 3 and all(row["seconds"] > 0 for row in rows)
    assert "has no benchmark" in streamlang("bench p.py:quotients").complaint


@pytest.mark.parametrize(("patience", "is_shown"), [(0, True), (1e9, False)])
def test_the_progress_bar_appears_on_a_terminal_when_a_run_is_long(patience, is_shown, monkeypatch):
    ours, theirs = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_PATIENCE", patience)
    with open(theirs, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        bar = progress.ProgressBar("work")
        bar.update(0.5)
        bar.close()
        print("end", file=terminal, flush=True)
        seen = b""
        while b"end" not in seen:
            seen += os.read(ours, 4096)
    os.close(ours)
    assert (b"50%" in seen) == is_shown


def test_a_pin_need_suit_only_one_of_an_apps_programs(tmp_path):
    report = tmp_path / "report.json"
    assert streamlang(f"run route --method scan --nodes 2 --pin longer4=1 --report {report}").rows
    assert json.loads(report.read_text())["per_node"][1]["busy_seconds"] > 0
    assert "no kernel 'nope' to pin" in streamlang("run route --nodes 2 --pin nope=1").complaint
