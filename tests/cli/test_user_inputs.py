"""The files and literals that a user's program is given."""

import gzip
import io
import random

import numpy as np
import pytest
from harness import quick_seeds
from mutations import mutants

import streamlang as sl
from streamlang.cli.user_inputs import read_argument
from streamlang.files import csv_records
from streamlang.ir.types import BOOL, F32, F64, I32, U8, U64, Array, Struct, tuple_of
from streamlang.lang.graph.program import Declared
from streamlang.runtime.arguments.convert import stream_column
from streamlang.runtime.columns import for_user

pytestmark = pytest.mark.filterwarnings("error")

TEXT, ROW = Array(U8, 1), Array(I32, 1)
POINT = Struct("Point", ("x", "y"), (I32, F32))
NAMED = Struct("Named", ("name", "on", "at"), (TEXT, BOOL, POINT))
POINTS = [(1, 0.5), (-2, 1000.25)]


def listed(value):
    value = value.tolist() if hasattr(value, "tolist") else value
    return type(value)(map(listed, value)) if isinstance(value, list | tuple) else value


@pytest.fixture
def read(tmp_path):
    def read(content, type, name="in.csv", is_stream=True):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        value = read_argument(str(tmp_path / name), "xs", Declared(type, is_stream))
        return listed(for_user(stream_column(value, type, "xs")) if is_stream else value)

    return read


def saved(save, *arrays, **named):
    save(buffer := io.BytesIO(), *arrays, **named)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "1,0.5\n-2,1000.25",
        "x,y,\n1,0.5,\n,,\n-2,1000.25,,\n",
        'Survey of 2024\n\nnote,Y,X\n"a,\nb",0.5,1\n5" nail,1000.25,-2\n',
        "sep=;\nx;y\n1;0,5\n-2;1000,25\n",
        'x,y\n1,"0,5"\n-2,"1000,25"\n',
        ",x,y\n0,1,0.5\n1,-2,1000.25\n",
        '"x" "y"\n"1" 1 0.5\n"2" -2 1000.25\n',
        "sample id\tx\ty\ttags (a;b)\ns1\t1\t0.5\ta;b\ns2\t-2\t1000.25\tc;d\n",
        "x|y\n1|0.5\n-2|1000.25\n",
        "é,x,y\né,1,0.5\né,-2,1000.25\n".encode("latin-1"),
        saved(np.savetxt, POINTS),
        saved(np.savetxt, np.fliplr(POINTS), header="y,x", delimiter=","),
        gzip.compress(b"1,0.5\n-2,", mtime=0) + gzip.compress(b"1000.25", mtime=0),
        saved(np.save, np.array(POINTS, [("x", ">i8"), ("y", ">f8")])),
    ],
    ids=range(14),
)
def test_records_as_people_save_them(read, content):
    assert read(content, POINT) == POINTS


@pytest.mark.parametrize(
    ("content", "type", "expected"),
    [
        (",0\n0,7\n1,8\n", I32, [7, 8]),
        ('"","x"\n"1",7\n"2",8\n', I32, [7, 8]),
        ('Title\n""\nx\n7\n', I32, [7]),
        ("7 8 9", I32, [7, 8, 9]),
        ("x\n", I32, []),
        ("", POINT, []),
        (f"{2**64 - 1}\n1.0\n", U64, [2**64 - 1, 1]),
        ("TRUE\n0\n", BOOL, [True, False]),
        (",0,1\n0,7,8\n", ROW, [[7, 8]]),
        ("1  2\n 3\n", ROW, [[1, 2], [3]]),
        ("a,b\n1,2\n", tuple_of(I32, F64), [(1, 2.0)]),
        ("at.y,at.x,on,name\n2,1,true, A b\n", NAMED, [([65, 32, 98], True, (1, 2.0))]),
        (saved(np.save, np.asfortranarray([[1, 2], [3, 4]])), ROW, [[1, 2], [3, 4]]),
        (saved(np.save, np.array(["A", "é"])), TEXT, [[65], [195, 169]]),
    ],
    ids=range(14),
)
def test_other_streams(read, content, type, expected):
    assert read(content, type) == expected


@pytest.mark.parametrize(
    "content",
    [
        "note,x,y\nliver; left,1,0.5\nbrain,-2,1000.25\n",
        "note,x,y\na\tb|c;d,1,0.5\na\tb|c;d,-2,1000.25\n",
        "Mice; 2024\nnote; long,x,y\na;b,1,0.5\na;b,-2,1000.25\n",
        "x|y|note\n1|0.5|a, b; c\n-2|1000.25|d\n",
        "x y note\n1 0.5 a,b\n-2 1000.25 c;d\n",
        "Values of x and y\nx,y\n1,0.5\n-2,1000.25\n",
        'note,x,y\n"a\n# b",1,0.5\n# c,3,4\n"#2",-2,1000.25\n',
        "x,y\n1,0.5\n#3,4\n-2,1000.25\n",
    ],
    ids=range(8),
)
def test_cells_and_titles_may_hold_other_marks(read, content):
    assert read(content, POINT) == POINTS


@pytest.mark.parametrize(
    "content",
    ["Mice; left\n1,0.5\n-2,1000.25", "Mice, 2024\n1;0,5\n-2;1000,25", "a;b,c\n1,.5\n-2,1000.25"],
)
def test_without_names_the_rows_show_their_mark(read, content):
    assert read(content, tuple_of(I32, F32)) == POINTS


def test_a_short_row_may_be_one_number_with_a_decimal_comma(read):
    assert read("1,5;2\n3,5\n", Array(F32, 1)) == [[1.5, 2], [3.5]]


def test_text_may_hold_other_marks(read):
    sample = Struct("Sample", ("name", "y"), (TEXT, F32))
    expected = [([*b"a; b"], 0.5), ([*b"c|d"], 2)]
    assert read("name,y\na; b,0.5\nc|d,2\n", sample) == expected
    assert read("a; b,0.5\nc|d,2\n", sample) == expected
    assert read("name;y\n1,5;0.5\n", sample) == [([*b"1,5"], 0.5)]
    assert read("name\na; b\n", Struct("Name", ("name",), (TEXT,))) == [([*b"a; b"],)]
    with pytest.raises(sl.InputError, match="';' or ',' may part the cells; add a header"):
        read("a;b,1\nc;d,2\n", tuple_of(TEXT, TEXT))
    assert read("a;b,1\nc;d,2\n", sample) == [([*b"a;b"], 1), ([*b"c;d"], 2)]
    assert read("a, b\t1\n", sample) == read("a, b;1,0\n", sample) == [([*b"a, b"], 1)]
    assert read("sep=,\na;b,1\n", sample) == [([*b"a;b"], 1)]
    for content in ("name,y\n#12,1\na,2\n", "a,2\n#12,1\n"):
        with pytest.raises(sl.InputError, match=r"in\.csv:2: this may be a comment or a row"):
            read(content, sample)


def test_an_archive_gives_the_array_that_fits(read):
    assert read(saved(np.savez, [1, 2]), I32, "in.npz") == [1, 2]
    assert read(saved(np.savez_compressed, xs=[1], ys=[2]), I32, "in.npz") == [1]
    assert read(saved(np.savez, y=[0.5, 1000.25], x=[1, -2]), POINT, "in.npz") == POINTS
    with pytest.raises(sl.InputError, match="it has no array 'xs', only 'a', 'b'"):
        read(saved(np.savez, a=[1], b=[2]), I32, "in.npz")


def test_an_array_of_bytes_is_a_files_own_unless_that_holds_numbers(read):
    for content in (b"GATTACA\n", b"ACCA", b"two\r\nlines", b"\0\xff\1"):
        assert read(content, TEXT, "in.txt", is_stream=False) == content
    assert read("value\n1\n2\n", U8, "in.txt") == [1, 2]


def test_fixed_arguments(read):
    assert read("a,b\n1,2\n3,4\n", Array(I32, 2), is_stream=False) == [[1, 2], [3, 4]]
    assert read("y,x\n2,1\n", POINT, is_stream=False) == (1, 2.0)
    assert read("7\n", I32, is_stream=False) == 7


@pytest.mark.parametrize(
    ("content", "type", "problem"),
    [
        ("NA\n1\n", F64, ":1: 'NA' is not a value of f64"),
        ("one\ntwo\n3\n", F64, ":2: 'two' is not a value"),
        ("x\n1,5\n2,5\n", F64, ":2: this row has 2 values, not 1"),
        ("-" * 100_000 + "x\n?\n", F64, ":2: '.' is not a value"),
        ("[1]", F64, ":1: '.1.' is not a value"),
        (",5\n1,2\n", ROW, ":1: '' is not a value"),
        ("1\n1e39\n", F32, ":2: '1e39' is not a value of f32"),
        ("x;y\n1;1,000\n", POINT, ":2: '1,000' is not a value of f32; write it with a decimal"),
        ("x;y\n1;0,5\n2;1.250\n", POINT, ":3: '1.250' has a point, but others a decimal comma"),
        ('x,y,note\n1,2,"a\n3,4,b\n', POINT, ":2: this is not valid CSV: a quote on this line"),
        ("id,x,y\na,1,2\nTotal,1,2\n", POINT, ":3: this is a row of totals"),
        ("1\n", Array(I32, 2), ": a CSV file cannot hold"),
        (2 * saved(np.save, [1]), I32, ": there is more after its array"),
        (saved(np.save, np.empty((10**10, 0))), ROW, ": its shape is"),
        (saved(np.save, np.array([None])), I32, ": this .npy file cannot be read"),
    ],
    ids=range(15),
)
def test_what_is_doubtful_is_refused(read, content, type, problem):
    with pytest.raises(sl.InputError, match="in.csv" + problem):
        read(content, type)


def test_a_file_of_several_blocks(read):
    text = "x,note,y\n" + f'1,"{"a" * 30}\n{"b" * 30}",2\n' * 40_000
    assert read(text, POINT) == [(1, 2.0)] * 40_000
    with pytest.raises(sl.InputError, match=r"in.csv:80002: '\?' is not"):
        read(text + "1,,?\n", POINT)


@pytest.mark.parametrize(
    ("text", "type", "expected"),
    [
        ("[-inf, 1]", Array(F64, 1), [-np.inf, 1]),
        ("true,False", Array(BOOL, 1), (True, False)),
        ("{'name': 'a'}", NAMED, {"name": b"a"}),
        *((word, TEXT, word.encode()) for word in ("None", "nan", "1if", "{[1]}", "...", "7")),
    ],
)
def test_literals(text, type, expected):
    assert read_argument(text, "x", Declared(type, False)) == expected


def outcome(read, *given):
    try:
        return repr(read(*given))
    except sl.InputError as error:
        assert "\n" not in str(error) and len(str(error)) < 600
        return str(error)


@pytest.mark.parametrize(
    ("text", "type"),
    [
        ('id,x,y,note,\n1,20,0.5,"a,b",\n# c\n2,-3.0,1e3,d,\n3,4,5,,\n', POINT),
        ("x;y\n1;0,5\n2;1,250\n3;4\n", POINT),
        (',name,on,at.x,at.y\n0,"a b",true,1,2\n1,c,0,3,4\n', NAMED),
        ("1 2 3\n4 5 6\n7 8 9\n", ROW),
        ("1\t2\t\n4\t5\t\n", ROW),
        ("1,2,3\n4\n5,6,,\n", ROW),
        (",0,1\n0,7,8\n1,5,6\n", ROW),
        ("x\n1\n20\n3.0e+02\n", U64),
    ],
    ids=range(8),
)
def test_numpy_reads_damaged_files_as_the_plain_reader_does(read, text, type, monkeypatch):
    for label, mutant in mutants(text.encode(), 60):
        quick = outcome(read, mutant, type)
        with monkeypatch.context() as patch:
            patch.setattr(csv_records._Reader, "_read_tidy", lambda *_: csv_records._require(False))
            assert outcome(read, mutant, type) == quick, (label, mutant)


@pytest.mark.parametrize(("save", "name"), [(np.save, "in.npy"), (np.savez_compressed, "in.npz")])
def test_damaged_arrays_are_read_or_refused(read, save, name):
    data = saved(save, np.arange(12).reshape(3, 4))
    outcomes = {outcome(read, mutant, ROW, name) for _, mutant in mutants(data, 100)}
    assert any("cannot be read" in each for each in outcomes)


def test_random_literals_are_read_or_refused():
    words = [*"[](){},:-'\\1 ", "nan", "x", "1e999", "9" * 30, "\udcff", "1j", "None"]

    def read(text, type):
        return stream_column(read_argument(text, "x", Declared(type, True)), type, "x")

    for seed in quick_seeds(300):
        rng = random.Random(seed)
        text = " " + "".join(rng.choices(words, k=rng.randint(1, 6)))
        assert outcome(read, text, rng.choice([I32, F32, U8, ROW, POINT]))
