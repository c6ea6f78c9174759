"""The ways that a run can end. Each gives the numbers of the arguments that outlive it."""

import contextlib
import gc
import weakref

import numpy as np
from interrupting import interrupted
from small_kernels import Ints, add, add_entry, reject, spin_on
from waiting import until

import streamlang as sl

COUNT = 300


def kept_after(call, args, error=None, settle=lambda is_free: None):
    """Empties `args`, which must be the only reference to them."""
    watched, raised = list(map(weakref.ref, args)), None
    gc.disable()
    try:
        try:
            call(*args)
        except (sl.Error, KeyboardInterrupt) as caught:
            raised = type(caught)
        args.clear()
        assert raised is error
        settle(lambda: not any(x() is not None for x in watched))
        return [k for k, x in enumerate(watched) if x() is not None]
    finally:
        gc.enable()


@sl.kernel
def checked_sum(state: sl.i64, x: sl.i64) -> sl.i64:
    return state + reject(x, -2)


@sl.program
def program(xs: Ints, ys: Ints, table: sl.Array[sl.i64]):
    checked = xs.map(reject, bad=-1).map(spin_on, forever=-3).fold(add_entry, table, 0)
    return sl.zip(checked, ys.scan(checked_sum, 0, associative=True)).map(add)


def _ending(plan, error, x=0, y=0, count=COUNT, around=contextlib.nullcontext, **options):
    exe, kept = sl.compile(program, **plan), []
    if error is KeyboardInterrupt:  # so that it does not come while LLVM is at work
        exe(np.arange(COUNT), np.arange(COUNT), np.arange(200))

    def in_chunks(xs, ys, table):
        return list(exe.stream([xs[:100], xs[100:]], [ys[:100], ys[100:]], table))

    for call in (exe, exe.run, in_chunks):
        args = [np.arange(COUNT), np.arange(count, dtype=type(y)), np.arange(200)]
        args[0][200], args[1][200] = x, y
        with around():
            kept += kept_after(call, args, error, **options)
    return kept


def success(plan, **options):
    return _ending(plan, None, **options)


def fault_in_a_map(plan, **options):
    return _ending(plan, sl.KernelError, x=-1, **options)


def fault_in_a_scan(plan, **options):
    return _ending(plan, sl.KernelError, y=-2, **options)


def unfit_argument(plan, **options):
    return _ending(plan, sl.InputError, y=0.5, **options)


def unequal_streams(plan, **options):
    return _ending(plan, sl.InputError, count=COUNT - 1, **options)


def ctrl_c(plan, settle=until):
    return _ending(plan, KeyboardInterrupt, x=-3, around=interrupted, settle=settle)


ENDINGS = [success, fault_in_a_map, fault_in_a_scan, unfit_argument, unequal_streams, ctrl_c]
