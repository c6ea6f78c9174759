"""Sweeps a whole app, which reads its files, calls its programs and writes its results."""

import contextlib
import hashlib
import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO, cast

import click

from ..app import App, Job
from ..comparison.recording import Recorder
from ..comparison.sweep import Configuration, Progress, Trial, sweep
from ..compiler import compiler_for
from ..errors import InputError
from ..report.run import Report


def sweep_app(
    app: App,
    inputs: Sequence[str],
    options: Mapping[str, Any],
    groups: Sequence[Sequence[Configuration]],
    progress: Progress,
) -> list[Report]:
    """A row's time is that of the app's programs, without its reading and writing."""
    quiet = contextlib.redirect_stderr(cast(TextIO, _SaysOnce(sys.stderr)))
    with _rereadable(inputs) as files, quiet:
        return sweep(groups, lambda each: _trial(app, files, options, each), _difference, progress)


def _trial(
    app: App, inputs: Sequence[str], options: Mapping[str, Any], configuration: Configuration
) -> Trial:
    programs = app.programs(options)
    recorder = Recorder(compiler_for(programs, **configuration.settings))
    for program in programs:  # finds a bad choice before any timing
        recorder(program)

    def trial() -> tuple[bytes, Report]:
        recorder.clear()
        output = _Hashing()
        job = Job(
            inputs=inputs,
            options=options,
            format=app.formats[0],
            output=output,
            compile=recorder,
            progress=lambda fraction: None,
        )
        app.run(job)
        if not (report := recorder.report):
            raise InputError("these inputs give the app no work, so there is nothing to time")
        return output.hash.digest(), report

    return trial


def _difference(expected: bytes, found: bytes) -> str | None:
    return None if expected == found else "the results differ; `streamlang run` shows each"


class _Hashing(io.BytesIO):
    def __init__(self) -> None:
        self.hash = hashlib.sha256()

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return memoryview(data).nbytes


class _SaysOnce:
    """Standard error, less the warnings that an app would repeat on each run."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._said: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        if text in self._said:
            return len(text)
        if text.startswith("streamlang: "):
            self._said.add(text)
        return self._stream.write(text)


@contextlib.contextmanager
def _rereadable(inputs: Sequence[str]) -> Iterator[list[str]]:
    """The inputs, with standard input and pipes copied to files. Errors keep the user's names."""
    files = list(inputs)
    with tempfile.TemporaryDirectory() as folder:
        for number, name in enumerate(inputs):
            if name == "-" or _is_pipe(name):
                files[number] = os.path.join(folder, f"{number}-{Path(name).name}")
                with click.open_file(name, "rb") as original, open(files[number], "wb") as copy:
                    shutil.copyfileobj(original, copy)
        try:
            yield files
        except InputError as error:
            message = str(error)
            for file, name in zip(files, inputs, strict=True):
                if file != name:
                    message = message.replace(file, "standard input" if name == "-" else name)
            raise InputError(message) from None


def _is_pipe(name: str) -> bool:
    return os.path.exists(name) and stat.S_ISFIFO(os.stat(name).st_mode)
