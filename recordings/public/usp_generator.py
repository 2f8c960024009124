"""USP: a 2 kVA, 4-pole, wound-field synchronous generator at 60 Hz, with faults between its stator's taps.

Each file's second half carries its class, and the first half of every fifth file is healthy. The first half of
every file is also kept as the lead-in of the second, for the audit alone: the rig drifted between series.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from statorbench.recordings.channels import UNITS
from statorbench.recordings.dataset import Piece, Signals
from statorbench.recordings.header import Header, Ratings, Split
from statorbench.recordings.public.fetching import GitFolder
from statorbench.recordings.storage import DatasetWriter

ORIGIN = GitFolder(
    url="https://github.com/InnovaPower/MitDev-Eletrica",
    commit="76b6438bf4c6278315fd51aeaf80eaff7bf57d4d",
    folder="Generators-Dataset/GEN_2KVA_4_SALIENT_POLES_FIXED_SPEED",
    content_hash="da5931b7c30f81b0125a8c4e",
)
# IFAULT, VFAULT and FAULT give the label away, and stay out.
COLUMNS = {
    "va": "2-VGERA",
    "vb": "3-VGERB",
    "vc": "4-VGERC",
    "ia": "9-IGERAT",
    "ib": "10-IGERBT",
    "ic": "11-IGERCT",
    "i_field": "13-IFD",
    "speed": "16-Speed (rad/s)",
}
LABELS = {
    **dict.fromkeys(("AG", "BG", "CG"), "phase-to-ground"),
    **dict.fromkeys(("AB", "AC"), "phase-to-phase"),
    "ABG": "two-phase-to-ground",
    **dict.fromkeys(("ABC", "ABCG"), "three-phase"),
    **dict.fromkeys(("INTERTURN", "INTERBRANCH"), "turn"),
}
HEADER = Header(
    sample_rate_hz=960,
    channels=tuple(COLUMNS),
    units=tuple(UNITS[name] for name in COLUMNS),
    healthy_label="healthy",
    # The current is that of 2 kVA at 220 V.
    ratings=Ratings(power_w=2000, voltage_v=220, current_a=5.25, frequency_hz=60, speed_rpm=1800),
    supply_frequency_hz=60,
    operating_point=("operating_point",),
    split=Split(by="operating_point", folds=3),
    metric="balanced_accuracy",
    source=f"{ORIGIN.url}/tree/{ORIGIN.commit}/{ORIGIN.folder}",
    citation="Tominaga et al., Data in Brief 57 (2024) 111018. "
    "Recorded and labelled at the University of São Paulo.",
    licence="CC BY 4.0",
)
FILE = re.compile(r"TYPE_(?P<type>[A-Z]+)_.*(?P<operating_point>ACT\d+_REA-?\d+)_")
HALF = 128
HEALTHY_EVERY = 5


def convert(path: Path) -> None:
    """Write the data set to `path`."""
    files = ORIGIN.fetch()
    signals = np.stack([_signals(text) for text in files.values()])
    names = pd.Series(list(files)).str.removesuffix(".csv")
    stated = names.str.extract(FILE)
    faulted = pd.DataFrame(
        {"label": stated["type"].map(LABELS), "group": names, "operating_point": stated["operating_point"]}
    )
    before, after = signals[..., :HALF], signals[..., HALF:]
    with DatasetWriter.create(path, HEADER, force=True) as writer:
        writer.add(Piece(after, faulted))
        writer.add(Piece(before[::HEALTHY_EVERY], faulted[::HEALTHY_EVERY].assign(label="healthy")))
        writer.add_lead_in(before)


def _signals(text: bytes) -> Signals:
    names = list(COLUMNS.values())
    table = csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(use_threads=False),
        convert_options=csv.ConvertOptions(
            include_columns=names, column_types=dict.fromkeys(names, pa.float32())
        ),
    )
    return np.stack([column.to_numpy() for column in table.columns])
