import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import workbench
from workbench import KSFocusedLoss, WorkbenchError, check_derivatives

CASES = json.loads(Path(__file__).with_name("hscredit_loss_values.json").read_text())


def random_loss(rng):
    return KSFocusedLoss(
        *rng.uniform(0, [3, 2, 1, 5]), bandwidth=np.exp(rng.uniform(np.log(0.02), np.log(0.5)))
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_matches_hscredit(case):
    loss, y, p = KSFocusedLoss(**case["params"]), case["y"], case["p"]
    assert_allclose(loss(y, p), case["value"], rtol=1e-9)
    assert_allclose(loss.gradient(y, p), case["gradient"], rtol=1e-9)
    assert_allclose(loss.hessian(y, p), case["hessian"], rtol=1e-9)


@pytest.mark.parametrize(("scales", "named"), [((1.01, 1), "gradient"), ((1, 1.01), "hessian")])
def test_the_check_catches_a_wrong_derivative(scales, named):
    @dataclass(frozen=True)
    class Wrong(KSFocusedLoss):
        def derivatives(self, y, p, w):
            return tuple(
                scale * part for scale, part in zip(scales, super().derivatives(y, p, w), strict=True)
            )

    with pytest.raises(WorkbenchError, match=f"The {named}"):
        check_derivatives(Wrong())


@pytest.mark.parametrize("bad_rate", [0, 0.005, 0.2, 1])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_kernel_matches_float64(seed, weighted, bad_rate):
    rng = np.random.default_rng(seed)
    loss, y, margin = random_loss(rng), rng.random(40_001) < bad_rate, rng.normal(-1, 3, 40_001).clip(-14, 14)
    w, p = rng.uniform(0.1, 3, 40_001) if weighted else np.ones(40_001), expit(margin)
    gradient, curvature = loss.boosting_terms(y, margin, w if weighted else None)
    assert_allclose(gradient, loss.gradient(y, p, w) * p * (1 - p), rtol=1e-4, atol=2e-4)

    means = [np.average(p[y == c], weights=w[y == c]) if (y == c).any() else 0.5 for c in (0, 1)]
    k = np.exp(-0.5 * ((p - np.mean(means)) / loss.bandwidth) ** 2)
    scale = w.sum() / np.where(y, w[y].sum(), w[~y].sum())
    factor = loss.bce_weight * (1 + loss.focus_weight * k) + (loss.ks_weight + loss.var_weight) * scale / 2
    rate, extra = w[y].sum() / w.sum(), loss.bce_weight * loss.focus_weight + loss.ks_weight + loss.var_weight
    assert_allclose(curvature, w * (p * (1 - p) * factor + 0.06 * rate * (1 - rate) * extra), rtol=1e-4)


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, True, "1", None])
@pytest.mark.parametrize("name", ["ks_weight", "bce_weight", "var_weight", "focus_weight", "bandwidth"])
def test_refuses_bad_weights(name, value):
    with pytest.raises(WorkbenchError, match=name):
        KSFocusedLoss(**{name: value})


@pytest.mark.parametrize(
    ("y", "p", "message"),
    [([0, 2], [0.1, 0.2], "Labels"), ([0, 1], [0.1, 3], "probabilities"), ([0, 1], [0.1], "equally long")],
)
def test_refuses_bad_arrays(y, p, message):
    with pytest.raises(WorkbenchError, match=message):
        KSFocusedLoss()(y, p)


def test_compiled_code_works_where_nothing_can_be_cached(tmp_path):
    package = Path(workbench.__file__).parent
    copy = shutil.copytree(package, tmp_path / "workbench", ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in (copy / "losses" / "kernels" / "__pycache__", tmp_path / "home"):
        blocked.touch()  # A file in a folder's place stops even root.
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    script = "import workbench; print(workbench.__file__, workbench.FocalLoss(0).boosting_terms([0], [0], None)[0][0])"
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | nowhere, text=True
    )
    assert printed.split() == [str(copy / "__init__.py"), "0.5"]


def test_kernel_gives_the_same_bits_fresh_cached_and_on_another_cpu(tmp_path):
    script = """
import hashlib, numpy as np, workbench
from workbench.losses.registry import BUILT_IN
rng = np.random.default_rng(0)
y, margin = rng.random(40_003) < 0.2, rng.normal(size=40_003)
for w in (None, rng.random(40_003)):
    for loss in BUILT_IN.values() if w is None else [workbench.KSFocusedLoss]:
        print(hashlib.sha256(np.array(loss().boosting_terms(y, margin, w))).hexdigest())
"""
    fresh, cached, generic = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)} | cpu
        )
        for cpu in ({}, {}, {"NUMBA_CPU_NAME": "generic"})
    )
    assert fresh == cached == generic
