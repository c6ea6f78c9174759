"""`math`'s functions, written in the language so that they vectorise and are the same everywhere.

None uses a fused multiply-add, which some machines lack. docs/language.md gives the error bounds.
"""

import importlib

from ..definitions.kernel import Kernel

# A module is imported when a kernel first calls one of its functions.
_HOMES = {
    "exponentials": "exp log",
    "powers": "pow exp2 log2 log10 expm1 log1p sinh cosh tanh hypot",
    "trigonometry": "sin cos tan asin acos atan atan2",
    "gaussian": "erf erfc",
}
NAMES = " ".join(_HOMES.values()).split()


def routine(name: str, bits: int) -> Kernel:
    """The kernel for floats of this width or, if the function has none, the one for f64."""
    home = next(home for home, names in _HOMES.items() if name in names.split())
    kernels = vars(importlib.import_module(f".{home}", __name__))
    found: Kernel = kernels.get(f"{name}{bits}") or kernels[name]
    return found
