"""The strategies side by side on five StreamIt programs, on 16 Imagines and on 8 SPEs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...comparison.compare import compare
from ...report.timing import Measurement
from ..signals import programs as signals
from . import programs

MACHINES = {"imagine": 16, "cell": 8}
STRATEGIES = "parallel", "dynamic", "pipelined", "hybrid", "auto"


def cases(length: int) -> Iterator[tuple[Any, Any]]:
    """Each program and its input. The lighter have longer ones."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(4 * length, np.float32)
    yield signals.fm_radio, noise
    yield signals.filter_bank, noise[:length]
    snapshots = signals.complex_noise(rng, length // 4, signals.CHANNELS)
    yield signals.beamformer, signals.as_records(snapshots)
    yield programs.vocoder, noise[: length // 2]
    halves = rng.integers(0, 1 << 32, (2, length), np.uint32)
    yield programs.cipher, np.rec.fromarrays(halves)


def bench() -> Iterator[Measurement]:
    for program, records in cases(1 << 14):
        for machine, nodes in MACHINES.items():
            yield from measure(program, records, machine, nodes)


def measure(program: Any, records: Any, machine: str, nodes: int) -> Iterator[Measurement]:
    """The times are simulated."""
    alone, *rows = compare(program, (records,), machine, nodes, STRATEGIES).rows
    for row in rows:
        name, seconds = f"{program.name}: {row['strategy']} on {nodes} {machine}", row["seconds"]
        note = (
            f"simulated; predicted {row['predicted_seconds'] / seconds:.2f}x that, "
            f"bound {alone['seconds'] / row['bound_seconds']:.1f}x, "
            f"moved {row['bytes_moved']:,} bytes"
        )
        chose = f", chose {row['chosen']}" * (row["strategy"] == "auto")
        yield Measurement(
            name=name,
            seconds=seconds,
            peer="one node",
            peer_seconds=alone["seconds"],
            note=note + chose,
        )
