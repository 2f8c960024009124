import shutil

import pandas as pd
import pytest

from statorbench.benchmarks import built_in_toml, forecast_study, open_model, run_study
from statorbench.benchmarks.folder import Folder
from statorbench.learners import budgets
from statorbench.recordings import InputError, write_dataset

pytestmark = pytest.mark.usefixtures("in_process", "no_figures")


def test_a_grid_gives_a_row_for_each_cell_seed_and_fold(bench):
    grid = {"sample_time_ms": [1, 2], "snr_db": ["clean", 5], "intra_links": [0, 1], "tag": [0, 7]}
    study = bench.study(learners=[bench.learner(), "sequence"], seeds=[0, 1], split={"folds": 2}, grid=grid)
    results = run_study(study, "out").results
    assert results.groupby(["learner", "variant"]).size().tolist() == [16, 16, 16]
    assert set(results["variant"]) == {"", "tag=7"}
    assert set(results["snr_db"]) == {"clean", "5"}
    assert (results["status"] == "ok").all()
    assert (results.query("snr_db == 'clean'")["accuracy"] == 1).all()
    assert (results["latency_ms_p50"] <= results["latency_ms_p99"]).all()


def test_learners_meet_the_same_data_wherever_a_cell_stands(bench):
    first, second = bench.learner(), bench.learner()
    run_study(bench.study(learners=[first], window_ms=50, grid={"snr_db": [0]}), "one")
    run_study(bench.study(learners=["sequence", second], window_ms=50, grid={"snr_db": [3, 0]}), "two")
    alone, *placed = (line.split()[1] for line in bench.fits())
    assert (alone in placed, len(set(placed))) == (True, 2)


def test_equal_cells_run_once(bench):
    experiments = [{"name": "a", "grid": {"sample_time_ms": [1, 2]}}, {"name": "b", "noise": "per-window"}]
    report = run_study(bench.study(learners=[bench.learner()], experiments=experiments), "out")
    assert (len(bench.fits()), len(report.results), len(report.summary)) == (2, 2, 3)


def test_only_stale_cells_run_again(bench, make_dataset):
    learners = [bench.learner(), bench.learner()]

    def new_fits(**grid):
        before = len(bench.fits())
        run_study(bench.study(learners=learners, grid=grid), "out")
        return len(bench.fits()) - before

    assert [new_fits(), new_fits(), new_fits(tag=[0, 1])] == [2, 0, 2]
    with open(learners[0].replace(":build", ".py"), "a") as source:  # noqa: PTH123
        source.write("# changed\n")
    assert new_fits() == 1
    data = make_dataset(90, seed=1)
    write_dataset("data.h5", data.header, data.pieces(), force=True)
    assert new_fits() == 2


def test_a_changed_recipe_is_another_dataset(bench):
    recipe, study = (
        built_in_toml("recipes/quickstart"),
        bench.study(dataset="r.toml", recordings=40, learners=["sequence"]),
    )
    keys = []
    for text in (recipe, f"{recipe}\n# only a comment", recipe.replace("noise = 0.03", "noise = 0.04")):
        (bench.folder / "r.toml").write_text(text)
        keys += run_study(study, "out").results["key"].tolist()
    assert keys[0] == keys[1] != keys[2]


def test_a_study_goes_on_in_another_place(bench, tmp_path_factory):
    study = bench.study(learners=[bench.learner()], seeds=[0, 1])
    run_study(study, "out")
    moved = shutil.copytree(bench.folder, tmp_path_factory.mktemp("other") / "place")
    assert len(run_study(moved / study.name, moved / "out").results) == len(bench.fits()) == 2


def test_a_failed_cell_is_recorded_and_tried_again(bench, command):
    study = bench.study(learners=[bench.learner()], grid={"fate": ["raise", "fine"]})
    assert command("run", study, "-o", "out").exit_code == 1
    assert pd.read_csv("out/results.csv")["status"].tolist() == ["ValueError: out of luck", "ok"]
    assert "out of luck" in (bench.folder / "out/report.md").read_text()
    (bench.folder / "mended").touch()
    assert command("run", study, "-o", "out").exit_code == 0
    assert len(bench.fits()) == 2


def test_the_rate_is_searched_once_for_each_fold_on_validation_data(bench, monkeypatch):
    monkeypatch.setattr(budgets, "SEARCHED_RATES", (1e-7, 0.01))
    grid = {"epochs": 12, "sample_time_ms": [1, 2]}
    study = bench.study(learners=["skowron-cnn1"], budget="standard", split={"folds": 2}, grid=grid)
    results = run_study(study, "out").results
    assert results["learning_rate"].tolist() == [0.01] * 4
    # The winning trial is the first cell itself; each fold adds one losing trial.
    assert len(list(bench.folder.glob("out/cells/*"))) == 4 + 2

    folder = Folder("out")
    for key in results["key"]:
        cell = folder.get("cells", key)
        folder.put("cells", key, cell | {"predictions": [(target + 1) % 3 for target in cell["targets"]]})
    assert run_study(study, "out").results["learning_rate"].tolist() == [0.01] * 4


def test_extending_trains_only_the_new_learner_and_pairs_it(bench):
    run_study(
        bench.study(learners=[bench.learner()], seeds=[0, 1], grid={"snr_db": [0, 5], "tag": [0, 1]}), "base"
    )
    before, mine = len(bench.fits()), "sequence"
    report = run_study(bench.study("more.toml", extends="base", learners=[mine]), "more")
    assert (len(bench.fits()), len(report.results)) == (before, 8 + 4)
    differences = pd.read_csv("more/differences.csv").query("first == @mine")
    assert differences["condition"].tolist() == ["1 ms, 0 dB", "1 ms, 5 dB", "mean"]
    with pytest.raises(InputError, match="paired"):
        run_study(bench.study("more.toml", extends="base", learners=[mine], seeds=[5]), "other")


def test_a_forecast_lists_what_is_left_and_writes_nothing(bench):
    learner = bench.learner()
    forecast = forecast_study(bench.study(learners=[learner], seeds=[0, 1]), "out")
    assert (len(forecast.cells), forecast.seconds > 0, (bench.folder / "out").exists()) == (2, True, False)
    run_study(bench.study(learners=[learner]), "out")
    assert forecast_study(bench.study(learners=[learner], seeds=[0, 1]), "out").cells["seed"].tolist() == [1]


def test_kept_models_open(bench):
    run_study(study := bench.study(learners=["sequence"]), "out")
    [key] = run_study(study, "out", keep_models=True).results["key"]
    assert open_model(f"out/models/{key}.safetensors").card.task.labels == ("healthy", "a", "b")


def test_two_runs_never_share_a_folder(bench):
    study = bench.study(learners=["sequence"])
    with Folder("out").locked(), pytest.raises(InputError, match="Another run"):
        run_study(study, "out")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"seed": [0]}, "Did you mean seeds?"),
        ({"grid": {"snr": [1]}}, "Did you mean snr_db?"),
        ({"grid": {"snr_db": ["loud"]}}, "snr_db"),
        ({"grid": {"sample_time_ms": [0.1]}}, "finer"),
        ({"grid": {"channels": [["va"]]}}, "no channel 'va'"),
        ({"learners": ["bi-resnt"]}, "Did you mean bi-resnet?"),
        ({"learners": ["bi-resnet"], "grid": {"intra_links": [-1]}}, "intra_links"),
        ({"dataset": "missing.h5"}, "no such file"),
        ({"window_ms": 5000}, "longest recording"),
        ({"split": {"folds": 40}}, "has no window"),
        ({"seeds": list(range(400)), "grid": {"snr_db": list(range(400))}}, "100,000"),
        ({"kind": "online"}, "recipe"),
    ],
)
def test_a_bad_study_gets_one_message_and_no_output(bench, command, keys, cause):
    result = command("run", bench.study(**{"learners": ["sequence"]} | keys), "-o", "out")
    assert (result.exit_code, result.stderr.count("Error:"), (bench.folder / "out").exists()) == (2, 1, False)
    assert cause in result.stderr


def test_a_folder_of_other_files_is_left_alone(bench):
    with pytest.raises(InputError, match="other things"):
        run_study(bench.study(learners=["sequence"]), ".")


def test_keys_can_follow_the_budget(bench):
    study = bench.study(learners=["sequence"], seeds=[0, 1], at_budget={"quick": {"seeds": [5]}})
    seeds = [forecast_study(study, budget=budget).cells["seed"].tolist() for budget in (None, "standard")]
    assert seeds == [[5], [0, 1]]


@pytest.mark.parametrize(
    ("kind", "options", "column"),
    [
        ("online", {"faults": 5, "validation_hours": 0.005, "healthy_hours": 0.005}, "False alarms an hour"),
        ("occlusion", {"size_ms": 20, "stride_ms": 10}, "occlusion.png"),
    ],
)
def test_other_kinds_of_experiment_are_reported(bench, kind, options, column):
    study = bench.study(
        dataset="quickstart", recordings=80, learners=["skowron-cnn1"], kind=kind, options=options
    )
    report = run_study(study, "out")
    assert report.results["status"].tolist() == ["ok"]
    assert column in (report.folder / "report.md").read_text()
