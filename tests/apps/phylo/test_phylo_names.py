"""Names and numbers of taxa across formats, and the layouts that only words or counts reveal."""

import pytest
from streamlang.apps.phylo import Alignment, Analysis, Tree

import streamlang as sl

NEXUS = (
    "#NEXUS\n{}begin data; dimensions ntax=3 nchar=4; format datatype=dna {};\nmatrix\n{}\n;end;\n"
)
TAXA = "begin taxa; dimensions ntax=3; taxlabels a 'b c' d; end;\n"
NAMES, ROWS = ("a", "b c", "d"), ("ACGT", "ACRA", "AGGA")
MATRIX = NEXUS.format("", "", "a ACGT\n'b c' ACRA\nd AGGA")
TREES = "#NEXUS\n{}begin trees; {} tree t = {} end;"
TREE = "(d:0.3,a:0.1,'b c':0.2);"


@pytest.fixture
def read(tmp_path):
    def read(kind, text):
        (tmp_path / "in").write_text(text)
        return kind.read(tmp_path / "in")

    return read


@pytest.mark.parametrize(
    "text",
    [
        NEXUS.format("", "", "a ACGT 'b c' AC{A G}A d AGGA"),
        NEXUS.format("", "", "a AC\nGT 'b c'\nA C R A d A\nGGA"),
        NEXUS.format("", "matchchar=.", "a ACGT 'b c' ..RA\nd .G.A"),
        NEXUS.format("", "interleave", "a AC\n'b c' AC\nd AG\n\na GT\nb_c RA\nd GA"),
        NEXUS.format("", "", "a A\n'b c' A\nd A\na C\nb_c C\nd G\na GT\nb_c RA\nd GA"),
        NEXUS.format(TAXA, "labels=no", "ACGT\nAC\n(AG)A AGGA"),
        NEXUS.format(TAXA, "nolabels interleave", "AC\nAC\nAG\n\nGT\nRA\nGA"),
        NEXUS.format(TAXA, "", "1 ACGT\n2 ACRA\n3 AGGA"),
        "3 4\na ACGT\n'b c' ACRA\nd AGGA\n",
        "3 4\na  ACGT\nb c  ACRA\nd  AGGA\n//\nFrom a paper [1], with\n3 1\n(1,2,3);\n",
        "3 4\na         AC 2\nb c       AC 2\nd         AG 2\n3 GT\n3 RA\n3 GA\n// end of file",
    ],
)
def test_layouts(text, read, capsys):
    alignment = read(Alignment, text)
    assert (alignment.names, alignment.sequences) == (NAMES, ROWS)
    assert not capsys.readouterr().err


def test_rows_without_labels_or_taxa_are_numbered(read):
    assert read(Alignment, NEXUS.format("", "labels=no", "\n".join(ROWS))).names == ("1", "2", "3")


def test_notes_hide_no_data(read, capsys):
    assert read(Alignment, ">a\nA\n//\n>b\nC\n//\n>c\nG\n//\nnotes").sequences == ("A", "C", "G")
    assert read(Alignment, "3 1\na A\nb C\nc G\n//\n3 1\nd A\ne C\nf G").names == ("a", "b", "c")
    assert "in:6: this alignment is among the notes" in capsys.readouterr().err


def test_phylip_that_fits_two_ways(read):
    body = "\nA CC\nG TT\nC AA\nT GG\nT CC\nA AA\n"
    assert read(Alignment, "3 5 I" + body).names == ("A", "G", "C")
    assert read(Alignment, "3 5 S" + body).sequences == ("CCGTT", "AATGG", "CCAAA")
    with pytest.raises(sl.InputError, match="in:1: this file fits as interleaved and as seq"):
        read(Alignment, "3 5" + body)
    sequential = "3 6\nt1 AC\nGT AC\nt2 AA\nGT AA\nt3 CC\nGT CC\n"
    assert read(Alignment, sequential).sequences == ("ACGTAC", "AAGTAA", "CCGTCC")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (NEXUS.format("", "", "'a b' ACGT\na_b ACGT\nc ACGT"), ":5: taxon 'a_b' is also on line 4"),
        (NEXUS.format("", "", "a ACGT b ACGA c AGG"), ":4: taxon 'c' has 3 sites"),
        (NEXUS.format(TAXA, "labels=no", "ACGT\nACG\nAGGA"), ":6: taxon 'b c' has 7 sites"),
        (NEXUS.format(TAXA + TAXA.replace(" d;", " e;"), "nolabels", ""), "several TAXLABELS"),
        (NEXUS.format("", "labels=right", ""), ":2: the format option LABELS=right"),
        ("3 4\na ACGT\nb ACGA\nc .G..\n", ":4: a dot seems to stand for"),
        ("3 4 G\nG 2 2 2\na ACGT\nb ACGA\nc ACGA\n", ":1: PAML's option G"),
    ],
)
def test_doubtful_alignments(text, problem, read):
    with pytest.raises(sl.InputError, match=problem):
        read(Alignment, text)


@pytest.mark.parametrize(
    ("text", "is_by_order"),
    [
        ("(d:.3,a:.1,b_c:.2);", False),
        (TREES.format("", "translate 1 d, 2 a, 3 b_c;", "(1:.3,2:.1,3:.2);"), False),
        (TREES.format("", "translate 'x y' d;", "(x_y:.3,a:.1,b_c:.2);"), False),
        (TREES.format(TAXA, "translate x d;", "(x:.3,1:.1,2:.2);"), False),
        (
            NEXUS.format("", "", "d AGGA a ACGT b_c ACRA")
            + "begin trees; tree t=(1:.3,2:.1,3:.2);",
            False,
        ),
        (TREES.format("", "", "(3:.3,1:.1,2:.2);"), True),
        (" 3 1\n\n(3:.3,1:.1,2:.2);\n\n// it's a note [\n(1,2,3);", True),
    ],
)
def test_tips_find_their_taxa(text, is_by_order, read, capsys):
    analysis = Analysis(read(Alignment, MATRIX), "JC")
    result = analysis.evaluate(read(Tree, text))
    assert result.tree.newick() == TREE and result == analysis.evaluate(Tree.parse(TREE))
    assert capsys.readouterr().err.count("in the order of the alignment") == is_by_order


@pytest.mark.parametrize(
    ("text", "given", "written"),
    [
        (">a\nA\n>b_c\nC\n>d\nG", "a:1,'b c':2,d:3", "a:1,b_c:2,d:3"),
        ("3 1\na         A\nb c       C\nd         G", "a:1,b_c:2,d:3", "a:1,'b c':2,d:3"),
        (MATRIX.replace("b c", "b_c"), "a:1,b_c:2,d:3", "a:1,'b_c':2,d:3"),
        (MATRIX.replace("\nd ", "\n'b_c' "), "a:1,'b_c':2,b_c:3", "a:1,'b_c':2,'b c':3"),
        ("3 1\na         A\nb c       C\nb_c       G", "a:1,'b_c':2,b_c:3", "a:1,'b_c':2,'b c':3"),
    ],
)
def test_written_names_mean_what_they_did(text, given, written, read):
    analysis = Analysis(read(Alignment, text), "JC")
    result = analysis.evaluate(Tree.parse(f"({given});"))
    assert result.tree.newick() == f"({written});"
    assert analysis.evaluate(Tree.parse(result.tree.newick())) == result


@pytest.mark.parametrize(
    ("names", "tree"), [(NAMES, "(a:1,'b_c':1,d:1);"), (("2", "3", "x"), "(1:1,2:1,3:1);")]
)
def test_a_tip_is_not_guessed_at(names, tree):
    with pytest.raises(sl.InputError, match="is not in the alignment"):
        Analysis(Alignment(dict(zip(names, ROWS, strict=True)))).evaluate(Tree.parse(tree))


@pytest.mark.parametrize(
    ("starts", "names"),
    [
        (("Human 1   ", "Chimp 2   ", "Gorilla 3 "), None),
        (("Human 1   ", "Chimp 1   ", "Gorilla 1 "), None),
        (("HIV 1     ", "HIV 2     ", "SIV       "), None),
        (("Homo_sapiens 12  ", "Homo_sapiens 1  ", "Pan  "), None),
        (("Human     1 ", "Chimp     1 ", "Gorilla   1 "), ("Human", "Chimp", "Gorilla")),
        (("a 1 ", "b 1 ", "Gorilla_gorilla 1 "), ("a", "b", "Gorilla_gorilla")),
    ],
)
def test_a_phylip_name_may_end_in_a_number(starts, names, read):
    alignment = read(Alignment, "3 4\n" + "\n".join(map(str.__add__, starts, ROWS)))
    assert alignment.names == (names or tuple(map(str.strip, starts)))
    assert alignment.sequences == ROWS


def test_a_number_after_a_phylip_name_is_not_dropped(read):
    with pytest.raises(sl.InputError, match="in:2: "):
        read(Alignment, "3 4\nIsolate_AB 12 ACGT\nIsolate_AC 13 ACGA\nIsolate_AD 14 AGGA")


@pytest.mark.parametrize("notes", ["", "\n// it's [1; see"])
def test_notes_do_not_start_in_a_comment_or_a_name(notes, read):
    tree = read(Tree, "[see; //x]\n('a;//b':1,O'c:1,d:1);" + notes)
    assert tree.labels == ("", "a;//b", "O'c", "d")
