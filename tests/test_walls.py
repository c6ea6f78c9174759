"""The walls and layers of the architecture, and what importing costs."""

import ast
import importlib.util
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import networkx

import streamlang as sl

ROOT = Path(__file__).parent.parent

# From the bottom up. Each imports only from those before it, and from those joined to it by +.
LAYERS = """
    errors ir analysis passes pictures plan runtime lang+direct_call files report decorators
    executable compiler comparison+report.simulated_text app bench cli __main__
    backends.interp backends.llvm backends.common+backends.native backends.cuda backends.dask
    backends.sim
    apps.formats apps.align+apps.fold+apps.hmm+apps.phylo+apps.route
"""
# In each, a method of a basic class imports what it needs when it is called.
KNOWN_CYCLES = [
    {"ir.types", "ir.arithmetic"},
    {"lang.recurrences.declarations", "lang.recurrences.tables"},
]


def module_of(path):
    """Its name within `streamlang`."""
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("streamlang.")


def imported(statements, package):
    """(full name, whether it is only for annotations), wherever the import stands."""
    for node in statements:
        if isinstance(node, ast.Import):
            yield from ((alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((f"{module}.{alias.name}", False) for alias in node.names)
        elif not isinstance(node, ast.expr):
            for_types = getattr(getattr(node, "test", None), "id", None) == "TYPE_CHECKING"
            inner = imported(ast.iter_child_nodes(node), package)
            yield from ((name, for_types or already) for name, already in inner)


@cache
def imports_of(path):
    package = f"streamlang.{module_of(path)}".rpartition(".")[0]
    return [*imported(ast.parse(path.read_text()).body, package)]


def imports(folder):
    """(path, full name) for each thing that the folder's modules import."""
    paths = sorted((ROOT / folder).rglob("*.py"))
    return [(path, name) for path in paths for name, _ in imports_of(path)]


def links():
    """(importer, imported, whether only for annotations), leaving out packages' own files."""
    paths = (x for top in ("streamlang", "backends", "apps") for x in (ROOT / top).rglob("*.py"))
    modules = {module_of(path): path for path in paths if path.stem != "__init__"}
    for module, path in modules.items():
        for name, for_types in imports_of(path):
            own = name.partition("streamlang.")[2]
            for used in modules.keys() & {own, own.rpartition(".")[0]}:
                yield module, used, for_types


def within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def test_imports_run_one_way_between_layers():
    levels = {x: level for level, names in enumerate(LAYERS.split()) for x in names.split("+")}

    def level(module):
        found = [level for name, level in levels.items() if within(module, name)]
        assert found, f"give {module} a place in LAYERS"
        return found[0]

    assert [(user, used) for user, used, _ in links() if level(used) > level(user)] == []


def test_no_modules_import_each_other():
    graph = networkx.DiGraph((user, used) for user, used, for_types in links() if not for_types)
    assert [x for x in networkx.simple_cycles(graph) if set(x) not in KNOWN_CYCLES] == []


def test_the_core_imports_no_backend_and_no_app():
    outside = "streamlang.backends", "streamlang.apps", "backends", "apps"
    assert [found for found in imports("streamlang") if within(found[1], *outside)] == []


def test_apps_use_only_the_public_api_and_no_peer():
    allowed = "streamlang.app", "streamlang.apps", "click", "numpy", *sys.stdlib_module_names
    public = {"streamlang", *(f"streamlang.{name}" for name in sl.__all__)}
    for path, name in imports("apps"):
        is_timed_peer = path.name == "bench.py" and not within(name, "streamlang")
        assert name in public or within(name, *allowed) or is_timed_peer, path
        assert not within(name, "ctypes") or is_timed_peer, path
    for path in (ROOT / "apps").rglob("*.py"):
        assert set(re.findall(r"\bsl\.(\w+)", path.read_text())) <= set(sl.__all__), path


def test_no_backend_or_pass_knows_an_app():
    assert [x for x in imports("backends") if within(x[1], "streamlang.apps", "apps")] == []
    for folder in ("backends", "streamlang/passes", "streamlang/ir"):
        for path in (ROOT / folder).rglob("*.py"):
            assert not re.search(r"(?i)blosum|waterman|viterbi|fasta\b", path.read_text()), path


def test_one_module_holds_all_use_of_llvmlite():
    everything = [*imports("streamlang"), *imports("backends"), *imports("apps")]
    assert {path for path, name in everything if within(name, "llvmlite")} == {
        ROOT / "backends/llvm/jit.py"
    }


def test_heavy_modules_are_imported_only_when_needed():
    script = """
import sys, streamlang as sl
def loaded():
    heavy = {"numpy", "llvmlite", "networkx", "click", "rich", "streamlang.passes.pipeline"}
    print(*sorted(heavy & set(sys.modules)))
loaded()
sl.kernel, sl.program, sl.record, sl.Array, sl.Stream, sl.i32, sl.scratch
loaded()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\nnumpy\n"


def test_every_public_name_exists():
    assert all(hasattr(sl, name) for name in dir(sl))
