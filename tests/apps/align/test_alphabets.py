"""Under --match, a pair's result is its own."""

from pathlib import Path

import pytest
from command_line import streamlang

SEQUENCES = {
    "primer": "GTGYCAGCMGCCGCGGTAA",
    "gene": "AAGTGCCAGCAGCCGCGGTAATACG",
    "rna": "gugccagcNNccgc",
    "peptide": "MKWVTHRS",
    "protein": "LEMKWVTHRSGATTACAFFPQ",
    "motif": "GATTACA",
    "empty": "",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def align(queries, targets, options=""):
    for path, names in (("q", queries), ("t", targets)):
        Path(path).write_text("".join(f">{x}\n{SEQUENCES[x]}\n" for x in names))
    scores = "--match 2 --mismatch 3 --gap-open 5 --gap-extend 2"
    return streamlang(f"run align q t {scores} --nodes 1 {options}")


@pytest.mark.parametrize(
    ("query", "target", "options", "score", "warns"),
    [
        ("primer", "gene", "", 34, False),
        ("gene", "primer", "", 34, False),
        ("rna", "gene", "", 24, False),
        ("peptide", "protein", "", 16, False),
        ("motif", "protein", "", 14, False),
        ("primer", "primer", "", 34, True),
        ("peptide", "peptide", "", 16, True),
        ("primer", "gene", "--alphabet protein", 28, False),
        ("peptide", "peptide", "--alphabet dna", 2, False),
    ],
)
def test_the_alphabet_of_a_pair(query, target, options, score, warns):
    finished = align([query], [target], options)
    assert finished.rows == [[query, target, str(score)]]
    assert ("--alphabet" in finished.err) == warns


@pytest.mark.parametrize("options", ["--cigar", "--cigar --mode global --top 9"])
@pytest.mark.slow
def test_no_row_depends_on_the_other_sequences(options):
    alone = [align([x], [y], options).rows[0] for x in SEQUENCES for y in SEQUENCES]
    assert sorted(align(SEQUENCES, SEQUENCES, options).rows) == sorted(alone)


def test_a_matrix_takes_no_alphabet():
    assert "a matrix has its own" in streamlang("run align --alphabet dna").complaint
