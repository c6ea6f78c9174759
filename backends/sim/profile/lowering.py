"""Keeps lane IR in the disk cache: a planner lowers the code of rivals that it never runs."""

import contextlib
import io
import pickle
from typing import Any

from streamlang.ir.task import Task
from streamlang.ir.types import Struct
from streamlang.passes.target import Lowered, Target
from streamlang.runtime import cache as disk

from ...common.cache_key import cache_key
from ...common.convention import Variant
from ...common.driver import lower


def lowered_once(task: Task, target: Target, variant: Variant) -> Lowered:
    key = cache_key(task, variant, target, "sim")
    if payload := disk.fetch(key):
        found: Lowered = pickle.loads(payload)
        return found
    found = lower(task, target, variant)
    with contextlib.suppress(RecursionError):  # it nests too deeply for `pickle`
        _Pickler(file := io.BytesIO(), 5).dump(found)
        disk.keep(key, file.getvalue())
    return found


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Lane IR has no need of the user's record classes, which another process may lack."""
        is_record = isinstance(value, Struct)
        return (Struct, (value.name, value.names, value.fields)) if is_record else NotImplemented
