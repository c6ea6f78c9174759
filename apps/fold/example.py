"""Made-up sequences: a hairpin, a cloverleaf and some random ones."""

from pathlib import Path

import numpy as np

_BASES = np.frombuffer(b"ACGU", np.uint8)
_DESIGNED = {
    "hairpin": b"GGGGACUUCGGUCCCC",
    "cloverleaf": b"GCGGAUCAAGCUCGAAAGAGCAACAGGCUUCGGCCUGAACCGUGUGAGACACGGAGAUCCGCACCA",
}


def random_sequences(lengths: list[int], seed: int = 7) -> list[bytes]:
    rng = np.random.default_rng(seed)
    return [rng.choice(_BASES, length).tobytes() for length in lengths]


def write_fasta(path: Path, sequences: dict[str, bytes]) -> str:
    path.write_bytes(b"".join(b">%s\n%s\n" % (k.encode(), v) for k, v in sequences.items()))
    return str(path)


def write_example(folder: Path) -> list[str]:
    random = {f"random{len(x)}": x for x in random_sequences([68, 76, 90])}
    return [write_fasta(folder / "example.fa", _DESIGNED | random)]
