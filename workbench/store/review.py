"""What a model makes of its features, in aggregates. It is stored, since the features are not."""

from .records import Stored

REVIEWS = "reviews"
"""The ledger's owner of the reviews, which it keeps by arm."""


class RiskBin(Stored):
    """The held-out rows in one bin of a feature."""

    label: str
    rows: int
    observed: float
    predicted: float
    woe: float | None = None
    reverses: bool = False
    """Whether its bad rate goes against the feature's trend, beyond chance."""
    in_trend: bool = True
    """Whether it holds amounts. Labels, blanks and special codes have no place in a trend."""


class FeatureFacts(Stored):
    """One feature."""

    name: str
    importance: float
    ks_alone: float
    information_value: float
    psi: float
    """From the development rows to the held-out ones."""
    curve: list[RiskBin]
    ordered: bool
    """Whether it is a number, so that its curve can be monotone."""
    ks_lost: float | None = None
    """How far held-out KS falls when every row gets its usual value. Measured for the first few."""


class Review(Stored):
    """An arm's features, the most important first, and what stands out among them."""

    ks: float
    """On the held-out rows that `ks_lost` was measured on."""
    features: list[FeatureFacts]
    shifts: dict[str, str]
    """How each feature that has shifted has moved, in words. The largest shift comes first."""
    time_proxies: dict[str, float]
    """For each feature that stands in for the time column, the share of its variation that time explains."""
