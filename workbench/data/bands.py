"""Numbers as a few bands with round edges, for reporting by group."""

import math

import numpy as np

from ..arrays import Array
from ..scoring.card import Bands
from ..scoring.features import Feature, code_name, code_numbers, is_code

MOST_VALUES_UNBANDED = 12
_BANDS, _LEEWAY = 5, 0.07


def bands_for(feature: Feature, column: Array) -> Bands:
    """Bands of about a fifth of an encoded column's rows each."""
    amounts = column[~np.isnan(column) & ~is_code(column)]
    shares = np.arange(1, _BANDS) / _BANDS
    lows, highs = (np.quantile(amounts, shares + side, method="lower") for side in (-_LEEWAY, _LEEWAY))
    windows = [
        (low, high) if low < high else (low, amounts[amounts > low].min(initial=np.inf))
        for low, high in zip(lows, highs, strict=True)
    ]
    edges = sorted({roundest(low, high) for low, high in windows if high < np.inf})
    edges = edges or [float(str(amounts.max()))]  # Nearly all the rows have the highest value.
    return Bands(edges, feature.codes, feature.missing)


def banded(bands: Bands, column: Array) -> Array:
    """Each encoded number's band. A special code keeps its name, and a blank is ""."""
    texts = [code_name(edge) for edge in bands.edges]
    names = [
        f"below {texts[0]}",
        *map("{} to below {}".format, texts, texts[1:]),
        f"{texts[-1]} and over",
        "",
    ]
    place = np.where(
        np.isnan(column), len(names) - 1, np.array(bands.edges, np.float32).searchsorted(column, "right")
    )
    place = np.where(is_code(column), len(names) - 1 + code_numbers(column), place)
    return np.array([*names, *(f"code {code_name(code)}" for code in bands.codes)], object)[place]


def roundest(low: np.float32, high: np.float32) -> float:
    """The number with the fewest digits that is above `low` and at most `high`, once it is rounded as they are."""
    middle = (float(low) + float(high)) / 2
    for power in range(math.ceil(math.log10(max(abs(low), abs(high)))) - 1, -47, -1):
        for unit in (10, 5, 1):
            nearest = round(middle / (unit * 10.0**power))
            for multiple in (nearest, nearest + 1):
                if low < np.float32(edge := float(f"{multiple * unit}e{power}")) <= high:
                    return edge
    return float(high)
