import io
import ipaddress
import struct

import numpy as np
import pytest
from mutations import mutants
from streamlang.apps.route.readers import address_files

import streamlang as sl
from streamlang.app import InputFile

FOUR, SIX = "198.51.100.7", "2001:db8::7"
PACKET4 = b"\x45" + bytes(15) + ipaddress.ip_address(FOUR).packed
PACKET6 = b"\x60" + bytes(23) + ipaddress.ip_address(SIX).packed
BAD_ADDRESSES = """
    1.2.3 1.2.3.4.5 1.2.3.256 1.2.3.04 1.2.3.4/8 1..2.3 1.2.3.1000 example.com ::: :1 1:
    1::2::3 12345:: 1:2:3:4:5:6:7 1:2:3:4:5:6:7:8:9 1:2:3:4::5:6:7:8 ::g 1::2:
"""


def as_text(high, low, version):
    if version == 6:
        return str(ipaddress.IPv6Address(high << 64 | low))
    return str(ipaddress.IPv4Address(high >> 32)) if version else None


@pytest.fixture
def read(tmp_path):
    def addresses_in(content):
        (tmp_path / "in").write_bytes(content.encode() if isinstance(content, str) else content)
        batches = address_files.read_addresses(InputFile(tmp_path / "in"))
        return [as_text(*address) for batch in batches for address in batch.tolist()]

    return addresses_in


@pytest.fixture(params=["python", "kernel"])
def either_parser(request, monkeypatch):
    threshold = 0 if request.param == "kernel" else 1 << 30
    monkeypatch.setattr(address_files, "WORTH_A_KERNEL", threshold)


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    "text",
    [
        f"{FOUR}\n{SIX}",
        f"\ufeff# seen today\r\n {FOUR} \r\n\r\n{SIX.upper()} # last\r\n",
        f"IP Address\n{FOUR}:443\n[{SIX}]:80\n",
        f"{FOUR}\n2001:0db8:0:0:0:0:0.0.0.7%eth0\n",
        f'{FOUR} - - "GET /"\n{SIX} - - "GET /"\n',
        f"time,src,dst,bytes\n1,10.0.0.1,{FOUR},60\n#2,::1,::2,60\n3,::1,{SIX},60\n",
        f'name;address\n"a;b";{FOUR}\n;{SIX}\n',
    ],
)
def test_text(read, text):
    assert read(text) == [FOUR, SIX]


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("word", BAD_ADDRESSES.split())
def test_a_bad_address_is_named(read, word):
    for line, text in enumerate([f"{word}\n{FOUR}\n", f"{FOUR}\n{word}\n"], 1):
        with pytest.raises(sl.InputError, match=f"in:{line}: '{word}' is not an IP address"):
            read(text)


def npy(array):
    np.save(saved := io.BytesIO(), array)
    return saved.getvalue()


def test_npy(read):
    rows = np.frombuffer(PACKET6[-16:] * 3, np.uint8).reshape(3, 16)
    assert read(npy(rows)) == read(npy(np.asfortranarray(rows))) == [SIX] * 3
    assert read(npy(np.array([FOUR, SIX]))) == [FOUR, SIX]
    assert read(npy(np.empty(0, np.uint32))) == []
    many = read(npy(np.arange(140_000, dtype=">i8")))
    assert (len(many), many[-1]) == (140_000, str(ipaddress.IPv4Address(139_999)))


def ethernet(payload, *kinds):
    return bytes(12) + b"\0\1".join(struct.pack(">H", kind) for kind in kinds) + payload


def pcap(link, frames, order="<"):
    records = (struct.pack(order + "8xII", len(x), len(x) + 9) + x for x in frames)
    return struct.pack(order + "IHH8xII", 0xA1B2C3D4, 2, 4, 65535, link) + b"".join(records)


def pcapng(link, frames, order="<"):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        size = struct.pack(order + "I", len(body) + 12)
        return struct.pack(order + "I", kind) + size + body + size

    blocks = [block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))]
    blocks += [block(1, struct.pack(order + "H6x", kind)) for kind in (147, link)]
    blocks += [block(6, struct.pack(order + "I8xII", 1, len(x), len(x)) + x) for x in frames]
    return b"".join([*blocks, block(5, bytes(12))])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("capture", [pcap, pcapng])
def test_captures(read, capture, order):
    frames = [
        (ethernet(PACKET4, 0x0800), FOUR),
        (ethernet(PACKET6, 0x8100, 0x86DD), SIX),
        (ethernet(PACKET4, 0x88A8, 0x8100, 0x0800), FOUR),
        (ethernet(bytes(4) + b"\0\0\1\0" + PACKET4, 0x8847), FOUR),
        (ethernet(bytes(7) + b"\x57" + PACKET6, 0x8864), SIX),
        (ethernet(PACKET4, 0x0806), None),
        (ethernet(PACKET4[:-1], 0x0800), None),
        (ethernet(b"", 0x8100), None),
        (b"", None),
    ]
    assert read(capture(1, [frame for frame, _ in frames], order)) == [x for _, x in frames]
    for link, header in [(101, b""), (0, bytes(4)), (113, bytes(14) + b"\x08\0")]:
        assert read(capture(link, [header + PACKET4], order)) == [FOUR]


@pytest.mark.parametrize("capture", [pcap, pcapng])
def test_packets_that_straddle_blocks(read, capture):
    assert read(capture(101, [PACKET4 + bytes(1401), PACKET6] * 1500)) == [FOUR, SIX] * 1500


def test_sections_have_their_own_byte_order_and_interfaces(read):
    sections = pcapng(101, [PACKET6]), pcapng(1, [ethernet(PACKET4, 0x0800)], ">")
    assert read(b"".join(sections)) == [SIX, FOUR]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pcap(101, [PACKET4] * 2)[:-1], "packet 2 is incomplete"),
        (pcap(101, [])[:10], "the header is incomplete"),
        (pcap(101, []) + b"\xff" * 16, "packet 1: it claims a size"),
        (pcap(105, [PACKET4]), "link type 105"),
        (pcapng(105, [PACKET4]), "block 4: link type 105"),
        (npy(np.arange(9))[:-1], "it should hold 9 addresses"),
        (npy(np.arange(9))[:30], "the .npy header is damaged"),
        (2 * npy(np.arange(9)), "there is more after its array"),
        (npy(np.arange(9)).replace(b"(9,), ", b"(-9,),"), "expected integers"),
        (pcapng(1, [])[:-1] + b"\1", "block 4: the sizes at its two ends differ"),
        (struct.pack(">IHHI", 1, 13, 1, 0), "this is an MRT dump; give the table first"),
        (npy(np.ones(3)), "expected integers"),
        (npy(np.array([None])), "expected integers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_binary_files(read, content, message):
    with pytest.raises(sl.InputError, match="in: " + message):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        f'time,dst,note\n1,{FOUR}:80,"a,b"\n2,{SIX},\n'.encode(),
        pcap(1, [ethernet(PACKET4, 0x8100, 0x0800), ethernet(PACKET6, 0x86DD)]),
        pcapng(101, [PACKET4, PACKET6]),
        npy(np.arange(8, dtype=np.uint8).reshape(2, 4)),
        npy(np.array([FOUR, SIX])),
    ],
    ids=["csv", "pcap", "pcapng", "numbers", "strings"],
)
def test_damaged_addresses_are_read_or_get_one_message(read, content):
    for label, mutant in mutants(content, 80):
        try:
            read(mutant)
        except sl.InputError as error:
            assert "in:" in str(error) and str(error).isprintable(), label
            assert len(str(error)) < 500, label
