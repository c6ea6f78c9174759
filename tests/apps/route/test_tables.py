import gzip
import ipaddress
import random

import pytest
from streamlang.apps.route.example import write_internet
from streamlang.apps.route.readers.tables import table_text

import streamlang as sl

ROUTES = [("10.0.0.0/8", "192.0.2.1"), ("172.16.0.0/12", "192.0.2.2")]


@pytest.fixture(params=["python", "kernel"])
def either_parser(request, monkeypatch):
    monkeypatch.setattr(table_text, "WORTH_A_KERNEL", 0 if request.param == "kernel" else 1 << 30)


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    ("opening", "row"),
    [
        ("", "{net}/{length} {hop}"),
        ("# routes\n\n", "  {net}/{length}\t\t{hop}  # why\n"),
        ("; IP-ASN32-DAT file\n; \n", "{net}/{length}\t{hop}"),
        ("", "{net}\t{length}\t{hop}"),
        ("", "{net} {mask} {hop}"),
        ("", "{net}/{mask},{hop}"),
        ("", "ip route {net} {mask} {hop}"),
        ("", "{hop}|{net}/{length}"),
        ("Prefix    Next Hop\n------    --------\n", "{net}/{length}   {hop}"),
        ("prefix,next_hop\n", '"{net}/{length}", "{hop}"'),
        ("block,exit\n", "{net}/{length},{hop},"),
        ("Our routes;;\n;;\nID;Network;Gateway\n", "7;{net}/{length};{hop}"),
        ("gateway,metric,length,prefix\n", "{hop},5,{length},{net}"),
        ("prefix,metric,next hop\n", "{net}/{length},5,{hop}"),
        ("note,prefix,next hop\n", ",{net}/{length},{hop}"),
        ("Kernel IP routing table\nDestination Gateway Genmask Flags\n", "{net} {hop} {mask} UG"),
        ("", "{net}/{length} via {hop} dev eth0 proto static"),
        ("", "TABLE_DUMP2|1|B|192.0.2.9|65000|{net}/{length}|1 2|IGP|{hop}|0|0||NAG||"),
        ("", "TABLE_DUMP2_AP|1|B|192.0.2.9|65000|{net}/{length}|3|1 2|IGP|{hop}|0|0||NAG||"),
    ],
)
def test_layouts(read, opening, row):
    networks = ((ipaddress.ip_network(prefix), hop) for prefix, hop in ROUTES)
    rows = (row.format(net=x[0], length=x.prefixlen, mask=x.netmask, hop=y) for x, y in networks)
    assert read(opening + "\n".join(rows)) == ROUTES


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.upper().encode(), mtime=0),
        lambda text: text.replace(",", "\xa0").encode(),
        lambda text: f"# Zürich\n{text}".encode("cp1252"),
    ],
)
def test_files_as_people_save_them(read, save):
    text = "prefix,hop\n2001:db8::/32,1\n\n10.0.0.0/8,2\n"
    assert read(save(text)) == [("2001:db8::/32", "1"), ("10.0.0.0/8", "2")]


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    "text",
    [
        "1.0.0.0/8 Bern\n2.0.0.0/8 Zürich\n",
        "1.0.0.0/8 Bern\n2.0.0.0\xa0 Basel\n",
        "C    1.0.0.0/8 is directly connected, eth0\nC    2.0.0.0/8 is directly connected, Büro\n",
    ],
)
def test_an_encoding_is_not_guessed(read, text):
    with pytest.raises(sl.InputError, match=r":2.*save the file as UTF-8"):
        read(text.encode("cp1252"))


@pytest.mark.usefixtures("either_parser")
def test_next_hops_are_optional_and_may_hold_anything(read):
    assert read("1.0.0.0/8\n2.0.0.0/8 Café  Nord\n3.0.0.1\ndefault fe80::1\n") == [
        ("1.0.0.0/8", "-"),
        ("2.0.0.0/8", "Café Nord"),
        ("3.0.0.1/32", "-"),
        ("::/0", "fe80::1"),
    ]
    assert read("prefix next_hop\n1.0.0.0/8 core router\n") == [("1.0.0.0/8", "core router")]
    assert read("1.0.0.0\t24\t31167,65623\n") == [("1.0.0.0/24", "31167,65623")]


@pytest.mark.parametrize("separator", " \t,;")
@pytest.mark.parametrize("has_length_column", [False, True])
def test_the_kernel_reads_damaged_lines_as_python_does(
    read, monkeypatch, separator, has_length_column
):
    rng = random.Random(3)
    mark = separator if has_length_column else "/"
    good = [f"{x}{separator}a b" for x in (f"10.20.3.255{mark}24", f"1:a::fF:0{mark}120")]
    good.append(f"1:2:3:4:5:6:7:8{mark}8")

    def outcome(text, threshold):
        monkeypatch.setattr(table_text, "WORTH_A_KERNEL", threshold)
        try:
            return read(text)
        except sl.InputError as error:
            return str(error)

    for _ in range(120):
        line = list(rng.choice(good))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(line))
            line[at : at + rng.randint(0, 2)] = rng.choice(["", "::", *"019f:./ \t,;|#\"'"])
        text = f"{good[0]}\n{''.join(line)}\n"
        assert outcome(text, 0) == outcome(text, 1 << 30), text


def test_a_table_of_several_blocks(read, tmp_path):
    write_internet(tmp_path / "big", 70_000)
    text = (tmp_path / "big").read_text()
    rows = [line.split("\t") for line in text.splitlines()]
    assert len(rows) == 70_000
    assert read(text) == [(f"{net}/{length}", hop) for net, length, hop in rows]
    with pytest.raises(sl.InputError, match="table:70001: "):
        read(text + "1.2.3\t8\t1\n")


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1.0.0.0/8\n\n1.0.0.0/33\n", ":3: .*at most 32 bits"),
        ("1.0.0.256/8 a\n1.0.0.0/8 b\n", ":1: .*0 to 255"),
        ("1.0.0/8,a\n1.0.0.0/8,b\n", ":1: '1.0.0' is not an IP address"),
        ("prefix,hop\nnone,a\n1.0.0.0/8,b\n", ":2: 'none,a' is not a route"),
        ("no route here\n1.0.0.0/8 a\n", ":1: 'no route here' is not a route"),
        ("nonsense\n1.0.0.0/8\n", ":1: 'nonsense' is not a route"),
        ("1.0.0.0/8\n010.0.0.0/8\n", ":2: .*leading zero"),
        ("1.0.0.0/8\n1.0.0.0/\n", ":2: '' is not a prefix length"),
        ("1.0.0.0\t8\t1\n2.0.0.0\tx\t1\n", ":2: 'x' is not a prefix length"),
        ("network,length,asn\n1.0.0.0,,1\n", ":2: '' is not a prefix length"),
        ("1.0.0.0\t#REF!\t1\n", ":1: '#REF!' is not a prefix length"),
        (
            "prefix,length,hop\n1.0.0.0/8,8,a\n2.0.0.0/8,24,b\n",
            ":3: .*does not have the length '24'",
        ),
        ("1.0.0.0 255.0.255.0 a\n", ":1: .*not a netmask"),
        ("1.0.0.0,1.0.0.255,AU\n", ":1: .*ranges are not read"),
        pytest.param("\n" * 60_000 + "1.0.0.0/33", ":60001: ", id="blank lines"),
        ("1::2::3/64\n", ":1: .*not an IP address"),
        ("1.0.0.0/8 dev a\n2.0.0.0/8 dev b table 7\n", ":2: .*another table"),
        ("BGP4MP|1|W|192.0.2.9|65000|1.0.0.0/8\n", ":1: .*BGP update"),
        ("TABLE_DUMP2|1|B|192.0.2.9|65000|1.0.0.0/8|1\n", ":1: .*whole line"),
        ("S    10.0.1.0 [1/0] via 10.0.0.1\n", ":1: 10.0.1.0 has no length"),
        ("\n0.0.0.0/0, ubest/mbest: 1/0", ":2: this route has no next hop"),
        ("0.0.0.0/0  *[Static/5] 1w2d\n", ":1: .*`show` command"),
        ("prefix,hop\n1.0.0.0/8,a\n#REF!,b\n", ":3: '#REF!' is not an IP address"),
        ('prefix,hop\n1.0.0.0/8,"a\n2.0.0.0/8"\n', ":2: .*a quote .* never closed"),
        ("O E2    192.168.10.168\n", ":1: expected a prefix first"),
    ],
)
def test_bad_lines_are_named(read, text, message):
    with pytest.raises(sl.InputError, match="table" + message):
        read(text)


@pytest.mark.parametrize(
    "table",
    [
        b'id,network,netmask,gateway\n1,10.0.0.0,255.0.0.0,"a b"\n2,2001:db8::,32,c\n',
        b"10.0.0.0\t8\t1\n2001:db8::\t32\t2\n",
        b"default via 10.0.0.9 dev a metric 600\nblackhole 10.1.0.0/16\n",
        b"TABLE_DUMP2|1|B|192.0.2.9|65000|10.0.0.0/8|1 2|IGP|192.0.2.1|0|0||NAG||\n",
        gzip.compress(b"10.0.0.0/8 a\n", mtime=0),
    ],
    ids=["csv", "pfx2as", "ip", "bgpdump", "gzip"],
)
def test_a_damaged_table_gives_proper_prefixes_or_one_message(damage, table):
    damage(table)


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    ("text", "hops"),
    [
        ("prefix,hop\n1.0.0.0/8,a,\n2.0.0.0/8,Paris, France\n", ["a", "Paris"]),
        ("prefix hop metric\n1.0.0.0/8 a 1\n2.0.0.0/8 core router 1\n", ["a", "core"]),
        ("prefix hop metric\n1.0.0.0/8 a 1\n2.0.0.0/8   1\n", ["a", "1"]),
        ("\na,1.0.0.0/8\nb,2.0.0.0/8,3.0.0.0/8\n", ["a", "b"]),
    ],
)
def test_a_row_that_does_not_fit_the_columns_is_noted(read, notes, text, hops):
    assert [hop for _, hop in read(text)] == hops
    assert notes() == ["rows that do not fit the columns, so may be misread: 1 (line 3)"]


@pytest.mark.usefixtures("either_parser")
def test_comments_are_skipped_whichever_column_has_the_prefix(read):
    rows = (f"{mark}old,2.0.0.0/8,b\n" for mark in ("!", "#", ";", "//"))
    assert read("id,prefix,hop\n1,1.0.0.0/8,a\n" + "".join(rows)) == [("1.0.0.0/8", "a")]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("1.0.0.0/8 a\n2.0.0.1 192.0.2.1\n2.0.0.0,2.0.0.255,AU\n", "address ranges: 1 (line 3)"),
        ("ip route 1.0.0.0/8 2.0.0.1 200\nip route 1.0.0.0/8 a\n", "not compared: 1 (line 1)"),
        ("1.0.0.0/8, 2.0.0.0/8\n", "several prefixes; a line gives one route"),
    ],
)
def test_a_line_that_may_mean_something_else_is_noted(read, notes, text, note):
    read(text)
    assert [said[-len(note) :] for said in notes()] == [note]


def test_each_line_of_a_configuration_must_be_a_route(read):
    assert read("ip route 1.0.0.0/8\nip route 2.0.0.0 255.0.0.0 Null0\n") == [
        ("1.0.0.0/8", "-"),
        ("2.0.0.0/8", "Null0"),
    ]
    with pytest.raises(sl.InputError, match=r"table:2: 'ip address .*' is not a route"):
        read("ip route 2.0.0.0 255.0.0.0 Null0\nip address 10.0.0.1 255.0.0.0\n")
