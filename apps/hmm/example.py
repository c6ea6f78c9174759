"""A few made-up families, and a made-up proteome with their members hidden in it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .synthetic import Family, random_sequence


def proteome(rng: np.random.Generator, families: Sequence[Family], size: int) -> dict[str, str]:
    """`size` unrelated proteins; and for each family, one with a domain and one with two."""
    lengths = rng.gamma(2.2, 140, size).astype(int) + 8  # about as in a bacterium
    proteins = {f"protein{k}": random_sequence(rng, n) for k, n in enumerate(lengths, 1)}
    for family in families:
        for copies in (1, 2):
            parts = (family.member(rng) + random_sequence(rng, 20) for _ in range(copies))
            proteins[f"{family.name}_x{copies}"] = random_sequence(rng, 30) + "".join(parts)
    return proteins


def write_example(folder: Path) -> list[str]:
    rng = np.random.default_rng(7)
    families = [Family.random(rng, f"family{k}", n) for k, n in enumerate((45, 80, 130), 1)]
    models, proteins = folder / "models.hmm", folder / "proteins.fa"
    models.write_text("".join(x.hmmer2(tags="GA    20.0 15.0") for x in families))
    proteins.write_text("".join(f">{k}\n{x}\n" for k, x in proteome(rng, families, 60).items()))
    return [str(models), str(proteins)]
