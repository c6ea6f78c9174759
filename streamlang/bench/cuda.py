"""Apps on one card against the same apps on one core."""

import io
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from ..app import App, Job
from ..comparison.recording import Recorder
from ..compiler import compile
from ..errors import Error
from ..report.timing import Measurement
from ..runtime.plugins import load_plugin

# How often each app's example has its last file repeated, to make a few seconds of work.
COPIES = {"align": 3000, "hmm": 1000, "fold": 2000}
_ROUNDS, _TARGET = 3, 20


def bench() -> Iterator[Measurement]:
    for name, copies in COPIES.items():
        app = load_plugin("app", name)
        with tempfile.TemporaryDirectory() as folder:
            *_, last = inputs = app.example(Path(folder))
            Path(last).write_bytes(Path(last).read_bytes() * copies)
            card, core = (_Contender(app, inputs, backend) for backend in ("cuda", "native"))
            for _ in range(_ROUNDS):
                if card.run() != core.run():
                    raise Error(f"{name} gives different results on cuda and on native")
        yield Measurement(
            name=f"cuda: {name}, the example {copies} times",
            seconds=min(card.seconds),
            peer="one core",
            peer_seconds=min(core.seconds),
            target=_TARGET,
            note="in its programs, copying included; the results are the same",
        )


class _Contender:
    """Times only the calls of an app's programs, not its reading and writing of files."""

    def __init__(self, app: App, inputs: Sequence[str], backend: str) -> None:
        self._app, self._inputs = app, inputs
        self._recorder = Recorder(lambda program: compile(program, backend, nodes=1))
        self.seconds: list[float] = []

    def run(self) -> bytes:
        self._recorder.clear()
        defaults = click.Command("", params=[*self._app.options]).make_context("", []).params
        job = Job(
            inputs=self._inputs,
            options=defaults,
            format=self._app.formats[0],
            output=(output := io.BytesIO()),
            compile=self._recorder,
            progress=lambda _: None,
        )
        self._app.run(job)
        assert self._recorder.report
        self.seconds.append(self._recorder.report["seconds"])
        return output.getvalue()
