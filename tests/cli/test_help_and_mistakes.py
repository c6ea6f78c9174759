"""The command line as a newcomer meets it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import streamlang

from streamlang.cli.main import cli
from streamlang.runtime.plugins import plugins

FOR_EACH_APP = ["run", "compile", "compare"]
DOUBLE = """
import streamlang as sl
@sl.kernel
def twice(x: sl.i32) -> sl.i32:
    return 2 * x
@sl.program
def doubled(xs: sl.Stream[sl.i32]):
    return xs.map(twice)
"""


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def example_of(command):
    (example,) = re.findall(r"Example: streamlang (.*)", streamlang(f"{command} --help").out)
    assert example.startswith(command)
    return example


@pytest.mark.parametrize("command", ["", "list", *FOR_EACH_APP, "compile route", "compare route"])
def test_an_example_runs(command, monkeypatch):
    monkeypatch.setattr("streamlang.comparison.sweep._MOST_ROUNDS", 1)
    for name in ("queries.fa", "targets.fa"):
        Path(name).write_text(">one\nMKWVTFISLL\n")
    finished = streamlang(example_of(command))
    assert finished.status == 0, finished.err


@pytest.mark.parametrize(
    "command", [*cli.commands, *(f"{x} {app}" for x in FOR_EACH_APP for app in plugins("app"))]
)
def test_every_command_has_an_example_that_parses(command):
    name, *words = example_of(command).split()
    found = cli.commands[name]
    if name in FOR_EACH_APP:
        found = found.get_command(None, words.pop(0))
    given = found.make_context(name, words).params
    if "name" in given:
        assert given["name"] in plugins("paper" if name == "reproduce" else "app")


def test_the_example_for_a_users_program_names_its_inputs():
    Path("mine.py").write_text(DOUBLE)
    assert streamlang(example_of("run mine.py").replace("XS", "1,2")).rows == [["2"], ["4"]]
    assert "also an input" in streamlang("compile mine.py -o mine.py").complaint


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("rn", "No such command 'rn'"),
        ("run alig", "did you mean 'align'?"),
        ("run --nodes 2 route", "streamlang run APP --nodes"),
        ("run route --backend nativ", "did you mean 'native'?"),
        ("run route --strategy paralel", "did you mean 'parallel'?"),
        ("run route --nodes 0", "from 1 to 1,024, not 0"),
        ("run route --nodes two", "(see streamlang run route --help)"),
        ("run route --report missing/timing.json", "missing/timing.json: cannot write"),
        ("run route -o same --report ./same", "--output and --report cannot both write"),
        ("run route -o folder/", "--output needs the name of a file"),
        ("run route --report ''", "--report needs the name of a file"),
        ("compile route -o graph.svg", "only --emit graph makes a picture"),
        ("compare route --nodes 0", "at least 1"),
        ("reproduce", "Missing argument"),
        ("reproduce imagin", "did you mean 'imagine'?"),
        ("bench kernel", "did you mean 'kernels'?"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(command, words):
    (line,) = streamlang(command).complaint.splitlines()
    assert line.startswith("streamlang: ") and words in line and not [*Path().iterdir()]


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [
        ("matplotlib", "compare route --plot a.png", "plot"),
        ("matplotlib", "reproduce imagine --plot a.png", "plot"),
        ("matplotlib", "compile route --emit graph -o a.png", "plot"),
        ("distributed", "run route --backend dask", "dask"),
        ("distributed", "bench dask", "bench"),
        ("numba", "bench", "bench"),
    ],
)
def test_a_missing_extra_is_named(module, command, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    (line,) = streamlang(command).complaint.splitlines()
    assert line.endswith(f"pip install 'streamlang[{extra}]'")


def test_help_and_the_version_load_no_app():
    script = """
import sys
from streamlang.cli.main import cli
for words in ("--version", "--help", "run --help"):
    cli.main(words.split(), standalone_mode=False)
assert "numpy" not in sys.modules
"""
    assert b"streamlang, version" in subprocess.check_output([sys.executable, "-c", script])
