import json

import numpy as np
import pandas as pd
import pytest

from statorbench.benchmarks import OcclusionOptions, explain, occlude, occlusion_rows, plot_occlusion, train
from statorbench.diagnosis import Card, Predictor
from statorbench.recordings import Header, InputError, Piece, Task, Windows, write_dataset

TASK = Task(
    channels=("ia", "speed"), units=("A", "rad/s"), sample_rate_hz=1000, samples=1000, labels=("ok", "$x_$")
)


class Rule(Predictor):
    """A model whose log-odds of a fault are a known function of the window."""

    card = Card(learner="rule", settings={}, task=TASK)

    def __init__(self, log_odds):
        self.log_odds = log_odds

    def probabilities(self, windows):
        log_odds = self.log_odds(windows.astype(float))
        return (1 / (1 + np.exp(np.stack([log_odds, -log_odds], axis=1)))).astype("f4")


@pytest.fixture(scope="module")
def windows():
    """The current is 0 until the onset, 2 for 10 ms, and then 1."""
    rows = np.arange(40)
    onsets = np.where(rows % 2, np.random.default_rng(0).integers(200, 800, 40), np.nan)
    since = np.arange(1000) - onsets[:, None]
    signals = np.stack(
        [1.0 * (since >= 0) + ((since >= 0) & (since < 10)), np.full(since.shape, 157)], axis=1
    )
    return Windows(signals.astype("f4"), rows % 2, rows.astype(str), rows, onsets / 1000)


def test_a_map_is_the_fall_in_log_odds_even_where_probability_saturates(windows):
    result = occlude(Rule(lambda x: 30 + x[:, 0].mean(axis=1) + x[:, 1].std(axis=1)), windows)
    assert result["starts_ms"] == list(range(0, 951, 25))
    hidden = [windows.signals[1, 0, start : start + 50].sum() / 1000 for start in range(0, 951, 25)]
    assert result["examples"][1]["drops"] == pytest.approx(hidden, abs=2e-4)
    assert result["examples"][1]["onset_ms"] == 1000 * windows.onsets_s[1]
    assert json.loads(json.dumps(result, allow_nan=False)) == result


@pytest.mark.parametrize("rule", [lambda x: x[:, 0].mean(axis=1), lambda x: x[:, 0].max(axis=1)])
def test_models_that_read_the_fault_or_its_first_peak_find_the_onset(windows, rule):
    score = occlude(Rule(rule), windows)["onset"]
    assert (score["windows"], score["hit_rate"], score["share_in_fault"]) == (20, 1, pytest.approx(1))
    assert score["median_error_ms"] < 25


def test_blind_models_score_no_better_than_chance(windows):
    score = occlude(Rule(lambda x: np.ones(len(x))), windows)["onset"]
    assert score["hit_rate"] == pytest.approx(score["chance_hit_rate"])
    assert score["share_in_fault"] == pytest.approx(score["chance_share"])
    assert occlude(Rule(lambda x: x[:, 0, -1]), windows)["onset"]["hit_rate"] == 0


def test_only_chosen_channels_are_blanked(windows):
    result = occlude(Rule(lambda x: x[:, 0].mean(axis=1)), windows, OcclusionOptions(channels=("speed",)))
    assert not np.any(result["examples"][1]["drops"])


def test_results_draw_from_json_with_or_without_onsets(windows, tmp_path):
    model = Rule(lambda x: x[:, 0].mean(axis=1))
    results = json.loads(json.dumps({"$a": occlude(model, windows), "b": occlude(model, windows[::2])}))
    plot_occlusion(results, tmp_path / "maps.svg")
    assert "$x_$" in (tmp_path / "maps.svg").read_text(encoding="utf-8")
    assert [row["model"] for row in occlusion_rows(results)] == ["$a"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size_ms": 1000}, "whole window"),
        ({"size_ms": 10}, "leaves gaps"),
        ({"size_ms": -1}, "size_ms"),
        ({"channels": ["sped"]}, "Did you mean speed"),
    ],
)
def test_bad_options_are_refused_before_the_data_is_opened(options, message):
    with pytest.raises(InputError, match=message):
        explain(Rule(None), "absent.h5", **options)


def test_the_command_matches_classes_by_name_and_keeps_existing_files(
    windows, command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"label": np.array(TASK.labels)[windows.targets], "group": windows.groups})
    events = table.assign(recording=table.index, start_s=windows.onsets_s, end_s=1.0).dropna()
    for file, first in (("one.h5", "ok"), ("other.h5", "$x_$")):
        header = Header(sample_rate_hz=1000, channels=TASK.channels, units=TASK.units, healthy_label=first)
        write_dataset(file, header, [Piece(windows.signals, table, events)])
    train("one.h5", "sequence", "motor.model", settings={"sample_time_ms": 5})

    assert "onset found" in command("explain", "motor.model", "one.h5").stdout
    assert (tmp_path / "motor-occlusion.png").exists()
    again = command("explain", "motor.model", "one.h5")
    assert (again.exit_code, "--force" in again.stderr) == (2, True)
    result = json.loads(command("explain", "motor.model", "other.h5", "--json").stdout)
    assert result["sample_time_ms"] == 5
    assert [(found["label"], found["predicted"]) for found in result["examples"]] == [
        ("ok", "ok"),
        ("$x_$",) * 2,
    ]
