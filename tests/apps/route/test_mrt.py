import ipaddress
import struct

import pytest

import streamlang as sl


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
        (rib(2, 8, b"\x0a", attributes(3, bytes(5))), "record 1: its next hop has 5 bytes"),
        (rib(2, 8, b"\x0a", b"\0\0\0\1" + attributes(3, bytes(4))), "record 1: its entries do not"),
        (record(13, 12, bytes(4) + b"\0\1\1" + bytes(20)), "record 1: its entries do not fit"),
        (record(16, 4, bytes(8)), "record 1: this is a BGP update"),
    ],
)
def test_bad_mrt(read, dump, message):
    with pytest.raises(sl.InputError, match="table: " + message):
        read(dump)


VIA = attributes(3, packed("192.0.2.1"))
TEN = rib(2, 8, b"\x0a", VIA)


def generic(subtype, afi, safi, nlri, entry):
    return record(13, subtype, struct.pack(">4xHB", afi, safi) + nlri + b"\0\1" + bytes(6) + entry)


@pytest.mark.parametrize("path_id", [bytes(4), b"\0\0\0\1", b"\x08\x0b\0\1"])
def test_generic_unicast(read, notes, path_id):
    via6 = attributes(14, b"\x10" + packed("2001::1"))
    dump = [
        generic(6, 1, 1, b"\x08\x0a", VIA),
        generic(6, 2, 1, b"\x10\x20\x01", via6),
        generic(12, 1, 1, path_id + b"\x08\x0b", VIA),
        generic(12, 1, 1, b"\x08\x0c", path_id + VIA),
        generic(12, 2, 1, path_id + b"\0", via6),
        generic(12, 1, 1, b"\0", path_id + VIA),
    ]
    assert read(b"".join(dump)) == [
        ("10.0.0.0/8", "192.0.2.1"),
        ("2001::/16", "2001::1"),
        ("11.0.0.0/8", "192.0.2.1"),
        ("12.0.0.0/8", "192.0.2.1"),
        ("::/0", "2001::1"),
        ("0.0.0.0/0", "192.0.2.1"),
    ]
    assert notes() == []


@pytest.mark.parametrize(
    ("other", "what"),
    [
        *((rib(subtype, 8, b"\xe0", VIA), "multicast routes") for subtype in (3, 5, 9, 11)),
        (generic(6, 1, 2, b"\x08\xe0", VIA), "multicast routes"),
        (generic(6, 1, 128, bytes(13), VIA), "RIB_GENERIC routes of AFI 1, SAFI 128"),
        (generic(12, 25, 1, bytes(13), VIA), "RIB_GENERIC routes of AFI 25, SAFI 1"),
        (record(13, 99, bytes(9)), "TABLE_DUMP_V2 records of unknown subtype 99"),
        (record(12, 3, bytes(30)), "routes of address family 3"),
        (record(11, 0, bytes(30)), "OSPF and IS-IS messages"),
        (rib(2, 8, b"\x0b"), "prefixes with no route"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_records_that_give_no_route_are_noted(read, notes, other, what):
    assert read(other + TEN + other) == [("10.0.0.0/8", "192.0.2.1")]
    assert notes() == [f"left out {what}: 2 (the first is record 1)"]


def test_peer_tables_are_noted_only_where_they_start_another_view(read, notes):
    red, blue = (record(13, 1, bytes(5) + b"\1" + name + bytes(2)) for name in (b"r", b"b"))
    assert len(read(red + record(13, 7, bytes(14)) + TEN + red)) == 1
    assert notes() == []
    assert len(read(red + TEN + blue + rib(2, 8, b"\x0b", VIA))) == 2
    assert notes() == ["further views, joined to the first: 1 (record 3)"]


def test_an_unspecified_next_hop_gives_way_to_the_real_one(read):
    both = b"\x40\3\4" + bytes(4) + b"\x80\x0e\x21\x20" + bytes(16) + packed("fe80::1")
    assert read(rib(2, 8, b"\x0a", struct.pack(">H", len(both)) + both)) == [
        ("10.0.0.0/8", "fe80::1")
    ]


def test_a_damaged_dump_gives_proper_prefixes_or_one_message(damage):
    damage(
        TEN
        + rib(4, 16, b"\x20\x01", attributes(14, b"\x10" + bytes(16)))
        + generic(12, 1, 1, bytes(4) + b"\x08\x0b", VIA)
        + record(12, 1, bytes(8) + b"\x08" + bytes(11) + attributes(3, bytes(4)))
    )
