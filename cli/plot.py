"""`statorbench plot`."""

from pathlib import Path

import click

from statorbench import benchmarks, recordings
from statorbench.cli.common import PATH, force_option


@click.command("plot")
@click.argument("dataset")
@click.option("-o", "--output", type=PATH, help="A .png, .svg or .pdf file.  [default: DATASET's name.png]")
@force_option
def command(dataset: str, output: Path | None, force: bool) -> None:
    """Draw DATASET's waveforms, spectra and current loci by class."""
    from statorbench.recordings.style import check_figure

    output = output or Path(f"{Path(dataset).stem}.png")
    check_figure(output, force=force)  # opening a recipe may simulate it
    recordings.plot_dataset(benchmarks.open_dataset(dataset), output, force=force)
    click.echo(f"Wrote {output}.", err=True)
