import csv
import gzip
import io
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from streamlang.cli.apps import find_app
from streamlang.cli.main import main

PROGRAM = """
import streamlang as sl

@sl.kernel
def divided(x: sl.i32, by: sl.i32) -> sl.i32:
    return x // by

@sl.program
def quotients(xs: sl.Stream[sl.i32], by: sl.i32) -> sl.Stream[sl.i32]:
    return xs.map(divided, by=by)
"""
FASTA = b">a\nGATTACAGATTACA\n>b\nCATGCATG\n"
TWO = ("--nodes", "1,2", "--strategy", "parallel")
MINE = ("mine.py:quotients", "[1, 2, 3]", "-2")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(PROGRAM)
    Path("q.fa").write_bytes(FASTA)


@pytest.fixture
def compare(monkeypatch, capsys):
    def run(*words, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["streamlang", "compare", *words])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = 0
        try:
            main()
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


def written():
    return sorted(set(os.listdir()) - {"mine.py", "q.fa", "__pycache__"})


def test_a_program_gives_a_table_and_every_file(compare):
    names = {"json": "a.json", "csv": "b.csv", "plot": "c.png", "html": "d.html", "trace": "e.json"}
    flags = [word for kind, name in names.items() for word in (f"--{kind}", name)]
    done = compare(*MINE, "--backend", "native, interp", *TWO, "--strategy", "auto", *flags)
    assert (done.status, done.err, written()) == (0, "", list(names.values()))
    assert "mine.py:quotients on interp: measured time" in done.out
    rows = json.loads(Path("a.json").read_text())
    assert [row["strategy"] for row in rows] == ["single", "parallel", "auto"] * 2
    table = csv.DictReader(Path("b.csv").read_text().splitlines())
    assert [float(row["speedup"]) for row in table] == [row["speedup"] for row in rows]
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    assert "divided" in Path("d.html").read_text()
    assert "divided" in [x["name"] for x in json.loads(Path("e.json").read_text())["traceEvents"]]


def test_a_file_on_standard_output_moves_the_table_aside(compare):
    done = compare(*MINE, *TWO, "--pin", "divided=1", "--json", "-")
    assert {span["node"] for span in json.loads(done.out)[1]["timeline"]} == {1}
    assert "speedup" in done.err


def test_an_app_with_no_inputs_runs_its_example(compare):
    done = compare("align", "--top", "1", *TWO)
    assert done.status == 0 and "parallel on 2 nodes" in done.out


def test_standard_input_and_pipes_serve_every_run_and_warnings_come_once(compare):
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as pipe:
            pipe.write(FASTA)
        done = compare("align", f"/dev/fd/{reading}", "-", *TWO, stdin=gzip.compress(FASTA))
    assert done.status == 0 and "All outputs agree." in done.out
    assert done.err.count("looks like DNA") == 1


def test_bad_standard_input_is_called_that(compare):
    done = compare("align", "q.fa", "-", "--matrix", "DNAFULL", *TWO, stdin=b">a\n\0")
    assert done.status == 2 and done.err.startswith("streamlang: standard input")


def test_an_app_whose_results_vary_is_caught(compare, monkeypatch):
    align, runs = find_app("align"), []

    def run(job):
        align.run(job)
        job.output.write(b"stray" * len(runs))
        runs.append(job)

    monkeypatch.setattr("streamlang.cli.apps.find_app", lambda name: replace(align, run=run))
    done = compare("align", "q.fa", "q.fa", *TWO, "--json", "rows.json")
    assert (done.status, done.out, written()) == (2, "", [])
    assert "parallel on 2 native nodes disagrees with single on 1 native node" in done.err


def test_a_fault_leaves_old_files_as_they_were(compare):
    Path("page.html").write_text("old")
    done = compare("mine.py", "[1]", "0", *TWO, "--html", "page.html", "--csv", "new.csv")
    assert done.status == 2 and "kernel 'divided', record 0" in done.err
    assert (written(), Path("page.html").read_text()) == (["page.html"], "old")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--backend native,nativ", "did you mean 'native'"),
        ("--strategy auto,", "there is no strategy ''"),
        ("--nodes 1,two", "'two' is not a valid integer"),
        ("--nodes -1", "at least 1"),
        ("--nodes 2,4 --pin divided=3", "from 0 to 1, not 3"),
        ("--nodes 2,4 --pin divided=0-2", "from 0 to 1, not 2"),
        ("--pin divided=0,3-1", "3-1 runs backwards"),
        ("--pin divided=1-", "smooth=0-3,6"),
        ("--html nowhere/page.html", "nowhere/page.html: cannot write"),
        ("--html .", "Is a directory"),
        ("--html new/", "needs the name of a file"),
        ("--json mine.py", "would be overwritten"),
        ("--json same --csv ./same", "cannot both write"),
        ("--json - --trace -", "cannot both write"),
        ("--plot plot.txt", "must end in .png, .svg or .pdf"),
        ("--plot plot.png", "pip install 'streamlang[plot]'"),
        ("extra", "takes XS BY, but was given 3"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(words, message, compare, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delattr("streamlang.executable.Executable.run")
    done = compare(*MINE, *words.split())
    assert (done.status, done.out, written()) == (2, "", [])
    assert message in done.err


def test_an_apps_bad_pin_is_refused_before_anything_runs(compare, monkeypatch):
    monkeypatch.delattr("streamlang.executable.Executable.run")
    done = compare("align", *TWO, "--pin", "nothing=1")
    assert done.status == 2 and "no kernel 'nothing'" in done.err


def test_an_ascii_terminal_gets_a_table_too():
    command = [sys.executable, "-m", "streamlang", "compare", *MINE, "--nodes", "5"]
    done = subprocess.run(
        [*command, "--strategy", "parallel"],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=True,
    )
    assert b"parallel on 5 nodes" in done.stdout and b"?" not in done.stdout


def test_other_commands_do_not_load_the_comparison():
    code = "import sys, streamlang.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert b"streamlang.cli.compare" in loaded and b"streamlang.comparison.sweep" not in loaded
