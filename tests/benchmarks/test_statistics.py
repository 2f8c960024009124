import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from statorbench.benchmarks.comparisons import Contender, Difference
from statorbench.benchmarks.reports.figures import pareto_front
from statorbench.benchmarks.results import confusion, scores
from statorbench.benchmarks.statistics import Bootstrap, Predictions, combine


def estimate(right_by_seed, groups, bootstrap=None):
    names = list(map(str, groups))
    runs = [
        Predictions(seed, names, np.zeros(len(names), int), right) for seed, right in enumerate(right_by_seed)
    ]
    return (bootstrap or Bootstrap(names)).estimate(runs, balanced=False)


def test_scores_equal_scikit_learns():
    generator = np.random.default_rng(0)
    targets, said = generator.choice(3, 500, p=[0.7, 0.2, 0.1]), generator.choice(3, 500)
    expected = {
        "accuracy": metrics.accuracy_score(targets, said),
        "balanced_accuracy": metrics.balanced_accuracy_score(targets, said),
        "macro_f1": metrics.f1_score(targets, said, average="macro"),
    }
    assert scores(confusion({"labels": "abc", "targets": targets, "predictions": said})) == pytest.approx(
        expected
    )
    names = list(map(str, range(500)))
    balanced = Bootstrap(names).estimate([Predictions(0, names, targets, targets == said)], balanced=True)
    assert balanced.value == pytest.approx(expected["balanced_accuracy"])


@pytest.mark.parametrize("hits", [150, 190, 200])
def test_independent_windows_give_wilsons_interval(hits):
    expected = stats.binomtest(hits, 200).proportion_ci(method="wilson")
    assert estimate([np.arange(200) < hits], range(200)).interval() == pytest.approx(expected, abs=0.005)


def test_more_windows_of_the_same_groups_narrow_nothing():
    right = np.arange(40) < 30
    repeated = estimate([np.repeat(right, 50)], np.repeat(range(40), 50))
    assert repeated.interval() == pytest.approx(estimate([right], range(40)).interval())


def test_equal_learners_are_seldom_told_apart_though_seeds_matter():
    generator, bootstrap, false_verdicts = np.random.default_rng(0), Bootstrap(map(str, range(200))), 0
    for _ in range(300):
        pair = [generator.random((3, 200)) < generator.normal(0.7, 0.06, (3, 1)) for _ in range(2)]
        low, high = combine(
            [estimate(right, range(200), bootstrap) for right in pair], [1, -1]
        ).difference_interval(1)
        false_verdicts += not low <= 0 <= high
    assert false_verdicts / 300 < 0.08


def test_pairing_finds_a_small_steady_gain_and_more_comparisons_widen_it():
    better, worse = (estimate([np.arange(400) < hits] * 2, range(400)) for hits in (212, 200))
    assert better.interval()[0] < worse.interval()[1]
    difference = combine([better, worse], [1, -1])
    assert 0 < difference.difference_interval(1)[0] > difference.difference_interval(20)[0]


@pytest.mark.parametrize(
    ("low", "high", "seeds", "verdict"),
    [
        (0.1, 0.3, 3, "better"),
        (-0.3, -0.1, 3, "worse"),
        (-0.1, 0.3, 3, "inconclusive"),
        (0.1, 0.3, 1, "inconclusive (one seed)"),
    ],
)
def test_verdicts(low, high, seeds, verdict):
    who = Contender("x", None, "")
    assert Difference(who, who, None, (low + high) / 2, low, high, seeds).verdict == verdict


def test_the_pareto_front_drops_what_costs_more_for_no_more():
    assert pareto_front([(3, 90), (1, 80), (2, 80), (4, 85), (1, 70)]) == [(1, 80), (3, 90)]
