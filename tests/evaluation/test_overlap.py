import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from workbench.evaluation.overlap import overlap_with, sketch_of
from workbench.hashing import fingerprints, row_hashes

HASHES = [13377030052704824561, 12270250788550539463]


def loans(rng, rows, values=10**6):
    return fingerprints(rng.integers(values, size=(rows, 6)).astype(np.float32))


def test_the_hashes_never_change():
    rows = np.array([[1.5, np.nan], [0, -2]], np.float32)
    assert row_hashes(rows).tolist() == HASHES
    assert row_hashes(np.asfortranarray(-np.negative(rows))).tolist() == HASHES


@pytest.mark.parametrize(("trained", "old", "new"), [(700, 700, 100), (200, 200, 0), (50_000, 2000, 2000)])
def test_training_loans_are_found_in_any_order_and_beside_new_ones(trained, old, new):
    rng = np.random.default_rng(0)
    for _ in range(10):
        training = loans(rng, trained)
        file = rng.permutation(np.r_[training[:old], loans(rng, new)])
        overlap = overlap_with(sketch_of(training, None), file)
        assert overlap.is_good_part and overlap.low <= old / (old + new) + 1e-9 <= overlap.high + 2e-9


@pytest.mark.parametrize("values", [10**6, 5, 3, 2])
def test_new_loans_are_not_taken_for_old_ones_however_coarse_the_table(values):
    rng = np.random.default_rng(0)
    sketch = sketch_of(loans(rng, 3000, values), None)
    found = [overlap_with(sketch, loans(rng, rows, values)).is_good_part for rows in (30, 300, 3000) * 100]
    assert np.mean(found) <= 0.01


@pytest.mark.parametrize("rows_each", [1, 60])
def test_nobody_can_tell_whether_one_person_was_a_borrower(rows_each):
    rng = np.random.default_rng(0)
    people = loans(rng, 2000 * rows_each).reshape(2000, rows_each, -1)
    sketch = sketch_of(people[:1000].reshape(-1, 4), np.repeat(np.arange(1000), rows_each))
    found = [overlap_with(sketch, person) for person in people]
    assert roc_auc_score(np.arange(2000) < 1000, [overlap.share for overlap in found]) < 0.6


@pytest.mark.parametrize("share_of_rows", [1, 0.5])
def test_a_panels_rows_are_found_without_its_borrowers(share_of_rows):
    rng = np.random.default_rng(0)
    panel = loans(rng, 4000 * 12)
    sketch = sketch_of(panel, np.repeat(np.arange(4000), 12))
    overlap = overlap_with(sketch, panel[rng.random(len(panel)) < share_of_rows])
    assert overlap.is_good_part and overlap.low <= 1 <= overlap.high
    assert not overlap_with(sketch, loans(rng, len(panel))).is_good_part


def test_a_heap_of_equal_rows_hides_no_overlap():
    rng = np.random.default_rng(0)
    training, thin_files = loans(rng, 20_000), np.zeros((20_000, 4), np.float32)
    file = np.r_[training[:6000], loans(rng, 14_000), thin_files]
    overlap = overlap_with(sketch_of(np.r_[training, thin_files], None), file)
    assert overlap.share == pytest.approx(0.3, abs=0.1)
