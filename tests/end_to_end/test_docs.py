"""The Python blocks in docs/, run as they are written, and the links between the pages."""

import re
import sys
from contextlib import chdir
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace

import lightgbm as lgb
import mlflow
import numpy as np
import pytest
import xgboost as xgb
from scipy.special import expit

import workbench
from workbench import KSFocusedLoss, WorkbenchError, ks_statistic, load_model, simulate_portfolio
from workbench.evaluation.registry import METRICS
from workbench.experiment.prepare import prepare
from workbench.learners.registry import LEARNERS
from workbench.losses.registry import BUILT_IN

from ..report.test_documents import cells_of
from ..support import NOT_FEATURES, findings_of
from ..tracking.test_tracking import runs_in

ROOT = Path(__file__).parents[2]
DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = [*DOCS, ROOT / "README.md", ROOT / "CHANGELOG.md"]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SMALL = {"boosting": {"max_rounds": 30}}
CHECKS = {}


def sections(page):
    """A page's text, by heading."""
    found, heading, fenced = {"": ""}, "", False
    for line in page.read_text("utf-8").splitlines(keepends=True):
        fenced ^= line.startswith("```")
        if line.startswith("#") and not fenced:
            heading = line.strip("# \n")
        found[heading] = found.get(heading, "") + line
    return found


RECIPES = {
    (page.stem, heading): "\n".join(blocks)
    for page in DOCS
    for heading, text in sections(page).items()
    if (blocks := [code for language, code in FENCE.findall(text) if language == "python"])
}


def checks(page, heading):
    """Register what must be true after a section's code has run. The check gets that code's variables."""
    return lambda check: CHECKS.setdefault((page, heading), check)


def portfolio(seed):
    frame = simulate_portfolio(1200, bad_rate=0.25, signal=1.6, numeric=8, seed=seed)
    return frame.drop(columns=NOT_FEATURES).rename(columns={"x1": "income"})


@pytest.fixture(scope="module")
def follow(tmp_path_factory):
    """Runs a section after those above it on its page, as a reader would. Only the budgets are cut."""
    loans, later = portfolio(0), portfolio(1)
    given = {
        "loans": loans,
        "later_loans": later,
        "new_loans": later.drop(columns="bad"),
        "X": loans.select_dtypes("floating").to_numpy(),
        "y": loans.bad.to_numpy(),
        "X_valid": later.select_dtypes("floating").to_numpy(),
        "y_valid": later.bad.to_numpy(),
    }

    @cache
    def variables(page, heading):
        own = [title for name, title in RECIPES if name == page]
        above = own[: own.index(heading)]
        if page in ("scoring", "mlflow"):
            variables("python", "`run` and `load_results`")  # It writes runs/cards.
        module = ModuleType(f"recipe_{page}")
        patch.setitem(sys.modules, module.__name__, module)  # A dataclass looks its module up.
        vars(module).update(vars(variables(page, above[-1])) if above else given)
        if page == "method":
            vars(module).update(y=given["y"] == 1, score=given["X"][:, 0], against=given["X"][:, 1])
        exec(compile(RECIPES[page, heading], f"docs/{page}.md, {heading}", "exec"), vars(module))
        return SimpleNamespace(**vars(module))

    run, objective = workbench.run, workbench.tracked_objective
    with pytest.MonkeyPatch.context() as patch, chdir(tmp_path_factory.mktemp("docs")):
        patch.setattr(
            workbench, "run", lambda data, **own: run(data, **own | SMALL | {"trials": 2, "jobs": 1})
        )
        patch.setattr(workbench, "tracked_objective", lambda data, **own: objective(data, **own | SMALL))
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")
        yield variables


@pytest.mark.parametrize(("page", "heading"), RECIPES)
def test_a_recipe_does_what_its_page_says(follow, page, heading):
    assert (page, heading) in CHECKS, "Add a check for this section's code."
    try:
        CHECKS[page, heading](follow(page, heading))
    finally:
        mlflow.set_tracking_uri(None)


def test_every_check_has_its_recipe():
    assert CHECKS.keys() <= RECIPES.keys()


@checks("python", "`run` and `load_results`")
def _run(v):
    results = v.results
    assert list(results.models) == ["bce", "bce_tuned", "logistic", "ks_default", "ks_tuned"]
    assert results.verdicts == {"ks_tuned": results.verdict}
    assert {"bce_tuned", "fold-1/ks_tuned"} <= results.studies.keys()
    assert results.scores.row.nunique() == len(v.loans)
    saved, own = load_model("ks_model"), results.models["ks_tuned"]
    np.testing.assert_array_equal(saved.predict_pd(v.new_loans), own.predict_pd(v.new_loans))
    described = sections(ROOT / "docs/experiments.md")["`summary.json`"]
    assert [key for key in results.summary if f"`{key}`" not in described] == []


@checks("python", "The estimator")
def _estimator(v):
    assert ks_statistic(v.y_valid, v.pds) > 0.35
    assert v.pds.mean() == pytest.approx(v.y_valid.mean(), abs=0.04)
    with pytest.warns(workbench.FeedWarning):
        v.classifier.predict_proba(v.new_loans.assign(income=np.nan))


@checks("python", "Trying weights by hand")
def _by_hand(v):
    assert v.attempt.params["ks_weight"] == 1.5
    assert list(v.attempt.table.index) == ["bce", "this try"]
    assert not any(name.startswith("heldout") for name in v.attempt.metrics)
    assert v.sliders.children


@checks("python", "Your own Optuna study")
def _own_study(v):
    assert v.results.best_params == pytest.approx(v.study.best_params)
    assert v.study.best_trial.user_attrs["val_raw_calibration_error"] <= 0.1
    assert v.results.trials.groupby("arm").size().to_dict() == {"bce_tuned": 10, "ks_tuned": 10}
    assert v.results.scores.row.nunique() == len(v.loans) / 4
    assert v.results.report.exists()


@checks("python", "Your own loss")
def _own_loss(v):
    assert list(v.results.verdicts) == ["ks_tuned", "costly_tuned"]
    assert v.results.arms.ks["costly_default"] > 0.3


@checks("python", "Comparing any two scores")
def _compare(v):
    plain = ks_statistic(v.y_valid, v.pds) - ks_statistic(v.y_valid, v.later_loans.income)
    assert v.lead.low < plain < v.lead.high


@checks("method", "Estimating ΔKS")
def _method(v):
    ours = workbench.compare(v.y, v.score, v.against)
    assert v.delta_ks == pytest.approx(ours.estimate, abs=1e-12)
    assert v.standard_error == pytest.approx(ours.standard_error, rel=0.001)


@checks("scoring", "In Python")
def _scoring(v):
    assert ks_statistic(v.y_valid, v.pds) > 0.3
    assert v.y_valid[v.approved].mean() < v.y_valid[~v.approved].mean()
    assert v.model.predict_pd(v.new_loans.iloc[0].to_dict()) == pytest.approx(v.pds[:1])


@checks("scoring", "Through MLflow")
def _pyfunc(v):
    broken = v.new_loans.assign(income=None)
    np.testing.assert_allclose(v.pds, v.model.predict_pd(v.new_loans))
    np.testing.assert_allclose(v.forced, v.model.predict_pd(broken, force=True))
    with pytest.raises(ValueError, match="income"):
        v.served.predict(broken)


@checks("scoring", "Promoting a model")
def _promoting(v):
    np.testing.assert_array_equal(v.champion.predict_pd(v.new_loans), v.model.predict_pd(v.new_loans))


@checks("scoring", "Reasons")
def _reasons(v):
    np.testing.assert_allclose(v.parts.sum(axis=1), v.model.predict_margin(v.new_loans), atol=1e-5)
    assert (v.main_reason == v.parts.drop(columns="base").idxmax(axis=1))[v.main_reason.notna()].mean() > 0.9


@checks("scoring", "Feed checks")
def _feed(v):
    assert [(one.column, one.blank) for one in v.findings if one.broken] == [("income", len(v.broken))]
    assert v.pds.mean() == pytest.approx(v.y_valid.mean(), abs=0.06)
    with pytest.raises(WorkbenchError, match="force=True"):
        v.model.predict_pd(v.broken)
    with pytest.warns(workbench.FeedWarning):
        v.model.predict_pd(v.broken.head(1))


@checks("scoring", "Back-testing")
def _backtest(v):
    assert v.later.ks == pytest.approx(ks_statistic(v.y_valid, v.model.predict_pd(v.new_loans)))
    assert v.later.score_psi < 0.25
    assert v.later.report.exists()


@checks("mlflow", "Runs as a DataFrame")
def _search_runs(v):
    own = workbench.load_results("cards").trials.query("arm == 'ks_tuned' and split == 'all'")
    assert list(v.trials["metrics.val_ks"]) == pytest.approx(sorted(own.val_ks, reverse=True))


@checks("loss", "Definition")
def _definition(v):
    p, step = np.array(v.pds), np.array([1e-4, 0, 0, 0])
    below, above = v.loss(v.labels, p - step), v.loss(v.labels, p + step)
    assert v.gradient[0] == pytest.approx(4 * (above - below) / 2e-4, rel=1e-4)
    assert v.hessian[0] == pytest.approx(4 * (above - 2 * v.value + below) / 1e-8, rel=1e-3)


@checks("loss", "LightGBM")
def _lightgbm(v):
    (lowest,) = v.booster.best_score["valid_0"].values()
    assert lowest == pytest.approx(v.loss(v.y_valid, expit(v.margins)))
    assert v.booster.best_iteration < 470
    curve = v.classifier.evals_result_["valid_0"]["ks"]
    assert len(curve) < 500
    assert ks_statistic(v.y_valid, v.classifier.predict(v.X_valid, raw_score=True)) == pytest.approx(
        max(curve)
    )


@checks("loss", "XGBoost")
def _xgboost(v):
    rows = xgb.DMatrix(v.X_valid)
    by_round = [
        ks_statistic(v.y_valid, v.booster.predict(rows, iteration_range=(0, rounds + 1), output_margin=True))
        for rounds in range(v.booster.num_boosted_rounds())
    ]
    curve = v.classifier.evals_result()["validation_0"]["ks"]
    assert max(len(by_round), len(curve)) < 500
    assert by_round[v.booster.best_iteration] == pytest.approx(max(by_round), abs=1e-5)
    assert v.classifier.best_iteration == np.argmax(curve)


@checks("loss", "Weighting the bad rows")
def _weights(v):
    def margins(model):
        return model.predict(v.X_valid, raw_score=True)

    plain, scaled = (
        lgb.LGBMClassifier(objective=v.loss.to_lightgbm(), scale_pos_weight=scale).fit(v.X, v.y)
        for scale in (1, 3)
    )
    np.testing.assert_array_equal(margins(scaled), margins(plain))
    assert margins(v.weighted).mean() > margins(plain).mean() + 0.1


@checks("loss", "Reproducing built-in BCE")
def _built_in(v):
    built_in = lgb.train({"objective": "binary"}, lgb.Dataset(v.X, v.y), 20)
    assert v.plain == KSFocusedLoss(ks_weight=0, var_weight=0, focus_weight=0)
    np.testing.assert_allclose(v.margins, built_in.predict(v.X_valid, raw_score=True), atol=1e-4)


def held_out_with(v, heading, registry, **settings):
    """Each arm's held-out metrics, with the line that the section says to add to a registry."""
    name, kind = re.search(r'`"(\w+)": (\w+),`', sections(ROOT / "docs/development.md")[heading]).groups()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(registry, name, getattr(v, kind))
        return findings_of(v.loans, holdout=0.25, **SMALL | settings).summary.arms


@checks("development", "Adding a metric")
def _new_metric(v):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(METRICS, "absolute_error", v.AbsoluteError())
        results = workbench.run(v.loans, target="bad", holdout=0.25, name="metric")
        later = workbench.backtest(
            results.model, v.later_loans, target="bad", against=results.models["logistic"], name="by metric"
        )
    rows, bce = results.scores.query("arm == 'bce'"), results.summary["arms"]["bce"]
    assert bce["absolute_error_low"] < bce["absolute_error"] == pytest.approx((rows.pd - rows.y).abs().mean())
    difference = results.summary["comparisons"]["ks_tuned - bce"]["absolute_error"]["estimate"]
    assert difference == pytest.approx(results.arms.absolute_error["ks_tuned"] - bce["absolute_error"])
    for folder in (results.folder, later.folder):
        cells = {cell.value for cell in cells_of(folder / "report.xlsx")}
        assert {"Absolute error", "Δ(Absolute error)"} <= cells
        assert "Δ(Absolute error)" in (folder / "report.html").read_text("utf-8")
    logged = {name for run in runs_in(Path("runs"), "metric")[1] for name in run.data.metrics}
    assert {"val_absolute_error", "heldout_absolute_error_low", "backtest_absolute_error"} <= logged


@checks("development", "Adding a built-in loss")
def _new_loss(v):
    workbench.check_derivatives(v.BrierLoss())
    arms = held_out_with(v, "Adding a built-in loss", BUILT_IN, loss="brier")
    assert min(arms["brier_default"]["ks"], arms["brier_tuned"]["ks"]) > 0.3


@checks("development", "Adding a learner")
def _new_learner(v):
    arms = held_out_with(v, "Adding a learner", LEARNERS, booster="deciles", deciles={"step": 0.05})
    assert min(arms["bce"]["ks"], arms["ks_tuned"]["ks"]) > 0.3 and arms["bce"] != arms["ks_default"]
    v._Curves.terms = lambda self, margin: (margin * 0 + 0.1, margin * 0 + 1)
    with pytest.raises(workbench.WorkbenchError, match="never called the loss"):
        held_out_with(v, "Adding a learner", LEARNERS, booster="deciles")


def test_the_annotated_experiment_file_is_valid():
    arms = [arm.name for arm in prepare(ROOT / "experiments/annotated.toml").arms]
    assert {"ks_tuned", "focal_tuned"} <= set(arms)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (
            not anchor
            or anchor
            in (re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in sections(target))
        )

    links = re.findall(r"\]\(([^)\s]+)\)", FENCE.sub("", page.read_text("utf-8")))
    assert [link for link in links if "://" not in link and not resolves(link)] == []
