import pytest
from streamlang.apps.route import RouteTable

import streamlang as sl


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


ONE, TWO = "nexthop via 192.0.2.1 dev a weight 1", "nexthop via 192.0.2.2 dev b weight 1"
ROUTES = [
    (f"10.0.0.0/8 \n\t{ONE} ", "10.0.0.0/8", "192.0.2.1"),
    (f"10.0.0.0/8 \n\t{ONE} dead linkdown \n\t{TWO} ", "10.0.0.0/8", "192.0.2.2"),
    (f"10.0.0.0/8 \\\t{ONE} dead \\\t{TWO} ", "10.0.0.0/8", "192.0.2.2"),
    (f"10.0.0.0/8 \n\t{ONE} linkdown \n\t{TWO} ", "10.0.0.0/8", "192.0.2.2"),
    (f"10.0.0.0/8 linkdown\n\t{ONE} dead linkdown\n\t{TWO} linkdown", "10.0.0.0/8", "192.0.2.2"),
    (f"10.0.0.0/8 mtu 1400\n\tnexthop dev c weight 1\n\t{TWO}", "10.0.0.0/8", "c"),
    (f"10.0.0.0/8\n\t{ONE} dead\n\tnexthop dev c weight 1", "10.0.0.0/8", "c"),
    ("10.0.0.0/8 dev docker0 proto kernel scope link linkdown", "10.0.0.0/8", "docker0"),
    ("10.0.0.0/8 mtu 1400 dev a", "10.0.0.0/8", "a"),
    ("10.0.0.0/8 onlink via 192.0.2.1 dev a", "10.0.0.0/8", "192.0.2.1"),
    ("10.0.0.0/8 dev dead scope link", "10.0.0.0/8", "dead"),
    ("10.0.0.0/8 dev via scope link", "10.0.0.0/8", "via"),
    ("10.0.0.0/8 nhid 7 proto bgp metric 20", "10.0.0.0/8", "nhid 7"),
    ("unicast 10.0.0.0/8 nhid 1 dev a\n\tnh_info id 1 dev a scope link", "10.0.0.0/8", "a"),
    ("10.0.0.0/8  encap ip id 1 src 1.1.1.1 dst 2.2.2.2 ttl 3 tos 4 dev a", "10.0.0.0/8", "a"),
    ("fc00::1  encap seg6local action End.DT6 table 9 dev a metric 9", "fc00::1/128", "a"),
    *(
        (f"{x} 10.0.0.0/8", "10.0.0.0/8", x)
        for x in ("blackhole", "unreachable", "prohibit", "throw")
    ),
    ("default via inet6 fe80::1 dev a", "0.0.0.0/0", "fe80::1"),
    ("default\n\tnexthop via inet6 fe80::1 dev a weight 1", "0.0.0.0/0", "fe80::1"),
    ("default\n\tnexthop via fe80::1 dev a dead\n\tnexthop via fe80::2 dev b", "::/0", "fe80::2"),
    ("default dev ppp0 scope link", "0.0.0.0/0", "ppp0"),
    ("default dev wg0 src 2001:db8::1", "::/0", "wg0"),
    ("default dev tun0", "0.0.0.0/0", "tun0"),
    ("default dev tun0 metric 1024", "::/0", "tun0"),
    ("unreachable default metric 4278198272", "0.0.0.0/0", "unreachable"),
    ("blackhole default dev lo metric 9 pref medium", "::/0", "blackhole"),
    ("unreachable default dev lo proto kernel metric -1 error -101", "::/0", "unreachable"),
    ("10.0.0.0/8 link via Paris", "10.0.0.0/8", "link via Paris"),
    ("10.0.0.0 255.0.0.0 eth0", "10.0.0.0/8", "eth0"),
    ("10.0.0.0/8,eth0", "10.0.0.0/8", "eth0"),
]


@pytest.mark.parametrize(("text", "prefix", "hop"), ROUTES)
def test_a_route_reads_the_same_whatever_is_beside_it(read, text, prefix, hop):
    assert read(text) == [(prefix, hop)]
    for other in ("2001:db8::/32", "172.16.0.0/12"):
        both = {(prefix, hop), (other, "z")}
        assert (
            set(read(f"{other} dev z\n{text}\n")) == set(read(f"{text}\n{other} dev z\n")) == both
        )


@pytest.mark.parametrize("line", ["# a remark\n", "172.16.0.0/12 z\n"])
@pytest.mark.parametrize("count", [2_000, 100_000])
def test_a_route_far_down_the_file(tmp_path, line, count):
    (tmp_path / "table").write_text(line * count + f"10.0.0.0/8\n\t{ONE} dead\n\t{TWO}\n")
    table = RouteTable(tmp_path / "table")
    assert table.next_hops(table.lookup(["10.0.0.1"])).tolist() == ["192.0.2.2"]


@pytest.mark.parametrize(
    "dead",
    [
        "10.0.0.0/8 via 192.0.2.1 dev a dead linkdown",
        f"10.0.0.0/8\n\t{ONE} dead\n\t{TWO} dead linkdown",
        f"10.0.0.0/8 dead linkdown\n\t{ONE} dead linkdown\n\t{TWO} dead linkdown",
        "2001:db8::/32 dev a metric 256 dead linkdown pref medium",
    ],
)
def test_a_dead_route_is_left_out_with_a_note(read, notes, dead):
    assert read(f"10.0.0.0/8 dev c metric 900\n{dead}\n") == [("10.0.0.0/8", "c")]
    assert notes() == ["left out routes whose next hops are all dead: 1 (line 2)"]


@pytest.mark.parametrize(
    ("text", "hop"),
    [
        ("::/0 dev a metric 9 pref medium\n::/0 dev b metric 9 pref high", "b"),
        ("::/0 dev a metric 9 pref high\n::/0 dev b metric 8 pref low", "b"),
        ("unreachable ::/0 dev lo metric -1\n::/0 dev b metric 1024", "b"),
        ("10.0.0.1 dev a scope link\nlocal 10.0.0.1 dev a table local", "local"),
    ],
)
def test_the_route_that_the_kernel_tries_first_comes_first(read, text, hop):
    assert read(text)[0][1] == hop


def test_guesses_are_noted(read, notes):
    read("default dev ppp0 scope link\nblackhole default\ndefault dev a pref low\n")
    assert notes() == []
    assert read("default dev a\n10.0.0.0/8 proto bgp\n") == [
        ("0.0.0.0/0", "a"),
        ("10.0.0.0/8", "-"),
    ]
    assert notes() == [
        "default routes that show no family, taken as IPv4: 1 (line 1)",
        "routes that show neither gateway nor device: 1 (line 2)",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"\t{ONE}\n10.0.0.0/8 dev a\n", ":1: this next hop has no route before it"),
        ("1.0.0.0/8 dev a\n2.0.0.0/8 via", ":2: nothing follows 'via'"),
        ("1.0.0.0/8 tos 0x10 dev a\n", ":1: .*more than the destination"),
        ("1.0.0.0/8 encap mpls 9 tos 0x10 dev a\n", ":1: .*more than the destination"),
        ("default from 2001:db8::/32 dev a\n", ":1: .*more than the destination"),
    ],
)
def test_bad_routes_are_named(read, text, message):
    with pytest.raises(sl.InputError, match="table" + message):
        read(text)
