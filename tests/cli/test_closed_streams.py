"""Commands that a shell starts with standard input, output or error closed."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import streamlang

# It writes to the descriptors themselves, as a C library would.
NOISY = """
import contextlib, os
import streamlang as sl
@sl.program
def same(xs: sl.Stream[sl.i32]):
    for descriptor in (0, 1, 2):
        with contextlib.suppress(OSError):
            os.write(descriptor, b"noise")
    return xs
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.py").write_text(NOISY)


def shell(arguments):
    command = f"{shlex.quote(sys.executable)} -m streamlang {arguments}"
    done = subprocess.run(
        command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "run route",
        "run route -o /dev/stdout",
        "run route -o out --report -",
        "compile route",
        "compare route --nodes 1 --strategy single",
        "list",
        "--version",
        "run --help",
    ],
)
def test_output_that_would_be_lost_is_an_error(arguments):
    assert shell(f"{arguments} >&-") == (2, "", "streamlang: standard output: it is closed\n")
    assert not Path("out").exists()


@pytest.mark.parametrize("closed", [">&-", "<&- >&- 2>&-"])
def test_a_file_is_written_and_takes_no_standard_descriptor(closed):
    assert shell(f"run p.py [1,2] -o out {closed}")[0] == 0
    assert Path("out").read_text() == "value\n1\n2\n"


def test_without_standard_error_the_results_and_the_status_are_the_same():
    assert shell("run route 2>&-") == (0, streamlang("run route").out, "")
    assert shell("run route missing.txt missing.txt 2>&-") == (2, "", "")
    assert shell("run route --report /dev/stderr 2>&-")[0] == shell("list >&- 2>&-")[0] == 2
    status, rows, _ = shell("compare route --nodes 1 --strategy single --json - 2>&-")
    assert status == 0 and json.loads(rows)[0]["nodes"] == 1


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_closed_input_is_not_taken_for_empty(name):
    Path("table.txt").write_text("10.0.0.0/8 core\n")
    status, out, said = shell(f"run route table.txt {name} -o out <&-")
    assert (status, out, said.count("\n")) == (2, "", 1) and not Path("out").exists()
    assert ("standard input" if name == "-" else name) in said
