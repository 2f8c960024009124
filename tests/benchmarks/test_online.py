import json

import numpy as np
import pytest
from scipy.stats import poisson

from statorbench import benchmarks, simulator
from statorbench.benchmarks.online import OnlineOptions, check_online, online_rows, plot_online, run_online
from statorbench.benchmarks.online.scenario import long_runs
from statorbench.benchmarks.online.scoring import Run, Tally, choose_point, rate_interval
from statorbench.recordings import InputError

TIME = np.arange(1, 2001) / 100
RECIPE = {
    "extends": "induction-turns-6",
    "recordings": 120,
    "supply": {"frequency_hz": {"min": 40, "max": 50}},
    "sensors": {"sample_rate_hz": 1000, "duration_s": 0.1},
}
SMALL = OnlineOptions(faults=10, validation_hours=0.01, healthy_hours=0.01, interval_ms=50, unbalance=0)


def between(start, end):
    return (start - 1e-9 < TIME) & (end > TIME)


def run(high, named=None, faults=()):
    return Run(TIME, high * 0.96, high if named is None else named, 0, np.array(faults).reshape(-1, 2))


def test_times_and_false_alarms_are_counted_as_defined():
    tally = Tally(interval_s=0.01, window_s=0.2)
    tally.add_healthy(run(between(1, 1.025) | between(1.05, 1.055) | between(5, 5.5)))
    # Seen at once and named after a flicker; never seen; hidden by an alarm that was already on.
    high = between(2.01, 3.1) | between(9.5, 11)
    named = between(2.05, 2.1) | between(2.15, 3.1)
    for _ in range(3):
        tally.add_faulty(run(high, named, [(2.003, 3.003)]))
    tally.add_faulty(run(high, named, [(6, 7), (10, 11)]))
    points = {(point["threshold"], point["persistence_ms"]): point for point in tally.points()}
    first, patient, deaf = points[0.5, 0], points[0.95, 200], points[0.98, 0]
    assert (first["detection_ms"], first["classification_ms"]) == ([7, 7, None], [147, 147, None])
    assert (patient["detection_ms"][1], patient["classification_ms"][1]) == (207, 207)
    assert [point["missed"] for point in (first, patient, deaf)] == [2, 2, 5]
    assert [point["false_alarms_per_hour"] for point in (first, patient, deaf)] == [360, 180, 0]


def test_the_fastest_alarm_that_is_surely_quiet_is_chosen():
    def point(false_alarms, median, missed=0):
        return {
            "false_alarms": false_alarms,
            "false_alarms_interval": rate_interval(false_alarms, 10),
            "detection_ms": [median] * 3,
            "missed": missed,
        }

    points = [point(9, 5), point(0, 8, missed=30), point(3, 20), point(0, 50), point(0, None, missed=100)]
    assert choose_point(points, faults=100, allowed_per_hour=1) == 2
    assert choose_point([point(90, 5), point(40, 9), points[-1]], faults=100, allowed_per_hour=1) == 1
    low, high = rate_interval(3, 0.1)
    assert (poisson.sf(2, low * 0.1), poisson.cdf(3, high * 0.1)) == pytest.approx((0.025, 0.025), abs=1e-4)


def test_false_alarms_from_one_motor_leave_the_rate_less_sure():
    blips = [between(start, start + 0.05) for start in range(1, 11)]
    highest = []
    for runs in (blips, [np.any(blips, axis=0)] + [between(0, 0)] * 9):
        tally = Tally(interval_s=0.01, window_s=0.2)
        tally.add_faulty(run(between(1, 2), faults=[(1, 2)]))
        for high in runs:
            tally.add_healthy(run(high))
        assert tally.points()[0]["false_alarms_per_hour"] == 180
        highest.append(tally.points()[0]["false_alarms_interval"][1])
    assert highest[1] > 2 * highest[0]


@pytest.fixture(scope="module")
def model():
    return benchmarks.train(simulator.simulate_dataset(RECIPE), "sequence", settings={"trees": 10})


def test_no_runs_share_a_seed_and_the_defaults_give_ten_healthy_hours(model):
    recipe = simulator.load_recipe(RECIPE)
    runs = [
        long_runs(model.card.task, recipe, OnlineOptions(), part, faulty=faulty)
        for part in ("validation", "test")
        for faulty in (True, False)
    ]
    assert len({recipe.seed, *(each.seed for each in runs)}) == 5
    assert runs[-1].recordings * (runs[-1].sensors.duration_s - model.card.window_s) >= 36_000
    assert len(runs[-1].changes) == 3
    with pytest.raises(InputError, match="no fault 'a-9'"):
        check_online(model.card.task, recipe, OnlineOptions(fault="a-9"))


def test_a_study_finds_five_turns_and_test_runs_choose_nothing(model, tmp_path):
    result = json.loads(json.dumps(run_online(model, RECIPE, SMALL), allow_nan=False))
    assert (result["fault"], result["faults"], result["first_output"]["missed"]) == ("a-5", 10, 0)
    assert 0 < result["first_output"]["detection_ms"][1] < 150
    assert result["healthy_share_refused"] < 0.01
    longer = run_online(model, RECIPE, SMALL.model_copy(update={"healthy_hours": 0.02}), jobs=2)
    assert longer["chosen_on_validation"] == result["chosen_on_validation"]
    assert longer["first_output"]["detection_ms"] == result["first_output"]["detection_ms"]
    assert online_rows({"mine": result})[1]["Missed"] == "0 of 10"
    plot_online({"mine": result}, tmp_path / "online.svg")
    assert "mine" in (tmp_path / "online.svg").read_text()
