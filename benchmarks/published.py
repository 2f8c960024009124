"""Figures that others published, to stand beside ours."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat

from statorbench.benchmarks.study import Experiment
from statorbench.recordings.readers.tables import read_table
from statorbench.recordings.schema import Strict, validate

BUILT_IN = {"papers": Path(__file__).parent / "studies" / "papers.csv"}
NUMBERS = ("sample_time_ms", "snr_db", "accuracy_percent")


class Figure(Strict):
    """One published accuracy. An empty cell means the default."""

    learner: str
    sample_time_ms: PositiveFloat | None = None
    snr_db: float | Literal["clean"] = "clean"
    intra_links: NonNegativeInt | None = None
    variant: str = ""
    accuracy_percent: float = Field(ge=0, le=100)


def read_published(path: Path, experiment: Experiment, experiments: list[str]) -> list[dict[str, Any]]:
    """Return the figures that concern an experiment.

    A row whose `table` is an experiment's name belongs to that one alone, and one with a `counterpart` to the
    experiments on that dataset.
    """
    others = {name.casefold() for name in experiments if name != experiment.name}
    figures = []
    for number, row in read_table(path, ("learner", "accuracy_percent")).items():
        cells = {name: cell for name, cell in row.items() if cell and name in Figure.model_fields}
        cells |= {
            name: cells[name].lower().replace(",", ".").rstrip("% ") for name in NUMBERS if name in cells
        }
        figure = validate(Figure, cells, f"{path}, row {number}")
        counterpart = row.get("counterpart") or experiment.dataset
        if (
            row.get("table", "").casefold() not in others
            and counterpart.casefold() == experiment.dataset.casefold()
        ):
            figures.append(figure.model_dump())
    return figures
