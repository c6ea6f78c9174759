"""Defines kernels from text. It uses nothing internal, so it serves any commit."""

import hashlib
import linecache
import textwrap
from types import SimpleNamespace

PREAMBLE = "import math; import numpy as np; import streamlang as sl; from typing import *"


def define(source):
    """Runs source as a notebook runs a cell. Its first line is line 1."""
    source = textwrap.dedent(source).lstrip("\n")
    name = f"<cell-{hashlib.sha1(source.encode()).hexdigest()[:8]}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    names = {}
    exec(PREAMBLE, names)
    exec(compile(source, name, "exec"), names)
    return SimpleNamespace(**names)
