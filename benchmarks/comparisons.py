"""An experiment's scores, paired differences and ranks."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statorbench.benchmarks.folder import Row
from statorbench.benchmarks.results import Results
from statorbench.benchmarks.statistics import Bootstrap, Estimate, Predictions, combine
from statorbench.benchmarks.study import Experiment


class Condition(NamedTuple):
    """The data that several contenders meet."""

    sample_time_ms: float
    snr_db: float | str
    variant: str

    def parts(self) -> list[str]:
        noise = "clean" if self.snr_db == "clean" else f"{self.snr_db:g} dB"
        return [f"{self.sample_time_ms:.4g} ms", noise, self.variant]

    def __str__(self) -> str:
        return ", ".join(filter(None, self.parts()))


class Contender(NamedTuple):
    """A learner with its settings."""

    learner: str
    intra_links: int | None
    variant: str

    def __str__(self) -> str:
        links = "" if self.intra_links is None else f" n={self.intra_links}"
        return f"{self.learner}{links}{', ' if self.variant else ''}{self.variant}"


@dataclass(frozen=True)
class Score:
    """A contender under a condition, over the seeds whose folds are all finished."""

    estimate: Estimate
    row: Row
    cells: list[dict[str, Any]]
    costs: dict[str, Any]
    published: tuple[float, ...]


@dataclass(frozen=True)
class Difference:
    """`first` minus `second`. Without a condition, it is the mean over all of them."""

    first: Contender
    second: Contender
    condition: Condition | None
    value: float
    low: float
    high: float
    seeds: int

    @property
    def verdict(self) -> str:
        if self.low <= 0 <= self.high:
            return "inconclusive"
        if self.seeds == 1:
            return "inconclusive (one seed)"
        return "better" if self.value > 0 else "worse"


class Comparison:
    """The analysis of one experiment."""

    def __init__(self, results: Results, experiment: Experiment) -> None:
        self.experiment = experiment
        self.metric = results.record.datasets[experiment.test_dataset or experiment.dataset].summary["metric"]
        places: dict[tuple[Contender, Condition], list[Row]] = defaultdict(list)
        for row in results.record.rows:
            if row.experiment == experiment.name:
                contender = Contender(row.learner, row.intra_links, row.learner_variant)
                places[contender, Condition(row.sample_time_ms, row.snr_db, row.data_variant)].append(row)

        finished = {place: cells for place, rows in places.items() if (cells := _whole_seeds(rows, results))}
        self.scores: dict[tuple[Contender, Condition], Score] = {}
        if finished:
            groups = (group for cells in finished.values() for cell in cells for group in cell["groups"])
            self._bootstrap = Bootstrap(groups)
        for place, cells in finished.items():
            row = places[place][0]
            estimate = self._bootstrap.estimate(map(_predictions, cells), balanced=self.metric != "accuracy")
            published = published_for(row, results.record.published.get(experiment.name, []))
            costs = results.costs[row.cost_key] | {"parameters": cells[0]["parameters"]}
            self.scores[place] = Score(estimate, row, cells, costs, published)
        self.contenders = list(dict.fromkeys(contender for contender, _ in self.scores))
        self.conditions = list(dict.fromkeys(condition for _, condition in self.scores))

    def leads(self) -> list[Contender]:
        """Return one contender for each learner: its default settings if they ran, or else its first."""
        usual = {contender for (contender, _), score in self.scores.items() if score.row.at_defaults}
        by_learner: dict[str, Contender] = {}
        for contender in self.contenders:
            if contender in usual or contender.learner not in by_learner:
                by_learner[contender.learner] = contender
        return list(by_learner.values())

    def _pairs(self) -> Iterator[tuple[Contender, Contender]]:
        """Learners meet the reference learners, and each learner's settings meet its first."""
        reference = self.experiment.reference
        leads = sorted(self.leads(), key=lambda lead: lead.learner not in reference)
        yield from (
            pair for pair in itertools.combinations(leads, 2) if pair[0].learner in reference or not reference
        )
        first: dict[str, Contender] = {}
        for contender in self.contenders:
            if first.setdefault(contender.learner, contender) != contender:
                yield contender, first[contender.learner]

    def differences(self) -> list[Difference]:
        """Return the paired differences, with intervals that hold together."""
        found: dict[tuple[Contender, Contender, Condition | None], Estimate] = {}
        for pair in self._pairs():
            each = []
            for condition in self.conditions:
                both = [
                    self.scores[who, condition].estimate for who in pair if (who, condition) in self.scores
                ]
                if len(both) == 2 and (difference := combine(both, [1, -1])):
                    found[*pair, condition] = difference
                    each.append(difference)
            if len(each) == len(self.conditions) > 1 and (mean := combine(each, [1 / len(each)] * len(each))):
                found[*pair, None] = mean
        return [
            Difference(
                *place, estimate.value, *estimate.difference_interval(len(found)), len(estimate.by_seed)
            )
            for place, estimate in found.items()
        ]

    def ranks(self) -> pd.Series:
        """Return each learner's mean rank over the conditions that all of them met; 1 is the best."""
        leads = self.leads()
        values = [
            {lead.learner: round(self.scores[lead, condition].estimate.value, 9) for lead in leads}
            for condition in self.conditions
            if all((lead, condition) in self.scores for lead in leads)
        ]
        return pd.DataFrame(values).rank(axis=1, ascending=False).mean().sort_values(kind="stable")

    def family_scores(self, score: Score) -> tuple[Estimate, float]:
        """Return the accuracy on the coarser classes, and the share of windows given to another fault's."""
        families, labels = self.experiment.families.items(), score.cells[0]["labels"]
        named = [
            next((name for name, pattern in families if fnmatchcase(label, pattern)), None)
            for label in labels
        ]
        family = pd.factorize(pd.Series([name or label for name, label in zip(named, labels, strict=True)]))[
            0
        ]
        listed = np.array([name is not None for name in named])
        runs = [_predictions(cell, family) for cell in score.cells]
        crossed = [
            ~run.right & listed[cell["targets"]] & listed[cell["predictions"]]
            for run, cell in zip(runs, score.cells, strict=True)
        ]
        return self._bootstrap.estimate(runs, balanced=False), float(np.concatenate(crossed).mean())


def _whole_seeds(rows: list[Row], results: Results) -> list[dict[str, Any]]:
    incomplete = {row.seed for row in rows if not results.cells[row.key]}
    return [results.cells[row.key] for row in rows if row.seed not in incomplete]


def _predictions(cell: dict[str, Any], merged: Any = None) -> Predictions:
    classes = np.arange(len(cell["labels"])) if merged is None else merged
    targets = classes[cell["targets"]]
    return Predictions(
        cell["preparation"]["seed"], cell["groups"], targets, targets == classes[cell["predictions"]]
    )


def published_for(row: Row, figures: list[dict[str, Any]]) -> tuple[float, ...]:
    variant = "; ".join(filter(None, [row.data_variant, row.learner_variant]))
    matching = (
        figure["accuracy_percent"]
        for figure in figures
        if figure["snr_db"] == row.snr_db
        and (figure["learner"].casefold(), figure["variant"].casefold())
        == (row.learner.casefold(), variant.casefold())
        and (
            figure["sample_time_ms"] is None
            or np.isclose(figure["sample_time_ms"], row.sample_time_ms, rtol=1e-3)
        )
        and (row.at_defaults if figure["intra_links"] is None and not variant else True)
        and (None in (figure["intra_links"], row.intra_links) or figure["intra_links"] == row.intra_links)
    )
    return tuple(dict.fromkeys(matching))
