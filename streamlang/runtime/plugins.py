"""Finds backends and apps through entry points, so that the core imports neither."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from ..errors import InputError, suggestion


@cache
def plugins(kind: str) -> dict[str, EntryPoint]:
    found = entry_points(group=f"streamlang.{kind}s")
    return {point.name: point for point in sorted(found, key=lambda point: point.name)}


def load_plugin(kind: str, name: str) -> Any:
    known = plugins(kind)
    if name not in known:
        hint = suggestion(str(name), known)
        raise InputError(f"there is no {kind} '{name}': {hint}the {kind}s are {', '.join(known)}")
    return known[name].load()
