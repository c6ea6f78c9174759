"""32 ordinary programs, with default types, no hints and all checks on, each beside a Numba peer.

They are a yardstick: a program, its size and its peer stay as they are, however they fare.
"""

from . import dense, dp, numeric, stream

GROUPS = {"dp": dp.CASES, "numeric": numeric.CASES, "stream": stream.CASES, "dense": dense.CASES}
