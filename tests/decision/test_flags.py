import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from ..support import findings_of, loans

RNG = np.random.default_rng(0)
BOOK = loans(8000, keep=["vintage"]).drop(columns="loan_id")
LATE, NOISE = BOOK.vintage >= "2020-10", RNG.normal(size=8000)
AMOUNT = RNG.lognormal(9, 0.7, 8000)
LINEAR = pd.DataFrame(RNG.normal(size=(8000, 6))).add_prefix("x").assign(vintage=BOOK.vintage)
LINEAR["bad"] = RNG.random(8000) < expit(-1.5 + 0.5 * LINEAR.filter(like="x").sum(axis=1))


def flags(frame, **settings):
    return {flag.kind: flag for flag in findings_of(frame, time="vintage", **settings).summary.flags}


def test_a_few_borrowers_with_many_rows_each_are_not_taken_for_a_shift_or_a_leak():
    panel = loans(160).drop(columns="loan_id").assign(customer=range(160)).loc[np.repeat(range(160), 12)]
    found = findings_of(panel, group="customer").summary.flags
    assert {flag.kind for flag in found} <= {"overfit"}


def test_a_clean_book_raises_no_flag_about_its_data():
    assert not flags(BOOK)


@pytest.mark.parametrize(
    ("frame", "settings", "kind", "column"),
    [
        (BOOK.assign(hint=2.2 * BOOK.bad + NOISE), {}, "leak", "hint"),
        (
            BOOK.assign(amount=AMOUNT, repaid=AMOUNT * np.exp(0.15 * NOISE - 0.6 * BOOK.bad)),
            {},
            "leak",
            "repaid",
        ),
        (
            BOOK.assign(day=BOOK.vintage.dt.month * 30 + RNG.integers(30, size=8000) + 43_800),
            {},
            "time_proxy",
            "day",
        ),
        (BOOK.assign(x7=BOOK.x7 + 15 * LATE), {}, "shift", "x7"),
        (BOOK.assign(bad=BOOK.bad.mask(LATE & (NOISE > 0), 0)), {}, "bad_rate", None),
        (BOOK.assign(bad=BOOK.bad.mask(LATE & (NOISE > 0), 0)), {}, "calibration", None),
        (BOOK, {"boosting": {"num_leaves": 128, "patience": 0, "max_rounds": 60}}, "overfit", None),
        (
            LINEAR.assign(bureau=LINEAR.filter(like="x").sum(axis=1)),
            {"incumbent": "bureau"},
            "incumbent",
            "bureau",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_planted_fault_is_caught(frame, settings, kind, column):
    flag = flags(frame, **settings)[kind]
    assert column is None or column in flag.columns


def test_the_review_marks_a_bend_and_gives_each_features_figures():
    review = findings_of(BOOK.drop(columns="vintage")).review
    first, bent = review.features[0], next(one for one in review.features if one.name == "x4")
    assert first.name == BOOK.columns[0] and not any(one.reverses for one in first.curve)
    assert any(one.reverses for one in bent.curve) and bent.curve[-1].label == "(blank)"
    shares = pd.crosstab(pd.qcut(BOOK[first.name], 10), BOOK.bad, normalize="columns")
    assert first.information_value == pytest.approx(
        ((shares[1] - shares[0]) * np.log(shares[1] / shares[0])).sum(), rel=0.03
    )
    assert [one.observed for one in first.curve] == pytest.approx(
        [one.predicted for one in first.curve], abs=0.05
    )


def test_a_weighted_sample_has_the_bad_rate_of_its_portfolio():
    frame = loans(9000, bad_rate=0.1)
    sampled = frame[:6000].query("bad == 1 or index % 5 == 0").assign(w=lambda rows: 5 - 4 * rows.bad)
    assert "bad_rate" not in {
        flag.kind for flag in findings_of(sampled, weight="w", test=frame[6000:]).summary.flags
    }
