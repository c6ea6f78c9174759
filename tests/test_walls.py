"""The walls and layers of the architecture, and what importing costs."""

import ast
import importlib.util
import re
import subprocess
import sys
import tomllib
from functools import cache
from pathlib import Path

import networkx

import streamlang as sl
from streamlang.runtime.plugins import USUAL

ROOT = Path(__file__).parent.parent

ARCHITECTURE = (ROOT / "docs/architecture.md").read_text()


def places():
    """From the manual's table: an edge from each place to each that it may import."""
    table = ARCHITECTURE.partition("| May import |")[2].partition("\n\n")[0]
    rows = re.findall(r"(?m)^\| `(.+?)` \|.*\|(.*)\|$", table)
    return networkx.DiGraph({place: re.findall("`(.+?)`", allowed) for place, allowed in rows})


def module_of(path):
    """Its name within `streamlang`."""
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("streamlang.")


@cache
def imports_of(path):
    """Full names, wherever the imports stand."""
    package, found = f"streamlang.{module_of(path)}".rpartition(".")[0], []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            found += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            found += [f"{module}.{alias.name}" for alias in node.names]
    return found


def imports(folder):
    """(path, full name) for each thing that the folder's modules import."""
    paths = sorted((ROOT / folder).rglob("*.py"))
    return [(path, name) for path in paths for name in imports_of(path)]


def links():
    """(importer, imported), leaving out packages' own files."""
    paths = (x for top in ("streamlang", "backends", "apps") for x in (ROOT / top).rglob("*.py"))
    modules = {module_of(path): path for path in paths if path.stem != "__init__"}
    for module, path in modules.items():
        for name in imports_of(path):
            own = name.partition("streamlang.")[2]
            for used in modules.keys() & {own, own.rpartition(".")[0]}:
                yield module, used


def within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def test_imports_are_those_that_the_manual_allows():
    assert networkx.is_directed_acyclic_graph(places())
    allowed = networkx.transitive_closure(places(), reflexive=True)

    def place(module):
        found = [name for name in allowed if within(module, name)]
        assert found, f"give {module} a place in docs/architecture.md"
        return max(found, key=len)

    assert [(a, b) for a, b in links() if not allowed.has_edge(place(a), place(b))] == []


def test_no_modules_import_each_other():
    assert [*networkx.simple_cycles(networkx.DiGraph(links()))] == []


def test_no_folders_that_stand_side_by_side_import_each_other():
    graph = networkx.DiGraph()
    for link in links():
        user, used = (module.split(".")[:-1] for module in link)
        if parting := [
            k for k, pair in enumerate(zip(user, used, strict=False)) if len({*pair}) > 1
        ]:
            graph.add_edge(*(".".join(folders[: parting[0] + 1]) for folders in (user, used)))
    assert [*networkx.simple_cycles(graph)] == []


def test_the_manual_names_every_pass_and_analysis_and_no_text_a_file_that_is_gone():
    pipeline = (ROOT / "streamlang/passes/pipeline.py").read_text()
    analyses = {path.stem for path in ROOT.glob("streamlang/analysis/[a-z]*.py")}
    for name in {*re.findall(r"\buse\(\s*(\w+)", pipeline), *analyses}:
        assert f"`{name}`" in ARCHITECTURE
    tops = "streamlang", "backends", "apps", "tests"
    paths = [str(path) for top in tops for path in (ROOT / top).rglob("*.py")]
    sources = "".join(
        Path(path).read_text() for path in paths if not Path(path).is_relative_to(ROOT / "tests")
    )
    for name in re.findall(r"`([\w/]+\.py)`", ARCHITECTURE + sources):
        assert any(path.endswith(f"/{name}") for path in paths), name


def test_the_core_imports_no_backend_and_no_app():
    outside = "streamlang.backends", "streamlang.apps", "backends", "apps"
    assert [found for found in imports("streamlang") if within(found[1], *outside)] == []


def test_apps_use_only_the_public_api_and_no_peer():
    allowed = "streamlang.app", "streamlang.apps", "click", "numpy", *sys.stdlib_module_names
    public = {"streamlang", *(f"streamlang.{name}" for name in sl.__all__)}
    for path, name in imports("apps"):
        is_timed_peer = path.name == "bench.py" and not within(name, "streamlang")
        lent = ["streamlang.files.csv_dialect"] * (module_of(path) == "apps.formats.delimited")
        assert name in public or within(name, *allowed, *lent) or is_timed_peer, path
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


def test_a_run_without_regions_imports_neither_their_code_nor_the_search_for_plugins():
    script = """
import sys
from streamlang.cli.main import cli
cli.main(["run", "align", "--output", "/dev/null"], standalone_mode=False)
print(*{"importlib.metadata", "streamlang.regions.layout"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


def test_every_public_name_exists():
    assert all(hasattr(sl, name) for name in dir(sl))


def test_the_usual_plugins_are_those_that_the_project_declares():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    assert {(kind, name): declared[f"streamlang.{kind}s"][name] for kind, name in USUAL} == USUAL
