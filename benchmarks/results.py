"""A study's folder, read back as a table."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from statorbench.benchmarks.folder import Folder, Row

NOT_RUN = "not run yet"
COLUMNS = (
    *("dataset", "learner", "sample_time_ms", "snr_db", "intra_links", "variant", "seed", "fold", "budget"),
    *(
        "status",
        "accuracy",
        "balanced_accuracy",
        "macro_f1",
        "parameters",
        "latency_ms_p50",
        "latency_ms_p99",
    ),
    *("train_s", "experiment", "test_dataset", "train_windows", "test_windows", "learning_rate", "epoch"),
    *("hardware", "runtime", "processor", "key"),
)
WHOLE_NUMBERS = ("intra_links", "parameters", "train_windows", "test_windows", "epoch")


class Results:
    """All that a folder holds on its present study."""

    def __init__(self, folder: Folder) -> None:
        self.record = record = folder.read_study()
        self.experiments = {experiment.name: experiment for experiment in record.experiments}
        self.cells = {key: folder.get("cells", key) for key in {row.key for row in record.rows}}
        self.costs = {key: folder.get("costs", key) or {} for key in {row.cost_key for row in record.rows}}
        self.audits = {
            name: folder.get("audits", dataset.audit_key) for name, dataset in record.datasets.items()
        }

    def status(self, row: Row) -> str:
        return "ok" if self.cells[row.key] else row.failure or NOT_RUN

    def table(self) -> pd.DataFrame:
        """Return a row for each cell, seed and fold. A cell that experiments share stands once, under the first."""
        distinct: dict[object, Row] = {}
        for row in self.record.rows:
            # A cell has no key until its learning rate is chosen.
            place = tuple(value for name, value in row_columns(row).items() if name != "experiment")
            distinct.setdefault(row.key or (self.experiments[row.experiment].kind, row.cost_key, place), row)
        table = pd.DataFrame(map(self._line, distinct.values()), columns=list(COLUMNS))
        return table.astype(dict.fromkeys(WHOLE_NUMBERS, "Int64"))

    def _line(self, row: Row) -> dict[str, Any]:
        experiment, cell, costs = (
            self.experiments[row.experiment],
            self.cells[row.key],
            self.costs[row.cost_key],
        )
        line = row_columns(row) | {
            "dataset": experiment.dataset,
            "test_dataset": experiment.test_dataset,
            "budget": experiment.budget,
            "status": self.status(row),
            "key": row.key,
            **{name: costs.get(name) for name in ("parameters", "runtime", "processor")},
            **{f"latency_ms_{level}": costs.get(f"{level}_ms") for level in ("p50", "p99")},
        }
        if not cell:
            return line
        return line | {
            **scores(confusion(cell)),
            **{name: cell[name] for name in ("parameters", "train_s", "epoch", "hardware")},
            "train_windows": cell["windows"][0],
            "test_windows": cell["windows"][2],
            "learning_rate": cell["settings"].get("learning_rate"),
        }


def row_columns(row: Row) -> dict[str, Any]:
    """Return the columns that say which cell a row is."""
    return {
        "experiment": row.experiment,
        "learner": row.learner,
        "sample_time_ms": row.sample_time_ms,
        "snr_db": row.snr_db if row.snr_db == "clean" else f"{row.snr_db:g}",
        "intra_links": row.intra_links,
        "variant": "; ".join(filter(None, [row.data_variant, row.learner_variant])),
        "seed": row.seed,
        "fold": row.fold,
    }


def confusion(cell: dict[str, Any]) -> NDArray[np.int64]:
    """Return counts of test windows as [true class, predicted class]."""
    classes = len(cell["labels"])
    pairs = np.asarray(cell["targets"], np.int64) * classes + np.asarray(cell["predictions"], np.int64)
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def scores(counts: NDArray[np.int64]) -> dict[str, float]:
    hits, true, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    present, mentioned = true > 0, true + predicted > 0
    return {
        "accuracy": float(hits.sum() / true.sum()),
        "balanced_accuracy": float(np.mean(hits[present] / true[present])),
        "macro_f1": float(np.mean(2 * hits[mentioned] / (true + predicted)[mentioned])),
    }
