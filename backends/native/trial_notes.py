"""What `--emit` shows of tuning: what trials have found or, before any, what they would try."""

from collections.abc import Iterator

from streamlang.ir.types import holds_arrays
from streamlang.passes.target import LaneMapping, Spread

from ..common.convention import Convention
from ..common.mapping import RECORDS
from ..llvm import jit
from .builds import listing
from .proposals import Proposer, Sample
from .recipe import Recipe
from .tuner import Tuner

_MANY = 1 << 20


def tuned_sections(tuner: Tuner, kind: str, comment: str) -> Iterator[str]:
    task, usual = tuner.task, tuner.usual.variants
    title = f"{comment} {task.function.name}:"
    for batches, (recipe, trials) in tuner.verdicts.copy().items():
        if not trials or batches not in tuner.latest:
            continue
        lines = [f"{title} chosen by trial, for records of about {4**batches.record_size:,} values"]
        for change, reason, speedup, is_kept in trials:
            fate = "kept" if is_kept else "dropped"
            lines.append(f"{comment} {fate}: {change} ({speedup:.2f}x), tried as {reason}")
        if recipe.spread:
            variants, mapping = tuner.latest[batches], LaneMapping(recipe.spread)
            variant = variants.variant(mapping, variants.convention_of(mapping))
            lines.append(listing(variants.task, variant, jit.host(), kind) or "")
        yield "\n".join(lines) + "\n" * (not recipe.spread)
    if kind == "notes" and not tuner.verdicts:
        best = Recipe(Spread.RECORDS), usual.build(RECORDS)
        known = (1,) * any(map(holds_arrays, (*task.records, *task.fixed)))
        sample = Sample(_MANY, _MANY, 0, 0, Convention(known=known))
        proposer = Proposer(task, usual.options.checked, sample, lambda: best)
        changes = (f"{x.change}, as {x.reason}" for x in proposer.proposals())
        yield f"{title} may be tried, once a batch takes a millisecond\n" + "".join(
            f"    {x}\n" for x in changes
        )
