import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from workbench import WorkbenchError
from workbench.config.settings import Reading
from workbench.data.load import load_dataset

from ..support import findings_of, loans

BOOK = loans(1500).drop(columns="loan_id")


def read(frame, test=None, **settings):
    return load_dataset(frame, Reading.of(target="bad", **settings), test)


def panel(borrowers=200, months=8, **columns):
    """Fixed facts and outcomes, and one balance that moves."""
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(borrowers), months))
    frame = loans(borrowers).drop(columns="loan_id").iloc[who].reset_index(drop=True)
    return frame.assign(
        balance=rng.normal(size=len(who)), **{name: make(who) for name, make in columns.items()}
    ), who


def same_partition(one, other):
    return np.array_equal(pd.factorize(one)[0], pd.factorize(other)[0])


def test_a_table_written_twice_gives_about_the_ks_of_the_single_one():
    once, twice = (findings_of(frame) for frame in (BOOK, pd.concat([BOOK, BOOK])))
    assert twice.summary.arms["bce"]["ks"] == pytest.approx(once.summary.arms["bce"]["ks"], abs=0.04)
    widths = [one.summary.arms["bce"]["ks_high"] - one.summary.arms["bce"]["ks"] for one in (once, twice)]
    assert (
        widths[1] == pytest.approx(widths[0], rel=0.1) and "1,500 copied rows" in twice.manifest.data.notes[0]
    )


def test_oversampled_bad_rows_stay_with_their_originals():
    rows = np.r_[np.arange(1500), np.flatnonzero(BOOK.bad), 7]
    assert same_partition(read(BOOK.iloc[rows]).group, rows)


@pytest.mark.parametrize("redundant", [False, True])
def test_rows_that_merely_coincide_are_left_alone(redundant):
    rng = np.random.default_rng(0)
    coarse = pd.DataFrame(rng.integers(5, size=(4000, 3))).add_prefix("band")
    frame = pd.concat([coarse, *[pd.get_dummies(coarse.astype(str))] * 2 * redundant], axis=1)
    frame = frame.set_axis([f"f{n}" for n in range(frame.shape[1])], axis=1).assign(
        bad=rng.random(4000) < expit(coarse.band0 - 3)
    )
    assert read(frame).group is None
    assert np.bincount(read(pd.concat([frame, frame])).group).tolist() == [2] * 4000


@pytest.mark.parametrize(
    ("name", "make", "settings"),
    [
        ("customer_id", lambda who: 7001 + 13 * who, {}),
        ("customer_id", lambda who: 7001 + 13 * who, {"drop": "customer_id"}),
        ("Borrower", lambda who: who, {}),
        ("E-mail", lambda who: [f"p{n}@example.org" for n in who], {}),
        ("crm_id", lambda who: [f"K{n}" for n in who], {}),
    ],
)
def test_a_borrowers_rows_are_kept_together_with_no_option(name, make, settings):
    frame, _ = panel(**{name: make})
    dataset = read(frame, **settings)
    assert dataset.fingerprint == read(frame, group=name).fingerprint and repr(name) in dataset.notes[0]


def test_fixed_facts_pick_out_a_borrower_when_no_column_does():
    frame, who = panel()
    group = pd.Series(read(frame).group)
    assert group.groupby(who).nunique().max() == 1 and group.nunique() > 190


def test_a_strong_feature_with_repeated_values_is_no_borrower():
    rng = np.random.default_rng(0)
    score = rng.integers(300, 850, 6000)
    frame = pd.DataFrame(
        {
            "score": score,
            "zip": rng.integers(400, size=6000),
            "bad": rng.random(6000) < expit((500 - score) / 70),
        }
    )
    assert read(frame).group is None


def test_identifiers_that_link_everything_stop_the_run():
    frame, _ = panel(customer_id=lambda who: who, account_no=lambda who: np.roll(who, 1))
    with pytest.raises(WorkbenchError, match="Say which column is the borrower with --group"):
        read(frame)


def test_a_borrower_in_both_files_is_found_but_restarted_row_numbers_are_not():
    first, second = BOOK[:1000], BOOK[1000:]
    assert read(first.assign(id=range(1000)), second.assign(id=range(500))).group is None
    shared = read(
        first.assign(client=[f"c{n}" for n in range(1000)]),
        second.assign(client=[f"c{n}" for n in range(900, 1400)]),
    )
    assert shared.group.max() + 1 == 1400


@pytest.mark.parametrize("clue", ["a fixed score", "one row a month"])
def test_names_are_found_where_outcomes_change_and_no_header_helps(clue):
    frame, who = panel(holder=lambda who: [f"Person {n}" for n in who])
    frame = frame[["holder", "balance", "x5"]].assign(bad=np.random.default_rng(1).random(len(who)) < 0.1)
    if clue == "one row a month":
        months = pd.Series(who).groupby(who).cumcount() + 1
        frame = frame.drop(columns="x5").assign(month=months.map("2024-{:02}".format))
    dataset = read(frame)
    assert same_partition(dataset.group, who) and dataset.dropped["holder"] == "identifies the borrower"


def test_one_borrowers_label_does_not_ship_though_no_borrower_is_found():
    extra = BOOK.iloc[[0] * 8].assign(x5=range(8), x6=range(8), c1="Tiny Ltd")
    dataset = read(pd.concat([BOOK, extra]), segment="c1")
    (feature,) = (one for one in dataset.features_learnt_on(np.arange(1508)) if one.name == "c1")
    assert (
        dataset.group is None
        and feature.levels == list("ABCDEF")
        and "Tiny Ltd" not in dataset.slices["segment"]
    )


def test_a_header_alone_makes_no_borrower_and_no_identifier():
    rng = np.random.default_rng(0)
    frame = BOOK.assign(
        loan_number=rng.geometric(0.2, 1500),
        branch_id=rng.integers(30, size=1500),
        exposure=rng.choice(9 * 10**7, 1500, replace=False) + 10**7,
        systemloan=np.r_[rng.choice(12_000, 1499, replace=False), 0] + 500_000,
    )
    frame.loc[1499, "systemloan"] = frame.systemloan[0]
    dataset = read(frame)
    assert dataset.group is None and dataset.dropped == {"systemloan": "identifier"}


def test_a_label_is_kept_only_if_enough_borrowers_share_it():
    frame, _ = panel(
        who=lambda who: who, employer=lambda who: np.where(who < 4, "Tiny Ltd", np.where(who % 2, "A", "B"))
    )
    dataset = read(frame, group="who")
    assert dataset.features_learnt_on(np.arange(len(frame)))[-1].levels == ["A", "B"]


@pytest.mark.parametrize(
    "leak",
    [
        lambda hit, noise: np.where(hit, 50 + 10 * noise, 0),
        lambda hit, noise: np.where(hit, -8 + noise, noise),
        lambda hit, noise: np.where(hit, np.nan, noise),
        lambda hit, noise: np.where(hit, 5 + noise / 10, np.where(noise > 0, noise + 10, noise)),
        lambda hit, noise: np.where(hit, "in collection", np.where(noise > 0, "a", "b")),
    ],
)
def test_values_that_only_bad_rows_have_stop_the_run(leak):
    rng = np.random.default_rng(0)
    frame = BOOK.assign(recovered=leak((BOOK.bad == 1) & (rng.random(1500) < 0.2), rng.normal(size=1500)))
    with pytest.raises(
        WorkbenchError, match=r"'recovered' has values that only bad rows have.*--drop.*--keep"
    ):
        read(frame)
    assert read(frame, keep="recovered").features[-1].name == "recovered"


@pytest.mark.parametrize("kind", ["label", "range", "good code"])
def test_one_exception_hides_no_leak_and_good_rows_can_leak_too(kind):
    rng = np.random.default_rng(0)
    hit = ((BOOK.bad == (kind != "good code")) & (rng.random(1500) < 0.4)).to_numpy(copy=True)
    hit[BOOK.bad.argmin()] = True
    leak = {
        "label": np.where(hit, "Collections", "open"),
        "range": np.where(hit, rng.uniform(5, 9, 1500), rng.random(1500)),
        "good code": np.where(hit, 99_999_999, rng.integers(9000, size=1500)),
    }[kind]
    with pytest.raises(WorkbenchError, match=f"only {'good' if kind == 'good code' else 'bad'} rows have"):
        read(BOOK.assign(leak=leak))


def test_class_weights_are_offered_as_weights():
    with pytest.raises(WorkbenchError, match="give --weight w"):
        read(BOOK.assign(w=np.where(BOOK.bad, 1, 4.75)))


@pytest.mark.parametrize("seed", range(5))
def test_a_strong_honest_feature_does_not(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=3000)
    assert read(pd.DataFrame({"x": x, "bad": rng.random(3000) < expit(3 * x)})).ks_alone["x"] > 0.6
