"""The first sentences of a report: what to do about the loss, which model to use, and how it was tested.

A head of risk reads them without the rest, so they name no arm, term or option.
"""

from collections.abc import Iterator

from ..decision.findings import Findings
from ..decision.summary import Summary
from ..errors import listing
from ..evaluation.judges import Judge
from ..learners.registry import LEARNERS
from ..metrics.intervals import Interval
from .blocks import Lead, Point
from .cells import amount, signed_together
from .wording import ABOUT_EQUAL, advice

_TERMS = {
    "focus_weight": "the term that stresses borderline loans",
    "ks_weight": "the term that pushes good and bad loans apart",
    "var_weight": "the term that draws each class's scores together",
}


def opening(findings: Findings) -> list[Lead | Point | str]:
    """A headline, and a paragraph each on the loss, the model and the test."""
    summary, test = findings.summary, " ".join(_on_the_test(findings))
    if summary.action == "no_signal":
        return [
            Lead("Use none of these models. None separates good loans from bad better than chance."),
            test,
        ]
    if not summary.verdicts:
        model = _on_the_model(findings)
        return [Lead(model.conclusion), model.text, test]
    return [Lead(headline(summary)), " ".join(_on_the_loss(summary)), _on_the_model(findings), test]


def headline(summary: Summary) -> str:
    """What to do about the loss, and why."""
    verdicts, best, aim = summary.verdicts, summary.best_booster, summary.aim
    if verdicts.get(best) == "better":
        return f"Use {_loss(best)}. It {aim.did} better than the standard loss did."
    if better := [arm for arm, verdict in verdicts.items() if verdict == "better"]:
        return f"Keep the standard loss, and tune the booster. That gained more than {_loss(better[0])} did."
    # "For now" invites more work, so it is said only where more work is advised.
    keep = "Keep the standard loss" + (
        " for now." if summary.advice and summary.advice.action != "stop" else "."
    )
    if len(verdicts) > 1:
        return f"{keep} None of the {len(verdicts)} others was shown to {aim.does} any better."
    (arm,) = verdicts
    training = "training for KS" if arm == "ks_tuned" else f"training on {_loss(arm)}"
    if summary.verdict == "inconclusive":
        return f"{keep} These loans cannot tell whether {training} would {aim.does} any better."
    finding = f"did not {aim.does} any better"
    if arm in summary.same_as_bce:
        finding = "gives the same model"
    elif summary.verdict == "worse":
        finding = f"{aim.did} less well"
    elif summary.lead(arm, summary.baseline).low > 0:
        finding = "brought too small a gain to be worth having"
    return f"{keep} T{training[1:]} {finding}."


def _on_the_loss(summary: Summary) -> Iterator[str]:
    several, (plain,), aim = len(summary.verdicts) > 1, summary.named("baseline"), summary.aim
    for arm in summary.verdicts:
        subject, change = _loss(arm) if several else "it", summary.difference(arm, summary.baseline, aim.key)
        if arm in summary.same_as_bce:
            yield f"With its best weights {subject} has the standard loss's gradient, so it trains the same model."
        else:
            yield f"With its best weights {subject} changed {aim.title} by {_likely(change)}."
    yield f"A {'fall' if aim.kind == 'bad_rate' else 'gain'} of {summary.settings['min_gain']:g} would be worth having."
    if not several:
        (tuned,), (default,) = summary.verdicts, summary.named("default")
        if aim.kind != "ks":
            yield f"KS changed by {signed_together(summary.difference(tuned, summary.baseline))[0]}."
        if (lost := summary.lead(default, plain)).high < 0:
            cause = summary.causes.get(default) if aim.kind == "ks" else None
            through = f", mostly through {_TERMS.get(cause.term, f'its {cause.term} term')}" if cause else ""
            harm = "raised the bad rate by" if aim.kind == "bad_rate" else "lost"
            yield f"With its default weights it {harm} {amount(-lost.estimate, lost)}{through}."
        elif default in summary.same_as_bce and tuned not in summary.same_as_bce:
            yield "With its default weights it trains the same model as the standard loss."
        if tuned not in summary.same_as_bce:
            calibrated, raw = (
                _more(summary.calibration_cost(tuned, name)) for name in ("log_loss", "raw_log_loss")
            )
            yield f"Its probabilities had {calibrated} error once calibrated, and {raw} if left raw."
    yield from advice(summary)


def _on_the_model(findings: Findings) -> Point:
    summary, arm = findings.summary, findings.summary.recommended
    conclusion, sentences = f"Use {_name(findings, arm)}.", [f"Its KS is {summary.arms[arm]['ks']:.3f}."]
    for today in summary.named("incumbent"):
        if summary.action == "keep_incumbent":
            best = max(metrics["ks"] for name, metrics in summary.arms.items() if name != today)
            ks = f"Its KS is {summary.arms[today]['ks']:.3f}, against {best:.3f} for the best of those."
            return Point(
                "Keep today's score.", f"It {summary.aim.did} better than every model trained here. {ks}"
            )
        if today != arm:
            sentences = [f"{sentences[0][:-1]}, against {summary.arms[today]['ks']:.3f} for today's score."]
            sentences += _doubt(summary.lead(arm, today), summary.aim)
    if arm != summary.favoured:
        chooser = "You" if summary.settings.get("ship") else "An earlier version"
        conclusion = f"{chooser} chose {_name(findings, arm)}."
        lead = summary.lead(summary.favoured, arm)
        stands = "which does better" if lead.low > 0 else "though it is not shown to do better"
        favoured = f"{_name(findings, summary.favoured)} ({summary.arms[summary.favoured]['ks']:.3f})"
        sentences.append(f"The workbench would choose {favoured}, {stands}.")
    elif summary.roles[arm] == "challenger":
        boosted = summary.arms[summary.best_booster]["ks"]
        sentences.append(f"It {summary.aim.did} better than the boosted model, whose KS is {boosted:.3f}.")
    else:
        sentences += [_on_a_simpler_model(summary, rival) for rival in summary.named("challenger")]
    card = findings.scorecard.bins if findings.scorecard else []
    if idle := [bins[0].feature for bins in card if len({one.points for one in bins}) == 1]:
        sentences.append(
            f"You required {listing(idle)}, but every bin has the same points. Check the direction."
        )
    for free in summary.named("yardstick"):
        lead = summary.difference(summary.favoured if arm == free else arm, free)
        sentences.append(f"Against a booster with no constraints, KS changed by {_likely(lead)}.")
    return Point(conclusion, " ".join(sentences))


def _on_a_simpler_model(summary: Summary, rival: str) -> str:
    """A tie is a choice for the reader, so its trade-off is stated."""
    ranking, error = (summary.difference(summary.recommended, rival, name) for name in ("ks", "log_loss"))
    subject, ks = f"A simple {rival} model", f"({summary.arms[rival]['ks']:.3f})"
    if summary.aim.kind != "ks" and summary.lead(summary.recommended, rival).low > 0:
        return f"{subject} {summary.aim.did} less well."
    if ranking.low > 0:
        return f"{subject} ranks less well {ks}."
    ranks = "ranks about as well" if ranking.high < ABOUT_EQUAL else "is not shown to rank any worse"
    if error.high < 0:
        return f"{subject} {ranks} {ks} and is easier to explain, but its probabilities are less accurate."
    return f"{subject} {ranks} {ks} and is easier to explain, so it is a fair choice too."


def _doubt(lead: Interval, aim: Judge) -> list[str]:
    if lead.low > 0:
        return []
    return [
        f"Today's score {aim.did} better."
        if lead.high < 0
        else f"These loans cannot tell which would {aim.does} better."
    ]


def _on_the_test(findings: Findings) -> Iterator[str]:
    summary, looks, tested = findings.summary, findings.evaluation.looks, findings.manifest.tested
    rows, bad = summary.tested_rows
    loans = f"{'the latest ' if summary.out_of_time else ''}{rows:,} loans, {bad:,} of them bad"
    if len(tested) == 1:
        period = f", from {tested[0].held_out_period}" if tested[0].held_out_period else ""
        yield f"Every model was tested on {loans}{period}, which it never saw."
    else:
        yield (
            f"Each way of training was tested on {loans}, a part at a time, by a model that had not seen that part. "
            "The model that ships then learnt from them all."
        )
    if (repeats := looks[-1].repeats) > 1:
        again = (
            "The best weights were trained" if findings.manifest.own_study else "All the training was done"
        )
        yield f"{again} {repeats} times, and each change is the mean of those."
    if not summary.out_of_time:
        yield "The test is not out of time, so it says nothing of drift."
    if searched := tested[-1].searched:
        yield f"The tuning used a sample of {searched:,} loans."
    yield from carried_over(findings)
    if (total := len(looks) + sum(looks[-1].elsewhere.values())) > 1:
        others = (
            f", counting the other experiments {', '.join(looks[-1].elsewhere)}"
            if looks[-1].elsewhere
            else ""
        )
        yield f"These loans have been evaluated {total} times{others}, and the figures assume once."


def carried_over(findings: Findings, where: str = "") -> Iterator[str]:
    """That features or bins which were fixed beforehand have seen the held-out rows, or may have."""
    settings, origins = findings.manifest.settings, findings.evaluation.looks[-1].origins
    if seen := [name for name, has_seen in origins.items() if has_seen]:
        yield (
            f"Features or bins{where} were carried over from {', '.join(seen)}, which had learnt from these loans, so "
            "the figures flatter the model."
        )
    elif not origins and (settings.require or settings.booster_options.get("bins")):
        yield f"You fixed features or bins{where}. If they came from these loans, the figures flatter the model."


def _name(findings: Findings, arm: str) -> str:
    role = findings.summary.roles[arm]
    if role in ("challenger", "incumbent", "yardstick"):
        names = {"incumbent": "today's score", "yardstick": "the boosted model with no constraints"}
        return names.get(role, f"the {arm} model")
    model = "the scorecard" if LEARNERS[findings.manifest.arm(arm).learner].is_table else "the boosted model"
    if role in ("tuned", "default"):
        return f"{model} trained on {_loss(arm)}" + (" at its default weights" if role == "default" else "")
    return f"{model} with tuned settings" if role == "control" else model


def _loss(arm: str) -> str:
    name = arm.rpartition("_")[0]
    return name if name.endswith("Loss") else f"the {'KS' if name == 'ks' else name} loss"


def _likely(change: Interval) -> str:
    return "{}, and the truth is likely between {} and {}".format(*signed_together(change))


def _more(change: float) -> str:
    return "no more" if abs(change) < 0.0005 else f"{abs(change):.1%} {'more' if change > 0 else 'less'}"
