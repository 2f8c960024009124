"""TDMS and COMTRADE, each through its own library."""

from collections.abc import Iterator
from pathlib import Path

import comtrade
import numpy as np
from nptdms import TdmsFile

from statorbench.recordings.errors import InputError
from statorbench.recordings.readers.arrays import Variable, gather, select
from statorbench.recordings.readers.decoding import detect_encoding
from statorbench.recordings.readers.notes import note
from statorbench.recordings.readers.raw import Raw
from statorbench.recordings.readers.reading import Reading
from statorbench.recordings.readers.units import rate_from


def read_tdms(path: Path, reading: Reading) -> Iterator[Raw]:
    """Yield a TDMS file's channels, scaled. They stay on disk until they are sliced."""
    file = TdmsFile.open(path)
    if file.file_status.incomplete_final_segment:
        note(path, "the file is cut short. Only its whole samples are read.")
    variables = [
        Variable(
            (group.name, channel.name),
            channel,
            unit=str(channel.properties.get("unit_string", "")),
            rate_hz=rate_from("increment", channel.properties.get("wf_increment", 0)),
        )
        for group in file.groups()
        for channel in group.channels()
        if not len(channel) or channel.dtype.kind in "biufM"
    ]
    yield gather(str(path), select(str(path), variables, reading.variable), reading)


def read_comtrade(path: Path, reading: Reading) -> Iterator[Raw]:
    """Yield a COMTRADE record's analog channels."""
    record = comtrade.load(
        str(path),
        encoding=detect_encoding(path),
        use_numpy_arrays=True,
        use_double_precision=True,
        ignore_warnings=True,
    )
    channels = record.cfg.analog_channels
    rates = {rate for rate, _ in record.cfg.sample_rates}
    rate = rates.pop() if len(rates) == 1 else None
    times = np.asarray(record.time)
    if len(times) > 1 and times[-1] == 0:
        # The library pads what the data file lacks with zeros.
        raise InputError(f"{path} promises {len(times)} samples, and its data is cut short. Copy it again.")
    variables = [
        Variable((channel.name.strip(),), np.asarray(values), channel.uu.strip(), rate or None, times)
        for channel, values in zip(channels, record.analog, strict=True)
    ]
    if secondary := [one for one in channels if one.pors.lower() == "s" and one.primary != one.secondary]:
        ratios = ", ".join(f"{one.name.strip()} {one.primary:g}:{one.secondary:g}" for one in secondary)
        note(path, f"the values are the transformers' secondary ones ({ratios}). --scale makes them primary.")
    if record.status_count:
        note(path, f"left out {record.status_count} status channels.")
    yield gather(str(path), variables, reading)
