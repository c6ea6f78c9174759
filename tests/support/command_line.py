"""Runs the `streamlang` command in this process, which is much quicker than starting one."""

import io
import os
import shlex
import sys
from typing import NamedTuple
from unittest import mock

from streamlang.cli.main import main


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return [line.split("\t") for line in self.out.splitlines()[1:]]

    @property
    def complaint(self):
        """The message for bad input, having checked that it is all that was said."""
        assert (self.status, self.out) == (2, "") and "Traceback" not in self.err
        return self.err


def streamlang(arguments, stdin=b""):
    given, out, err = (io.TextIOWrapper(io.BytesIO(x), "utf-8") for x in (stdin, b"", b""))
    argv, status = ["streamlang", *shlex.split(arguments)], 0
    process = {"argv": argv, "path": [*sys.path], "stdin": given, "stdout": out, "stderr": err}
    with mock.patch.multiple(sys, **process), mock.patch.dict(os.environ):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return Finished(status, *(x.detach().getvalue().decode() for x in (out, err)))
