"""Users' text stays text when a spreadsheet opens a table."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from command_line import streamlang

from streamlang.app import TableWriter

LIVE = ["=1+1", "+1", "-A1", "-1+2", "@SUM(A1)", '"=1+1"', "'=1", " =1", "\t=1", "\r=1"]
INERT = ["-", "-5.70", "-1e-05", "((..))", "a=b", "a\r=1", 'a,"b"', '"a"', "'a", ""]


def written(format, *columns):
    with TableWriter(output := io.BytesIO(), format, "abc"[: len(columns)]) as table:
        table.write(*columns)
    return output.getvalue().decode()


@pytest.mark.parametrize("kind", [list, lambda x: np.array(x, object), np.array])
@pytest.mark.parametrize("text", LIVE + INERT)
def test_only_formulas_get_an_apostrophe(text, kind):
    columns, shown = (kind(["x", text]), np.array([1, -2])), "'" * (text in LIVE) + text
    assert [*csv.reader(io.StringIO(written("csv", *columns), newline=""))][2] == [shown, "-2"]
    escaped = shown.replace("\t", "\\t").replace("\r", "\\r")
    assert written("tsv", *columns) == f"a\tb\nx\t1\n{escaped}\t-2\n"
    assert json.loads(written("json", *columns))[1] == {"a": text, "b": -2}


def test_odd_columns():
    assert written("csv", [None, -1.5, "=a"], [1, 2, 3]) == "a,b\n,1\n-1.5,2\n'=a,3\n"
    assert written("csv", ["", "x"]) == 'a\n""\nx\n'
    assert written("tsv", ['"open'], ["x"]) == "a\tb\n'\"open\tx\n"


@pytest.mark.parametrize(("format", "mark"), [("tsv", "\t"), ("csv", ",")])
def test_the_apps_tables(format, mark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.fa").write_text(">=1+1\nGGGGACUUCGGUCCCC\n")
    Path("table").write_text("10.0.0.0/8 =1+1\n")
    Path("addresses").write_text("10.0.0.1\n11.0.0.1\n")

    def rows(words):
        lines = streamlang(f"run {words} --nodes 1 --format {format}").out.splitlines()
        return [line.split(mark) for line in lines[1:]]

    ((id, energy, structure, _),) = rows("fold s.fa")
    assert (id, float(energy), structure) == ("'=1+1", -10.8, "((((((....))))))")
    assert rows("align s.fa s.fa --match 1 --mismatch 1") == [["'=1+1", "'=1+1", "16"]]
    assert rows("route table addresses") == [
        ["10.0.0.1", "10.0.0.0/8", "'=1+1"],
        ["11.0.0.1", "-", "-"],
    ]
