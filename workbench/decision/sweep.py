"""What a sweep shows of each weight."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import pandas as pd
from scipy.special import ndtri

from ..metrics.curves import Curves
from ..store.ledger import Ledger
from ..store.manifest import Manifest, SweepPlan
from ..store.records import Record

_COLUMNS = {
    "ks": "val_ks",
    "delta_ks": "delta_ks",
    "delta_ks_low": "delta_ks_low",
    "delta_ks_high": "delta_ks_high",
    "calibration_error": "val_calibration_error",
    "raw_calibration_error": "val_raw_calibration_error",
    "log_loss": "val_log_loss",
    "raw_log_loss": "val_raw_log_loss",
}
_DISTORTED = 0.01
"""The share of the log loss that the calibrator must take off, beyond what it takes off BCE's."""


class Effect(NamedTuple):
    """What one parameter does along its range."""

    name: str
    ranking: Literal["raises", "lowers", "little", "unknown"]
    """`little` means that every interval lies within twice the smallest worthwhile gain of 0."""
    telling: Any
    """The row of the table that shows it best."""
    most_distorted: Any | None
    """The row whose raw probabilities are furthest off, if any is clearly further than BCE's."""
    open_values: list[float]
    """The values that look like a worthwhile gain, and so are worth searching. For the grid's two, anywhere in it."""


class Instruction(NamedTuple):
    """Each parameter is in one of these."""

    turn_off: dict[str, float]
    idle: list[str]
    """Those that only shape a term that is turned off."""
    search: dict[str, list[float]]
    unlikely_to_gain: list[str]


@dataclass(frozen=True)
class SweepFindings:
    """A finished sweep. Points go by their number, and plain BCE is None."""

    manifest: Manifest
    records: dict[int | None, Record]
    curves: dict[int | None, Curves]

    @classmethod
    def read(cls, ledger: Ledger) -> "SweepFindings":
        """From its ledger."""
        manifest = ledger.manifest
        assert manifest is not None
        records = {(r.number if manifest.arm(r.arm).loss else None): r for r in ledger.records()}
        curves = {number: own for number, record in records.items() if (own := ledger.curves(record))}
        return cls(manifest, records, curves)

    @property
    def plan(self) -> SweepPlan:
        """Its points, lines and grid."""
        assert self.manifest.sweep is not None
        return self.manifest.sweep

    @cached_property
    def table(self) -> Any:
        """A DataFrame with a row for plain BCE and then one for each point. A failed point has a `reason`."""
        return self.rows([None, *range(len(self.plan.points))])

    def rows(self, numbers: Sequence[int | None]) -> Any:
        """These points, as rows of the table."""
        rows = []
        for number in numbers:
            record, metrics = self.records[number], self.records[number].metrics
            params = record.params
            if number is None:
                off = self.manifest.losses[0].plain_bce
                params = self.plan.points[0] | off if off else dict.fromkeys(self.plan.points[0])
                metrics = metrics | dict.fromkeys(("delta_ks", "delta_ks_low", "delta_ks_high"), 0.0)
            figures = {name: metrics.get(source, float("nan")) for name, source in _COLUMNS.items()}
            rows.append(
                params
                | figures
                | {"point": "bce" if number is None else str(number), "reason": record.reason}
            )
        return pd.DataFrame(rows)

    def line(self, name: str) -> Any:
        """The rows along one parameter's range."""
        return self.rows(self.plan.lines[name]).assign(**{name: self.plan.values[name]})

    def clear(self, rows: Any) -> Any:
        """For each row 1, −1 or 0: whether its ΔKS is beyond chance, allowing for all the points (Bonferroni)."""
        stretch = ndtri(1 - 0.025 / len(self.plan.points)) / ndtri(0.975)
        margin = stretch * (rows.delta_ks_high - rows.delta_ks)
        return (rows.delta_ks > margin).astype(int) - (rows.delta_ks < -margin).astype(int)

    @cached_property
    def effects(self) -> list[Effect]:
        """One for each parameter that has a point which trained."""
        lines = {
            name: self.line(name).query("point != 'bce'").dropna(subset="ks") for name in self.plan.lines
        }
        return [self._effect(name, line) for name, line in lines.items() if len(line)]

    @cached_property
    def instruction(self) -> Instruction:
        """What to do with each parameter. It is searched where a point looks like a worthwhile gain.

        A term that does clear harm is turned off. So is every other beside a search, whose points had them off.
        """
        off = self.manifest.losses[0].plain_bce
        search = {effect.name: effect.open_values for effect in self.effects if effect.open_values}
        unwanted = [
            one.name for one in self.effects if (search or one.ranking == "lowers") and one.name not in search
        ]
        turn_off = {name: off[name] for name in unwanted if name in self.plan.terms}
        idle = [self.plan.grid_of[1]] if self.plan.grid_of and self.plan.grid_of[0] in turn_off else []
        rest = [one.name for one in self.effects if one.name not in (*search, *turn_off, *idle)]
        return Instruction(turn_off, idle, search, rest)

    def summary(self) -> dict[str, Any]:
        """What summary.json holds. A later run reads there which rows have been looked at."""
        manifest = self.manifest
        return {
            "name": manifest.settings.name,
            "effects": {
                effect.name: {
                    "ranking": effect.ranking,
                    "distorts": effect.most_distorted is not None,
                    "open_values": effect.open_values,
                }
                for effect in self.effects
            },
            "evaluations": 1,
            "outcomes": manifest.outcomes,
            "unseen": [split.digest for split in manifest.tested],
            "splits": [],
            "settings": manifest.settings.stored(),
            "versions": manifest.versions,
        }

    def _effect(self, name: str, line: Any) -> Effect:
        clear, least, bce = self.clear(line), self.manifest.settings.least_gain, self.table.iloc[0]
        reach = line[["delta_ks_low", "delta_ks_high"]].abs().max(axis=1)
        ranking: Literal["raises", "lowers", "little", "unknown"]
        if clear.max() > 0:
            ranking, telling = "raises", line.delta_ks[clear > 0].idxmax()
        elif clear.min() < 0:
            ranking, telling = "lowers", line.delta_ks[clear < 0].idxmin()
        else:
            ranking, telling = "little" if reach.max() <= 2 * least else "unknown", reach.idxmax()
        tried = line
        # One of the grid's two acts only through the other, so neither's line can judge it.
        if name in (self.plan.grid_of or ()):
            tried = self.rows([number for row in self.plan.grid for number in row if number is not None])
        hopeful = tried[tried.delta_ks >= least]
        distortion = line.raw_log_loss / line.log_loss - bce.raw_log_loss / bce.log_loss
        return Effect(
            name,
            ranking,
            line.loc[telling],
            line.loc[distortion.idxmax()] if distortion.max() > _DISTORTED else None,
            sorted(set(hopeful[name])),
        )
