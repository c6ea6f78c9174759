"""`streamlang run hmmsearch` and its API, against HMMER3's own."""

import gzip
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyhmmer
import pytest
from Bio import SearchIO
from command_line import streamlang
from plan7 import on_one_node, relatives
from streamlang.apps.hmm import Hmmsearch, Library
from streamlang.apps.hmm.alphabets import DNA
from streamlang.apps.hmm.hmmsearch import search
from streamlang.apps.hmm.synthetic import Family, random_sequence

import streamlang as sl

pytestmark = pytest.mark.slow  # the pipeline takes some seconds to compile

rng = np.random.default_rng(3)
FAMILIES = [Family.random(rng, f"f{n}", n) for n in (1, 7, 16, 63, 64, 150)]
MODELS = "".join(
    x.hmmer3(f"ACC   PF{k}\nDESC  Family {k}\nGA    12.0 9.0;\n{x.statistics()}")
    for k, x in enumerate(FAMILIES)
)
PROTEINS = [x for family in FAMILIES for x in relatives(rng, family, 8, "XBZUJO*")]
PROTEINS += [random_sequence(rng, n) for n in rng.integers(1, 400, 100)]
member = FAMILIES[-1].member(rng)
# Deletions across several lanes, an overlapping repeat, and low complexity.
PROTEINS += [
    member[:40] + member[100:],
    member[:90] + member[50:],
    member[:8] * 30,
    "",
    member * 40,
]
FASTA = "".join(f">p{k}{f' protein {k}' * (k % 2)}\n{x}\n" for k, x in enumerate(PROTEINS))
OUTPUTS = "-o out --tblout hits --domtblout domains"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.hmm").write_text(MODELS)
    Path("s.fa").write_text(FASTA)


def outputs():
    lines = (x for name in ("out", "hits", "domains") for x in Path(name).read_text().splitlines())
    return [x.split() for x in lines if not x.startswith("#")]


def run(options="", inputs="m.hmm s.fa"):
    finished = streamlang(f"run hmmsearch {inputs} {OUTPUTS} {options}")
    assert finished.status == 0, finished.err
    return outputs()


@pytest.mark.parametrize(
    "options",
    [{}, {"cutoffs": "ga"}, {"max": True, "E": 50}, {"nobias": True, "nonull2": True, "seed": 9}],
    ids=str,
)
def test_against_pyhmmer(options):
    hits, domains = Hmmsearch("m.hmm", compile=on_one_node).search(PROTEINS, **options)
    own = {"cutoffs": {"bit_cutoffs": "gathering"}, "nobias": {"bias_filter": False}}
    own |= {"nonull2": {"null2": False}, "max": {"F1": 1, "F2": 1, "F3": 1, "bias_filter": False}}
    settings = {k: v for x, y in options.items() for k, v in own.get(x, {x: y}).items()}
    with (
        pyhmmer.easel.SequenceFile("s.fa", digital=True) as file,
        pyhmmer.plan7.HMMFile("m.hmm") as models,
    ):
        found = list(pyhmmer.hmmsearch(models, file.read_block(), cpus=1, **settings))
    theirs = [(k, hit) for k, each in enumerate(found) for hit in each.reported]
    assert hits[["model", "target", "included"]].tolist() == [
        (k, int(x.name[1:]), x.included) for k, x in theirs
    ]
    np.testing.assert_allclose(hits["score"], [x.score for _, x in theirs], 1e-5, 0.01)
    np.testing.assert_allclose(hits["evalue"], [x.evalue for _, x in theirs], 0.01)
    assert hits["clustered"].any() and len(hits) > 20
    for ours, x in zip(
        domains, [x for _, hit in theirs for x in hit.domains.reported], strict=True
    ):
        assert (ours["env_from"], ours["env_to"], ours["ali_from"]) == (
            x.env_from,
            x.env_to,
            x.alignment.target_from,
        )
        assert ours["score"] == pytest.approx(x.score, abs=0.01)
        assert ours["alignment"]["target"] == x.alignment.target_sequence


@pytest.mark.skipif(not shutil.which("hmmsearch"), reason="needs HMMER3")
@pytest.mark.parametrize(
    "options",
    [
        "",
        "--cut_ga --noali",
        "-T 5 --domT 12 --incT 30 --incdomT 20",
        "-Z 9 --domZ 2 --F1 0.3 --F3 0.01",
    ],
)
def test_the_same_text_as_hmmsearch(options):
    """But for a last digit here and there."""
    subprocess.run(f"hmmsearch {OUTPUTS} {options} m.hmm s.fa".split(), check=True)
    theirs = outputs()
    pairs = [x for pair in zip(run(options), theirs, strict=True) for x in zip(*pair, strict=True)]
    assert len(others := [(x, y) for x, y in pairs if x != y]) < 10
    assert all(float(x) == pytest.approx(float(y), rel=0.1, abs=0.11) for x, y in others)


def test_a_repeat_beyond_single_precision_gives_no_broken_domain():
    amino = pyhmmer.easel.Alphabet.amino()
    query = pyhmmer.easel.TextSequence(name="q", sequence="GPP" * 20).digitize(amino)
    with open("m.hmm", "wb") as file:
        pyhmmer.plan7.Builder(amino).build(query, pyhmmer.plan7.Background(amino))[0].write(file)
    hits, domains = Hmmsearch("m.hmm", compile=on_one_node).search(
        ["GPP" * n for n in range(20, 200, 9)]
    )
    assert (hits["aligned"] < hits["envelopes"]).any()
    assert ((domains["accuracy"] > 0.2) & (domains["accuracy"] < 1.001)).all()


def test_biopython_reads_all_three():
    run()
    formats = {"out": "hmmer3-text", "hits": "hmmer3-tab", "domains": "hmmsearch3-domtab"}
    read = []
    for name, format in formats.items():
        with open(name) as file:
            read.append([hit for query in SearchIO.parse(file, format) for hit in query])
    text, hits, domains = ([(x.query_id, x.id, x.bitscore) for x in each] for each in read)
    assert text == hits == domains and len(text) > 20
    spans = [
        [(x.hit_range, x.env_start, x.bitscore) for hit in each for x in hit] for each in read[::2]
    ]
    assert spans[0] == spans[1]
    for hit in read[0]:
        first = hit[0]
        assert (
            str(first.hit.seq).replace("-", "").upper()
            == PROTEINS[int(hit.id[1:])][slice(*first.hit_range)]
        )


def test_no_plan_or_batch_changes_the_result(monkeypatch):
    expected = run("--cpu 0")
    assert run("--cpu 2") == run("--nodes 3 --strategy pipelined") == expected
    monkeypatch.setattr(search, "residues_to_fill", lambda *_: 1)
    monkeypatch.setattr("streamlang.files.input_file._BLOCK", 5000)
    monkeypatch.setattr(search, "_MOST_TILES", 2)
    assert run() == expected


@pytest.mark.parametrize("options", ["-E 500 --domT 8 --max", "--noali"])
def test_kernels_print_the_same_text_in_any_number_of_parts(monkeypatch, options):
    def texts():
        run(options)
        return [Path(name).read_text() for name in ("out", "hits", "domains")]

    Path("s.fa").write_text(FASTA.replace(">p1", ">π1").replace("protein", "é" * 90))
    expected = texts()
    monkeypatch.setattr("streamlang.apps.formats.printf._WORTH_A_KERNEL", 0)
    monkeypatch.setattr("streamlang.apps.hmm.hmmsearch.listing._AT_ONCE", 7)
    assert texts() == expected


@pytest.mark.parametrize("backend", ["interp", "imagine"])
def test_other_backends(backend):
    family = FAMILIES[2]
    Path("m.hmm").write_text(family.hmmer3(family.statistics()))
    one = family.member(np.random.default_rng(0))
    Path("s.fa").write_text(f">a\n{one}\n>b\n{one[:12]}{one[4:]}\n")
    assert run(f"--max --backend {backend}") == run("--max")
    assert "\nb " in Path("domains").read_text()


def test_packed_libraries():
    expected = run()
    Library.load("m.hmm").pack("api.pack")
    for app in "hmm", "hmmsearch":
        assert streamlang(f"run {app} m.hmm --pack -o {app}.pack").status == 0
        assert Path(f"{app}.pack").read_bytes() == Path("api.pack").read_bytes()
    assert run(inputs="api.pack s.fa") == expected
    assert Library.load("api.pack").names == [x.name for x in FAMILIES]
    whole = Path("api.pack").read_bytes()
    for damaged in whole[:-1], whole[:-9] + b"x" * 9:
        Path("api.pack").write_bytes(damaged)
        assert "damaged or cut short" in streamlang("run hmmsearch api.pack s.fa").complaint


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("m.hmm s.fa --pfamtblout x", "--pfamtblout"),
        ("m.hmm s.fa --cut_tc", "model 'f1' has no TC cutoffs"),
        ("m.hmm s.fa --cut_ga -E 1", "so E cannot be given"),
        ("m.hmm s.fa -Z 0", "Z must be a number above 0"),
        ("m.hmm s.fa --F1 nan", "F1 must be a number"),
        ("m.hmm s.fa --domtblout hits", "need a file each"),
        ("m.hmm s.fa --domtblout s.fa", "also an input"),
        ("m.hmm s.fa -o hits", "a file of its own"),
        ("m.hmm long.fa", "long.fa: 'long' has more than 1,000,000 residues"),
        ("old.hmm s.fa", "old.hmm:1: model 'f1' is HMMER2's"),
        ("dna.hmm s.fa", "is for nucleotides"),
        ("raw.hmm s.fa", "lacks its STATS lines"),
        ("v1.pack s.fa", "was packed for `hmm` alone"),
    ],
)
def test_bad_input(arguments, problem):
    Path("old.hmm").write_text(FAMILIES[0].hmmer2())
    Path("raw.hmm").write_text(FAMILIES[0].hmmer3())
    Path("dna.hmm").write_text(Family.random(np.random.default_rng(0), "d", 5, DNA).hmmer3())
    Path("long.fa").write_text(">long one\n" + "A" * 1_000_001)
    Path("v1.pack").write_bytes(gzip.decompress(Path(__file__).with_name("box.v1.gz").read_bytes()))
    assert problem in streamlang(f"run hmmsearch --tblout hits {arguments}").complaint
    assert not Path("hits").exists()


def test_no_targets_and_unknown_options():
    searcher = Hmmsearch("m.hmm", compile=on_one_node)
    assert [len(x) for each in ([], [""]) for x in searcher.search(each)] == [0] * 4
    with pytest.raises(sl.InputError, match="there is no option 'evalue'"):
        searcher.search([], evalue=1)
