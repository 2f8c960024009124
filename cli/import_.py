"""`statorbench import`."""

from pathlib import Path
from typing import Any

import click

from statorbench import recordings
from statorbench.cli.common import PATH, force_option, printable, progress_bar
from statorbench.cli.reading import reading_options

POSITIVE = click.FloatRange(min=0, min_open=True)
RATINGS = ("power_w", "voltage_v", "current_a", "frequency_hz", "speed_rpm")


@click.command("import")
@click.argument("files", nargs=-1, type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The dataset file to write (.h5).")
@click.option("--label", help="One label for all files.  [default: each file's folder]")
@click.option("--labels", type=PATH, help="A table with the columns file and label, and any others.")
@click.option("--folders", default="", metavar="NAMES", help="What the last folders' names are: label/group.")
@click.option("--join", is_flag=True, help="Make one recording of each folder's files.")
@click.option("--separate-groups", is_flag=True, help="Make each recording of an array a group of its own.")
@reading_options
@click.option("--healthy-label", help="The class without a fault.  [default: healthy]")
@click.option("--window-ms", type=POSITIVE, metavar="MS", help="The length of the windows that learners see.")
@click.option(
    "--supply-frequency", "supply_frequency_hz", type=POSITIVE, metavar="HZ", help="If it is fixed."
)
@click.option("--rated-power", "power_w", type=POSITIVE, metavar="W", help="From the nameplate.")
@click.option("--rated-voltage", "voltage_v", type=POSITIVE, metavar="V", help="Line to line, rms.")
@click.option("--rated-current", "current_a", type=POSITIVE, metavar="A", help="Line current, rms.")
@click.option("--rated-frequency", "frequency_hz", type=POSITIVE, metavar="HZ", help="From the nameplate.")
@click.option("--rated-speed", "speed_rpm", type=POSITIVE, metavar="RPM", help="From the nameplate.")
@force_option
def command(files: tuple[Path, ...], output: Path, folders: str, **options: Any) -> None:
    """Make a dataset of real recordings.

    FILES are files or folders: delimited text, LVM, Excel, TDMS, MAT, COMTRADE, NPY or NPZ.
    """
    ratings = {name: options.pop(name) for name in RATINGS}
    names = [name for name in folders.lower().replace(",", "/").split("/") if name]
    with progress_bar("Importing") as advance:
        dataset = recordings.import_recordings(
            files, output, folders=names, ratings=ratings, progress=advance, **options
        )
    header = dataset.header
    click.echo(
        f"Wrote {output}: {len(dataset)} recording(s) in {len(dataset.labels)} class(es), "
        f"with {printable(', '.join(header.channels))} at {header.sample_rate_hz:g} Hz."
    )
