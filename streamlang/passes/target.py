"""What the passes need to know of a machine, and of the build that is wanted."""

from dataclasses import dataclass, field
from enum import StrEnum, auto

MAX_LANES = 64


@dataclass(frozen=True)
class Target:
    vector_bytes: int
    vector_registers: int
    # By element size: the longest table that is looked up in registers rather than in memory.
    lookup_entries: dict[int, int] = field(default_factory=dict)
    # Whether it writes arrays and yields to the output by blocks, not an element at a time.
    copies_blocks: bool = False
    overlaps_chains: bool = False  # whether it runs out of order, and so gains from more of them


class Spread(StrEnum):
    """What is laid over the lanes."""

    RECORDS = auto()
    LOOPS = auto()  # one record at a time, with its `sl.parallel` loops over the lanes
    NOTHING = auto()  # scalar code in source order: the only build that can name a fault


@dataclass(frozen=True)
class Variant:
    spread: Spread
    # Of two crossed streams, the one whose records go over the lanes.
    side: int = -1
    # The lane count, where the compiler is not to choose it.
    lanes: int | None = None
    # Whether to keep every check or none, rather than what each kernel asks for.
    checked: bool | None = None
    # Whether parallel loops are cut into pieces that other nodes may take.
    shared: bool = False
    shared_zeroing: bool = False  # and whether the zeroing of scratch is, too
    # Whether the records are windows of one length, each starting one element after the last.
    sliding: bool = False
    # Whether the records' arrays all have the first one's shape.
    regular: bool = False
    # Whether a call takes only a range of each batch, so that many calls can share the outputs.
    tiled: bool = False
    # The kernels that stay calls, so that a machine can place or cost them apart.
    kept: frozenset[str] = frozenset()
    # Whether plain loops that prove independent go over the lanes, as parallel ones do.
    finding: bool = False
    # Where loops go over the lanes: whether scratch may be transposed, and iterations reordered.
    transposing: bool = False
    grouping: bool = False
