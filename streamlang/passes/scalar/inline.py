"""Replaces chosen calls by the callee's body. The other calls stay, for the backend to make."""

from collections import Counter
from collections.abc import Callable
from typing import TypeAlias

from ...errors import Position
from ...ir.statements import Call, Function, Statement
from ...ir.types import Buffer
from ...ir.walk import Rewriter, callees_first, functions_of, statement_count, walk

# Given a call, its callee with that one's own calls settled, and the number of calls to it.
Policy: TypeAlias = Callable[[Call, Function, int], bool]


def inline_calls(
    function: Function,
    kept: frozenset[str] = frozenset(),
    keeps_library: bool = False,
    small: int = 150,
    is_hasty: bool = False,
) -> Function:
    """Those not `kept` that are made once, have up to `small` statements, or ask for it.

    A build that `is_hasty` compiles a long routine once, if it is rarely run or often named.
    """

    def is_inlined(call: Call, callee: Function, calls: int) -> bool:
        if is_hasty and is_routine(callee):
            return not callee.is_cold and (calls <= 2 or statement_count(callee.body) <= small // 2)
        if keeps_library if callee.hints.library else callee.name in kept:
            return False
        if callee.hints.inline is not None:
            return callee.hints.inline
        return calls == 1 or statement_count(callee.body) <= small

    return inline(function, is_inlined)


def is_routine(function: Function) -> bool:
    """Of the prelude, and on numbers alone."""
    edges = *function.body.params, *function.body.results
    is_ours = function.hints.inline and not function.position.users and not function.yields
    return bool(is_ours) and not any(isinstance(x.type, Buffer) for x in edges)


def inline(
    root: Function, policy: Policy, kept: Callable[[Function], bool] = lambda callee: False
) -> Function:
    """Calls of what is `kept` stay even if they give an array."""
    functions = functions_of(root)
    calls = Counter(s.callee for f in functions for s in walk(f.body.body) if isinstance(s, Call))
    return callees_first(root, lambda _, done: _Inliner(done, calls, policy, kept))


class _Inliner(Rewriter):
    def __init__(
        self,
        done: dict[Function, Function],
        calls: Counter[Function],
        policy: Policy,
        kept: Callable[[Function], bool],
    ) -> None:
        super().__init__()
        self.done, self.calls, self.policy, self.kept = done, calls, policy, kept
        self.caller: Position | None = None  # of the body that is being inlined

    def append(self, statement: Statement) -> None:
        if self.caller and not statement.position.users:
            statement.position = statement.position._replace(caller=self.caller)
        super().append(statement)

    def visit(self, statement: Statement) -> None:
        # A call within a body that is being inlined has had its choice made already.
        if not isinstance(statement, Call) or statement.callee not in self.done:
            self.copy(statement)
            return
        callee = self.done[statement.callee]
        # Scratch is freed when a call returns, so a callee that returns an array cannot be one.
        gives_array = any(isinstance(result.type, Buffer) for result in statement.results)
        if (gives_array and not self.kept(callee)) or self.policy(
            statement, callee, self.calls[statement.callee]
        ):
            outer, self.caller = self.caller, statement.position.users or self.caller
            self.bind(statement.results, self.splice(callee.body, *self.all_new(statement.args)))
            self.caller = outer
        else:
            self.copy(statement, callee=callee)
