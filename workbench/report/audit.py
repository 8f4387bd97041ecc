"""Training health, the features, how the data was read, and what a rerun needs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
import tomli_w

from ..plots.arms import learning_curves
from ..store.evaluation import Evaluation
from .document import Block, Code, Heading, Picture, Table
from .search import METRIC_NAMES

_TOP_FEATURES, _MOST_LISTED = 15, 40


def health(evaluation: Evaluation) -> Iterator[Block]:
    finals = {arm: evaluation.final(arm) for arm in evaluation.arms}
    cap = evaluation.settings["boosting"]["max_rounds"]
    yield Heading("Training health")
    yield Table(
        pd.DataFrame(
            {
                "Arm": arm,
                "Rounds": f"{final.metrics['rounds']:.0f}",
                "Stopped by": "the round limit"
                if final.details["history"][-1][0] == cap
                else "early stopping",
                "Largest margin": f"{final.metrics['largest_margin']:.1f}",
                "Fit time": f"{final.metrics['fit_seconds']:.1f} s",
            }
            for arm, final in finals.items()
        )
    )
    histories = {arm: final.details["history"] for arm, final in finals.items()}
    rounds = {arm: final.metrics["rounds"] for arm, final in finals.items()}
    metric = METRIC_NAMES[evaluation.settings["metric"]]
    yield Picture("learning", learning_curves(histories, rounds, metric), "Validation score by round")
    for arm in ("ks_tuned", "bce_tuned"):
        states = Counter(trial.state for trial in evaluation.select("trial", arm))
        yield f"Trials for {arm}: {states['complete']} complete, {states['pruned']} pruned, {states['failed']} failed."
    for reason, count in Counter(r.reason for r in evaluation.records if r.reason).most_common(5):
        yield f"{count} failed because {reason}."

    gains = pd.DataFrame({arm: final.details["gains"] for arm, final in finals.items()})
    top = gains.loc[gains.mean(axis=1).nlargest(_TOP_FEATURES).index]
    shares = top.map(lambda share: "–" if pd.isna(share) else f"{share:.1%}").reset_index(names="Feature")
    yield Table(shares, "Top features, by share of split gain")


def reading(data: Mapping[str, Any], target: str) -> Iterator[Block]:
    """`data` is a Dataset's description."""
    features, categories = data["features"], data["categories"]
    yield (
        f"{data['rows']:,} rows, {data['bad']:,} of them bad ({data['bad'] / data['rows']:.2%}). In {target}, "
        f"“{data['labels']['bad']}” marks bad rows and “{data['labels']['good']}” good ones. Features: "
        f"{len(features) - len(categories):,} numbers and {len(categories):,} categories. "
        f"Fingerprint {data['fingerprint']}."
    )
    if data["dropped"]:
        yield Table(pd.DataFrame(list(data["dropped"].items()), columns=["Left out", "Why"]))
    yield Table(
        pd.DataFrame(
            {
                "Feature": name,
                "Read as": f"category, {categories[name]:,} levels" if name in categories else "number",
                "Missing": f"{data['missing'].get(name, 0):,}",
            }
            for name in features
        )
    )


def record(evaluation: Evaluation) -> Iterator[Block]:
    manifest, settings = evaluation.manifest, evaluation.settings
    yield Heading("Data and rerun")
    for block in reading(manifest["data"], settings["target"]):
        if isinstance(block, Table) and len(block.frame) > _MOST_LISTED:
            yield Table(
                block.frame[:_MOST_LISTED],
                f"The first {_MOST_LISTED} of {len(block.frame):,}; workbench inspect lists all",
            )
        else:
            yield block
    titles = {
        "development": "Development rows",
        "development_bad": "of which bad",
        "held_out": "Held-out rows",
        "held_out_bad": "of them bad",
        "inner_folds": "Inner folds",
    } | ({"purged": "Left out, as their group is held out"} if "group" in settings else {})
    splits = [
        {"Split": s["name"]} | {title: f"{s[key]:,}" for key, title in titles.items()}
        for s in manifest["splits"]
    ]
    yield Table(
        pd.DataFrame(splits), f"Splits, from seed {settings['seed']}; scores.parquet lists their rows"
    )
    yield (
        "Versions: " + ", ".join(f"{name} {version}" for name, version in manifest["versions"].items()) + "."
    )
    yield "To rerun, save these settings beside the data as experiment.toml, then use the command under them."
    yield Code(tomli_w.dumps({key: value for key, value in settings.items() if value not in ([], {})}))
    yield "The command:"
    yield Code(_command(evaluation))


def _command(evaluation: Evaluation) -> str:
    settings, loss = evaluation.settings, evaluation.manifest["loss"]
    arguments = [f"{key}=frame_for_{key}" for key in ("data", "test") if settings.get(key) == "DataFrame"]
    if not loss["standard"]:
        arguments.append(
            f"loss={loss['class']}({', '.join(f'{k}={v!r}' for k, v in loss['params'].items())})"
        )
    return (
        f'workbench.run("experiment.toml", {", ".join(arguments)})'
        if arguments
        else "workbench run experiment.toml"
    )
