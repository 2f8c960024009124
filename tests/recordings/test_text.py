import io
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statorbench.recordings import InputError, Reading, read_signals, read_stream
from statorbench.recordings.readers import decoding, text

TIME = np.arange(300) / 1000
SIGNALS = np.round(5 * np.cos(2 * np.pi * (50 * TIME - np.arange(3)[:, None] / 3) + 0.4), 4)
NOON = datetime(2024, 2, 1, 23, 59, 59, 900_000)


def lines(row="{t:.3f},{a},{b},{c}"):
    return [
        row.format(n=n, t=t, ms=t * 1000, a=a, b=b, c=c, mc=c * 1000, stamp=NOON + timedelta(seconds=t))
        for n, (t, a, b, c) in enumerate(zip(TIME, *SIGNALS, strict=True))
    ]


@pytest.fixture
def read(tmp_path):
    def read(*rows, **reading):
        path = tmp_path / "run.csv"
        path.write_text("\n".join(rows) + "\n", encoding="utf-8")
        source = read_signals(path, Reading(**reading))
        return source, source.read()

    return read


LAYOUTS = {
    "yokogawa": (
        '"Header Size",15\n"Model Name","DLM2000"\n"Comment",""\n"BlockNumber",1,1,1\n'
        '"TraceName","I1","I2","I3"\n"BlockSize",300,300,300\n"VUnit","A","A","mA"\n"SampleRate",1000,1000,1000\n'
        '"HResolution",1.0E-03,1.0E-03,1.0E-03\n"HOffset",-1.5E-01,-1.5E-01,-1.5E-01\n"HUnit","s","s","s"\n'
        '"Date","2024/02/01","2024/02/01","2024/02/01"\n"Time","10:00:00.1","10:00:00.1","10:00:00.1"\n'
        '"PhaseShift",0.5,0.5,0.5',
        ",{a},{b},{mc}",
    ),
    "siglent": (
        "Record Length,Analog:300\nSample Interval,CH1:0.001\nVertical Units,CH1:A,CH2:A,CH3:mA,\n"
        "Horizontal Scale,0.02\nSource,Ia,Ib,Ic\nSecond,Value,Value,Value",
        "{t:.9f},{a},{b},{mc}",
    ),
    "picoscope": ("Time,Ia,Ib,Ic\n(ms),(A),(A),(mA)\n", "{ms:.5f},{a},{b},{mc}"),
    "hioki": (
        '"File name","WAVE0001.CSV","V 1.00"\n"Trigger Time","24-02-01 10:15:32"\n"CH","U1-1","U1-2","U1-3",\n'
        '"Mode","Current","Current","Current",\n"Ratio",+1.0E+00,+1.0E+00,+1.0E+00,\n'
        '"Time[s]","IU[A]","IV[A]","IW[A]","Event"',
        "{t:+.9E},{a:+.5E},{b:+.5E},{c:+.5E},",
    ),
    "dewesoft": (
        "Data info\nFile name: C:\\Data\\run 1.dxd\nStart time: 2/1/2024 10:00:00.123\nSample rate: 1000\n\nData1\n"
        "Time (s)\tCurrent L1 (A)\tCurrent L2 (A)\tCurrent L3 (A)",
        "{t:g}\t{a}\t{b}\t{c}",
    ),
    "date and time apart": (
        "Date;Time;Phase A current;Phase B current;Phase C current",
        "{stamp:%d.%m.%Y;%H:%M:%S,%f};{a};{b};{c}",
    ),
    "12-hour stamps": ("Timestamp,I_A,I_B,I_C", "{stamp:%m/%d/%Y %I:%M:%S.%f %p},{a},{b},{c}"),
    "iso stamps": ("when,IL1,IL2,IL3", "{stamp:%Y-%m-%dT%H:%M:%S.%f}+01:00,{a},{b},{c}"),
    "epoch": ("timestamp,i_u,i_v,i_w", "170000000{t:.3f},{a},{b},{c}"),
    "rate beside the names": ("Ia,Ib,Ic,t0 =-1.5e-01, tInc = 1e-03,", "{a},{b},{c},,"),
    "rate in a comment": ("# logger 2\n# sampling rate: 1 kHz\n# ia ib ic", " {a:9.4f} {b:9.4f} {c:9.4f}"),
    "aligned": ("Time (s)   Current A (A)   Current B (A)   Current C (A)", "{t:8.3f} {a:12} {b:12} {c:12} "),
    "index and time": (",t/ms,ia_A,ib_A,ic_mA,state", "{n},{ms:g},{a},{b},{mc},running"),
    "row id": ("ID,time,ia,ib,ic", "{n},{t:.3f},{a},{b},{c}"),
    "index and interval": ("Sampling period [us],1000\nSample,I(a),I(b),I(c)", "{n},{a},{b},{c}"),
    "text first": ("rig,Current A [A],Current B [A],Current C [A],time_s", "north,{a},{b},{c},{t:.3f}"),
    "units above": ("s,A,A,mA\nt,ia,ib,ic", "{t:.3f},{a},{b},{mc}"),
    "a time for each": ("s1,Ia in A,s2,Ib in A,s3,Ic in mA", "{t:.3f},{a},{t:.3f},{b},{t:.3f},{mc}"),
    "lecroy": (
        "LECROYWR,1,Waveform\nSegments,1,SegmentSize,300\nSegment,TrigTime,TimeSinceSegment1\n"
        "#1,03-Apr-2017 14:53:22,0\nTime,Ia,Ib,Ic",
        "{t:g},{a},{b},{c}",
    ),
    "quoted": ('"Zeit [s]","I R","I S","I T"', '"{t:.3f}","{a}","{b}","{c}"'),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_of_instruments(read, layout):
    header, row = LAYOUTS[layout]
    source, signals = read(header, *lines(row))
    assert (source.channels, source.units, source.sample_rate_hz) == (("ia", "ib", "ic"), ("A",) * 3, 1000)
    np.testing.assert_allclose(signals, SIGNALS, rtol=1e-6)


@settings(max_examples=100)
@given(
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from([[], ["Prüfstand 3, 50 Hz"], ["Motor 7", "2024", "", "Operator;B"]]),
    units=st.booleans(),
    blanks=st.lists(st.integers(0, 300), max_size=4),
    trailing=st.integers(0, 2),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    order=st.permutations(range(4)),
    form=st.sampled_from(["{}", "{:.6e}", '"{}"', " {:+.4f} "]),
    samples=st.integers(3, 300),
)
def test_any_way_of_saving_gives_the_same_signals(
    tmp_path_factory, dialect, encoding, newline, title, units, blanks, trailing, case, order, form, samples
):
    separator, decimal = dialect
    rows = [[case(name) for name in ("time", "ia", "ib", "ic")]] + [["s", "A", "A", "A"]] * units
    rows += [[form.format(x).replace(".", decimal) for x in row] for row in np.c_[TIME, SIGNALS.T][:samples]]
    written = [separator.join(row[index] for index in order) + separator * trailing for row in rows]
    for blank in blanks:
        written.insert(blank, separator * 3 * (blank % 2))
    path = tmp_path_factory.getbasetemp() / "saved.csv"
    path.write_bytes(newline.join(title + written).encode(encoding))
    source = read_signals(path)
    assert (source.channels, source.sample_rate_hz) == (("ia", "ib", "ic"), 1000)
    np.testing.assert_array_equal(source.read(), SIGNALS[:, :samples].astype("f4"))


@pytest.mark.parametrize("at", [0, 1, 2, 150, 298])
@pytest.mark.parametrize("cell", ["", "NaN", "over", "inf", "9.9e37"])
def test_a_missing_value_is_named_with_its_row(read, at, cell):
    rows = lines()
    rows[at] = f"{TIME[at]:.3f},1.5,{cell},2.5"
    with pytest.raises(InputError, match=rf"run.csv, row {at + 2}: the value of ib"):
        read("t,ia,ib,ic", *rows)
    assert read("t,ia,ib,ic", *rows, channels={"ia": "ia"})[1].shape == (1, 300)


def test_rows_are_counted_across_pieces_and_empty_lines(read, monkeypatch):
    monkeypatch.setattr(text, "PIECE_CHARACTERS", 500)
    rows = lines()
    with pytest.raises(InputError, match=r"row 254: time is uneven: it steps by 0.011 s, where 0.001 s"):
        read("t,ia,ib,ic", *rows[:9], "", *rows[9:248], "", *rows[248:250], *rows[260:])


def test_a_gap_is_bridged_or_overruled_only_on_request(read, caplog):
    rows = ["t,ia,ib,ic", *lines()]
    del rows[101]
    signals = read(*rows, interpolate=True)[1]
    np.testing.assert_allclose(np.delete(signals, 100, 1), np.delete(SIGNALS, 100, 1), atol=1e-5)
    np.testing.assert_allclose(signals[:, 100], (SIGNALS[:, 99] + SIGNALS[:, 101]) / 2, atol=1e-5)
    assert "row 102" in caplog.text
    caplog.clear()
    assert read(*rows, sample_rate_hz=1000)[1].shape == (3, 299)
    assert "row 102" in caplog.text


def test_a_rate_that_changes_midway_is_refused(read):
    times = np.cumsum([0.001] * 150 + [0.0013] * 150)
    with pytest.raises(InputError, match="drifted"):
        read("t,ia", *(f"{t:.4f},{a}" for t, a in zip(times, SIGNALS[0], strict=True)))


@pytest.mark.parametrize(("rate", "digits"), [(960, 6), (12_800, 6), (44_100, 6), (10_000, 3)])
def test_rounded_times_give_the_exact_rate(read, rate, digits):
    rows = (f"{n / rate:.{digits}f},{np.sin(n):.3f}" for n in range(3000))
    assert read("time,ia", *rows)[0].sample_rate_hz == rate


def test_ambiguous_files_name_the_option_that_settles_them(read):
    with pytest.raises(InputError, match="--sample-rate"):
        read("time,ia,ib,ic", *lines("{ms:g},{a},{b},{c}"))
    with pytest.raises(InputError, match="--sample-rate"):
        read("time,ia", *(f"{45365.4 + n / 86400:.9f},{n % 7}" for n in range(50)))  # days or seconds?
    with pytest.raises(InputError, match="--decimal"):
        read("1,5", "2,25", "0,5", sample_rate_hz=10)
    assert read("1,5", "2,25", "0,5", sample_rate_hz=10, decimal=",")[1].tolist() == [[1.5, 2.25, 0.5]]
    assert read("x1,x2", "1,5", "2,25", "0,5", sample_rate_hz=10)[1].tolist() == [[1, 2, 0], [5, 25, 5]]
    with pytest.raises(InputError, match="--channels"):
        read("t,Ia,I1,ib", *lines())


def test_files_that_would_be_misread_are_refused(read):
    with pytest.raises(InputError, match="backwards"):
        read("t,ia,ib,ic", *reversed(lines()), sample_rate_hz=1000)
    with pytest.raises(InputError, match=r"3 name.*6 numbers"):
        read("ia,ib,ic", *(row.replace(".", ",") for row in lines("{a},{b},{c}")), sample_rate_hz=1000)
    with pytest.raises(InputError, match="ia holds no plain numbers"):
        read("t,ia,ib,ic", *lines("{t},{a} A,{b},{c}"))


def test_footers_and_repeated_headers_are_left_out_with_a_note(read, caplog):
    rows = lines()
    signals = read("t,ia,ib,ic", *rows[:200], "t,ia,ib,ic", *rows[200:], "Mean,0.1,0.1,0.1", "End")[1]
    np.testing.assert_array_equal(signals, SIGNALS.astype("f4"))
    assert "row 202" in caplog.text
    assert "row 303" in caplog.text


def test_two_rows_on_one_line_are_refused(read):
    rows = lines("{a},{b},{c}")
    with pytest.raises(InputError, match="row 202 has more numbers"):
        read("ia,ib,ic", *rows[:200], ",".join(rows[200:202]), *rows[202:], sample_rate_hz=1000)


@pytest.mark.parametrize("header", ["", "0,1,2,3", "time,CH1,CH2,CH3"])
@pytest.mark.parametrize("channels", [("ia", "ib", "ic"), ("time", "Ia", "Ib", "Ic")])
def test_channels_name_the_data_columns(read, header, channels):
    source, signals = read(header, *lines(), channels=channels)
    assert (source.channels, source.sample_rate_hz) == (("ia", "ib", "ic"), 1000)
    np.testing.assert_array_equal(signals, SIGNALS.astype("f4"))


def test_id_is_a_current_unless_it_counts_the_rows(read):
    assert read("t,id,iq,i0", *lines())[0].channels == ("id", "iq", "i0")


@pytest.mark.parametrize("channels", [("is", "ir", "-"), {"is": "CH1", "ir": "CH2"}])
def test_stator_and_rotor_currents_are_no_phases(read, channels):
    assert read("t,CH1,CH2,CH3", *lines(), channels=channels)[0].channels == ("is", "ir")


def test_a_sample_that_ends_within_a_character_is_still_utf_8(read, monkeypatch):
    rows = ["t,ia,ib,ic", *(row.replace("-", "\N{MINUS SIGN}") for row in lines())]
    monkeypatch.setattr(decoding, "SAMPLE_BYTES", "\n".join(rows).encode().rindex(b"\xe2") + 1)
    np.testing.assert_array_equal(read(*rows)[1], SIGNALS.astype("f4"))


def test_two_clamps_are_scaled_and_give_the_third_current(read, caplog):
    source, signals = read(
        "t,CH1,CH2,n",
        "s,mV,V,rpm",
        *(f"{t},{100 * a},{-b / 10},1500" for t, a, b, _ in zip(TIME, *SIGNALS, strict=True)),
        channels={"ib": "ch2", "ia": "CH1", "speed": "n"},
        scale={"ia": 10, "ib": -10},
    )
    assert source.channels == ("ia", "ib", "ic", "speed")
    np.testing.assert_allclose(signals, [*SIGNALS, np.full(300, 50 * np.pi)], atol=2e-4)
    assert "ic is derived" in caplog.text


class Trickle(io.BufferedIOBase):
    def __init__(self, data, size):
        self.data, self.size = io.BytesIO(data), size

    def read1(self, size=-1):
        return self.data.read(self.size)


@pytest.mark.parametrize("size", [1, 7, 1000, 100_000])
@pytest.mark.parametrize(
    ("header", "row"),
    [("\ufefft;Ia;Ib;Ic", "{t:.3f};{a};{b};{c}"), ("", "{a},{b},{c}"), ("", "{t:.3f} {a} {b} {c}")],
)
def test_a_stream_reads_the_same_in_pieces_of_any_size(size, header, row):
    stream = Trickle("\r\n".join([header, *lines(row)]).encode(), size)
    source = read_stream(stream, default_channels=("ia", "ib", "ic"), default_rate_hz=1000)
    assert (source.channels, source.sample_rate_hz) == (("ia", "ib", "ic"), 1000)
    np.testing.assert_array_equal(source.read(), SIGNALS.astype("f4"))


def test_a_stream_gives_each_row_before_it_reads_the_next():
    stream = Trickle("\n".join(lines("{a:7.4f},{b:7.4f},{c:7.4f}")).encode() + b"\n", 24)
    blocks = read_stream(stream, Reading(sample_rate_hz=1000)).blocks()
    samples = next(blocks).shape[1]
    assert samples < 100
    for block in blocks:
        samples += block.shape[1]
        assert stream.data.tell() == 24 * samples


@settings(max_examples=300)
@given(st.text(alphabet='01.,;:-e \t\n\n"#aAt', max_size=60))
def test_any_text_is_read_or_refused_with_a_message(content):
    try:
        signals = read_stream(Trickle(content.encode(), 9), Reading(sample_rate_hz=10)).read()
    except InputError as error:
        assert "standard input" in str(error)
    else:
        assert np.isfinite(signals).all()
