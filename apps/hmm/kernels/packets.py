"""One protein against a stream of HMMER2 models, in the plainest form: for small machines.

This is the program of Wun, Buhler and Crowley's JackHMMer (2005): one lane, three rows of 32-bit
cells, no screen and no traceback. A node takes 22 bytes of transitions, and 4 for each letter.
"""

from typing import Any

import numpy as np

import streamlang as sl

from ..models import Models
from .records import DD, DM, ENTRY, EXIT, II, IM, MD, MI, MM, NEVER, Flanks


@sl.record
class Packet:
    """`emissions[letter]` holds each node's match score and then its insert score."""

    flanks: Flanks
    transitions: sl.Matrix[sl.i16]
    ends: sl.Matrix[sl.i32]  # entry and exit, which may span the model and so need 32 bits
    emissions: sl.Tensor[sl.i16]


@sl.kernel(lanes=1)
def viterbi(packet: Packet, protein: sl.Array[sl.u8]) -> sl.i32:
    f, nodes = packet.flanks, len(packet.transitions)
    row = sl.scratch(sl.i32, nodes, 3)
    for k in range(nodes):
        row[k, 0] = row[k, 1] = row[k, 2] = NEVER
    n, j, c = 0, NEVER, NEVER
    for letter in protein:
        emissions, begin = packet.emissions[letter], max(n + f.nb, j + f.jb)
        diagonal = delete = end = NEVER
        for k in range(nodes):
            t, (old_match, old_insert, old_delete) = packet.transitions[k], row[k]
            match = max(diagonal, begin + packet.ends[k, 0], NEVER) + emissions[k, 0]
            insert = max(old_match + t[MI], old_insert + t[II], NEVER) + emissions[k, 1]
            row[k, 0], row[k, 1], row[k, 2] = match, insert, delete
            diagonal = max(old_match + t[MM], old_insert + t[IM], old_delete + t[DM])
            delete = max(match + t[MD], delete + t[DD])
            end = max(end, match + packet.ends[k, 1])
        n, j, c = n + f.nn, max(j + f.jj, end + f.ej, NEVER), max(c + f.cc, end + f.ec, NEVER)
    return c + f.ct


@sl.program
def viterbi_scores(packets: sl.Stream[Packet], protein: sl.Array[sl.u8]) -> sl.Stream[sl.i32]:
    """Raw scores, in thousandths of a bit. `protein` is translated by `alphabets.CODES`."""
    return packets.map(viterbi, protein=protein)


def packets_of(models: Models) -> list[Packet]:
    packets, columns = [], models.columns
    for k, name in enumerate(models.names):
        steps, match, insert = (columns[table][k] for table in ("steps", "match", "insert"))
        transitions = steps[:, MM:ENTRY].copy()
        emissions: Any = np.stack([match.T, insert.T], axis=-1)
        transitions[-1] = emissions[:, -1, 1] = 0  # nothing follows the last node
        if columns["is_hmmer3"][k] or min(transitions.min(), emissions.min()) < -(1 << 15):
            raise sl.InputError(f"model '{name}' is not a HMMER2 model whose scores fit 16 bits")
        flanks = Flanks(*models.facts["flanks"][k].tolist())
        ends = steps[:, [ENTRY, EXIT]]
        packets.append(Packet(flanks, transitions.astype("i2"), ends, emissions.astype("i2")))
    return packets
