"""Scores with intervals, from a bootstrap over test groups and the spread over seeds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special

REPLICATES = 1000
ERROR_RATE = 0.05


@dataclass(frozen=True)
class Predictions:
    """Whether each test window of one seed and fold was classified rightly."""

    seed: int
    groups: Sequence[str]
    targets: NDArray[np.int64]
    right: NDArray[np.bool_]


@dataclass(frozen=True)
class Estimate:
    """A score for each seed, and for each seed on each resampling of the groups."""

    by_seed: dict[int, float]
    replicates: dict[int, NDArray[np.float64]]
    groups: int

    @property
    def value(self) -> float:
        return float(np.mean(list(self.by_seed.values())))

    def interval(self) -> tuple[float, float]:
        """Return a 95% interval for a share: Wilson's, at the sample size that the variance implies.

        So it stays inside 0 to 1, and a perfect score on few groups still has a width.
        """
        share, (variance, quantile) = self.value, self._uncertainty(1)
        size = share * (1 - share) / variance if variance > 1e-18 and 0 < share < 1 else self.groups
        pull = quantile**2 / size
        half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        return float((share + pull / 2 - half) / (1 + pull)), float((share + pull / 2 + half) / (1 + pull))

    def difference_interval(self, comparisons: int) -> tuple[float, float]:
        """Return an interval for a difference. All `comparisons` of them hold together at 95% (Bonferroni)."""
        variance, quantile = self._uncertainty(comparisons)
        # Learners that agree on every test group could still differ on the next one.
        half = quantile * max(np.sqrt(variance), 1 / self.groups)
        return float(max(self.value - half, -1)), float(min(self.value + half, 1))

    def _uncertainty(self, comparisons: int) -> tuple[float, float]:
        """Return the variance, and Student's quantile at Satterthwaite's degrees of freedom.

        Resampling three seeds would understate their spread, so their term is the bootstrap's exact, unbiased form.
        """
        seeds = len(self.by_seed)
        of_groups = float(np.var(np.mean(list(self.replicates.values()), axis=0)))
        of_groups *= self.groups / max(self.groups - 1, 1)
        of_seeds = float(np.var(list(self.by_seed.values()), ddof=1) / seeds) if seeds > 1 else 0.0
        spread = of_groups**2 / max(self.groups - 1, 1) + of_seeds**2 / max(seeds - 1, 1)
        freedom = (of_groups + of_seeds) ** 2 / spread if spread > 1e-36 else max(self.groups - 1, 1)
        return of_groups + of_seeds, float(special.stdtrit(freedom, 1 - ERROR_RATE / 2 / comparisons))


def combine(estimates: Sequence[Estimate], weights: Sequence[float]) -> Estimate | None:
    """Return a weighted sum, paired by seed and resampling, or None if they share no seed."""
    seeds = sorted(set.intersection(*(set(estimate.by_seed) for estimate in estimates)))
    if not seeds:
        return None
    return Estimate(
        {seed: float(np.dot(weights, [each.by_seed[seed] for each in estimates])) for seed in seeds},
        {seed: np.dot(weights, [each.replicates[seed] for each in estimates]) for seed in seeds},
        min(estimate.groups for estimate in estimates),
    )


class Bootstrap:
    """One set of resamplings of the test groups, shared by all that is compared."""

    def __init__(self, groups: Iterable[str]) -> None:
        self._groups = pd.Index(sorted(set(groups)))
        count = len(self._groups)
        drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), REPLICATES)
        # The first column is the sample itself.
        self._weights = np.vstack([np.ones(count), drawn]).T.astype(np.float32, order="C")

    def estimate(self, runs: Iterable[Predictions], *, balanced: bool) -> Estimate:
        """Pool each seed's folds, and score them."""
        by_seed = defaultdict(list)
        for run in runs:
            by_seed[run.seed].append(run)
        scores, tested = {}, 0
        for seed, folds in by_seed.items():
            groups = self._groups.get_indexer(np.concatenate([fold.groups for fold in folds]))
            right = np.concatenate([fold.right for fold in folds])
            classes = np.concatenate([fold.targets for fold in folds]) * balanced
            hits, totals = (
                sparse.csr_array(
                    (counted.astype(np.float32), (classes, groups)), (classes.max() + 1, len(self._groups))
                )
                @ self._weights
                for counted in (right, np.ones(len(right)))
            )
            recall = hits.astype(float) / np.maximum(totals, 1)
            scores[seed] = recall.sum(axis=0) / np.maximum((totals > 0).sum(axis=0), 1)
            tested = max(tested, len(np.unique(groups)))
        return Estimate(
            {seed: float(score[0]) for seed, score in scores.items()},
            {seed: score[1:] for seed, score in scores.items()},
            tested,
        )
