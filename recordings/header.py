"""What a dataset says of itself as a whole."""

from typing import Literal

from pydantic import Field, PositiveFloat

from statorbench.recordings.schema import Strict


class Ratings(Strict):
    """The nameplate, as far as it is known. Voltage is line to line; voltage and current are rms."""

    power_w: PositiveFloat | None = None
    voltage_v: PositiveFloat | None = None
    current_a: PositiveFloat | None = None
    frequency_hz: PositiveFloat | None = None
    speed_rpm: PositiveFloat | None = None


class Split(Strict):
    """How recordings part into training, validation and test data."""

    by: str = "group"  # or "operating_point", or any column of the recordings
    folds: int = Field(default=1, ge=1)  # 1: a single hold-out
    test: float = Field(default=0.2, ge=0, lt=1)  # the hold-out's share
    validation: float = Field(default=0.125, gt=0, lt=1)  # the share of what the test set leaves
    seed: int = Field(default=0, ge=0)


class Header(Strict):
    """A dataset's attributes."""

    sample_rate_hz: PositiveFloat
    channels: tuple[str, ...]
    units: tuple[str, ...]
    healthy_label: str | None = None
    ratings: Ratings = Ratings()
    supply_frequency_hz: PositiveFloat | None = None  # where it varies, see the column frequency_hz
    operating_point: tuple[str, ...] = ()  # the columns that state it, such as frequency and load
    window_ms: PositiveFloat | None = None
    split: Split = Split()
    metric: Literal["accuracy", "balanced_accuracy"] = "accuracy"
    recipe: str = ""  # resolved, for simulated data
    source: str = ""
    citation: str = ""
    licence: str = ""
