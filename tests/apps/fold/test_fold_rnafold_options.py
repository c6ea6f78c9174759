"""-p, -C and RNAfold's spellings, on the command line."""

import json
import random

import pytest
from command_line import streamlang
from streamlang.apps.fold import batches, engine, entries
from streamlang.apps.fold.reading import read_batches

import streamlang as sl
from streamlang.app import InputFile

HAIRPIN, FOLDED = "GGGGACUUCGGUCCCC", "((((((....))))))"
TWO_STEMS = HAIRPIN + "AAAGGGAAACCC"
FASTA = f">two stems\n{TWO_STEMS}\n>flat\nAAAAAA\n"
ENSEMBLES = (  # as ViennaRNA 2.8.0 has them
    ">two stems\n"
    "GGGGACUUCGGUCCCCAAAGGGAAACCC\n"
    "((((((....))))))...(((...))) (-13.90)\n"
    "((((((....))))))...(({...))} [-14.30]\n"
    "((((((....))))))...(((...))) {-13.90 d=2.18}\n"
    " frequency of mfe structure in ensemble 0.519877; ensemble diversity 2.51  \n"
    ">flat\n"
    "AAAAAA\n"
    "...... (  0.00)\n"
    "...... [ -0.00]\n"
    "...... {  0.00 d=0.00}\n"
    " frequency of mfe structure in ensemble 1; ensemble diversity 0.00  \n"
)


def fold(text, options="", nodes=1):
    return streamlang(f"run fold - --nodes {nodes} {options}", stdin=text.encode())


def test_ensembles_print_as_rnafolds_and_can_be_read_back():
    assert fold(FASTA, "-p") == (0, ENSEMBLES, "") == fold(ENSEMBLES, "--partfunc")


def test_tables_gain_columns_after_the_usual_ones():
    header, two, flat = (x.split("\t") for x in fold(FASTA, "-p --format tsv").out.splitlines())
    assert header[:5] == ["id", "energy", "structure", "sequence", "ensemble_energy"]
    assert (two[4], flat[4], two[header.index("centroid")]) == ("-14.3032", "0.0000", two[2])
    first = json.loads(fold(FASTA, "-p --format json").out)[0]
    assert list(first) == header and first["ensemble_energy"] == pytest.approx(-14.303174)


def test_pairs_count_from_one_and_a_centroid_has_a_table_of_its_own():
    rows = fold(FASTA, "--format pairs --bppmThreshold 0.5").rows
    assert len(rows) == 9 and rows[0][:3] == ["two", "1", "16"] and 0.5 < float(rows[0][3]) < 1
    titles = [x for x in fold(FASTA, "-p --format ct").out.splitlines() if "ENERGY" in x]
    assert titles[1].endswith("-13.90 two centroid") and len(titles) == 4


def test_pairs_are_held_for_only_a_few_long_sequences_at_a_time(monkeypatch):
    text = f"{HAIRPIN}\n" * 5
    whole, sizes, solve = fold(text, "--format pairs"), [], engine.Engine.solve
    monkeypatch.setattr(batches, "_MOST_LISTED_CELLS", 2 * len(HAIRPIN) ** 2)
    monkeypatch.setattr(engine.Engine, "solve", lambda *x: sizes.append(len(x[1])) or solve(*x))
    assert fold(text, "--format pairs") == whole and sizes == [2, 2, 1]


def test_rnafolds_spellings():
    sequence, dna = "GGGACAUUGCUGUUGCGCACUAAGCG", HAIRPIN.replace("U", "T")
    assert fold(sequence, "--noLP -d0") == fold(sequence, "--no-lp -d 0") != fold(sequence, "-d0")
    kept = f"{dna}\n{FOLDED} ( -9.90)\n"  # the tetraloop is listed with U
    assert fold(dna, "--noconv").out == kept == fold(kept, "--noconv --eval").out
    assert fold(dna, "--noconv --method plain").out == kept


@pytest.mark.slow
@pytest.mark.parametrize(
    ("marks", "options", "energy", "doubt"),
    [
        (">>>>" + "." * 24, "", "-5.50", ""),
        (">" + "x" * 27, "", "0.00", ""),
        ("." * 27 + "\n>", "", "-13.90", ""),
        (">>>>____" + "." * 20, "", "-5.50", ":3: only the marks"),
        ("(.........\n.......)..........", "", "-9.90", ""),
        ("(................)..........", "--enforceConstraint", "-5.80", ""),
        ("(................)..........", "--canonicalBPonly", "-13.90", ""),
        ("xxxx", "", "-5.50", ":3: this constraint is shorter"),
        ("", "", "-13.90", ":1: this sequence has no constraint"),
        (".......|" + "." * 20, "", "-13.90", ":3: as in RNAfold, '|' has no effect without"),
        ("[[....]]" + "." * 20, "", "-13.90", ":3: only the marks . x | < > ( ) have any"),
        ("..(..).." + "." * 20, "", "-13.90", ":3: a pair round fewer than three bases"),
    ],
)
def test_constraints(marks, options, energy, doubt):
    found = fold(f">a\n{TWO_STEMS}\n{marks}\n", f"-C --format tsv {options}")
    assert [x[1] for x in found.rows] == [energy]
    assert doubt in found.err and bool(doubt) == bool(found.err)


@pytest.mark.parametrize(
    ("marks", "options", "message"),
    [
        ("((...)", "-C", ":3: '(' at position 1 of the constraint is never closed"),
        ("x" * 17, "-C", ":3: the constraint has 17 marks for 16 bases"),
        pytest.param(
            "|" + "x" * 15,
            "-p -C --enforceConstraint",
            ":3: no structure obeys this constraint",
            marks=pytest.mark.slow,
        ),
        ("", "-p -T -273", ":1: with these energies, the partition function does not fit"),
        ("", "--enforceConstraint", "need -C"),
        (FOLDED, "--eval -p", "--eval folds nothing"),
        ("", "-p --bppmThreshold 2", "must lie between 0 and 1"),
    ],
)
def test_bad_input(marks, options, message):
    assert message in fold(f">a\n{HAIRPIN}\n{marks}\n", options).complaint


@pytest.mark.slow
def test_what_is_printed_does_not_depend_on_how_far_the_reading_is_ahead(monkeypatch):
    monkeypatch.setattr(entries, "_BATCH_SEQUENCES", 2)
    good, impossible = f">a\n{HAIRPIN}\n{'.' * 16}\n", ">b\nAAAAA\n|....\n"
    text = good * 9 + impossible + good + "ACGU\n>c\nAC&GU\n"
    alone = fold(text, "-C --enforceConstraint")
    assert alone.out.count(">") == 8 and alone.err.count("\n") == 1 and ":30: no struc" in alone.err
    assert fold(text, "-C --enforceConstraint", nodes=2) == alone
    monkeypatch.setattr(engine, "records_to_fill", lambda compiled: 1024)
    assert fold(text, "-C --enforceConstraint") == alone


def test_plain_fasta_keeps_its_line_numbers_across_blocks(monkeypatch):
    monkeypatch.setattr("streamlang.files.input_file._BLOCK", 64)
    monkeypatch.setattr("streamlang.apps.formats.sequences._WORTH_SCANNING", 0)
    found = fold(">a\nACGU\n\nAC\n" * 20 + ">p\nMKVLHEEW\n" + ">a\nACGU\nAC\n" * 20, "--format tsv")
    assert ":81: this does not look like RNA" in found.err
    assert [row[3] for row in found.rows] == ["ACGUAC"] * 20 + ["MKVLHEEW"] + ["ACGUAC"] * 20


@pytest.mark.parametrize("seed", range(20))
def test_scanned_blocks_read_as_their_lines_do(monkeypatch, tmp_path, seed):
    def read():
        doubts = []
        try:
            found = read_batches(InputFile(str(path)), lambda *x: doubts.append(x), seed % 2, 900)
            return [list(batch) for batch in found], doubts
        except sl.InputError as error:
            return str(error), doubts

    usual = [">a\n", "> b c \t\n", ">\tc\n", "ACGU\n", "ggau\n", "\n"]
    odd = [">\n", ">..\n", ">x \n", ">é\n", "(..)\n", "; note\n", "AC GU\n", "AXA\n", ">\1d\n"]
    lines = random.Random(seed).choices(usual + odd, [60] * len(usual) + [1] * len(odd), k=300)
    (path := tmp_path / "in").write_text(">first\n" + "".join(lines))
    monkeypatch.setattr("streamlang.files.input_file._BLOCK", 100)
    monkeypatch.setattr(entries, "_BATCH_SEQUENCES", 11)
    expected = read()
    monkeypatch.setattr("streamlang.apps.formats.sequences._WORTH_SCANNING", 0)
    assert read() == expected
