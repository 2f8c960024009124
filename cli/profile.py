"""`statorbench profile`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from statorbench.cli.common import (
    PATH,
    force_option,
    json_option,
    own_learner_option,
    print_json,
    print_table,
    progress_bar,
    set_option,
    stated,
)


def _figures(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def _size(count: int) -> str:
    return f"{_figures(count / 1e6)} MB" if count >= 1e6 else f"{_figures(count / 1e3)} kB"


COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "model": ("Model", str),
    "runtime": ("Runtime", str),
    "parameters": ("Parameters", "{:,}".format),
    "macs": ("MACs", "{:,}".format),
    "file_bytes": ("File", _size),
    "peak_activation_bytes": ("Activations", _size),
    "threads": ("Threads", str),
    "batch": ("Batch", str),
    "latency_ms_p50": ("p50 ms", _figures),
    "spread_ms": ("+/-", "{:.2g}".format),
    "latency_ms_p99": ("p99 ms", _figures),
    "windows_per_s": ("Windows/s", _figures),
    "real_time_share": ("Real time", lambda share: f"{_figures(100 * share)}%"),
}
SIZES = ("parameters", "macs", "file_bytes", "peak_activation_bytes")


@click.command("profile")
@click.argument("subjects", metavar="LEARNER_OR_MODEL...", nargs=-1, required=True)
@click.option("--samples", type=int, help="In a window.  [default: 100]")
@click.option("--channels", type=int, help="How many.  [default: 8]")
@click.option("--classes", type=int, help="How many.  [default: 6]")
@click.option("--sample-rate", "sample_rate_hz", type=float, metavar="HZ", help="[default: 1000]")
@set_option
@click.option(
    "--runtime",
    "runtimes",
    multiple=True,
    type=click.Choice(["torch", "onnx", "onnx-int8"], case_sensitive=False),
    help="Can be repeated.  [default: all]",
)
@click.option("--threads", multiple=True, type=int, help="Can be repeated.  [default: 1]")
@click.option("--batch", "batches", multiple=True, type=int, help="Can be repeated.  [default: 1]")
@click.option("--device", help="Where PyTorch runs: cpu, cuda or cuda:N.  [default: cpu]")
@click.option("--interval-ms", type=float, help="Between a stream's decisions.  [default: the model's]")
@click.option("--seconds", type=float, help="Time each row for at most about this long.  [default: 2]")
@own_learner_option
@click.option("--csv", type=PATH, help="Write the rows to this file.")
@click.option("--plot", type=PATH, help="Draw them to this .png, .svg or .pdf file.")
@json_option
@force_option
def command(
    subjects: tuple[str, ...], csv: Path | None, plot: Path | None, as_json: bool, force: bool, **options: Any
) -> None:
    """Measure size, operations and latency.

    A learner is built in the shape that the options give. A model is a saved or an exported file.
    """
    from statorbench.benchmarks import profiling
    from statorbench.recordings.files import check_output
    from statorbench.recordings.spreadsheets import write_csv

    if csv:
        check_output(csv, force=force)
    if plot:
        from statorbench.recordings.style import check_figure

        check_figure(plot, force=force)
    with progress_bar("Profiling") as advance:
        table = profiling.profile(*subjects, progress=advance, **stated(options))
    if plot:
        profiling.plot_profile(table, plot, force=force)
    if csv:
        write_csv(table, csv, force=force)
    rows = table.to_dict("records")
    if as_json:
        return print_json(rows)
    _print(["model", "runtime", *SIZES], rows, "Size, for one window")
    processors = " and ".join(table["processor"].unique())
    _print([key for key in COLUMNS if key not in SIZES], rows, f"Speed, on {processors}")


def _print(keys: list[str], rows: list[dict[str, Any]], title: str) -> None:
    cells = [tuple("-" if row[key] is None else COLUMNS[key][1](row[key]) for key in keys) for row in rows]
    print_table([COLUMNS[key][0] for key in keys], dict.fromkeys(cells), title)
