"""Made-up tables and addresses."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.integer]

_TABLE = """\
0.0.0.0/0           upstream
10.0.0.0/8          core
10.1.0.0/16         campus
10.1.2.0/24         lab
10.1.2.128/25       lab-wifi
192.0.2.1/32        loopback
2001:db8::/32       core
2001:db8:aa::/48    campus
"""
_ADDRESSES = (
    "10.1.2.3 10.1.2.200 10.1.9.9 10.200.0.1 192.0.2.1 198.51.100.7 "
    "2001:db8:aa::1 2001:db8:bb::1 fe80::1"
)

# Roughly how many prefixes in 10,000 of the Internet's table have each length.
_LENGTH_SHARES = {
    10: 1, 11: 2, 12: 4, 13: 8, 14: 17, 15: 29, 16: 210, 17: 120, 18: 205, 19: 420, 20: 620,
    21: 660, 22: 1100, 23: 950, 24: 5500, 25: 25, 26: 25, 27: 20, 28: 20, 29: 25, 30: 20, 32: 19,
}  # fmt: skip


def write_example(folder: Path) -> list[str]:
    table, addresses = folder / "table.txt", folder / "addresses.txt"
    table.write_text(_TABLE)
    addresses.write_text("\n".join(_ADDRESSES.split()) + "\n")
    return [str(table), str(addresses)]


def dotted(addresses: Numbers) -> list[str]:
    parts = addresses.astype(">u4").view(np.uint8).reshape(-1, 4).T.tolist()
    return list(map("{}.{}.{}.{}".format, *parts))


def internet_prefixes(routes: int, rng: "np.random.Generator") -> tuple[Numbers, Numbers]:
    """IPv4 networks and their lengths. The long ones cluster as the Internet's do."""
    shares, drawn = np.array(list(_LENGTH_SHARES.values())), 2 * routes
    lengths = rng.choice(list(_LENGTH_SHARES), drawn, p=shares / shares.sum())
    anywhere = rng.integers(1 << 24, 224 << 24, drawn)
    busy_blocks = rng.integers(1 << 14, 224 << 14, routes // 8 + 1) << 10
    nearby = rng.choice(busy_blocks, drawn) ^ rng.integers(0, 1 << 13, drawn)
    networks = np.where(lengths > 20, nearby, anywhere) >> (32 - lengths) << (32 - lengths)
    _, firsts = np.unique(networks << 8 | lengths, return_index=True)
    kept = firsts[firsts <= np.sort(firsts)[:routes][-1]]
    return networks[kept], lengths[kept]


def write_internet(path: Path, routes: int) -> None:
    """An IPv4 table in pfx2as form."""
    rng = np.random.default_rng(7)
    networks, lengths = internet_prefixes(routes, rng)
    columns = dotted(networks), lengths.tolist(), rng.integers(1, 65000, len(lengths))
    path.write_text("".join(map("{}\t{}\t{}\n".format, *columns)))


def write_demo(folder: str) -> None:
    """A table and addresses that are large enough to show how the plans differ."""
    Path(folder).mkdir(exist_ok=True)
    write_internet(Path(folder, "table.txt"), 4096)
    addresses = np.random.default_rng(8).integers(1 << 24, 224 << 24, 16_384)
    Path(folder, "addresses.txt").write_text("\n".join(dotted(addresses)) + "\n")
