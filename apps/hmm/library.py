"""Many models in a few arrays, which kernels take without copying and a packed file stores."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import streamlang as sl
from streamlang.app import InputFile

from .alphabets import AMINO
from .packing import FACTS, is_packed, layout, read_packed, write_packed
from .records import Flanks

CUTOFFS = ("ga", "tc", "nc")
_OF_BOUND = "bound_"


class Library:
    """The models of one file, in its order. They are all for proteins or all for nucleotides."""

    def __init__(self, names: list[str], accessions: list[str], arrays: dict[str, Any]) -> None:
        """For internal use. `arrays` are those that `packing.layout` lists."""
        self.names, self.accessions, self._arrays = names, accessions, arrays
        self._facts = arrays["facts"]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a HMMER2, HMMER3 or packed file."""
        return cls(*read_models(path))

    def pack(self, path: str | os.PathLike[str]) -> None:
        """Saves the library in the binary form that `load` opens at once."""
        # An older file may be mapped by a search, so it is replaced and not written over.
        draft = Path(f"{os.fspath(path)}.{os.urandom(6).hex()}.part")
        try:
            with open(draft, "xb") as file:
                write_packed(file, self.names, self.accessions, self._arrays)
            draft.replace(path)
        except OSError as error:
            raise sl.InputError(f"{os.fspath(path)}: cannot write: {error.strerror}") from None
        finally:
            draft.unlink(missing_ok=True)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<Library of {len(self)} {self.alphabet} models, {self.lengths.sum()} nodes>"

    @property
    def lengths(self) -> NDArray[np.int32]:
        """Each model's number of nodes."""
        lengths: NDArray[np.int32] = self._facts["nodes"].copy()
        return lengths

    @property
    def alphabet(self) -> str:
        """`"protein"` or `"DNA"`."""
        return "protein" if self._arrays["background"].shape[1] == len(AMINO) else "DNA"

    @cached_property
    def _columns(self) -> dict[str, Any]:
        """A stream of `records.Model`, by columns, but for `least_bits`."""
        facts, arrays = self._facts, self._arrays
        columns: dict[str, Any] = {
            name: np.ascontiguousarray(facts[name]) for name in FACTS.names or ()
        }
        for name in ("match", "insert", "steps", "bound_match", "bound_steps"):
            columns[name] = sl.Ragged(arrays[name], facts["nodes"])
        columns["emitted"] = sl.Ragged(arrays["emitted"], facts["nodes"] * ~facts["is_hmmer3"])
        columns |= {name: arrays[name] for name in ("background", "bound_insert")}
        columns["number"] = np.arange(len(self), dtype=np.int32)
        flanks = columns["flanks"].T.copy()
        columns["flanks"] = dict(zip(Flanks.__annotations__, flanks, strict=True))
        own = [name for name in columns if name.startswith(_OF_BOUND)]
        columns["bound"] = {name.removeprefix(_OF_BOUND): columns.pop(name) for name in own}
        return columns


def read_models(
    path: str | os.PathLike[str], progress: Callable[[float | None], None] = lambda _: None
) -> tuple[list[str], list[str], dict[str, Any]]:
    file = InputFile(path)
    if is_packed(file):
        return read_packed(file, path)
    names, accessions, parts = [], [], []
    for name, accession, part in _parsed(file):
        names.append(name)
        accessions.append(accession)
        parts.append(part)
        progress(file.fraction_read)
    types = layout(np.empty(0, FACTS), parts[0]["background"].shape[1])
    return names, accessions, {name: _joined(parts, name, x) for name, (x, _) in types.items()}


def _joined(parts: Iterable[dict[str, Any]], name: str, dtype: Any) -> Any:
    """Lets go of the parts, so that a large library is not held twice."""
    return np.concatenate([part.pop(name) for part in parts], dtype=dtype)


def _parsed(file: InputFile) -> Iterator[tuple[str, str, dict[str, Any]]]:
    from . import hmmer2, hmmer3
    from .bounds import bound_of
    from .model_files import model_texts

    alphabet = None
    for text in model_texts(file):
        if text.alphabet != (alphabet := alphabet or text.alphabet):
            problem = f"model '{text.name}' has another alphabet than the first; use two files"
            raise file.error(problem, text.line)
        with np.errstate(all="ignore"):  # the logarithm of zero is meant, and the rest is checked
            profile = (hmmer3 if text.version == 3 else hmmer2).read_profile(text)
        if profile.slope <= 0 or np.isinf([profile.mu, profile.slope]).any():
            raise text.error("its score statistics are impossible")
        part = profile._asdict() | {_OF_BOUND + k: x for k, x in bound_of(profile).items()}
        part |= {"nodes": text.nodes, "is_hmmer3": text.version == 3}
        part["cutoffs"] = [text.pair(name.upper()) for name in CUTOFFS]
        part["facts"] = np.array([tuple(part[name] for name in FACTS.names or ())], FACTS)
        part |= {name: part[name][None] for name in ("background", "bound_insert")}
        yield text.name, text.accession, part
