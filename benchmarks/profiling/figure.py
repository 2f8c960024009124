"""A profile's figure."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from statorbench.recordings.files import StrPath
from statorbench.recordings.style import PALETTE, figure


def plot_profile(table: pd.DataFrame, path: StrPath, *, force: bool = False) -> None:
    """Draw each model's latency and, where batch sizes or thread counts vary, its throughput."""
    table = table.assign(runtime=table["runtime"] + (" on " + table["device"]).replace(" on cpu", ""))
    colours = dict(zip(table["runtime"].unique(), PALETTE, strict=False))
    swept = [key for key in ("batch", "threads") if table[key].nunique() > 1]
    least = {key: table[key] == table[key].min() for key in ("batch", "threads")}
    base = table[least["batch"] & least["threads"]]
    height = 1.3 + 0.22 * len(base)
    with figure(path, 8, height + 3.2 * bool(swept), force=force) as drawn:
        mosaic = [["latency"] * len(swept), swept] if swept else [["latency"]]
        axes = drawn.subplot_mosaic(mosaic, height_ratios=[height, 3.2][: len(mosaic)])  # type: ignore[arg-type]
        drawn.suptitle(", ".join(table["processor"].unique()), fontsize="medium")
        _latencies(axes["latency"], base, colours)
        for key in swept:
            rows = table[least["threads" if key == "batch" else "batch"]]
            _throughputs(axes[key], rows, key, colours, legend=key == swept[-1])


def _latencies(axes: Axes, rows: pd.DataFrame, colours: dict[str, str]) -> None:
    for place, row in enumerate(rows.itertuples()):
        colour = colours[row.runtime]
        axes.plot([row.latency_ms_p50, row.latency_ms_p99], [place, place], "-|", color=colour)
        axes.plot(row.latency_ms_p50, place, "o", color=colour)
        where = (row.latency_ms_p50, place)
        axes.annotate(f"{where[0]:.3g}", where, (-6, 0), textcoords="offset points", ha="right", va="center")
    axes.set_yticks(range(len(rows)), rows["model"] + ", " + rows["runtime"])
    axes.set(xscale="log", ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlim(rows["latency_ms_p50"].min() / 2, rows["latency_ms_p99"].max() * 1.5)
    batch, threads = rows[["batch", "threads"]].iloc[0]
    axes.set_xlabel(f"Latency from p50 to p99 (ms), batch {batch} on {threads} thread(s)")
    _plain_numbers(axes, "x")


def _throughputs(axes: Axes, rows: pd.DataFrame, key: str, colours: dict[str, str], *, legend: bool) -> None:
    options = {"hue": "runtime", "style": "model", "palette": colours, "markers": True, "errorbar": None}
    sns.lineplot(rows, x=key, y="windows_per_s", legend=legend, ax=axes, **options)
    axes.set(xscale="log", yscale="log", xlabel=key.capitalize(), ylabel="Windows a second")
    _plain_numbers(axes, "x")
    _plain_numbers(axes, "y")
    axes.set_xticks(sorted(rows[key].unique()))
    if legend:
        sns.move_legend(axes, "upper left", bbox_to_anchor=(1, 1), frameon=False)


def _plain_numbers(axes: Axes, name: str) -> None:
    axis = axes.xaxis if name == "x" else axes.yaxis
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
