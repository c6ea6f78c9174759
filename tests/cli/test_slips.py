"""Slips at the command line that would lose a file, or pass unnoticed."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from command_line import streamlang

import streamlang as sl
from streamlang.app import InputFile
from streamlang.cli.apps import find_app, inputs_or_example

PROGRAM = """
import streamlang as sl

@sl.kernel
def size(text: sl.Array[sl.u8]) -> sl.i32:
    return len(text)

@sl.program
def sizes(texts: sl.Stream[sl.Array[sl.u8]]) -> sl.Stream[sl.i32]:
    return texts.map(size)
"""
FILES = {
    "p.py": PROGRAM,
    "m.toml": 'version = 1\nextends = "imagine"\n',
    "a.fa": ">a\nACGT\n>b\nACGA\n>c\nAGGA\n",
    "tree.svg": "(a:1,b:1,c:1);",
    "table.txt": "10.0.0.0/8 core\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


@pytest.mark.parametrize(
    "command",
    [
        "run p.py a.fa -o p.py",
        "run p.py:sizes a.fa --report ./p.py",
        "run route --backend m.toml -o m.toml",
        "compile route --backend m.toml -o m.toml",
        "compare route --backend native,m.toml --csv m.toml",
        "compare phylo a.fa --tree tree.svg --html tree.svg",
        "run phylo a.fa --tree tree.svg --plot tree.svg",
        "run phylo a.fa --checkpoint new.svg --plot new.svg",
        "run phylo a.fa --plot new.svg -o new.svg",
        "run phylo a.fa --checkpoint new -o new",
    ],
)
def test_no_output_replaces_a_file_in_use(command):
    complaint = streamlang(command).complaint
    assert "overwrit" in complaint or "a file of its own" in complaint
    assert {x.name: x.read_text() for x in Path().iterdir() if x.is_file()} == FILES


@pytest.mark.parametrize(
    ("options", "warning"),
    [("-o x.json", "add --format json"), ("-o x.tsv.gz", "not compressed"), ("-o x.tsv", "")],
)
def test_a_name_that_suggests_another_format(options, warning):
    finished = streamlang(f"run p.py '[[1]]' --backend interp {options}")
    assert finished.status == 0 and warning in finished.err and bool(warning) == bool(finished.err)


@pytest.mark.parametrize("command", ["run", "compare"])
def test_an_unfit_array_is_named_by_its_file(command):
    np.save("floats.npy", np.ones((2, 2)))
    assert "floats.npy: argument 'texts'" in streamlang(f"{command} p.py floats.npy").complaint


def test_fasta_for_a_program_of_lines():
    assert "headers count as data" in streamlang("run p.py a.fa --backend interp").err
    assert "none.fa: No such file" in streamlang("run p.py none.fa").complaint


def test_the_example_is_not_taken_for_piped_input(monkeypatch, capsys):
    for source, is_noted in ("a.fa", True), (os.devnull, False):
        with open(source) as stdin:
            monkeypatch.setattr(sys, "stdin", stdin)
            with inputs_or_example("route", find_app("route"), []):
                assert ("built-in example" in capsys.readouterr().err) == is_noted


def test_closed_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(sl.InputError, match="standard input: it is closed"):
        InputFile("-").head()


@pytest.mark.parametrize(
    ("text", "is_noted"), [("10.0.0.1, 8.8.8.8\n", True), ("sa,da\n8.8.8.8,10.0.0.1\n", False)]
)
def test_several_addresses_on_a_line(text, is_noted):
    finished = streamlang("run route table.txt -", text.encode())
    assert finished.rows == [["10.0.0.1", "10.0.0.0/8", "core"]]
    assert ("standard input:1: this line has several addresses" in finished.err) == is_noted


def test_energies_cut_between_sections():
    whole = "## RNAfold parameter file v2.0\n# stack\n" + "-100 " * 49
    for text, is_noted in (whole, True), (whole + "\n#END\n", False):
        Path("own.par").write_text(text)
        finished = streamlang("run fold - --eval -P own.par", b"GAAAC\n(...)\n")
        assert finished.status == 0 and ("no '#END'" in finished.err) == is_noted
