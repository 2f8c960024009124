"""What a user can say about a file that doesn't say it itself."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from statorbench.recordings.errors import InputError

AXES = ("recording", "channel", "time")


@dataclass(frozen=True)
class Reading:
    """How to read a file. Everything is optional.

    `channels` names the data columns in order ("-" skips one), or maps names to the file's own.
    `scale` multiplies channels, after prefixes such as mV have been converted.
    `interpolate` draws straight lines across gaps, missing values and uneven time.
    `variable` picks one array, struct, TDMS group or sheet, and `axes` names an array's axes.
    `decimal` is "." or ",".
    """

    sample_rate_hz: float | None = None
    channels: Sequence[str] | Mapping[str, str] = ()
    scale: Mapping[str, float] = field(default_factory=dict)
    interpolate: bool = False
    variable: str | None = None
    axes: Sequence[str] = ()
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.sample_rate_hz is not None and not 0 < self.sample_rate_hz < math.inf:
            raise InputError(f"--sample-rate must be a positive number of Hz, not {self.sample_rate_hz}.")
        if isinstance(self.channels, str) or not all(self.channels):
            raise InputError("--channels takes a list of names, and none may be empty.")
        for name, factor in self.scale.items():
            if factor == 0 or not math.isfinite(factor):
                raise InputError(f"--scale {name}={factor} would erase the channel. Give a finite factor.")
        named = set(self.axes)
        if named and (len(named) < len(self.axes) or "time" not in named or not named <= set(AXES)):
            raise InputError(
                "--axes takes time and, once each, recording or channel: recording,time,channel."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError("--decimal is a point or a comma.")
