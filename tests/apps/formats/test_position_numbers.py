"""Every app drops position numbers, and no other digit."""

from pathlib import Path

import pytest
from command_line import streamlang
from streamlang.apps.fold.reading import read_batches
from streamlang.apps.formats.sequences import read_sequences
from streamlang.apps.phylo import Alignment

import streamlang as sl
from streamlang.app import InputFile

BASES = "GGGGACUUCGGUCCCC"


@pytest.fixture(params=["sequences", "fold", "phylo"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(body):
        Path("in").write_text("".join(f">{name}\n{body}\n" for name in "abc"))
        if request.param == "phylo":
            return Alignment.read("in").sequences[0]
        if request.param == "fold":
            return next(read_batches(InputFile("in")))[0].letters.decode()
        return bytes(read_sequences(InputFile("in")).residues[0]).decode()

    return read


@pytest.mark.parametrize(
    "body",
    [
        "        1 GGGGACUUCG\n       11 GUCCCC",
        "     GGGGA CUUCG        10\n\n     GUCCC C            16",
        "1\tGGGGACUUCG\t10\n11\tGUCCCC\t16",
        "    5    10\nGGGGACUUCG\n        20\nGUCCCC",
    ],
)
def test_position_numbers_are_dropped(read, body, capsys):
    assert read(body) == BASES
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "body",
    [
        "GGGG6CUUC",
        "6GGGG",
        "GGGG6",
        "GGGG 6 CUUC",
        "1 GG7G",
        "6\nGGGG",
        "GGGG -5.40",
        "40 38 12\nG",
    ],
)
def test_other_digits_are_refused(read, body):
    with pytest.raises(sl.InputError, match=r"in:2: .*'\d'"):
        read(body)


@pytest.mark.parametrize("body", ["1 GGGGACUUCG\n21 GUCCCC", "GGGGACUUCG\nGUCCCC 7"])
def test_a_number_that_does_not_count_the_letters_gets_one_warning(read, body, capsys):
    assert read(body) == BASES
    assert capsys.readouterr().err == (
        "streamlang: in:3: a number is dropped as a position, but does not count the letters\n"
    )


def test_fastq_has_no_position_numbers():
    finished = streamlang("run fold -", stdin=b"@a\nAC6GU\n+\nIIII\n")
    assert ":2: '6' cannot be part of a sequence" in finished.complaint
