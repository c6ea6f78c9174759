"""What `--emit` shows of a task, as far as that is the same for every backend."""

from collections.abc import Callable, Mapping

from streamlang.ir.printer import format_function
from streamlang.ir.task import Task
from streamlang.passes.target import Lowered, Spread


def lowered_form(lowered: Lowered, kind: str) -> str | None:
    # A run that finds all its code in the cache never imports the passes.
    from streamlang.passes.simd.remarks import format_notes

    if kind == "ir":
        return format_function(lowered.function)
    return format_notes(lowered) if kind == "notes" else None


def by_mapping(
    task: Task, titles: Mapping[Spread, str], comment: str, form: Callable[[Spread], str | None]
) -> str | None:
    """A section for each mapping, under its title. `comment` starts a comment in that form."""
    sections = []
    for spread, title in titles.items():
        if (text := form(spread)) is None:
            return None
        sections.append(f"{comment} {task.function.name}: {title}\n{text}")
    return "\n".join(sections)
