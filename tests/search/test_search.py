from dataclasses import dataclass

import numpy as np
import pytest

from workbench import KSFocusedLoss
from workbench.experiment.in_memory import evaluate
from workbench.experiment.prepare import prepare
from workbench.report.single import write_report
from workbench.search.pruning import CatchUpPruner
from workbench.search.search import Search
from workbench.search.studies import importances
from workbench.store.records import Record

from ..support import BOOSTERS, HOLDOUT, findings_of, only


@dataclass(frozen=True)
class Brittle(KSFocusedLoss):
    def boosting_terms(self, y, margin, w):
        gradient, curvature = super().boosting_terms(y, margin, w)
        return gradient * (np.nan if self.ks_weight > 2 else 0 if self.var_weight > 0.6 else 1), curvature


def search_of(table, **settings):
    workspace = prepare(table, **HOLDOUT | settings)
    return Search("s", "ks_tuned", workspace.arm("ks_tuned").space, workspace.experiment, False, False)


def finish(job, score, state="complete"):
    return Record(
        **dict(job), state=state, started=0, finished=1, score=score, metrics={"rounds": 10 * job.number}
    )


@pytest.mark.parametrize("booster", BOOSTERS)
def test_a_broken_trial_fails_with_its_reason_and_the_study_goes_on(table, booster):
    workspace = prepare(table, loss=Brittle(), **HOLDOUT | {"trials": 14}, booster=booster)
    trials = evaluate(only(workspace, "Brittle_tuned")).select("trial")
    reasons = {trial.reason.split()[4] for trial in trials if trial.state == "failed"}
    assert len(trials) == 14 and reasons == {"non-finite", "a"}
    for trial in trials:
        broken = trial.params["ks_weight"] > 2 or trial.params["var_weight"] > 0.6
        assert (trial.state == "failed") == broken


def test_the_first_trials_are_the_defaults_and_plain_bce_and_the_rest_keep_to_the_ranges(table):
    ranges = {"ks_weight": [1.5, 2], "var_weight": 0.2}
    evaluation = evaluate(prepare(table, **HOLDOUT | {"trials": 12}, ranges=ranges))
    default, plain, *rest = evaluation.select("trial", "ks_tuned")
    assert default.params == {"ks_weight": 1, "var_weight": 0.1, "focus_weight": 2, "bandwidth": 0.1}
    assert plain.score == evaluation.select("trial", "bce_tuned")[0].score == evaluation.final("bce").score
    for record in (*rest, evaluation.final("ks_tuned")):
        assert 1.5 <= record.params["ks_weight"] <= 2 and record.params["var_weight"] == 0.2


@pytest.mark.parametrize(("ranges", "winner"), [({}, 0), ({"ks_weight": [2, 3]}, 2)])
def test_neither_plain_bce_nor_a_point_outside_the_ranges_can_win(table, ranges, winner):
    search = search_of(table, trials=1 if ranges else 3, ranges=ranges)
    for score in (0.8, 0.9, 0.7):
        assert search.next_number() is not None
        search.tell(finish(search.ask().job, score))
    assert search.finished and search.winner().number == winner


def test_fixed_weights_are_trained_once_and_tested(table):
    weights = {"ks_weight": 0.5, "var_weight": 0.2, "focus_weight": 0.0, "bandwidth": 0.3}
    findings = findings_of(table, ranges=weights, holdout=0.25, trials=3)
    assert [trial.params for trial in findings.evaluation.select("trial", "ks_tuned")] == [weights]
    assert findings.summary.best_params == weights and len(findings.trials("bce_tuned")) == 3


@pytest.mark.parametrize("seed", range(3))
def test_proposals_do_not_depend_on_the_order_of_finishing(table, seed):
    def proposals(rng):
        search, running, asked = search_of(table, trials=20), [], {}
        while not search.finished:
            while (rng or not running) and search.next_number() is not None:
                proposal = search.ask()
                running.append(proposal.job)
                asked[proposal.job.number] = proposal
            job = running.pop(rng.integers(len(running)) if rng else 0)
            search.tell(finish(job, -abs(job.params["ks_weight"] - 2)))
        return asked

    assert proposals(np.random.default_rng(seed)) == proposals(None)


def test_the_early_trials_cover_each_range_and_owe_nothing_to_the_seed(table):
    def early(seed):
        search = search_of(table, trials=10, window=10, seed=seed)
        for _ in range(10):
            search.next_number()
            search.tell(finish(search.ask().job, 0.7))
        return [record.params for record in search.records.values()][2:]

    assert early(0) == early(1)
    for name, top in (("ks_weight", 3), ("var_weight", 1), ("focus_weight", 5)):
        assert {int(4 * point[name] / top) for point in early(0)} == {0, 1, 2, 3}


def test_pruning_spares_a_slow_learner_and_stops_a_plateau():
    pruner = CatchUpPruner(bar=0.785, pace={20: 0.77, 40: 0.78, 60: 0.785}, warm_up=40)
    assert not pruner({10: 0.6, 20: 0.6, 30: 0.6})
    assert not pruner({10: 0.66, 20: 0.7, 30: 0.73, 40: 0.76})
    assert pruner({10: 0.76, 20: 0.77, 30: 0.772, 40: 0.771})


def test_pruning_spares_a_trial_that_is_ahead_of_where_the_best_one_was():
    pruner = CatchUpPruner(bar=0.776, pace={10: 0.755, 20: 0.762, 30: 0.767, 80: 0.776}, warm_up=20)
    history = {10: 0.767, 20: 0.77, 30: 0.771}
    assert not pruner(history) and pruner(history | {80: 0.772})


def test_the_pruning_bar_is_the_best_trial_that_could_win(table):
    search = search_of(table, trials=9, window=1)
    for score, state in ((0.7, "complete"), (0.95, "complete"), (0.9, "pruned"), (0.8, "complete")):
        search.next_number()
        search.tell(finish(search.ask().job, score, state))
    assert search.next_number() == 4 and search.ask().pruner.bar == 0.8


def test_importances_count_only_the_trials_that_ran_to_their_end(table):
    search = search_of(table, trials=10, window=10)
    for _ in range(10):
        search.next_number()
        job = search.ask().job
        search.tell(finish(job, job.params["var_weight"] + job.number / 1000))
    records = list(search.records.values())
    pruned = [record.model_copy(update={"state": "pruned", "score": 9.0}) for record in records]
    assert (
        importances(records, search.space.ranges, False)
        == importances(records + pruned, search.space.ranges, False)
        != {}
    )
    assert importances(records[:2] + pruned, search.space.ranges, False) == {}


def test_pareto_and_joint_studies(table, tmp_path):
    findings = findings_of(table, holdout=0.25, trials=11, pareto=True, joint=True)
    write_report(findings, {}, tmp_path)
    assert (tmp_path / "figures" / "pareto.png").exists()
    assert findings.summary.baseline == "bce_tuned" and {"ks_weight", "num_leaves"} <= set(
        findings.summary.best_params
    )
    assert set(findings.trials().state) == {"complete"}
