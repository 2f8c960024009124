"""The one look of all figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cycler import cycler
from matplotlib import style
from matplotlib.figure import Figure
from PIL import Image

from statorbench.recordings.errors import InputError
from statorbench.recordings.files import StrPath, atomic_path, check_output

FORMATS = ("png", "svg", "pdf")
# The colours and the look are seaborn's "colorblind" and "dark", "whitegrid" and "paper". They are written out
# since importing it takes a second.
PALETTE = [
    *("#0173b2", "#de8f05", "#029e73", "#d55e00", "#cc78bc", "#ca9161", "#fbafe4", "#949494", "#ece133"),
    *("#56b4e9", "#001c7f", "#b1400d", "#12711c", "#8c0800", "#591e71", "#592f0d", "#a23582", "#3c3c3c"),
    *("#b8850a", "#006374"),
]
STYLE: Any = {
    "axes.axisbelow": True,
    "axes.edgecolor": "0.8",
    "axes.grid": True,
    "axes.linewidth": 1,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.titlesize": "medium",
    "font.family": "DejaVu Sans",
    "font.size": 9.6,
    "grid.color": "0.9",
    "lines.linewidth": 1.2,
    "lines.markersize": 4.8,
    "lines.solid_capstyle": "round",
    "patch.edgecolor": "white",
    "patch.force_edgecolor": True,
    "patch.linewidth": 0.8,
    "text.parse_math": False,  # a dollar sign in a label is only a dollar sign
    **dict.fromkeys(("axes.labelcolor", "text.color", "xtick.color", "ytick.color"), "0.15"),
    **dict.fromkeys(("legend.fontsize", "xtick.labelsize", "ytick.labelsize"), 8.8),
    **dict.fromkeys(("xtick.bottom", "ytick.left"), False),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 4.8),
}


def check_figure(path: StrPath, *, force: bool) -> None:
    """Refuse a figure that can't be written. Call it before long work."""
    if Path(path).suffix[1:].lower() not in FORMATS:
        raise InputError(f"{path}: a figure's name must end in one of .{', .'.join(FORMATS)}.")
    check_output(path, force=force)


@contextmanager
def figure(path: StrPath, width: float = 7, height: float = 4, *, force: bool = True) -> Iterator[Figure]:
    """Yield a figure of that size in inches, and save it atomically when the block ends."""
    check_figure(path, force=force)
    kind = Path(path).suffix[1:].lower()
    with style.context(STYLE, after_reset=True), atomic_path(path, force=force) as scratch:
        drawn = Figure((width, height), layout="constrained")
        yield drawn
        drawn.savefig(scratch, format=kind, dpi=110)
        if kind == "png":  # a palette of 256 colours looks the same, at a third of the size
            with Image.open(scratch) as image:
                compact = image.convert("RGB").quantize(dither=Image.Dither.NONE)
            compact.save(scratch, kind)
