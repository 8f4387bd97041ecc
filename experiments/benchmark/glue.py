"""The script that a user writes without the workbench: hscredit's loss, Optuna, MLflow and pyplot."""

from pathlib import Path
from typing import Any

import lightgbm as lgb
import matplotlib.pyplot as plt
import mlflow
import numpy as np
import optuna
from hscredit.core.models.losses import KSFocusedLoss
from scipy.special import expit
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score, roc_curve


def study(
    X: np.ndarray,
    y: np.ndarray,
    folds: Any,
    params: dict[str, Any],
    rounds: int,
    patience: int,
    trials: int,
    out: Path,
) -> dict[str, float]:
    """With a `patience`, the script also stops early, prunes by the median after each fold, and bins each fold once."""

    def binned(training: np.ndarray, validation: np.ndarray) -> tuple[lgb.Dataset, lgb.Dataset]:
        data = lgb.Dataset(X[training], y[training])
        return data, data.create_valid(X[validation], y[validation])

    kept = [binned(*fold) for fold in folds] if patience else []
    mlflow.set_tracking_uri(f"sqlite:///{out}/mlflow.db")
    mlflow.set_experiment(experiment_id=mlflow.create_experiment("glue", (out / "artifacts").as_uri()))

    def objective(trial: optuna.Trial) -> float:
        weights = {
            "ks_weight": trial.suggest_float("ks_weight", 0, 3),
            "var_weight": trial.suggest_float("var_weight", 0, 1),
            "focus_weight": trial.suggest_float("focus_weight", 0, 5),
            "bandwidth": trial.suggest_float("bandwidth", 0.02, 0.5, log=True),
        }
        exact = KSFocusedLoss(**weights).to_lightgbm(api="native")

        def trainable(margin: np.ndarray, data: lgb.Dataset) -> tuple[np.ndarray, np.ndarray]:
            gradient, hessian = exact(margin, data)
            p = expit(margin)
            return gradient, np.maximum(hessian, p * (1 - p))  # Its own floor of 1e-6 diverges.

        scores, gaps = [], []
        for number, (training, validation) in enumerate(folds):
            if patience:
                stopping = {
                    "valid_sets": kept[number][1:],
                    "callbacks": [lgb.early_stopping(patience, verbose=False)],
                }
                model = lgb.train(
                    params | {"objective": trainable, "metric": "auc"}, kept[number][0], rounds, **stopping
                )
            else:
                model = lgb.train(
                    params | {"objective": trainable}, lgb.Dataset(X[training], y[training]), rounds
                )
            scores.append(expit(model.predict(X[validation])))
            fpr, tpr, _ = roc_curve(y[validation], scores[-1])
            gaps.append((tpr - fpr).max())
            trial.report(float(np.mean(gaps)), number)
            if patience and trial.should_prune():
                raise optuna.TrialPruned
        truth, p = np.concatenate([y[validation] for _, validation in folds]), np.concatenate(scores)
        with mlflow.start_run(nested=True):
            mlflow.log_params(weights)
            others = {"auc": roc_auc_score, "log_loss": log_loss, "brier": brier_score_loss}
            mlflow.log_metrics(
                {"ks": np.mean(gaps)} | {name: metric(truth, p) for name, metric in others.items()}
            )
            log_plots(truth, p)
        return float(np.mean(gaps))

    sampler = optuna.samplers.TPESampler(seed=0)
    search = optuna.create_study(
        direction="maximize",
        sampler=sampler,
        pruner=optuna.pruners.MedianPruner(),
        storage=f"sqlite:///{out}/optuna.db",
    )
    with mlflow.start_run():
        search.optimize(objective, trials)
    return {"ks": search.best_value}


def log_plots(y: np.ndarray, p: np.ndarray) -> None:
    def log(name: str) -> None:
        plt.legend()
        plt.tight_layout()
        mlflow.log_figure(plt.gcf(), f"{name}.png")
        plt.close()

    fpr, tpr, cutoffs = roc_curve(y, p)
    plt.plot(cutoffs[1:], 1 - fpr[1:], label="good")
    plt.plot(cutoffs[1:], 1 - tpr[1:], label="bad")
    log("ks")
    observed, predicted = calibration_curve(y, p, n_bins=10, strategy="quantile")
    plt.plot(predicted, observed, "o-", label="raw")
    log("calibration")
    plt.hist(p[y == 0], 50, density=True, alpha=0.5, label="good")
    plt.hist(p[y == 1], 50, density=True, alpha=0.5, label="bad")
    log("score_distribution")
