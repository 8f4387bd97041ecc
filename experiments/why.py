"""Why the KS loss does not help: sweeps of the public sets, and of a variant whose kernel is a plain weight.

A rerun resumes it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from workbench import KSFocusedLoss
from workbench.api.sweep import sweep_request
from workbench.config.sources import resolve
from workbench.report.cells import signed

from .common import PUBLIC_SETS, mean_with_error, parser, public_set, publish


@dataclass(frozen=True)
class HeldKernelLoss(KSFocusedLoss):
    """The KS loss, with the kernel held constant in the gradient. A row then gains nothing by leaving the midpoint."""

    name: str = "held_kernel"

    def boosting_terms(self, y, margin, w):
        _, curvature = super().boosting_terms(y, margin, w)
        unfocused = KSFocusedLoss(self.ks_weight, self.bce_weight, self.var_weight, focus_weight=0)
        gradient, _ = unfocused.boosting_terms(y, margin, w)
        p, w = expit(margin), np.ones(len(y)) if w is None else w
        midpoint = (np.average(p, weights=w * y) + np.average(p, weights=w * (1 - y))) / 2
        kernel = np.exp(-0.5 * ((p - midpoint) / self.bandwidth) ** 2)
        return gradient + self.bce_weight * self.focus_weight * w * kernel * (p - y), curvature


DEFAULTS = {name: getattr(KSFocusedLoss(), name) for name in KSFocusedLoss.ranges}
OFF = DEFAULTS | dict(KSFocusedLoss.plain_bce)
POINTS = {
    "Defaults": DEFAULTS,
    "Without the focus term": DEFAULTS | {"focus_weight": 0},
    "ks_weight alone": OFF | {"ks_weight": DEFAULTS["ks_weight"]},
    "var_weight alone": OFF | {"var_weight": DEFAULTS["var_weight"]},
    "Focus alone": OFF | {"focus_weight": DEFAULTS["focus_weight"]},
    "Focus alone, bandwidth 0.5": OFF | {"focus_weight": DEFAULTS["focus_weight"], "bandwidth": 0.5},
}
HELD = "Defaults, kernel held"


def main() -> None:
    args = parser(__doc__, data=True).parse_args()
    rows, effects = {}, []
    for name in PUBLIC_SETS:
        file, data = public_set(name, args.data)

        def swept(file=file, data=data, **options):
            request = resolve(file, {"data": data, "out": args.work / "why"} | options)
            return sweep_request(request, lambda progress: None, print)

        whole = swept()
        fixed = {key: value for key, value in DEFAULTS.items() if key != "focus_weight"}
        held = swept(loss=HeldKernelLoss(), ranges=fixed, name=f"{name}-held")
        rows[name] = {title: row_at(whole.table, point) for title, point in POINTS.items()}
        rows[name] |= {HELD: row_at(held.table, DEFAULTS), "BCE": whole.table.iloc[0]}
        effects.append({"Set": name} | {effect.name: effect.ranking for effect in whole.findings.effects})
        print(whole, flush=True)

    def column(metric: str) -> pd.DataFrame:
        return pd.DataFrame(
            {name: {title: row[metric] for title, row in own.items()} for name, own in rows.items()}
        ).T

    delta = column("delta_ks").drop(columns="BCE")
    changes = delta.map(signed) + np.where(column("delta_ks_high")[delta.columns] < 0, " ↓", "")
    changes += np.where(column("delta_ks_low")[delta.columns] > 0, " ↑", "")
    changes.loc["Mean ± standard error"] = delta.apply(mean_with_error)
    errors = pd.DataFrame(
        {"Raw": column("raw_calibration_error").mean(), "Calibrated": column("calibration_error").mean()}
    )
    publish(
        args.reports / "why.md",
        "Why the loss does not help",
        "python -m experiments.why --data DIR",
        "Each public set is swept on its development rows, with LightGBM at the shared settings. The table gives ΔKS "
        "against BCE, out of fold. An arrow marks a 95% interval that excludes 0.",
        changes.rename_axis("Set").reset_index(),
        "The focus term weights a row by how near it is to the midpoint between the classes. Its exact gradient also "
        "passes through that weight, so a row can lower its loss by leaving the midpoint, in either "
        "direction. The last "
        "column trains on `HeldKernelLoss` in experiments/why.py, which leaves that part of the gradient out.",
        "The mean calibration error over the sets, before and after the calibrator:",
        errors.map("{:.2%}".format).rename_axis("Point").reset_index(),
        "What each sweep says of the ranking along each whole range. `little` means within 0.01 of BCE, and `unknown` "
        "that the set is too small to tell.",
        pd.DataFrame(effects),
    )


def row_at(table: pd.DataFrame, point: dict[str, float]) -> pd.Series:
    return table[(table[list(point)] == pd.Series(point)).all(axis=1)].iloc[0]


if __name__ == "__main__":
    main()
