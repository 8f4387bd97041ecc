import json

import pandas as pd
import pytest

from workbench import FocalLoss, KSFocusedLoss, WorkbenchError, load_results, run, tracked_objective
from workbench.api.sweep import sweep_request
from workbench.config.sources import resolve
from workbench.experiment.plan import make_plan
from workbench.losses.registry import BUILT_IN
from workbench.plots.run_plots import FILES
from workbench.report.wording import causes
from workbench.search.sweep import plan_sweep

from ..support import QUICK, cli, findings_of, loans
from ..tracking.test_tracking import plots_of, runs_in

SHORT = {"max_rounds": 60}


def plan_of(loss, **settings):
    arm = make_plan(resolve("loans.csv", {"target": "bad"} | settings).experiment, [loss])[-1]
    return plan_sweep(arm.loss, arm.space)


def test_each_term_is_swept_alone_and_the_focus_term_against_its_bandwidth():
    plan = plan_of("ks")
    assert plan.grid_of == ("focus_weight", "bandwidth") and plan.lines["ks_weight"][0] is None
    for term in KSFocusedLoss.plain_bce:
        for number, value in list(zip(plan.lines[term], plan.values[term], strict=True))[1:]:
            assert plan.points[number] == {"bandwidth": 0.1} | KSFocusedLoss.plain_bce | {term: value}
    narrowed = plan_of("ks", ranges={"ks_weight": [1, 2], "bandwidth": 0.3})
    assert narrowed.values["ks_weight"] == [1, 1.25, 1.5, 1.75, 2] and narrowed.grid_of is None
    assert {point["bandwidth"] for point in narrowed.points} == {0.3}


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_range_of_every_loss_is_covered(name):
    plan = plan_of(name)
    ends = {key: (values[0], values[-1]) for key, values in plan.values.items()}
    assert ends == {key: tuple(bounds[:2]) for key, bounds in BUILT_IN[name].ranges.items()}


def test_the_command_finds_the_focus_term_and_a_later_run_counts_the_look(tmp_path):
    frame = loans(6000)
    frame.to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "loans.toml").write_text('data = "loans.csv"\ntarget = "bad"\nboosting.max_rounds = 60\n')
    done, folder = cli("sweep", "loans.toml", cwd=tmp_path), tmp_path / "runs/loans-sweep"
    assert "focus_weight changes the ranking for the worse" in done.stdout
    table, effects = (
        pd.read_csv(folder / "sweep.csv"),
        json.loads((folder / "summary.json").read_text())["effects"],
    )
    assert effects["ks_weight"]["distorts"] and effects["ks_weight"]["ranking"] != "raises"
    assert done.stdout.strip().startswith("Set focus_weight to 0; bandwidth then does nothing; ")
    assert "With ks_weight = 0, var_weight = 0, focus_weight = 2, bandwidth takes ΔKS from" in done.stdout
    assert effects["focus_weight"]["open_values"] == effects["bandwidth"]["open_values"] == []
    assert (table.delta_ks_low[1:] < table.delta_ks[1:]).all() and table.delta_ks[0] == 0
    assert (table.ks - table.ks[0]).corr(table.delta_ks) > 0.95
    client, runs = runs_in(tmp_path / "runs", "loans-sweep")
    points = [one for one in runs if one.data.tags["kind"] == "trial"]
    assert len(points) == len(table) and all(plots_of(client, one) == sorted(FILES) for one in points)
    with pytest.raises(WorkbenchError, match="is a sweep"):
        load_results(folder)
    later = run(tmp_path / "loans.csv", **QUICK | {"trials": 1, "holdout": 0.3}, out=tmp_path / "runs")
    assert later.findings.evaluation.looks[-1].elsewhere == {"loans-sweep": 1}


def test_it_resumes_to_the_same_table_and_never_sees_the_held_out_rows(table, tmp_path):
    def stop_at_three(progress):
        if progress.done == 3:
            raise KeyboardInterrupt

    settings = {"target": "bad", "loss": FocalLoss(), "boosting": SHORT, "test": table[1500:]}
    request, done = resolve(table[:1500], settings | {"out": tmp_path, "jobs": 1}), []
    with pytest.raises(KeyboardInterrupt):
        sweep_request(request, stop_at_three, print)
    resumed = sweep_request(request, lambda progress: done.append(progress.done), print)
    flipped = settings | {
        "test": table[1500:].assign(bad=lambda rows: 1 - rows.bad),
        "out": tmp_path / "other",
    }
    whole = tracked_objective(table[:1500], **flipped).sweep(jobs=2)
    assert done[0] == 4 and resumed.table.equals(whole.table)
    assert "cannot tell" in " ".join(whole.sentences) and whole._repr_html_().count("<img") >= 2
    later = run(table[:1500], **settings, out=tmp_path, trials=1, jobs=1)
    assert later.findings.evaluation.looks[-1].elsewhere == {}


def test_a_run_names_the_term_behind_its_default_arms_loss():
    harmful = KSFocusedLoss(focus_weight=5, bandwidth=0.04)
    summary = findings_of(loans(8000), ablate=True, loss=harmful, holdout=0.4).summary
    assert summary.causes["ks_default"].term == "focus_weight" and "focus_weight term" in causes(summary)[0]
    mild = findings_of(loans(3000), ablate=True, loss=KSFocusedLoss(0.1, 1, 0.01, 0.01), holdout=0.4)
    assert not mild.summary.causes and {arm for arm, _ in mild.evaluation.ablations} == {"ks_tuned"}
