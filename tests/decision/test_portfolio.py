from dataclasses import replace

import numpy as np
import pytest

from workbench.decision.economics import Economics
from workbench.evaluation.sample import Sample


def held_out(finished):
    return finished.scores.query("arm == @finished.recommended")


def test_the_cutoff_is_one_pd_everywhere(finished):
    rows, cutoff = held_out(finished), finished.summary["cutoff"]
    assert finished.model.cutoff == cutoff and f"{cutoff:.2%}" in finished.report.read_text("utf-8")
    above = (rows.pd > cutoff).groupby(rows.y).mean()
    assert finished.arms.ks_at_cutoff[finished.recommended] == pytest.approx(above[1] - above[0])


def test_segments_have_their_approval_rate_and_observed_over_expected(finished):
    by_segment = held_out(finished).groupby("segment")
    slices = finished.findings.slices()["segment"]
    assert len(slices) == 2
    for one in slices:
        rows = by_segment.get_group(one.name)
        assert one.approval_rate == pytest.approx((rows.pd <= finished.model.cutoff).mean())
        assert one.observed_over_expected == pytest.approx(rows.y.sum() / rows.pd.sum())


def test_grades_and_approvals_give_their_pd_boundaries(finished):
    rows = held_out(finished)
    for grade in finished.findings.bands(finished.recommended)[1:]:
        assert grade.bad == rows.y[rows.pd.between(grade.lowest_pd, grade.highest_pd, "right")].sum()
    for by_arm in finished.findings.approvals().values():
        policy = by_arm[finished.recommended]
        assert policy.bad_rate == pytest.approx(rows.y[rows.pd <= policy.highest_pd].mean(), abs=0.003)


def test_the_profit_cutoff_is_chosen_without_the_held_out_outcomes(finished):
    evaluation, rows = finished.findings.evaluation, held_out(finished)
    settings = evaluation.manifest.settings.model_copy(update={"loss_on_bad": 4.0, "margin_on_good": 1.0})
    evaluation = replace(evaluation, manifest=evaluation.manifest.model_copy(update={"settings": settings}))
    found = Economics(evaluation).profit_curve(finished.recommended)
    assert found.shipped.highest_pd == pytest.approx(found.break_even_pd, abs=0.08)
    assert found.shipped.profit == pytest.approx(
        (np.where(rows.y, -4, 1) * (rows.pd <= found.shipped.highest_pd)).mean()
    )
    assert found.curve[-1].profit == pytest.approx(1 - 5 * rows.y.mean())
    flipped = replace(evaluation, rows=replace(evaluation.rows, sample=Sample(y=~evaluation.sample.y)))
    assert (
        Economics(flipped).profit_curve(finished.recommended).shipped.highest_pd == found.shipped.highest_pd
    )
