"""The one look of all figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import seaborn as sns
from cycler import cycler
from matplotlib.figure import Figure
from PIL import Image

from statorbench.recordings.errors import InputError
from statorbench.recordings.files import StrPath, atomic_path, check_output

PALETTE = [*sns.color_palette("colorblind"), *sns.color_palette("dark")]
FORMATS = ("png", "svg", "pdf")


def check_figure(path: StrPath, *, force: bool) -> None:
    """Refuse a figure that can't be written. Call it before long work."""
    if Path(path).suffix[1:].lower() not in FORMATS:
        raise InputError(f"{path}: a figure's name must end in one of .{', .'.join(FORMATS)}.")
    check_output(path, force=force)


@contextmanager
def figure(path: StrPath, width: float = 7, height: float = 4, *, force: bool = True) -> Iterator[Figure]:
    """Yield a figure of that size in inches, and save it atomically when the block ends."""
    check_figure(path, force=force)
    style: Any = {
        **sns.axes_style("whitegrid"),
        **sns.plotting_context("paper"),
        "axes.prop_cycle": cycler(color=PALETTE),
        "font.family": "DejaVu Sans",
        "grid.color": "0.9",
        "text.parse_math": False,  # a dollar sign in a label is only a dollar sign
    }
    with matplotlib.rc_context(style), atomic_path(path, force=force) as scratch:
        drawn = Figure((width, height), layout="constrained")
        yield drawn
        drawn.savefig(scratch, format=(kind := Path(path).suffix[1:].lower()), dpi=110)
        if kind == "png":  # a palette of 256 colours looks the same, at a third of the size
            with Image.open(scratch) as image:
                compact = image.convert("RGB").quantize(dither=Image.Dither.NONE)
            compact.save(scratch, kind)
