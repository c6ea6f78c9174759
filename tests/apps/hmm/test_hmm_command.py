"""`streamlang run hmm`, its model files and its packed libraries."""

import gzip
import json
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from command_line import streamlang
from plan7 import on_one_node
from streamlang.apps.hmm import Library, Searcher, engine
from streamlang.apps.hmm.alphabets import DNA
from streamlang.apps.hmm.readers import packing
from streamlang.apps.hmm.readers.packing import MAGIC
from streamlang.apps.hmm.synthetic import Family

import streamlang as sl

BOX = Path(__file__).with_name("box.hmm").read_text()
NEW = Family.hmmer3(Family.random(np.random.default_rng(0), "new", 4, DNA), "GA    -9.0 -9.0;")
SEQUENCES = ">one\nGGTATAAGG\n>two\nCTATAGCCTACTAACC\n>none\nGGCCGGCC\n>vague\nTANAR\n"
# What hmm2search prints for those.
PAIRS = """\
model sequence score evalue domains accession
box two 11.1 3.4e-05 2 BX1
box one 6.8 0.0011 1 BX1
box vague 2.8 0.025 1 BX1
box none -11.1 4 1 BX1
""".replace(" ", "\t")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("streamlang.compiler.compiler_for", lambda *_, **__: on_one_node)
    Path("m.hmm").write_text(BOX)
    Path("s.fa").write_text(SEQUENCES)


def hmm(arguments="", **settings):
    return streamlang(f"run hmm {arguments}", **settings)


def tables(path):
    models = Library.load(path)._models
    arrays = models.facts, *models.tables.values()
    return models.names, models.accessions, [x.tobytes() for x in arrays]


def test_the_pairs_and_the_domains():
    assert hmm("m.hmm s.fa").out == PAIRS
    assert [" ".join(row[1:]) for row in hmm("m.hmm s.fa --alignments").rows] == [
        "two 6.6 0.0013 1 2 2 6 1 5 TATAa TATAG BX1",
        "two 4.5 0.0066 2 2 9 14 1 5 TA.TAa TAcTAA BX1",
        "one 6.8 0.0011 1 1 3 7 1 5 TATAa TATAA BX1",
        "vague 2.8 0.025 1 1 1 5 1 5 TATAa TANAR BX1",
        "none -11.1 4 1 1 1 1 1 5 TATAa ----G BX1",
    ]
    first = json.loads(hmm("m.hmm s.fa --format json").out)[0]
    assert list(first.values()) == ["box", "two", 11.1, 3.4e-05, 2, "BX1"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-E 0.01", "two one"),
        ("-T 7", "two"),
        ("-Z 4000", "two one"),
        ("-Z 4000 --all", "two one vague none"),
        ("--cutoffs GA", "two one"),
        ("--domains --domain-score 5", "two one"),
        ("--domains --domain-evalue 0.01", "two two one"),
        ("--database models", "one two none vague"),
        ("-E 0", ""),
        ("--domains --domain-score 1e300", ""),
    ],
)
@pytest.mark.filterwarnings("error")
def test_thresholds_and_order(options, expected):
    assert [row[1] for row in hmm(f"m.hmm s.fa {options}").rows] == expected.split()


def test_the_larger_side_is_the_database():
    Path("many.hmm").write_text(BOX * 40)
    rows = hmm("many.hmm s.fa").rows
    assert len(rows) == 120 and rows[0][1:4] == ["one", "6.8", "0.011"]
    assert hmm("many.hmm s.fa --database sequences").rows == hmm("m.hmm s.fa").rows * 40


def test_batches_change_nothing(monkeypatch):
    Path("s.fa").write_text("".join(f">s{k}\n{'TATAA'[k % 3 :]}{'C' * 400}\n" for k in range(6000)))
    whole = hmm("m.hmm s.fa -E 3").rows
    monkeypatch.setattr(engine, "residues_to_fill", lambda *_: 1)
    assert len(whole) == 2000 and hmm("m.hmm s.fa -E 3").rows == whole


@pytest.mark.parametrize("options", ["--alignments", "--all --domains"])
def test_calls_that_overlap_or_take_several_models_change_nothing(monkeypatch, options):
    Path("m.hmm").write_text(BOX + NEW + BOX)
    Path("s.fa").write_text(">empty\n" + SEQUENCES * 40)
    expected = hmm(f"m.hmm s.fa {options} --nodes 1").out
    monkeypatch.setattr(engine, "records_to_fill", lambda _: 1000)
    for most, worth in (1, 8), (400, 1000), (1000, 130):
        monkeypatch.setattr(engine, "_MOST_PAIRS", most)
        monkeypatch.setattr(engine, "_WORTH_A_CALL", worth)
        assert hmm(f"m.hmm s.fa {options} --nodes 2").out == expected


def test_odd_sequences():
    messy = "\ufeff\r\n> one x\r\n1 ggu auaagg\r\n>empty\r\n>two\r\nCTATAGCCTACTAACC\r\n>none\r\n"
    assert (
        hmm("m.hmm -", stdin=gzip.compress(f"{messy}GGCCGGCC\n>vague\nTA*AR".encode())).out == PAIRS
    )
    gapped = hmm("m.hmm -", stdin=b">a\nTA-AR\n>a\nTA.AR\n")
    assert [row[1:3] for row in gapped.rows] == [["a", "2.8"]] * 2 and "gaps" in gapped.err
    assert hmm("m.hmm - --all", stdin=b">empty\n").rows == []


def test_a_protein_is_refused_whatever_its_neighbours():
    Path("mixed.fa").write_text(f">dna\n{'ACGT' * 500}\n>odd\nMKWCHEYDFRNPIQGA\n")
    assert "look like proteins, such as 'odd'" in hmm("m.hmm mixed.fa").complaint


def test_a_guessed_database_is_named():
    assert "E-values count the" in hmm().err
    assert "E-values" not in hmm("--database models").err + hmm("-Z 5").err


def test_hmmer3_scores_come_with_a_note():
    Path("new.hmm").write_text(NEW)
    finished = hmm("new.hmm s.fa --cutoffs ga")
    assert len(finished.rows) == 4 and "Forward scores, which are higher" in finished.err


def test_the_example_finds_what_was_hidden():
    found = {(row[0], row[1], row[4]) for row in hmm("--cutoffs ga").rows}
    assert found == {(f"family{k}", f"family{k}_x{n}", str(n)) for k in (1, 2, 3) for n in (1, 2)}


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.replace("//\n", "//\n\ufeff", 1),
        lambda text: "\n# a note\n" + text.replace("\n", " \n\n").rstrip(),
        lambda text: text.replace("  ", "\t"),
        lambda text: text.replace("HMMER3/f", "HMMER3/b").replace(" - - -\n", " -\n"),
        lambda text: re.sub("  COMPO.*\n", "", text),
        lambda text: text.replace("LENG", "COM   " + "long " * 500_000 + "\nLENG"),
    ],
)
def test_models_as_people_save_them(change):
    Path("clean").write_text(BOX + NEW)
    Path("saved").write_bytes(gzip.compress(change(BOX + NEW).encode()))
    assert change(BOX + NEW) != BOX + NEW and tables("saved") == tables("clean")


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("3.2\nXT", "3.2 XT", ":7: model 'box' is damaged: XT must start a line"),
        ("NULT     -415  -2000\n", "", ":1: model 'box' is damaged: it has no NULT line"),
        ("NAME  box\n", "", ":1: this model is damaged: it has no NAME line"),
        ("NULT     -415", "NULT", ":9: model 'box' is damaged: NULT should be followed by 2"),
        ("NULE        0", "NULE *", "NULE line has impossible values"),
        ("-3.5 0.8", "-3.5 0", "its score statistics are impossible"),
        ("Nucleic", "coins", ":6: model 'box' is damaged: the alphabet 'coins'"),
        ("LENG  5", "LENG  6", ":30: model 'box' is damaged: LENG is 6, but the model ends"),
        ("LENG  5", "LENG  4", ":27: model 'box' is damaged: LENG is 4, but the model has no"),
        ("LENG  5", "LENG  1e9", ":5: model 'box' is damaged: LENG must be a whole number"),
        ("  1880", "", ":21: model 'box' is damaged: expected 5 fields, not 4"),
        ("1880", "18x0", ":21: model 'box' is damaged: '18x0' is not a possible score"),
        ("1880", "9999999", "'9999999' is not a possible score"),
        ("     3  -3000", "     4  -3000", ":21: model 'box' is damaged: expected node 3 here"),
        ("-400  -2500  -4000", "* * *", "one of its states has no way out"),
        ("HMM        A", "A", "there is no line that starts with HMM"),
        ("//\nHMMER3", "HMMER3", ":30: model 'box' is damaged: LENG is 5, but the model has no"),
        ("//\nHMMER3", "//\nHMMER1", ":31: expected a model (HMMER2.0, or HMMER3/b to /f)"),
        (" 0.00000", " -1.0000", "model 'new' is damaged: '-1.0000' is not a possible score"),
        ("*\n//\n", "*\n", ":31: the model that starts here has no '//'; the file is cut short"),
    ],
)
def test_damaged_models(old, new, problem):
    assert old in BOX + NEW
    Path("m.hmm").write_text((BOX + NEW).replace(old, new, 1))
    with pytest.raises(sl.InputError) as raised:
        Library.load("m.hmm")
    assert str(raised.value).startswith("m.hmm:") and problem in str(raised.value)


def test_any_line_may_be_lost_without_a_crash():
    lines, refused = (BOX + NEW).splitlines(keepends=True), 0
    for k in range(len(lines)):
        for kept in (lines[:k] + lines[k + 1 :], [*lines[:k], "//\n"]):
            Path("m.hmm").write_text("".join(kept))
            try:
                Library.load("m.hmm")
            except sl.InputError:
                refused += 1
    assert refused >= 2 * len(lines) - 10


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("s.fa m.hmm", "s.fa:1: expected a model"),
        ("m.hmm m.hmm", "m.hmm:1: this is a HMMER model file"),
        ("binary s.fa", "binary: this is a binary HMMER model"),
        ("empty s.fa", "empty: there are no models"),
        ("mixed s.fa", "mixed:31: model 'amino' has another alphabet"),
        ("m.hmm protein.fa", "protein.fa: the models are for DNA, but"),
        ("m.hmm missing.fa", "missing.fa: No such file"),
        ("m.hmm", "takes MODELS and SEQUENCES"),
        ("m.hmm s.fa --pack", "with --pack only MODELS"),
        ("m.hmm s.fa --cutoffs tc", "model 'box' has no TC cutoffs"),
        ("m.hmm s.fa --cutoffs ga -T 1", "give no other"),
        ("m.hmm s.fa --all -E 1", "give no -E or -T"),
    ],
)
def test_mistakes(arguments, problem):
    Path("binary").write_bytes(struct.pack("<I", 0xE8EDEDB5) + bytes(20))
    Path("empty").touch()
    Path("mixed").write_text(BOX + Family.random(np.random.default_rng(0), "amino", 2).hmmer2())
    Path("protein.fa").write_text(">p\nMKWCHEYDFRNPIQGA\n")
    assert problem in hmm(f"{arguments} -o out").complaint and not Path("out").exists()


@pytest.mark.parametrize("text", [BOX, NEW, BOX + NEW + BOX], ids=["old", "new", "both"])
def test_a_packed_library_is_the_same_library(text):
    Path("m.hmm").write_text(text)
    assert hmm("m.hmm --pack -o packed").status == 0
    Path("packed.gz").write_bytes(gzip.compress(Path("packed").read_bytes()))
    assert tables("packed") == tables("packed.gz") == tables("m.hmm")
    assert hmm("- s.fa", stdin=Path("packed").read_bytes()).rows == hmm("m.hmm s.fa").rows
    mapped = Searcher("packed", compile=on_one_node)
    mapped.library.pack("packed")
    assert tables("packed") == tables("m.hmm") and np.isfinite(mapped.scores(["TATA"])).all()


def test_a_library_that_version_1_packed_still_opens():
    assert hmm(f"{Path(__file__).with_name('box.v1.gz')} s.fa").out == PAIRS


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda data: data[:-1], "damaged or cut short"),
        (lambda data: data[: len(MAGIC) + 2], "damaged or cut short"),
        (lambda data: data.replace(b"box", b"fox"), "damaged or cut short"),
        (lambda data: data.replace(MAGIC + b"\1", MAGIC + b"\3"), "has version 3, and only 1"),
        (lambda data: data[:-1] + b"?", "damaged or cut short"),
        (lambda data: data * 2, "more follows this packed library"),
    ],
)
def test_damaged_packed_libraries(change, problem):
    Library.load("m.hmm").pack("packed")
    Path("packed").write_bytes(change(Path("packed").read_bytes()))
    assert problem in hmm("packed s.fa").complaint


def test_a_large_packed_library_is_checked_again_only_if_it_changes(monkeypatch):
    Library.load("m.hmm").pack("packed")
    monkeypatch.setattr(packing, "_ALWAYS_CHECKED", 0)
    Library.load("packed")
    with monkeypatch.context() as patch:
        patch.delattr(packing, "_checksum")
        assert Library.load("packed").names == ["box"]
    Path("copy").write_bytes(Path("packed").read_bytes()[:-1] + b"?")
    Path("copy").replace("packed")
    assert "damaged" in hmm("packed s.fa").complaint
