"""The three walls of the architecture, and what importing costs."""

import ast
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import streamlang as sl

ROOT = Path(__file__).parent.parent


def imports(folder):
    """(path, full name) for each thing that the folder's modules import."""
    for path in sorted((ROOT / folder).rglob("*.py")):
        package = ".".join(path.relative_to(ROOT).parent.parts)
        package = package if package.startswith("streamlang") else f"streamlang.{package}"
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                yield from ((path, f"{module}.{alias.name}") for alias in node.names)


def within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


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
