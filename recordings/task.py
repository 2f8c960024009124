"""What a learner is told about its input and its classes."""

from pydantic import PositiveFloat, PositiveInt

from statorbench.recordings.header import Ratings
from statorbench.recordings.schema import Strict


class Task(Strict):
    """Windows of [channel, samples] in physical units, each to be given one of `labels`."""

    channels: tuple[str, ...]
    units: tuple[str, ...]
    sample_rate_hz: PositiveFloat
    samples: PositiveInt
    labels: tuple[str, ...]
    healthy_label: str | None = None
    ratings: Ratings = Ratings()
    supply_frequency_hz: PositiveFloat | None = None
    source_rate_hz: PositiveFloat | None = None  # of the recordings, where the windows are coarser
    anti_alias: bool = False  # whether a filter came before that coarsening
