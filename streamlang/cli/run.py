"""`streamlang run`."""

import contextlib
import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from ..report.output import open_output
from .apps import AppCommand, ForEachApp, compile_as, plan_options
from .progress import ProgressBar

if TYPE_CHECKING:
    from ..app import App


def _command_for(name: str, app: "App") -> click.Command:
    def callback(**given: Any) -> None:
        _run(name, app, **given)

    params = [
        click.Argument(["inputs"], nargs=-1, metavar=" ".join(app.inputs)),
        *app.options,
        *plan_options(),
        click.Option(["--format"], type=click.Choice(app.formats), default=app.formats[0]),
        click.Option(["-o", "--output"], default="-", metavar="FILE", help="Write results here."),
        click.Option(["--report"], metavar="FILE", help="Write the timing report here, as JSON."),
    ]
    example = f"\b\nExample: streamlang run {name} {app.usage or ' '.join(app.inputs)}"
    return AppCommand(name, params=params, callback=callback, help=f"{app.summary}\n\n{example}")


run = ForEachApp(
    "run",
    _command_for,
    help="""Runs an app. With no inputs, a bundled app runs on its built-in example.

    Example: streamlang run align queries.fa targets.fa.gz --top 5
    """,
)


@contextlib.contextmanager
def inputs_or_example(name: str, app: "App", inputs: Sequence[str]) -> Iterator[Sequence[str]]:
    if inputs.count("-") > 1:
        raise InputError("only one input can be standard input")
    if inputs:
        if not sum(not x.startswith("[") for x in app.inputs) <= len(inputs) <= len(app.inputs):
            raise InputError(f"{name} takes {' '.join(app.inputs)}, but was given {len(inputs)}")
        yield inputs
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield app.example(Path(folder))


def _run(
    name: str,
    app: "App",
    *,
    inputs: Sequence[str],
    format: str,
    output: str,
    report: str | None,
    **options: Any,
) -> None:
    from ..app import Job
    from ..report.recording import Recorder
    from ..runtime.backend import Simulator, find_backend

    is_simulated = isinstance(find_backend(options["backend"]), Simulator)
    alone = {**options, "nodes": 1, "strategy": "single"}
    compile = compile_as(app, options)
    recorder = Recorder(compile, compile_as(app, alone) if report and is_simulated else None)
    with contextlib.ExitStack() as stack:
        inputs = stack.enter_context(inputs_or_example(name, app, inputs))
        named = (options[x.name or ""] for x in app.options if x.metavar == "FILE")
        kept = [*inputs, *filter(None, named)]
        results = stack.enter_context(open_output(output, kept))
        report_file = stack.enter_context(open_output(report, kept)) if report else None
        bar = stack.enter_context(contextlib.closing(ProgressBar(name)))
        job = Job(
            inputs=inputs,
            options=options,
            format=format,
            output=bar.beside(results),
            compile=recorder if report or is_simulated else compile,
            progress=bar.update,
        )
        app.run(job)
        if report_file:
            if not (final := recorder.report):
                raise InputError("this run needs no kernels, so --report has nothing to time")
            report_file.write(json.dumps(final, indent=2).encode() + b"\n")
    if is_simulated and recorder.report:
        from ..report.simulated import to_text

        click.echo(to_text(recorder.report), err=True)
    elif recorder.report:
        click.echo(recorder.report["bottleneck"], err=True)
