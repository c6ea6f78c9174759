"""A kernel that finds the destination address of a captured frame."""

import streamlang as sl

from ...records import BSD_FAMILY, NO_ADDRESS, NO_ETHERTYPE, Address, Bytes

IPV4, IPV6, ARP, PPPOE = 0x0800, 0x86DD, 0x0806, 0x8864
MPLS, UPSTREAM_MPLS = 0x8847, 0x8848
VLAN, QINQ, OLD_QINQ = 0x8100, 0x88A8, 0x9100
EITHER_IP, OTHER = 0x10000, 0x10001  # in place of an EtherType
LONGEST_802_3, SNAP = 1500, 0xAAAA03000000  # an 802.3 frame has its length for an EtherType
PPP_IPV4, PPP_IPV6, PPP_MPLS = 0x21, 0x57, 0x281
IPV4_EXPLICIT_NULL, IPV6_EXPLICIT_NULL = 0, 2
ARP_FOR_IPV4 = 0x0001_0800
CHECK_SEQUENCE = 4
LONGEST_PADDED = 46 + 8 + CHECK_SEQUENCE  # Ethernet's least payload, and two tags put on later

# Why a frame has no address. The `high` of its `Address` is the index.
CAUSES = (
    "frames with no IP address",
    "frames that the snapshot length cut off before their destination",
    "frames with a damaged IP header",
    "MPLS frames that do not clearly hold IP, such as a pseudowire's",
)
NOT_IP, CUT_SHORT, DAMAGED, UNDER_MPLS = range(len(CAUSES))


@sl.record
class Frame:
    start: sl.i32
    end: sl.i32
    uncaptured: sl.i32  # the bytes that followed `end` on the wire
    header_size: sl.i32
    ethertype_at: sl.i32


@sl.kernel
def big_endian(data: Bytes, start: sl.i32, size: sl.i32) -> sl.u64:
    value = sl.u64(0)
    for k in range(size):
        value = value << 8 | data[start + k]
    return value


@sl.kernel
def word(data: Bytes, start: sl.i32) -> sl.i32:
    return sl.i32(data[start]) << 8 | sl.i32(data[start + 1])


@sl.kernel
def past_tags(data: Bytes, ethertype: sl.i32, start: sl.i32, end: sl.i32) -> tuple[sl.i32, sl.i32]:
    kind, at = ethertype, start
    while kind in (VLAN, QINQ, OLD_QINQ) and at + 4 <= end:
        kind, at = word(data, at + 2), at + 4
    if kind <= LONGEST_802_3 and at + 8 <= end and big_endian(data, at, 6) == SNAP:
        return word(data, at + 6), at + 8
    return kind, at


@sl.kernel
def payload(frame: Frame, data: Bytes) -> tuple[sl.i32, sl.i32]:
    """The EtherType of what the link's headers are followed by, and where that starts."""
    at = frame.start + frame.header_size
    if frame.ethertype_at == NO_ETHERTYPE or at > frame.end:
        return EITHER_IP, at
    if frame.ethertype_at == BSD_FAMILY:
        family = data[frame.start] | data[frame.start + 3]  # in either byte order
        return EITHER_IP if family in (0, 2, 10, 23, 24, 26, 28, 30) else OTHER, at
    kind, at = past_tags(data, word(data, frame.start + frame.ethertype_at), at, frame.end)
    if kind in (VLAN, QINQ, OLD_QINQ) or (kind == PPPOE and at + 8 > frame.end):
        return EITHER_IP, frame.end
    if kind != PPPOE:
        return kind, at
    protocol = word(data, at + 6)
    if protocol in (PPP_IPV4, PPP_IPV6):
        return IPV4 if protocol == PPP_IPV4 else IPV6, at + 8
    return MPLS if protocol == PPP_MPLS else OTHER, at + 8


@sl.kernel
def packet_size(data: Bytes, at: sl.i32, end: sl.i32) -> sl.i32:
    """What an IP header at `at` would give for its packet's size, or 0 if it cannot be one."""
    if at + 6 > end:
        return 0
    if data[at] >> 4 == 6:
        return 40 + word(data, at + 4)
    size = word(data, at + 2)
    return size if data[at] >> 4 == 4 and 20 <= 4 * sl.i32(data[at] & 15) <= size else 0


@sl.kernel
def has_ipv4_checksum(data: Bytes, at: sl.i32, end: sl.i32) -> bool:
    size, total = 4 * sl.i32(data[at] & 15), 0
    if data[at] >> 4 != 4 or at + size > end:
        return False
    for k in range(0, size, 2):
        total += word(data, at + k)
    return total % 0xFFFF == 0


@sl.kernel
def is_ethernet(frame: Frame, data: Bytes, start: sl.i32) -> bool:
    """Whether the bytes from `start` read as an Ethernet frame of IP or ARP."""
    if start + 14 > frame.end:
        return False
    kind, at = past_tags(data, word(data, start + 12), start + 14, frame.end)
    if kind == ARP:
        return at + 4 <= frame.end and big_endian(data, at, 4) == ARP_FOR_IPV4
    size = packet_size(data, at, frame.end)
    fits = size > 0 and size - (frame.end - at) <= frame.uncaptured
    return fits and kind == (IPV4 if data[at] >> 4 == 4 else IPV6)


@sl.kernel
def is_labelled_ip(frame: Frame, data: Bytes, at: sl.i32) -> bool:
    """No label says what it carries, and a pseudowire's MAC address may start as IP does.

    A checksum can be wrong where the card was left to fill it in, and a trailer may follow the
    packet, so either a checksum or a size will do unless the bytes also read as Ethernet.
    """
    size = packet_size(data, at, frame.end)
    spare = sl.i64(frame.uncaptured) + frame.end - at - size
    if size == 0 or spare < 0:
        return False
    is_padded = spare + at + size - frame.start - frame.header_size <= LONGEST_PADDED
    fills = spare == 0 or spare == CHECK_SEQUENCE or is_padded
    adds_up = has_ipv4_checksum(data, at, frame.end)
    return (fills and adds_up) or ((fills or adds_up) and not is_ethernet(frame, data, at))


@sl.kernel(lanes=1)
def destination(frame: Frame, data: Bytes) -> Address:
    kind, at = payload(frame, data)
    if kind in (MPLS, UPSTREAM_MPLS):
        while at + 4 <= frame.end and data[at + 2] & 1 == 0:  # the last label sets this bit
            at += 4
        kind, at = EITHER_IP, at + 4
        if at + 6 <= frame.end:
            says_ip = big_endian(data, at - 4, 3) >> 4 in (IPV4_EXPLICIT_NULL, IPV6_EXPLICIT_NULL)
            if not says_ip and not is_labelled_ip(frame, data, at):
                return Address(UNDER_MPLS, 0, NO_ADDRESS)
    if kind not in (IPV4, IPV6, EITHER_IP):
        return Address(NOT_IP, 0, NO_ADDRESS)
    is_six = kind == IPV6 or (kind == EITHER_IP and at < frame.end and data[at] >> 4 == 6)
    if at + (40 if is_six else 20) > frame.end:
        return Address(CUT_SHORT if frame.uncaptured > 0 else NOT_IP, 0, NO_ADDRESS)
    if is_six and data[at] >> 4 == 6:
        return Address(big_endian(data, at + 24, 8), big_endian(data, at + 32, 8), 6)
    # Offloading to the card leaves a checksum wrong and may leave a size 0, so neither is damage.
    has_size = packet_size(data, at, frame.end) > 0 or word(data, at + 2) == 0
    if not is_six and 0x45 <= data[at] <= 0x4F and has_size:
        return Address(big_endian(data, at + 16, 4) << 32, 0, 4)
    return Address(DAMAGED, 0, NO_ADDRESS)


@sl.program
def destinations(frames: sl.Stream[Frame], data: Bytes) -> sl.Stream[Address]:
    return frames.map(destination, data=data)
