"""What a stream kernel must keep from one record to the next, and what it can work out again."""

from collections.abc import Iterable
from typing import NamedTuple

from ...analysis.alias import aliases_of, allocated_in
from ...ir import statements as ir
from ...ir.layout import parts_of
from ...ir.statements import Function, Operand, Statement, Value
from ...ir.types import Buffer
from ...ir.walk import operands_of, reachable, walk, walk_with_depth
from .normal_form import parts_of_kernel


class Web(NamedTuple):
    """Kept addresses that may point into the same scratch or record. Each brings one block."""

    addresses: list[Value]
    blocks: range
    is_renewed: bool  # whether the loop makes memory for them


class Liveness:
    """Of a function in normal form."""

    def __init__(self, function: Function) -> None:
        self.function, self.aliases = function, aliases_of(function)
        self.set_up, self.loop, self.flush, self.fetch = parts_of_kernel(function)
        count = len(parts_of(function.params[0]))
        self.stream, self.fixed = function.body.params[:count], function.body.params[count:]
        again = _repeatable(self.set_up, self.fixed)
        later = [*operands_of([*self.loop.body.body, *self.flush]), *self.loop.body.results]
        needed = reachable(
            [*later, *function.body.results], lambda x: again[x].args if x in again else ()
        )
        # Rematerialised, rather than kept for every key.
        self.repeated = [x for result, x in again.items() if result in needed]
        defined = (result for statement in self.set_up for result in statement.results)
        self.invariants = [x for x in defined if x in needed and x not in again]
        self.lengths = [
            x for x in self.set_up if isinstance(x, ir.AssumeLength) and x.length in needed
        ]
        self.kept = [*self.invariants, *self.loop.carried]
        addresses = [x for x in self.kept if isinstance(x.type, Buffer)]
        roots = {root for x in addresses for root in self.aliases.of(x)}
        tables = [x for x in walk(function.body.body) if isinstance(x, ir.Table)]
        self.tables = [x for x in tables if x.result in roots]
        # The memory that is there in every call.
        self.homes = [*(x for x in self.fixed if x in roots), *(x.result for x in self.tables)]
        self.webs = self._webs(addresses)
        self.blocks = sum(len(web.blocks) for web in self.webs)
        inner = walk_with_depth([*self.set_up, *self.loop.body.body])
        self.made_in_loops = {x for made, depth in inner if depth for x in made.results} & roots

    def _webs(self, addresses: list[Value]) -> list[Web]:
        transient = {x: self.aliases.of(x).difference(self.homes) for x in addresses}
        renewed, webs = {*self.stream, *allocated_in(self.loop.body)}, list[Web]()
        for first in addresses:
            if transient[first] and not any(first in web.addresses for web in webs):
                met = reachable(
                    [first], lambda x: (y for y in addresses if transient[x] & transient[y])
                )
                own, start = [x for x in addresses if x in met], webs[-1].blocks.stop if webs else 0
                is_renewed = any(transient[x] & renewed for x in own)
                webs.append(Web(own, range(start, start + len(own)), is_renewed))
        return webs


def _repeatable(set_up: Iterable[Statement], fixed: Iterable[Operand]) -> dict[Operand, Statement]:
    """What follows cheaply from the fixed values alone. And every view, as to keep one would cost
    a tag, an offset and a block, where its operands are mostly kept already.
    """
    lasting, found = {*fixed}, dict[Operand, Statement]()
    for statement in set_up:
        is_cheap = statement.is_pure or isinstance(statement, ir.Load | ir.Agree)
        if is_cheap and all(x in lasting or isinstance(x, ir.Const) for x in statement.args):
            lasting.update(statement.results)
        elif not isinstance(statement, ir.View):
            continue
        found[statement.result] = statement
    return found
