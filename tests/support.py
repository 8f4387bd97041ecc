import gc
import io
import os
import signal
import socket
import subprocess
import sys
import time
import warnings
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace

import numpy as np
import psutil
import pytest

from workbench import simulate_portfolio
from workbench.cli import main
from workbench.decision.findings import Findings, summary_of
from workbench.execution.executors import InProcess
from workbench.experiment.conclusion import conclude
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.store.ledger import Ledger

NOT_FEATURES = ["vintage", "customer", "true_pd"]
ARMS = ["bce", "bce_tuned", "logistic", "ks_default", "ks_tuned"]
BOOSTERS = ["lightgbm", "xgboost"]
QUICK = {
    "target": "bad",
    "trials": 4,
    "jobs": 1,
    "boosting": {"max_rounds": 120},
}
HOLDOUT = QUICK | {"holdout": 0.25}
FINISHED = HOLDOUT | {"trials": 12, "segment": "region", "name": "loans"}
WORKBENCH = [sys.executable, "-m", "workbench"]
MARKUP = '<img src=x onerror="document.title=1"> $\\frac{$ |*[a](b)'


def loans(rows=2000, keep=(), **options):
    """A portfolio with missing values, categories, an identifier and awkward names."""
    frame = simulate_portfolio(rows, **{"bad_rate": 0.2, "numeric": 8} | options)
    frame = frame.drop(columns=[name for name in NOT_FEATURES if name not in keep])
    frame = frame.astype({f"x{n}": float for n in range(1, 9)}).round({f"x{n}": 4 for n in range(1, 9)})
    frame["x4"] = frame.x4.mask(frame.x8 > 1.2)
    frame["x7"] = (frame.x7 * 10).round().astype(int)
    frame["region"] = np.where(frame.pop("c2").isin(["A", "B"]), MARKUP, "北京")
    frame["c1"] = frame.c1.astype(str)
    frame.insert(0, "loan_id", [f"{number:06}" for number in range(rows)])
    return frame.rename(columns={"x1": 'income [€], "net": {a}', "x2": "年龄", "x3": MARKUP})


def only(workspace, *arms):
    return replace(workspace, arms=[arm for arm in workspace.arms if arm.name in arms])


def trained(frame, arm="bce", **settings):
    """One arm's shipping model, trained in memory."""
    workspace, ledger = only(prepare(frame, **QUICK | settings), arm), Ledger()
    evaluation = evaluate(workspace, ledger)
    return ledger.model(evaluation.final(arm))


def findings_of(frame, ablate=False, **settings):
    """A whole experiment up to its flags, in memory."""
    workspace, ledger = prepare(frame, **QUICK | {"trials": 1} | settings), Ledger()
    evaluate(workspace, ledger, ablate)
    return Findings.read(ledger, conclude(ledger, InProcess(workspace)))


def shipped(frame, **settings):
    """The same experiment's `bce` model, with the card that it would ship with."""
    workspace, ledger = prepare(frame, **QUICK | {"trials": 1} | settings), Ledger()
    evaluate(workspace, ledger)
    return Findings.read(ledger, summary_of(ledger)).model(ledger, "bce")


def cli(*arguments, cwd="."):
    """The command, in this process."""
    out, errors, code = io.StringIO(), io.StringIO(), 0
    with ExitStack() as stack:
        for context in (chdir(cwd), redirect_stdout(out), redirect_stderr(errors), warnings.catch_warnings()):
            stack.enter_context(context)
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(sys, "argv", ["workbench", *map(str, arguments)])
        patch.setattr(warnings, "formatwarning", warnings.formatwarning)
        stack.callback(gc.set_threshold, *gc.get_threshold())
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = lambda message, *where: print(message, file=errors)
        try:
            main()
        except SystemExit as ending:
            code = ending.code or 0
    if isinstance(code, str):
        print(code, file=errors)
        code = 1
    return subprocess.CompletedProcess(arguments, code, out.getvalue(), errors.getvalue())


def cli_process(*arguments, **options):
    """The same in a process of its own."""
    done = subprocess.run(
        [*WORKBENCH, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@contextmanager
def serving(command, port=None, **options):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])  # noqa: PTH120
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | {"PATH": path}}
    process = psutil.Popen(list(map(str, command)), **quiet | options)
    try:
        wait_for(lambda: port is None or listening(port) or process.poll() is not None)
        assert process.poll() is None
        yield process
    finally:
        kill_tree(process)
