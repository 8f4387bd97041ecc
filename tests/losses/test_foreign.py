"""Losses in hscredit's form: plain objects with `gradient` and `hessian`."""

import numpy as np
import pytest

from workbench import WorkbenchError
from workbench.execution.processes import dumps
from workbench.experiment.prepare import prepare
from workbench.losses.registry import as_loss
from workbench.report.opening import headline

from ..support import findings_of, loans

Y, P = np.array([0, 1, 1, 0.0]), np.array([0.2, 0.3, 0.9, 0.6])


class CostLoss:
    def __init__(self, miss: float = 1.0, pairs: int = 10, name="cost_loss"):
        if miss < 0:
            raise ValueError("miss is negative")
        self.miss, self.pairs, self.name, self._extra = miss, pairs, name, miss - 1

    def gradient(self, y, p):
        return (1 + y * self._extra) * (p - y) / (p * (1 - p))

    def hessian(self, y, p):
        return (1 + y * self._extra) * (y / p**2 + (1 - y) / (1 - p) ** 2)


class TopLoss(CostLoss):
    def gradient(self, y, p):
        return super().gradient(y, p) * (1 + (p > np.median(p)))


class AmountLoss(CostLoss):
    def __init__(self, amounts):
        super().__init__()
        self.amounts_ = amounts

    def gradient(self, y, p):
        return super().gradient(y, p) * self.amounts_


def test_it_is_built_again_for_each_trial_and_takes_weights():
    arm = prepare(loans(), target="bad", loss=CostLoss(), ranges={"miss": (1, 8), "pairs": (2, 9)}).arms[-1]
    loss = arm.recipe({"miss": 3.0, "pairs": 4.4}).loss
    assert (arm.name, loss._built.pairs) == ("CostLoss_tuned", 4) and dumps(arm)
    np.testing.assert_allclose(loss.gradient(Y, P, [1, 2, 1, 3]), [1, 2, 1, 3] * CostLoss(3.0).gradient(Y, P))
    assert as_loss(CostLoss(name="mine")).name == "mine"


def test_a_loss_that_trains_as_bce_does_is_said_to():
    settings = {"holdout": 0.25, "loss": CostLoss(), "trials": 2}
    same = findings_of(loans(), ranges={"pairs": (2, 9)}, **settings).summary
    assert same.verdict == "no_gain" and "CostLoss gives the same model" in headline(same)
    assert findings_of(loans(), ranges={"miss": (2, 8)}, **settings).summary.same_as_bce == [
        "CostLoss_default"
    ]


@pytest.mark.parametrize(
    ("loss", "settings", "words"),
    [
        (AmountLoss(np.ones(2000)), {}, "needs a value for each row"),
        (CostLoss(), {}, "`ranges` for any of 'miss', 'pairs'"),
        (CostLoss(), {"ranges": {"miss": (-1, 2)}}, "miss is negative"),
        (CostLoss, {}, "an object with gradient"),
        (TopLoss(), {"ranges": {"miss": 2}, "weight": "w"}, "cannot train on weighted rows"),
    ],
)
def test_what_cannot_be_trained_is_refused_with_the_cause(loss, settings, words):
    with pytest.raises(WorkbenchError, match=words):
        prepare(loans().assign(w=lambda rows: 1 + rows.index % 3), target="bad", loss=loss, **settings)
