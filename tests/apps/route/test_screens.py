import pytest

import streamlang as sl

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


FRR_LEGEND = """\
Codes: K - kernel route, C - connected, S - static,
       > - selected route, * - FIB route, q - queued, r - rejected, b - backup

"""
BGP_LEGEND = """\
BGP table version is 7, local router ID is 192.0.2.9, vrf id 0
Status codes:  s suppressed, d damped, h history, * valid, > best, = multipath,
               i internal, r RIB-failure, S Stale, R Removed

    Network          Next Hop            Metric LocPrf Weight Path
"""
TEN, AGE = "10.0.0.0/8", "weight 1, 00:01:00"


@pytest.mark.parametrize("legend", ["", FRR_LEGEND], ids=["bare", "legend"])
@pytest.mark.parametrize(
    ("text", "hop"),
    [
        (f"O>* {TEN} [9/2] via 1.0.0.1, a inactive, {AGE}\n  *   via 1.0.0.2, b, {AGE}", "1.0.0.2"),
        (f"O>  {TEN} [9/2] via 1.0.0.1, a, {AGE}\n  *   via 1.0.0.2, b, {AGE}", "1.0.0.2"),
        (f"O>* {TEN} [9/2] via 1.0.0.1, a linkdown, {AGE}\n  *   via 1.0.0.2, b, {AGE}", "1.0.0.2"),
        (f"S>  {TEN} [1/0] via 1.0.0.1 inactive\n  *   is directly connected, b, {AGE}", "b"),
        (f"B>  {TEN} [9/0] via 1.0.0.1 (recursive), {AGE}\n  *   via 1.0.0.2, b, {AGE}", "1.0.0.2"),
        (f"B>  {TEN} [9/0] via 1.0.0.1 (recursive)\n  *   unreachable (blackhole)", "blackhole"),
        (f"B>* {TEN} [9/0] via 1.0.0.1 (recursive via 1.0.0.2), 00:01:00", "1.0.0.2"),
        (f"B>q {TEN} [9/0] via 1.0.0.1, a, {AGE}\n  q   via 1.0.0.2, b, {AGE}", "1.0.0.1"),
        (f"I>* {TEN} [9/0] via 1.0.0.1, a, backup 0, {AGE}\n  b   via 1.0.0.2, b", "1.0.0.1"),
        (f"O[2]>* {TEN} [110/2] via 1.0.0.1, a, {AGE}", "1.0.0.1"),
        (f"S>* {TEN} [1/0] unreachable (blackhole), {AGE}", "blackhole"),
        (f"S>* {TEN} [1/0] unreachable (ICMP unreachable), {AGE}", "unreachable"),
        (f"S>* {TEN} [1/0] unreachable (ICMP admin-prohibited), {AGE}", "prohibit"),
        (f"S>* {TEN} [1/0] unreachable, {AGE}", "unreachable"),
        (f"K>* {TEN} is directly connected, lo, rej", "unreachable"),
        (f"K>* {TEN} via 127.0.0.1, lo, bh", "blackhole"),
        (f"S>* {TEN} [1/0] is directly connected, Null0, bh", "Null0"),
        (f"K>* {TEN} via 0.0.0.0, a", "a"),
        (f"K * {TEN} [255/8192] unreachable (ICMP unreachable), 00:01:00", "unreachable"),
        (f"K * {TEN} [255/9] via 1.0.0.1, a, 00:01:00\nS>* {TEN} [1/0] via 1.0.0.2, b", "1.0.0.2"),
        (f"B>r {TEN} [9/0] via 1.0.0.1, a, {AGE}\nK * {TEN} [99/0] via 1.0.0.2, b", "1.0.0.2"),
        (f"S   {TEN} [250/0] via 1.0.0.1, a\nO>* {TEN} [110/2] via 1.0.0.2, b", "1.0.0.2"),
    ],
)
def test_frr_gives_the_next_hop_that_it_forwards_to(read, notes, legend, text, hop):
    assert read(legend + text) == [(TEN, hop)]
    assert notes() == []


@pytest.mark.parametrize(
    "text",
    [
        f"O   {TEN} [110/2] via 1.0.0.1, a, {AGE}",
        f"O   {TEN} [110/2] is directly connected, a, 01w2d03h",
        f"S   {TEN} [1/0] via 1.0.0.1 inactive",
        f"S>  {TEN} [1/0] via 1.0.0.1, a inactive\n      via 1.0.0.2, b inactive",
        f"B>  {TEN} [9/0] via 1.0.0.1 (recursive), {AGE}\n      via 1.0.0.2, b inactive",
        f"B>r {TEN} [9/0] via 1.0.0.1, a, {AGE}\n  r   via 1.0.0.2, b, {AGE}",
        f"{FRR_LEGEND}S   {TEN} [1/0] via 1.0.0.1, a",
        f"{TEN}, ubest/mbest: 0/1\n    **via 1.0.0.1, Eth1/1, [1/0], 1d02h, static",
    ],
)
def test_a_route_not_in_use_is_left_out_with_or_without_others(read, notes, text):
    line = text[: text.index(TEN)].count("\n") + 1
    other = "\nC>* 1.0.0.0/8 is directly connected, a, 00:01:00\n"
    assert (read(text), read(text + other)) == ([], [("1.0.0.0/8", "a")])
    assert notes() == [f"left out prefixes with no route in use: 1 (line {line})"] * 2


@pytest.mark.parametrize(
    ("text", "prefix", "hop"),
    [
        (f"S    {TEN} is directly connected, Null0", TEN, "Null0"),
        (f"S    {TEN} is directly connected, 00:01:00, Null0", TEN, "Null0"),
        ("OE2 ::/0 [110/1], tag 1\n     via FE80::1, Ethernet0/0", "::/0", "FE80::1"),
        ("S   2001::/16 [1/0]\n     via ::, Null0", "2001::/16", "Null0"),
        ("L    ::1/128 is directly connected,\n      01:52:24, Loopback0", "::1/128", "Loopback0"),
        (f"R  {TEN} is possibly down,\n     routing via 1.0.0.1, Serial0", TEN, "1.0.0.1"),
        (f"O  {TEN} [9/0] via 1.0.0.1, 1d02h, Gi0 (!)\n  [9/2] via 1.0.0.2, 1d02h", TEN, "1.0.0.2"),
        (
            "  0.0.0.0/1 is subnetted, 1 subnets\nS  0.0.0.0 [1/0] via 1.0.0.1",
            "0.0.0.0/1",
            "1.0.0.1",
        ),
        (f"{TEN}, ubest/mbest: 1/0\n   via 1.0.0.1, [9/0]\n  *via Null0, [1/0]", TEN, "Null0"),
        (f"S    {TEN} [1/0] via 1.0.0.1\nRP/0/RP0/CPU0:r1#", TEN, "1.0.0.1"),
    ],
)
def test_cisco(read, notes, text, prefix, hop):
    assert read(text) == [(prefix, hop)]
    assert notes() == []


@pytest.mark.parametrize("legend", ["", BGP_LEGEND], ids=["bare", "legend"])
@pytest.mark.parametrize(
    ("text", "prefix", "hop"),
    [
        (f" *= {TEN}  swp1   0 1 2 i\n *>          swp2   0 1 2 i", TEN, "swp2"),
        (f" *> {TEN}  swp1   0 1 2 i\n *=          swp2   0 1 2 i", TEN, "swp1"),
        (
            f" *= {TEN}  1.0.0.1   0 1 i\n *>i         edge-2.example   0 100 0 i",
            TEN,
            "edge-2.example",
        ),
        (f" *=i{TEN}  bad   0 1 i\n *>i         cafe   0 100 0 ?", TEN, "cafe"),
        (" *> 10.0.0.0  eth0.100   0 1 i", TEN, "eth0.100"),
        (" *> 10.0.0.0  7050-a   0 1 i", TEN, "7050-a"),
        (f" *> {TEN}\n       swp1   0 1 i\n *=    1.0.0.1   0 1 i", TEN, "swp1"),
        (
            f" *= {TEN}\n       swp1   0 1 i\n *>    a-long-host-name\n    0 1 i",
            TEN,
            "a-long-host-name",
        ),
        (f"N*> {TEN}  1.0.0.1(r2)@5<\n              0   32768 ?", TEN, "1.0.0.1"),
        (f"*>e{TEN}  1.0.0.1   0 1 i\n*|e      1.0.0.2   0 1 i", TEN, "1.0.0.1"),
        ("*>e100::/64  2001::1   0 1 i", "100::/64", "2001::1"),
        ("*> fd00::/8  swp1   0 1 i", "fd00::/8", "swp1"),
        (f"*  {TEN}  1.0.0.1   0 1 i\n*> {TEN}  1.0.0.2   0 1 i", TEN, "1.0.0.2"),
    ],
)
def test_bgp_gives_the_best_path(read, notes, legend, text, prefix, hop):
    assert read(legend + text + "\n\nDisplayed 1 routes and 2 total paths\n") == [(prefix, hop)]
    assert notes() == []


def test_bgp_notes_what_it_leaves_out(read, notes):
    assert len(read(BGP)) == 3
    assert notes() == ["left out prefixes with no best path: 1 (line 6)"]
    assert read(f"*> {TEN}  1.0.0.1   0 1 i\n*>     1.0.0.2   0 1 i\n") == [(TEN, "1.0.0.1")]
    assert notes() == ["left out best paths whose prefix's line is missing: 1 (line 2)"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (IOS, "Routing Table: red"),
        ("IPv4 unicast VRF default:\n" + FRR, "IPv4 unicast VRF red:"),
        ("VRF default table 10:\n" + FRR, "VRF default table 11:"),
        ("r1#show ip route vrf red\nRouting Table: red\n" + FRR, "r1#show ip route"),
        (BGP, "Instance red:"),
        (BGP, "BGP table version is 2, local router ID is 1.0.0.1, vrf id 5"),
        (BGP, "For address family: IPv4 Multicast"),
        (BGP, "Route Distinguisher: 1:1"),
    ],
    ids=lambda text: text[:24],
)
def test_a_second_table_is_refused(read, first, second):
    line = first.count("\n") + 1
    with pytest.raises(sl.InputError, match=f"table:{line}: a second table"):
        read(first + second)


def test_both_families_of_one_table_are_read(read):
    four = "r1# show ip route vrf red\nIPv4 unicast VRF red:\nS>* 1.0.0.0/8 [1/0] via 1.0.0.1, a\n"
    six = "r1# show ipv6 route vrf red\nIPv6 unicast VRF red:\nS>* ::/0 [1/0] via fe80::1, a\n"
    assert read(four + six) == [("1.0.0.0/8", "1.0.0.1"), ("::/0", "fe80::1")]
    family = "For address family: IPv{} Unicast\n*> {} swp1 0 i\n".format
    assert read(family(4, TEN) + family(6, "::/0")) == [(TEN, "swp1"), ("::/0", "swp1")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (IOS + " --More-- S 8.0.0.0/8 [1/0] via 1.1.1.1", ":15: .*terminal length 0"),
        (FRR_LEGEND + "  *   is directly connected, a", ":4: .*not understood"),
        (f"*> {TEN}\n*=   1.0.0.1   0 i\n", ":2: expected the next hop"),
        (f"*> {TEN}\n", ":1: this route has no next hop"),
        (f"*> {TEN}  1.0.0.x   0 i\n", ":1: .*not understood"),
        (f"*= {TEN}  swp1   0 i\n*>\n", ":2: .*not understood"),
    ],
    ids=lambda text: text[-24:],
)
def test_bad_screens_are_named(read, text, message):
    with pytest.raises(sl.InputError, match="table" + message):
        read(text)


@pytest.mark.parametrize("screen", [IOS, BGP, NX_OS, FRR], ids=["ios", "bgp", "nx-os", "frr"])
def test_a_damaged_screen_gives_proper_prefixes_or_one_message(damage, screen):
    damage(screen.encode())
