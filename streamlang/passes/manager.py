"""Runs a list of passes, and on request verifies, dumps and times each.

`STREAMLANG_PASSES` holds the requests, as in `verify,time,dump`. They go to standard error.
"""

import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any, Concatenate, NamedTuple, ParamSpec

from ..errors import InputError
from ..ir.printer import format_function
from ..ir.statements import Function
from ..ir.verifier import InvalidIR, verify

P = ParamSpec("P")


class Pass(NamedTuple):
    """It may assume valid IR, and must leave valid IR."""

    run: Callable[..., Function]
    options: Mapping[str, Any]

    @property
    def name(self) -> str:
        return self.run.__name__

    def __call__(self, function: Function) -> Function:
        return self.run(function, **self.options)


def use(run: Callable[Concatenate[Function, P], Function], *_: P.args, **options: P.kwargs) -> Pass:
    """A pass with its options, which go by keyword."""
    return Pass(run, MappingProxyType(options))


def run_passes(function: Function, passes: Iterable[Pass], to_lanes: bool = False) -> Function:
    """The result is always verified. Passes that go `to_lanes` all give lane IR."""
    requests = set(os.environ.get("STREAMLANG_PASSES", "").replace(",", " ").split())
    if unknown := requests - {"verify", "time", "dump"}:
        raise InputError(f"STREAMLANG_PASSES takes verify, time and dump, not '{min(unknown)}'")
    if "dump" in requests:
        print(f"# before the passes\n{format_function(function)}", file=sys.stderr)
    for step in passes:
        before, started = function, time.thread_time()
        function = step(before)
        if "time" in requests:
            milliseconds = 1e3 * (time.thread_time() - started)
            print(f"{milliseconds:8.2f} ms  {step.name} on {function.name}", file=sys.stderr)
        if "dump" in requests and (text := format_function(function)) != format_function(before):
            print(f"# after {step.name}\n{text}", file=sys.stderr)
        if "verify" in requests:
            try:
                verify(function, to_lanes)
            except InvalidIR as error:
                raise InvalidIR(f"after {step.name}: {error}") from None
    verify(function, to_lanes)
    return function
