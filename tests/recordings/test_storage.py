from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from statorbench.recordings import (
    Dataset,
    DatasetWriter,
    Header,
    InputError,
    Piece,
    read_dataset,
    write_dataset,
)

HEADER = Header(sample_rate_hz=100, channels=("ia", "ib"), units=("A", "A"))


def piece(length, label="x", **columns):
    signals = np.random.default_rng(length).normal(size=(1, 2, length)).astype("f4")
    return Piece(signals, pd.DataFrame({"label": [label], "group": ["g"], **columns}))


@given(
    st.lists(
        st.tuples(st.integers(1, 50), st.text("aé=<' ,", min_size=1, max_size=4)), min_size=1, max_size=6
    )
)
def test_any_recordings_come_back_as_written(tmp_path_factory, recordings):
    path = tmp_path_factory.mktemp("round") / "data.h5"
    pieces = [piece(length, label) for length, label in recordings]
    write_dataset(path, HEADER, pieces)
    stored, joined = read_dataset(path), Dataset.from_pieces(HEADER, pieces)
    np.testing.assert_array_equal(stored.signals[:], joined.signals)
    assert list(zip(stored.recordings["length"], stored.recordings["label"], strict=True)) == recordings
    assert (stored.header, stored.content_hash) == (HEADER, joined.content_hash)


def test_the_file_has_the_documented_layout(tmp_path):
    events = pd.DataFrame({"recording": [0], "label": ["y"], "start_s": [0.1], "end_s": [0.2]})
    write_dataset(
        tmp_path / "d.h5", HEADER, [piece(20, load=0.5), replace(piece(30, "y", file="f"), events=events)]
    )
    with h5py.File(tmp_path / "d.h5") as file:
        assert (file.attrs["format_version"], file.attrs["sample_rate_hz"]) == (1, 100)
        assert (file["signals"].shape, file["signals"].dtype) == ((2, 2, 30), np.float32)
        assert np.isnan(file["signals"][0, :, 20:]).all()
        assert list(file["channels"].asstr()) == ["ia", "ib"]
        assert list(file["recordings/file"].asstr()) == ["", "f"]
        np.testing.assert_array_equal(file["recordings/load"], [0.5, np.nan])
        assert list(file["events/recording"]) == [1]


def test_a_recording_written_in_blocks_equals_one_written_whole(tmp_path):
    whole = piece(50)
    with DatasetWriter.create(tmp_path / "d.h5", HEADER) as writer:
        writer.add(replace(whole, signals=whole.signals[..., :20]))
        writer.extend(whole.signals[0, :, 20:])
    stored = read_dataset(tmp_path / "d.h5")
    np.testing.assert_array_equal(stored.recording(0), whole.signals[0])
    assert stored.content_hash == Dataset.from_pieces(HEADER, [whole]).content_hash


def test_the_hash_follows_signals_labels_and_columns():
    pieces = [piece(9), piece(10), piece(9, "y"), piece(9, load=1), piece(9, load=2)]
    assert len({Dataset.from_pieces(HEADER, [each]).content_hash for each in pieces}) == len(pieces)


def test_a_failed_write_harms_nothing(tmp_path):
    def failing():
        yield piece(10)
        raise OSError("No space left on device")

    write_dataset(tmp_path / "d.h5", HEADER, [piece(5)])
    before = (tmp_path / "d.h5").read_bytes()
    with pytest.raises(InputError, match="--force"):
        write_dataset(tmp_path / "d.h5", HEADER, [piece(6)])
    with pytest.raises(OSError, match="No space"):
        write_dataset(tmp_path / "d.h5", HEADER, failing(), force=True)
    with pytest.raises(InputError, match="GB are free"):
        write_dataset(tmp_path / "e.h5", HEADER, [piece(6)], size_bytes=10**18)
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("d.h5", before)]


def test_a_later_format_is_refused(tmp_path):
    write_dataset(tmp_path / "d.h5", HEADER, [piece(5)])
    with h5py.File(tmp_path / "d.h5", "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(InputError, match="Upgrade"):
        read_dataset(tmp_path / "d.h5")
