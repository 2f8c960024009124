import numpy as np
import pytest

from statorbench.recordings import InputError, Reading, import_recordings, read_dataset
from statorbench.recordings.readers import batches, text


def save(path, samples=100, rate=1000, names="ia,ib,ic", seed=0):
    signals = np.random.default_rng(seed).normal(size=(names.count(",") + 1, samples)).astype("f4")
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(
        path, np.c_[np.arange(samples) / rate, signals.T], delimiter=",", header=f"t,{names}", comments=""
    )
    return signals


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_folders_give_labels_and_lengths_may_differ(tmp_path, command):
    short, long = save(tmp_path / "runs/Healthy/1.csv", 300), save(tmp_path / "runs/turns/1.csv", 500, seed=1)
    (tmp_path / "runs/turns/._1.csv").write_bytes(b"\0\5")
    result = command("import", "runs", "-o", "runs.h5", "--rated-current", 4, "--supply-frequency", 50)
    assert result.exit_code == 0
    dataset = read_dataset("runs.h5")
    assert dataset.recordings[["label", "group"]].to_numpy().tolist() == [
        ["Healthy", "Healthy/1.csv"],
        ["turns", "turns/1.csv"],
    ]
    np.testing.assert_array_equal(dataset.recording(0), short)
    np.testing.assert_array_equal(dataset.recording(1), long)
    header = dataset.header
    assert (header.healthy_label, header.window_ms) == ("Healthy", 200)
    assert (header.ratings.current_a, header.supply_frequency_hz) == (4, 50)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_a_label_table_saved_on_windows(tmp_path, encoding):
    save(tmp_path / "runs/a.csv")
    save(tmp_path / "runs/b.csv")
    rows = [
        "Prüfplan;;;;",
        "Label; File ;Group;Load;Start_s",
        "NA;runs\\a.csv;01;0,5;",
        ";;;;",
        "Überlast;B.CSV;1;1;0,04",
    ]
    (tmp_path / "runs.csv").write_bytes("\r\n".join(rows).encode(encoding))
    dataset = import_recordings("runs", "runs.h5", labels="runs.csv")
    table = dataset.recordings[["label", "group", "load"]]
    assert table.to_numpy().tolist() == [["NA", "01", 0.5], ["Überlast", "1", 1]]
    assert dataset.header.operating_point == ("load",)
    assert dataset.events.to_numpy().tolist() == [[1, "Überlast", 0.04, 0.1]]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,class\na.csv,x", "columns file and label"),
        ("file,label\nb.csv,x", "no row for a.csv"),
        ("file,label\na.csv,", "row 2 has no label"),
        ("file,label\na.csv,x\na.csv,y", "rows 2 and 3"),
        ("file,label,start_s\na.csv,x,5", "lasts 0.1 s"),
    ],
)
def test_a_bad_label_table_is_refused(tmp_path, table, message):
    save(tmp_path / "a.csv")
    (tmp_path / "labels.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        import_recordings("a.csv", "out.h5", labels="labels.csv")


@pytest.mark.parametrize(
    ("encoding", "early"), [("cp1252", "ok"), ("utf-8", "Ü" * 99), ("utf-8", "xÜ" + "Ü" * 99)]
)
def test_a_long_label_table_keeps_its_accents(tmp_path, encoding, early):
    save(tmp_path / "a.csv")
    rows = ["file,label", *(f"{number}.csv,{early}" for number in range(2000)), "a.csv,Läufer"]
    (tmp_path / "labels.csv").write_bytes("\n".join(rows).encode(encoding))
    assert import_recordings("a.csv", "out.h5", labels="labels.csv").labels == ("Läufer",)


def test_arrays_of_unequally_many_recordings_are_not_joined():
    for count in (2, 3):
        np.save(f"{count}.npy", np.random.default_rng(0).normal(size=(count, 1, 50)))
    reading = Reading(sample_rate_hz=1000, axes=("recording", "channel", "time"))
    with pytest.raises(InputError, match="different numbers of recordings"):
        import_recordings("*.npy", "out.h5", label="x", join=True, reading=reading)


def test_control_characters_in_a_file_never_reach_the_terminal(tmp_path, command):
    save(tmp_path / "a.csv", names="left\x1bc,right")
    results = [
        command("import", "a.csv", "-o", "out.h5", "--label", "x"),
        command("info", "out.h5"),
        command("import", "a.csv", "-o", "other.h5", "--label", "x", "--channels", "ia=CH1"),
    ]
    assert all("left\\x1bc" in result.output for result in results)


def test_files_of_one_channel_are_joined(tmp_path):
    signals = [save(tmp_path / f"run/C{number}.csv", names="Ampl", seed=number)[0] for number in (1, 2)]
    reading = Reading(channels={"ia": "C2", "ib": "C1"})
    dataset = import_recordings("run", "out.h5", label="healthy", join=True, reading=reading)
    np.testing.assert_array_equal(dataset.signals[:], [[signals[1], signals[0], -sum(signals)]])
    save(tmp_path / "run/C2.csv", 99, names="Ampl")
    with pytest.raises(InputError, match="different lengths"):
        import_recordings("run", "other.h5", label="healthy", join=True)


def test_other_channels_are_matched_by_name(tmp_path):
    save(tmp_path / "1.csv", names="left,right")
    swapped = save(tmp_path / "2.csv", names="RIGHT,LEFT")
    dataset = import_recordings(["1.csv", "2.csv"], "out.h5", label="x")
    np.testing.assert_array_equal(dataset.recording(1), swapped[::-1])


def test_an_array_is_one_group_unless_told_otherwise():
    np.save("runs.npy", np.random.default_rng(0).normal(size=(4, 3, 50)))
    reading = Reading(sample_rate_hz=1000, axes=("recording", "channel", "time"))
    for separate, groups in ((False, 1), (True, 4)):
        dataset = import_recordings(
            "runs.npy", f"{groups}.h5", label="x", reading=reading, separate_groups=separate
        )
        assert (len(dataset), dataset.recordings["group"].nunique()) == (4, groups)


def test_long_recordings_are_written_in_blocks_to_the_same_effect(tmp_path, monkeypatch):
    for number, samples in enumerate((50, 900, 60, 800)):
        save(tmp_path / f"{number}.csv", samples, seed=number)
    (tmp_path / "labels.csv").write_text(
        "file,label,start_s\n0.csv,x,\n1.csv,x,0.5\n2.csv,x,0.01\n3.csv,x,0.7"
    )
    whole = import_recordings([], "whole.h5", labels="labels.csv")
    monkeypatch.setattr(text, "PIECE_CHARACTERS", 3000)
    monkeypatch.setattr(batches, "PIECE_VALUES", 400)
    blocks = import_recordings([], "blocks.h5", labels="labels.csv")
    np.testing.assert_array_equal(blocks.signals[:], whole.signals[:])
    assert blocks.events.equals(whole.events)
    assert blocks.events["end_s"].tolist() == [0.9, 0.06, 0.8]
    assert blocks.content_hash == whole.content_hash


@pytest.mark.parametrize(
    ("second", "message"), [({"rate": 2000}, "one rate"), ({"names": "va,vb,vc"}, "has the channels va")]
)
def test_files_that_differ_leave_no_output(tmp_path, command, second, message):
    save(tmp_path / "1.csv")
    save(tmp_path / "2.csv", **second)
    result = command("import", "*.csv", "-o", "out.h5", "--label", "x")
    assert result.exit_code == 2
    assert message in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1.csv", "2.csv"]


def test_a_note_for_many_files_is_given_once(tmp_path, command):
    for number in range(5):
        save(tmp_path / f"{number}.csv", names="ia,ib")
    notes = command("import", ".", "-o", "out.h5", "--label", "x").stderr.splitlines()
    assert [note.split(": ")[1] for note in notes] == ["0.csv", "4 more likewise"]
