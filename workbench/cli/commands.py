"""The application. Each command imports what it needs when it runs, so that --help answers at once."""

import sys
import webbrowser
from contextlib import suppress
from typing import Annotated

import typer
from typer import Argument, Option

from ..version import __version__
from . import options as o
from .experiment_commands import demo, inspect, report, run, sweep
from .model_commands import backtest, export, predict, recalibrate

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ks-workbench {__version__}")
        raise typer.Exit


@app.callback()
def workbench(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Should your credit-default model train on a KS-focused loss instead of BCE? Tune it, track it, test it."""


for command in (demo, run, sweep, inspect, report, predict, export, backtest, recalibrate):
    app.command()(command)


@app.command()
def ui(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="An experiment, or its folder. Default: the latest.")
    ] = None,
    out: o.Out = None,
    optuna: Annotated[bool, Option("--optuna", help="Open optuna-dashboard instead.")] = False,
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Default: 5000, or 8080 with --optuna.")
    ] = None,
) -> None:
    """Open the MLflow UI on an experiment's runs, for this computer only."""
    from ..tracking.ui import locate, serve_mlflow, serve_optuna

    def announce(url: str) -> None:
        print(f"Serving {url} (Ctrl-C stops it)", flush=True)
        if sys.stdout.isatty():
            webbrowser.open(url)

    folder, experiment = locate(name, out)
    with suppress(KeyboardInterrupt):
        if optuna:
            serve_optuna(folder, experiment, port or 8080, announce)
        else:
            serve_mlflow(folder, experiment, port or 5000, announce)
