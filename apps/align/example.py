"""A made-up proteome with relatives of the queries hidden in it."""

from pathlib import Path

import numpy as np

_AMINO_ACIDS = np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)


def write_example(
    folder: Path, queries: tuple[int, ...] = (120, 260), targets: int = 40
) -> list[str]:
    """Writes queries of the given lengths and that many targets. Gives the two paths."""
    rng = np.random.default_rng(7)
    probes = {f"query{k}": rng.choice(_AMINO_ACIDS, length) for k, length in enumerate(queries, 1)}
    lengths = rng.gamma(2.2, 140, targets).astype(int) + 8  # about as in a bacterium
    proteome = {f"protein{k}": rng.choice(_AMINO_ACIDS, n) for k, n in enumerate(lengths, 1)}
    for name, probe in probes.items():
        for percent in (90, 60, 40):
            kept = rng.random(len(probe)) < percent / 100
            relative = np.where(kept, probe, rng.choice(_AMINO_ACIDS, len(probe)))
            cut = rng.integers(len(probe) - 5)
            proteome[f"like_{name}_{percent}"] = np.delete(relative, range(cut, cut + 5))
    paths = [folder / "queries.fa", folder / "targets.fa"]
    for path, records in zip(paths, (probes, proteome), strict=True):
        path.write_text("".join(f">{k}\n{v.tobytes().decode()}\n" for k, v in records.items()))
    return list(map(str, paths))
