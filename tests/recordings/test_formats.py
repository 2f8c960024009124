import json
from datetime import datetime, timedelta

import matio
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from nptdms import ChannelObject, TdmsWriter

from statorbench.recordings import InputError, Reading, read_recordings, read_signals

TIME = np.arange(200) / 1000
SIGNALS = np.cos(2 * np.pi * (50 * TIME - np.arange(3)[:, None] / 3)).astype("f4")
PHASES = dict(zip(("Ia", "Ib", "Ic"), SIGNALS, strict=True))
# Their time is uneven, or they have none.
NEED_A_RATE = ("with_comments.lvm", "v73_dc_motor_current.mat", "v5_dc_motor_y.mat")


def assert_right(source):
    assert (source.channels, source.sample_rate_hz) == (("ia", "ib", "ic"), 1000)
    np.testing.assert_allclose(source.read(), SIGNALS, atol=1e-6)


def test_files_of_real_instruments(mirror):
    folder = mirror.parent / "formats"
    if not folder.is_dir():
        pytest.skip("no instrument files beside the mirror")
    for expected in json.loads((folder / "expected.json").read_text(encoding="utf-8")):
        path, rate, reading = folder / expected["file"], expected["sample_rate_hz"], Reading()
        if path.name in NEED_A_RATE:
            with pytest.raises(InputError, match="--sample-rate"):
                read_signals(path).read()
            reading = Reading(sample_rate_hz=rate or 200)
        source = read_signals(path, reading)
        signals = source.read()
        filled = {
            name.lower() if name in ("IA", "IB", "IC") else name: first
            for name, first in zip(expected["channels"], expected["first_values"], strict=True)
            if first is not None
        }
        assert source.channels == tuple(filled), path
        assert signals[:, 0] == pytest.approx(list(filled.values()), rel=1e-6), path
        # The Keysight file's last row has a time, but no values.
        assert signals.shape[1] == expected["n_samples"] - path.name.startswith("keysight"), path
        assert rate is None or source.sample_rate_hz == pytest.approx(rate), path


@pytest.mark.parametrize(
    "content",
    [
        {"t": TIME, **PHASES},
        {"run": {"Fs": 1000.0, **PHASES}, "gains": np.arange(3.0)},
        {"tout": TIME, "Iabc": SIGNALS.T},
        {"Ts": 1e-3, "data": SIGNALS, "channels": np.array(list(PHASES), object)},
        {
            "scope": {
                "time": TIME,
                "signals": np.array(
                    [(row, name) for name, row in PHASES.items()], [("values", object), ("label", object)]
                ),
            }
        },
    ],
    ids=["vectors", "struct", "three-phase", "matrix", "simulink"],
)
def test_mat_files(tmp_path, content):
    scipy.io.savemat(tmp_path / "run.mat", content)
    assert_right(read_signals(tmp_path / "run.mat"))


@pytest.mark.filterwarnings("ignore:duration_to_mat")
@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_matlab_tables(tmp_path, version):
    table = pd.DataFrame(PHASES).astype(float)
    for content in (table.assign(Time=TIME), table.set_axis(pd.to_timedelta(np.arange(200), unit="ms"))):
        matio.save_to_mat(str(tmp_path / "run.mat"), {"log": content}, version=version)
        assert_right(read_signals(tmp_path / "run.mat"))


def test_numpy_files(tmp_path):
    np.save(tmp_path / "matrix.npy", np.c_[TIME, SIGNALS.T])
    assert_right(read_signals(tmp_path / "matrix.npy", Reading(channels=("ia", "ib", "ic"))))
    np.save(tmp_path / "fields.npy", np.rec.fromarrays([TIME, *SIGNALS], names="t,ia,ib,ic"))
    assert_right(read_signals(tmp_path / "fields.npy"))
    np.savez(tmp_path / "run.npz", sample_rate_hz=1000, **PHASES)
    assert_right(read_signals(tmp_path / "run.npz"))


def test_pickles_are_refused(tmp_path):
    np.savez(tmp_path / "run.npz", ia=np.array([{}, {}]))
    with pytest.raises(InputError, match=r"run\.npz.*pickle"):
        read_signals(tmp_path / "run.npz")


def test_a_stack_of_recordings_needs_its_axes(tmp_path):
    path = tmp_path / "runs.mat"
    stack = np.stack([np.c_[SIGNALS.T, np.ones(200)]] * 5)
    scipy.io.savemat(path, {"train_data": stack, "test_data": stack[:2]})
    options = {"sample_rate_hz": 1000, "channels": ("ia", "ib", "ic", "-")}
    with pytest.raises(InputError, match="--axes"):
        read_signals(path, Reading(**options))
    options["axes"] = ("recording", "time", "channel")
    with pytest.raises(InputError, match="--variable"):
        read_signals(path, Reading(**options))
    sources = list(read_recordings(path, Reading(**options, variable="train_data")))
    assert len(sources) == 5
    assert_right(sources[4])


def test_tdms_groups_and_units(tmp_path):
    with TdmsWriter(tmp_path / "run.tdms") as writer:
        properties = {"wf_increment": 1e-3, "unit_string": "mA"}
        fast = [ChannelObject("motor", name, 1000 * row, properties) for name, row in PHASES.items()]
        writer.write_segment([*fast, ChannelObject("room", "heat", np.ones(9000), {"wf_increment": 0.5})])
    assert_right(read_signals(tmp_path / "run.tdms"))
    assert read_signals(tmp_path / "run.tdms", Reading(variable="room")).sample_rate_hz == 2


def test_a_workbook_with_timestamps(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Motor 7"], [], ["Time", *PHASES]):
        book.active.append(row)
    for time, *values in np.c_[TIME, SIGNALS.T].tolist():
        book.active.append([datetime(2024, 2, 1, 9) + timedelta(seconds=time), *values])
    book.save(tmp_path / "run.xlsx")
    assert_right(read_signals(tmp_path / "run.xlsx"))


@pytest.mark.parametrize("suffix", ["mat", "tdms", "npy", "npz", "cfg", "cff", "xlsx", "csv", "wfm"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    (tmp_path / f"run.{suffix}").write_bytes(np.random.default_rng(0).bytes(5000))
    with pytest.raises(InputError, match=f"run.{suffix}"):
        read_signals(tmp_path / f"run.{suffix}", Reading(sample_rate_hz=1000)).read()


def test_comtrade_whole_and_cut_short(tmp_path):
    channels = [
        f"{number},{name},,,kA,1e-9,0,0,-9999999,9999999,1,1,P" for number, name in enumerate(PHASES, 1)
    ]
    start = "01/02/2024,09:00:00.000000"
    settings = ["rig,logger,1999", "3,3A,0D", *channels, "50", "1", "1000,200", start, start, "ASCII", "1"]
    (tmp_path / "run.cfg").write_text("\n".join(settings))
    rows = np.c_[np.arange(200) + 1, 1e6 * TIME, 1e6 * SIGNALS.T]
    np.savetxt(tmp_path / "run.dat", rows, "%.0f", ",")
    assert_right(read_signals(tmp_path / "run.dat"))
    np.savetxt(tmp_path / "run.dat", rows[:150], "%.0f", ",")
    with pytest.raises(InputError, match="cut short"):
        read_signals(tmp_path / "run.cfg", Reading(sample_rate_hz=1000))


def test_limits(tmp_path):
    np.savetxt(tmp_path / "wide.csv", np.random.default_rng(0).random((9, 257)), delimiter=",")
    with pytest.raises(InputError, match="limit is 256"):
        read_signals(tmp_path / "wide.csv")
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(2_200_000_000)
    with pytest.raises(InputError, match="2 GB"):
        read_signals(tmp_path / "large.csv")
    (tmp_path / "large.csv").unlink()


def test_a_stated_rate_is_interpolated_and_not_just_renamed(tmp_path):
    np.savez(tmp_path / "run.npz", fs=2000, **{name: row.repeat(2) for name, row in PHASES.items()})
    assert_right(read_signals(tmp_path / "run.npz", Reading(sample_rate_hz=1000, interpolate=True)))
