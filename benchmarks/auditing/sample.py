"""The recordings that a check looks at: a bounded number, read a few at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from statorbench.benchmarks.auditing.telling import Features
from statorbench.recordings.dataset import Signals

USUAL_RECORDINGS, MOST_RECORDINGS = 1200, 3600
LEAST_PER_CLASS = 20
BATCH = 64


def draw_sample(table: pd.DataFrame) -> pd.DataFrame:
    """Return a bounded number of recordings, as evenly from all classes and groups as they allow."""
    shuffled = table.sample(frac=1, random_state=0)
    spread = shuffled.iloc[np.argsort(shuffled.groupby(["label", "group"]).cumcount(), kind="stable")]
    share = max(USUAL_RECORDINGS // max(table["label"].nunique(), 1), LEAST_PER_CLASS)
    return spread.groupby("label").head(share).head(MOST_RECORDINGS).sort_index()


def measure(
    signals: Any, sample: pd.DataFrame, span: slice, features: Callable[[Signals], Features]
) -> Features:
    """Return the features of one span of time in each of the sample's recordings."""
    batches = (sample.index[first : first + BATCH] for first in range(0, len(sample), BATCH))
    return np.concatenate([features(np.stack([signals[row, :, span] for row in batch])) for batch in batches])
