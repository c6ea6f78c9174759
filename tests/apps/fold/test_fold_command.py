import cmath
import functools
import gzip
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from command_line import streamlang
from peaks import peak_memory
from streamlang.apps.fold import Folder, draw, engine, entries
from streamlang.apps.fold.layout import lay_out
from streamlang.apps.fold.notation import partners_of

import streamlang as sl

HAIRPIN, FOLDED = "GGGGACUUCGGUCCCC", "((((((....))))))"
FASTA = f">one a hairpin\n{HAIRPIN[:7]}\n{HAIRPIN[7:]}\n>two\nAAAANAAAA\n"
RESULT = f">one a hairpin\n{HAIRPIN}\n{FOLDED} (-10.80)\n>two\nAAAANAAAA\n......... (  0.00)\n"
HEADER = "## RNAfold parameter file v2.0\n"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fold(text, options=""):
    Path("in.fa").write_bytes(text if isinstance(text, bytes) else text.encode())
    return streamlang(f"run fold in.fa --nodes 1 {options}")


@pytest.mark.parametrize(
    "text",
    [
        FASTA,
        RESULT,
        gzip.compress(FASTA.encode(), mtime=0),
        "\ufeff" + FASTA.replace("\n", " \r\n\r\n"),
        FASTA.replace("GGGGACU", "1 gggg act").replace(">two", "; so\n# what\n\ufeff>two"),
        RESULT.replace(")\n", ")\n{{,,..}} [-11.02]\n.... { 0.00 d=1.2}\n", 1)
        + " frequency of mfe structure in ensemble 0.7; ensemble diversity 0.61\n",
        FASTA + "@\nnot read, as by RNAfold",
    ],
)
@pytest.mark.slow
def test_input_as_people_save_it_gives_rnafolds_output(text):
    assert fold(text) == (0, RESULT, "")


def test_without_headers_each_line_is_a_sequence():
    found = fold(f"{HAIRPIN}\nACGU\n")
    assert found.out == f"{HAIRPIN}\n{FOLDED} (-10.80)\nACGU\n.... (  0.00)\n"
    assert [row[0] for row in fold(found.out, "--format tsv").rows] == ["sequence1", "sequence2"]


def test_empty_sequences_and_fastq():
    empty = fold(">none\n>\nACGU\n").out
    assert empty == ">none\n\n (  0.00)\n>\nACGU\n.... (  0.00)\n" == fold(empty, "--eval").out
    assert fold("# a run\n@r\nAC\n+\nII\n".encode("utf-16")).out == ">r\nAC\n.. (  0.00)\n"
    assert fold(f"@read\n{HAIRPIN.lower()}\n+\n{'(' * 16}\n").out.startswith(
        f">read\n{HAIRPIN}\n(("
    )


def test_tables():
    assert fold(FASTA, "--format tsv").out == (
        f"id\tenergy\tstructure\tsequence\none\t-10.80\t{FOLDED}\t{HAIRPIN}\n"
        "two\t0.00\t.........\tAAAANAAAA\n"
    )
    assert fold(FASTA, "--format csv").out.splitlines()[1] == f"one,-10.8,{FOLDED},{HAIRPIN}"
    first = {"id": "one", "energy": -10.8, "structure": FOLDED, "sequence": HAIRPIN}
    assert json.loads(fold(FASTA, "--format json").out)[0] == first


def test_connectivity_table():
    lines = [" ".join(line.split()) for line in fold(FASTA, "--format ct").out.splitlines()]
    assert lines[:2] == ["16 ENERGY = -10.80 one", "1 G 0 2 16 1"]
    assert [lines[7], *lines[16:18]] == ["7 U 6 8 0 7", "16 C 15 0 1 16", "9 ENERGY = 0.00 two"]


@pytest.mark.slow
def test_a_picture_has_every_base_and_keeps_an_id_as_text():
    root = ElementTree.fromstring(fold(FASTA + ">a<b>&\x01\nG\n>empty\n", "--format svg").out)
    assert len(list(root.iter(f"{SVG}circle"))) == 16 + 9 + 1
    assert root.findall(f"{SVG}text")[2].text == "a<b>& : 0.00 kcal/mol"
    assert "at most 100" in fold("A\n" * 101, "--format svg").complaint
    assert (
        ElementTree.fromstring(draw("g" * 2000 + "t" * 2000, "(" * 2000 + ")" * 2000)) is not None
    )


def test_in_a_layout_neighbours_and_partners_keep_their_distances():
    structure = "..((((..((((....))))((.((...))))..)))).((...))"
    partners = partners_of(structure, len(structure))
    places = lay_out(partners)
    for j, place in enumerate(places):
        for i in range(j):
            distance = abs(place - places[i])
            if i in (j - 1, partners[j]):
                assert cmath.isclose(distance, 1 if i == j - 1 else 1.5, abs_tol=1e-6)
            assert distance > 0.8


def test_the_models_options():
    def answer(options):
        return fold("GGGACAUUGCUGUUGCGCACUAAGCG", f"--format tsv {options}").rows[0][1:3]

    assert answer("") == ["-4.10", "(.((((....)))).)((.....))."]
    assert answer("-d 0") == ["-1.70", "(.((((....)))).).........."]
    assert answer("--no-lp") == ["-2.40", "..((((....)))).(((.....)))"]
    assert answer("--temperature -5") == ["-13.83", "(.(((......))).)((.....))."]


def test_eval_gives_the_energy_of_the_structure_in_the_file():
    given = f">x\n{HAIRPIN}\n.(((((..\n..))))). (-99.00)\n"
    assert fold(given, "--eval").out == f">x\n{HAIRPIN}\n.(((((....))))). ( -8.50)\n"
    assert fold(RESULT, "--eval").out == RESULT


def test_a_parameter_file_replaces_only_its_own_sections():
    own = f"{HEADER}/* a\ncomment */\n/* left open\n"
    own += "# Tetraloops\n  CUUCGG 170 /* was 370 */ -1530\n\n#END\nx"
    Path("own.par").write_bytes(b"\xef\xbb\xbf" + own.replace("\n", "\r\n").encode())
    assert fold(FASTA, "--params own.par").out == RESULT.replace("-10.80", "-12.80")
    Path("old.par").write_text(f"{HEADER}# interior\n{'INF ' * 31}\n# Misc\n0 0 50 370 107.856 0")
    assert fold(FASTA, "--params old.par").out == RESULT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# stack\n1 2", "own.par:1: a parameter file starts with"),
        (HEADER, "own.par: there are no parameters"),
        (HEADER + "1 2", "own.par:2: expected the name of a section"),
        (HEADER + "\n# stacks\n", "own.par:3: there is no section called 'stacks'"),
        (HEADER + "# stack\n1 2", "own.par:2: 'stack' needs 49 values, but has 2"),
        (HEADER + "# NINIO\n/*\n*/ 1 -1i40 3", "own.par:4: '-1i40' is not a whole number"),
        (HEADER + "# NINIO\n1 2 " + "9" * 30, "own.par:3: values must lie between"),
        (HEADER + "# Misc\n1 2 3 4 nan 0", "own.par:3: 'nan' is not a number"),
        (HEADER + "# Triloops\nCAAG 1 2", "own.par:3: expected 5 bases"),
        (HEADER + "# ML_params\n0 0 50000 0 0 0", "own.par: an energy is beyond 327 kcal/mol"),
    ],
)
def test_bad_parameter_files(text, message):
    Path("own.par").write_text(text)
    assert message in fold(FASTA, "--params own.par").complaint


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("\n# nothing\n", "", "in.fa: there are no sequences"),
        (">a\nACGU\nAC&GU\n", "", "in.fa:3: '&' cannot be part of a sequence; only single strands"),
        (">a\nACGU>b\n", "", "in.fa:2: '>' cannot be part of a sequence; a header must start"),
        (">a\nGGGG\n....\nCCCC\n", "", "in.fa:3: a line of dots is a structure; write gaps"),
        (f"ACGU\nseq1\t{HAIRPIN}\n", "", "in.fa:2: expected only a sequence here"),
        (f"# STOCKHOLM 1.0\na {HAIRPIN}\n//\n", "", "in.fa:1: this is a Stockholm file"),
        ("1 G 0\n2 G 0\n", "", "in.fa:1: this is a CT or BPSEQ file"),
        ("((...))\n", "", "in.fa:1: this structure has no sequence before it"),
        (FASTA, "--eval", "in.fa:1: --eval needs a line of dots and brackets"),
        (">a\nGAAAC\n\n(...)..\n", "--eval", "in.fa:4: the structure has 7 characters for 5 bases"),
        (FASTA, "--temperature -300", "the temperature must be above -273.15"),
        (FASTA, "--dangles 1", "'1' is not one of"),
        (FASTA, "--params none.par", "none.par: No such file"),
    ],
)
def test_bad_input(text, options, message):
    assert message in fold(text, options).complaint


def test_a_parameter_file_is_not_overwritten_by_the_results():
    Path("own.par").write_text(HEADER + "# Triloops\n")
    assert "also an input" in fold(FASTA, "--params own.par -o own.par").complaint


def test_too_long_a_sequence_is_refused_before_any_folding(monkeypatch):
    monkeypatch.setattr(engine, "_memory", lambda: 2**30)
    found = fold(FASTA + ">long\n" + "A" * 20_000)
    assert "in.fa:6: a sequence of 20,000 bases needs 3.0 GiB" in found.complaint


def test_what_is_not_rna_is_folded_with_one_warning():
    found = fold(">a\nACGU\n>b\nMKVLHEEW\n>c\nMKVLHEEW\n")
    assert found.status == 0 and found.out.count(">") == 3
    assert found.err.count("\n") == 1 and "in.fa:3: this does not look like RNA" in found.err


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(monkeypatch):
    monkeypatch.setattr(entries, "_BATCH_SEQUENCES", 200)
    monkeypatch.setattr("streamlang.files.input_file._BLOCK", 1 << 12)
    # Compiling would leave garbage, and set the peak.
    known = Folder(compile=functools.cache(functools.partial(sl.compile, nodes=1)))
    monkeypatch.setattr("streamlang.apps.fold.command.Folder", lambda **options: known)
    known.fold([HAIRPIN] * 200)

    def work():
        assert streamlang("run fold many.fa --nodes 1 --format tsv -o out").status == 0

    peaks = []
    for count in (600, 6000):
        Path("many.fa").write_text(f"{HAIRPIN}\n" * count)
        peaks.append(peak_memory(work))
    assert peaks[1] < peaks[0] + 200_000
    assert Path("out").read_text().splitlines()[-1].startswith("sequence6000\t-10.80")


def test_a_run_without_kernels_leaves_no_empty_report():
    assert "nothing to time" in fold(RESULT, "--eval --report report.json -o out").complaint
    assert not Path("report.json").exists() and not Path("out").exists()


def test_the_help_has_an_example():
    assert "Example: streamlang run fold rna.fa --no-lp" in streamlang("run fold --help").out


def test_the_benchmark_runs_and_agrees_with_its_peer():
    pytest.importorskip("RNA")
    Path("two.fa").write_text(">a\nGGGGAAAACCCC\n>b\nGGGAUACCCAUAGCGCAAAGCGC\n")
    finished = streamlang("bench fold two.fa")
    assert finished.status == 0 and "x ViennaRNA" in finished.out, finished.err
