"""The actor that shares a stream between cards and their host."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from ...ir.graph import Operator
from ...plan.plan import Stage
from ..backend import Runner, RunnerWithHost
from ..columns import Column, NDArray
from ..samples import predicted_work
from .stages import Batch, MapActor

_SAMPLED = 32  # records, from which the rates of unlike nodes are found
_STRETCHES = 4


class BalancedActor(MapActor):
    """Cuts what is waiting into a part for each card and one for the host, by predicted work."""

    def __init__(self, op: Operator, stage: Stage, runners: Sequence[Runner]) -> None:
        super().__init__(op, stage, runners)
        self.parts: list[tuple[int, Column]] = []

    def has_batch(self) -> bool:
        return bool(self.parts) or super().has_batch()

    def cut(self) -> Batch:
        (runner,), nodes = self.runners, self.stage.place.nodes
        assert isinstance(runner, RunnerWithHost)
        if not self.parts:
            records = self.inputs[0].take(min(self.inputs[0].records, self.stage.largest_batch))
            work = predicted_work(runner.task, records, self.fixed_values())
            for stretch in _like_stretches(work):
                self.parts += self._split(runner, records[stretch], work[stretch])
        node, part = self.parts.pop(0)
        on = runner.on_host() if node == nodes[-1] else runner
        return self._batch_of([part], on=on)._replace(node=node)

    def _split(
        self, runner: RunnerWithHost, records: Column, work: NDArray
    ) -> list[tuple[int, Column]]:
        nodes, fixed, ends = self.stage.place.nodes, self.fixed_values(), np.cumsum(work)
        cards = len(nodes) - 1
        # Records are sampled in proportion to their work, since the large ones set the rates.
        typical = np.searchsorted(ends, (np.arange(_SAMPLED) + 0.5) / _SAMPLED * ends[-1])
        share = runner.host_share(records[np.unique(typical)], fixed, cards)
        wanted = np.arange(cards + 1) * (1 - share) / cards * ends[-1]
        cuts = [*np.searchsorted(ends - work / 2, wanted).tolist(), len(records)]
        pairs = zip(nodes, pairwise(cuts), strict=True)
        return [(node, records[low:high]) for node, (low, high) in pairs if low < high]


def _like_stretches(work: NDArray) -> list[slice]:
    """The nodes' rates depend on size, so a stream whose sizes drift is shared a part at a time."""
    parts = [part for part in np.array_split(work, _STRETCHES) if len(part)]
    means = [part.mean() for part in parts]
    if len(parts[-1]) < _SAMPLED or max(means) < 1.5 * min(means):
        return [slice(None)]
    return [slice(*bounds) for bounds in pairwise(accumulate(map(len, parts), initial=0))]
