import gzip
import ipaddress
import random
import struct

import numpy as np
import pytest
from mutations import mutants
from streamlang.apps.route import RouteTable
from streamlang.apps.route.example import write_internet
from streamlang.apps.route.readers import table_text

import streamlang as sl

ROUTES = [("10.0.0.0/8", "192.0.2.1"), ("172.16.0.0/12", "192.0.2.2")]
IOS = """\
r1#show ip route
Codes: C - connected, S - static, * - candidate default
Gateway of last resort is 192.0.2.1 to network 0.0.0.0

S*   0.0.0.0/0 [1/0] via 192.0.2.1
               [1/0] via 192.0.2.2
     172.16.0.0/26 is subnetted, 2 subnets
C       172.16.0.64 is directly connected, Serial0/1
O E2    172.16.9.0
           [110/20] via 192.0.2.3, 1d02h, Vlan7
R    172.17.0.0 [120/1] via 192.0.2.4, 00:00:09, Vlan7
     10.0.0.0/8 is variably subnetted, 1 subnets, 1 masks
B       10.1.0.0/17 [200/0], 2w0d, Null0
r1#
"""
BGP = """\
BGP table version is 7, local router ID is 192.0.2.9
   Network          Next Hop            Metric LocPrf Weight Path
* i10.0.0.0/8       192.0.2.1                0    100      0 1 2 i
*>                  192.0.2.2                              0 1 ?
*>i198.51.100.0     192.0.2.3                0    100      0 i
*  203.0.113.0      192.0.2.4                              0 i
*>ifd00:1:2:3:4::/80
                    2001:db8::5
                                             0             0 3 {4,5} i
"""
NX_OS = """\
IP Route Table for VRF "red"
10.0.0.0/8, ubest/mbest: 1/1
    **via 192.0.2.1, Eth1/1, [1/0], 1d02h, static
    *via 192.0.2.2, Eth1/2, [1/0], 1d02h, static
"""
FRR = """\
O   10.0.0.0/8 [110/10] via 192.0.2.1, eth0, weight 1, 00:09:00
C>* 10.0.0.0/8 is directly connected, eth1, 00:10:01
S>* 2001:db8::/32 [1/0] via fe80::1, eth0, 00:10:01
  *                     via fe80::2, eth0, 00:10:01
"""


@pytest.fixture
def read(tmp_path):
    def routes_in(content):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = RouteTable(path)
        numbers = np.arange(len(table))
        return list(zip(table.prefixes(numbers), table.next_hops(numbers), strict=True))

    return routes_in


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
        lambda text: text.replace(",", "\xa0").encode("cp1252"),
    ],
)
def test_files_as_people_save_them(read, save):
    text = "prefix,hop\n2001:db8::/32,1\n\n10.0.0.0/8,2\n"
    assert read(save(text)) == [("2001:db8::/32", "1"), ("10.0.0.0/8", "2")]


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


def test_what_routers_show(read):
    assert read(IOS) == [
        ("0.0.0.0/0", "192.0.2.1"),
        ("172.16.0.64/26", "Serial0/1"),
        ("172.16.9.0/26", "192.0.2.3"),
        ("172.17.0.0/16", "192.0.2.4"),
        ("10.1.0.0/17", "Null0"),
    ]
    assert read(BGP) == [
        ("10.0.0.0/8", "192.0.2.2"),
        ("198.51.100.0/24", "192.0.2.3"),
        ("fd00:1:2:3:4::/80", "2001:db8::5"),
    ]
    assert read(NX_OS) == [("10.0.0.0/8", "192.0.2.2")]
    assert read(FRR) == [("10.0.0.0/8", "eth1"), ("2001:db8::/32", "fe80::1")]


def test_ip_route(tmp_path):
    (tmp_path / "table").write_text(
        "default via 10.0.0.9 dev wlan0 metric 600\n"
        "default via 10.0.0.1 dev eth0 metric 100\n"
        "default dev tun0 metric 1024 pref medium\n"
        "10.0.0.0/24 dev eth0 proto kernel scope link src 10.0.0.5\n"
        "blackhole 10.1.0.0/16\n"
        "10.2.0.0/16 proto bgp\n\tnexthop via 10.0.0.2 dev eth0\n\tnexthop via 10.0.0.3 dev eth0\n"
        "10.3.0.1 via inet6 fe80::1 dev eth0\n"
    )
    table = RouteTable(tmp_path / "table")
    routes = table.lookup(["8.8.8.8", "2001::1", "10.0.0.7", "10.1.0.1", "10.2.0.1", "10.3.0.1"])
    expected = ["10.0.0.1", "tun0", "eth0", "blackhole", "10.0.0.2", "fe80::1"]
    assert table.next_hops(routes).tolist() == expected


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
        (IOS + " --More-- S 8.0.0.0/8 [1/0] via 1.1.1.1", ":15: .*terminal length 0"),
        (IOS + "Routing Table: red\n", ":15: a second table"),
        ("prefix,hop\n1.0.0.0/8,a\n#REF!,b\n", ":3: '#REF!' is not an IP address"),
        ('prefix,hop\n1.0.0.0/8,"a\n2.0.0.0/8"\n', ":2: .*a quote is not closed"),
        ("O E2    192.168.10.168\n", ":1: expected a prefix first"),
    ],
)
def test_bad_lines_are_named(read, text, message):
    with pytest.raises(sl.InputError, match="table" + message):
        read(text)


def packed(address):
    return ipaddress.ip_address(address).packed


def record(kind, subtype, body):
    return struct.pack(">IHHI", 1_400_000_000, kind, subtype, len(body)) + body


def attributes(code, value):
    both = b"\x50\x02\x00\x02\x02\x00" + bytes([0x40, code, len(value)]) + value
    return struct.pack(">H", len(both)) + both


def rib(subtype, length, network, *entries):
    before = bytes(10 if subtype >= 8 else 6)
    start = bytes([0, 0, 0, 0, length]) + network + struct.pack(">H", len(entries))
    return record(13, subtype, start + b"".join(before + entry for entry in entries))


def test_mrt(read):
    via4, via6 = attributes(3, packed("192.0.2.1")), b"\x20" + packed("2001::1") + packed("fe80::1")
    dump = [
        record(13, 1, bytes(8)),
        rib(2, 0, b"", via4, attributes(3, packed("192.0.2.2"))),
        rib(3, 8, b"\xe0", via4),
        rib(8, 12, b"\xac\x10", via4),
        rib(4, 16, b"\x20\x01", attributes(14, via6)),
        rib(4, 16, b"\x20\x02", attributes(14, b"\x00\x02\x01" + via6 + b"\x00\x10\x20\x02")),
        record(12, 1, bytes(4) + packed("10.0.0.0") + b"\x08" + bytes(11) + via4),
    ]
    assert read(b"".join(dump)) == [
        ("0.0.0.0/0", "192.0.2.1"),
        ("172.16.0.0/12", "192.0.2.1"),
        ("2001::/16", "2001::1"),
        ("2002::/16", "2001::1"),
        ("10.0.0.0/8", "192.0.2.1"),
    ]


@pytest.mark.parametrize(
    ("dump", "message"),
    [
        (record(13, 1, bytes(8)) + record(13, 1, bytes(8))[:-1], "record 2 is incomplete"),
        (record(13, 2, bytes(5)), "record 1: it ends early"),
        (rib(2, 40, bytes(5), attributes(3, bytes(4))), "record 1: .*32 bits"),
        (record(16, 4, bytes(8)), "record 1: this is a BGP update"),
    ],
)
def test_bad_mrt(read, dump, message):
    with pytest.raises(sl.InputError, match="table: " + message):
        read(dump)


@pytest.mark.parametrize(
    "table",
    [
        IOS.encode(),
        BGP.encode(),
        b'id,network,netmask,gateway\n1,10.0.0.0,255.0.0.0,"a b"\n2,2001:db8::,32,c\n',
        b"10.0.0.0\t8\t1\n2001:db8::\t32\t2\n",
        b"default via 10.0.0.9 dev a metric 600\nblackhole 10.1.0.0/16\n",
        b"TABLE_DUMP2|1|B|192.0.2.9|65000|10.0.0.0/8|1 2|IGP|192.0.2.1|0|0||NAG||\n",
        rib(2, 8, b"\x0a", attributes(3, bytes(4)))
        + rib(4, 16, b"\x20\x01", attributes(14, b"\x10" + bytes(16)))
        + record(12, 1, bytes(8) + b"\x08" + bytes(11) + attributes(3, bytes(4))),
        gzip.compress(IOS.encode(), mtime=0),
    ],
    ids=["ios", "bgp", "csv", "pfx2as", "ip", "bgpdump", "mrt", "gzip"],
)
def test_a_damaged_table_gives_proper_prefixes_or_one_message(read, table):
    for label, mutant in mutants(table, 60):
        try:
            routes = read(mutant)
        except sl.InputError as error:
            assert "table:" in str(error) and str(error).isprintable(), label
            assert len(str(error)) < 500, label
        else:
            assert all(ipaddress.ip_network(prefix) for prefix, _ in routes), label
