"""Races HMMER 2.3.2 and HMMER3's Viterbi filter, on one thread, at default thresholds."""

import contextlib
import ctypes
import math
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyhmmer

import streamlang as sl
from streamlang.app import InputFile, Measurement, race, time_command

from ..formats.sequences import read_sequences
from .example import proteome
from .library import Library
from .searcher import Searcher
from .synthetic import Family, random_sequence

_LENGTHS = (20, 50, 70, 120, 140, 170, 190, 260, 350, 480)
_QUERY_LENGTH, _LIBRARY_MODELS, _LONG_RUN_NODES, _LONG_RUN_RESIDUES = 545, 1000, 350, 9e6
_LOCAL, _TYPICAL_LENGTH = 1, 400  # HMMER3's multihit local mode, and its default length
_compile = cache(partial(sl.compile, nodes=1))


def bench(inputs: Sequence[str]) -> Iterator[Measurement]:
    """Takes protein models and proteins. Without inputs, it makes both up."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        models, proteins = _given(*inputs) if inputs else _made_up(folder)
        library = Library.load(_written(folder / "models.hmm", models))
        if not library._models.facts["is_hmmer3"].any():
            yield _search(folder, models, library, proteins)
            yield _scan(folder, models, proteins)
            nearest = int(np.abs(library.lengths - _LONG_RUN_NODES).argmin())
            yield _long_run(folder, models[nearest], int(library.lengths[nearest]), proteins)
        yield _hmmer3(folder, proteins)


def _given(models: str, sequences: str) -> tuple[list[str], list[bytes]]:
    text = b"".join(block for _, block in InputFile(models).text()).decode(errors="replace")
    if Library.load(models).alphabet != "protein":
        raise sl.InputError(f"{models}: the benchmark takes protein models")
    proteins = [
        x.tobytes().upper() for x in read_sequences(InputFile(sequences)).residues if len(x)
    ]
    if not proteins:
        raise sl.InputError(f"{sequences}: every sequence is empty")
    return re.findall(r"(?ms)^HMMER.*?^//.*?\n", text), proteins


def _made_up(folder: Path) -> tuple[list[str], list[bytes]]:
    """The models are calibrated, so that as many chance hits are traced as with real ones."""
    rng = np.random.default_rng(7)
    families = [Family.random(rng, f"family{nodes}", nodes) for nodes in _LENGTHS]
    searcher = Searcher(_written(folder / "raw.hmm", [x.hmmer2() for x in families]))
    scores = searcher.scores([random_sequence(rng, int(n)) for n in rng.integers(300, 700, 300)])
    slopes = math.pi / math.sqrt(6) / scores.std(axis=1)
    fits = zip(families, scores.mean(axis=1) - np.euler_gamma / slopes, slopes, strict=True)
    models = [family.hmmer2(tags=f"EVD   {mu:f} {slope:f}") for family, mu, slope in fits]
    return models, [x.encode() for x in proteome(rng, families, 4400).values()]


def _written(path: Path, texts: Sequence[str]) -> Path:
    path.write_text("".join(texts))
    return path


def _fasta(path: Path, proteins: Sequence[bytes]) -> Path:
    lines = (re.sub(rb"(.{1,60})", rb"\1\n", protein).decode() for protein in proteins)
    return _written(path, [f">protein{k}\n{text}" for k, text in enumerate(lines, 1)])


def _measured(
    name: str, cells: int, target: float, ours: float, peer: str, theirs: float | None
) -> Measurement:
    note = f"billion cells a second: ours {cells / ours / 1e9:.2f}"
    if theirs is None:
        return Measurement(name=name, seconds=ours, note=f"{note}; {peer} is not installed")
    note += f", {peer} {cells / theirs / 1e9:.2f}"
    return Measurement(
        name=name, seconds=ours, peer=peer, peer_seconds=theirs, target=target, note=note
    )


def _command_against_hmm2search(
    folder: Path, models: Sequence[str], sequences: Path
) -> tuple[float, str, float | None]:
    """Whole processes. hmm2search takes one model at a time, and is too slow to run twice."""
    files = _written(folder / "all.hmm", models), sequences
    ours = time_command("run", "hmm", *files, "-o", folder / "out", "--nodes", 1)
    seconds = race({"ours": ours}, rounds=4)["ours"]
    if not shutil.which("hmm2search"):
        return seconds, "hmm2search", None
    singles = [_written(folder / f"{k}.hmm", [model]) for k, model in enumerate(models)]
    reports: list[str] = []

    def theirs() -> None:
        reports.extend(_hmmer2_output("search", single, sequences) for single in singles)

    peer_seconds = race({"peer": theirs}, rounds=1)["peer"]
    rows = (folder / "out").read_text().splitlines()[1:]
    _require_equal([float(row.split("\t")[2]) for row in rows], reports)
    return seconds, "hmm2search", peer_seconds


def _require_equal(scores: Sequence[float], reports: Sequence[str]) -> None:
    if sorted(scores) != sorted(x for report in reports for x in _hmmer2_scores(report)):
        raise sl.Error("the hits differ from HMMER's")


def _search(
    folder: Path, models: Sequence[str], library: Library, proteins: Sequence[bytes]
) -> Measurement:
    times = _command_against_hmm2search(folder, models, _fasta(folder / "some.fa", proteins))
    cells = int(library.lengths.sum()) * sum(map(len, proteins))
    return _measured(f"hmm: {len(models)} models against {len(proteins)}", cells, 12, *times)


def _long_run(folder: Path, model: str, nodes: int, proteins: list[bytes]) -> Measurement:
    many = proteins * min(math.ceil(_LONG_RUN_RESIDUES / sum(map(len, proteins))), 1000)
    times = _command_against_hmm2search(folder, [model], _fasta(folder / "many.fa", many))
    residues = sum(map(len, many))
    name = f"hmm: {nodes} nodes, {residues / 1e6:.1f} million residues"
    return _measured(name, nodes * residues, 9, *times)


def _scan(folder: Path, models: list[str], proteins: Sequence[bytes]) -> Measurement:
    """Each side opens its own binary library. Ours is timed without Python's start."""
    query = min(proteins, key=lambda protein: abs(len(protein) - _QUERY_LENGTH))
    copies = enumerate(models * math.ceil(_LIBRARY_MODELS / len(models)))
    renamed = [re.sub(r"(?m)^NAME .*", f"NAME  model{k}", model) for k, model in copies]
    text, packed, binary = _written(folder / "text", renamed), folder / "packed", folder / "binary"
    library = Library.load(text)
    library.pack(packed)

    def ours() -> Any:
        return Searcher(packed, compile=_compile).search([query]).pairs["score"].tolist()

    contenders: dict[str, Callable[[], Any]] = {"ours": ours}
    if shutil.which("hmm2pfam"):
        _hmmer2_output("convert", "-b", text, binary)
        query_file = _fasta(folder / "query.fa", [query])
        contenders["hmm2pfam"] = partial(_hmmer2_output, "pfam", binary, query_file)
        _require_equal([round(x, 1) for x in ours()], [contenders["hmm2pfam"]()])
    name = f"hmm: {len(query)} residues against {len(library)} models"
    return _raced(name, len(query) * int(library.lengths.sum()), 12, contenders, "hmm2pfam")


def _raced(
    name: str, cells: int, target: float, contenders: Mapping[str, Callable[[], Any]], peer: str
) -> Measurement:
    best = race(contenders, rounds=4)
    return _measured(name, cells, target, best["ours"], peer, best.get(peer))


def _hmmer3(folder: Path, proteins: Sequence[bytes]) -> Measurement:
    """Ours finds the hits and their domains. The filter gives only a rough score."""
    _as_hmmer3(folder / "models.hmm", models := folder / "models.hmm3")
    searcher = Searcher(models, compile=_compile)
    contenders: dict[str, Callable[[], Any]] = {"ours": lambda: searcher.search(proteins)}
    with contextlib.suppress(OSError):  # only some builds of pyhmmer have the library apart
        contenders["ViterbiFilter"] = _viterbi_filter(models, proteins)
    name = f"hmm: {len(searcher.library)} HMMER3 models against {len(proteins)}"
    cells = int(searcher.library.lengths.sum()) * sum(map(len, proteins))
    return _raced(name, cells, 1, contenders, "ViterbiFilter")


def _hmmer2_output(name: str, *words: object) -> str:
    options = ["--cpu", "0", "-A", "0"] if name != "convert" else []
    command = [f"hmm2{name}", *options, *map(str, words)]
    done = subprocess.run(command, capture_output=True, errors="replace")
    if done.returncode:
        raise sl.InputError(f"hmm2{name} refused these inputs: {done.stderr.strip()}")
    return done.stdout


def _hmmer2_scores(output: str) -> list[float]:
    """The scores in the first table of a report."""
    table = output.partition("-----    ------- ---\n")[2].partition("\n\n")[0]
    return [float(row.split()[-3]) for row in table.splitlines() if "[no hits" not in row]


def _as_hmmer3(source: Path, target: Path) -> None:
    """HMMER3 calibrates a HMMER2 model as it reads it."""
    with pyhmmer.plan7.HMMFile(source) as models, open(target, "wb") as file:
        for model in models:
            model.write(file)


def _viterbi_filter(models: Path, proteins: Sequence[bytes]) -> Callable[[], None]:
    """Runs `p7_ViterbiFilter` on every pair, from the library that pyhmmer's Linux wheel holds."""
    folder = Path(pyhmmer.__file__).parent.with_name("pyhmmer.libs")
    easel, hmmer = (
        ctypes.CDLL(str(folder / f"liblib{name}.so"), ctypes.RTLD_GLOBAL)
        for name in ("easel", "hmmer")
    )

    def made(function: Any, *args: Any) -> ctypes.c_void_p:
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*args))

    file, alphabet, model, profiles = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p(), []
    hmmer.p7_hmmfile_Open(bytes(models), None, ctypes.byref(file), None)
    while not hmmer.p7_hmmfile_Read(file, ctypes.byref(alphabet), ctypes.byref(model)):
        nodes = ctypes.cast(model, ctypes.POINTER(ctypes.c_int))[0]
        plain = made(hmmer.p7_profile_Create, nodes, alphabet)
        striped = made(hmmer.p7_oprofile_Create, nodes, alphabet)
        background = made(hmmer.p7_bg_Create, alphabet)
        hmmer.p7_ProfileConfig(model, background, plain, _TYPICAL_LENGTH, _LOCAL)
        hmmer.p7_oprofile_Convert(plain, striped)
        profiles.append((striped, made(hmmer.p7_omx_Create, nodes, 0, 0)))
    hmmer.p7_hmmfile_Close(file)
    coded = [(ctypes.create_string_buffer(len(x) + 2), len(x)) for x in proteins if x]
    for text, (codes, _) in zip(filter(None, proteins), coded, strict=True):
        easel.esl_abc_Digitize(alphabet, text, codes)
    score = ctypes.byref(ctypes.c_float())

    def run() -> None:
        for profile, matrix in profiles:
            for codes, length in coded:
                hmmer.p7_ViterbiFilter(codes, length, profile, matrix, score)

    return run
