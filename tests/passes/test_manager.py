"""What STREAMLANG_PASSES asks of the pass manager."""

import re
from dataclasses import replace

import pytest
from harness import task_of
from mapping import program_of

import streamlang as sl
from streamlang.ir.verifier import InvalidIR
from streamlang.passes.manager import run_passes, use
from streamlang.passes.scalar.simplify import simplify

SOURCE = "def k(x: sl.i32) -> sl.i32:\n    return (x + 1) * (x + 1)"


def lose_statements(function, *, count):
    return replace(function, body=replace(function.body, body=function.body.body[count:]))


def test_each_pass_is_timed_and_those_that_change_something_are_dumped(monkeypatch, capsys):
    monkeypatch.setenv("STREAMLANG_PASSES", "time,dump")
    run_passes(task_of(program_of(SOURCE)).function, [use(simplify), use(simplify)])
    said = capsys.readouterr().err
    assert len(re.findall(r"\d ms  simplify on k", said)) == 2
    assert said.count("# after simplify\nkernel k") == 1


@pytest.mark.parametrize(("requests", "blame"), [("verify", "^after lose_statements"), ("", "^k")])
def test_broken_ir_is_always_caught_and_on_request_blamed_on_its_pass(requests, blame, monkeypatch):
    monkeypatch.setenv("STREAMLANG_PASSES", requests)
    with pytest.raises(InvalidIR, match=blame):
        run_passes(task_of(program_of(SOURCE)).function, [use(lose_statements, count=1)])


def test_an_unknown_request_is_refused(monkeypatch):
    monkeypatch.setenv("STREAMLANG_PASSES", "dump, times")
    with pytest.raises(sl.InputError, match="not 'times'"):
        run_passes(task_of(program_of(SOURCE)).function, [])
