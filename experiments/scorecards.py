"""The scorecard beside optbinning's, under the same limits and on the same held-out rows of the public sets.

It needs the `benchmark` extra. A rerun resumes it.
"""

import json
import os
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

from workbench import ks_statistic
from workbench.config.settings import USUAL_CORRELATION
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.learners.scorecard import Scorecard
from workbench.report.cells import signed

from .common import (
    PUBLIC_SETS,
    cut_down,
    mean_with_error,
    parser,
    previous_release,
    public_workspace,
    publish,
    run_steps,
)

CHOSEN_ON = ("taiwan", "polish", "german", "bank", "lending_club", "credit_data")
"""The sets that the scorecard's defaults were chosen on."""
LIMITS, MOST_FEATURES = Scorecard.Options.of(), Scorecard.constraints.max_features
PEERS = ("optbinning, by IV", "optbinning, forward")
RAREST_LABEL = 0.01
SEEDS, NOISE_SEEDS, NOISE_ROWS = (0, 1, 2), 50, (1000, 6000, 30_000)
RELEASED = "Version 0.3.0"
IN_THE_RELEASE = """
import json, pathlib, sys
from experiments.common import cut_down, public_workspace
from workbench.experiment.in_memory import evaluate
name, data, seed = sys.argv[1:]
found = evaluate(cut_down(public_workspace(name, pathlib.Path(data), booster="scorecard", seed=int(seed)), ["bce"]))
print(json.dumps([found.rows.row.tolist(), found.scores["bce"].pd.tolist()]))
"""


def frame_of(dataset) -> pd.DataFrame:
    """The features as the workbench has read them, so that the peer gets the same codes and labels."""
    columns = {}
    for feature, column in zip(dataset.features, dataset.decoded().T.astype(float), strict=True):
        columns[feature.name] = column if feature.levels is None else pd.Series(column).map("{:.0f}".format)
    return pd.DataFrame(columns)


def binned(features, frame, y, **options):
    from optbinning import BinningProcess

    own = {
        feature.name: {"monotonic_trend": "auto_asc_desc"}
        | ({"special_codes": {str(code): [code] for code in feature.codes}} if feature.codes else {})
        for feature in features
        if feature.levels is None
    }
    # Without this, it fits a weight of evidence to every rare label.
    own |= {feature.name: {"cat_cutoff": RAREST_LABEL} for feature in features if feature.levels is not None}
    return BinningProcess(
        list(frame),
        categorical_variables=[feature.name for feature in features if feature.levels is not None],
        max_n_bins=LIMITS.max_bins,
        min_prebin_size=LIMITS.min_bin_share,
        min_bin_size=LIMITS.min_bin_share,
        binning_fit_params=own,
        **options,
    ).fit(frame, y)


def too_alike(woe: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
    """The pairs that our limit rules out: by their weights of evidence, or by their ranks if both are numbers."""
    ranks = frame.select_dtypes("number").rank(pct=True).reindex(columns=frame.columns).fillna(0.5)
    by_woe, by_rank = (pd.DataFrame(np.asarray(own, float)).corr().abs().fillna(0) for own in (woe, ranks))
    return np.maximum(by_woe, by_rank).to_numpy() > USUAL_CORRELATION


def by_information_value(values: np.ndarray, alike: np.ndarray) -> list[int]:
    chosen: list[int] = []
    for at in np.argsort(-values).tolist():
        if len(chosen) < MOST_FEATURES and not alike[at, chosen].any():
            chosen.append(at)
    return chosen


def forward(woe: np.ndarray, y: np.ndarray, alike: np.ndarray) -> list[int]:
    """Stepwise logistic regression: add the column with the highest score statistic, and refit."""
    from sklearn.linear_model import LogisticRegression

    chosen, p = [], np.full(len(y), y.mean())
    while len(chosen) < min(MOST_FEATURES, woe.shape[1]):
        root = np.sqrt(p * (1 - p))[:, None]
        design = np.column_stack([np.ones(len(y)), woe[:, chosen]]) * root
        unexplained = woe * root - design @ np.linalg.lstsq(design, woe * root)[0]
        statistic = (woe.T @ (y - p)) ** 2 / ((unexplained**2).sum(axis=0) + 1e-6)
        statistic[chosen] = statistic[alike[:, chosen].any(axis=1)] = -1
        if statistic.max() < 0:
            break
        chosen.append(int(statistic.argmax()))
        p = LogisticRegression(max_iter=500).fit(woe[:, chosen], y).predict_proba(woe[:, chosen])[:, 1]
    return chosen


def peer_pds(dataset, split) -> dict[str, np.ndarray]:
    from sklearn.linear_model import LogisticRegression

    frame, y = frame_of(dataset), dataset.y[split.development]
    process = binned(dataset.features, frame.iloc[split.development], y)
    known, new = (
        process.transform(frame.iloc[rows], metric_missing="empirical", metric_special="empirical").to_numpy()
        for rows in (split.development, split.held_out)
    )
    alike = too_alike(known, frame.iloc[split.development])
    by_iv = by_information_value(process.summary().iv.to_numpy(float), alike)
    return {
        peer: expit(LogisticRegression(max_iter=500).fit(known[:, at], y).decision_function(new[:, at]))
        for peer, at in zip(PEERS, (by_iv, forward(known, y, alike)), strict=True)
    }


def compare(data, release, name: str, seed: int):
    warnings.simplefilter("ignore")
    workspace = cut_down(
        public_workspace(name, data, booster="scorecard", seed=seed), ["bce", "unconstrained"]
    )
    evaluation, peers = (
        evaluate(workspace),
        [peer_pds(workspace.dataset, split) for split in workspace.splits],
    )
    pds = {"Scorecard": evaluation.scores["bce"].pd, "Booster": evaluation.scores["unconstrained"].pd}
    pds |= {peer: np.concatenate([own[peer] for own in peers]) for peer in PEERS}
    command = [sys.executable, "-c", IN_THE_RELEASE, name, data.absolute(), str(seed)]
    before = subprocess.run(
        command, cwd=release, env=os.environ | {"PYTHONPATH": ""}, check=True, capture_output=True
    )
    rows, pds[RELEASED] = json.loads(before.stdout)
    assert rows == evaluation.rows.row.tolist(), "The release holds out other rows."
    return [{"Set": name} | {model: ks_statistic(evaluation.sample.y, own) for model, own in pds.items()}]


def among_noise(rows: int, seed: int):
    """Three real features, and 17 numbers and 3 categories of noise."""
    rng, real = np.random.default_rng([seed, rows, 33]), {"real0": 0.8, "real1": -0.6, "real2": 0.5}
    frame = pd.DataFrame(rng.normal(size=(rows, 20)), columns=[*real, *(f"noise{n}" for n in range(17))])
    frame = frame.assign(**{f"label{n}": rng.choice([*"abcdefghijklmnopqrst"][:n], rows) for n in (2, 6, 20)})
    frame["bad"] = rng.random(rows) < expit(frame[[*real]] @ pd.Series(real) - 2)
    workspace = cut_down(prepare(frame, target="bad", booster="scorecard", holdout=0.25), ["bce"])
    shipped = evaluate(workspace).final("bce").details.choices[0].keys()
    return [{"Rows": rows, "Real features": len(shipped & real), "Features of noise": len(shipped - real)}]


def main() -> None:
    args = parser(__doc__, data=True).parse_args()
    cases = [(name, seed) for name in PUBLIC_SETS for seed in SEEDS]
    work = args.work / "scorecards"
    work.mkdir(parents=True, exist_ok=True)
    ks = run_steps(compare, cases, work, args.data, previous_release(work)).groupby("Set", sort=False).mean()
    noise = run_steps(among_noise, [(rows, seed) for rows in NOISE_ROWS for seed in range(NOISE_SEEDS)], work)
    table = ks.map("{:.4f}".format)
    table.loc["Mean"] = ks.mean().map("{:.4f}".format)
    leads = pd.DataFrame({other: ks.Scorecard - ks[other] for other in (*PEERS, RELEASED, "Booster")})
    groups = {"All ten": leads, "The four that the defaults were not chosen on": leads.drop(list(CHOSEN_ON))}
    publish(
        args.reports / "scorecards.md",
        "The scorecard beside optbinning's",
        "python -m experiments.scorecards --data DIR",
        f"Held-out KS, as the mean of {len(SEEDS)} seeds. Every scorecard has at most {MOST_FEATURES} features, "
        f"monotone amounts, and no bin under {LIMITS.min_bin_share:.0%} of the rows. Ours has at most "
        f"{LIMITS.max_bins} bins with its blank and codes, and whole points. optbinning has as many besides those, and "
        "is not rounded. Its features are the top ones by information value, or come from stepwise logistic "
        f"regression, and it pools the labels that are under {RAREST_LABEL:.0%} of the rows. In ours and in "
        f"optbinning's, no two features correlate above {USUAL_CORRELATION}. {RELEASED} had no such limit, never "
        "stopped early, and let a feature run against its trend. The booster is the `unconstrained` arm. Our defaults "
        f"were chosen on {', '.join(CHOSEN_ON)}. Two rules followed from reading the table for lc_2018, and not from "
        "its KS. The rule for stopping was eased once after the KS of all ten sets had been seen.",
        table.reset_index(),
        "Our scorecard's lead, with its standard error across the sets:",
        pd.DataFrame([{"Sets": title} | dict(own.apply(mean_with_error)) for title, own in groups.items()]),
        f"It is ahead of the better optbinning variant on {(leads[list(PEERS)].min(axis=1) > 0).sum()} of the "
        f"{len(leads)} sets, and {signed(leads[list(PEERS)].min().min())} from it at worst.",
        "## Among noise",
        f"What ships from 3 real features and 20 of noise, as the mean of {NOISE_SEEDS} made-up tables. The rule was "
        "set on other draws of a similar design.",
        noise.groupby("Rows").mean().map("{:.2f}".format).reset_index().astype(str),
    )


if __name__ == "__main__":
    main()
