import optuna
import pytest
from sklearn.metrics import log_loss

from workbench import WorkbenchError, tracked_objective
from workbench.plots.run_plots import FILES

from ..tracking.test_tracking import plots_of, runs_in


def test_the_objective_serves_a_users_own_study(table, tmp_path):
    objective = tracked_objective(table, target="bad", name="mine", out=tmp_path)
    pruner = optuna.pruners.PercentilePruner(10, n_startup_trials=1)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0), pruner=pruner)
    study.optimize(objective, n_trials=5)
    client, runs = runs_in(tmp_path, "mine")
    logged = {int(one.data.tags["trial"]): one for one in runs if one.data.tags["kind"] == "trial"}
    assert {trial.state.name for trial in study.trials} == {"COMPLETE", "PRUNED"}
    assert logged[study.best_trial.number].data.metrics["val_auc"] == pytest.approx(study.best_value)
    for trial in study.trials:
        assert ("val_ks" in logged[trial.number].data.metrics) == (trial.state.name == "COMPLETE")
        assert logged[trial.number].data.tags["state"] == trial.state.name.lower()
        assert plots_of(client, logged[trial.number]) == sorted(FILES)

    assert study.metric_names == ["val_auc"] and all(trial.intermediate_values for trial in study.trials)

    both = optuna.create_study(directions=["maximize", "minimize"])
    both.optimize(objective, n_trials=2, n_jobs=2)
    assert len(runs_in(tmp_path, "mine")[1]) == 8 and len(both.best_trials[0].values) == 2
    with pytest.raises(WorkbenchError, match="maximize"):
        optuna.create_study().optimize(objective, n_trials=1)


def test_a_users_study_gets_a_verdict_on_rows_that_it_never_saw(table, tmp_path):
    settings = {"target": "bad", "name": "mine", "out": tmp_path, "boosting": {"max_rounds": 60}}
    objective, study = tracked_objective(table, **settings), optuna.create_study(direction="maximize")
    with pytest.raises(WorkbenchError, match="no complete trial"):
        objective.verdict(study)
    study.optimize(objective, n_trials=4)
    results = objective.verdict(study, jobs=1)
    assert results.best_params == study.best_params and len(results.scores.query("arm == 'ks_tuned'")) == 500
    assert results.trials.groupby("arm").size().to_dict() == {"bce_tuned": 4, "ks_tuned": 4}
    assert results.findings.evaluation.final("ks_tuned").score == pytest.approx(study.best_value)
    assert "your own study" in results.report.read_text("utf-8")
    kinds = [one.data.tags["kind"] for one in runs_in(tmp_path, "mine")[1]]
    assert [kinds.count(kind) for kind in ("parent", "trial", "arm")] == [1, 8, 5]

    study.optimize(objective, n_trials=1)
    assert objective.verdict(study, jobs=1).summary["evaluations"] == 2
    other = optuna.create_study(direction="maximize")
    other.optimize(objective, n_trials=1)
    with pytest.raises(WorkbenchError, match="another study"):
        objective.verdict(other, jobs=1)
    with pytest.raises(WorkbenchError, match="may have seen the held-out rows"):
        tracked_objective(table, **settings, seed=1).verdict(study)


def test_each_try_is_drawn_and_tracked_and_knows_nothing_of_the_held_out_rows(table, tmp_path):
    flipped = table[1500:].assign(bad=lambda rows: 1 - rows.bad)
    objective, other = (
        tracked_objective(table[:1500], target="bad", test=test, out=tmp_path / str(n))
        for n, test in enumerate((table[1500:], flipped))
    )
    attempt = objective.evaluate(ks_weight=1.5)
    assert attempt.params["ks_weight"] == 1.5 and attempt._repr_png_().startswith(b"\x89PNG")
    assert attempt.table.equals(other.evaluate(ks_weight=1.5).table) and list(attempt.table.index) == [
        "bce",
        "this try",
    ]
    scores = attempt.scores
    assert scores.y.tolist() == table.bad[:1500].tolist()
    assert log_loss(scores.y, scores.pd) == pytest.approx(attempt.metrics["val_log_loss"])
    controls, caption, image = objective.explore().children
    assert [slider.description for slider in controls.children] == [
        "ks_weight",
        "var_weight",
        "focus_weight",
        "bandwidth",
    ]
    before, controls.children[2].value = image.value, 4.0
    assert image.value != before and "focus_weight = 4" in caption.value
    client, runs = runs_in(tmp_path / "0", "study")
    tries = sorted((one for one in runs if " try " in one.info.run_name), key=lambda one: one.info.run_name)
    assert [one.data.params["focus_weight"] for one in tries] == ["2", "2", "4"] and plots_of(
        client, tries[2]
    ) == sorted(FILES)
    controls.children[0].min, controls.children[0].value = -1, -1
    assert image.layout.visibility == "hidden" and "No plot for ks_weight = -1" in caption.value
    with pytest.raises(WorkbenchError, match="Did you mean 'ks_weight'"):
        objective.evaluate(ks_wieght=1)


def test_after_interrupts_and_restarts_mlflow_agrees_with_the_study(table, tmp_path):
    class Interrupting(optuna.pruners.BasePruner):
        def prune(self, study, trial):
            if trial.number == 1:
                raise KeyboardInterrupt
            return False

    def opened():
        storage = f"sqlite:///{tmp_path}/mine.db"
        study = optuna.create_study(
            storage=storage, study_name="s", direction="maximize", pruner=Interrupting(), load_if_exists=True
        )
        return tracked_objective(table, target="bad", out=tmp_path, boosting={"max_rounds": 60}), study

    def interrupted_after_logging(trial):
        objective(trial)
        raise KeyboardInterrupt

    objective, study = opened()
    for function in (objective, interrupted_after_logging):
        with pytest.raises(KeyboardInterrupt):
            study.optimize(function, n_trials=2)
    objective, study = opened()
    study.optimize(objective, n_trials=2)
    for _ in ("before the verdict", "after it"):
        runs = runs_in(tmp_path, "study")[1]
        own = [
            one.data.tags
            for one in runs
            if (one.data.tags["kind"], one.data.tags["arm"]) == ("trial", "ks_tuned")
        ]
        assert [one.data.tags["kind"] for one in runs].count("parent") == 1
        states = [tags["state"] for tags in sorted(own, key=lambda tags: tags["trial"])]
        assert states == ["complete", "failed", "failed", "complete", "complete"]
        assert [int(tags["trial"]) for tags in own if tags.get("winner") == "true"] == [
            study.best_trial.number
        ]
        objective.verdict(study, jobs=1)


def test_the_verdict_is_on_optunas_best_feasible_trial_under_its_own_number(table, tmp_path):
    settings = {"target": "bad", "name": "mine", "out": tmp_path, "boosting": {"max_rounds": 40}}
    objective = tracked_objective(table, **settings, repeats=2)
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.NopPruner())

    def constrained(trial):
        value = objective(trial)
        trial.set_constraint("focus", 4 - trial.params["focus_weight"])
        return value

    study.ask()  # A killed kernel leaves its trial running.
    study.enqueue_trial({"focus_weight": 0.0, "ks_weight": 0.5})
    study.optimize(constrained, n_trials=1)
    with pytest.raises(WorkbenchError, match="keeps the study's constraints"):
        objective.verdict(study)
    for focus in (4.5, 4.9):
        study.enqueue_trial({"focus_weight": focus, "bandwidth": 0.05})
    study.optimize(constrained, n_trials=2)
    for settle in (lambda: None, objective.flush):
        settle()
        winners = [
            one.info.run_name for one in runs_in(tmp_path, "mine")[1] if "(winner)" in one.info.run_name
        ]
        assert winners == [f"ks trial {study.best_trial.number} (winner)"] or (
            not winners and settle != objective.flush
        )
    with pytest.raises(WorkbenchError, match="other data or settings"):
        tracked_objective(table, **settings, metric="capture@0.1")(study.ask())
    results = objective.verdict(study, jobs=1)
    assert results.study.best_trial.number == study.best_trial.number
    assert study.best_value < study.trials[1].value and results.best_params == study.best_params
    assert results.trials.query("arm == 'ks_tuned'").number.tolist() == [1, 2, 3]
    assert results.findings.evaluation.final("ks_tuned", "repeat-2/holdout").params == study.best_params
    names = {one.info.run_name for one in runs_in(tmp_path, "mine")[1]}
    assert {f"ks trial {study.best_trial.number} (winner)", "ks trial 1 (outside a constraint)"} <= names
