"""ITSC: an unloaded induction motor on 60 Hz mains, with 10 to 40% of one phase's turns shorted.

The files were cropped so that their starting angle tells the faulted phase. Only windows at random offsets,
as `prepare` cuts them, give an honest score. The few files that disagree with their labels are kept.
"""

import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from statorbench.recordings.channels import CURRENTS
from statorbench.recordings.dataset import Piece
from statorbench.recordings.header import Header, Ratings, Split
from statorbench.recordings.public.fetching import Download
from statorbench.recordings.storage import write_dataset

COMMIT = "f1056d04035e80194d8b0d35bfcbe31ac94605af"
ORIGIN = Download(
    url=f"https://raw.githubusercontent.com/ibarram/ITSC/{COMMIT}/dataset/Cropped_Signals_SF.zip",
    sha256="916438b6e272ff858eb043afc528075c5f265b524c917ca077fc97a76f26e7d0",
)
HEADER = Header(
    sample_rate_hz=1000,
    channels=CURRENTS,
    units=("A", "A", "A"),
    healthy_label="healthy",
    ratings=Ratings(power_w=559, voltage_v=230, current_a=3, frequency_hz=60, speed_rpm=1725),
    supply_frequency_hz=60,
    window_ms=200,
    split=Split(by="repetition", folds=5),
    source=f"https://github.com/ibarram/ITSC/tree/{COMMIT}",
    citation="Cardenas-Cornejo et al., Measurement 222 (2023) 113680. "
    "Recorded and labelled at the University of Guanajuato.",
    licence="MIT",
)
# SC_A0_B3_C0_004 is 30% of phase b, fourth repetition. The leading slash skips macOS's "._" copies.
FILE = re.compile(r"/(?P<name>SC_(?P<state>HLT|A\d_B\d_C\d)_(?P<repetition>\d+))\.csv$")


def convert(path: Path) -> None:
    """Write the data set to `path`."""
    with zipfile.ZipFile(ORIGIN.fetch()) as archive:
        files = sorted(filter(None, map(FILE.search, archive.namelist())), key=_order)
        signals = [
            np.loadtxt(archive.read(file.string).splitlines(), "f4", delimiter=",").T for file in files
        ]
    table = pd.DataFrame(
        {
            "label": [_label(file["state"]) for file in files],
            "group": [file["name"] for file in files],
            "repetition": [int(file["repetition"]) for file in files],
        }
    )
    write_dataset(path, HEADER, [Piece(np.stack(signals), table)], force=True)


def _label(state: str) -> str:
    shorted = re.search(r"([ABC])([1-4])", state)
    return f"{shorted[1].lower()}-{shorted[2]}0" if shorted else "healthy"


def _order(file: re.Match[str]) -> tuple[bool, str, str]:
    return file["state"] != "HLT", _label(file["state"]), file["repetition"]
