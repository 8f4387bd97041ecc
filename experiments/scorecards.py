"""The scorecard beside optbinning's, under the same limits and on the same held-out rows of the public sets.

It needs the `benchmark` extra. A rerun resumes it.
"""

import time
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

from workbench import ks_statistic, simulate_portfolio
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.learners.scorecard import Scorecard
from workbench.report.cells import signed

from .common import (
    NOT_FEATURES,
    PUBLIC_SETS,
    cut_down,
    mean_with_error,
    parser,
    public_workspace,
    publish,
    run_steps,
)

CHOSEN_ON = ("taiwan", "polish", "german", "lending_club", "credit_data")
"""The sets that the scorecard's defaults were chosen on."""
LIMITS, MOST_FEATURES = Scorecard.Options.of(), Scorecard.constraints.max_features
PEERS = ("optbinning, by IV", "optbinning, forward")
RAREST_LABEL = 0.01
SEEDS = (0, 1, 2)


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


def forward(woe: np.ndarray, y: np.ndarray) -> list[int]:
    """Stepwise logistic regression: add the column with the highest score statistic, and refit."""
    from sklearn.linear_model import LogisticRegression

    chosen, p = [], np.full(len(y), y.mean())
    while len(chosen) < min(MOST_FEATURES, woe.shape[1]):
        root = np.sqrt(p * (1 - p))[:, None]
        design = np.column_stack([np.ones(len(y)), woe[:, chosen]]) * root
        unexplained = woe * root - design @ np.linalg.lstsq(design, woe * root)[0]
        statistic = (woe.T @ (y - p)) ** 2 / ((unexplained**2).sum(axis=0) + 1e-6)
        statistic[chosen] = -1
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
    by_iv = np.argsort(-process.summary().iv.to_numpy(float))[:MOST_FEATURES]
    return {
        peer: expit(LogisticRegression(max_iter=500).fit(known[:, at], y).decision_function(new[:, at]))
        for peer, at in zip(PEERS, (by_iv, forward(known, y)), strict=True)
    }


def compare(data, name: str, seed: int):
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
    return [{"Set": name} | {model: ks_statistic(evaluation.sample.y, own) for model, own in pds.items()}]


def fit_times(rows: int = 100_000) -> pd.DataFrame:
    """From a DataFrame to a scorecard in whole points. Ours includes reading it and its three calibration folds."""
    import optbinning
    from sklearn.linear_model import LogisticRegression

    frame = simulate_portfolio(rows, numeric=45, seed=5).drop(columns=NOT_FEATURES)
    X, y = frame.drop(columns="bad"), frame.bad
    features = prepare(frame, target="bad").dataset.features

    def ours():
        evaluate(cut_down(prepare(frame, target="bad", booster="scorecard", holdout=0.002), ["bce"]))

    def theirs():
        process = binned(
            features, X, y, selection_criteria={"iv": {"strategy": "highest", "top": MOST_FEATURES}}
        )
        scale = {"pdo": LIMITS.pdo, "odds": LIMITS.base_odds, "scorecard_points": LIMITS.base_score}
        optbinning.Scorecard(process, LogisticRegression(), "pdo_odds", scale, rounding=True).fit(X, y)

    seconds = {ours: [], theirs: []}
    for _ in range(3):
        for fit, own in seconds.items():
            started = time.perf_counter()
            fit()
            own.append(time.perf_counter() - started)
    own, peer = (np.median(times) for times in seconds.values())
    return pd.DataFrame(
        [
            {
                "Table": f"{rows:,} × {X.shape[1]}",
                "Ours": f"{own:.1f} s",
                "optbinning": f"{peer:.1f} s",
                "Ratio": f"{peer / own:.1f}×",
            }
        ]
    )


def main() -> None:
    args = parser(__doc__, data=True).parse_args()
    cases = [(name, seed) for name in PUBLIC_SETS for seed in SEEDS]
    ks = run_steps(compare, cases, args.work / "scorecards", args.data).groupby("Set", sort=False).mean()
    table = ks.map("{:.4f}".format)
    table.loc["Mean"] = ks.mean().map("{:.4f}".format)
    leads = pd.DataFrame({other: ks.Scorecard - ks[other] for other in (*PEERS, "Booster")})
    groups = {"All ten": leads, "The five that the defaults were not chosen on": leads.drop(list(CHOSEN_ON))}
    publish(
        args.reports / "scorecards.md",
        "The scorecard beside optbinning's",
        "python -m experiments.scorecards --data DIR",
        f"Held-out KS, as the mean of {len(SEEDS)} seeds. Every scorecard has at most {MOST_FEATURES} "
        "features, monotone "
        f"amounts, and no bin under {LIMITS.min_bin_share:.0%} of the rows. Ours has at most "
        f"{LIMITS.max_bins} bins with "
        "its blank and codes, and whole points. optbinning has as many besides those, and is not rounded. Its features "
        "are the top ones by information value, or come from stepwise logistic regression, and it pools the labels "
        f"that are under {RAREST_LABEL:.0%} of the rows. The booster is the "
        f"`unconstrained` arm. Our defaults were chosen on {', '.join(CHOSEN_ON)}. One rule, that a thin "
        "blank is never "
        "a feature's best bin, followed from reading the reasons on lc_2018, and not from its KS.",
        table.reset_index(),
        "Our scorecard's lead, with its standard error across the sets:",
        pd.DataFrame([{"Sets": title} | dict(own.apply(mean_with_error)) for title, own in groups.items()]),
        f"It is ahead of the better optbinning variant on {(leads[list(PEERS)].min(axis=1) > 0).sum()} of the "
        f"{len(leads)} sets, and {signed(leads[list(PEERS)].min().min())} from it at worst.",
        "One scorecard's fit, from a DataFrame, as the median of three. Ours includes reading the table, "
        "and three more "
        "fits that stop and calibrate it.",
        fit_times(),
    )


if __name__ == "__main__":
    main()
