"""A kernel that finds the destination address of a captured frame."""

import streamlang as sl

from ..records import NO_ADDRESS, NO_ETHERTYPE, Address, Bytes

IPV4, IPV6, MPLS, PPPOE = 0x0800, 0x86DD, 0x8847, 0x8864
VLAN, QINQ, OLD_QINQ = 0x8100, 0x88A8, 0x9100
PPP_IPV4, PPP_IPV6 = 0x21, 0x57


@sl.record
class Frame:
    start: sl.i32
    end: sl.i32
    header_size: sl.i32
    ethertype_at: sl.i32


@sl.kernel
def big_endian(data: Bytes, start: sl.i32, size: sl.i32) -> sl.u64:
    value = sl.u64(0)
    for k in range(size):
        value = value << 8 | data[start + k]
    return value


@sl.kernel
def ip_header(frame: Frame, data: Bytes) -> sl.i32:
    """Where the IP header starts, or the frame's end if there is none."""
    at = frame.start + frame.header_size
    if frame.ethertype_at == NO_ETHERTYPE or at > frame.end:
        return at
    kind = big_endian(data, frame.start + frame.ethertype_at, 2)
    while kind in (VLAN, QINQ, OLD_QINQ) and at + 4 <= frame.end:
        kind, at = big_endian(data, at + 2, 2), at + 4
    if kind == MPLS:
        while at + 4 <= frame.end and data[at + 2] & 1 == 0:  # the last label sets this bit
            at += 4
        return at + 4
    if kind == PPPOE and at + 8 <= frame.end:
        protocol = big_endian(data, at + 6, 2)
        return at + 8 if protocol in (PPP_IPV4, PPP_IPV6) else frame.end
    return at if kind in (IPV4, IPV6) else frame.end


@sl.kernel(lanes=1)
def destination(frame: Frame, data: Bytes) -> Address:
    at = ip_header(frame, data)
    if at + 20 <= frame.end and data[at] >> 4 == 4:
        return Address(big_endian(data, at + 16, 4) << 32, 0, 4)
    if at + 40 <= frame.end and data[at] >> 4 == 6:
        return Address(big_endian(data, at + 24, 8), big_endian(data, at + 32, 8), 6)
    return Address(0, 0, NO_ADDRESS)


@sl.program
def destinations(frames: sl.Stream[Frame], data: Bytes) -> sl.Stream[Address]:
    return frames.map(destination, data=data)
