"""The families, by the name that a machine file gives."""

from typing import Any

from ..system import System
from .imagine import Imagine

FAMILIES: dict[str, type[System[Any]]] = {"imagine": Imagine}
