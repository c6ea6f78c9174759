import functools
import itertools
import random

import pytest
from harness import plain
from streamlang.apps.fold import Fold, Folder, engine
from streamlang.apps.fold.energies.model import build_model
from streamlang.apps.fold.energies.parameters import PAIRS, load_energies
from streamlang.apps.fold.kernels.cells import NARROW, WIDE
from streamlang.apps.fold.kernels.traceback import TOO_NARROW
from streamlang.apps.fold.notation import partners_of
from streamlang.apps.fold.program import fold_program

import streamlang as sl

HEADER = "## RNAfold parameter file v2.0\n"
# With these, multiloops pay even in sequences that are short enough to enumerate.
CHEAP_MULTILOOPS = HEADER + "# ML_params\n 10 0 -100 0 -150 0\n# hairpin\nINF INF INF" + " 20" * 28

one_node = functools.cache(functools.partial(sl.compile, nodes=1))


def folder_for(**options):
    return Folder(compile=one_node, **options)


def random_rna(lengths, seed=0, letters="ACGU"):
    rng = random.Random(seed)
    return ["".join(rng.choices(letters, k=length)) for length in lengths]


def with_file(tmp_path, text):
    (tmp_path / "own.par").write_text(text)
    return tmp_path / "own.par"


def has_lonely_pair(structure):
    pairs = {(i, j) for i, j in enumerate(partners_of(structure, len(structure))) if i < j}
    return any(pairs.isdisjoint([(i + 1, j - 1), (i - 1, j + 1)]) for i, j in pairs)


@functools.cache
def all_structures(sequence):
    if not sequence:
        return [""]
    found = ["." + rest for rest in all_structures(sequence[1:])]
    for j in range(4, len(sequence)):
        if sequence[0] + sequence[j] in PAIRS:
            parts = all_structures(sequence[1:j]), all_structures(sequence[j + 1 :])
            found += [f"({inside}){rest}" for inside, rest in itertools.product(*parts)]
    return found


@pytest.mark.parametrize("dangles", [0, 2])
@pytest.mark.parametrize("parameters", [None, CHEAP_MULTILOOPS], ids=["turner", "cheap"])
def test_no_structure_is_better_than_the_one_found(dangles, parameters, tmp_path):
    folder = folder_for(dangles=dangles, parameters=parameters and with_file(tmp_path, parameters))
    sequences = random_rna([*range(6), *[14, 15, 16, 17] * 7], dangles, "AGGCCUN")
    for sequence, (structure, energy) in zip(sequences, folder.fold(sequences), strict=True):
        energies = {x: folder.evaluate(sequence, x) for x in all_structures(sequence)}
        assert energy == energies[structure] == min(energies.values()), sequence


@pytest.mark.parametrize("lonely_pairs", [True, False])
@pytest.mark.slow
def test_structures_have_the_energy_that_is_given(lonely_pairs):
    folder = folder_for(lonely_pairs=lonely_pairs, temperature=20)
    sequences = random_rna([700, *range(0, 400, 7), *range(64)])
    for sequence, (structure, energy) in zip(sequences, folder.fold(sequences), strict=True):
        assert folder.evaluate(sequence, structure) == energy
        assert lonely_pairs or not has_lonely_pair(structure)


def test_a_known_answer_whatever_the_spelling():
    expected = Fold("((((((....))))))", -10.8)
    spellings = ["GGGGACUUCGGUCCCC", "ggggacttcggtcccc", b"GGGGACTTCGGTCCCC"]
    assert folder_for().fold(iter(spellings)) == [expected] * 3
    assert folder_for().evaluate(spellings[1], expected.structure) == expected.energy
    assert folder_for().fold([]) == []


def like_viennarna(sequences, dangles=2, lonely_pairs=True, temperature=37, parameters=None):
    RNA = pytest.importorskip("RNA")
    details = RNA.md(dangles=dangles, noLP=not lonely_pairs, temperature=temperature)
    expected = [RNA.fold_compound(sequence, details).mfe() for sequence in sequences]
    folder = folder_for(
        dangles=dangles, lonely_pairs=lonely_pairs, temperature=temperature, parameters=parameters
    )
    assert folder.fold(sequences) == [(x, round(energy, 2)) for x, energy in expected]


@pytest.mark.parametrize(
    ("dangles", "lonely_pairs", "temperature"),
    [(2, True, 37), (0, True, 60.5), (2, False, 25), (0, False, 37), (2, True, -40)],
)
def test_structures_equal_viennarnas_ties_included(dangles, lonely_pairs, temperature):
    sequences = random_rna([*range(1, 64), *range(64, 200, 12)], 1, "ACGU" * 6 + "NR-")
    repeats = ["GC" * 30, "AU" * 40, "GGGAAACCC" * 9, "G" * 8 + "A" * 90 + "C" * 8]
    like_viennarna(sequences + repeats, dangles, lonely_pairs, temperature)


@pytest.mark.parametrize(
    "name", ["rna_turner1999", "rna_andronescu2007", "rna_langdon2018", "dna_mathews2004"]
)
def test_other_parameter_sets_give_viennarnas_answers(name, tmp_path):
    RNA = pytest.importorskip("RNA")
    path = with_file(tmp_path, getattr(RNA, f"parameter_set_{name}"))
    try:
        RNA.params_load(str(path))
        like_viennarna(random_rna(range(64, 160, 8), 2), temperature=30, parameters=path)
    finally:
        RNA.params_load_RNA_Turner2004()


def test_long_sequences_equal_viennarnas():
    like_viennarna(random_rna([330, 650]))


def test_the_evaluator_agrees_with_viennarna_on_any_pairs_and_loop_sizes():
    RNA = pytest.importorskip("RNA")
    structures = [
        "((" + "." * left + "((...))" + "." * right + "))."
        for left in range(5)
        for right in (0, 1, 2, 3, 40)
    ]
    structures += [".((.((....))((...)).))((" + "." * 50 + "))"] * 10
    for structure, sequence in zip(
        structures, random_rna(map(len, structures), 3, "ACGUN"), strict=True
    ):
        expected = RNA.fold_compound(sequence, None, RNA.OPTION_EVAL_ONLY).eval_structure(structure)
        assert folder_for().evaluate(sequence, structure) == round(expected, 2), sequence


def test_a_sequence_too_stable_for_narrow_cells_is_folded_again_in_wide_ones():
    model = build_model(load_energies(None, 37), 2, True)
    stems = range(60, 130, 5)
    sequences = [b"G" * stem + b"GAAA" + b"C" * stem for stem in stems]
    narrow, wide = (one_node(fold_program(x))(sequences, model)["energy"] for x in (NARROW, WIDE))
    assert narrow[0] == wide[0] and narrow[-1] == TOO_NARROW and wide[-1] < -(2**15)
    assert all(a in (b, TOO_NARROW) for a, b in zip(narrow, wide, strict=True))
    folds = folder_for().fold(sequences)
    assert [x.structure for x in folds] == ["(" * stem + "...." + ")" * stem for stem in stems]
    assert [round(100 * x.energy) for x in folds] == wide.tolist()


@pytest.mark.parametrize(
    "section",
    [
        "# ML_params\n 90 0 -9000 0 -90 0",  # costly unpaired bases, and very low terms
        "# ML_params\n 0 0 INF 0 -90 0",
        "# hairpin\n" + "INF " * 9 + "4500 " * 22,
    ],
)
def test_extreme_parameters_stay_exact(section, tmp_path):
    folder = folder_for(parameters=with_file(tmp_path, HEADER + section))
    sequences = [*random_rna([90, 150, 200]), "G" * 35 + "A" * 9 + "C" * 35]
    folds = folder.fold(sequences)
    assert [folder.evaluate(s, x.structure) for s, x in zip(sequences, folds, strict=True)] == [
        x.energy for x in folds
    ]
    assert folds[-1].energy < -50


@pytest.mark.parametrize("lonely_pairs", [True, False])
@pytest.mark.slow
def test_the_interpreter_agrees_and_finds_no_bad_index_or_clash(lonely_pairs, tmp_path):
    options = {"lonely_pairs": lonely_pairs, "parameters": with_file(tmp_path, CHEAP_MULTILOOPS)}
    interpreter = Folder(compile=functools.partial(sl.compile, backend="interp"), **options)
    sequences = ["", "A", "GAAAC", *random_rna([39 if lonely_pairs else 22])]
    assert interpreter.fold(sequences) == folder_for(**options).fold(sequences)


@pytest.mark.parametrize(
    ("strategy", "count"), [("pipelined", 40), ("multigrain", 1), ("auto", 40)]
)
@pytest.mark.slow
def test_a_plan_changes_no_answer(strategy, count):
    sequences = random_rna(range(150, 150 + count))
    planned = Folder(compile=functools.partial(sl.compile, nodes=2, strategy=strategy))
    assert planned.fold(sequences) == folder_for().fold(sequences)


def test_wide_cells_give_the_same_structures_at_every_length(tmp_path):
    model = build_model(load_energies(with_file(tmp_path, CHEAP_MULTILOOPS), 37), 2, True)
    sequences = [text.encode() for text in random_rna(range(130))]
    narrow, wide = (one_node(fold_program(x))(sequences, model) for x in (NARROW, WIDE))
    assert plain(narrow) == plain(wide)


def test_a_long_sequence_shares_no_call_with_short_ones():
    calls = []

    def compile(program):
        return lambda sequences, model: (
            calls.append(sequences.lengths.tolist()) or one_node(program)(sequences, model)
        )

    done = []
    Folder(compile=compile).fold(random_rna([30] * 50 + [650] + [20] * 50), done.append)
    assert calls == [[650], [30] * 50 + [20] * 50]
    assert done == sorted(done) and done[-1] == 1


def test_a_sequence_too_long_for_memory_is_refused_with_the_size(monkeypatch):
    monkeypatch.setattr(engine, "_memory", lambda: 2**30)
    with pytest.raises(sl.InputError, match=r"20,000 bases needs 3\.0 GiB .* there are 1\.0 GiB"):
        folder_for().fold(["ACGU", "A" * 20_000])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Folder(dangles=1), "dangles must be 0 or 2"),
        (lambda: Folder(temperature=float("nan")), "the temperature must be"),
        (lambda: Folder().fold("ACGU"), "a list of str"),
        (lambda: Folder().fold(["ACGU", "AC&GU"]), "sequence 1: '&' cannot"),
        (
            lambda: Folder().evaluate("GAAAC", "(...."),
            "position 1 of the structure is never closed",
        ),
        (lambda: Folder().evaluate("GAAAC", "....)"), "position 5 of the structure closes no pair"),
        (lambda: Folder().evaluate("GAAAC", "[...]"), "not a dot or a round bracket"),
        (lambda: Folder().evaluate("GAAC", "(..)"), "bases 1 and 4 close is not allowed"),
        (lambda: Folder().evaluate("GAAC", "..."), "3 characters for 4 bases"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(sl.InputError, match=message):
        call()


@pytest.mark.parametrize("method", ["plain", "tiled"])
@pytest.mark.slow
def test_the_plain_fills_give_the_same_structures(method):
    sequences = random_rna([0, 3, 5, 64, 70, 97, 130], 5, "AGGCCUUN")
    for options in ({}, {"lonely_pairs": False, "dangles": 0}):
        expected = folder_for(**options).fold(sequences[3:])
        assert folder_for(method=method, **options).fold(sequences[3:]) == expected
    assert folder_for(method=method).fold(sequences[:3]) == folder_for().fold(sequences[:3])
