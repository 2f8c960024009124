"""Print the figures behind README.md's verdicts, from the studies beside this file: python results/claims.py

A report compares everything with everything. A claim asks one question, so here each is a mean over all cells that
bear on it, and its intervals are corrected only for that claim's own comparisons.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from statorbench.benchmarks.comparisons import Comparison
from statorbench.benchmarks.folder import Folder
from statorbench.benchmarks.results import Results
from statorbench.benchmarks.statistics import Estimate, combine

Choice = Mapping[str, Any]  # values of a row's fields
Line = tuple[str, str]

RIVALS = ("cnn1d", "cnn-lstm", "cnn2d-gru", "resnet18", "cnn2d", "lstm")
OTHERS = ("phasor-net", "sequence", "minirocket")
LINKED = ("bi-resnet", "cnn1d", "cnn-lstm", "cnn2d-gru")
# Each claim's experiment in bi-resnet-paper, and its comparisons as (first, second).
CLAIMS: dict[str, tuple[str, dict[str, tuple[Choice, Choice]]]] = {
    "Bi-ResNet minus": (
        "Coarse and noisy",
        {name: ({"learner": "bi-resnet"}, {"learner": name}) for name in (*RIVALS, *OTHERS)},
    ),
    "Over six SNRs, phasor-net minus": (
        "Table V with three seeds",
        {name: ({"learner": "phasor-net"}, {"learner": name}) for name in ("bi-resnet", "sequence")},
    ),
    "One intra-link minus none, in": (
        "Table VIII",
        {"all four": ({"intra_links": 1}, {"intra_links": 0})}
        | {
            name: ({"learner": name, "intra_links": 1}, {"learner": name, "intra_links": 0})
            for name in LINKED
        },
    ),
    "In all four, n = 2 minus": (
        "Table VIII",
        {f"n = {n}": ({"intra_links": 2}, {"intra_links": n}) for n in (0, 1, 3, 4)},
    ),
    "The spatial-temporal block minus": (
        "Table IX",
        {"plain convolutions": ({"learner_variant": ""}, {"learner_variant": "plain convolutions"})},
    ),
    "Bi-ResNet on the stator currents minus": (
        "Table VII",
        {
            name: (
                {"learner": "bi-resnet", "data_variant": "currents only"},
                {"learner": "bi-resnet", "data_variant": f"{name} only"},
            )
            for name in ("voltages", "field current", "speed")
        },
    ),
}
COUNTERPARTS = {"Synchronous motor": "usp-generator", "Induction motor": "itsc"}


@cache
def _results(study: str) -> Results:
    return Results(Folder(Path(__file__).with_name(study)))


@cache
def analysis(study: str, experiment: str) -> Comparison:
    results = _results(study)
    return Comparison(results, results.experiments[experiment])


def difference(comparison: Comparison, first: Choice, second: Choice) -> Estimate:
    """Return the mean of the scores that `first` chooses, minus the mean of `second`'s."""
    estimates, weights = [], []
    for sign, choice in ((1, first), (-1, second)):
        chosen = [
            score.estimate
            for score in comparison.scores.values()
            if choice.items() <= dict(score.row).items()
        ]
        estimates += chosen
        weights += [sign / len(chosen)] * len(chosen)
    paired = combine(estimates, weights)
    assert paired is not None
    return paired


def paired_differences() -> Iterator[Line]:
    for claim, (experiment, pairs) in CLAIMS.items():
        for name, pair in pairs.items():
            found = difference(analysis("bi-resnet-paper", experiment), *pair)
            low, high = found.difference_interval(len(pairs))
            yield f"{claim} {name}", f"{100 * found.value:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"


def rank_correlations() -> Iterator[Line]:
    """Spearman's coefficient over the learners, with Bonett and Wright's interval."""
    for machine, study in COUNTERPARTS.items():
        simulated, real = analysis("grid-slice", machine), analysis(study, "All learners")
        leads = simulated.leads()
        predicted = [simulated.scores[lead, simulated.conditions[0]].estimate.value for lead in leads]
        for condition in real.conditions:
            measured = [real.scores[lead, condition].estimate.value for lead in leads]
            rho = stats.spearmanr(predicted, measured).statistic
            half = stats.norm.ppf(0.975) * np.sqrt((1 + rho**2 / 2) / (len(leads) - 3))
            low, high = np.tanh(np.arctanh(rho) + np.array([-half, half]))
            yield f"{machine} against {study}, {condition}", f"{rho:+.2f} ({low:+.2f} to {high:+.2f})"


def onsets_found() -> Iterator[Line]:
    """The share of occlusion maps that find the fault's onset, with Wilson's interval."""
    for (contender, _), score in analysis("bi-resnet-paper", "Occlusion").scores.items():
        onset = score.cells[0]["detail"]["onset"]
        hits = stats.binomtest(round(onset["hit_rate"] * onset["windows"]), onset["windows"])
        low, high = hits.proportion_ci(method="wilson")
        yield f"Onsets found by {contender}", f"{hits.statistic:.0%} ({100 * low:.0f} to {100 * high:.0f})"


def figures() -> list[Line]:
    return [*paired_differences(), *onsets_found(), *rank_correlations()]


if __name__ == "__main__":
    for question, figure in figures():
        print(f"{question}: {figure}")
