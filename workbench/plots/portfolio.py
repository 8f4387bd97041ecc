"""Features' risk curves, profit, and drift."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..decision.economics import Profit
from ..store.review import FeatureFacts
from .style import BCE, INK, PROXY, Plot, drawable, label, panels, share_axis


def risk_curves(features: Sequence[FeatureFacts]) -> Plot:
    """Observed and predicted bad rates by each feature's bins. A ring marks a bin that goes against the trend."""
    figure, axes = panels(len(features), 3, size=(2.5, 1.35), left=0.6, below=0.68)
    for number, (ax, feature) in enumerate(zip(axes, features, strict=True), 1):
        observed, predicted, against = (
            np.array([(b.observed, b.predicted, b.reverses) for b in feature.curve]).reshape(-1, 3).T
        )
        places = np.arange(len(observed))
        joined = sum(one.in_trend for one in feature.curve)
        ax.plot(places[:joined], predicted[:joined], color=BCE, linewidth=1.5)
        ax.plot(places, predicted, "_", color=BCE, markersize=9, markeredgewidth=1.5, label="predicted")
        ax.plot(places, observed, "o", color=INK, markersize=3.5, label="observed")
        ax.plot(
            places[against > 0],
            observed[against > 0],
            "o",
            color=PROXY,
            markerfacecolor="none",
            markersize=10,
        )
        labels = [drawable(one.label, f"bin {at}", 11) for at, one in enumerate(feature.curve, 1)]
        step = 2 if joined > 6 else 1
        shown = np.r_[places[:joined][::-step][::-1], places[joined:]]
        ax.set_xticks(
            shown,
            [labels[at] for at in shown],
            rotation=40,
            ha="right",
            rotation_mode="anchor",
            parse_math=False,
        )
        ax.yaxis.set_major_locator(MaxNLocator(3))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.tick_params(labelsize=8)
        ax.set_xlim(-0.6, len(places) - 0.4)
        ax.set_ylim(0, 1.12 * max([0.001, *observed, *predicted]))
        label(ax, title=drawable(feature.name, f"feature {number}", 30))
    axes[0].legend(frameon=False, fontsize=8)
    return figure


def profit_curve(profit: Profit) -> Plot:
    """Profit by approval rate, with the cut-off that the model ships with."""
    figure, (ax,) = panels(size=(5.4, 2.5), left=1.0, above=0.15)
    ax.plot(*np.array([(0, 0), *((one.approval_rate, one.profit) for one in profit.curve)]).T, color=BCE)
    shipped = profit.shipped.approval_rate, profit.shipped.profit
    ax.plot(*shipped, "o", color=PROXY)
    side = "right" if shipped[0] > 0.5 else "left"
    ax.annotate("the model's cut-off", shipped, (0, -16), textcoords="offset points", ha=side, color=PROXY)
    ax.axhline(0, color=INK, linewidth=0.8)
    share_axis(ax, "x")
    label(ax, "Approval rate", "Profit an application, held out", y_at=0.75)
    return figure


def score_drift(shares: Sequence[tuple[float, float, float]]) -> Plot:
    """The share of rows in each tenth of the development scores, then and now."""
    highest, then, now = np.array(shares).T
    figure, (ax,) = panels(size=(7.0, 2.2), above=0.15, right=1.5)
    places = np.arange(len(shares))
    ax.bar(places - 0.2, then, 0.4, color="#bbbbbb", label="development")
    ax.bar(places + 0.2, now, 0.4, color=BCE, label="these loans")
    ax.set_xticks(places, [f"{pd:.1%}" for pd in highest], fontsize=9)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    label(ax, "PD up to", "Share of the rows", y_at=0.6)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure
