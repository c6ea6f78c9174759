"""What the kernels take and give.

A model's nodes count from 0 here. A node's transitions are those that leave it.
"""

import streamlang as sl

# The score of the impossible. Three of them, and a real score besides, add up without wrapping.
NEVER = -(1 << 29)

# HMMER2's own constants. The exact ones would change some printed scores.
LN_2, PER_NAT = 0.69314718, 1.44269504

# The columns of `Model.steps`: seven transitions, and the ways into and out of the model.
MM, MI, MD, IM, II, DM, DD, ENTRY, EXIT = range(9)
# What a reported domain pays for those ways, and the nodes (from 1) it is said to start and end at.
# They differ where the way leads through a run of deletions, which HMMER2 rounds one by one.
ENTRY_PAID, EXIT_PAID, FIRST_NODE, LAST_NODE, CONSENSUS, STEP_COLUMNS = range(9, 15)

# The columns of `Bound.steps`, and how many letters `Bound.match` tells apart.
BOUND_MI, BOUND_II, BOUND_MD, BOUND_DD, BOUND_ENTRY, BOUND_EXIT, BOUND_COLUMNS = range(7)
BOUND_LETTERS = 24
# No entry of a `Bound` is larger than this, so a sum of two and a cell below the top fits 16 bits.
BOUND_LARGEST, BOUND_TOP = 8001, 16_000

# A domain's path gives `node << 2 | state` for each of its residues.
OUTSIDE, FIRST_MATCH, MATCH, INSERT = range(4)


@sl.record
class Flanks:
    """The transitions among the states N, B, E, J, C and T, which surround the nodes."""

    nb: sl.i32
    nn: sl.i32
    ec: sl.i32
    ej: sl.i32
    ct: sl.i32
    cc: sl.i32
    jb: sl.i32
    jj: sl.i32


@sl.record
class Bound:
    """A model in 16 bits that scores no path lower than the model does. See `bounds.py`."""

    per_bit: sl.f64
    match: sl.Matrix[sl.i16]
    insert: sl.Array[sl.i16]
    steps: sl.Matrix[sl.i16]
    # In bits: to the first domain, between two, after the last, and for each residue outside them.
    start: sl.f64
    again: sl.f64
    end: sl.f64
    loop: sl.f64


@sl.record
class Model:
    """Scores are whole numbers, `per_bit` to a bit. A row of `match` has one for each letter."""

    number: sl.i32
    is_hmmer3: bool
    least_bits: sl.f64
    per_bit: sl.f64
    flanks: Flanks
    match: sl.Matrix[sl.i32]
    insert: sl.Matrix[sl.i32]
    steps: sl.Matrix[sl.i32]
    # For null2: each node's match probabilities, then its insert probabilities.
    emitted: sl.Matrix[sl.f32]
    background: sl.Array[sl.f32]
    bound: Bound


@sl.record
class Target:
    """A sequence, and the bits that HMMER3 derives from its length."""

    number: sl.i32
    letters: sl.Array[sl.u8]
    move: sl.f64  # for each of N to B, J to B and C to T
    loop: sl.f64  # for each residue outside the domains
    null: sl.f64  # the score of the null model


@sl.record
class Traced:
    """The best score and, if it is high enough, the domains on the way to it.

    Each is `~start`, for the position of its first residue, and then its path.
    """

    bits: sl.f64
    domains: sl.Array[sl.i32]


@sl.record
class Domain:
    """Positions count from 1 and include their ends. `path` is empty unless it was asked for."""

    model: sl.i32
    sequence: sl.i32
    viterbi: sl.f64  # of the whole sequence
    score: sl.f32
    seq_from: sl.i32
    seq_to: sl.i32
    hmm_from: sl.i32
    hmm_to: sl.i32
    path: sl.Array[sl.i32]
