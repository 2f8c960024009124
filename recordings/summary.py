"""A dataset in a few figures."""

from typing import Any

import numpy as np

from statorbench.recordings.dataset import Dataset


def describe(dataset: Dataset) -> dict[str, Any]:
    """Return the header, the size, the classes and the columns as plain data. No signal is read."""
    table = dataset.recordings
    lengths = table["length"].agg(["min", "max", "sum"])
    by_label = table.groupby("label")["group"].agg(["size", "nunique"]).reindex(dataset.labels, fill_value=0)
    numbers = table.drop(columns="length").select_dtypes("number").replace([np.inf, -np.inf], np.nan)
    return dataset.header.model_dump(mode="json") | {
        "content_hash": dataset.content_hash,
        "recordings": len(dataset),
        "groups": int(table["group"].nunique()),
        "events": len(dataset.events),
        "samples": {"min": int(lengths["min"]), "max": int(lengths["max"])},
        "total_s": float(lengths["sum"] / dataset.header.sample_rate_hz),
        "classes": {
            label: {"recordings": int(count), "groups": int(groups)}
            for label, count, groups in by_label.itertuples()
        },
        "columns": list(table.columns),
        "ranges": {
            name: {"min": float(values.min()), "max": float(values.max())}
            for name, values in numbers.dropna(axis=1, how="all").items()
        },
    }
