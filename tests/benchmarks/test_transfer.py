from dataclasses import replace

import pandas as pd
import pytest
import tomli_w

from statorbench import benchmarks, simulator
from statorbench.benchmarks import transfer
from statorbench.benchmarks.cells import Cell
from statorbench.benchmarks.datasets import find_source
from statorbench.benchmarks.study import load_study
from statorbench.recordings import InputError, Preparation, Split, write_dataset


def recipe(recordings, lm_h=None, **loop):
    return {
        "recordings": recordings,
        "machine": {"preset": "induction-3kw", "circuit": {"lm_h": lm_h} if lm_h else {}},
        "supply": {"kind": "averaged"},
        "load": {"torque_pu": 0.5, "inertia_kgm2": 0.03},
        "sensors": {"sample_rate_hz": 1000},
        "classes": [{"label": "healthy"}]
        + [
            {"label": f"a-{n}", "fault": {"kind": "inter-turn", "phase": "a", "fraction": n / 100, **loop}}
            for n in (10, 20)
        ],
    }


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A nameplate, and two repetitions of a motor that differs from it."""
    monkeypatch.setattr(transfer, "cache_dir", lambda: tmp_path)
    (tmp_path / "plate.toml").write_text(tomli_w.dumps(recipe(90)))
    real = simulator.simulate_dataset(recipe(6, lm_h=0.12, resistance_ohm=1))
    real = replace(real, recordings=real.recordings.assign(repetition=[1, 1, 1, 2, 2, 2]))
    header = real.header.model_copy(update={"split": Split(by="repetition", folds=2)})
    write_dataset(tmp_path / "real.h5", header, real.pieces())
    return tmp_path / "plate.toml", tmp_path / "real.h5"


def cell(files, labels, fold):
    data, test_data = map(find_source, files)
    return Cell.model_construct(
        data=data, test_data=test_data, calibrate=labels, preparation=Preparation(fold=fold)
    )


def test_the_fold_that_calibrates_is_never_tested_and_is_fitted_once(files, monkeypatch):
    seen, calibrate = [], simulator.calibrate

    def watched(recipe, sources):
        seen.append([source.name for _, source in sources])
        return calibrate(recipe, sources)

    monkeypatch.setattr(simulator, "calibrate", watched)
    for _ in range(2):
        _, tested = transfer.calibrated_datasets(cell(files, ("healthy",), 1))
    assert seen == [["3"]]
    assert tested.recordings["group"].tolist() == ["0", "1", "2"]
    with pytest.raises(InputError, match="no recording of 'a-30'"):
        transfer.calibrated_datasets(cell(files, ("healthy", "a-30"), 0))


def test_a_study_gains_from_calibration(files, tmp_path):
    study = {
        "dataset": str(files[0]),
        "test_dataset": str(files[1]),
        "learners": ["sequence"],
        "budget": "quick",
        "variants": {"fitted": {"calibrate": ["healthy", "a-20"]}},
        "families": {"a": "a-*"},
    }
    benchmarks.run_study(study, tmp_path / "out", jobs=1)
    results = pd.read_csv(tmp_path / "out" / "results.csv", keep_default_na=False)
    assert results["variant"].tolist() == ["", "fitted", "fitted"]
    assert results["accuracy"].tolist()[1:] == [1, 1] and results["accuracy"][0] < 1


def test_the_built_in_study_calibrates_on_classes_of_its_recipe():
    study, _ = load_study("transfer")
    labels = {entry.label for entry in simulator.load_recipe(study.dataset).classes}
    assert len(labels) == 13
    assert all(set(variant["calibrate"]) < labels for variant in study.variants.values())
