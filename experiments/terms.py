"""Which of the loss's three terms matters, and whether its kernel belongs at the bad rate."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from workbench import KSFocusedLoss
from workbench.losses.kernel import FLOOR_SHARE

from .common import PUBLIC_SETS, evaluate, mean_with_error, parser, public_workspace, publish, run_steps


@dataclass(frozen=True)
class CentredOnBadRate(KSFocusedLoss):
    """Trains with the kernel fixed at the bad rate, where a calibrated score has its KS cut-off."""

    def boosting_terms(self, y, margin, w):
        rest = KSFocusedLoss(self.ks_weight, self.bce_weight, self.var_weight, 0)
        gradient, curvature = rest.boosting_terms(y, margin, w)
        p, rate = expit(margin), np.average(y, weights=w)
        distance = (p - rate) / self.bandwidth
        strength = self.bce_weight * self.focus_weight * (1 if w is None else w)
        focus = strength * np.exp(-0.5 * distance**2)
        bce, slope = -np.log(np.where(y == 1, p, 1 - p)), p * (1 - p)
        gradient = gradient + focus * (p - y - distance / self.bandwidth * bce * slope)
        return gradient, curvature + focus * slope + strength * FLOOR_SHARE * rate * (1 - rate)


LOSSES = {
    "plain BCE": KSFocusedLoss(ks_weight=0, var_weight=0, focus_weight=0),
    "separation alone": KSFocusedLoss(var_weight=0, focus_weight=0),
    "variance alone": KSFocusedLoss(ks_weight=0, focus_weight=0),
    "focus alone": KSFocusedLoss(ks_weight=0, var_weight=0),
    "focus alone, at the bad rate": CentredOnBadRate(ks_weight=0, var_weight=0),
    "all three": KSFocusedLoss(),
    "all three, focus at the bad rate": CentredOnBadRate(),
}


def step(data: Path, loss: str, name: str) -> list[dict[str, Any]]:
    evaluation = evaluate(replace(public_workspace(name, data), loss=LOSSES[loss]), ["ks_default"])
    return [{"loss": loss, "set": name} | arm.metrics for arm in evaluation.select("arm")]


def main() -> None:
    args = parser(__doc__, data=True).parse_args()
    cases = [(loss, name) for loss in LOSSES for name in PUBLIC_SETS]
    means = run_steps(step, cases, args.work / "terms", args.data).groupby(["loss", "set"]).mean()

    def row(loss: str, reference: str) -> dict[str, str]:
        own, base = means.loc[loss], means.loc[reference]
        return {
            "Loss": loss,
            "Against": reference,
            "ΔKS": mean_with_error(own.heldout_ks - base.heldout_ks),
            "ΔAUC": mean_with_error(own.heldout_auc - base.heldout_auc),
            "Raw log loss": f"{(own.heldout_raw_log_loss / base.heldout_raw_log_loss - 1).mean():+.1%}",
            "Calibrated log loss": f"{(own.heldout_log_loss / base.heldout_log_loss - 1).mean():+.1%}",
        }

    pairs = [(loss, "plain BCE") for loss in list(LOSSES)[1:]]
    pairs += [
        ("focus alone, at the bad rate", "focus alone"),
        ("all three, focus at the bad rate", "all three"),
    ]
    publish(
        args.reports / "terms.md",
        "The three terms, and the kernel's centre",
        "python -m experiments.terms --data DIR",
        "Held-out differences over five outer folds, as the mean ± its standard error across the six public sets. "
        "LightGBM; each term at its default weight, beside the BCE term.",
        pd.DataFrame(row(*pair) for pair in pairs),
    )


if __name__ == "__main__":
    main()
